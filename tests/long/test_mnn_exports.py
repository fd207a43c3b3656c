"""Full-size exports by MNN's own tools.

These need the MNN 3.6.1 wheel, and $MNN_EXPORTERS and $MNN_OLD_PYTHON as tests/oracles/make_mnn.py describes them.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from foreign_sources import shape, write_model, write_tokenizer
from huggingface_hub import snapshot_download
from make_mnn import exact_mnn, run_exporter
from make_models import CHATML_TEMPLATE
from tokenizer_texts import SAMPLES, random_texts
from tokenizers import Tokenizer

pytestmark = pytest.mark.skipif("MNN_EXPORTERS" not in os.environ, reason="MNN_EXPORTERS names no folder")
PROMPTS = ["What is the capital of France?", "Translate into English: 今日は雨です。"]
REPLY_TOKENS = 16


def run(version: str, script: str, *arguments) -> None:
    run_exporter(Path(os.environ["MNN_EXPORTERS"]), Path(os.environ["MNN_OLD_PYTHON"]), version, script, *arguments)


# With a block of 128, MNN misreads the tied embedding. It is told the real block, and Tovrin is not.
@pytest.mark.parametrize(
    ("version", "flags"),
    [("3.6.1", ""), ("3.6.1", "--quant_block 128"), ("3.2.0", ""), ("2.9.6", "--quant_bit 8 --quant_block 0")],
)
def test_smollm2_replies_as_in_mnns_exact_mode(tovrin, tmp_path, version, flags):
    name, files = "HuggingFaceTB/SmolLM2-135M-Instruct", ["*.json", "*.safetensors", "merges.txt"]
    source, folder = Path(snapshot_download(name, allow_patterns=files)), tmp_path / "export"
    run(version, "llmexport.py", "--path", source, "--export", "mnn", "--dst_path", folder, *flags.split())

    oracle = Tokenizer.from_file(str(source / "tokenizer.json"))
    text = "".join(SAMPLES + random_texts(5000, []))
    ids = tovrin("tokenize", folder, "--special", "-f", "/dev/stdin", input=text).stdout
    assert json.loads(ids) == oracle.encode(text).ids

    (tmp_path / "prompt.txt").write_text("\n".join(PROMPTS))
    command = ["run", folder / "config.json", tmp_path / "prompt.txt", REPLY_TOKENS, "--device", "reference"]
    lines = tovrin(*command, "--temp", 0, "--repeat-penalty", 1, "-o", "jsonl").stdout.splitlines()

    facts = json.loads((folder / "llm_config.json").read_text())
    if "128" in flags:
        facts["tie_embeddings"]["quant_block"] = 64
    if version == "2.9.6":  # which knew no template for this model
        facts["jinja"] = {"chat_template": CHATML_TEMPLATE}
    (folder / "llm_config.json").write_text(json.dumps(facts))
    peer = exact_mnn(folder)
    for prompt, line in zip(PROMPTS, lines, strict=True):
        peer.reset()
        peer.generate_init()
        reply = peer._c_obj.generate(oracle.encode(peer.apply_chat_template(prompt)).ids, REPLY_TOKENS)
        print(repr(json.loads(line)["reply"]))
        assert json.loads(line)["reply"].rstrip("\ufffd") == oracle.decode(reply).rstrip("\ufffd")


def test_the_reported_gemma_at_full_size(tovrin, our_logits, tmp_path):
    """gguf2mnn.py takes every size from the GGUF file, so a narrow export can be its skeleton."""
    twin, source, folder = tmp_path / "twin.gguf", tmp_path / "gemma-3-1b-it", tmp_path / "export"
    script = Path(__file__).parents[2] / "tools/twin.py"
    subprocess.run([sys.executable, script, "gemma-3-4b", twin, "--head-format", "F16"], check=True)
    source.mkdir()
    write_tokenizer("gemma", source)
    write_model(shape("gemma3_text", 34, 64, 64, 8, 4, 256, rope_theta=1e6, rms_norm_eps=1e-6), source)
    run("3.2.0", "llmexport.py", "--path", source, "--export", "mnn", "--dst_path", folder)
    run("3.2.0", "gguf2mnn.py", "--gguf", twin, "--mnn_dir", folder)
    assert (folder / "llm.mnn.weight").stat().st_size > 3 << 30

    model, stated = (json.loads(tovrin("inspect", path, "--json").stdout) for path in (folder, twin))
    assert model["settings"] == stated["settings"]
    tokens = [2, 300, 40000, 500, 262143, 700, 131072, 900]
    found, expected = (our_logits(path, tokens, "--device", "reference") for path in (folder, twin))
    assert np.linalg.norm(found - expected) < 0.003 * np.linalg.norm(expected)  # gains have six decimals
    assert np.linalg.norm(our_logits(folder, tokens) - expected) < 0.05 * np.linalg.norm(expected)
