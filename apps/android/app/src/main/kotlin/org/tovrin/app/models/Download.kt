package org.tovrin.app.models

import java.io.File
import java.io.FileOutputStream
import java.io.IOException
import java.io.InputStream
import java.net.HttpURLConnection.HTTP_PARTIAL
import java.security.MessageDigest

/** Gets a model of the catalogue. Files wait in [folder] under their hashes, so a later try goes on from the right bytes. */
internal class Download(
    hubAddress: String,
    private val source: String,
    private val folder: File,
    private val progress: Progress,
) {
    private val hub = Hub(hubAddress, source.substringBefore(':'))
    private var blobs = emptyList<RemoteFile>()

    /** Returns the folder of the model. */
    fun run(): File {
        val files = chosen(retrying(hub::files))
        blobs = files.distinctBy { it.hash }
        folder.listFiles().orEmpty().filter { old ->
            blobs.none { it.hash == old.name }
        }.forEach(File::deleteRecursively)
        folder.requireRoomFor(blobs.sumOf { it.size } - bytesDone())
        blobs.forEach(::fetchVerified)

        val model = folder.resolve("model")
        for (twins in files.groupBy { it.hash }.values) {
            val blob = blobOf(twins.first())
            twins.drop(1).forEach { blob.copyTo(model.child(it.path)) }
            val path = twins.first().path
            if (!blob.renameTo(model.child(path))) throw IOException("$path cannot be saved.")
        }
        return model
    }

    private fun chosen(files: List<RemoteFile>): List<RemoteFile> {
        val quant = source.substringAfter(':', "")
        val wanted = if (quant.isEmpty()) {
            Regex("""[^/]+\.(json|jinja|safetensors|mnn|mnn\.weight|mtok)|tokenizer\.txt|embeddings[^/]*\.bin""")
        } else {
            Regex("""(?i)(?!mtp-|.*mmproj)[^/]*[-._]${Regex.escape(quant)}(-\d{5}-of-\d{5})?\.gguf""")
        }
        val imageEncoder = files.filter { "gemma-3" in source && Regex("""mmproj.*f16\.gguf""").matches(it.path) }
        return files.filter { wanted.matches(it.path) && !it.path.endsWith(".mnn.json") }
            .ifEmpty { throw Refusal("$source is no longer on the hub.") } + imageEncoder.take(1)
    }

    private fun fetchVerified(file: RemoteFile) {
        val blob = blobOf(file)
        for (attempt in 1..2) {
            var wasResumed = false
            retrying {
                if (blob.length() > 0) wasResumed = true
                fetchRest(file, blob)
            }
            if (hashOf(file, blob) == file.hash) return
            blob.delete()
            if (!wasResumed) break
        }
        throw Refusal("${file.path} arrived damaged. Try again.")
    }

    private fun fetchRest(file: RemoteFile, blob: File) {
        if (blob.exists() && blob.length() >= file.size) return
        val connection = hub.open(file, blob.length())
        try {
            FileOutputStream(blob, connection.responseCode == HTTP_PARTIAL).use { out ->
                connection.inputStream.eachChunk { chunk, count ->
                    out.write(chunk, 0, count)
                    if (blob.length() > file.size) throw Refusal("${file.path} is longer than the hub says.")
                    report()
                }
                out.fd.sync()
            }
        } finally {
            connection.disconnect()
        }
        if (blob.length() < file.size) throw IOException("The connection was lost.")
    }

    private fun hashOf(file: RemoteFile, blob: File): String {
        val isGitBlob = file.hash.length == 40
        val digest = MessageDigest.getInstance(if (isGitBlob) "SHA-1" else "SHA-256")
        if (isGitBlob) digest.update("blob ${blob.length()}\u0000".toByteArray())
        blob.inputStream().eachChunk { chunk, count ->
            digest.update(chunk, 0, count)
            report()
        }
        return digest.digest().joinToString("") { "%02x".format(it) }
    }

    /** Gives up after several tries in a row that got no further. */
    private fun <T> retrying(work: () -> T): T {
        var fruitless = 0
        var furthest = bytesDone()
        while (true) {
            try {
                return work()
            } catch (error: IOException) {
                fruitless = if (bytesDone() > furthest) 0 else fruitless + 1
                furthest = maxOf(furthest, bytesDone())
                if (fruitless == MOST_TRIES) throw error
            }
            repeat(1 shl fruitless) {
                report()
                Thread.sleep(250)
            }
        }
    }

    private fun blobOf(file: RemoteFile) = folder.resolve(file.hash)

    private fun bytesDone() = blobs.sumOf { blobOf(it).length() }

    private fun report() = progress(bytesDone(), blobs.sumOf { it.size })

    private companion object {
        const val MOST_TRIES = 5
    }
}

/** Reads to the end, and closes the stream. */
internal fun InputStream.eachChunk(take: (chunk: ByteArray, count: Int) -> Unit) = use {
    val chunk = ByteArray(256 shl 10)
    while (true) take(chunk, read(chunk).takeIf { it >= 0 } ?: break)
}
