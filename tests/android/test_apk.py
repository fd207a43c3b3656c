"""dist/tovrin.apk, and the server inside it under QEMU."""

import json
import os
import re
import subprocess
import urllib.request
import zipfile
from pathlib import Path

import pytest
from test_arm64 import OPEN_TO_APPS

ROOT = Path(__file__).resolve().parents[2]
APK = ROOT / "dist/tovrin.apk"
SERVER = "lib/arm64-v8a/libtovrin_server.so"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    path = Path(zipfile.ZipFile(APK).extract(SERVER, tmp_path_factory.mktemp("apk")))
    path.chmod(0o755)
    return path


def headers_of(program):
    return subprocess.check_output(["readelf", "-lW", program], text=True)


def test_segments_suit_pages_of_16_kib(server):
    assert {int(size, 16) % 16384 for size in re.findall(r"^ +LOAD .* (\w+)$", headers_of(server), re.MULTILINE)} == {0}


def test_the_manifest():
    text = subprocess.check_output(["aapt", "dump", "xmltree", APK, "AndroidManifest.xml"], text=True)
    assert re.search(r'uses-native-library.*\n.*"libOpenCL.so".*\n.*required.*=\(type 0x12\)0x0\n', text)
    assert re.search(r"extractNativeLibs.*0xffffffff", text)  # or the server could not be run
    assert "debuggable" not in text


def test_the_server_answers_with_only_the_calls_that_android_allows(server, tmp_path):
    if "INTERP" in headers_of(server):
        pytest.skip("the NDK's server needs Android's linker")
    model = tmp_path / "smollm2.gguf"
    subprocess.run([ROOT / "build/tovrin", "quantize", "smollm2-135m", model, "Q8_0"], check=True)
    command = [
        "qemu-aarch64",
        "-cpu",
        "max",
        "-p",
        "16384",
        "-strace",
        "-D",
        tmp_path / "calls",
        server,
        "serve",
        model,
    ]
    flags = ["--port", "0", "--end-with-input", "-c", "4096", "--parallel", "1"]
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TOVRIN_API_KEY": "key"}
    with subprocess.Popen(
        [*command, *flags], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        url = process.stdout.readline().split()[-1] + "/v1/chat/completions"
        schema = {"properties": {"city": {"type": "string"}}, "required": ["city"]}
        body = {
            "messages": [{"role": "user", "content": "What is the capital of France?"}],
            "temperature": 0,
            "json_schema": schema,
        }
        request = urllib.request.Request(url, json.dumps(body).encode(), {"Authorization": "Bearer key"})
        assert json.loads(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]) == {
            "city": "Paris"
        }
    assert process.returncode == 0
    log = (tmp_path / "calls").read_text(errors="replace")
    calls = set(re.findall(r"\d (\w+)\(", log))
    assert {"clone", "listen"} <= calls <= set(OPEN_TO_APPS.split())
    assert "Unknown syscall" not in log
