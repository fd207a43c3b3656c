<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android"
    style="@style/Column" android:layout_height="match_parent">
    <TextView android:id="@+id/notice" style="@style/Body" android:accessibilityLiveRegion="polite"
        android:background="@color/bubble" android:padding="14dp" android:textSize="14sp" />
    <FrameLayout android:id="@+id/page" android:layout_width="match_parent" android:layout_height="0dp" android:layout_weight="1" />
    <LinearLayout android:id="@+id/cover" style="@style/Column" android:layout_height="0dp" android:layout_weight="1"
        android:gravity="center" android:padding="24dp">
        <TextView android:id="@+id/status" style="@style/Body" android:gravity="center" />
        <ProgressBar android:id="@+id/loading" style="@style/Bar" android:indeterminate="true" />
        <Button android:id="@+id/remedy" style="@style/MainAction" />
    </LinearLayout>
</LinearLayout>
