"""Turns a prompt and keyword arguments into the C API's request, which is OpenAI's."""

import difflib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

from tovrin._images import Image, image_part

Message: TypeAlias = Mapping[str, Any]
"""As in OpenAI's chat completions: `{"role": "user", "content": "Hi"}`."""


class Settings(TypedDict, total=False):
    """Those that are left out, or None, are the model's own defaults."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    typical_p: float | None
    repeat_penalty: float | None
    repeat_last_n: int | None
    presence_penalty: float | None
    frequency_penalty: float | None
    seed: int | None
    stop: str | Sequence[str] | None
    logit_bias: Mapping[int, float] | None
    ignore_eos: bool | None
    json_schema: Mapping[str, Any] | None
    response_format: Mapping[str, Any] | None
    tools: Sequence[Mapping[str, Any]] | None
    tool_choice: str | Mapping[str, Any] | None
    parallel_tool_calls: bool | None
    think: bool | None
    chat_template_kwargs: Mapping[str, Any] | None
    images: Sequence[Image] | None
    """They go before the text of the last message."""


def to_json(value: object) -> str:
    return json.dumps(value, allow_nan=False, default=_plain)


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"a request cannot hold a {type(value).__name__}")


def chat_request(prompt: str | Iterable[Message], settings: Settings) -> str:
    messages: list[Message] = [{"role": "user", "content": prompt}] if isinstance(prompt, str | bytes) else list(prompt)
    fields = _fields(settings)
    fields.pop("images", None)
    if (images := settings.get("images")) and messages:
        if isinstance(images, str | bytes):
            raise TypeError("images takes a list")
        content = messages[-1]["content"]
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        messages[-1] = {**messages[-1], "content": [*map(image_part, images), *parts]}
    return to_json(fields | {"messages": messages})


def completion_request(prompt: str | Iterable[int], settings: Settings) -> str:
    for name in ("tools", "tool_choice", "think", "chat_template_kwargs", "images"):
        if settings.get(name) is not None:
            raise TypeError(f"{name} is for a chat, and a completion uses no template")
    return to_json(_fields(settings) | {"prompt": prompt})


def _fields(settings: Settings) -> dict[str, object]:
    for name in settings.keys() - Settings.__annotations__.keys():
        hint = "".join(
            f". Did you mean {near}?" for near in difflib.get_close_matches(name, Settings.__annotations__, 1)
        )
        raise TypeError(f"there is no setting {name}{hint}")
    fields = {name: value for name, value in settings.items() if value is not None}
    if (think := fields.pop("think", None)) is not None:
        fields["reasoning_effort"] = "medium" if think else "none"
    return fields
