"""Downloads, against a hub on loopback."""

import json
import os
import shutil
import signal
import subprocess
import threading

import pytest
from hub_mock import HASH, NAME, WEIGHTS, Hub, blob_name, ggufs, pull, read_files


def drop_after(count):
    return lambda handler, data: handler.send_file(data, send_only=count)


def leave_partial(repo_folder, data):
    (repo_folder / "blobs").mkdir(parents=True)
    (repo_folder / "blobs" / f"{HASH}.incomplete").write_bytes(data)


# What is downloaded


@pytest.mark.parametrize("family", ["llama", "qwen3"], ids=["whole", "sharded"])
def test_a_folder_gets_only_what_it_needs_in_the_standard_layout(tovrin, hub, repo_folder, models, family):
    needed = read_files(models / family) | {"additional_chat_templates/tool use.jinja": b""}
    extras = ["README.md", "pytorch_model.bin", "onnx/config.json", "consolidated.safetensors", "m-Q4_0.gguf"]
    commit = hub.add(NAME, dict.fromkeys(extras, b"extra") | needed).commit
    snapshot = pull(tovrin)
    assert snapshot == repo_folder / "snapshots" / commit
    assert read_files(snapshot) == needed
    assert (repo_folder / "refs/main").read_text() == commit
    assert os.readlink(snapshot / "config.json") == "../../blobs/" + blob_name("config.json", needed["config.json"])
    assert read_files(repo_folder / "blobs") == {blob_name(path, data): data for path, data in needed.items()}


def test_whole_weights_win_over_a_stale_index(tovrin, hub, models):
    needed = read_files(models / "llama")
    hub.add(NAME, needed | {"model.safetensors.index.json": b'{"weight_map": {"w": "gone.safetensors"}}'})
    assert read_files(pull(tovrin)) == needed


def test_tokenize_fetches_no_weights_and_inspect_adds_them(tovrin, hub, models):
    hub.add(NAME, read_files(models / "qwen3"))
    assert tovrin("tokenize", NAME, "-p", "Hi").stdout == tovrin("tokenize", models / "qwen3", "-p", "Hi").stdout
    assert not [path for path in hub.downloads() if "safetensors" in path]
    assert "HF_HUB_OFFLINE" in tovrin.error("inspect", NAME, env={"HF_HUB_OFFLINE": "1"})
    tovrin("inspect", NAME)
    assert sorted(hub.downloads()) == sorted(read_files(models / "qwen3"))


def test_a_quant_brings_all_its_shards_and_nothing_else(tovrin, hub):
    shards = ggufs("Q6_K/m-Q6_K-00001-of-00002", "Q6_K/m-Q6_K-00002-of-00002")
    hub.add(NAME, ggufs("m-Q6_K_L", "mmproj-m-Q6_K", "m-Q4_K_M") | shards)
    first = pull(tovrin, NAME + ":q6_k")
    assert first.name == "m-Q6_K-00001-of-00002.gguf"
    assert read_files(first.parents[1]) == shards


@pytest.mark.parametrize(
    ("files", "suffix", "message"),
    [
        (ggufs("m-Q4_K_M", "m-Q8_0", "mmproj-F16"), ":Q4_K", "no Q4_K, only Q4_K_M, Q8_0"),
        (ggufs("m-IQ2_XS", "m-Q5_K_M"), "", "IQ2_XS, Q5_K_M"),
        (ggufs("m-Q4_0-00001-of-00002"), "", "1 of the 2 shards"),
        ({"README.md": b"Hi"}, "", "neither a GGUF model nor"),
        ({"config.json": b"{}", "model.safetensors": b"1"}, ":Q4_0", "--quantize"),
        ({"config.json": b"{}", "model.safetensors": b"1"}, "", "tokenizer.json"),
    ],
)
def test_a_repository_without_the_model_says_what_it_has(tovrin, hub, repo_folder, files, suffix, message):
    hub.add(NAME, files)
    assert message in tovrin.error("pull", NAME + suffix)
    assert not hub.downloads()
    assert not repo_folder.exists()


@pytest.mark.parametrize("command", ["pull", "inspect"])
def test_an_unsupported_model_is_refused_before_its_weights(tovrin, hub, models, command):
    hub.add(NAME, read_files(models / "llama") | {"config.json": b'{"model_type": "phi3"}'})
    assert '"phi3" is not supported' in tovrin.error(command, NAME)
    assert hub.downloads() == ["config.json"]


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("https://huggingface.co/org/model", NAME),
        ("hf.co/org/model/tree/main?x=1", NAME),
        ("https://huggingface.co/org/model/resolve/main/m-Q4_0.gguf?download=true", NAME + ":m-Q4_0"),
    ],
)
def test_a_web_address_gets_the_name_to_use(tovrin, hub, address, name):
    for command in ("pull", "inspect"):
        assert tovrin.error(command, address).endswith(f"Name the model as {name}")
    assert not hub.requests


def test_a_renamed_repository_is_followed(tovrin, hub, repository):
    hub.renamed["org/old"] = NAME
    assert pull(tovrin, "org/old").read_bytes() == WEIGHTS


@pytest.mark.parametrize("name", ["m.gguf", "models/m.GGUF", "./org/model", "a/b/c", "/no/such", "~/m", "here/typo"])
def test_a_mistyped_path_is_not_sent_to_the_hub(tovrin, hub, tmp_path, name):
    (tmp_path / "here").mkdir()
    assert "no such file" in tovrin.error("inspect", name, cwd=tmp_path)
    assert not hub.requests


def test_an_existing_path_wins(tovrin, hub, tmp_path, models):
    shutil.copytree(models / "llama", tmp_path / NAME)
    tovrin("inspect", NAME, cwd=tmp_path)
    assert not hub.requests


# Tokens and certificates


@pytest.mark.parametrize("masks_hashes", [False, True])
def test_a_gated_model_says_how_to_get_in(tovrin, hub, masks_hashes):
    hub.add(NAME, {"m.gguf": WEIGHTS}, token="hf_right", masks_hashes=masks_hashes)
    for token in (None, "hf_wrong"):
        message = tovrin.error("pull", NAME, env={"HF_TOKEN": token})
        assert f"gated. Accept its terms at {hub.url}/{NAME}" in message
        assert "HF_TOKEN" in message
        assert "hf_wrong" not in message


@pytest.mark.parametrize("stored", [None, b"hf_right", b"\xef\xbb\xbfhf_right \r\n\r\n"])
def test_the_token_goes_to_the_hub_and_nowhere_else(tovrin, hub, hub_cache, stored):
    hub.add(NAME, {"m.gguf": WEIGHTS}, token="hf_right")
    hub_cache.mkdir(parents=True)
    (hub_cache.parent / "token").write_bytes(stored or b"hf_overridden")
    pull(tovrin, env={"HF_TOKEN": None if stored else "hf_right"})
    sent = {(request.origin, request.authorization) for request in hub.requests}
    assert sent == {(hub.url, "Bearer hf_right"), (hub.cdn.url, None)}


def test_the_token_does_not_follow_a_page_link_to_another_origin(tovrin, hub, repository):
    link = f"<{hub.cdn.url}/api/models/{NAME}/tree/main>; rel=next"
    hub.hub_faults = [
        lambda handler: handler.reply(200, json.dumps({"sha": repository.commit}).encode()),
        lambda handler: handler.reply(200, b"[]", {"Link": link}),
    ]
    pull(tovrin, env={"HF_TOKEN": "hf_secret"})
    assert {request.authorization for request in hub.requests if request.origin == hub.cdn.url} == {None}


def test_a_token_cannot_add_headers(tovrin, hub):
    assert "HF_TOKEN" in tovrin.error("pull", NAME, env={"HF_TOKEN": "a\r\nRange: b"})
    assert not hub.requests


def test_certificates_are_checked_and_encryption_is_kept(tovrin, hub, tmp_path):
    pem = tmp_path / "server.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=mock"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", tmp_path / "key", "-out", pem]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    pem.write_bytes(pem.read_bytes() + (tmp_path / "key").read_bytes())
    with Hub(pem) as secure:
        secure.add(NAME, {"m.gguf": WEIGHTS})
        tovrin.env["HF_ENDPOINT"] = secure.url
        assert "certificate" in tovrin.error("pull", NAME)
        assert not secure.requests
        for variable in ("SSL_CERT_FILE", "CURL_CA_BUNDLE"):
            assert pull(tovrin, env={variable: pem}).read_bytes() == WEIGHTS
        secure.hub_faults = [lambda handler: handler.reply(302, headers={"Location": hub.url})]
        assert "without encryption" in tovrin.error("pull", NAME, env={"SSL_CERT_FILE": pem})
    assert not hub.requests


# Failing networks


def test_dropped_connections_resume(tovrin, hub, repository):
    hub.file_faults = [drop_after(30_000), drop_after(1)]
    assert pull(tovrin).read_bytes() == WEIGHTS
    assert hub.ranges() == [None, "bytes=30000-", "bytes=30001-"]


def test_a_stalled_connection_is_tried_again(tovrin, hub, repository):
    hub.file_faults = [lambda handler, data: (handler.send_file(data, send_only=500), hub.closing.wait())]
    assert pull(tovrin, env={"HF_HUB_DOWNLOAD_TIMEOUT": 1}).read_bytes() == WEIGHTS
    assert hub.ranges()[-1] == "bytes=500-"


def test_ctrl_c_leaves_no_model_and_the_next_run_resumes(tovrin, hub, repo_folder, models):
    files = read_files(models / "llama")
    hub.add(NAME, files)
    hub.file_faults = [drop_after(500)]
    stalled = threading.Event()
    hub.file_faults.append(lambda handler, data: (stalled.set(), hub.closing.wait()))
    process = tovrin.start("pull", NAME)
    assert stalled.wait(60)
    process.send_signal(signal.SIGINT)
    tovrin.finish(process, status=130)
    assert not read_files(repo_folder / "snapshots")
    assert NAME in tovrin("list").stdout
    assert read_files(pull(tovrin)) == files
    assert hub.ranges() == [None, "bytes=500-", "bytes=500-"]


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda handler, data: handler.reply(200, data), id="range ignored"),
        pytest.param(lambda handler, data: handler.reply(206, data, {"Content-Range": "bytes 0-"}), id="wrong range"),
        pytest.param(lambda handler, data: handler.reply(416), id="range refused"),
        pytest.param(lambda handler, data: handler.reply(200, data[:10]), id="short"),
        pytest.param(lambda handler, data: handler.reply(403, b"Expired"), id="signature expired"),
        pytest.param(lambda handler, data: handler.reply(503, b"Busy"), id="busy"),
    ],
)
def test_resuming_from_an_awkward_server(tovrin, hub, repository, repo_folder, fault):
    leave_partial(repo_folder, WEIGHTS[:1000])
    hub.file_faults = [fault]
    assert pull(tovrin).read_bytes() == WEIGHTS
    assert len(hub.ranges()) <= 2


@pytest.mark.parametrize("partial", [b"wrong", WEIGHTS + b"more", WEIGHTS], ids=["damaged", "too long", "whole"])
def test_whatever_an_earlier_run_left(tovrin, repository, repo_folder, partial):
    leave_partial(repo_folder, partial)
    pull(tovrin)
    assert read_files(repo_folder / "blobs") == {HASH: WEIGHTS}


@pytest.mark.parametrize(("body", "message"), [(WEIGHTS[::-1], HASH), (WEIGHTS * 2, "more than")], ids=["hash", "size"])
def test_wrong_bytes_never_enter_the_cache(tovrin, hub, repository, repo_folder, body, message):
    hub.file_faults = [lambda handler, data: handler.reply(200, body)]
    assert message in tovrin.error("pull", NAME)
    assert not any(read_files(repo_folder).values())


def test_small_files_are_checked_too(tovrin, hub, models):
    hub.add(NAME, read_files(models / "llama"), claimed_entries={"config.json": {"oid": "1" * 40}})
    assert "config.json arrived damaged" in tovrin.error("pull", NAME)


def test_a_busy_hub_is_asked_again_but_not_for_ever(tovrin, hub, repository):
    hub.hub_faults = [lambda handler: handler.reply(429), lambda handler: handler.reply(200, b"{}", send_only=1)]
    pull(tovrin)
    hub.hub_faults = [lambda handler: handler.reply(502)] * 10
    assert "HTTP 502" in tovrin.error("pull", NAME)
    assert len(hub.hub_faults) == 6


@pytest.mark.parametrize(
    ("status", "body", "headers", "message"),
    [
        (200, b"<html>Sign in to the Wi-Fi", {}, "<html>Sign in"),
        (200, b"[" * 100_000, {}, "expected the hub's description"),
        (429, b"", {"Retry-After": 300}, "again in 300 s"),
        (401, b"", {"X-Error-Message": "Invalid credentials in Authorization header"}, "refused the token"),
        (403, b"", {"X-Error-Message": "\x1b[2Jno"}, "?[2Jno"),
        (404, b"", {"X-Error-Code": "RevisionNotFound"}, "no main branch"),
        (302, b"", {"Location": "/again"}, "redirected more than"),
        (302, b"", {"Location": "file:///no-hub"}, "http://"),
    ],
    ids=["portal", "deep", "rate limit", "bad token", "escape", "no main", "loop", "scheme"],
)
def test_answers_that_end_in_an_error(tovrin, hub, status, body, headers, message):
    hub.hub_faults = [lambda handler: handler.reply(status, body, headers)] * 30
    assert message in tovrin.error("pull", NAME, env={"HF_TOKEN": "hf_token"})


@pytest.mark.parametrize("token", [None, "hf_token"])
def test_a_missing_repository(tovrin, hub, token):
    assert tovrin.error("pull", NAME, env={"HF_TOKEN": token}).startswith(f"{NAME}: not found")


def test_a_model_larger_than_the_disk_is_refused_at_once(tovrin, hub, repository):
    repository.claimed_entries = {"m-Q4_0.gguf": {"lfs": {"oid": HASH, "size": 1 << 60}}}
    assert "1.0 EiB of disk space" in tovrin.error("pull", NAME)
    assert not hub.downloads()


# Names that would leave the cache


def test_names_from_the_server_stay_in_the_cache(tovrin, hub, tmp_path):
    upward = "../../../../../out"
    index = json.dumps({"weight_map": {"w": upward}}).encode()
    sharded = {"config.json": b"{}", "tokenizer.json": b"{}", "model.safetensors.index.json": index, upward: b"x"}
    for message, files, options in [
        ("neither", ggufs(upward, f"{tmp_path}/out", "a\\..\\out"), {}),
        ("commit", ggufs("m"), {"claimed_commit": upward.rjust(40, "/")}),
        ("hash", ggufs("m"), {"claimed_entries": {"m.gguf": {"lfs": {"oid": upward.rjust(64, "/"), "size": 1}}}}),
        ("size", ggufs("m"), {"claimed_entries": {"m.gguf": {"lfs": {"oid": HASH, "size": -1}}}}),
        ("lacks", sharded, {}),
    ]:
        hub.add(NAME, files, **options)
        assert message in tovrin.error("pull", NAME)
    assert not list(tmp_path.rglob("*out*"))
