"""Whether a guess is made depends on timing, so these only check that nothing else does."""

import pytest

SAMPLING = ("-p", "Hello", "-n", 60, "--seed", 1, "--allow-loops")


@pytest.mark.parametrize(
    ("model", "flags"),
    [("qwen35moe", []), ("qwen35moe.gguf", ["--speculate", "ngram"]), ("qwen3", ["-md", "qwen3.gguf"])],
)
def test_the_reply_is_the_one_without_speculation(tovrin, models, model, flags):
    result = tovrin("run", model, *SAMPLING, *flags, cwd=models)
    assert result.stdout == tovrin("run", models / model, *SAMPLING, "--speculate", "off").stdout
    assert "draft" not in result.stderr and "prediction block" not in result.stderr


def test_a_draft_model_that_cannot_help_is_refused(tovrin, models):
    command = ["run", models / "qwen3", *SAMPLING, "-md"]
    assert "tokens differ" in tovrin.error(*command, models / "gemma3")
    assert "missing.gguf" in tovrin.error(*command, "./missing.gguf")
    assert "nothing to do" in tovrin.error(*command, models / "qwen3", "--speculate", "off", status=2)
