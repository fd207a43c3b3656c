"""Writes tests/data/images: files as cameras and editors save them, and for each NAME.rgb, with what Pillow makes of it
at 19 x 14 pixels. Needs Pillow.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

DATA = Path(__file__).parents[1] / "data" / "images"
SIZE = (19, 14)


def painting(width: int, height: int, seed: int = 0) -> Image.Image:
    """RGBA, with no symmetry."""
    y, x = np.mgrid[:height, :width]
    waves = [np.sin(x * (0.11 + 0.07 * i) + y * (0.23 - 0.09 * i) + i + seed) for i in range(4)]
    noise = np.random.default_rng(seed).normal(0, 6, (height, width, 4))
    return Image.fromarray((128 + 130 * np.stack(waves, -1) + noise).clip(0, 255).astype(np.uint8))


def turned(orientation: int, byte_order: str = ">") -> dict:
    exif = Image.Exif()
    exif.endian = byte_order
    exif[0x10F] = "A camera"
    exif[0x112] = orientation
    return {"exif": exif.tobytes()}


def main() -> None:
    clear, small = painting(41, 27), painting(9, 7).convert("RGB")
    colour = clear.convert("RGB")
    cases = {
        "baseline.jpg": (colour, {}),
        "progressive.jpg": (colour, {"progressive": True, "subsampling": 1}),
        "grey.jpg": (colour.convert("L"), {}),
        "inks.jpg": (Image.frombytes("CMYK", clear.size, clear.tobytes()), {}),
        "turned.jpg": (colour, turned(6, "<")),
        "alpha.png": (clear, {}),
        "grey-alpha.png": (clear.convert("LA"), {}),
        "palette.png": (colour.quantize(13), {"transparency": 2}),
        "one-bit.png": (colour.convert("1"), {}),
        "one-pixel.png": (colour.crop((0, 0, 1, 1)), {}),
        "lossy.webp": (colour, turned(8)),
        "alpha.webp": (clear, {"lossless": True, "exact": True}),
        "animated.webp": (colour, {"save_all": True, "append_images": [ImageOps.invert(colour)]}),
    } | {f"orientation-{n}.png": (small, turned(n)) for n in range(1, 9)}
    DATA.mkdir(exist_ok=True)
    for name, (image, options) in cases.items():
        image.save(DATA / name, **options)
        seen = ImageOps.exif_transpose(Image.open(DATA / name)).convert("RGB")
        (DATA / f"{name}.rgb").write_bytes(seen.resize(SIZE, Image.Resampling.BILINEAR).tobytes())


if __name__ == "__main__":
    main()
