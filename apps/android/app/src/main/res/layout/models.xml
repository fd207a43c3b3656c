<?xml version="1.0" encoding="utf-8"?>
<ScrollView xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent" android:layout_height="match_parent">
    <LinearLayout style="@style/Column" android:paddingHorizontal="16dp" android:paddingBottom="16dp">
        <TextView style="@style/Body.Heading" android:text="@string/on_this_phone" />
        <TextView android:id="@+id/no_models" style="@style/Body.Faint" android:text="@string/no_models" />
        <LinearLayout android:id="@+id/shelf" style="@style/Column" />
        <LinearLayout style="@style/Column" android:orientation="horizontal">
            <Button android:id="@+id/import_files" style="@style/Action" android:text="@string/import_files" />
            <Button android:id="@+id/import_folder" style="@style/Action" android:text="@string/import_folder" />
        </LinearLayout>
        <TextView style="@style/Body.Faint" android:text="@string/import_hint" />
        <TextView style="@style/Body.Heading" android:text="@string/market" />
        <TextView android:id="@+id/market_hint" style="@style/Body.Faint" />
        <LinearLayout android:id="@+id/market" style="@style/Column" />
    </LinearLayout>
</ScrollView>
