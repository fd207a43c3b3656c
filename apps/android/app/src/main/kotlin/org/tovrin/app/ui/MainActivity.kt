package org.tovrin.app.ui

import android.Manifest
import android.app.Activity
import android.content.Intent
import android.content.pm.PackageManager
import android.os.Build
import android.os.Bundle
import android.widget.RadioGroup
import org.tovrin.app.R
import org.tovrin.app.TovrinApp

class MainActivity : Activity() {
    private val app get() = application as TovrinApp
    private val tabs by lazy { requireViewById<RadioGroup>(R.id.tabs) }
    private val chat by lazy { ChatScreen(this) }
    private val models by lazy { ModelsScreen(this) }
    private val screens by lazy {
        mapOf(
            R.id.chat_tab to chat,
            R.id.models_tab to models,
            R.id.benchmark_tab to BenchmarkScreen(this),
            R.id.device_tab to DeviceScreen(this),
        )
    }
    private val shown get() = screens.getValue(tabs.checkedRadioButtonId)
    private val draw = Runnable {
        tabs.keepScreenOn = app.benchmark.isRunning || app.doctor.isRunning
        shown.draw()
    }

    override fun onCreate(saved: Bundle?) {
        super.onCreate(saved)
        setContentView(R.layout.main)
        goTo(if (app.chosenModel == null) R.id.models_tab else R.id.chat_tab)
        tabs.setOnCheckedChangeListener { _, _ -> enter() }
    }

    override fun onStart() {
        super.onStart()
        app.isInView = true
        app.observers += draw
        enter()
    }

    override fun onStop() {
        app.isInView = false
        app.observers -= draw
        super.onStop()
    }

    override fun onDestroy() {
        chat.closePage()
        if (isFinishing) app.server.stop()
        super.onDestroy()
    }

    // Finishing would end the reply, and the model would have to be loaded again.
    @Deprecated("Its successor needs Android 13")
    override fun onBackPressed() {
        moveTaskToBack(true)
    }

    override fun onActivityResult(request: Int, result: Int, data: Intent?) {
        val picked = data?.takeIf { result == RESULT_OK }?.run {
            clipData?.let { clip -> List(clip.itemCount) { clip.getItemAt(it).uri } } ?: listOfNotNull(this.data)
        }.orEmpty()
        when {
            request == PICK_IMAGES -> chat.takeImages(picked)
            picked.isEmpty() -> return
            request == SAVE_CHAT -> chat.saveTo(picked.first())
            else -> models.import(picked, request == PICK_FOLDER)
        }
    }

    fun goTo(tab: Int) = tabs.check(tab)

    /** Transfers run without this permission, but unseen. */
    fun askToNotify() {
        val permission = Manifest.permission.POST_NOTIFICATIONS
        if (Build.VERSION.SDK_INT >= 33 && checkSelfPermission(permission) != PackageManager.PERMISSION_GRANTED) {
            requestPermissions(arrayOf(permission), NOTIFY)
        }
    }

    private fun enter() {
        screens.values.forEach { it.root.isShownHere = it === shown }
        shown.enter()
        app.update()
    }

    companion object {
        const val PICK_FILES = 1
        const val PICK_FOLDER = 2
        const val SAVE_CHAT = 3
        const val NOTIFY = 4
        const val PICK_IMAGES = 5
    }
}
