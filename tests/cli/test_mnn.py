"""Folders from MNN's exporters, against MNN's exact mode. tests/oracles/make_mnn.py says how each was made."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from twins import rms

EXPORTS = Path(__file__).parents[1] / "data" / "mnn"
NAMES = sorted(path.name for path in EXPORTS.iterdir())
GREEDY = {"sampler_type": "greedy", "max_new_tokens": 6}


def expected_of(name: str) -> dict:
    return json.loads((EXPORTS / name / "expected.json").read_text())


@pytest.fixture
def config(tmp_path):
    """`config(thread_num=1)` returns the config.json of a copy of an export. None removes a key of llm_config.json."""

    def write(export="qwen2-3.2.0", **keys) -> Path:
        folder = shutil.copytree(EXPORTS / export, tmp_path / export, dirs_exist_ok=True)
        facts = json.loads((folder / "llm_config.json").read_text())
        (folder / "llm_config.json").write_text(json.dumps({k: v for k, v in facts.items() if k not in keys}))
        (folder / "config.json").write_text(json.dumps(GREEDY | keys))
        return folder / "config.json"

    return write


@pytest.fixture
def render(tovrin, tmp_path):
    def run(model, messages) -> str:
        (tmp_path / "chat.json").write_text(json.dumps({"messages": messages}))
        return tovrin("tokenize", model, "--messages", tmp_path / "chat.json", "--text").stdout

    return run


@pytest.mark.parametrize("name", NAMES)
def test_logits_and_greedy_replies(tovrin, tmp_path, name):
    expected, first = expected_of(name), np.load(EXPORTS / name / "expected.npy")
    tokens = ",".join(map(str, expected["prompt"] + expected["reply"][:-1]))

    def logits(*flags):
        tovrin("logits", EXPORTS / name, "--tokens", tokens, "-o", tmp_path / "out", *flags)
        return np.load(tmp_path / "out")[len(expected["prompt"]) - 1 :]

    exact = logits("--device", "reference")
    assert rms(exact[0] - first) < 0.003 * rms(first)  # the fp16 cache
    assert exact.argmax(axis=1).tolist() == expected["reply"]
    assert rms(logits("-b", 36) - exact) < 0.05 * rms(exact)  # 8-bit activations


@pytest.mark.parametrize("name", NAMES)
def test_token_ids_and_the_template_equal_hugging_faces(tovrin, render, name):
    expected = expected_of(name)
    for text, ids in expected["texts"].items():
        assert json.loads(tovrin("tokenize", EXPORTS / name, "-p", text).stdout) == ids
    assert render(EXPORTS / name, expected["messages"]) == expected["chat"]


@pytest.mark.parametrize("name", ["qwen2-3.2.0", "gemma3-gguf2mnn", "llama-3.2.0-8bit"])
def test_older_templates_serve_without_jinja(config, render, name):
    expected = expected_of(name)
    chat = expected["chat"].replace("<start_of_turn>assistant", "<start_of_turn>model")
    assert render(config(name, jinja=None), expected["messages"]) == chat


def test_the_oldest_template_is_text_and_not_jinja(config, render):
    model = config("llama-gguf2mnn", jinja=None, user_prompt_template=None, prompt_template="{{ it's\\n }}\r\n%s A:")
    assert render(model, expected_of("llama-gguf2mnn")["messages"]) == (
        "{{ it's\\n }}\r\nthe rain A:the sun</s>\n{{ it's\\n }}\r\n今日は A:"
    )


def test_the_config_is_honoured_and_flags_win(tovrin, config):
    def plan(model, *flags):
        plan = json.loads(tovrin("inspect", model, "--json", *flags).stdout)["plan"]
        return plan["device"], plan["threads"], plan["context"]

    model = config(backend_type="CPU", thread_num=1, max_all_tokens=300)
    assert plan(model) == ("cpu", 1, 300)
    assert plan(model, "-t", 3, "-c", 128) == ("cpu", 3, 128)
    assert plan(model, "--device", "reference")[0] == "reference"

    def reply(model, *flags):
        result = tovrin("run", model, "-p", "the rain", *flags)
        return result.stdout, result.stderr.splitlines()[-1].split(",")[1], result.stderr.split("reply: ")[1].split()[0]

    plain = reply(config())
    assert plain[2] == "6"
    assert reply(config(), "-n", 2)[2] == "2"
    assert reply(config(precision="low", memory="low")) == reply(config(precision="high", memory="high")) == plain
    assert reply(config(system_prompt="the sun")) == reply(config(), "--system", "the sun") != plain
    assert reply(config(system_prompt="the sea"), "--system", "the sun") == reply(config(system_prompt="the sun"))
    assert reply(config(use_template=False)) == reply(config(), "--raw") != plain
    hot = {"sampler_type": "temperature", "temperature": 50}
    assert reply(config(**hot), "--temp", 0) == plain != reply(config(**hot), "--seed", 1)


@pytest.mark.parametrize("backend", ["metal", "opencl"])
def test_a_back_end_that_is_not_there_falls_back_with_one_line(tovrin, config, backend):
    result = tovrin("inspect", config(backend_type=backend, thread_num=68), "--json")
    [line] = result.stderr.splitlines()
    assert backend in line
    assert json.loads(result.stdout)["plan"]["threads"] < 68
    assert not tovrin("inspect", config(backend_type=backend), "--device", "cpu").stderr


def test_the_templates_variables_come_from_the_config(tovrin, config, render):
    model = config(jinja={"chat_template": "{{ place }} {{ enable_thinking }}", "context": {"place": "sea"}})
    assert render(model, [{"role": "user", "content": "?"}]) == "sea "


def test_a_file_of_prompts_as_llm_demo_takes_it(tovrin, config, tmp_path):
    model, prompts = config(system_prompt="the rain in the north"), tmp_path / "prompt.txt"
    prompts.write_bytes("\ufeff# a comment\r\nthe sun\r\n\r\n今日は\r\n".encode())
    alone = [tovrin("run", model, "-p", text).stdout for text in ("the sun", "今日は")]
    result = tovrin("run", model, prompts)
    assert result.stdout == "".join(alone)
    assert "reply: 12 tokens" in result.stderr
    first, second = map(json.loads, tovrin("run", model, prompts, 3, "no", "-o", "jsonl").stdout.splitlines())
    assert (first["reused_tokens"], first["generated_tokens"]) == (0, 3)
    assert second["reused_tokens"] > second["processed_tokens"]
    assert "-p" in tovrin.error("run", model, "Hello", status=2)
    assert "third argument" in tovrin.error("run", model, prompts, "many", status=2)


def test_a_config_may_have_any_name_and_rename_the_files(tovrin, config, tmp_path):
    model = config(llm_model="a.mnn", llm_weight="b", llm_config="c.json", tokenizer_file="d", base_dir="qwen2-3.2.0/")
    for old, new in {
        "llm.mnn": "a.mnn",
        "llm.mnn.weight": "b",
        "llm_config.json": "c.json",
        "tokenizer.txt": "d",
    }.items():
        model.with_name(old).rename(model.with_name(new))
    moved = tovrin("run", model.rename(tmp_path / "phone.json"), "-p", "the rain").stdout
    assert moved == tovrin("run", config(), "-p", "the rain").stdout
