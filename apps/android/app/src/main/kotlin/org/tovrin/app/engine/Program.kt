package org.tovrin.app.engine

import android.content.Context
import java.io.File
import java.io.IOException
import java.io.InputStream
import java.util.concurrent.atomic.AtomicReference
import kotlin.concurrent.thread

/** Runs the `tovrin` program as a child process, whose crash cannot take the app with it. */
class Program(private val context: Context) {
    /** [error] is the program's own message. A crash leaves none. */
    class Ending(val status: Int, val output: String, val error: String?)

    /** One run, which any thread may stop, even before it has started. */
    inner class Run(private val arguments: List<String>, private val variables: Map<String, String> = emptyMap()) {
        private var process: Process? = null

        @Volatile var isStopped = false
            private set

        /** Blocks until the program ends. [onNote] gets the lines of standard error, on another thread. */
        fun finish(onOutput: (String) -> Unit = {}, onNote: (String) -> Unit = {}): Ending {
            val child = try {
                start() ?: return Ending(0, "", null)
            } catch (error: IOException) {
                return Ending(1, "", error.message)
            }
            val error = AtomicReference<String>()
            val notes = thread {
                child.errorStream.eachLine { line ->
                    when {
                        error.get() != null -> error.set("${error.get()}\n$line")
                        line.startsWith("error: ") -> error.set(line.removePrefix("error: "))
                        else -> onNote(line)
                    }
                }
            }
            val output = StringBuilder()
            child.inputStream.eachLine { onOutput(it.also(output::appendLine)) }
            notes.join()
            return Ending(child.waitFor(), output.toString(), error.get()).also { child.destroy() }
        }

        /** Sends SIGTERM, and closes the program's input. */
        @Synchronized fun stop() {
            isStopped = true
            process?.destroy()
        }

        @Synchronized private fun start(): Process? {
            if (isStopped) return null
            val file = File(context.applicationInfo.nativeLibraryDir, "libtovrin_server.so")
            val builder = ProcessBuilder(listOf(file.path) + arguments)
            val home = context.noBackupFilesDir.path
            builder.environment() +=
                variables + mapOf("HOME" to home, "TMPDIR" to context.cacheDir.path, "HF_HUB_OFFLINE" to "1")
            return builder.start().also { process = it }
        }
    }

    /** The output, or else an IOException with the program's message. */
    fun output(vararg arguments: String): String = with(Run(arguments.asList()).finish()) {
        if (status != 0) throw IOException(error ?: "the engine stopped with status $status")
        output
    }
}

// Stopping a process closes its streams under their readers.
private fun InputStream.eachLine(use: (String) -> Unit) = try {
    bufferedReader().forEachLine(use)
} catch (_: IOException) {
}
