<?xml version="1.0" encoding="utf-8"?>
<!-- The chat page's colours. -->
<resources>
    <color name="page">#FDFCFA</color>
    <color name="panel">#F4F2ED</color>
    <color name="text">#22211E</color>
    <color name="faint">#69665F</color>
    <color name="accent">#0F766E</color>
    <color name="on_accent">#FFFFFF</color>
    <color name="bubble">#E4F0ED</color>
    <color name="danger">#A82A1F</color>
    <bool name="is_light">true</bool>
    <style name="Base" parent="android:Theme.Material.Light.NoActionBar" />
</resources>
