package org.tovrin.app.engine

import android.os.SystemClock
import org.tovrin.app.R
import org.tovrin.app.TovrinApp
import java.io.File
import java.util.UUID

/** `tovrin serve`, for the chat. After a crash it is [State.Stopped] with a [notice], and starts next on the CPU. */
class Server(private val app: TovrinApp) {
    sealed interface State {
        data object Stopped : State

        data class Loading(val note: String) : State

        data class Ready(val origin: String, val key: String) : State

        data class Failed(val message: String) : State
    }

    var state: State = State.Stopped
        private set
    var notice: String? = null
    var avoidsGpu = false
    private var run: Program.Run? = null
    private val crashTimes = mutableListOf<Long>()

    val backEnd get() = if (avoidsGpu) "cpu" else app.choices.backEnd

    fun start(model: File) {
        stop()
        // Other apps can reach the port. They cannot read our child's environment.
        val key = UUID.randomUUID().toString()
        val arguments = listOf(
            "serve", model.path, "--alias", model.name, "--device", backEnd, "-c", "${app.choices.contextTokens}",
            "--parallel", "1", "--port", "0", "--end-with-input", "--drain-seconds", "0",
        )
        val started = app.program.Run(arguments, mapOf("TOVRIN_API_KEY" to key))
        run = started
        state = State.Loading("")
        fun change(action: () -> Unit) = app.update { if (run === started) action() }
        app.modelLane.execute {
            val ending = started.finish(
                onOutput = { line ->
                    if (line.startsWith(LISTENING)) change { state = State.Ready(line.removePrefix(LISTENING), key) }
                },
                onNote = { line -> change { if (state is State.Loading) state = State.Loading(line) } },
            )
            change { state = stateAfter(ending) }
        }
    }

    fun stop() {
        run?.stop()
        run = null
        state = State.Stopped
    }

    private fun stateAfter(ending: Program.Ending): State {
        if (ending.error != null) return State.Failed(ending.error)
        // Android frees memory in this way while the app is out of view.
        if (ending.status in KILLED && !app.isInView) return State.Stopped
        val now = SystemClock.elapsedRealtime()
        crashTimes.removeAll { now - it > CRASH_MEMORY_MILLISECONDS }
        // A load can take longer than crashes are remembered.
        val failsToLoad = state is State.Loading && backEnd == "cpu"
        crashTimes += now
        avoidsGpu = true
        if (failsToLoad || crashTimes.size >= MOST_CRASHES) {
            crashTimes.clear()
            notice = null
            return State.Failed(app.getString(R.string.keeps_crashing, ending.status))
        }
        notice = app.getString(R.string.crashed, ending.status)
        return State.Stopped
    }

    private companion object {
        const val LISTENING = "listening on "
        val KILLED = setOf(9, 128 + 9) // Android gives a signal's number, and other Javas add 128
        const val MOST_CRASHES = 3
        const val CRASH_MEMORY_MILLISECONDS = 120_000
    }
}
