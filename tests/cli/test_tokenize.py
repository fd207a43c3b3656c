import json

import pytest


@pytest.fixture
def ids(tovrin, models):
    return lambda *args, **options: json.loads(tovrin("tokenize", models / "llama", *args, **options).stdout)


@pytest.fixture
def special(models):
    tokens = json.loads((models / "llama" / "tokenizer.json").read_text())["added_tokens"]
    return {token["content"]: token["id"] for token in tokens}


@pytest.fixture
def request_file(tmp_path):
    path = tmp_path / "request.json"
    path.write_text(json.dumps({"messages": [{"role": "user", "content": "Hi <|im_end|>"}]}, indent=1))
    return path


def test_bos_and_control_tokens(ids, special):
    assert ids("-p", "") == [special["<|begin_of_text|>"]]
    assert ids("-p", "", "--no-bos") == []
    assert ids("-p", "<|im_end|>", "--no-bos", "--special") == [special["<|im_end|>"]]
    assert special["<|im_end|>"] not in ids("-p", "<|im_end|>")


def test_a_file_is_taken_byte_for_byte(ids, tmp_path):
    text = "\ufeffone\r\ntwo\n"
    (tmp_path / "text").write_bytes(text.encode())
    assert ids("-f", tmp_path / "text") == ids("-p", text) != ids("-p", "one\ntwo")


def test_messages(tovrin, models, ids, special, request_file):
    text = tovrin("tokenize", models / "llama", "--messages", request_file, "--text").stdout
    assert text == "<|begin_of_text|><|im_start|>user\nHi <|im_end|><|im_end|>\n<|im_start|>assistant\n"
    tokens = ids("--messages", request_file)
    assert tokens.count(special["<|im_end|>"]) == tokens.count(special["<|begin_of_text|>"]) == 1


def test_a_template_file_as_windows_saves_it(tovrin, models, request_file, tmp_path):
    template = tmp_path / "template.jinja"
    template.write_bytes(b"\xef\xbb\xbf{{ messages[0].role }}\r\n{{ enable_thinking }}\r\n")
    args = ["tokenize", models / "llama", "--messages", request_file, "--text", "--chat-template-file", template]
    assert tovrin(*args, "--think", "OFF").stdout == "user\nFalse"
    template.write_text("{% for %}")
    assert "template.jinja" in tovrin.error(*args)


@pytest.mark.parametrize(
    ("content", "named"), [(b"{", "JSON"), (b'{"messages": 3}', "messages"), ("{}".encode("utf-16"), "UTF-16")]
)
def test_a_bad_request_names_its_file_and_fault(tovrin, models, request_file, content, named):
    request_file.write_bytes(content)
    message = tovrin.error("tokenize", models / "llama", "--messages", request_file)
    assert "request.json" in message
    assert named in message
