import contextlib
import json
import logging
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tovrin

PROGRAM = os.environ.get("TOVRIN", Path(__file__).resolve().parents[2] / "build/tovrin")
SEEDED = {"seed": 1, "max_tokens": 30, "ignore_eos": True}
CITY = {"type": "object", "properties": {"city": {"const": "Oslo"}}, "required": ["city"]}


@contextlib.contextmanager
def start_script(source, *arguments):
    command = [sys.executable, "-u", "-c", f"import sys, tovrin\n{source}", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as script:
        try:
            yield script
        finally:
            script.kill()


def test_a_stream_says_what_the_program_says(model, models):
    command = [PROGRAM, "run", models / "qwen3", "-p", "Hi é 😀", "--temp", "0", "-n", "40"]
    expected = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout.decode()
    stream = model.stream("Hi é 😀", temperature=0, max_tokens=40)
    pieces = list(stream)
    assert "".join(pieces) + "\n" == expected
    again = model.chat([{"role": "user", "content": "Hi é 😀"}], temperature=np.float32(0), max_tokens=40, seed=None)
    assert again.text == stream.reply().text == "".join(pieces)
    assert (again.finish, again.reply_tokens) == ("length", 40)


def test_logits_are_those_of_transformers(models):
    tokens = np.loadtxt(models / "tokens.txt", int, delimiter=",")
    with tovrin.Model(models / "qwen35", device="cpu") as model:
        logits, last = model.logits(tokens), model.logits(tokens, last=2)
    assert (logits.dtype, logits.shape) == (np.float32, (len(tokens), model.vocabulary))
    np.testing.assert_allclose(logits[3::4], np.load(models / "qwen35.fp16kv.npy"), atol=0.01)
    assert np.array_equal(last, logits[-2:])


def test_images(models):
    vision = models.parent / "vision"
    chat = json.loads((vision / "chat.json").read_text())
    for part in (part for message in chat["messages"] for part in message["content"] if part["type"] == "image"):
        part |= tovrin.image_part(vision / part["path"])
    model = tovrin.Model(vision / "gguf")
    reply = model.chat(chat["messages"], temperature=0, max_tokens=len(chat["reply"]))
    assert reply.prompt_tokens == len(chat["ids"])
    first = model.chat("the sea", images=[(vision / "wide.png").read_bytes()], **SEEDED)
    assert first.text == model.chat(chat["messages"][:1], **SEEDED).text != model.chat("the sea", **SEEDED).text
    with pytest.raises(tovrin.Error, match="left out"):
        tovrin.Model(vision / "gguf", mmproj="").chat("?", images=[vision / "wide.png"])


def test_text_survives_its_tokens(model):
    text = "😀\0 é<|im_end|>"
    assert model.detokenize(model.tokenize(text, bos=False)) == text
    assert len(model.tokenize("<|im_end|>", bos=False, special=True)) == 1
    assert model.detokenize(model.tokenize("😀", bos=False)[:2]) == "\ufffd"
    assert model.complete("Once", **SEEDED).text == model.complete(model.tokenize("Once"), **SEEDED).text


def test_schemas_calls_and_reasoning(models):
    template = (
        "{% for m in messages %}{{ m.content }}{{ m.tool_call_id }}{% for c in m.tool_calls %}"
        "{{ c.function.arguments.city }}{% endfor %}{% endfor %} <tool_call>{{ '<think>' if enable_thinking }}"
    )
    model = tovrin.Model(models / "qwen3", chat_template=template)
    assert json.loads(model.chat("?", json_schema=CITY, seed=1).text) == {"city": "Oslo"}

    messages = [{"role": "user", "content": "?"}]
    tools = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
    reply = model.chat(messages, tools=tools, tool_choice="required", parallel_tool_calls=False, seed=1)
    assert (reply.calls, reply.finish) == ([tovrin.Call("weather", {"city": "Oslo"})], "calls")
    later = model.chat([*messages, reply.message, reply.calls[0].result("rain")], max_tokens=1)
    assert later.prompt_tokens == len(model.tokenize(f"?Oslorain{reply.calls[0].id} <tool_call>", special=True))

    stream = model.stream("?", think=True, **SEEDED)
    assert {type(event) for event in stream.events()} == {tovrin.Reasoning}
    assert stream.reply().reasoning and stream.reply().finish == "length"


def test_threads_share_a_model(model):
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda number: model.chat(str(number % 2), **SEEDED).text, range(8)))
    assert texts == [model.chat(prompt, **SEEDED).text for prompt in "01"] * 4


def test_leaving_a_stream_makes_room_for_the_next(endless):
    model = tovrin.Model(endless)
    for _ in model.stream("Hi", ignore_eos=True):
        break
    with model.stream("Hi", ignore_eos=True) as kept:
        next(kept)
    cancelled = model.stream("Hi", ignore_eos=True)
    threading.Timer(0.05, cancelled.cancel).start()
    assert cancelled.reply().finish == kept.reply().finish == "cancelled"


def test_closing_a_model_that_another_thread_reads(endless):
    with ThreadPoolExecutor(1) as pool, tovrin.Model(endless) as model:
        stream = model.stream("Hi", ignore_eos=True)
        next(stream)
        reply = pool.submit(stream.reply)
    assert reply.result().finish == "cancelled"
    with pytest.raises(tovrin.Error, match="closed"):
        model.chat("Hi")


def test_closing_a_model_ends_its_logits(endless):
    model = tovrin.Model(endless, threads=1)
    threading.Timer(0.2, model.close).start()
    with pytest.raises(tovrin.Error, match="closed"):
        model.logits([1] * 250000, last=1)


@pytest.mark.parametrize("work", ["model.chat('Hi', ignore_eos=True)", "model.logits([1] * 250000, last=1)"])
def test_other_threads_run_and_ctrl_c_works(endless, work):
    source = f"""
import signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.setswitchinterval(1000)  # so the timer runs only if the GIL is released
model = tovrin.Model(sys.argv[1], threads=1)
threading.Timer(0.2, print, ["working"]).start()
try:
    {work}
except KeyboardInterrupt as kept:
    print(model.chat("Hi", max_tokens=2, ignore_eos=True).reply_tokens)
"""
    with start_script(source, endless) as script:
        assert script.stdout.readline() == "working\n"
        script.send_signal(signal.SIGINT)
        assert script.communicate(timeout=60) == ("2\n", "")


@pytest.mark.parametrize("work", ["model.chat('Hi', ignore_eos=True)", "model.logits([1] * 250000, last=1)"])
def test_exit_while_a_daemon_thread_works(endless, work):
    source = f"""
import threading, time
model = tovrin.Model(sys.argv[1], threads=1)
threading.Thread(target=lambda: {work}, daemon=True).start()
time.sleep(0.1)
"""
    with start_script(source, endless) as script:
        assert (script.communicate(timeout=60), script.returncode) == (("", ""), 0)


def test_a_forked_child_gets_an_error_and_can_leave(models):
    source = """
import os, signal, warnings
warnings.simplefilter("ignore")
model = tovrin.Model(sys.argv[1], threads=2)
if os.fork() == 0:
    signal.alarm(15)
    model.chat("Hi")
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    with start_script(source, models / "qwen3") as script:
        assert "do not survive a fork" in script.communicate(timeout=20)[1] and script.returncode == 1


def test_what_is_nested_to_the_limits_fits_a_small_stack(models):
    """Threads of Android and of the JVM have 1 MiB, and those of macOS half of that."""
    source = """
import threading
def attempt(template, schema):
    try:
        tovrin.Model(sys.argv[1], chat_template=template).chat("Hi", json_schema=schema, max_tokens=1)
    except tovrin.Error as error:
        print(error)
def work():
    attempt("{% macro f() %}{% for i in [1] %}{% if i %}{{ [f()] }}{% endif %}{% endfor %}{% endmacro %}{{f()}}", None)
    attempt("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", None)
    links = {f"d{i}": {"items": {"$ref": f"#/$defs/d{i + 1}"}} for i in range(900)}
    attempt("x", {"$ref": "#/$defs/d0", "$defs": links})
    attempt("x", {"pattern": "(" * 900 + "a" + ")" * 900})
threading.stack_size(512 << 10)
threading.Thread(target=work).start()
"""
    with start_script(source, models / "qwen3") as script:
        output, messages = script.communicate(timeout=60)
    assert (script.returncode, messages, len(output.splitlines())) == (0, "", 4)


def test_progress_notes_and_devices(models, caplog):
    steps = []
    with caplog.at_level(logging.WARNING, "tovrin"):
        model = tovrin.Model(models / "qwen3", context=200000, progress=lambda *step: steps.append(step))
    assert "trained on 512" in caplog.text and (model.context, model.architecture) == (200000, "qwen3")
    assert steps and all(done <= total for _, done, total in steps)
    with pytest.raises(ZeroDivisionError):
        tovrin.Model(models / "qwen3", progress=lambda *step: 1 / 0)
    assert (tovrin.devices()[0].id, tovrin.devices()[0].kind) == ("cpu", "cpu")


@pytest.mark.parametrize(
    ("work", "kind", "message"),
    [
        (lambda model: tovrin.Model("/no/模型.gguf"), tovrin.Error, "模型.gguf: no such file"),
        (lambda model: tovrin.Model("/no/\udcff.gguf"), tovrin.Error, "no such file"),
        (lambda model: tovrin.Model("a\0b"), ValueError, "zero character"),
        (lambda model: tovrin.Model("m", threads=-1), ValueError, "threads must be a count"),
        (lambda model: model.chat("Hi", max_token=1), TypeError, "Did you mean max_tokens"),
        (lambda model: model.chat("Hi", temperature="hot"), tovrin.Error, "temperature"),
        (lambda model: model.chat(b"Hi"), TypeError, "bytes"),
        (lambda model: model.chat("\ud83d"), tovrin.Error, "surrogate"),
        (lambda model: model.chat("x y " * 9000), tovrin.PromptTooLong, "context"),
        (lambda model: model.logits([1] * 9000), tovrin.PromptTooLong, "context"),
        (lambda model: model.logits([1], last=2), ValueError, "2 rows"),
        (lambda model: model.detokenize([1 << 40]), ValueError, "outside"),
    ],
)
def test_failures_are_exceptions(model, work, kind, message):
    with pytest.raises(kind, match=message):
        work(model)
