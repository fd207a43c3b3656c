<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Column">
    <LinearLayout style="@style/Column" android:orientation="horizontal">
        <Button android:id="@+id/start" style="@style/MainAction" />
        <Button android:id="@+id/share" style="@style/Action" android:layout_marginTop="8dp" android:text="@string/share" />
    </LinearLayout>
    <ProgressBar android:id="@+id/working" style="@style/Bar" android:indeterminate="true" />
    <TextView android:id="@+id/result" style="@style/Column.Card" android:lineSpacingMultiplier="1.3"
        android:textColor="@color/text" android:textIsSelectable="true" />
</LinearLayout>
