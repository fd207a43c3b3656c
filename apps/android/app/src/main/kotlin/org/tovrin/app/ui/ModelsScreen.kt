package org.tovrin.app.ui

import android.app.AlertDialog
import android.content.Intent
import android.net.Uri
import android.text.format.Formatter
import android.view.View
import android.view.ViewGroup
import android.widget.ProgressBar
import android.widget.TextView
import android.widget.Toast
import org.tovrin.app.R
import org.tovrin.app.models.Import
import org.tovrin.app.models.Offer
import org.tovrin.app.models.Transfers.Transfer
import org.tovrin.app.models.totalBytes
import java.io.File

class ModelsScreen(activity: MainActivity) : Screen(activity, R.id.models_screen) {
    private data class Card(
        val name: String,
        val about: String? = null,
        val state: String? = null,
        val isWarning: Boolean = false,
        val fraction: Double? = null,
        val first: Action? = null,
        val second: Action? = null,
    )

    init {
        val files = Intent(Intent.ACTION_OPEN_DOCUMENT).addCategory(Intent.CATEGORY_OPENABLE).setType("*/*")
            .putExtra(Intent.EXTRA_ALLOW_MULTIPLE, true)
        find<View>(R.id.import_files).setOnClickListener {
            activity.startActivityForResult(files, MainActivity.PICK_FILES)
        }
        find<View>(R.id.import_folder).setOnClickListener {
            activity.startActivityForResult(Intent(Intent.ACTION_OPEN_DOCUMENT_TREE), MainActivity.PICK_FOLDER)
        }
    }

    override fun enter() = app.market.refresh()

    override fun draw() {
        val imports = app.transfers.all.filterValues {
            it.isImport
        }.map { (name, transfer) -> withTransfer(Card(name), transfer) }
        val owned = app.shelf.all().map(::cardOf) + imports
        find<View>(R.id.no_models).isShownHere = owned.isEmpty()
        fill(find(R.id.shelf), owned)

        val listing = app.market.listing?.getOrNull()
        find<TextView>(R.id.market_hint).show(
            listing?.let { app.getString(R.string.market_hint, size(it.freeBytes), it.contextTokens) }
                ?: app.market.listing?.exceptionOrNull()?.message ?: app.getString(R.string.asking),
        )
        fill(find(R.id.market), listing?.offers.orEmpty().filter { app.shelf.find(it.name) == null }.map(::cardOf))
    }

    fun import(uris: List<Uri>, isFolder: Boolean) {
        val resolver = app.contentResolver
        runCatching { if (isFolder) Import.ofFolder(resolver, uris.single()) else Import.ofFiles(resolver, uris) }
            .onSuccess { source -> app.update { app.transfers.import(source) } }
            .onFailure { Toast.makeText(activity, it.message ?: "$it", Toast.LENGTH_LONG).show() }
    }

    private fun cardOf(model: File): Card {
        val isChosen = model.name == app.choices.model
        val size = size(model.totalBytes())
        val use = Action(R.string.use) {
            if (!isChosen) app.server.stop()
            app.choices.model = model.name
            activity.goTo(R.id.chat_tab)
        }
        val about = if (isChosen) app.getString(R.string.chosen, size) else size
        return Card(model.name, about, first = use, second = Action(R.string.delete) { askToDelete(model) })
    }

    private fun cardOf(offer: Offer): Card {
        val fit = when {
            !offer.fits -> R.string.does_not_fit
            offer.needsStorageToRun -> R.string.fits_with_storage
            else -> R.string.fits
        }
        val facts = app.getString(R.string.offer, size(offer.downloadBytes), offer.container, offer.licence)
        val download =
            Action(if (offer.fits) R.string.download else R.string.download_anyway) {
                activity.askToNotify()
                app.transfers.download(offer)
            }
        val card =
            Card(
                offer.name,
                "${offer.summary}\n$facts",
                app.getString(fit, size(offer.memoryBytes)),
                !offer.fits,
                first = download,
            )
        val resumable = card.copy(first = Action(R.string.resume, download.run), second = discarding(offer.name))
        app.transfers.all[offer.name]?.takeUnless { it.isImport }?.let { return withTransfer(resumable, it) }
        val kept = app.shelf.workFolder(offer.name).totalBytes()
        return if (kept > 0) resumable.copy(state = app.getString(R.string.paused, size(kept))) else card
    }

    private fun withTransfer(card: Card, transfer: Transfer): Card = with(transfer) {
        if (failure != null) return card.copy(state = failure, isWarning = true, second = discarding(card.name))
        card.copy(
            state = if (total > 0) {
                app.getString(R.string.transferred, size(done), size(total))
            } else {
                app.getString(R.string.starting)
            },
            isWarning = false,
            fraction = done.toDouble() / maxOf(total, 1),
            first = Action(if (isImport) R.string.cancel else R.string.pause) { isStopped = true },
            second = null,
        )
    }

    private fun discarding(name: String) = Action(R.string.discard) { app.transfers.discard(name) }

    private fun askToDelete(model: File) {
        AlertDialog.Builder(activity)
            .setMessage(app.getString(R.string.delete_question, model.name))
            .setNegativeButton(R.string.cancel, null)
            .setPositiveButton(R.string.delete) { _, _ ->
                if (model == app.chosenModel) app.server.stop()
                app.shelf.remove(model)
                app.update()
            }.show()
    }

    // Views are kept, since a tap is lost if its button is replaced.
    private fun fill(list: ViewGroup, cards: List<Card>) {
        while (list.childCount > cards.size) list.removeViewAt(cards.size)
        while (list.childCount < cards.size) activity.layoutInflater.inflate(R.layout.model_card, list)
        for ((index, card) in cards.withIndex()) {
            val view = list.getChildAt(index)
            fun text(id: Int) = view.requireViewById<TextView>(id)
            text(R.id.name).show(card.name)
            text(R.id.about).show(card.about)
            text(R.id.state).show(card.state)
            text(R.id.state).setTextColor(activity.getColor(if (card.isWarning) R.color.danger else R.color.accent))
            text(R.id.first).offer(card.first)
            text(R.id.second).offer(card.second)
            view.requireViewById<ProgressBar>(R.id.progress).apply {
                isShownHere = card.fraction != null
                progress = ((card.fraction ?: 0.0) * max).toInt()
            }
        }
    }

    private fun size(bytes: Long) = Formatter.formatShortFileSize(app, bytes)
}
