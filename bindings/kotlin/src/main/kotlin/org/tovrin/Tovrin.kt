package org.tovrin

import kotlinx.serialization.json.jsonArray
import kotlinx.serialization.json.jsonObject

public object Tovrin {
    public val version: String get() = Native.version().decodeToString()

    /** The CPU, and then each GPU. */
    public fun devices(): List<Device> = Native.devices().toJson().jsonArray.map { it.jsonObject }.map {
        Device(it.text("id"), it.text("name"), Device.Kind.entries[it.int("kind")], it.long("free_bytes"))
    }
}

/** [id] is for [Model.Options.device]. */
public data class Device(val id: String, val name: String, val kind: Kind, val freeBytes: Long) {
    public enum class Kind { CPU, SOFTWARE_GPU, INTEGRATED_GPU, DISCRETE_GPU }
}

/** Bad input, or a refusal by the system. The message names the cause. */
public open class TovrinException(message: String) : RuntimeException(message)

public class PromptTooLongException(message: String) : TovrinException(message)

/** Too many replies are waiting. */
public class BusyException(message: String) : TovrinException(message)
