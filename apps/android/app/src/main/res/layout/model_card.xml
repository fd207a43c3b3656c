<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android"
    style="@style/Column.Card" android:paddingBottom="2dp">
    <TextView android:id="@+id/name" style="@style/Body" android:textStyle="bold" />
    <TextView android:id="@+id/about" style="@style/Body.Faint" />
    <TextView android:id="@+id/state" style="@style/Body.Faint" />
    <ProgressBar android:id="@+id/progress" style="@style/Bar" android:max="1000" />
    <LinearLayout style="@style/Column" android:gravity="end" android:orientation="horizontal">
        <Button android:id="@+id/second" style="@style/Action" />
        <Button android:id="@+id/first" style="@style/Action" />
    </LinearLayout>
</LinearLayout>
