"""Access, limits, disconnects, signals, flags and loading on demand."""

import contextlib
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest
from conftest import Tovrin

from serving import Server, serving, wait_until

HELLO = [{"role": "user", "content": "Hello"}]
ENDLESS = {"prompt": "a", "ignore_eos": True}
ROOMY = ("-c", 200_000, "-np", 1)


@pytest.fixture(scope="module")
def guarded(models, tmp_path_factory):
    flags = ("--allow-host", "box.example", "--cors-origin", "https://app.example")
    tovrin = Tovrin(tmp_path_factory.mktemp("home"))
    with serving(tovrin, models / "qwen3", *flags, key="two", env={"TOVRIN_API_KEY": "one,two"}) as server:
        yield server


def test_the_key_guards_all_but_health_and_the_page(guarded):
    assert guarded.openai.models.list().data and guarded.anthropic.models.list().data
    with pytest.raises(openai.AuthenticationError):
        guarded.openai.with_options(api_key="twotwo").completions.create(model="", prompt="a")
    with pytest.raises(anthropic.AuthenticationError):
        guarded.anthropic.with_options(api_key="tw").messages.create(model="", messages=HELLO, max_tokens=1)
    statuses = [guarded.fetch(path, Authorization="").status for path in ("/metrics", "/v1/models", "/health", "/")]
    assert statuses == [401, 401, 200, 200]
    page = guarded.fetch("/", Range="bytes=0-1,99999-")
    assert b"</html>" in page.data and "default-src 'none'" in page.headers["Content-Security-Policy"]


def test_a_comment_in_a_file_of_keys_is_no_key(tovrin, models, tmp_path):
    (tmp_path / "keys").write_text("#\n# Ours\none\n#two\n")
    flags = ("--allow-host", "box.example:80", "--cors-origin", "https://app.example/")
    with serving(tovrin, models / "qwen3", "--api-key-file", tmp_path / "keys", *flags, key="one") as server:
        assert [server.fetch("/metrics", Authorization=f"Bearer {key}").status for key in ("#", "#two")] == [401] * 2
        assert server.fetch("/metrics", Host="box.example:80", Origin="https://app.example").status == 200
        assert server.fetch("/metrics", Host="host.docker.internal:8080").status == 200


def test_large_bodies_share_a_limit_and_a_slow_one_does_not_hold_up_the_end(tovrin, models):
    head = f"POST /tokenize HTTP/1.1\r\nContent-Length: {32 << 20}\r\n\r\n".encode()
    with serving(tovrin, models / "qwen3", "--drain-seconds", 0) as server, contextlib.ExitStack() as stack:
        slow = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(4)]
        for connection in slow:
            connection.sendall(head + b" " * (31 << 20))
        wait_until(lambda: server.fetch("/tokenize", b" " * (5 << 20)).status == 503)
        assert server.fetch("/tokenize", {"content": "a"}).status == 200
        server.process.terminate()

        def has_ended_despite_a_drip():
            for connection in slow:
                with contextlib.suppress(OSError):
                    connection.send(b" ")
            return server.process.poll() is not None

        wait_until(has_ended_despite_a_drip, 3)


def test_other_sites_cannot_call(guarded):
    def status(**headers):
        return guarded.fetch("/tokenize", {"content": "a"}, **headers).status

    assert [status(Host=host) for host in ("localhost:1", "[::1]:1", "10.0.0.1", "BOX.example:80")] == [200] * 4
    assert [status(Host=host) for host in ("other.example", "localhost.example", "1.2.3.4.example")] == [403] * 3
    assert [status(Origin=origin) for origin in (guarded.url, "https://app.example")] == [200] * 2
    assert [status(Origin=origin) for origin in ("null", "http://127.0.0.1:1", "https://app.example.b")] == [403] * 3
    ask = {"method": "OPTIONS", "Authorization": "", "Access_Control_Request_Headers": "authorization"}
    allowed = guarded.fetch("/v1/messages", Origin="https://app.example", **ask).headers
    assert allowed["Access-Control-Allow-Origin"] == "https://app.example"
    assert allowed["Access-Control-Allow-Headers"] == "authorization"
    assert "Access-Control-Allow-Origin" not in guarded.fetch("/v1/messages", Origin="https://b.example", **ask).headers


def test_limits_and_malformed_requests(guarded):
    def error(body, status=400, path="/v1/chat/completions", **headers):
        return guarded.json(path, body, status, **headers)["error"]["message"]

    assert "32 MiB" in error(b" " * ((32 << 20) + 1), 413)
    assert "32 MiB" in error(iter([b" " * (1 << 20)] * 33), 413)
    assert "128 levels" in error(b"[" * 100_000)
    assert "not valid JSON" in error(b'{"a": "\xff"}')
    assert "expected an object" in error([])
    assert "body of JSON" in error(b"x", Content_Type="multipart/form-data; boundary=a")
    assert "takes POST" in error(None, 405)
    assert "no endpoint" in error({}, 404, "/v1/embeddings")
    assert "no endpoint" in error(None, 404, "/../config.json" + "a" * 7000)
    assert "no known format" in error({"messages": HELLO, "tools": [{"function": {"name": "f"}}]})
    # curl -d calls its body a form.
    form = {"Content_Type": "application/x-www-form-urlencoded"}
    assert len(guarded.json("/tokenize", {"content": "x" * 10_000}, **form)["tokens"]) == 10_000


def test_a_disconnect_frees_its_work_in_every_phase_and_the_queue_has_a_limit(tovrin, models):
    with serving(tovrin, models / "qwen3", *ROOMY, "--max-queue", 1) as server:

        def wait_for(name, value):
            wait_until(lambda: server.metric(name) == value, 20)

        for stream in (False, True):
            for phase, prompt in (("generated", "a"), ("processed", [int(stream)] * 190_000)):
                before = server.metric(f"{phase}_tokens_total")
                with server.send("/v1/completions", ENDLESS | {"prompt": prompt, "stream": stream}):
                    wait_until(lambda phase=phase, before=before: server.metric(f"{phase}_tokens_total") > before)
                    with server.send("/v1/completions", ENDLESS | {"stream": stream}):
                        wait_for("requests_waiting", 1)
                        assert server.fetch("/v1/completions", ENDLESS).status == 503
                    wait_for("requests_waiting", 0)
                    assert server.metric("requests_running") == 1
                wait_for("requests_running", 0)
        wait_until(lambda: server.metric("replies_total", 'reason="cancelled"') == 8, 20)
        assert server.metric("processed_tokens_total") < 190_000


def test_sigterm_lets_replies_finish(tovrin, models):
    with serving(tovrin, models / "qwen3", *ROOMY) as server:
        with server.send("/v1/completions", ENDLESS):
            wait_until(lambda: server.metric("requests_running") == 1)
            queued = server.openai.chat.completions.create(model="", messages=HELLO, max_tokens=2, seed=1, stream=True)
            server.process.terminate()
            wait_until(lambda: server.fetch("/health").status == 503)
            assert server.fetch("/v1/completions", ENDLESS).status == 503
        assert list(queued)[-1].choices[0].finish_reason == "length"
        assert server.process.wait(20) == 0


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_replies_that_outlast_the_server_end_with_an_error(tovrin, models, number, status):
    with serving(tovrin, models / "qwen3", *ROOMY, "--drain-seconds", 0, status=status) as server:
        fields = {"model": "", "messages": HELLO, "stream": True, "extra_body": {"ignore_eos": True}}
        chunks = server.openai.chat.completions.create(**fields)
        events = server.anthropic.messages.create(**fields, max_tokens=100_000)
        server.process.send_signal(number)
        with pytest.raises(openai.APIError, match="shutting down"):
            list(chunks)
        with pytest.raises(anthropic.APIStatusError, match="shutting down"):
            list(events)
        server.process.wait(20)


def test_llama_servers_flags_and_runs(tovrin, models):
    flags = ("--jinja", "-fa", "on", "-fa", "-np", 2, "-a", "tiny", "--no-webui", "--api-key", "k", "-v")
    sampling = ("-n", 5, "--temp", 0, "--speculate", "off")
    with serving(tovrin, "-hf", models / "qwen3", *flags, *sampling, key="k") as server:
        reply = server.openai.chat.completions.create(model="", messages=HELLO).choices[0].message.content
        assert reply + "\n" == tovrin("run", models / "qwen3", "-p", "Hello", *sampling).stdout
        assert server.fetch("/").status == 404
        assert "in use" in tovrin.error("serve", models / "qwen3", "--port", server.port)
    assert server.stderr.count("not needed") == 1
    assert "2 at a time" in server.stderr and "reply: 5 tokens" in server.stderr
    assert "empty" in tovrin.error("serve", "--api-key", "", status=2)
    assert "missing.gguf" in tovrin.error("serve", "./missing.gguf", "--port", 0)


def test_without_a_model_it_loads_those_in_the_cache(tovrin, models, hub_cache):
    for name in ("broken", "llama", "qwen3"):
        snapshot = hub_cache / f"models--org--{name}" / "snapshots" / ("a" * 40)
        shutil.copytree(models / name.replace("broken", "llama"), snapshot)
    (hub_cache / "models--org--broken" / "snapshots" / ("a" * 40) / "model.safetensors").write_text("cut")
    with serving(tovrin, "--idle-seconds", 1) as server:

        def loaded():
            return {model.id: model.loaded for model in server.openai.models.list()}

        def ask(name):
            answer = server.openai.completions.create(model=name, prompt="a", max_tokens=8, temperature=0)
            return answer.model, answer.choices[0].text

        assert loaded() == {"org/broken": False, "org/llama": False, "org/qwen3": False}
        for name in (str(models / "qwen3"), "org/absent"):
            with pytest.raises(openai.NotFoundError):
                ask(name)
        with pytest.raises(openai.InternalServerError, match="cannot be loaded"):
            ask("org/broken")
        names = ["org/llama", "org/qwen3"]
        expected = [ask(name) for name in names]
        assert [model for model, _ in expected] == names and expected[0][1] != expected[1][1]
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(ask, names * 2)) == expected * 2
        wait_until(lambda: not any(loaded().values()))
        assert ask("ORG/qwen3") == expected[1]
    assert "which was idle" in server.stderr


def test_it_can_end_with_its_parent(tovrin, models):
    process = tovrin.start("serve", models / "qwen3", "--port", 0, "--end-with-input")
    server = Server(process, None)
    process.stdin.write(b"What it reads means nothing.\n")
    process.stdin.flush()
    assert server.fetch("/health").status == 200
    tovrin.finish(process)
