import json
import shutil

import numpy as np
import pytest
from hub_mock import NAME
from seeing import CHAT, IMAGES, VISION
from test_chat import Terminal
from twins import rms

ASK = ["-p", "the sea", "--temp", 0, "-n", 16]
MMPROJ = VISION / "gguf/mmproj-model-f16.gguf"
IDS = json.dumps(CHAT["ids"])


@pytest.fixture
def answer(tovrin):
    return tovrin("run", VISION / "folder", *ASK, *IMAGES).stdout


@pytest.fixture
def alone(tmp_path):
    return shutil.copy(VISION / "gguf/model.gguf", tmp_path)


@pytest.mark.parametrize("flags", [["--device", "reference"], ["--cpu-isa", "portable"], [], ["-b", 3]])
@pytest.mark.parametrize("name", ["folder", "gguf/model.gguf"])
def test_logits_match_transformers(tovrin, tmp_path, name, flags):
    tovrin("logits", VISION / name, "--tokens", IDS, *IMAGES, "-o", tmp_path / "out.npy", *flags)
    logits, exact, rounded = (
        np.load(tmp_path / "out.npy")[::4],
        *(np.load(VISION / f"{n}.npy") for n in ("logits", "fp16kv")),
    )
    assert rms(logits - exact) < 1.5 * rms(rounded - exact)  # The yardstick is that of test_logits.py.
    assert rms(logits - rounded) < 0.5 * rms(rounded - exact)


def test_images_and_their_places_must_agree(tovrin, tmp_path):
    command = ["logits", VISION / "folder", "-o", tmp_path / "out.npy", "--tokens"]
    assert "more images" in tovrin.error(*command, IDS, *IMAGES[:2])
    assert "a run of 81 tokens of the id 8, and has 2" in tovrin.error(*command, "2,8,8,7", *IMAGES[:2])


def test_an_encoder_is_found_beside_its_model_or_named(tovrin, answer, alone, tmp_path):
    assert tovrin("run", VISION / "folder", *ASK, *IMAGES[2:], *IMAGES[:2]).stdout != answer
    assert "--mmproj" in tovrin.error("run", alone, *ASK, *IMAGES)
    assert tovrin("run", alone, *ASK, *IMAGES, "--mmproj", MMPROJ).stdout == answer
    (tmp_path / "mmproj-a.gguf").write_bytes(MMPROJ.read_bytes()[:-99])
    assert "mmproj-a.gguf" in tovrin.error("run", alone, *ASK, *IMAGES)
    tovrin("run", alone, *ASK)
    shutil.copy(MMPROJ, tmp_path / "Other.MMPROJ.gguf")
    assert tovrin("run", alone, *ASK, *IMAGES).stdout == answer


def test_an_early_mmproj_has_its_feed_forward_names_swapped(tovrin, answer, alone, tmp_path):
    file = MMPROJ.read_bytes()

    def entry(name):
        return len(name).to_bytes(8, "little") + name.encode()

    for name in (f"v.blk.{layer}.ffn_%s.{kind}" for layer in "01" for kind in ("weight", "bias")):
        up, down = entry(name % "up"), entry(name % "down")
        file = down.join(part.replace(down, up) for part in file.split(up))
    (tmp_path / "mmproj.gguf").write_bytes(file)
    assert file != MMPROJ.read_bytes() and tovrin("run", alone, *ASK, *IMAGES).stdout == answer


def test_an_encoder_is_downloaded_only_for_images(tovrin, hub, answer):
    files = {"m-F16.gguf": (VISION / "gguf/model.gguf").read_bytes(), "mmproj-f16.gguf": MMPROJ.read_bytes()}
    hub.add(NAME, files | {"mmproj-Q8_0.gguf": b"other"})
    tovrin("run", NAME, *ASK)
    assert hub.downloads() == ["m-F16.gguf"]
    assert tovrin("run", NAME, *ASK, *IMAGES).stdout == answer
    assert tovrin("run", NAME, *ASK, *IMAGES, env={"HF_HUB_OFFLINE": 1}).stdout == answer


def test_an_encoder_in_another_snapshot_is_found_mended_and_removed(tovrin, hub, answer):
    files = {"m-F16.gguf": (VISION / "gguf/model.gguf").read_bytes(), "mmproj-f16.gguf": MMPROJ.read_bytes()}
    hub.add(NAME, files)
    tovrin("run", NAME, *ASK)
    hub.add(NAME, files | {"README.md": b"new"})
    tovrin("run", NAME, *ASK, *IMAGES)
    chat = Terminal(tovrin, NAME)
    try:
        chat.enter(f"/image {VISION / 'wide.png'}\r")
        chat.expect("next message")
    finally:
        chat.process.kill()
    next(tovrin.home.rglob("mmproj-f16.gguf")).write_bytes(MMPROJ.read_bytes()[:-99])
    tovrin("pull", NAME)
    assert tovrin("run", NAME, *ASK, *IMAGES).stdout == answer
    tovrin("rm", f"{NAME}:F16")
    assert not list(tovrin.home.rglob("*.gguf"))


def test_another_models_encoder_comes_last(tovrin, alone, tmp_path):
    model = shutil.move(alone, tmp_path / "gemma-3-4b-it-Q4_K_M.gguf")
    for name in ("medgemma-4b-it-f16", "model-f16", "other-f16"):
        (tmp_path / f"mmproj-{name}.gguf").write_bytes(b"")
    assert "mmproj-model-f16.gguf" in tovrin.error("run", model, *ASK, *IMAGES)


def test_a_chat_outlives_its_encoder(tovrin):
    chat = Terminal(tovrin, VISION / "gguf", *ASK[2:], "--memory", 2, *IMAGES[:2])
    try:
        chat.enter("what\r")
        chat.expect("the image encoder needs")
        chat.expect("nor its images")
        chat.say("hello")
        chat.leave()
    finally:
        chat.process.kill()


def test_refusals_name_their_cause(tovrin, models):
    def refusal(model, *flags):
        return tovrin.error("run", model, *ASK, *flags)

    assert "this is a llama model" in refusal(models / "llama", *IMAGES)
    assert "20 wide, and this one is 34" in refusal(models / "gemma3", *IMAGES, "--mmproj", MMPROJ)
    assert "not an image encoder" in refusal(VISION / "folder", *IMAGES, "--mmproj", models / "gemma3.gguf")
    assert "visual.mnn" in refusal(models.parent / "mnn/gemma3-3.6.1", *IMAGES)
    assert "chat.json: an image must be a JPEG" in refusal(VISION / "folder", "--image", VISION / "chat.json")
    assert "the context holds 128" in refusal(VISION / "folder", *IMAGES, "-c", 128)


def test_a_chat_looks_at_each_image_once(tovrin, answer, tmp_path):
    shutil.copy(VISION / "tall.jpg", tovrin.home / "My Photo.JPG")
    chat = Terminal(tovrin, VISION / "folder", *ASK[2:], *IMAGES[:2])
    try:
        chat.enter("/image nowhere.png\r")
        chat.expect("nowhere.png: ")
        chat.enter("/image '~/My Photo.JPG'\r")
        chat.expect("next message")
        reply, _, first = chat.say("the sea")
        assert answer in reply and reply.count("image: ") == 2
        chat.enter(f"/image {VISION / 'wide.png'}\r")
        reply, reused, _ = chat.say("and this?")
        assert reused > first - 10 and "image: " not in reply
        chat.leave()
    finally:
        chat.process.kill()
