package org.tovrin.app

import android.content.Context
import kotlin.properties.ReadWriteProperty
import kotlin.reflect.KProperty

/** What the user has chosen, kept from run to run. The names of the properties are the stored keys. */
class Choices(context: Context) {
    private val stored = context.getSharedPreferences("choices", Context.MODE_PRIVATE)

    var model by Stored()
    private var device by Stored()
    private var tokens by Stored()
    private var mirror by Stored()

    /** As `--device` takes it. */
    var backEnd: String
        get() = device ?: "auto"
        set(value) {
            device = value
        }

    var contextTokens: Int
        get() = tokens?.toIntOrNull() ?: 4096
        set(value) {
            tokens = value.toString()
        }

    /** Takes an address as people type it. */
    var hub: String
        get() = mirror ?: "https://huggingface.co"
        set(value) {
            val address = value.trim().trimEnd('/')
            mirror = if (address.isEmpty()) {
                null
            } else if ("://" in address) {
                address
            } else {
                "https://$address"
            }
        }

    private inner class Stored : ReadWriteProperty<Choices, String?> {
        override fun getValue(thisRef: Choices, property: KProperty<*>) = stored.getString(property.name, null)

        override fun setValue(thisRef: Choices, property: KProperty<*>, value: String?) =
            stored.edit().putString(property.name, value).apply()
    }
}
