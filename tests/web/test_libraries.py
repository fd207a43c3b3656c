"""How the build gets the page's libraries. The registry is a folder, made from the archives that the build kept."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from scripted_server import PROGRAM, ROOT

PACKAGES = ("marked", "dompurify", "@highlightjs/cdn-assets")


def test_the_users_registry_the_cache_and_the_hashes(tmp_path):
    def fetch(name):
        folder = tmp_path / name
        folder.mkdir()
        settings = {"PROJECT_SOURCE_DIR": ROOT, "PROJECT_BINARY_DIR": folder, "TOVRIN_SOURCE_CACHE": cache}
        command = ["cmake", *(f"-D{key}={value}" for key, value in settings.items())]
        command += ["-P", ROOT / "apps/web/libraries.cmake"]
        variables = os.environ | {"npm_config_registry": registry.as_uri() + "/"}
        result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        return " ".join(result.stderr.split()) if result.returncode else (folder / "vendor/licences.txt").read_text()

    cache, registry = tmp_path / "cache", tmp_path / "registry"
    kept = Path(re.search("TOVRIN_SOURCE_CACHE:.*?=(.*)", (PROGRAM.parent / "CMakeCache.txt").read_text())[1])
    assert f"Cannot download {registry.as_uri()}/marked/-/marked-" in fetch("unreachable")

    for package in PACKAGES:
        (registry / package / "-").mkdir(parents=True)
        for archive in kept.glob(f"{Path(package).name}-*.tgz"):
            shutil.copy(archive, registry / package / "-")
    licences = fetch("online")
    assert re.findall(r"^==== (\S+)", licences, re.MULTILINE) == list(PACKAGES)

    shutil.rmtree(registry)
    assert fetch("offline") == licences
    next(cache.glob("marked-*")).write_bytes(b"changed")
    assert "The SHA-256 of" in fetch("changed")
