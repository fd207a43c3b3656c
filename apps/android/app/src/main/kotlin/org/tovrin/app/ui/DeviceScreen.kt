package org.tovrin.app.ui

import android.app.AlertDialog
import android.graphics.Typeface
import android.text.Editable
import android.text.TextWatcher
import android.view.View
import android.widget.AdapterView
import android.widget.ArrayAdapter
import android.widget.EditText
import android.widget.RadioButton
import android.widget.Spinner
import android.widget.TextView
import org.tovrin.app.R

/** The engine's settings, and the report of `doctor`. */
class DeviceScreen(activity: MainActivity) : Screen(activity, R.id.device_screen) {
    private val hasGpu = app.resources.getBoolean(R.bool.has_gpu_back_ends)
    private val backEnds = mapOf(
        R.id.automatic to "auto",
        R.id.cpu to "cpu",
        R.id.vulkan to "vulkan",
        R.id.opencl to "opencl",
    )
        .mapKeys { (id) -> find<RadioButton>(id) }

    init {
        for ((button, name) in backEnds) {
            button.isEnabled = hasGpu || name == "auto" || name == "cpu"
            button.setOnClickListener {
                restartServerWith {
                    app.choices.backEnd = name
                    app.server.avoidsGpu = false
                }
            }
        }
        offerContexts(find(R.id.context))
        offerHub(find(R.id.hub))
        find<TextView>(R.id.result).apply { typeface = Typeface.MONOSPACE }.textSize = 12f
        find<View>(R.id.licences).setOnClickListener {
            val texts = listOf("LICENSE", "THIRD-PARTY.txt").map { name ->
                app.assets.open(name).reader().use { it.readText() }
            }
            AlertDialog.Builder(
                activity,
            ).setMessage(texts.joinToString("\n")).setPositiveButton(android.R.string.ok, null).show()
        }
    }

    override fun draw() {
        for ((button, name) in backEnds) if (name == app.server.backEnd) button.isChecked = true
        val hint = if (!hasGpu) R.string.only_cpu else R.string.cpu_after_crash.takeIf { app.server.avoidsGpu }
        find<TextView>(R.id.back_end_hint).show(hint?.let(app::getString))
        val arguments = listOfNotNull("doctor", app.chosenModel?.path, "-c", "${app.choices.contextTokens}")
        drawTask(root, app.doctor, Action(R.string.make_report) { app.doctor.start(phoneName, arguments) })
    }

    private fun restartServerWith(change: () -> Unit) = app.update {
        change()
        app.server.stop()
    }

    private fun offerContexts(spinner: Spinner) {
        val sizes = listOf(2048, 4096, 8192, 16384, 32768)
        spinner.adapter = ArrayAdapter(activity, android.R.layout.simple_spinner_dropdown_item, sizes)
        spinner.setSelection(sizes.indexOf(app.choices.contextTokens))
        spinner.onItemSelectedListener = object : AdapterView.OnItemSelectedListener {
            override fun onItemSelected(parent: AdapterView<*>?, view: View?, position: Int, id: Long) {
                if (sizes[position] !=
                    app.choices.contextTokens
                ) {
                    restartServerWith { app.choices.contextTokens = sizes[position] }
                }
            }

            override fun onNothingSelected(parent: AdapterView<*>?) {}
        }
    }

    private fun offerHub(field: EditText) {
        field.setText(app.choices.hub)
        field.addTextChangedListener(
            object : TextWatcher {
                override fun afterTextChanged(text: Editable) {
                    app.choices.hub = text.toString()
                }

                override fun beforeTextChanged(text: CharSequence?, start: Int, count: Int, after: Int) {}

                override fun onTextChanged(text: CharSequence?, start: Int, before: Int, count: Int) {}
            },
        )
    }
}
