package org.tovrin.app.models

import android.net.Uri
import org.json.JSONArray
import org.json.JSONException
import org.json.JSONObject
import java.io.ByteArrayOutputStream
import java.io.IOException
import java.net.HttpURLConnection
import java.net.URL

/** [hash] is the SHA-256 of a large file, or else Git's SHA-1 of the blob. */
internal class RemoteFile(val path: String, val size: Long, val hash: String)

/** Trying again would not help. */
internal class Refusal(message: String) : Exception(message)

/** One repository on the Hugging Face hub. The engine cannot reach it: a static program has no DNS on Android. */
internal class Hub(private val address: String, private val repository: String) {
    private val commit by lazy {
        read("$address/api/models/$repository/revision/main") { text, _ -> JSONObject(text).getString("sha") }
    }

    fun files(): List<RemoteFile> {
        val files = mutableListOf<RemoteFile>()
        var page: String? = "$address/api/models/$repository/tree/${Uri.encode(commit)}?recursive=true"
        repeat(MOST_PAGES) {
            page = read(page ?: return files) { text, connection ->
                files += JSONArray(text).objects().filter { it.getString("type") == "file" }.map(::remoteFile)
                NEXT_PAGE.find(connection.getHeaderField("Link").orEmpty())?.let {
                    URL(connection.url, it.groupValues[1]).toString()
                }
            }
        }
        throw Refusal("$repository has too many files.")
    }

    /** The status is 206 if the bytes start at [offset], and 200 if they start over. */
    fun open(file: RemoteFile, offset: Long): HttpURLConnection =
        connect("$address/$repository/resolve/${Uri.encode(commit)}/${Uri.encode(file.path, "/")}", offset)

    private fun remoteFile(entry: JSONObject): RemoteFile {
        val hash = (entry.optJSONObject("lfs") ?: entry).getString("oid")
        if (!HASH.matches(hash)) throw Refusal(GATED)
        return RemoteFile(entry.getString("path"), entry.getLong("size"), hash)
    }

    private fun <T> read(url: String, parse: (String, HttpURLConnection) -> T): T {
        val connection = connect(url, 0)
        val bytes = ByteArrayOutputStream()
        connection.inputStream.eachChunk { chunk, count ->
            bytes.write(chunk, 0, count)
            if (bytes.size() > MOST_LISTING_BYTES) throw Refusal("$address sent an endless answer.")
        }
        try {
            return parse(bytes.toByteArray().decodeToString(), connection)
        } catch (_: JSONException) {
            throw Refusal("$address does not answer as Hugging Face does. Does this network want you to sign in?")
        }
    }

    private fun connect(url: String, offset: Long): HttpURLConnection {
        val connection = runCatching { URL(url).openConnection() }.getOrNull() as? HttpURLConnection
            ?: throw Refusal("$address is not a web address.")
        connection.connectTimeout = TIMEOUT_MILLISECONDS
        connection.readTimeout = TIMEOUT_MILLISECONDS
        connection.setRequestProperty("Accept-Encoding", "identity")
        if (offset > 0) connection.setRequestProperty("Range", "bytes=$offset-")
        val status = connection.responseCode
        if (status == 200 || status == 206) return connection
        connection.disconnect()
        val message = "$address answered with status $status for $repository."
        throw when (status) {
            401, 403 -> Refusal(GATED)
            408, 429, in 500..599 -> IOException(message)
            else -> Refusal(message)
        }
    }

    private companion object {
        const val MOST_PAGES = 100
        const val MOST_LISTING_BYTES = 16 shl 20
        const val TIMEOUT_MILLISECONDS = 30_000
        const val GATED = "The hub does not give this model to everyone. Download it in a browser, and import it."
        val HASH = Regex("[0-9a-f]{40}|[0-9a-f]{64}")
        val NEXT_PAGE = Regex("""<([^>]*)>\s*;\s*rel="?next""")
    }
}
