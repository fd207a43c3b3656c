<?xml version="1.0" encoding="utf-8"?>
<adaptive-icon xmlns:android="http://schemas.android.com/apk/res/android">
    <background><color android:color="#0F766E" /></background>
    <foreground><inset android:drawable="@drawable/letter" android:inset="16%" /></foreground>
</adaptive-icon>
