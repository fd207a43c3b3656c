import re
import subprocess

import pytest
from unpacked import MODELS, ROOT, SMOLLM2, Package

QEMU = ["qemu-aarch64", "-cpu", "max", "-L", "/usr/aarch64-linux-gnu"]


@pytest.fixture(scope="module", params=["x86_64", "arm64"])
def package(request, tmp_path_factory):
    launcher = QEMU if request.param == "arm64" else []
    return Package(f"tovrin-*-linux-{request.param}.tar.gz", tmp_path_factory.mktemp("linux"), launcher)


def test_it_downloads_and_runs_a_real_model(package):
    assert "Paris" in package(
        "run", SMOLLM2, "-p", "What is the capital of France?", "--temp", 0, "-n", 8, "--quantize", "Q8_0"
    )


def test_an_unknown_certificate_is_refused(package, tmp_path):
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=other",
        "-keyout",
        tmp_path / "key",
    ]
    (tmp_path / "other.pem").write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    env = {"SSL_CERT_FILE": str(tmp_path / "other.pem"), "SSL_CERT_DIR": ""}
    assert "cannot verify the certificate" in package("pull", SMOLLM2, env=env, status=1)


def test_it_needs_only_the_c_library(package):
    for name in ("bin/tovrin", "lib/libtovrin.so", "lib/libtovrin_jni.so"):
        text = subprocess.check_output(["readelf", "-dVW", package.folder / name], text=True)
        needed = set(re.findall(r"Shared library: \[(.*?)\.so", text))
        assert needed <= {"libc", "libm", "libtovrin", "ld-linux-x86-64", "ld-linux-aarch64"}
        assert set(re.findall(r"Library r\w*path: \[(.*)\]", text)) <= {"$ORIGIN"}
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", text))) <= (36 if "arm64" in package.folder.name else 34)


def test_it_carries_the_licences(package):
    text = (package.folder / "THIRD-PARTY.txt").read_text()
    for name in ("XGrammar", "picojson", "marked", "dompurify", "fmt", "cli11", "pcre2", "utf8proc", "curl", "mbedtls"):
        assert re.search(rf"==== {name}.* ====\s+[^=\s]", text), name


def test_a_program_builds_against_its_library(package, tmp_path):
    launcher = package.command[:-1]
    compiler = "aarch64-linux-gnu-gcc" if launcher else "/usr/bin/cc"
    flags = [f"-I{package.folder}/include", f"-L{package.folder}/lib", "-ltovrin", f"-Wl,-rpath,{package.folder}/lib"]
    subprocess.run([compiler, ROOT / "examples/chat.c", "-o", tmp_path / "chat", *flags], env=package.env, check=True)
    said = subprocess.check_output([*launcher, tmp_path / "chat", MODELS / "qwen3", "Hi"], env=package.env)
    assert said.decode() == package("run", MODELS / "qwen3", "-p", "Hi", "--temp", 0, "-n", 100)
