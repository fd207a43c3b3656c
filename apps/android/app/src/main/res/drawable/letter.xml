<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="48dp" android:height="48dp" android:viewportWidth="32" android:viewportHeight="32">
    <path android:pathData="M9,10.5h14M16,10.5V19c0,2.5 1.5,4 4,4"
        android:strokeColor="#FFFFFF" android:strokeLineCap="round" android:strokeWidth="3.2" />
</vector>
