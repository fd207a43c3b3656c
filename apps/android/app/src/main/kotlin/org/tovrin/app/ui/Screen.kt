package org.tovrin.app.ui

import android.view.View
import android.widget.TextView
import org.tovrin.app.TovrinApp

abstract class Screen(protected val activity: MainActivity, id: Int) {
    val root: View = activity.requireViewById(id)
    protected val app = activity.application as TovrinApp

    /** When the user comes to it. */
    open fun enter() {}

    /** Makes the views say what the app's state does. Only while the user can see it. */
    abstract fun draw()

    protected fun <T : View> find(id: Int): T = root.requireViewById(id)
}

var View.isShownHere: Boolean
    get() = visibility == View.VISIBLE
    set(value) {
        visibility = if (value) View.VISIBLE else View.GONE
    }

/** Hides the view if there is nothing to say. */
fun TextView.show(value: String?) {
    isShownHere = !value.isNullOrEmpty()
    if (text.toString() != value.orEmpty()) text = value
}

/** What a button says and does. */
class Action(val label: Int, val run: () -> Unit)

fun TextView.offer(action: Action?) {
    show(action?.let { context.getString(it.label) })
    setOnClickListener {
        action?.run?.invoke()
        (context.applicationContext as TovrinApp).update()
    }
}
