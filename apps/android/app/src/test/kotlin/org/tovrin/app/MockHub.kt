package org.tovrin.app

import okhttp3.mockwebserver.Dispatcher
import okhttp3.mockwebserver.MockResponse
import okhttp3.mockwebserver.MockWebServer
import okhttp3.mockwebserver.RecordedRequest
import okio.Buffer
import okio.ByteString.Companion.toByteString
import org.json.JSONArray
import org.json.JSONObject
import java.net.InetAddress
import java.util.concurrent.ConcurrentLinkedQueue

/** Serves [files] as any repository. Like the real hub, it pages its listings and redirects for large files. */
class MockHub(val files: Map<String, ByteArray>) :
    Dispatcher(),
    AutoCloseable {
    private val server = MockWebServer().also {
        it.dispatcher = this
        it.start(InetAddress.getByName("127.0.0.1"), 0)
    }
    val address = "http://127.0.0.1:${server.port}"

    /** Each changes one response with a large file. */
    val mishaps = ConcurrentLinkedQueue<MockResponse.() -> Unit>()
    val ranges = ConcurrentLinkedQueue<String>()

    private fun isLarge(path: String) = path.substringAfterLast('.') in listOf("gguf", "safetensors", "weight")

    override fun dispatch(request: RecordedRequest): MockResponse {
        val url = request.requestUrl!!
        val path = url.pathSegments.last()
        return when {
            "revision" in url.pathSegments -> MockResponse().setBody("""{"sha": "${"a".repeat(40)}"}""")

            "tree" in url.pathSegments -> page(url.queryParameter("page")?.toInt() ?: 0)

            !isLarge(path) -> MockResponse().setBody(Buffer().write(files.getValue(path)))

            "resolve" in url.pathSegments -> MockResponse().setResponseCode(302).setHeader("Location", "/store/$path")

            else -> {
                val range = request.getHeader("Range").orEmpty().also(ranges::add)
                val offset = range.filter(Char::isDigit).toIntOrNull() ?: 0
                val rest = Buffer().write(files.getValue(path)).apply { skip(offset.toLong()) }
                MockResponse().setResponseCode(if (offset > 0) 206 else 200).setBody(rest).apply(mishaps.poll() ?: {})
            }
        }
    }

    private fun page(number: Int): MockResponse {
        val pages = files.entries.chunked(3)
        val entries = pages[number].map { (path, bytes) ->
            val blob = "blob ${bytes.size}\u0000".toByteArray() + bytes
            JSONObject(
                mapOf(
                    "type" to "file",
                    "path" to path,
                    "size" to bytes.size,
                    "oid" to blob.toByteString().sha1().hex(),
                ),
            )
                .putOpt("lfs", JSONObject().put("oid", bytes.toByteString().sha256().hex()).takeIf { isLarge(path) })
        }
        val response = MockResponse().setBody(JSONArray(entries).toString())
        return if (number ==
            pages.lastIndex
        ) {
            response
        } else {
            response.setHeader("Link", "<$address/tree?page=${number + 1}>; rel=\"next\"")
        }
    }

    override fun close() = server.close()
}
