"""For tests that compare devices on a twin."""

import numpy as np

SMALL = {"vocab": 301, "width": 256, "ffn": 256, "heads": 2, "kv-heads": 1}


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
