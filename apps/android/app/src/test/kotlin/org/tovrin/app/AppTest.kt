package org.tovrin.app

import android.graphics.Bitmap
import android.graphics.Canvas
import android.os.Looper
import android.view.View
import android.view.ViewGroup
import android.widget.TextView
import org.junit.After
import org.junit.Before
import org.junit.Rule
import org.junit.rules.TemporaryFolder
import org.junit.runner.RunWith
import org.robolectric.Robolectric
import org.robolectric.RobolectricTestRunner
import org.robolectric.RuntimeEnvironment
import org.robolectric.Shadows.shadowOf
import org.robolectric.android.controller.ActivityController
import org.tovrin.app.ui.MainActivity
import java.io.File
import java.time.Duration
import java.util.concurrent.TimeUnit
import kotlin.test.assertTrue
import kotlin.test.fail

/** Works the app as a user does. Its engine is this machine's build/tovrin, behind a script that records each start. */
@RunWith(RobolectricTestRunner::class)
abstract class AppTest {
    @get:Rule val folder = TemporaryFolder()

    private val checkout = File(System.getProperty("tovrin.checkout")!!)
    protected val data = checkout.resolve("tests/data")
    protected val app get() = RuntimeEnvironment.getApplication() as TovrinApp
    protected lateinit var controller: ActivityController<MainActivity>
    protected val activity: MainActivity get() = controller.get()

    class Start(val process: String, val command: String)

    protected val starts get() = folder.root.resolve("starts").readLines().map {
        Start(it.substringBefore(' '), it.substringAfter(' '))
    }

    @Before fun installEngine() {
        app.applicationInfo.nativeLibraryDir = folder.root.path
        writeEngine("")
    }

    protected fun writeEngine(first: String) = with(folder.root.resolve("libtovrin_server.so")) {
        writeText(
            "#!/bin/sh\necho $$ \"$@\" >>'$parent/starts'\nulimit -c 0\n$first\nexec '$checkout/build/tovrin' \"$@\"\n",
        )
        setExecutable(true)
    }

    @After fun leave() {
        if (::controller.isInitialized) controller.close()
        app.server.stop()
        app.modelLane.shutdown()
        assertTrue(app.modelLane.awaitTermination(30, TimeUnit.SECONDS))
    }

    protected fun launch() {
        controller = Robolectric.buildActivity(MainActivity::class.java).setup()
        settle()
    }

    protected fun own(name: String = "qwen3") {
        val copy = app.shelf.workFolder(name).resolve("model").also(data.resolve("models/qwen3")::copyRecursively)
        app.shelf.add(name, copy)
        app.choices.model = name
    }

    protected fun settle() = shadowOf(Looper.getMainLooper()).idleFor(Duration.ofMillis(20))

    protected fun View.shown(): List<View> = when {
        visibility != View.VISIBLE -> emptyList()
        this is ViewGroup -> listOf(this) + (0 until childCount).flatMap { getChildAt(it).shown() }
        else -> listOf(this)
    }

    protected val screen: View get() = activity.window.decorView
    protected val View.words get() = shown().filterIsInstance<TextView>().joinToString("\n") { it.text }

    protected fun card(name: String) = screen.shown().first { it.id == R.id.name && it.words == name }.parent as View

    protected fun tap(label: String, within: View = screen) {
        within.shown().last { it is TextView && it.isClickable && it.text.toString() == label }.performClick()
        settle()
    }

    protected fun waitUntil(condition: () -> Boolean) {
        val deadline = System.nanoTime() + 60_000_000_000
        while (!condition()) {
            if (System.nanoTime() > deadline) fail("It never happened. The screen says:\n${screen.words}")
            Thread.sleep(5)
            settle()
        }
    }

    protected fun waitFor(text: String) = waitUntil { text in screen.words }

    protected fun picture(name: String) {
        shadowOf(Looper.getMainLooper()).idleFor(Duration.ofSeconds(1))
        screen.jumpDrawablesToCurrentState()
        val bitmap = Bitmap.createBitmap(screen.width, screen.height, Bitmap.Config.ARGB_8888)
        screen.draw(Canvas(bitmap))
        val file = checkout.resolve("build/screenshots").apply { mkdirs() }.resolve("android-$name.png")
        file.outputStream().use { bitmap.compress(Bitmap.CompressFormat.PNG, 100, it) }
    }
}
