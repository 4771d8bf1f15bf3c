"""A stand-in for the first paper's private OCR corpus: 8×8 glyphs in 47 classes, from matplotlib's fonts."""

from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

# Digits, capitals, and the small letters that do not look like their capitals.
CHARACTERS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabdefghnqrt"
FONTS = (
    "DejaVuSans.ttf",
    "DejaVuSans-*.ttf",
    "DejaVuSansMono*.ttf",
    "DejaVuSerif.ttf",
    "DejaVuSerif-*.ttf",
    "STIXGeneral*.ttf",
)
CANVAS = 32


def render_glyphs(n_rows: int, seed: int = 0, distortion: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Each is turned, sheared, scaled and moved a little, shrunk to 64 pixels, and given noise.

    `distortion` multiplies the size of all these changes.
    """
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    fonts = [ImageFont.truetype(file, 26) for pattern in FONTS for file in sorted(folder.glob(pattern))]
    drawn = [[_centred(character, font) for font in fonts] for character in CHARACTERS]
    rng = np.random.default_rng(seed)
    y = rng.integers(len(CHARACTERS), size=n_rows)
    matrices = np.eye(2) + rng.normal(scale=0.06 * distortion, size=(n_rows, 2, 2))
    shifts = CANVAS / 2 * (1 - matrices.sum(axis=2)) + rng.normal(scale=distortion, size=(n_rows, 2))
    X = np.empty((n_rows, 64), dtype=np.float32)
    for row, font in enumerate(rng.integers(len(fonts), size=n_rows)):
        affine = np.column_stack([matrices[row], shifts[row]]).ravel().tolist()
        moved = drawn[y[row]][font].transform(
            (CANVAS, CANVAS), Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR
        )
        X[row] = np.asarray(moved.reduce(CANVAS // 8)).ravel() / 255
    return np.clip(X + rng.normal(scale=0.08 * distortion, size=X.shape).astype(np.float32), 0, 1), y


def _centred(character: str, font: ImageFont.FreeTypeFont) -> Image.Image:
    image = Image.new("L", (CANVAS, CANVAS))
    left, top, right, bottom = font.getbbox(character)
    ImageDraw.Draw(image).text(((CANVAS - left - right) / 2, (CANVAS - top - bottom) / 2), character, 255, font)
    return image
