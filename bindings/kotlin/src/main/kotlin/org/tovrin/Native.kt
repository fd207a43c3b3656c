package org.tovrin

import kotlinx.serialization.json.Json
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.double
import kotlinx.serialization.json.jsonPrimitive
import kotlinx.serialization.json.long

/** jni.cpp. Bytes are UTF-8, and mostly JSON as bindings/bridge/bridge.h describes. */
internal object Native {
    init {
        System.loadLibrary("tovrin_jni")
    }

    fun interface Progress {
        fun call(what: ByteArray, done: Long, total: Long)
    }

    fun interface Note {
        fun call(message: ByteArray)
    }

    /** [status] is a tovrin_status, or one of jni.cpp's own. */
    @JvmStatic
    fun fail(status: Int, bytes: ByteArray) {
        val message = bytes.decodeToString()
        throw when (status) {
            -2 -> IllegalArgumentException(message)
            -1 -> IllegalStateException(message)
            3 -> PromptTooLongException(message)
            4 -> BusyException(message)
            else -> TovrinException(message)
        }
    }

    @JvmStatic external fun version(): ByteArray

    @JvmStatic external fun devices(): ByteArray

    @JvmStatic external fun openModel(name: ByteArray, options: ByteArray, progress: Progress): Long

    @JvmStatic external fun closeModel(model: Long)

    @JvmStatic external fun info(model: Long): ByteArray

    @JvmStatic external fun takeNotes(model: Long, note: Note)

    @JvmStatic external fun tokenize(model: Long, text: ByteArray, flags: Int): IntArray

    @JvmStatic external fun detokenize(model: Long, tokens: IntArray): ByteArray

    @JvmStatic external fun logits(model: Long, tokens: IntArray, rows: Int, progress: Progress): FloatArray

    @JvmStatic external fun startReply(model: Long, request: ByteArray, isChat: Boolean): Long

    @JvmStatic external fun nextEvent(reply: Long, milliseconds: Int): ByteArray?

    @JvmStatic external fun cancelReply(reply: Long)

    @JvmStatic external fun closeReply(reply: Long)
}

internal fun ByteArray.toJson(): JsonElement = Json.parseToJsonElement(decodeToString())

internal fun JsonElement.toBytes(): ByteArray = toString().encodeToByteArray()

internal fun JsonObject.text(key: String): String = getValue(key).jsonPrimitive.content

internal fun JsonObject.long(key: String): Long = getValue(key).jsonPrimitive.long

internal fun JsonObject.int(key: String): Int = long(key).toInt()

internal fun JsonObject.double(key: String): Double = getValue(key).jsonPrimitive.double
