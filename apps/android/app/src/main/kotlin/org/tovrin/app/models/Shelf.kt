package org.tovrin.app.models

import java.io.File
import java.io.IOException

/**
 * The models on this phone.
 *
 *     models/NAME/       a whole model, as a folder that the engine opens
 *     unfinished/NAME/   a download, which can go on, or an import
 */
class Shelf(root: File) {
    private val whole = root.resolve("models").apply { mkdirs() }
    private val unfinished = root.resolve("unfinished").apply { mkdirs() }
    private val packs = root.resolve(".cache/tovrin/packs")

    fun all(): List<File> = whole.listFiles().orEmpty().sortedBy { it.name.lowercase() }

    fun find(name: String): File? = whole.resolve(name).takeIf(File::isDirectory)

    fun workFolder(name: String): File = unfinished.resolve(name)

    fun allWorkFolders(): List<File> = unfinished.listFiles().orEmpty().toList()

    fun add(name: String, folder: File) {
        if (!folder.renameTo(whole.resolve(name))) throw IOException("There is a model called $name already.")
        workFolder(name).deleteRecursively()
    }

    /** With the packs of experts that the engine may have made, which it makes again for the models that need them. */
    fun remove(model: File) {
        model.deleteRecursively()
        packs.deleteRecursively()
    }
}

fun File.totalBytes(): Long = walk().filter(File::isFile).sumOf(File::length)

/** Others choose the names in a listing, so they must not lead out of the folder. */
internal fun File.child(path: String): File {
    if (path.split('/').any { it in listOf("", ".", "..") }) throw IOException("\"$path\" cannot be a file's name.")
    return resolve(path).apply { parentFile?.mkdirs() }
}

internal fun File.requireRoomFor(bytes: Long) {
    if (bytes > usableSpace) {
        throw IOException("It needs ${bytes / 1_000_000} MB of storage, and ${usableSpace / 1_000_000} MB is free.")
    }
}
