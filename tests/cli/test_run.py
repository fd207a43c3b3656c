"""`run` with one prompt, and with a file of them."""

import json
import os
import re
import shutil
import signal

import numpy as np
import pytest

GREEDY = ["--temp", 0, "-n", 12]
# Once a token has been said, it is the only one ever said.
STUCK = ["--temp", 0, "--presence-penalty", -1000]


@pytest.fixture
def run(tovrin, models):
    return lambda *args, **options: tovrin("run", models / "llama", *args, **options)


@pytest.fixture
def folder(models, tmp_path):
    return shutil.copytree(models / "llama", tmp_path / "model")


def test_a_prompt_may_come_from_a_flag_a_file_or_a_pipe(run, tmp_path):
    expected = run("-p", "one\ntwo", *GREEDY).stdout
    (tmp_path / "prompt").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    assert run("-f", tmp_path / "prompt", *GREEDY).stdout == expected
    assert run(*GREEDY, input="one\ntwo\n").stdout == expected
    assert run("-p", "something else", *GREEDY).stdout != expected


def test_input_beside_a_prompt_is_reported_and_left_unread(run, tmp_path):
    args = ["-p", "Hi", "-n", 1]
    reader, writer = os.pipe()
    with open(reader, "rb", buffering=0) as source, open(writer, "wb", buffering=0) as sink:
        assert "ignored" not in run(*args, stdin=source).stderr
        sink.write(b"next line")
        assert "standard input was ignored" in run(*args, stdin=source).stderr
        assert source.read(100) == b"next line"
    (tmp_path / "text").write_text("Hi")
    with open(tmp_path / "text") as file:
        assert "standard input was ignored" in run(*args, stdin=file).stderr
        assert "ignored" not in run("-f", "-", "-n", 1, stdin=file).stderr


def test_raw_reads_control_tokens_and_adds_no_template(run):
    rendered = "<|im_start|>system\nBe brief<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    seeded = ["--seed", 1, "-n", 20]
    assert run("--raw", "-p", rendered, *seeded).stdout == run("--system", "Be brief", "-p", "Hi", *seeded).stdout


def test_a_seed_repeats_a_reply_whatever_the_threads_and_batch(run):
    args = ["-p", "Hi", "-n", 30]
    assert run(*args, "-s", 1, "-t", 1, "-b", 3).stdout == run(*args, "-s", 1).stdout != run(*args, "-s", 2).stdout


def test_the_models_settings_are_defaults_that_flags_override(tovrin, run, folder):
    (folder / "generation_config.json").write_text('{"do_sample": true, "top_k": 1, "temperature": 5.0}')
    args = ["-p", "Hi", "-n", 12, "--seed", 1]
    greedy = run("-p", "Hi", *GREEDY).stdout
    assert tovrin("run", folder, *args).stdout == greedy
    assert tovrin("run", folder, *args, "--top-k", 0).stdout != greedy


def test_a_flag_overrides_a_bad_setting_of_the_model(tovrin, run, folder):
    (folder / "generation_config.json").write_text('{"do_sample": true, "temperature": -1}')
    assert "flags can override: the temperature" in tovrin.error("run", folder, "-p", "Hi")
    assert tovrin("run", folder, "-p", "Hi", *GREEDY).stdout == run("-p", "Hi", *GREEDY).stdout


def test_a_stop_string_cuts_the_reply(run):
    whole = run("-p", "Hi", *GREEDY).stdout
    stop = whole[5:8]
    assert run("-p", "Hi", *GREEDY, "--stop", "never said", "--stop", stop).stdout == whole[: whole.index(stop)] + "\n"


def test_prompts_at_the_edge_of_the_context(tovrin, models, run):
    def args(tokens):
        return ["--raw", "-c", 64, *STUCK, "-p", "<|im_start|>" * (tokens - 1)]  # and BOS

    for tokens in (63, 64):
        stderr = run(*args(tokens)).stderr
        assert "(length): the context of 64 tokens is full" in stderr
        assert re.search(rf"{tokens} processed.*reply: {65 - tokens} token", stderr)
    assert "has 65 tokens, but the context holds 64" in tovrin.error("run", models / "llama", *args(65))


def test_a_loop_is_ended_unless_allowed(run):
    assert re.search(r"\(loop\).*reply: 256 tokens", run("-p", "Hi", "-n", 300, *STUCK).stderr, re.DOTALL)
    assert "reply: 300 tokens" in run("-p", "Hi", "-n", 300, *STUCK, "--allow-loops").stderr


def test_a_model_without_a_template(tovrin, models, run, folder):
    (folder / "chat_template.jinja").unlink()
    assert re.search("no chat template.*--raw.*--chat-template-file", tovrin.error("run", folder, "-p", "Hi"))
    template = ["--chat-template-file", models / "llama" / "chat_template.jinja"]
    assert tovrin("run", folder, "-p", "Hi", *template, *GREEDY).stdout == run("-p", "Hi", *GREEDY).stdout


def test_flags_without_an_effect_say_so(run):
    stderr = run("-p", "Hi", "-n", 1, "--think", "off", "-ngl", 99).stderr
    assert "--think has no effect" in stderr
    assert "-ngl has no effect" in stderr


@pytest.mark.parametrize(
    ("text", "named"),
    [(b" \n", "empty"), ("Hi".encode("utf-16"), "UTF-16"), (b"one\ncaf\xe9", "line 2 is not valid UTF-8")],
)
def test_unusable_input_is_named(tovrin, models, text, named):
    assert named in tovrin.error("run", models / "llama", input=text)


def test_ctrl_c_ends_one_reply_with_status_130(tovrin, models):
    process = tovrin.start("run", models / "llama", "-p", "Hi", "-c", 100000, *STUCK, "--allow-loops")
    process.stdout.read(1)
    process.send_signal(signal.SIGINT)
    assert "(cancelled)" in tovrin.finish(process, status=130).stderr


def test_ctrl_c_ends_a_wait_for_input(tovrin, models):
    process = tovrin.start("run", models / "llama")
    process.stdin.write(b"x" * 2**20)  # more than a pipe holds, so the program has started reading
    process.send_signal(signal.SIGINT)
    process.wait(60)
    tovrin.finish(process, status=130)


@pytest.mark.parametrize("name", ["llama", "gemma3", "qwen35moe"])
def test_prompts_are_answered_on_their_own_and_share_their_prefix(tovrin, models, tmp_path, name):
    prompts = ["Why is the sky blue? " * 5 + "Say.", "Name a café.", "3 + 4"]
    (tmp_path / "prompts").write_bytes(("\ufeff" + "\r\n\r\n".join(prompts) + "\r\n \r\n").encode())
    args = ["run", models / name, "--system", "Z" * 50, "--seed", 3, "-n", 60, "-b", 16]
    result = tovrin(*args, "--prompts", tmp_path / "prompts", "-o", "jsonl")
    rows = [json.loads(line) for line in result.stdout.split("\n")[:-1]]
    assert [row["prompt"] for row in rows] == prompts
    assert [row["reply"] + "\n" for row in rows] == [tovrin(*args, "-p", prompt).stdout for prompt in prompts]
    assert [row["reused_tokens"] > 50 for row in rows] == [False, True, True]
    reported = re.search(r"median ([\d.]+) ms, p95 ([\d.]+) ms", result.stderr).groups()
    expected = np.percentile([row["milliseconds"] for row in rows], [50, 95])
    assert [float(figure) for figure in reported] == pytest.approx(expected, abs=0.051)


@pytest.mark.parametrize(
    ("args", "report"),
    [
        (["-n", 0], "empty: 2 (100.0%), looped: 0 (0.0%), hit the limit: 2 (100.0%)"),
        (STUCK, "looped: 2 (100.0%), hit the limit: 0 (0.0%)"),
    ],
)
def test_the_report_counts_bad_replies(run, args, report):
    result = run("--prompts", "-", *args, input="Hi\nHo\n")
    assert result.stdout.startswith("> Hi\n")
    assert report in result.stderr


def test_a_bad_line_is_named_before_any_is_answered(tovrin, models):
    result = tovrin("run", models / "llama", "--prompts", "-", "-c", 64, input="Hi\n\n" + "Z" * 99, status=1)
    assert "line 3: the prompt has" in result.stderr
    assert result.stdout == ""
    assert "no prompts" in tovrin.error("run", models / "llama", "--prompts", "-", input="\n\n")


def test_only_raw_prompts_keep_their_spaces(run):
    for flags, expected in (([], "def f():"), (["--raw"], "  def f(): ")):
        result = run("--prompts", "-", "-o", "jsonl", "-n", 1, *flags, input="  def f(): \r\n \n")
        assert json.loads(result.stdout)["prompt"] == expected
