"""Writes tests/data/vision: a small random Gemma 3 with an image encoder, and its chat in transformers.

    make_vision.py LLAMA_CPP/convert_hf_to_gguf.py

    folder/                 the model, laid out as published
    gguf/                   the same from llama.cpp's converter, with its mmproj file
    wide.png, tall.jpg      the chat's images
    chat.json               its messages, the processor's token ids, and the greedy reply
    embeddings.f32          [images, tokens, width]
    logits.npy, fp16kv.npy  every fourth row from the first, and the same with keys and values rounded to fp16

Needs what make_models.py does, and Pillow.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import torch
from make_images import painting, turned
from make_models import run_converter, sentencepiece_tokenizer
from random_models import randomise, rounding_the_cache
from safetensors.torch import load_file, save_file
from transformers import Gemma3Config, Gemma3ForConditionalGeneration, Gemma3ImageProcessorPil, Gemma3Processor
from transformers.models.gemma3 import modeling_gemma3
from transformers.models.siglip import modeling_siglip

DATA = Path(__file__).parents[1] / "data" / "vision"
MARKERS = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>", "image_token": "<image_soft_token>"}
IMAGE_TOKENS = 81  # more than a page of the cache holds
REPLY_TOKENS = 12
TEXT = {
    "vocab_size": 305,
    "num_hidden_layers": 6,
    "hidden_size": 20,
    "intermediate_size": 13,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 8,
    "query_pre_attn_scalar": 8,
    "max_position_embeddings": 2048,
    "sliding_window": 70,
}
VISION = {
    "image_size": 54,
    "patch_size": 3,
    "num_hidden_layers": 2,
    "hidden_size": 18,
    "intermediate_size": 23,
    "num_attention_heads": 3,
    "vision_use_head": False,
}
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<start_of_turn>{{ m.role }}\n{% if m.content is string %}"
    "{{ m.content | trim }}{% else %}{% for part in m.content %}"
    "{{ '<start_of_image>' if part.type == 'image' else part.text | trim }}{% endfor %}{% endif %}"
    "<end_of_turn>\n{% endfor %}{% if add_generation_prompt %}<start_of_turn>assistant\n{% endif %}"
)


def text(words: str) -> dict:
    return {"type": "text", "text": words}


def image(name: str, folder: Path) -> dict:
    return {"type": "image", "path": str(folder / name)}


def chat(folder: Path) -> list[dict]:
    return [
        {"role": "user", "content": [image("wide.png", folder), text("the sea")]},
        {"role": "assistant", "content": [text("it is")]},
        {"role": "user", "content": [text("and "), image("tall.jpg", folder), text(" is the rain?")]},
    ]


def write_model(folder: Path, text_config=TEXT, vision_config=VISION, image_tokens=IMAGE_TOKENS) -> Gemma3Processor:
    folder.mkdir()
    tokenizer = sentencepiece_tokenizer(TEXT["vocab_size"], folder, MARKERS)
    pixels = Gemma3ImageProcessorPil(
        size=dict.fromkeys(["height", "width"], vision_config["image_size"]),
        image_mean=[0.4, 0.5, 0.6],
        image_std=[0.3, 0.5, 0.4],
        image_seq_length=image_tokens,
    )
    tokenizer.chat_template = TEMPLATE
    tokenizer.save_pretrained(folder)
    pixels.save_pretrained(folder)
    (folder / "tokenizer.json").write_text(tokenizer.backend_tokenizer.to_str() + "\n")
    ids = {f"{name}_index": tokenizer.convert_tokens_to_ids(marker) for name, marker in MARKERS.items()}
    config = Gemma3Config(text_config=text_config, vision_config=vision_config, mm_tokens_per_image=image_tokens, **ids)
    randomise(Gemma3ForConditionalGeneration(config)).bfloat16().save_pretrained(folder)
    weights = load_file(folder / "model.safetensors")
    published = {name.replace("vision_tower.", "vision_tower.vision_model."): w.clone() for name, w in weights.items()}
    save_file(published, folder / "model.safetensors", metadata={"format": "pt"})
    return Gemma3Processor(pixels, tokenizer, TEMPLATE, image_seq_length=image_tokens)


def main() -> None:
    for name in ("folder", "gguf"):
        shutil.rmtree(DATA / name, ignore_errors=True)
    (DATA / "gguf").mkdir(parents=True)
    painting(70, 31, 1).convert("RGB").save(DATA / "wide.png")
    painting(97, 60, 2).convert("RGB").save(DATA / "tall.jpg", **turned(6))
    folder = DATA / "folder"
    processor = write_model(folder)
    for name, flags in (("model.gguf", []), ("mmproj-model-f16.gguf", ["--mmproj"])):
        run_converter(
            Path(sys.argv[1]).resolve(), [folder, "--outtype", "f16", "--outfile", DATA / "gguf" / name, *flags]
        )
    (folder / "tokenizer.model").unlink()

    inputs = processor.apply_chat_template(
        chat(DATA), add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
    )
    model = Gemma3ForConditionalGeneration.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    with torch.no_grad():
        model.model.get_image_features(inputs["pixel_values"]).pooler_output.numpy().tofile(DATA / "embeddings.f32")
        np.save(DATA / "logits.npy", model(**inputs, use_cache=False).logits[0, ::4].numpy())
        with rounding_the_cache(modeling_gemma3), rounding_the_cache(modeling_siglip):
            np.save(DATA / "fp16kv.npy", model(**inputs, use_cache=False).logits[0, ::4].numpy())
        ids = inputs["input_ids"][0].tolist()
        reply = model.generate(**inputs, do_sample=False, max_new_tokens=REPLY_TOKENS)[0, len(ids) :].tolist()
    (DATA / "chat.json").write_text(json.dumps({"messages": chat(Path()), "ids": ids, "reply": reply}) + "\n")


if __name__ == "__main__":
    main()
