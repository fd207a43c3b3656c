"""Mixtures of experts that do not fit in memory run from a mapped pack."""

import fcntl
import json
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest

FLAGS = ["-c", 64, "-b", 8, "-t", 2]
TOKENS = ["--tokens", ",".join(str(token) for token in range(1, 40))]


class Mixture:
    def __init__(self, tovrin, path, *flags):
        self.tovrin, self.path, self.flags = tovrin, path, [*FLAGS, *flags]
        self.tight = ["--memory", self.plan()["total_bytes"] - 1 >> 20]
        self.pack = Path(self.plan(*self.tight)["pack"])
        self.out = tovrin.home / "out.npy"
        self.command = ["logits", path, *TOKENS, *self.flags, "-o", self.out]

    def plan(self, *flags):
        return json.loads(self.tovrin("inspect", self.path, *self.flags, *flags, "--json").stdout)["plan"]

    def check(self) -> str:
        """Expects the same bits from the pack as from memory, and returns the messages."""
        assert self.tovrin(*self.command).stderr == ""
        expected = self.out.read_bytes()
        messages = self.tovrin(*self.command, *self.tight).stderr
        assert self.out.read_bytes() == expected
        return messages

    def files(self):
        return sorted(path for path in self.pack.parent.iterdir() if path.name != ".lock")


@pytest.fixture
def write_twin(twin):
    shape = {"layers": 4, "vocab": 301, "width": 256, "ffn": 256, "heads": 4, "experts": 8, "experts-used": 6}
    return lambda **more: twin("qwen3-30b-a3b", **shape | more)


@pytest.fixture
def mixture(tovrin, write_twin):
    return Mixture(tovrin, write_twin())


def test_inspect_and_one_line_say_so(tovrin, mixture):
    assert "pack" not in mixture.plan()
    plan = mixture.plan(*mixture.tight)
    assert plan["fits"] and plan["mapped_bytes"] + plan["weight_bytes"] == mixture.plan()["weight_bytes"]
    assert str(mixture.pack) in tovrin("inspect", mixture.path, *FLAGS, *mixture.tight).stdout
    assert mixture.pack.parent == tovrin.home / ".cache/tovrin/packs" and not mixture.pack.parent.exists()

    for _ in range(2):
        (line,) = mixture.check().splitlines()
        assert "does not fit" in line and str(mixture.pack) in line
    assert "experts left on disk" in tovrin.error(*mixture.command, "--memory", 1)


def test_a_damaged_or_stale_pack_is_written_again(mixture, write_twin):
    mixture.check()
    sound = mixture.pack.read_bytes()
    middle = len(sound) // 2
    mixture.pack.write_bytes(sound[:middle] + bytes([sound[middle] ^ 1]) + sound[middle + 1 :])
    assert "damaged" in mixture.check()
    assert mixture.pack.read_bytes() == sound

    write_twin(seed=1)
    assert "out of date" in mixture.check()
    assert mixture.files() == [mixture.pack]


def test_each_conversion_has_its_own_pack(tovrin, write_twin):
    path = write_twin(format="F16")
    mixtures = [Mixture(tovrin, path, *flags) for flags in ([], ["--quantize", "Q8_0"])]
    for mixture in mixtures * 2:
        assert "written again" not in mixture.check()
    assert len(mixtures[0].files()) == 2


def test_list_and_rm(tovrin, mixture):
    mixture.check()
    name, *_ = tovrin("list").stdout.split()
    assert f"experts of {mixture.path})" in tovrin("list").stdout
    mixture.path.unlink()
    assert "which is gone" in tovrin("list").stdout
    assert "freeing" in tovrin("rm", name.upper()).stderr
    assert mixture.files() == [] and tovrin("list").stdout == ""
    assert "tovrin list" in tovrin.error("rm", name)


def test_removing_a_download_removes_its_pack(tovrin, write_twin):
    repository = tovrin.home / "huggingface/hub/models--org--mixture"
    snapshot = repository / "snapshots" / ("a" * 40)
    snapshot.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(snapshot.name)
    shutil.move(write_twin(), snapshot / "mixture-Q4_K_M.gguf")
    mixture = Mixture(tovrin, "org/mixture:Q4_K_M")
    mixture.check()
    tovrin("rm", "org/mixture")
    assert mixture.files() == []


def test_a_failed_write_is_an_error_and_leaves_nothing(tovrin, mixture):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    message = tovrin.error(*mixture.command, *mixture.tight, preexec_fn=limit)
    assert f"cannot write {mixture.pack}" in message and "TOVRIN_PACK_CACHE" in message
    assert mixture.files() == []

    (tovrin.install() / "tovrin-cache").touch()
    for env in ({"TOVRIN_PACK_CACHE": mixture.path}, {"HOME": None}):
        assert "TOVRIN_PACK_CACHE" in tovrin.error(*mixture.command, *mixture.tight, env=env)


def test_programs_take_turns_to_write(tovrin, mixture):
    mixture.pack.parent.mkdir(parents=True)
    with (mixture.pack.parent / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        interrupted, *others = (tovrin.start(*mixture.command, *mixture.tight, bufsize=0) for _ in range(3))
        for process in (interrupted, *others):
            assert b"does not fit" in process.stderr.readline()
        interrupted.send_signal(signal.SIGINT)
        tovrin.finish(interrupted, status=130)
        assert mixture.files() == []
    for process in others:
        assert "written again" not in tovrin.finish(process).stderr
    assert mixture.files() == [mixture.pack]


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="watches the program through /proc")
def test_a_kill_while_writing_leaves_no_pack(tovrin, write_twin):
    mixture = Mixture(tovrin, write_twin(format="F16", experts=32), "--quantize", "Q4_0")  # slow to pack

    def is_writing(pid):
        files = [link.resolve() for link in Path(f"/proc/{pid}/fd").iterdir()]
        return any(file.parent == mixture.pack.parent and file.name != ".lock" for file in files)

    with tovrin.start(*mixture.command, *mixture.tight) as process:
        while True:
            process.send_signal(signal.SIGSTOP)
            assert process.poll() is None, "it ended before it was seen writing"
            if is_writing(process.pid):
                break
            process.send_signal(signal.SIGCONT)
            time.sleep(0.001)
        process.kill()
    assert not mixture.pack.exists()
    mixture.check()
    assert mixture.files() == [mixture.pack]
