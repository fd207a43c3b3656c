"""The Windows package under Wine, on drive C:, where it cannot see Linux's /proc."""

import json
import os
import pty
import select
import shutil
import signal
import subprocess
import termios
import time
import urllib.request

import numpy as np
import pytest
from hub_mock import NAME, Hub
from unpacked import MODELS, ROOT, SMOLLM2, Package

QUESTION = "Grüße, 世界 😀"
GREEDY = ["--temp", 0, "-n", 20, "--device", "cpu"]


def on_linux(*arguments):
    return subprocess.run(
        [ROOT / "build/tovrin", *map(str, arguments)], input=b"", capture_output=True, check=True
    ).stdout.decode()


@pytest.fixture(scope="module")
def windows(tmp_path_factory, request):
    prefix = tmp_path_factory.mktemp("wine")
    variables = {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",
        "VK_DRIVER_FILES": "/dev/null",
    }
    env = os.environ | variables
    # Otherwise the first program's helpers would hold its pipes open.
    subprocess.run(["wineserver", "--persistent"], env=env, check=True)
    request.addfinalizer(lambda: subprocess.run(["wineserver", "--kill"], env=env))
    subprocess.run(["wineboot", "--init"], env=env, check=True)
    package = Package(
        "tovrin-*-windows-x86_64.zip", prefix / "drive_c/Nutzer é", ["wine"], **variables, HF_HOME="C:\\Nutzer é\\缓存"
    )
    shutil.copytree(MODELS / "qwen3", package.home / "模型 😀")
    return package


@pytest.mark.parametrize("isa", ["portable", "avx2"])
@pytest.mark.parametrize("name", ["qwen35moe.gguf", "gemma3", "llama"])
def test_logits_match_transformers(windows, name, isa):
    tokens = (MODELS / "tokens.txt").read_text().strip()
    windows("logits", f"Z:{MODELS / name}", "--tokens", tokens, "-o", "结果.npy", "--cpu-isa", isa)
    expected = np.load(MODELS / f"{name.removesuffix('.gguf')}.fp16kv.npy")
    np.testing.assert_allclose(np.load(windows.home / "结果.npy")[3::4], expected, atol=0.01)


def test_text_and_paths_are_unicode(windows):
    expected = on_linux("run", MODELS / "qwen3", "-p", QUESTION, *GREEDY)
    (windows.home / "问题.txt").write_bytes(b"\xef\xbb\xbf" + QUESTION.encode() + b"\r\n")
    assert windows("run", "C:\\Nutzer é\\模型 😀\\", "-p", QUESTION, *GREEDY) == expected
    assert windows("run", "模型 😀", "-f", "问题.txt", *GREEDY) == expected
    assert windows("run", "模型 😀", *GREEDY, input=QUESTION) == expected
    assert "缺失.gguf: no such file" in windows("run", "缺失.gguf", "-p", "Hi", status=1)
    for _ in range(2):
        windows("quantize", "模型 😀", "小.gguf", "F32")
    assert windows("run", "小.gguf", "-p", QUESTION, *GREEDY) == expected
    assert "would overwrite" in windows("logits", "小.gguf", "--tokens", 1, "-o", "小.GGUF", status=1)


def test_a_chat_in_a_console(windows):
    keyboard, device = pty.openpty()
    screen = b""

    def wait_for(text):
        nonlocal screen
        while text.encode() not in screen:
            assert select.select([keyboard], [], [], 20)[0], screen
            screen += os.read(keyboard, 4096)
        screen = screen.partition(text.encode())[2]

    (windows.home / "echo.jinja").write_text(
        "{{ raise_exception(messages[-1].content | upper) if 'ü' in messages[-1].content }}x"
    )
    terminal = dict.fromkeys(["stdin", "stdout", "stderr"], device)
    with windows.start("run", "模型 😀", "--chat-template-file", "echo.jinja", *GREEDY, **terminal) as chat:
        try:
            wait_for("leaves.")
            while termios.tcgetattr(device)[3] & termios.ICANON and chat.poll() is None:  # until Wine reads keys
                time.sleep(0.01)
            os.write(keyboard, "grün世界\r".encode())
            wait_for("GRÜN世界")
            os.write(keyboard, b"/exit\r")
            assert chat.wait(60) == 0
        finally:
            chat.kill()


def test_the_server(windows):
    with windows.start("serve", "模型 😀", "--port", 0, "--end-with-input") as server:
        url = server.stdout.readline().decode().split()[-1]
        body = {"messages": [{"role": "user", "content": QUESTION}], "temperature": 0, "max_tokens": 20}
        reply = json.load(urllib.request.urlopen(f"{url}/v1/chat/completions", json.dumps(body).encode()))
        assert reply["choices"][0]["message"]["content"] + "\n" == on_linux(
            "run", MODELS / "qwen3", "-p", QUESTION, *GREEDY
        )
        assert b"<title>Tovrin" in urllib.request.urlopen(url).read()
        assert "cannot listen" in windows("serve", "模型 😀", "--port", url.rpartition(":")[2], status=1)
        server.stdin.close()
        assert server.wait(60) == 0


def test_ctrl_c(windows):
    with windows.start("serve", "模型 😀", "--port", 0) as server:
        server.stdout.readline()
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == 130


def test_downloads_take_their_room_once_and_give_it_back(windows):
    files = {"m-Q4_0.gguf": (MODELS / "qwen3.gguf").read_bytes(), "m-Q8_0.gguf": (MODELS / "llama.gguf").read_bytes()}

    def bytes_kept():
        found = [path.stat() for path in (windows.home / "缓存/hub/models--org--model").rglob("*") if path.is_file()]
        return sum({file.st_ino: file.st_size for file in found}.values()) - 40  # less the commit's name

    with Hub() as hub:
        hub.add(NAME, files)
        for quant in ("Q4_0", "Q8_0", "Q8_0"):
            windows("pull", f"{NAME}:{quant}", env={"HF_ENDPOINT": hub.url})
    assert bytes_kept() == sum(map(len, files.values()))
    windows("rm", f"{NAME}:Q8_0")
    assert bytes_kept() == len(files["m-Q4_0.gguf"])
    assert windows("run", f"{NAME}:Q4_0", "-p", "Hi", *GREEDY) == on_linux(
        "run", MODELS / "qwen3.gguf", "-p", "Hi", *GREEDY
    )


def test_a_model_that_is_in_use_can_be_pulled_and_is_removed_or_refused(windows):
    with Hub() as hub:
        hub.add(NAME, {"m-Q4_0.gguf": (MODELS / "qwen3.gguf").read_bytes()})
        windows("pull", NAME, env={"HF_ENDPOINT": hub.url})
        with windows.start("serve", NAME, "--port", 0, "--end-with-input") as server:
            server.stdout.readline()
            windows("pull", NAME, env={"HF_ENDPOINT": hub.url})
            with windows.start("rm", NAME) as removal:
                is_refused = removal.wait(60) != 0
                assert not is_refused or b"another program is using" in removal.stderr.read()
            server.stdin.close()
    if is_refused:
        windows("rm", NAME)
    assert f"{NAME}:Q4_0" not in windows("list")


def test_it_downloads_and_runs_a_real_model(windows):
    assert "Paris" in windows("run", SMOLLM2, "-p", "What is the capital of France?", *GREEDY, "--quantize", "Q4_0")


def test_experts_on_disk(windows):
    shape = "--layers 4 --vocab 301 --width 256 --ffn 256 --heads 2 --kv-heads 1 --experts 8 --experts-used 2"
    command = ["python3", ROOT / "tools/twin.py", "qwen3.6-35b-a3b", windows.home / "混合.gguf", "--format", "Q4_0"]
    subprocess.run([*command, *shape.split()], check=True)
    flags = ["混合.gguf", "-c", 64, "-b", 8, "-t", 2, "--snapshots", 1]
    memory = (json.loads(windows("inspect", *flags, "--json"))["plan"]["total_bytes"] >> 20) - 1
    windows("logits", *flags, "--tokens", "1,2,3", "-o", "whole.npy")
    windows("logits", *flags, "--tokens", "1,2,3", "-o", "mapped.npy", "--memory", memory)
    assert (windows.home / "whole.npy").read_bytes() == (windows.home / "mapped.npy").read_bytes()
    assert "experts of C:\\Nutzer é\\混合.gguf" in windows("list")


def test_doctor(windows):
    report = json.loads(windows("doctor", "--json"))
    assert report["system"].startswith("Windows") and report["system"].endswith("Wine")
    assert report["cpu"].split(",")[:3] == json.loads(on_linux("doctor", "--json"))["cpu"].split(",")[:3]


def test_a_program_builds_against_its_library(windows):
    flags = [f"-I{windows.folder}/include", f"-L{windows.folder}/lib", "-ltovrin"]
    program = windows.folder / "bin/chat.exe"
    subprocess.run(["x86_64-w64-mingw32-gcc", ROOT / "examples/chat.c", "-o", program, *flags], check=True)
    said = subprocess.check_output(["wine", program, f"Z:{MODELS}/qwen3", "Hi"], env=windows.env).decode()
    assert said.replace("\r\n", "\n") == on_linux("run", MODELS / "qwen3", "-p", "Hi", "--temp", 0, "-n", 100)
