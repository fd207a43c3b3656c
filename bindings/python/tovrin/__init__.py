"""Runs language models on your own CPU or GPU.

>>> model = tovrin.Model("HuggingFaceTB/SmolLM2-135M-Instruct")
>>> for piece in model.stream("Why is the sky blue?", max_tokens=64):
...     print(piece, end="")
"""

from tovrin import _native
from tovrin._devices import Device, devices
from tovrin._errors import Busy, Error, PromptTooLong
from tovrin._images import Image, image_part
from tovrin._model import Model
from tovrin._replies import Call, Reasoning, Reply, Stream, Text
from tovrin._requests import Message, Settings

__version__: str = _native.version()
__all__ = [
    "Busy",
    "Call",
    "Device",
    "Error",
    "Image",
    "Message",
    "Model",
    "PromptTooLong",
    "Reasoning",
    "Reply",
    "Settings",
    "Stream",
    "Text",
    "devices",
    "image_part",
]
