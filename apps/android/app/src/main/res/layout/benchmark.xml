<?xml version="1.0" encoding="utf-8"?>
<ScrollView xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent" android:layout_height="match_parent">
    <LinearLayout style="@style/Column" android:paddingHorizontal="16dp" android:paddingBottom="16dp">
        <TextView style="@style/Body.Heading" android:text="@string/benchmark" />
        <TextView android:id="@+id/benchmark_hint" style="@style/Body.Faint" />
        <include layout="@layout/task" />
    </LinearLayout>
</ScrollView>
