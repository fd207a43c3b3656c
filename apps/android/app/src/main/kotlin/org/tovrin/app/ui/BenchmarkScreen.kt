package org.tovrin.app.ui

import android.widget.TextView
import org.json.JSONObject
import org.tovrin.app.R
import java.io.File

class BenchmarkScreen(activity: MainActivity) : Screen(activity, R.id.benchmark_screen) {
    override fun draw() {
        val model = app.chosenModel
        val hint = if (model ==
            null
        ) {
            app.getString(R.string.no_model)
        } else {
            app.getString(R.string.benchmark_hint, model.name)
        }
        find<TextView>(R.id.benchmark_hint).show(hint)
        drawTask(root, app.benchmark, model?.let { Action(R.string.start) { start(it) } })
    }

    private fun start(model: File) {
        val work = listOf("-p", "128", "-n", "32", "-r", "3")
        val arguments = listOf("bench", "-m", model.path, "--device", app.server.backEnd, "-o", "jsonl") + work
        app.benchmark.start(phoneName, arguments) { line ->
            runCatching { describe(model, JSONObject(line)) }.getOrDefault(line)
        }
    }

    private fun describe(model: File, test: JSONObject): String {
        val isPrefill = test.getInt("n_prompt") > 0
        val speed = app.getString(
            if (isPrefill) R.string.prefill else R.string.decode,
            test.getDouble("avg_ts"),
            test.getDouble("stddev_ts"),
        )
        val device = test.getString("gpu_info").ifEmpty {
            "${test.getString("cpu_info")} (${test.getString("cpu_isa")})"
        }
        return if (isPrefill) {
            "${app.getString(
                R.string.measured_on,
                model.name,
                test.getString("model_type"),
                device,
            )}\n$speed"
        } else {
            speed
        }
    }
}
