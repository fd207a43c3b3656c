"""Runs one of MNN's export scripts, without its telemetry and with the ONNX exporter that it was written for.

mnn_tool.py SCRIPT ARGUMENT...
"""

import functools
import runpy
import sys
import types
from pathlib import Path

import torch


def main() -> None:
    sys.modules["MNN.tools.utils.log"] = types.ModuleType("log")
    torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
    sys.argv = sys.argv[1:]
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    runpy.run_module(Path(sys.argv[0]).stem, run_name="__main__")


if __name__ == "__main__":
    main()
