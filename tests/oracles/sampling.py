"""Writes tests/data/sampling/transformers.txt: the probabilities that transformers samples from, for some settings.

The first line holds the logits and the second the prompt. Each further line holds a temperature, top-k, top-p, min-p,
repeat penalty and typical-p, and then the probabilities.
"""

from pathlib import Path

import torch
from transformers import GenerationConfig, LlamaConfig, LlamaForCausalLM

VOCABULARY = 12
PROMPT = [3, 7, 3, 1, 10]
SETTINGS = [
    (1.0, 0, 1.0, 0.0, 1.0),
    (0.5, 0, 1.0, 0.0, 1.0),
    (1.0, 3, 1.0, 0.0, 1.0),
    (2.5, 0, 0.7, 0.0, 1.0),
    (0.6, 0, 0.7, 0.0, 1.0),
    (2.0, 0, 1.0, 0.3, 1.0),
    (1.5, 0, 1.0, 0.0, 1.8),
    (2.0, 6, 0.8, 0.0, 1.0),
    (2.0, 0, 0.8, 0.25, 1.0),
    (1.7, 9, 0.9, 0.1, 1.3),
]
TYPICAL = [(1.0, 0, 1.0, 0.0, 1.0, 0.3), (2.5, 0, 1.0, 0.0, 1.0, 0.5), (1.7, 9, 0.9, 0.05, 1.3, 0.7)]


def main() -> None:
    torch.manual_seed(1)
    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        initializer_range=0.6,
    )
    model = LlamaForCausalLM(config)
    prompt = torch.tensor([PROMPT])
    lines = [model(prompt).logits[0, -1].tolist(), PROMPT]
    for temperature, top_k, top_p, min_p, penalty, typical_p in [(*row, 1.0) for row in SETTINGS] + TYPICAL:
        generation = GenerationConfig(
            do_sample=True,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            min_p=min_p,
            repetition_penalty=penalty,
            typical_p=typical_p,
            max_new_tokens=1,
            output_scores=True,
            return_dict_in_generate=True,
        )
        scores = model.generate(prompt, generation_config=generation).scores[0][0]
        lines.append([temperature, top_k, top_p, min_p, penalty, typical_p, *scores.softmax(-1).tolist()])
    path = Path(__file__).resolve().parents[1] / "data" / "sampling" / "transformers.txt"
    path.write_text("".join(" ".join(f"{value:.6g}" for value in line) + "\n" for line in lines))


if __name__ == "__main__":
    main()
