<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android"
    style="@style/Column" android:layout_height="match_parent" android:fitsSystemWindows="true">
    <FrameLayout android:layout_width="match_parent" android:layout_height="0dp" android:layout_weight="1">
        <include android:id="@+id/chat_screen" layout="@layout/chat" />
        <include android:id="@+id/models_screen" layout="@layout/models" />
        <include android:id="@+id/benchmark_screen" layout="@layout/benchmark" />
        <include android:id="@+id/device_screen" layout="@layout/device" />
    </FrameLayout>
    <RadioGroup android:id="@+id/tabs" style="@style/Column" android:orientation="horizontal" android:background="@color/panel">
        <RadioButton android:id="@+id/chat_tab" style="@style/Tab" android:text="@string/chat" />
        <RadioButton android:id="@+id/models_tab" style="@style/Tab" android:text="@string/models" />
        <RadioButton android:id="@+id/benchmark_tab" style="@style/Tab" android:text="@string/benchmark" />
        <RadioButton android:id="@+id/device_tab" style="@style/Tab" android:text="@string/device" />
    </RadioGroup>
</LinearLayout>
