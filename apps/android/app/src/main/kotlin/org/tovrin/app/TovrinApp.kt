package org.tovrin.app

import android.app.Application
import android.os.Handler
import android.os.Looper
import org.tovrin.app.engine.Program
import org.tovrin.app.engine.Server
import org.tovrin.app.engine.Task
import org.tovrin.app.models.Market
import org.tovrin.app.models.Shelf
import org.tovrin.app.models.Transfers
import java.util.concurrent.ExecutorService
import java.util.concurrent.Executors

/** All that outlives a screen. State changes only on the main thread, through [update], and screens only show it. */
class TovrinApp : Application() {
    val choices by lazy { Choices(this) }
    val program by lazy { Program(this) }
    val shelf by lazy { Shelf(noBackupFilesDir) }
    val market by lazy { Market(this) }
    val transfers by lazy { Transfers(this) }
    val server by lazy { Server(this) }
    val benchmark by lazy { Task(this) }
    val doctor by lazy { Task(this) }

    /** Whatever loads a model waits here for the one before it to end: a phone has no room for two. */
    val modelLane: ExecutorService = Executors.newSingleThreadExecutor()

    var isInView = false
    val observers = mutableSetOf<Runnable>()
    private val mainThread = Handler(Looper.getMainLooper())

    /** May be called on any thread. */
    fun update(change: () -> Unit = {}) {
        mainThread.post {
            change()
            observers.toList().forEach(Runnable::run)
        }
    }

    val chosenModel get() = choices.model?.let(shelf::find)
}
