"""Downloads of MNN repositories, against a hub on loopback. The files stand in for a model's, and cannot be run."""

import json

import pytest
from hub_mock import NAME, WEIGHTS, blob_name, ggufs, pull, read_files

OFFLINE = {"HF_HUB_OFFLINE": "1"}
TIED = [1000, 2000, 64, 4, 128]
SETTINGS = {"config.json", "llm_config.json"}
NEEDED = SETTINGS | {"llm.mnn", "llm.mnn.weight", "tokenizer.txt"}
OTHERS = [
    *("llm.mnn", "tokenizer.txt", "tokenizer.mtok", "embeddings_bf16.bin", "embeddings_int4.bin", "llm.mnn.json"),
    *("export_args.json", "visual.mnn", "visual.mnn.weight", "audio.mnn", "audio.mnn.weight", "README.md"),
]


def mnn_files(config=None, **facts):
    settings = {"config.json": config or {}, "llm_config.json": {"hidden_size": 64} | facts}
    files = {name: json.dumps(value).encode() for name, value in settings.items()}
    return files | {name: name.encode() for name in OTHERS} | {"llm.mnn.weight": WEIGHTS}


def is_resolved(tovrin, command, *flags):
    """Whether the command gets as far as opening the cached folder, without the network."""
    return "HF_HUB_OFFLINE" not in tovrin.error(command, NAME, *flags, env=OFFLINE)


@pytest.mark.parametrize(
    ("files", "embedding"),
    [
        (mnn_files(), {"embeddings_bf16.bin"}),
        (mnn_files(tie_embeddings=[]), {"embeddings_bf16.bin"}),
        (mnn_files(tie_embeddings=False), {"embeddings_bf16.bin"}),
        (mnn_files(tie_embeddings=TIED), set()),
        (mnn_files(tie_embeddings={"weight_offset": 1 << 33}), set()),
        (mnn_files({"embedding_file": "gone.bin"}, tie_embeddings=TIED), set()),
        (mnn_files({"embedding_file": "embeddings_int4.bin"}, tie_embeddings=[0, *TIED[1:]]), {"embeddings_int4.bin"}),
    ],
)
def test_only_the_text_model_is_fetched(tovrin, hub, files, embedding):
    hub.add(NAME, files)
    assert read_files(pull(tovrin)) == {name: files[name] for name in NEEDED | embedding}
    assert sorted(hub.downloads()) == sorted(NEEDED | embedding)


def test_renamed_files_are_followed_and_the_second_settings_win(tovrin, hub):
    config = {"llm_config": "facts.json", "llm_model": "./q4/m.mnn", "llm_weight": "w", "tokenizer_file": "gone"}
    renamed = {"facts.json": b'{"tokenizer_file": "t", "embedding_file": "e"}', "q4/m.mnn": b"m"}
    renamed |= {name: name.encode() for name in "wte"}
    hub.add(NAME, mnn_files(config) | renamed)
    assert set(read_files(pull(tovrin))) == {"config.json", *renamed}
    assert is_resolved(tovrin, "inspect")


def test_a_binary_tokenizer_is_taken_if_there_is_no_other(tovrin, hub):
    del hub.add(NAME, mnn_files()).files["tokenizer.txt"]
    assert (pull(tovrin) / "tokenizer.mtok").exists()


@pytest.mark.parametrize("key", ["llm_config", "llm_model", "llm_weight", "embedding_file", "tokenizer_file"])
@pytest.mark.parametrize("name", ["../../outside", "/outside"])
def test_a_name_cannot_leave_the_snapshot(tovrin, hub, repo_folder, key, name):
    hub.add(NAME, mnn_files({key: name}) | {name: b"{}"})
    assert f'{key} is "{name}", which is not a path inside' in tovrin.error("pull", NAME)
    assert set(hub.downloads()) <= SETTINGS
    assert not list((repo_folder / "snapshots").iterdir())


@pytest.mark.parametrize(
    ("files", "suffix", "message"),
    [
        (mnn_files({"llm_weight": "gone"}), "", "lacks gone, which is the llm_weight"),
        (mnn_files({"llm_model": 7}), "", "llm_model should be a file's name, but is number"),
        (mnn_files() | {"config.json": b"{"}, "", ": config.json: "),
        (mnn_files() | {"llm_config.json": b"[]"}, "", "llm_config.json: expected an object"),
        (mnn_files(), ":Q4_0", "Leave out :Q4_0"),
    ],
)
def test_a_faulty_repository_costs_no_weights(tovrin, hub, files, suffix, message):
    hub.add(NAME, files)
    assert message in tovrin.error("pull", NAME + suffix)
    assert set(hub.downloads()) <= SETTINGS


def test_gguf_is_taken_before_mnn(tovrin, hub):
    hub.add(NAME, mnn_files() | ggufs("m-Q4_0"))
    assert pull(tovrin).name == "m-Q4_0.gguf"


def test_tokenize_fetches_no_weights_and_run_adds_them(tovrin, hub):
    hub.add(NAME, mnn_files(tie_embeddings=TIED))
    tovrin.error("tokenize", NAME, "-p", "Hi")
    assert set(hub.downloads()) == NEEDED - {"llm.mnn.weight"}
    assert is_resolved(tovrin, "tokenize", "-p", "Hi")
    assert not is_resolved(tovrin, "run", "-p", "Hi")
    assert "(incomplete)" in tovrin("list").stdout

    tovrin.error("run", NAME, "-p", "Hi")
    assert sorted(hub.downloads()) == sorted(NEEDED)
    assert is_resolved(tovrin, "run", "-p", "Hi")


def test_weights_resume_and_damage_is_repaired(tovrin, hub, repo_folder):
    hub.add(NAME, mnn_files())
    (repo_folder / "blobs").mkdir(parents=True)
    (repo_folder / "blobs" / (blob_name("llm.mnn.weight", WEIGHTS) + ".incomplete")).write_bytes(WEIGHTS[:700])
    snapshot = pull(tovrin)
    assert hub.ranges() == ["bytes=700-"]

    whole = read_files(snapshot)
    (snapshot / "llm.mnn.weight").write_bytes(bytes(len(WEIGHTS)))
    (snapshot / "config.json").write_bytes(b"")
    assert "(incomplete)" in tovrin("list").stdout
    hub.requests.clear()
    assert read_files(pull(tovrin)) == whole
    assert hub.downloads() == ["config.json", "llm.mnn.weight"]


def test_list_and_rm(tovrin, hub, repo_folder):
    hub.add(NAME, mnn_files())
    snapshot = pull(tovrin)
    size = f"{sum(map(len, read_files(snapshot).values())) / 1024:.1f} KiB"
    assert tovrin("list").stdout.split() == [NAME, *size.split()]
    (snapshot / "embeddings_bf16.bin").unlink()
    assert "(incomplete)" in tovrin("list").stdout
    assert f"freeing {size}" in tovrin("rm", NAME).stderr
    assert not repo_folder.exists()
