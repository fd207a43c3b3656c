package org.tovrin

import kotlinx.coroutines.flow.take
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.runBlocking
import org.junit.Rule
import org.junit.rules.TemporaryFolder
import org.junit.rules.Timeout
import java.io.File
import java.nio.ByteBuffer
import java.nio.ByteOrder
import java.util.concurrent.CompletableFuture.supplyAsync
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertIs
import kotlin.test.assertSame
import kotlin.test.assertTrue

class ModelTest {
    @get:Rule val folder = TemporaryFolder()

    @get:Rule val timeout: Timeout = Timeout.seconds(120)

    private val checkout = File(System.getProperty("tovrin.checkout"))
    private val models = checkout.resolve("tests/data/models")
    private val question = listOf(Message.user("Hi é 😀"))
    private val endless = Settings(extra = """{"ignore_eos": true}""")

    private fun open(name: String = "qwen3", context: Int? = null, template: String? = null) =
        Model("$models/$name", Model.Options(device = "cpu", threads = 1, context = context, chatTemplate = template))

    private fun openEndless() = open(context = 200_000)

    @Test
    fun `a stream says what the program says`() {
        val arguments = listOf("run", "$models/qwen3", "-p", question[0].content, "--temp", "0", "-n", "40")
        val program = ProcessBuilder(listOf("$checkout/build/tovrin") + arguments).start()
        program.outputStream.close()
        val expected = program.inputStream.readBytes().decodeToString()
        val events = open().use {
            runBlocking { it.stream(question, Settings(maxTokens = 40, temperature = 0.0)).toList() }
        }
        assertEquals(expected, events.filterIsInstance<Event.Text>().joinToString("") { it.text } + "\n")
        assertTrue(assertIs<Event.End>(events.last()).promptTokens > 10)
    }

    @Test
    fun `an image reaches the model as the program's does`() {
        val vision = checkout.resolve("tests/data/vision")
        val image = vision.resolve("wide.png")
        val arguments = listOf("run", "$vision/gguf", "--image", "$image", "-p", "the sea", "--temp", "0", "-n", "16")
        val program = ProcessBuilder(listOf("$checkout/build/tovrin") + arguments).start()
        program.outputStream.close()
        val chat = listOf(Message("user", "the sea", images = listOf(image.readBytes())))
        fun said(mmproj: String) = Model("$vision/gguf", Model.Options(device = "cpu", mmproj = mmproj)).use {
            runBlocking { it.stream(chat, Settings(maxTokens = 16, temperature = 0.0)).toList() }
        }.filterIsInstance<Event.Text>().joinToString("") { it.text }
        assertEquals(
            program.inputStream.readBytes().decodeToString(),
            said("$vision/gguf/mmproj-model-f16.gguf") + "\n",
        )
        assertContains(assertFailsWith<TovrinException> { said("") }.message!!, "left out")
    }

    @Test
    fun `logits are those of transformers`() = open("qwen35").use { model ->
        val tokens = models.resolve("tokens.txt").readText().trim().split(',').map(String::toInt).toIntArray()
        val logits = model.logits(tokens, tokens.size).filterIndexed { i, _ -> i / model.vocabulary % 4 == 3 }
        val file = models.resolve("qwen35.fp16kv.npy").readBytes()
        val expected = ByteBuffer.wrap(
            file,
            file.size - 4 * logits.size,
            4 * logits.size,
        ).order(ByteOrder.LITTLE_ENDIAN)
        for (logit in logits) assertEquals(expected.float, logit, 0.01f)
    }

    @Test
    fun `any text crosses, and so do parts of characters`() = open().use { model ->
        val text = "😀\u0000 é 漢"
        assertEquals(text, model.detokenize(model.tokenize(text, bos = false)))
        assertEquals("\uFFFD", model.detokenize(model.tokenize("😀", bos = false).copyOf(2)))
        assertEquals(1, model.tokenize("<|im_end|>", bos = false, special = true).size)
        val noise = Settings(maxTokens = 200, temperature = 5.0, seed = 1, extra = endless.extra)
        assertContains(model.complete("half \uD83D", noise).text(), "\uFFFD")
        assertContains(assertFailsWith<TovrinException> { open("😀 missing") }.message!!, "😀 missing")
        val copy = folder.root.resolve("😀 模型").also(models.resolve("qwen3")::copyRecursively)
        assertEquals("qwen3", Model(copy.path).use { it.architecture })
    }

    @Test
    fun `schemas and calls`() {
        val schema = """{"type": "object", "properties": {"city": {"const": "Oslo"}}, "required": ["city"]}"""
        val template = "{% for m in messages %}{{ m.content }}{{ m.tool_call_id }}{% endfor %} <tool_call>"
        open(template = template).use { model ->
            val answer = model.chat(question, Settings(schema = schema, seed = 1)).text()
            assertEquals("""{"city":"Oslo"}""", answer.filterNot(Char::isWhitespace))
            val settings = Settings(tools = listOf(Tool("weather", "", schema)), mustCall = true, seed = 1)
            val call = model.chat(question, settings).use { it.asSequence().filterIsInstance<Event.Call>().first() }
            assertEquals("weather" to """{"city":"Oslo"}""", call.name to call.arguments.filterNot(Char::isWhitespace))
            val later = question + Message("assistant", "", listOf(call)) + Message.result(call, "rain")
            val end = model.chat(later, Settings(maxTokens = 1)).asSequence().last() as Event.End
            assertEquals(
                model.tokenize("${question[0].content}rain${call.id} <tool_call>", special = true).size,
                end.promptTokens,
            )
        }
    }

    @Test
    fun `cancelling ends a reply that another thread reads`() = openEndless().use { model ->
        val reply = model.chat(question, endless)
        reply.next()
        val last = supplyAsync { reply.asSequence().last() }
        reply.cancel()
        assertEquals(Finish.CANCELLED, assertIs<Event.End>(last.get()).finish)
    }

    @Test
    fun `a collector that leaves makes room for the next reply`() = openEndless().use { model ->
        assertEquals(3, runBlocking { model.stream(question, endless).take(3).toList() }.size)
        val end = model.chat(question, Settings(maxTokens = 2, extra = endless.extra)).asSequence().last()
        assertEquals(2, assertIs<Event.End>(end).replyTokens)
    }

    @Test
    fun `closing during generation, at any moment`() {
        val random = Random(1)
        repeat(40) {
            val model = openEndless()
            val readers = List(3) { model.chat(question, endless) }.map { supplyAsync { it.asSequence().last() } }
            val logits = supplyAsync { runCatching { model.logits(IntArray(100_000)) }.exceptionOrNull() }
            Thread.sleep(random.nextLong(20))
            listOf(supplyAsync(model::close), supplyAsync(model::close)).forEach { it.get() }
            for (reader in readers) assertEquals(Finish.CANCELLED, assertIs<Event.End>(reader.get()).finish)
            assertIs<IllegalStateException>(logits.get())
            assertFailsWith<IllegalStateException> { model.chat(question) }
        }
    }

    @Test
    fun `failures are exceptions`() {
        val thrown = ArithmeticException()
        assertSame(thrown, assertFailsWith { Model("$models/qwen3") { _, _, _ -> throw thrown } })
        Thread.currentThread().interrupt()
        assertFailsWith<InterruptedException> { open() }
        assertFailsWith<IllegalArgumentException> { open(context = -1) }
        assertFailsWith<IllegalArgumentException> { open("qwen3\u0000") }
        open(context = 64).use { model ->
            assertFailsWith<PromptTooLongException> { model.complete("x y ".repeat(200)) }
            assertFailsWith<TovrinException> { model.chat(question, Settings(temperature = -1.0)) }
            assertFailsWith<TovrinException> { model.detokenize(intArrayOf(-1)) }
        }
    }

    @Test
    fun `notes and devices`() {
        val notes = mutableListOf<String>()
        Model("$models/qwen3", Model.Options(context = 200_000), onNote = notes::add).close()
        assertContains(notes.single(), "trained on 512")
        assertEquals("cpu" to Device.Kind.CPU, Tovrin.devices().first().let { it.id to it.kind })
    }
}
