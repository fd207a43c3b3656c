"""The ARM64 builds under QEMU, which raises SIGILL for any instruction that its model of a CPU lacks."""

import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from twins import SMALL, rms

BUILD = Path(__file__).resolve().parents[2] / "build"
SETS = {"cortex-a53": "neon", "cortex-a76": "dotprod", "max": "i8mm"}
TOKENS = ",".join(str(7 * i % 300) for i in range(23))

# Each is in bionic's SYSCALLS.TXT or SECCOMP_ALLOWLIST_COMMON.TXT, and in none of its block lists.
OPEN_TO_APPS = """
    brk clock_gettime clone close exit exit_group faccessat fchmod fcntl flock fsync ftruncate futex getdents64 getpid
    getrandom gettid ioctl linkat lseek madvise mincore mkdirat mmap mprotect munmap newfstatat openat pread64
    prlimit64 read readlinkat renameat rt_sigaction rt_sigprocmask rt_sigtimedwait sched_getaffinity sched_setaffinity
    sched_yield set_tid_address statfs sync_file_range sysinfo tgkill uname unlinkat write
    accept4 bind fstat getpeername getsockname listen nanosleep ppoll readv recvfrom sendto setsockopt shutdown socket
    tkill
"""


def qemu(cpu, *flags):
    return ["qemu-aarch64", "-cpu", cpu, *map(str, flags)]


@pytest.fixture
def phone(tovrin, tmp_path):
    """Like `tovrin`, for the static program."""
    (tmp_path / "phone/home").mkdir(parents=True)
    emulated = type(tovrin)(tmp_path / "phone/home")
    emulated.program, emulated.emulator = BUILD / "arm64/tovrin", qemu("max")
    return emulated


def logits(program, model, *flags, tokens=TOKENS):
    """Fails on a note too, such as that of a set which failed its self-check."""
    messages = program("logits", model, "--tokens", tokens, "-o", program.home / "out.npy", *flags).stderr
    assert "self-check" not in messages
    return np.load(program.home / "out.npy")


@pytest.mark.parametrize("cpu", SETS)
def test_kernels_match_the_portable_ones(cpu):
    command = [*qemu(cpu, "-L", "/usr/aarch64-linux-gnu"), BUILD / "arm64/tests/hosted_checks"]
    verdicts = subprocess.check_output(command, text=True).splitlines()
    assert f"{SETS[cpu]} delta-net thorough: ok" in verdicts
    assert [line for line in verdicts if not line.endswith(": ok")] == []


@pytest.mark.parametrize("cpu", SETS)
def test_a_quantised_model_runs_on_the_set_that_the_cpu_offers(phone, tovrin, twin, cpu):
    phone.emulator = qemu(cpu)
    model = twin("gemma-3-4b", window=16, layers=2, **SMALL)
    kernels = json.loads(phone("inspect", model, "--json").stdout)["plan"]["kernels"]
    assert {name.split()[0] for name in kernels} == {SETS[cpu]}

    found, expected = logits(phone, model, "-t", 2), logits(tovrin, model, "--device", "reference")
    assert rms(found - expected) < 0.04 * rms(expected)  # 8-bit activations
    assert logits(phone, model, "-t", 3, "-b", 7).tobytes() == found.tobytes()


def test_the_three_sets_give_the_same_bits(phone, twin):
    model = twin("qwen2.5-1.5b", layers=2, **SMALL)
    results = {
        logits(phone, model, "--cpu-isa", name, "-ctk", "q8_0", "-ctv", "q8_0").tobytes() for name in SETS.values()
    }
    assert len(results) == 1


@pytest.mark.parametrize(("cpu", "name"), [("cortex-a53", "llama"), ("cortex-a76", "qwen35moe"), ("max", "gemma3")])
def test_logits_match_transformers(phone, models, cpu, name):
    phone.emulator = qemu(cpu)
    found = logits(phone, models / f"{name}.gguf", tokens=(models / "tokens.txt").read_text().strip())[3::4]
    exact, with_fp16_cache = np.load(models / f"{name}.npy"), np.load(models / f"{name}.fp16kv.npy")
    exact = exact if len(exact) == len(found) else exact[3::4]
    assert rms(found - exact) < 1.5 * rms(with_fp16_cache - exact)  # as in test_logits.py


def test_a_wrong_matrix_instruction_is_found_at_the_start(phone, twin):
    phone.install()
    words = np.fromfile(phone.program, np.uint32)
    words[words & 0xFFE0FC00 == 0x4E80A400] |= 1 << 29  # smmla becomes ummla
    words.tofile(phone.program)
    messages = phone("run", twin("tinyllama-1.1b", layers=2, **SMALL), "-p", "Hi", "-n", 2).stderr
    assert re.search("i8mm failed its self-check .* so dotprod is used", messages)


@pytest.fixture
def from_a_pack(phone, hybrid):
    """Flags that leave the experts on disk, so that the program also writes and maps a file."""
    flags = ["-c", 64, "-b", 8, "-t", 2, "--snapshots", 1]
    plan = json.loads(phone("inspect", hybrid, *flags, "--json").stdout)["plan"]
    return [*flags, "--memory", (plan["total_bytes"] >> 20) - 1]


@pytest.mark.parametrize("page_bytes", [16384, 65536])
def test_large_pages(phone, hybrid, from_a_pack, page_bytes):
    expected = logits(phone, hybrid, tokens="1,2,3")
    phone.emulator = qemu("max", "-p", page_bytes)
    assert logits(phone, hybrid, *from_a_pack, tokens="1,2,3").tobytes() == expected.tobytes()
    assert list(phone.home.glob(".cache/tovrin/packs/[!.]*"))


@pytest.mark.parametrize("folder", ["arm64", "arm64-gpu"])
def test_segments_suit_any_page_size(folder):
    headers = subprocess.check_output(["aarch64-linux-gnu-readelf", "-lW", BUILD / folder / "tovrin"], text=True)
    assert set(re.findall(r"^ +LOAD .* (\w+)$", headers, re.MULTILINE)) == {"0x10000"}
    assert ("INTERP" in headers) == (folder == "arm64-gpu")


def test_no_system_call_that_android_forbids_an_app(phone, hybrid, from_a_pack, tmp_path):
    phone.emulator = qemu("max", "-strace", "-D", tmp_path / "calls")
    phone("run", hybrid, "-p", "Hi", "-n", 2, *from_a_pack)
    log = (tmp_path / "calls").read_text(errors="replace")
    calls = set(re.findall(r"\d (\w+)\(", log))
    assert {"clone", "flock", "renameat"} <= calls
    assert calls <= set(OPEN_TO_APPS.split())
    assert "Unknown syscall" not in log


def test_without_a_home_caches_go_beside_the_program(phone, hybrid, from_a_pack):
    folder = phone.install()
    phone("run", hybrid, "-p", "Hi", "-n", 1, *from_a_pack, env={"HOME": "/no/such/folder"})
    assert list(folder.glob("tovrin-cache/tovrin/packs/[!.]*"))


def test_a_chat_without_libedit(phone, models):
    flags = [models / "llama", "--temp", 0, "-n", 8]
    keyboard, device = pty.openpty()
    os.write(keyboard, "Grüß\\\ndich\n/edit\n\n\x04".encode())
    chat = phone("run", *flags, stdin=device, input=None)
    os.close(keyboard)
    os.close(device)
    assert "replaces this:\nGrüß\ndich\n" in chat.stderr
    assert "nothing was changed" in chat.stderr
    assert chat.stdout.strip() == phone("run", *flags, "-p", "Grüß\ndich").stdout.strip() != ""


def test_what_the_static_program_lacks_is_a_clear_error(phone, hybrid):
    assert "this build has no downloader" in phone.error("run", "org/model", "-p", "Hi")
    assert "made without Vulkan" in phone.error("inspect", hybrid, "--device", "vulkan")
    assert "made without OpenCL" in phone.error("inspect", hybrid, "--device", "opencl")


def test_the_recipe_for_gpus_finds_an_opencl_driver_by_its_android_name(phone, hybrid, tmp_path):
    expected = logits(phone, hybrid, tokens="1,2,3")
    (tmp_path / "libOpenCL.so").symlink_to(BUILD / "arm64-gpu/tests/librefusing_driver.so")
    phone.program = BUILD / "arm64-gpu/tovrin"
    phone.emulator = qemu("max", "-L", "/usr/aarch64-linux-gnu", "-E", f"LD_LIBRARY_PATH={tmp_path}")
    phone.env.pop("TOVRIN_OPENCL_LIBRARY", None)

    plan = json.loads(phone("inspect", hybrid, "--json").stdout)["plan"]
    assert (plan["device"], plan["device_name"]) == ("opencl", "Stub GPU")
    assert "int-dot experts Q4_0 few" in plan["kernels"]
    messages = phone("logits", hybrid, "--tokens", "1,2,3", "-o", tmp_path / "out.npy").stderr
    assert re.search("could not open the device .* with the CPU", messages)
    assert np.load(tmp_path / "out.npy").tobytes() == expected.tobytes()


def test_the_recipe_for_gpus_loads_a_vulkan_driver(phone, hybrid):
    phone.program, phone.emulator = BUILD / "arm64-gpu/tovrin", qemu("max", "-L", "/usr/aarch64-linux-gnu")
    assert "no Vulkan loader" in phone.error("inspect", hybrid, "--device", "vulkan")
    env = {"TOVRIN_VULKAN_LIBRARY": BUILD / "arm64-gpu/tests/libcrashing_loader.so"}
    with phone.start("inspect", hybrid, env=env) as process:
        assert process.wait() == -signal.SIGKILL
    assert "died in loading the driver" in phone("run", hybrid, "-p", "Hi", "-n", 2, env=env).stderr


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({}, "there is no Android NDK"),
        ({"ANDROID_HOME": "{}/none"}, "there is no Android NDK"),
        ({"ANDROID_NDK_HOME": "{}"}, "is not an Android NDK"),
        ({"ANDROID_HOME": "{}"}, "ndk/27.10.1 is not an Android NDK"),
    ],
)
def test_dev_phone_needs_an_ndk(tmp_path, variables, message):
    for version in ("27.2.1", "27.10.1"):
        (tmp_path / "ndk" / version).mkdir(parents=True)
    env = {"PATH": os.environ["PATH"]} | {name: value.format(tmp_path) for name, value in variables.items()}
    result = subprocess.run([BUILD.parent / "dev", "phone"], env=env, capture_output=True, text=True)
    assert result.returncode == 1
    assert message in result.stderr
