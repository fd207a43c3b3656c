import json
from dataclasses import dataclass
from typing import Literal, get_args

from tovrin import _native

Kind = Literal["cpu", "software_gpu", "integrated_gpu", "discrete_gpu"]  # in the order of tovrin_device_kind


@dataclass(frozen=True)
class Device:
    id: str
    """For `Model(device=...)`."""
    name: str
    kind: Kind
    free_bytes: int


def devices() -> list[Device]:
    """The CPU, and then each GPU."""
    return [Device(**device | {"kind": get_args(Kind)[device["kind"]]}) for device in json.loads(_native.devices())]
