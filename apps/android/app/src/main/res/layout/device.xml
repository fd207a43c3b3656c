<?xml version="1.0" encoding="utf-8"?>
<ScrollView xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent" android:layout_height="match_parent">
    <LinearLayout style="@style/Column" android:paddingHorizontal="16dp" android:paddingBottom="16dp">
        <TextView style="@style/Body.Heading" android:text="@string/back_end" />
        <RadioGroup android:id="@+id/back_ends" style="@style/Column">
            <RadioButton android:id="@+id/automatic" style="@style/Column" android:minHeight="48dp" android:text="@string/automatic" />
            <RadioButton android:id="@+id/cpu" style="@style/Column" android:minHeight="48dp" android:text="@string/cpu" />
            <RadioButton android:id="@+id/vulkan" style="@style/Column" android:minHeight="48dp" android:text="@string/vulkan" />
            <RadioButton android:id="@+id/opencl" style="@style/Column" android:minHeight="48dp" android:text="@string/opencl" />
        </RadioGroup>
        <TextView android:id="@+id/back_end_hint" style="@style/Body.Faint" />
        <TextView style="@style/Body.Heading" android:text="@string/context" />
        <TextView style="@style/Body.Faint" android:text="@string/context_hint" />
        <Spinner android:id="@+id/context" style="@style/Column" android:contentDescription="@string/context" android:minHeight="48dp" />
        <TextView style="@style/Body.Heading" android:text="@string/hub" />
        <TextView style="@style/Body.Faint" android:text="@string/hub_hint" />
        <EditText android:id="@+id/hub" style="@style/Body" android:importantForAutofill="no" android:inputType="textUri" />
        <TextView style="@style/Body.Heading" android:text="@string/report" />
        <TextView style="@style/Body.Faint" android:text="@string/report_hint" />
        <include layout="@layout/task" />
        <Button android:id="@+id/licences" style="@style/Action" android:text="@string/licences" />
    </LinearLayout>
</ScrollView>
