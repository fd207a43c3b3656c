package org.tovrin.app.engine

import org.tovrin.app.R
import org.tovrin.app.TovrinApp

/** A command that needs the phone to itself, such as `bench` or `doctor`. The chat's server gives way to it. */
class Task(private val app: TovrinApp) {
    private var run: Program.Run? = null
    val isRunning get() = run != null

    /** What it has printed so far, and how it ended if that was badly. */
    var result = ""
        private set

    fun start(heading: String, arguments: List<String>, describe: (line: String) -> String = { it }) {
        app.server.stop()
        val started = app.program.Run(arguments)
        run = started
        result = heading
        app.modelLane.execute {
            val ending = started.finish(onOutput = { line -> app.update { result += "\n" + describe(line) } })
            val failure = when {
                started.isStopped -> app.getString(R.string.stopped)
                ending.status != 0 -> ending.error ?: app.getString(R.string.died, ending.status)
                else -> null
            }
            app.update {
                if (failure != null) result += "\n$failure"
                run = null
            }
        }
    }

    fun stop() = run?.stop()
}
