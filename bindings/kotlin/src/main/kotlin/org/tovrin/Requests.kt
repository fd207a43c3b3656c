package org.tovrin

import kotlinx.serialization.json.Json
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonNull
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.add
import kotlinx.serialization.json.addJsonObject
import kotlinx.serialization.json.buildJsonObject
import kotlinx.serialization.json.jsonObject
import kotlinx.serialization.json.put
import kotlinx.serialization.json.putJsonArray
import kotlinx.serialization.json.putJsonObject
import java.util.Base64

public data class Message(
    val role: String,
    val content: String,
    val calls: List<Event.Call> = emptyList(),
    val answers: Event.Call? = null,
    /** JPEG, PNG or WebP files, which go before the text. */
    val images: List<ByteArray> = emptyList(),
) {
    public companion object {
        public fun system(content: String): Message = Message("system", content)

        public fun user(content: String): Message = Message("user", content)

        public fun assistant(content: String): Message = Message("assistant", content)

        public fun result(call: Event.Call, content: String): Message = Message("tool", content, answers = call)
    }
}

/** [parameters] is a JSON Schema. */
public class Tool(public val name: String, public val description: String, public val parameters: String)

/** Those that are null are the model's own defaults. */
public class Settings(
    public val maxTokens: Int? = null,
    public val temperature: Double? = null,
    public val topK: Int? = null,
    public val topP: Double? = null,
    public val minP: Double? = null,
    public val repeatPenalty: Double? = null,
    public val seed: Long? = null,
    public val stop: List<String> = emptyList(),
    public val think: Boolean? = null,
    /** A JSON Schema that the reply will match. */
    public val schema: String? = null,
    public val tools: List<Tool> = emptyList(),
    public val mustCall: Boolean = false,
    /** A JSON object with any other fields of OpenAI's requests. */
    public val extra: String = "{}",
)

internal fun Settings.toRequest(key: String, input: JsonElement): ByteArray {
    val fields = buildJsonObject {
        put(key, input)
        put("max_tokens", maxTokens)
        put("temperature", temperature)
        put("top_k", topK)
        put("top_p", topP)
        put("min_p", minP)
        put("repeat_penalty", repeatPenalty)
        put("seed", seed)
        if (stop.isNotEmpty()) putJsonArray("stop") { stop.forEach(::add) }
        put("reasoning_effort", think?.let { if (it) "medium" else "none" })
        if (schema != null) put("json_schema", Json.parseToJsonElement(schema))
        if (mustCall) put("tool_choice", "required")
        if (tools.isNotEmpty()) putJsonArray("tools") { tools.forEach { add(it.toJson()) } }
    }
    return JsonObject(Json.parseToJsonElement(extra).jsonObject + fields.filterValues { it != JsonNull }).toBytes()
}

private fun Tool.toJson(): JsonObject = buildJsonObject {
    put("name", name)
    put("description", description)
    put("parameters", Json.parseToJsonElement(parameters))
}

internal fun Message.toJson(): JsonObject = buildJsonObject {
    put("role", role)
    put("content", content)
    if (images.isNotEmpty()) {
        putJsonArray("content") {
            for (image in images) {
                addJsonObject {
                    put("type", "image_url")
                    put("image_url", "data:;base64," + Base64.getEncoder().encodeToString(image))
                }
            }
            addJsonObject {
                put("type", "text")
                put("text", content)
            }
        }
    }
    if (answers != null) put("tool_call_id", answers.id)
    if (calls.isEmpty()) return@buildJsonObject
    putJsonArray("tool_calls") {
        for (call in calls) {
            addJsonObject {
                put("id", call.id)
                put("type", "function")
                putJsonObject("function") {
                    put("name", call.name)
                    put("arguments", call.arguments)
                }
            }
        }
    }
}
