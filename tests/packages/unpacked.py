"""What `./dev package` left in dist/, unpacked elsewhere and run with nothing of the development environment."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MODELS = ROOT / "tests/data/models"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Package:
    """`package("run", ...)` runs its program, and returns standard output."""

    def __init__(self, pattern, folder, launcher=(), **variables):
        [archive] = (ROOT / "dist").glob(pattern)
        shutil.unpack_archive(archive, folder / "déballé 模型")
        [self.folder] = (folder / "déballé 模型").iterdir()
        self.command = [*launcher, *self.folder.glob("bin/tovrin*")]
        self.home = folder
        kept = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(("SSL_", "HF_ENDPOINT")) or "proxy" in name.lower()
        }
        self.env = kept | {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8", "HOME": str(folder)} | variables

    def start(self, *arguments, env=None, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(
            [*self.command, *map(str, arguments)], env=self.env | (env or {}), cwd=self.home, **pipes | options
        )

    def __call__(self, *arguments, input="", status=0, **options):
        with self.start(*arguments, **options) as process:
            try:
                output, messages = process.communicate(input.encode(), timeout=900)
            finally:
                process.kill()
        assert process.returncode == status, messages.decode()
        return (messages if status else output).decode()
