package org.tovrin

import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.flowOn
import kotlinx.coroutines.runInterruptible
import kotlinx.serialization.json.JsonArray
import kotlinx.serialization.json.JsonPrimitive
import kotlinx.serialization.json.buildJsonObject
import kotlinx.serialization.json.jsonObject
import kotlinx.serialization.json.put
import java.util.concurrent.ConcurrentHashMap

/**
 * A loaded model. Any number of threads may use it, and any may close it at any time.
 *
 * Opening blocks, and downloads the model if need be. It ends if the thread is interrupted, or if `onProgress` throws.
 *
 * @param name A file, a folder, "org/repo[:QUANT]" or a short name.
 * @param onNote Hears of such things as a repair or a move to the CPU, on a thread that is using the model.
 */
public class Model @JvmOverloads constructor(
    name: String,
    options: Options = Options(),
    private val onNote: (String) -> Unit = {},
    onProgress: (what: String, done: Long, total: Long) -> Unit = { _, _, _ -> },
) : AutoCloseable {
    /** Those that are null are chosen to fit the machine. */
    public class Options(
        /** "auto", "cpu", "vulkan[:N]" or "opencl[:N]". */
        public val device: String = "auto",
        public val threads: Int? = null,
        public val context: Int? = null,
        /** How many run at a time. Further ones wait. */
        public val replies: Int = 1,
        public val memoryBytes: Long? = null,
        /** A format for float weights, such as "Q8_0". */
        public val quantize: String? = null,
        public val chatTemplate: String? = null,
        public val draftModel: String? = null,
        public val speculation: Speculation = Speculation.AUTO,
        /** The image encoder, if it is not beside the model. */
        public val mmproj: String? = null,
    )

    public enum class Speculation { AUTO, NGRAM, OFF }

    private val handle = Native.openModel(name.encodeToByteArray(), options.toBytes()) { what, done, total ->
        if (Thread.interrupted()) throw InterruptedException()
        onProgress(what.decodeToString(), done, total)
    }
    private val replies = ConcurrentHashMap.newKeySet<Reply>()
    private val info = Native.info(handle).toJson().jsonObject

    @Volatile private var isClosed = false

    public val name: String = info.text("name")
    public val architecture: String = info.text("architecture")

    /** That it was loaded on, in words. */
    public val device: String = info.text("device")
    public val context: Int = info.int("context")
    public val vocabulary: Int = info.int("vocabulary")

    init {
        runCatching(::deliverNotes).onFailure { close() }.getOrThrow()
    }

    /** Starts a reply each time that it is collected, and cancels it with the collector. Never blocks that. */
    public fun stream(messages: List<Message>, settings: Settings = Settings()): Flow<Event> = flow {
        chat(messages, settings).use { reply ->
            while (reply.hasNext()) emit(runInterruptible { reply.next() })
        }
    }.flowOn(Dispatchers.IO)

    /** Starts the reply to a whole conversation. */
    @JvmOverloads
    public fun chat(messages: List<Message>, settings: Settings = Settings()): Reply =
        start(settings.toRequest("messages", JsonArray(messages.map { it.toJson() })), isChat = true)

    /** Starts to continue a text, with no chat template. */
    @JvmOverloads
    public fun complete(prompt: String, settings: Settings = Settings()): Reply =
        start(settings.toRequest("prompt", JsonPrimitive(prompt)), isChat = false)

    /** With [special], text such as "<|im_end|>" becomes a control token. */
    @JvmOverloads
    public fun tokenize(text: String, bos: Boolean = true, special: Boolean = false): IntArray =
        Native.tokenize(handle, text.encodeToByteArray(), (if (bos) 0 else 1) or (if (special) 2 else 0))

    /** A part of a character becomes U+FFFD. */
    public fun detokenize(tokens: IntArray): String = Native.detokenize(handle, tokens).decodeToString()

    /** [vocabulary] floats for each of the last [rows] tokens. Waits for running replies to end. */
    @JvmOverloads
    public fun logits(tokens: IntArray, rows: Int = 1): FloatArray {
        require(rows in 1..tokens.size) { "${tokens.size} tokens cannot give $rows rows of logits" }
        return Native.logits(handle, tokens, rows) { _, _, _ ->
            if (Thread.interrupted()) throw InterruptedException()
            check(!isClosed) { "it is closed" }
        }.also { deliverNotes() }
    }

    /** Closes its replies, whose readers then get [Finish.CANCELLED], and frees its memory. */
    override fun close() {
        isClosed = true
        replies.forEach(Reply::close)
        Native.closeModel(handle)
    }

    private fun start(request: ByteArray, isChat: Boolean): Reply =
        Reply(Native.startReply(handle, request, isChat), this).also {
            replies += it
            if (isClosed) it.close()
        }

    internal fun forget(reply: Reply) {
        replies -= reply
    }

    internal fun deliverNotes() = Native.takeNotes(handle) { onNote(it.decodeToString()) }
}

private fun Model.Options.toBytes(): ByteArray = buildJsonObject {
    put("device", device)
    put("threads", threads)
    put("context", context)
    put("replies", replies)
    put("memory_bytes", memoryBytes)
    put("quantize", quantize)
    put("chat_template", chatTemplate)
    put("mmproj", mmproj)
    put("draft_model", draftModel)
    put("speculation", speculation.ordinal)
}.toBytes()
