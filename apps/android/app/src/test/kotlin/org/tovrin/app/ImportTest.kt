package org.tovrin.app

import android.app.Activity
import android.content.ClipData
import android.content.ContentProvider
import android.content.ContentValues
import android.content.Intent
import android.database.MatrixCursor
import android.net.Uri
import android.os.ParcelFileDescriptor
import android.provider.DocumentsContract
import android.provider.DocumentsContract.Document
import org.junit.Before
import org.robolectric.Robolectric
import org.robolectric.Shadows.shadowOf
import org.robolectric.annotation.Config
import org.tovrin.app.engine.Server
import java.io.File
import kotlin.test.Test
import kotlin.test.assertEquals

class ImportTest : AppTest() {
    /** A document's id is its path. */
    class Documents : ContentProvider() {
        override fun query(uri: Uri, columns: Array<String>?, where: String?, values: Array<String>?, order: String?) =
            MatrixCursor(
                arrayOf(
                    Document.COLUMN_DOCUMENT_ID,
                    Document.COLUMN_DISPLAY_NAME,
                    Document.COLUMN_SIZE,
                    Document.COLUMN_MIME_TYPE,
                ),
            ).apply {
                val asked = File(DocumentsContract.getDocumentId(uri))
                for (file in if (uri.lastPathSegment == "children") asked.listFiles()!! else arrayOf(asked)) {
                    addRow(
                        listOf(
                            file.path,
                            Uri.decode(file.name),
                            file.length(),
                            if (file.isDirectory) Document.MIME_TYPE_DIR else null,
                        ),
                    )
                }
            }

        override fun openFile(uri: Uri, mode: String): ParcelFileDescriptor =
            ParcelFileDescriptor.open(File(DocumentsContract.getDocumentId(uri)), ParcelFileDescriptor.MODE_READ_ONLY)

        override fun onCreate() = true

        override fun getType(uri: Uri) = null

        override fun insert(uri: Uri, values: ContentValues?) = null

        override fun delete(uri: Uri, where: String?, values: Array<String>?) = 0

        override fun update(uri: Uri, changes: ContentValues?, where: String?, values: Array<String>?) = 0
    }

    @Before fun provideDocuments() {
        Robolectric.buildContentProvider(Documents::class.java).create("documents")
        launch()
    }

    private fun pick(button: String, result: Intent) {
        tap("Models")
        tap(button)
        shadowOf(
            activity,
        ).receiveResult(shadowOf(activity).nextStartedActivityForResult.intent, Activity.RESULT_OK, result)
    }

    private fun pickFiles(vararg files: File) {
        val uris = files.map { DocumentsContract.buildDocumentUri("documents", it.path) }
        val clip = ClipData.newRawUri("", uris[0]).apply { uris.drop(1).forEach { addItem(ClipData.Item(it)) } }
        pick("Import files", Intent().apply { if (uris.size == 1) data = uris[0] else clipData = clip })
    }

    private fun assertRuns(name: String) {
        waitUntil { app.shelf.find(name) != null && app.transfers.all.isEmpty() }
        settle()
        tap("Chat", card(name))
        waitUntil { app.server.state is Server.State.Ready }
        assertEquals(name, app.choices.model)
    }

    @Config(sdk = [28, 35])
    @Test
    fun `a GGUF file, twice`() {
        val file = data.resolve("models/qwen3.gguf").copyTo(folder.root.resolve("--模型 é.GGUF"))
        pickFiles(file)
        assertRuns("--模型 é")
        pickFiles(file)
        assertRuns("--模型 é (2)")
    }

    @Test fun `an MNN folder`() {
        val source = data.resolve("mnn/qwen2-3.2.0")
        pick("Import a folder", Intent().setData(DocumentsContract.buildTreeDocumentUri("documents", source.path)))
        assertRuns(source.name)
    }

    @Test fun `an mllm file with its side files`() {
        pickFiles(*data.resolve("mllm/tinyllama").listFiles()!!)
        assertRuns("tinyllama-1.1b-chat-q40")
    }

    @Test fun `what is no model is refused, and leaves nothing behind`() {
        pickFiles(folder.newFile("page.gguf").apply { writeText("<html>") })
        waitFor("\npage.gguf is a web page")
        pickFiles(folder.newFile("..%2F..%2Fout.gguf"))
        waitFor("cannot be a file's name")
        assertEquals(emptyList(), app.shelf.all() + app.shelf.allWorkFolders())
    }
}
