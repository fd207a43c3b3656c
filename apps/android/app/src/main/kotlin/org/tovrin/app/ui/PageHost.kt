package org.tovrin.app.ui

import android.net.Uri
import android.util.AtomicFile
import android.webkit.JavascriptInterface
import org.json.JSONArray
import java.io.File

/** The page's `tovrinHost`, which apps/web/host_app.js describes. Each item is a file, named by its key. */
class PageHost(private val folder: File, private val onSave: (name: String, text: String) -> Unit) {
    @JavascriptInterface
    fun getItem(key: String): String? = runCatching { fileOf(key).readFully().decodeToString() }.getOrNull()

    @JavascriptInterface
    fun setItem(key: String, value: String) {
        val file = fileOf(key)
        // A draft is written at each key press, which cannot wait for the flash.
        if (DRAFT in key) return file.baseFile.apply { parentFile?.mkdirs() }.writeText(value)
        val out = file.startWrite()
        runCatching { out.write(value.toByteArray()) }.onFailure { file.failWrite(out) }.getOrThrow()
        file.finishWrite(out)
    }

    @JavascriptInterface
    fun removeItem(key: String) = fileOf(key).delete()

    // Before Android 11, a write that was cut short leaves only the ".bak" file.
    @JavascriptInterface
    fun keys(): String = JSONArray(
        folder.list().orEmpty().map {
            Uri.decode(it.substringBeforeLast(".json"))
        }.distinct(),
    ).toString()

    @JavascriptInterface
    fun saveFile(name: String, text: String) = onSave(name, text)

    private fun fileOf(key: String) = AtomicFile(folder.resolve("${Uri.encode(key)}.json"))

    private companion object {
        const val DRAFT = ":draft"
    }
}
