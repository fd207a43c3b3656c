package org.tovrin.app.ui

import android.annotation.SuppressLint
import android.content.ActivityNotFoundException
import android.content.Intent
import android.net.Uri
import android.view.View
import android.view.ViewGroup
import android.webkit.RenderProcessGoneDetail
import android.webkit.ValueCallback
import android.webkit.WebChromeClient
import android.webkit.WebResourceRequest
import android.webkit.WebView
import android.webkit.WebViewClient
import android.widget.TextView
import org.tovrin.app.R
import org.tovrin.app.engine.Server.State

/** The server's own page, or why it is not there. The server starts only while this is in view. */
class ChatScreen(activity: MainActivity) : Screen(activity, R.id.chat_screen) {
    private val frame = find<ViewGroup>(R.id.page)
    private val unsaved = activity.cacheDir.resolve("chat.md") // The app may be ended while the user picks its place.
    private var page: WebView? = null
    private var pageServer: State.Ready? = null
    private var awaitsImages: ValueCallback<Array<Uri>>? = null

    init {
        find<View>(R.id.notice).setOnClickListener { app.update { app.server.notice = null } }
    }

    override fun draw() {
        val model = app.chosenModel
        val mustWait = app.benchmark.isRunning || app.doctor.isRunning
        if (app.server.state == State.Stopped && model != null && !mustWait) app.server.start(model)

        val state = app.server.state
        if (state is State.Ready && state != pageServer) openPage(state)
        frame.isShownHere = state is State.Ready
        find<View>(R.id.cover).isShownHere = state !is State.Ready
        find<View>(R.id.loading).isShownHere = state is State.Loading
        find<TextView>(R.id.notice).show(app.server.notice?.let { "$it ${app.getString(R.string.dismiss)}" })
        find<TextView>(R.id.status).show(
            when (state) {
                is State.Loading -> "${app.getString(R.string.loading, model?.name)}\n${state.note}".trim()
                is State.Failed -> state.message
                is State.Ready -> null
                State.Stopped -> app.getString(if (mustWait) R.string.busy_elsewhere else R.string.no_model)
            },
        )
        find<TextView>(R.id.remedy).offer(
            when {
                model == null -> Action(R.string.choose_model) { activity.goTo(R.id.models_tab) }
                state is State.Failed -> Action(R.string.try_again, app.server::stop)
                else -> null
            },
        )
    }

    fun closePage() {
        frame.removeAllViews()
        page?.destroy()
        page = null
        pageServer = null
    }

    fun saveTo(uri: Uri) {
        runCatching { activity.contentResolver.openOutputStream(uri)!!.use { it.write(unsaved.readBytes()) } }
            .onFailure { app.update { app.server.notice = app.getString(R.string.cannot_save, it.message) } }
        unsaved.delete()
    }

    /** The page opens no other picker until it has had an answer. */
    fun takeImages(picked: List<Uri>) {
        awaitsImages?.onReceiveValue(picked.filter { it.scheme == "content" }.toTypedArray())
        awaitsImages = null
    }

    // The page of a server that has crashed stays until now, and so has saved what there was of its reply.
    @SuppressLint("SetJavaScriptEnabled")
    private fun openPage(server: State.Ready) {
        closePage()
        pageServer = server
        page = WebView(activity).apply {
            settings.javaScriptEnabled = true
            settings.allowFileAccess = false
            settings.allowContentAccess = false
            setBackgroundColor(activity.getColor(R.color.page))
            webViewClient = Client()
            webChromeClient = Picker()
            addJavascriptInterface(PageHost(activity.filesDir.resolve("page"), ::askWhereToSave), "tovrinHost")
            frame.addView(this)
            loadUrl("${server.origin}/#key=${server.key}")
        }
    }

    private fun askWhereToSave(name: String, text: String) {
        unsaved.writeText(text)
        val intent = Intent(Intent.ACTION_CREATE_DOCUMENT).addCategory(Intent.CATEGORY_OPENABLE)
            .setType("text/markdown").putExtra(Intent.EXTRA_TITLE, name)
        app.update { activity.startActivityForResult(intent, MainActivity.SAVE_CHAT) }
    }

    private inner class Picker : WebChromeClient() {
        override fun onShowFileChooser(view: WebView, reply: ValueCallback<Array<Uri>>, asked: FileChooserParams?) =
            runCatching {
                val intent = Intent(Intent.ACTION_GET_CONTENT).addCategory(Intent.CATEGORY_OPENABLE)
                    .setType("image/*").putExtra(Intent.EXTRA_ALLOW_MULTIPLE, true)
                activity.startActivityForResult(intent, MainActivity.PICK_IMAGES)
                awaitsImages = reply
            }.isSuccess
    }

    private inner class Client : WebViewClient() {
        // No other page may come near the chats, so links open in other apps.
        override fun shouldOverrideUrlLoading(view: WebView, request: WebResourceRequest): Boolean {
            try {
                if (request.url.scheme in listOf("http", "https", "mailto")) {
                    activity.startActivity(Intent(Intent.ACTION_VIEW, request.url))
                }
            } catch (_: ActivityNotFoundException) {
                app.update { app.server.notice = app.getString(R.string.no_browser) }
            }
            return true
        }

        // Otherwise Android would end the app.
        override fun onRenderProcessGone(view: WebView, detail: RenderProcessGoneDetail?): Boolean {
            if (view === page) closePage()
            app.update()
            return true
        }
    }
}
