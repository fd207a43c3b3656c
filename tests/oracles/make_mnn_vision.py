"""Writes tests/data/vision/mnn: a small visual.mnn from MNN's exporter, and transformers' embeddings of wide.png.

    make_mnn_vision.py EXPORTER OLD_PYTHON

EXPORTER is MNN 3.2.0's llmexport.py, since 3.6.1's fails on this encoder. OLD_PYTHON has that wheel and transformers
4.51. Run this as make_vision.py. MNN itself is no oracle for this file: 3.2.0 fails on a shape, and in 3.6.1 the first
tokens are up to 24% off and the last 3%, as if a patch saw only those before it.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from make_vision import DATA, TEXT, VISION, write_model
from PIL import Image
from transformers import Gemma3ForConditionalGeneration

SIDE = 27


def export(work: Path) -> Path:
    source = work / "gemma-3"
    text = TEXT | {"hidden_size": 64, "intermediate_size": 64, "head_dim": 32, "query_pre_attn_scalar": 32}
    vision = VISION | {"image_size": SIDE, "hidden_size": 64, "intermediate_size": 40, "num_attention_heads": 4}
    write_model(source, text, vision, image_tokens=9)
    settings = json.loads((source / "tokenizer_config.json").read_text())
    del settings["extra_special_tokens"]  # which transformers 4 spells otherwise
    (source / "tokenizer_config.json").write_text(json.dumps(settings | {"tokenizer_class": "PreTrainedTokenizerFast"}))
    command = [sys.argv[2], Path(__file__).resolve().with_name("mnn_tool.py"), sys.argv[1], "--path", source]
    subprocess.run([*command, "--export", "mnn", "--dst_path", work / "export"], check=True, cwd=work)
    return work / "export"


def main() -> None:
    folder = DATA / "mnn"
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        for file in export(Path(work)).glob("visual.mnn*"):
            shutil.copy(file, folder)
        model = Gemma3ForConditionalGeneration.from_pretrained(Path(work) / "gemma-3", dtype=torch.float32).model
    pixels = np.array(Image.open(DATA / "wide.png").resize((SIDE, SIDE), Image.Resampling.BILINEAR), np.float32)
    with torch.no_grad():
        patches = model.vision_tower(torch.tensor(pixels / 127.5 - 1).permute(2, 0, 1)[None]).last_hidden_state
        model.multi_modal_projector(patches).numpy().tofile(folder / "embeddings.f32")


if __name__ == "__main__":
    main()
