package org.tovrin.app.models

import android.content.Intent
import android.os.SystemClock
import org.tovrin.app.TovrinApp
import java.io.File
import java.util.concurrent.CancellationException
import kotlin.concurrent.thread

/** Takes bytes done and bytes in all, and throws CancellationException once the user has stopped the work. */
typealias Progress = (done: Long, total: Long) -> Unit

/** Downloads and imports, each on its own thread. */
class Transfers(private val app: TovrinApp) {
    class Transfer(val isImport: Boolean) {
        @Volatile var isStopped = false
        var done = 0L
        var total = 0L
        var failure: String? = null
    }

    /** By the model's name: those that are running, and those that have failed. */
    val all = linkedMapOf<String, Transfer>()
    val running get() = all.values.filter { it.failure == null }

    init {
        // An import cannot go on after the app has been ended.
        app.shelf.allWorkFolders().filter { it.resolve(IMPORTED).exists() }.forEach(File::deleteRecursively)
    }

    fun download(offer: Offer) {
        val hub = app.choices.hub
        start(offer.name, isImport = false) { folder, progress -> Download(hub, offer.source, folder, progress).run() }
    }

    fun import(source: Import) {
        val name = generateSequence(1, Int::inc).map { if (it == 1) source.name else "${source.name} ($it)" }
            .first { app.shelf.find(it) == null && it !in all && !app.shelf.workFolder(it).exists() }
        start(name, isImport = true) { folder, progress ->
            folder.resolve(IMPORTED).also {
                source.copyTo(it, progress)
                app.program.output("inspect", it.path, "--device", "cpu")
            }
        }
    }

    /** Of one that is not running. */
    fun discard(name: String) {
        all -= name
        app.shelf.workFolder(name).deleteRecursively()
    }

    private fun start(name: String, isImport: Boolean, fetch: (workFolder: File, Progress) -> File) {
        if (all[name] in running) return
        val transfer = Transfer(isImport).also { all[name] = it }
        app.startService(Intent(app, TransferService::class.java))
        thread {
            val folder = app.shelf.workFolder(name).apply { mkdirs() }
            val failure = runCatching { app.shelf.add(name, fetch(folder, progressOf(transfer))) }.exceptionOrNull()
            if (isImport) folder.deleteRecursively()
            app.update {
                if (failure == null || failure is CancellationException) {
                    all -= name
                } else {
                    transfer.failure =
                        (failure.message ?: "$failure").replace(
                            "${folder.resolve(IMPORTED)}/",
                            "",
                        ).replace("${folder.resolve(IMPORTED)}", name)
                }
                if (failure == null && app.chosenModel == null) app.choices.model = name
            }
        }
    }

    private fun progressOf(transfer: Transfer): Progress {
        var nextTime = 0L
        return { done, total ->
            if (transfer.isStopped) throw CancellationException()
            if (SystemClock.elapsedRealtime() >= nextTime) {
                nextTime = SystemClock.elapsedRealtime() + 500
                app.update {
                    transfer.done = done
                    transfer.total = total
                }
            }
        }
    }

    private companion object {
        const val IMPORTED = "imported"
    }
}
