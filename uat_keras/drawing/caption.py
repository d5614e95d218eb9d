"""A line of text that changes on every frame."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

from ..arrays import Array
from .style import escape_text

FONT_PATH = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSansMono.ttf")
GLYPH_WIDTH, GLYPH_HEIGHT, FONT_SIZE = 9, 20, 15  # pixels at 100 dpi


class Caption(Artist):
    """Monospaced text that starts at the pixel (`x`, `y`) and is truncated at the pixel `right`.

    It is assembled from cached glyphs, because Matplotlib's text layout would take longer than
    the rest of a frame.
    """

    def __init__(self, figure: Figure, x: float, y: float, color: str, right: float = 0) -> None:
        super().__init__()
        self.text = ""
        self._origin = round(x), round(y)
        self._scale = figure.dpi / 100
        self._max_length = int((right or figure.bbox.width) - x) // round(GLYPH_WIDTH * self._scale)
        self._color = color
        figure.add_artist(self)

    def draw(self, renderer: Any) -> None:
        text = escape_text(self.text).replace("\n", " ")
        if len(text) > self._max_length:
            text = text[: self._max_length - 1] + "…"
        if text:
            glyphs = [_render_glyph(character, self._color, self._scale) for character in text]
            renderer.draw_image(renderer.new_gc(), *self._origin, np.hstack(glyphs))


@lru_cache(maxsize=512)
def _render_glyph(character: str, color: str, scale: float) -> Array:
    """Return the RGBA pixels of `character`, bottom row first as the renderer expects."""
    font = ImageFont.truetype(FONT_PATH, FONT_SIZE * scale)
    mask = Image.new("L", (round(GLYPH_WIDTH * scale), round(GLYPH_HEIGHT * scale)))
    ImageDraw.Draw(mask).text((0, 0), character, fill=255, font=font)
    pixels = np.empty((mask.height, mask.width, 4), np.uint8)
    pixels[..., :3] = np.round(255 * np.array(to_rgb(color)))
    pixels[..., 3] = np.asarray(mask)[::-1]
    return pixels
