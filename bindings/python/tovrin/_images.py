import base64
import io
import os
from pathlib import Path
from typing import Any, Protocol, TypeAlias


class Saveable(Protocol):
    """Such as Pillow's images."""

    def convert(self, mode: str, /) -> Any: ...
    def getexif(self) -> Any: ...


Image: TypeAlias = str | os.PathLike[str] | bytes | Saveable
"""A JPEG, PNG or WebP file, by its path or its bytes, or one of Pillow's images."""


def image_part(image: Image) -> dict[str, Any]:
    """For the list that a message may have as its content, beside `{"type": "text", "text": "…"}`."""
    if isinstance(image, str | os.PathLike):
        data = Path(image).expanduser().read_bytes()
    elif isinstance(image, bytes):
        data = image
    else:
        file = io.BytesIO()
        image.convert("RGB").save(file, "PNG", compress_level=1, exif=image.getexif())
        data = file.getvalue()
    return {"type": "image_url", "image_url": {"url": "data:;base64," + base64.b64encode(data).decode()}}
