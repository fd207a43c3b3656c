package org.tovrin.app

import android.content.Intent
import android.widget.Spinner
import org.robolectric.Shadows.shadowOf
import org.robolectric.annotation.Config
import org.robolectric.shadows.ShadowAlertDialog
import org.tovrin.app.engine.Server
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals

class ToolsTest : AppTest() {
    private fun sharedText(): String {
        tap("Share")
        val chooser = shadowOf(activity).nextStartedActivity

        @Suppress("DEPRECATION") // Its successor came with Android 13.
        return chooser.getParcelableExtra<Intent>(Intent.EXTRA_INTENT)!!.getStringExtra(Intent.EXTRA_TEXT)!!
    }

    private fun open(tab: String) {
        own()
        launch()
        waitUntil { app.server.state is Server.State.Ready }
        tap(tab)
    }

    @Config(sdk = [28, 35])
    @Test
    fun `the benchmark has the phone to itself`() {
        open("Benchmark")
        tap("Start")
        assertEquals(Server.State.Stopped, app.server.state)
        waitFor("Share")
        picture("benchmark")
        assertContains(sharedText(), Regex("""qwen3, qwen3 F32, on .*\nReading: [\d.]+ ± .*\nWriting: [\d.]+ ± """))
        tap("Chat")
        waitUntil { app.server.state is Server.State.Ready }
    }

    @Test fun `a task can be stopped, and its crash is told`() {
        open("Benchmark")
        writeEngine("exec sleep 600")
        tap("Start")
        tap("Chat")
        waitFor("The chat waits")
        tap("Benchmark")
        tap("Stop")
        waitFor("Stopped.")
        writeEngine("kill -ABRT $$")
        tap("Start")
        waitFor("stopped unexpectedly (status 134)")
    }

    @Test fun `the report can be shared`() {
        open("Device")
        tap("Make a report")
        waitFor("Share")
        picture("device")
        assertContains(sharedText(), Regex("""(?s)Android 15\ntovrin: .*\ncpu: .*\nmodel: qwen3"""))
        tap("Licences")
        assertContains(shadowOf(ShadowAlertDialog.getLatestAlertDialog()).message, "XGrammar")
    }

    @Test fun `the back end and the context reach the server`() {
        open("Device")
        tap("CPU")
        activity.requireViewById<Spinner>(R.id.context).setSelection(0)
        settle()
        tap("Chat")
        waitUntil { app.server.state is Server.State.Ready }
        assertContains(starts.last().command, "--device cpu -c 2048")
    }
}
