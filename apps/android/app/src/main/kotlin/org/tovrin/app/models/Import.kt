package org.tovrin.app.models

import android.content.ContentResolver
import android.content.Intent.FLAG_GRANT_READ_URI_PERMISSION
import android.net.Uri
import android.provider.DocumentsContract
import android.provider.DocumentsContract.Document
import java.io.File
import java.io.IOException

/** Files that the user has picked. They are copied, since a child process cannot open another app's documents. */
class Import private constructor(
    private val resolver: ContentResolver,
    wantedName: String,
    private val granted: List<Uri>,
    private val listFiles: () -> List<Picked>,
) {
    private class Picked(val uri: Uri, val name: String, val size: Long)

    val name = wantedName.replace('/', ' ').trim('.', ' ').take(60).ifEmpty { "model" }

    // Otherwise the permission would end with the activity. Some providers offer no lasting one.
    init {
        granted.forEach { runCatching { resolver.takePersistableUriPermission(it, FLAG_GRANT_READ_URI_PERMISSION) } }
    }

    fun copyTo(folder: File, progress: Progress) = try {
        copyFiles(folder, progress)
    } finally {
        granted.forEach { runCatching { resolver.releasePersistableUriPermission(it, FLAG_GRANT_READ_URI_PERMISSION) } }
    }

    private fun copyFiles(folder: File, progress: Progress) {
        folder.mkdirs()
        val files = listFiles()
        val total = files.sumOf { it.size }
        folder.requireRoomFor(total)
        var done = 0L
        for (file in files) {
            val input = resolver.openInputStream(file.uri) ?: throw IOException("${file.name} cannot be opened.")
            folder.child(file.name).outputStream().use { out ->
                input.eachChunk { chunk, count ->
                    out.write(chunk, 0, count)
                    done += count
                    progress(done, total)
                }
                out.fd.sync()
            }
        }
    }

    companion object {
        fun ofFiles(resolver: ContentResolver, uris: List<Uri>): Import {
            val files = uris.map { resolver.describe(it) }
            val largest = files.maxBy { it.size }.name.substringBeforeLast('.')
            return Import(resolver, largest.replace(Regex("""-\d{5}-of-\d{5}$"""), ""), uris) { files }
        }

        /** Without the folders inside it. */
        fun ofFolder(resolver: ContentResolver, tree: Uri): Import {
            val id = DocumentsContract.getTreeDocumentId(tree)
            val name = resolver.describe(DocumentsContract.buildDocumentUriUsingTree(tree, id)).name
            return Import(resolver, name, listOf(tree)) {
                val children = DocumentsContract.buildChildDocumentsUriUsingTree(tree, id)
                resolver.rows(children, Document.COLUMN_DOCUMENT_ID, Document.COLUMN_MIME_TYPE)
                    .filter { (_, type) -> type != Document.MIME_TYPE_DIR }
                    .map { (child) -> resolver.describe(DocumentsContract.buildDocumentUriUsingTree(tree, child)) }
            }
        }

        private fun ContentResolver.describe(uri: Uri): Picked {
            val (name, size) = rows(uri, Document.COLUMN_DISPLAY_NAME, Document.COLUMN_SIZE).firstOrNull()
                ?: throw IOException("The file cannot be opened.")
            return Picked(uri, name.orEmpty(), size?.toLongOrNull() ?: 0)
        }

        private fun ContentResolver.rows(uri: Uri, vararg columns: String): List<List<String?>> = buildList {
            query(uri, columns, null, null)?.use { cursor ->
                while (cursor.moveToNext()) add(columns.map { cursor.getString(cursor.getColumnIndexOrThrow(it)) })
            }
        }
    }
}
