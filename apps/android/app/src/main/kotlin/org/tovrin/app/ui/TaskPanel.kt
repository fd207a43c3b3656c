package org.tovrin.app.ui

import android.content.Intent
import android.os.Build
import android.view.View
import android.widget.TextView
import org.tovrin.app.R
import org.tovrin.app.engine.Task

/** Draws layout/task.xml within [screen]. Without [start], the task cannot be started. */
fun drawTask(screen: View, task: Task, start: Action?) {
    val share = Action(R.string.share) {
        val intent = Intent(Intent.ACTION_SEND).setType("text/plain").putExtra(Intent.EXTRA_TEXT, task.result)
        screen.context.startActivity(Intent.createChooser(intent, null))
    }
    screen.requireViewById<TextView>(R.id.start).offer(
        if (task.isRunning) {
            Action(R.string.stop) {
                task.stop()
            }
        } else {
            start
        },
    )
    screen.requireViewById<TextView>(R.id.share).offer(share.takeIf { !task.isRunning && task.result.isNotEmpty() })
    screen.requireViewById<View>(R.id.working).isShownHere = task.isRunning
    screen.requireViewById<TextView>(R.id.result).show(task.result)
}

val phoneName get() = "${Build.MANUFACTURER} ${Build.MODEL}, Android ${Build.VERSION.RELEASE}"
