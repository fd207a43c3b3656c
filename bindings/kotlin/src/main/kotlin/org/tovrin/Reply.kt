package org.tovrin

import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.jsonObject
import java.util.UUID

public sealed interface Event {
    public data class Text(val text: String) : Event

    public data class Reasoning(val text: String) : Event

    /** [arguments] is a JSON object. */
    public data class Call(val name: String, val arguments: String, val id: String) : Event

    public data class End(
        val finish: Finish,
        val promptTokens: Int = 0,
        val reusedTokens: Int = 0,
        val replyTokens: Int = 0,
        val promptSeconds: Double = 0.0,
        val replySeconds: Double = 0.0,
    ) : Event
}

public enum class Finish { STOP, CALLS, LENGTH, LOOP, CANCELLED }

/** A reply that is being written. One thread reads it, and any may cancel or close it. Its last event is [Event.End]. */
public class Reply internal constructor(private val handle: Long, private val model: Model) :
    Iterator<Event>,
    AutoCloseable {
    @Volatile private var end: Event.End? = null

    override fun hasNext(): Boolean = end == null

    /** Blocks until there is one, or the thread is interrupted. */
    override fun next(): Event {
        if (end != null) throw NoSuchElementException()
        while (true) {
            if (Thread.interrupted()) throw InterruptedException()
            poll(POLL_MILLISECONDS)?.let { return it }
        }
    }

    /** Null if the time ran out. After the end, gives the end again. */
    public fun poll(milliseconds: Int): Event? {
        end?.let { return it }
        val bytes = Native.nextEvent(handle, milliseconds)
        model.deliverNotes()
        val event = if (bytes == null) Event.End(Finish.CANCELLED) else eventOf(bytes.toJson().jsonObject)
        if (event is Event.End) {
            end = event
            close()
        }
        return event
    }

    /** Blocks for all the rest of it, less reasoning and calls. */
    public fun text(): String = use { asSequence().filterIsInstance<Event.Text>().joinToString("") { it.text } }

    /** Ends the work within a step. What was written until then can still be read. */
    public fun cancel(): Unit = Native.cancelReply(handle)

    /** Cancels it, and drops what has not been read. A reply that was read to its end is closed already. */
    override fun close() {
        Native.closeReply(handle)
        model.forget(this)
    }

    private fun eventOf(fields: JsonObject): Event? = when (fields.int("kind")) { // a tovrin_event_kind
        1 -> Event.Text(fields.text("text"))

        2 -> Event.Reasoning(fields.text("text"))

        3 -> Event.Call(fields.text("tool"), fields.text("text"), newCallId())

        4 -> Event.End(
            Finish.entries[fields.int("finish") - 1],
            fields.int("prompt_tokens"),
            fields.int("reused_tokens"),
            fields.int("reply_tokens"),
            fields.double("prompt_seconds"),
            fields.double("reply_seconds"),
        )

        else -> null
    }

    // Mistral's templates demand nine letters and digits.
    private fun newCallId(): String = UUID.randomUUID().toString().takeLast(9)

    private companion object {
        const val POLL_MILLISECONDS = 50
    }
}
