// Writes as much of an Android SDK as the Android plugin needs, from Robolectric's build of Android 15 and this JDK.
// It has hidden and JDK-only APIs too, so what compiles against it may still be missing on a phone.
import org.objectweb.asm.ClassReader
import org.objectweb.asm.ClassWriter
import org.objectweb.asm.Opcodes
import org.objectweb.asm.tree.ClassNode
import org.objectweb.asm.tree.InsnList
import java.net.URI
import java.nio.file.FileSystems
import java.nio.file.Files
import java.util.zip.ZipEntry
import java.util.zip.ZipFile
import java.util.zip.ZipOutputStream

buildscript {
    repositories { mavenCentral() }
    dependencies { classpath("org.ow2.asm:asm-tree:9.8") }
}

repositories { mavenCentral() }
val android: Configuration by configurations.creating { isTransitive = false }
dependencies { android("org.robolectric:android-all:15-robolectric-13954326") }

// As in the real android.jar, every method only throws. The plugin cannot digest others for unit tests.
fun hollowed(bytes: ByteArray): ByteArray {
    val type = ClassNode().also { ClassReader(bytes).accept(it, ClassReader.SKIP_CODE) }
    type.methods.removeIf { it.name == "<clinit>" }
    for (method in type.methods.filter { it.access and (Opcodes.ACC_ABSTRACT or Opcodes.ACC_NATIVE) == 0 }) {
        method.instructions = InsnList()
        if (method.name == "<init>" && type.superName != null) {
            method.visitVarInsn(Opcodes.ALOAD, 0)
            method.visitMethodInsn(Opcodes.INVOKESPECIAL, type.superName, "<init>", "()V", false)
        }
        method.visitTypeInsn(Opcodes.NEW, "java/lang/RuntimeException")
        method.visitInsn(Opcodes.DUP)
        method.visitLdcInsn("Stub!")
        method.visitMethodInsn(
            Opcodes.INVOKESPECIAL,
            "java/lang/RuntimeException",
            "<init>",
            "(Ljava/lang/String;)V",
            false,
        )
        method.visitInsn(Opcodes.ATHROW)
    }
    return ClassWriter(ClassWriter.COMPUTE_MAXS).also(type::accept).toByteArray()
}

fun javaClasses(): Map<String, ByteArray> {
    val base = FileSystems.getFileSystem(URI("jrt:/")).getPath("/modules/java.base")
    return Files.walk(base.resolve("java")).filter { it.toString().endsWith(".class") }.toList()
        .associate { base.relativize(it).toString() to hollowed(Files.readAllBytes(it)) }
}

fun androidFiles(): Map<String, ByteArray> = ZipFile(android.singleFile).use { jar ->
    val wanted = Regex("(android|org/json|org/xmlpull)/.*\\.class|resources\\.arsc|AndroidManifest\\.xml")
    jar.entries().toList().filter { wanted.matches(it.name) }.associate { entry ->
        val bytes = jar.getInputStream(entry).readBytes()
        entry.name to if (entry.name.endsWith(".class")) hollowed(bytes) else bytes
    }
}

fun File.writeJar(files: Map<String, ByteArray>) = ZipOutputStream(outputStream().buffered()).use { jar ->
    for ((name, bytes) in files) {
        jar.putNextEntry(ZipEntry(name))
        jar.write(bytes)
    }
}

tasks.register("writeSdk") {
    val sdk = file(providers.gradleProperty("sdk").get())
    doLast {
        val platform = sdk.resolve("platforms/android-35").apply { mkdirs() }
        val java = javaClasses()
        platform.resolve("android.jar").writeJar(androidFiles() + java)
        platform.resolve("core-for-system-modules.jar").writeJar(java)
        platform.resolve("source.properties").writeText("Pkg.Revision=1\nAndroidVersion.ApiLevel=35\n")
        platform.resolve("build.prop").writeText("ro.build.version.sdk=35\nro.build.version.release=15\n")

        // The plugin brings its own tools, but looks for these.
        val tools = sdk.resolve("build-tools/35.0.0").apply { resolve("lib").mkdirs() }
        tools.resolve("source.properties").writeText("Pkg.Revision=35.0.0\n")
        val linkers =
            listOf(
                "aarch64-linux-android",
                "arm-linux-androideabi",
                "i686-linux-android",
                "mipsel-linux-android",
                "x86_64-linux-android",
            )
        val programs =
            listOf("aapt", "aapt2", "aidl", "bcc_compat", "dexdump", "lld", "llvm-rs-cc", "split-select", "zipalign")
        for (name in programs + linkers.map { "$it-ld" }) tools.resolve(name).writeText("")
        tools.resolve("core-lambda-stubs.jar").writeJar(java.filterKeys { "LambdaMetafactory" in it })
        listOf("renderscript/include", "renderscript/clang-include").forEach { tools.resolve(it).mkdirs() }
        sdk.resolve(".ready").writeText("")
    }
}
