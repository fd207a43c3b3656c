package org.tovrin.app

import android.app.AlertDialog
import android.widget.EditText
import okhttp3.mockwebserver.SocketPolicy
import okio.Buffer
import org.robolectric.Robolectric
import org.robolectric.Shadows.shadowOf
import org.robolectric.annotation.Config
import org.robolectric.shadows.ShadowAlertDialog
import org.tovrin.app.engine.Server
import org.tovrin.app.models.TransferService
import org.tovrin.app.models.totalBytes
import java.io.File
import java.util.concurrent.TimeUnit
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNull
import kotlin.test.assertTrue

class MarketTest : AppTest() {
    private val gguf = data.resolve("models/qwen3.gguf").readBytes()
    private val others = listOf("m-Q4_0.gguf", "mmproj-m-Q8_0.gguf", "README.md").associateWith { byteArrayOf(1) }

    private fun withHub(files: Map<String, ByteArray> = others + ("m-Q8_0.gguf" to gguf), test: MockHub.() -> Unit) =
        MockHub(files).use { hub ->
            launch()
            tap("Device")
            activity.requireViewById<EditText>(R.id.hub).setText(" ${hub.address}/ ")
            tap("Models")
            waitFor("qwen3-0.6b")
            hub.test()
        }

    private fun assertDownloaded() {
        waitUntil { "chosen" in screen.words }
        assertContentEquals(gguf, app.shelf.find("qwen3-0.6b")!!.listFiles()!!.single().readBytes())
        assertEquals(emptyList(), app.shelf.allWorkFolders())
    }

    @Config(qualifiers = "+night")
    @Test
    fun `the market says what fits`() {
        writeEngine("""set -- "$@" --memory 3000""")
        launch()
        waitFor("3.1 GB of memory is free")
        assertContains(card("gemma-3-1b").words, "Fits: needs")
        assertContains(card("gemma-3-12b").words, "Does not fit")
        picture("market-dark")
    }

    @Config(sdk = [28, 35])
    @Test
    fun `a download goes on after a pause and a lost connection, and can be deleted`() = withHub {
        mishaps += { throttleBody(4096, 100, TimeUnit.MILLISECONDS) }
        tap("Download", card("qwen3-0.6b"))
        waitUntil { " of " in card("qwen3-0.6b").words }
        assertEquals(TransferService::class.java.name, shadowOf(app).nextStartedService.component!!.className)
        val service = shadowOf(Robolectric.buildService(TransferService::class.java).create().startCommand(0, 1).get())
        assertFalse(service.isStoppedBySelf)
        picture("download")
        tap("Pause")
        waitFor("Paused")
        assertTrue(service.isStoppedBySelf)

        val kept = app.shelf.workFolder("qwen3-0.6b").totalBytes()
        mishaps += { socketPolicy = SocketPolicy.DISCONNECT_DURING_RESPONSE_BODY }
        tap("Resume")
        assertDownloaded()
        assertEquals(listOf("", "bytes=$kept-", "bytes=${kept + (gguf.size - kept) / 2}-"), ranges.toList())
        picture("models")

        tap("Chat", card("qwen3-0.6b"))
        waitUntil { app.server.state is Server.State.Ready }
        tap("Models")
        tap("Delete")
        ShadowAlertDialog.getLatestAlertDialog().getButton(AlertDialog.BUTTON_POSITIVE).performClick()
        waitFor("Nothing yet")
        assertEquals(Server.State.Stopped, app.server.state)
    }

    @Test fun `a model that sees comes with its image encoder`() {
        val files = listOf("m-Q4_K_M.gguf", "mmproj-model-f16.gguf")
        withHub(others - "m-Q4_0.gguf" + files.associateWith { gguf }) {
            tap("Download", card("gemma-3-4b"))
            waitUntil { "chosen" in screen.words }
            assertEquals(files, app.shelf.find("gemma-3-4b")!!.list()!!.sorted())
        }
    }

    @Test fun `damaged bytes never become a model`() = withHub {
        mishaps += { setBody(Buffer().write(gguf.reversedArray())) }
        tap("Download", card("qwen3-0.6b"))
        waitFor("m-Q8_0.gguf arrived damaged")
        assertNull(app.shelf.find("qwen3-0.6b"))

        // A damaged first half is found only at the end, and a server may ignore the range.
        mishaps +=
            {
                setBody(
                    Buffer().write(gguf.reversedArray()),
                ).socketPolicy = SocketPolicy.DISCONNECT_DURING_RESPONSE_BODY
            }
        mishaps += {}
        mishaps += { socketPolicy = SocketPolicy.DISCONNECT_DURING_RESPONSE_BODY }
        mishaps += { setResponseCode(200).setBody(Buffer().write(gguf)) }
        tap("Resume")
        assertDownloaded()
        assertEquals(5, ranges.size)
    }

    @Test fun `a refusal is a message`() = withHub {
        mishaps += { setResponseCode(403) }
        tap("Download", card("qwen3-0.6b"))
        waitFor("does not give this model to everyone")
        tap("Discard")
        tap("Download", card("gemma-3-1b"))
        waitFor("is no longer on the hub")
    }

    private fun assertFolderDownloads(name: String, source: File) {
        val files = source.listFiles()!!.filter { it.nameWithoutExtension != "expected" }.associate {
            it.name to
                it.readBytes()
        }
        withHub(files + others + ("copy.json" to files.getValue("config.json"))) {
            tap("Download", card(name))
            waitFor("chosen")
            assertEquals(files.keys + "copy.json", app.shelf.find(name)!!.list()!!.toSet())
            tap("Chat", card(name))
            waitUntil { app.server.state is Server.State.Ready }
        }
    }

    @Test fun `a Hugging Face folder`() = assertFolderDownloads("smollm2-135m", data.resolve("models/qwen3"))

    @Test fun `an MNN folder`() = assertFolderDownloads("qwen2.5-1.5b-mnn", data.resolve("mnn/qwen2-3.2.0"))
}
