"""The command line itself, and the exit statuses."""

import os
import re

import pytest

COMMANDS = ["run", "serve", "bench", "pull", "list", "rm", "quantize", "perplexity", "tokenize", "logits", "inspect"]


def test_version_names_the_commit_and_compiler(tovrin):
    assert re.fullmatch(r"tovrin \d+\.\d+\.\d+ \(commit \w+, \w+ [\d.]+\)\n", tovrin("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_help(tovrin, command):
    assert re.search(rf"^ +{command} ", tovrin("--help").stdout, re.MULTILINE)
    assert f"tovrin {command}" in tovrin(command, "--help").stdout


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("", "name a command"),
        ("chat", "'chat'"),
        ("run", "name a model"),
        ("pull", "name a model"),
        ("run a -m b", "two models"),
        ("run a --nope", "--nope"),
        ("run a -nkvo", "no flag -nkvo"),
        ("run a -p", "-p needs a value"),
        ("run a --raw=no", "takes no value"),
        ("run a -p x -f y", "only one of"),
        ("run a -p x -o jsonl", "--prompts"),
        ("run a -p x --raw --system y", "--raw"),
        ("run a -n -2", "'-2'"),
        ("run a hi", "A prompt goes after -p"),
        ("run a -b 0", "from 1 to 65536"),
        ("run a -b 65537", "from 1 to 65536"),
        ("run a -c 16777217", "from 0 to 16777216"),
        ("bench a -ub 65537", "from 1 to 65536"),
        ("logits a --tokens 1 -o -", "/dev/stdout"),
        ("run a -c 99999999999999999999", "whole number"),
        ("run a -t 100000", "1024"),
        ("run a --temp nan", "'nan'"),
        ("run a --temp 0,7", "'0,7'"),
        ("run a --top-p 1.5", "top-p must be from 0 to 1"),
        ("run a --think maybe", "on or off"),
        ("run a --stop=", "stop string"),
        ("run a -ctk q4_0", "f16 or q8_0"),
        ("bench a -ctv f16,bf16", "'bf16'"),
        ("run a --snapshots 0", "from 1 to 256"),
        ("bench a --step 1,8 -b 4", "--step 8 is more than the batch of 4"),
        ("bench a --profile -o csv", "--profile goes with"),
        ("run a --quantize q3_k", "Q8_0"),
        ("run a --cpu-isa mmx", "'mmx'"),
        ("bench a -p 0 -n 0", "nothing to measure"),
        ("bench a -p 8-4", "'8-4'"),
        ("bench a -p 0-8*2", "'0-8*2'"),
        ("bench a -p 1-1000000", "more than 4096"),
        ("bench a -p 1-4000 -d 1-4000", "more than 100000"),
        ("bench a -pg 5", "two numbers"),
        ("bench a -o xml", "jsonl"),
        ("logits a --tokens 1,,2 -o x", "whole number"),
        ("logits a --tokens 1", "-o"),
        ("tokenize a -p x --text", "--messages"),
    ],
)
def test_wrong_usage_is_named_before_any_model_is_looked_for(tovrin, line, named):
    assert named in tovrin.error(*line.split(), status=2)


@pytest.mark.parametrize("text", ["-ngl", "--help", "[a,b]", "[[aa]]", "{}", "%%", "--", "a=b", " "])
def test_a_value_stays_text(tovrin, models, text):
    expected = tovrin("tokenize", models / "llama", input=text).stdout
    assert tovrin("tokenize", models / "llama", "-p", text).stdout == expected
    assert tovrin("tokenize", models / "llama", f"--prompt={text}").stdout == expected


def test_a_missing_model_is_an_error(tovrin):
    assert "/no/such.gguf" in tovrin.error("inspect", "/no/such.gguf")
    assert "/no/such.gguf" in tovrin.error("run", "/no/such.gguf", input="")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_an_error(tovrin, models):
    with open("/dev/full", "wb") as full:
        assert "No space left" in tovrin.error("run", models / "llama", "-p", "Hi", stdout=full)
        assert tovrin("run", models / "llama", "-p", "Hi", "-n", 4, "--temp", 0, stderr=full).stdout.strip()
    assert "No space left" in tovrin.error("logits", models / "llama", "--tokens", 1, "-o", "/dev/full")


def test_a_broken_pipe_is_quiet_and_a_closed_output_is_an_error(tovrin, models):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        for args in (["inspect"], ["run", "-p", "Hi"], ["bench", "-p", 1, "-n", 0]):
            assert "error" not in tovrin(*args, models / "llama", stdout=pipe).stderr
    assert "standard output" in tovrin.error("inspect", models / "llama", preexec_fn=lambda: os.close(1))
