package org.tovrin.app.models

import org.json.JSONArray
import org.json.JSONObject
import org.tovrin.app.TovrinApp
import kotlin.concurrent.thread

/** A model of the engine's catalogue. [source] is "org/repo[:QUANT]". */
class Offer(fields: JSONObject) {
    val name: String = fields.getString("name")
    val summary: String = fields.getString("summary")
    val source: String = fields.getString("source")
    val container: String = fields.getString("container")
    val licence: String = fields.getString("licence")
    val downloadBytes = fields.getLong("size_bytes")
    val memoryBytes = fields.getLong("least_memory_bytes")
    val fits = fields.getBoolean("fits")
    val needsStorageToRun = fields.getString("place") == "cpu_and_disk"
}

/** The catalogue, and what fits, by the engine's own plans. */
class Market(private val app: TovrinApp) {
    class Listing(val offers: List<Offer>, val freeBytes: Long, val contextTokens: Int)

    var listing: Result<Listing>? = null
        private set

    /** A phone's GPU shares the CPU's memory, so no driver is asked. */
    fun refresh() {
        val tokens = app.choices.contextTokens
        thread {
            val result = runCatching {
                val fields =
                    JSONObject(app.program.output("list", "--available", "--json", "--device", "cpu", "-c", "$tokens"))
                Listing(fields.getJSONArray("models").objects().map(::Offer), fields.getLong("available_bytes"), tokens)
            }
            app.update { listing = result }
        }
    }
}

internal fun JSONArray.objects(): List<JSONObject> = List(length(), ::getJSONObject)
