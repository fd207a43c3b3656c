package org.tovrin.app

import android.app.Activity
import android.content.ClipData
import android.content.Intent
import android.graphics.Insets
import android.net.Uri
import android.view.ViewGroup
import android.view.WindowInsets
import android.webkit.WebResourceRequest
import android.webkit.WebView
import org.json.JSONArray
import org.json.JSONObject
import org.robolectric.Shadows.shadowOf
import org.robolectric.annotation.Config
import org.tovrin.app.engine.Server
import org.tovrin.app.ui.PageHost
import java.net.HttpURLConnection
import java.net.URL
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNotEquals
import kotlin.test.assertNull

class ChatTest : AppTest() {
    private val page get() = screen.shown().filterIsInstance<WebView>().singleOrNull()?.let { shadowOf(it) }
    private val host get() = page!!.getJavascriptInterface("tovrinHost") as PageHost
    private val servers get() = starts.filter { it.command.startsWith("serve") }

    private fun openChat() {
        own()
        launch()
        waitUntil { page != null }
    }

    // As the page would: Robolectric's WebView runs nothing.
    private fun ask(key: String = page!!.lastLoadedUrl.substringAfter("#key=")): HttpURLConnection {
        val address = page!!.lastLoadedUrl.substringBefore('#') + "v1/chat/completions"
        return (URL(address).openConnection() as HttpURLConnection).apply {
            setRequestProperty("Authorization", "Bearer $key")
            doOutput = true
            outputStream.write(
                """{"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 3, "ignore_eos": true}"""
                    .toByteArray(),
            )
        }
    }

    private fun assertAnswers() = assertEquals(
        3,
        JSONObject(ask().inputStream.reader().readText()).getJSONObject("usage").getInt("completion_tokens"),
    )

    private fun signalServer(name: String) =
        ProcessBuilder("sh", "-c", "kill -$name ${servers.last().process}").start().waitFor()

    @Config(sdk = [28, 35])
    @Test
    fun `the page has a server that only it can use, and that ends with the activity`() {
        openChat()
        assertAnswers()
        assertEquals(401, ask(key = "guess").responseCode)
        assertFalse(page!!.lastLoadedUrl.substringAfter("#key=") in servers.single().command)
        activity.finish()
        controller.close()
        waitUntil { signalServer("0") != 0 }
    }

    @Test fun `a crash becomes a message and a restart on the CPU, with the chat kept`() {
        openChat()
        host.setItem("tovrin:/:chat:1", "Grüße 😀")
        val first = page!!.lastLoadedUrl
        signalServer("SEGV")
        waitUntil { page != null && page!!.lastLoadedUrl != first }
        assertContains(screen.words, "started again on the CPU")
        assertEquals(listOf("auto", "cpu"), servers.map { it.command.substringAfter("--device ").substringBefore(' ') })
        assertNotEquals(first.substringAfter('#'), page!!.lastLoadedUrl.substringAfter('#'))
        assertAnswers()
        assertEquals(JSONArray(listOf("tovrin:/:chat:1")).toString(), host.keys())
        assertEquals("Grüße 😀", host.getItem("tovrin:/:chat:1"))
        host.removeItem("tovrin:/:chat:1")
        assertNull(host.getItem("tovrin:/:chat:1"))
        picture("crash")
    }

    @Test fun `a server that is killed in the background waits for the user, and keeps its back end`() {
        openChat()
        controller.pause().stop()
        signalServer("KILL")
        waitUntil { app.server.state == Server.State.Stopped }
        assertEquals(1, servers.size)
        controller.restart().start().resume()
        waitUntil { servers.size == 2 && page != null }
        assertAnswers()
        assertContains(servers.last().command, "--device auto")
    }

    @Test fun `going back keeps the model loaded and the draft`() {
        openChat()
        host.setItem("tovrin:/:draft:1", "Dear é")
        @Suppress("DEPRECATION")
        activity.onBackPressed()
        assertFalse(activity.isFinishing)
        assertEquals("Dear é", host.getItem("tovrin:/:draft:1"))
    }

    @Test fun `a server that cannot load is not started for ever`() {
        writeEngine("kill -SEGV $$")
        own()
        launch()
        waitFor("keeps stopping (status 139)")
        assertEquals(2, servers.size)
        picture("failure")
        writeEngine("")
        tap("Try again")
        waitUntil { page != null }
    }

    @Test fun `the engine's own error is shown as it is`() {
        own()
        app.chosenModel!!.resolve("model-00002-of-00003.safetensors").delete()
        launch()
        waitFor("model-00002-of-00003.safetensors is missing")
        assertEquals(1, servers.size)
    }

    @Test fun `links leave the app, and a chat is saved where the user says`() {
        openChat()
        val view = screen.shown().filterIsInstance<WebView>().single()
        for (address in listOf("intent://x", "file:///x", "https://example.org/")) {
            assertEquals(true, page!!.webViewClient.shouldOverrideUrlLoading(view, LinkTo(address)))
        }
        assertEquals("https://example.org/", shadowOf(activity).nextStartedActivityForResult.intent.dataString)
        assertNull(shadowOf(activity).nextStartedActivityForResult)

        host.saveFile("Cats.md", "# Cats é")
        settle()
        val file = folder.newFile()
        val request = shadowOf(activity).nextStartedActivityForResult.intent
        shadowOf(activity).receiveResult(request, Activity.RESULT_OK, Intent().setData(Uri.fromFile(file)))
        assertEquals("Cats.md" to "# Cats é", request.getStringExtra(Intent.EXTRA_TITLE) to file.readText())
    }

    @Test fun `the page gets the images that are picked, and none of the app's own files`() {
        openChat()
        val view = screen.shown().filterIsInstance<WebView>().single()
        val given = mutableListOf<List<String>>()
        val clip = ClipData.newRawUri("", Uri.parse("content://photos/1"))
        clip.addItem(ClipData.Item(Uri.fromFile(app.filesDir)))
        for (result in listOf(Activity.RESULT_CANCELED, Activity.RESULT_OK)) {
            page!!.webChromeClient.onShowFileChooser(view, { given.add(it.map(Uri::toString)) }, null)
            val request = shadowOf(activity).nextStartedActivityForResult.intent
            assertEquals("image/*", request.type)
            shadowOf(activity).receiveResult(request, result, Intent().apply { clipData = clip })
        }
        assertEquals(listOf(emptyList(), listOf("content://photos/1")), given)
    }

    @Test fun `nothing lies under the system's bars`() {
        launch()
        val content = activity.requireViewById<ViewGroup>(android.R.id.content).getChildAt(0)
        content.dispatchApplyWindowInsets(
            WindowInsets.Builder().setInsets(WindowInsets.Type.systemBars(), Insets.of(0, 48, 0, 96)).build(),
        )
        assertEquals(48 to 96, content.paddingTop to content.paddingBottom)
    }

    private class LinkTo(private val address: String) : WebResourceRequest {
        override fun getUrl(): Uri = Uri.parse(address)

        override fun isForMainFrame() = true

        override fun isRedirect() = false

        override fun hasGesture() = true

        override fun getMethod() = "GET"

        override fun getRequestHeaders() = emptyMap<String, String>()
    }
}
