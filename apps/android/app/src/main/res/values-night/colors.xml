<?xml version="1.0" encoding="utf-8"?>
<!-- The chat page's colours. -->
<resources>
    <color name="page">#1B1D1E</color>
    <color name="panel">#26292B</color>
    <color name="text">#E7E6E3</color>
    <color name="faint">#A0A4A6</color>
    <color name="accent">#5CCFC0</color>
    <color name="on_accent">#0B2422</color>
    <color name="bubble">#243735</color>
    <color name="danger">#FFA399</color>
    <bool name="is_light">false</bool>
    <style name="Base" parent="android:Theme.Material.NoActionBar" />
</resources>
