"""`Animation`: rendering frames, and encoding them as a GIF or an MP4."""

import base64
import functools
import importlib.util
import math
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import imageio
import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from PIL import Image

from ..arrays import Array
from ..files import PathLike, write_atomically
from ..validation import create_argument_error, validate_number, validate_size
from . import theme

FORMATS = "gif", "mp4"
LAST_FRAME_MS = 2500
PALETTE_SIZE = 63  # besides `Scene.colors`; further colors would only refine antialiased edges
# The minimum Chebyshev distance of a palette color from the more frequent ones. The most frequent
# few are backgrounds, whose light tints must stay distinct.
MIN_COLOR_DISTANCE, MIN_BACKGROUND_DISTANCE, BACKGROUND_COUNT = 44, 12, 3
MIN_FPS, MAX_FPS = 0.1, 50  # viewers slow down a faster GIF
MAX_GIF_PIXELS = 2**31  # over all frames, which are in memory at once


@dataclass(frozen=True)
class Scene:
    """A figure and the artists in it that change between frames.

    Attributes:
        update_frame: Sets `animated_artists` to the frame with the given index.
        colors: Rows of RGBA bytes that a GIF's palette must contain exactly.
    """

    figure: Figure
    animated_artists: Sequence[Artist]
    update_frame: Callable[[int], None]
    frame_count: int
    colors: Sequence[Array] | Array = ()

    def render_frame(self, index: int) -> Array:
        """Return a frame's RGBA pixels, by blitting: the other artists are drawn only once."""
        canvas: Any = self.figure.canvas
        canvas.restore_region(self._background)
        self.update_frame(index)
        for artist in self.animated_artists:
            self.figure.draw_artist(artist)
        return np.array(canvas.buffer_rgba())

    @functools.cached_property
    def _background(self) -> Any:
        theme.reset_artists(self.figure)
        for artist in self.animated_artists:
            artist.set_animated(True)
        canvas: Any = self.figure.canvas
        canvas.draw()
        return canvas.copy_from_bbox(self.figure.bbox)


class Animation:
    """A looping animation, as `animate` and `animate_networks` return it.

    It plays when it is the last expression of a notebook cell, and `save` writes it to a file.

    Args:
        create_scene: Builds the figure. It is called when the animation is rendered.
        fps: Frames per second.

    Raises:
        ValueError: If `fps` is not in [0.1, 50].

    Example:
        >>> animation = uat.animate(history, x, y)
        >>> animation.save("training.gif")
    """

    def __init__(self, create_scene: Callable[[], Scene], fps: float) -> None:
        if not MIN_FPS <= validate_number("fps", fps) <= MAX_FPS:
            raise create_argument_error("fps", f"in [{MIN_FPS}, {MAX_FPS}]", fps)
        self._create_scene, self.fps = create_scene, fps

    def save(self, file: PathLike | IO[bytes], format: str | None = None) -> None:
        """Render the animation and write it.

        Args:
            file: A path, which is replaced only if rendering succeeds, or a binary file object.
            format: "gif" or "mp4". The default is the file name's suffix, or "gif" without one.

        Raises:
            ValueError: If the format is unsupported or contradicts the suffix.
            ImportError: For MP4, if `imageio-ffmpeg` is not installed.
            OSError: If `file` is not writable.
        """
        name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", "")
        encode = self._encode_mp4 if _resolve_format(name, format) == "mp4" else lambda: self._gif
        if isinstance(file, str | os.PathLike):
            with write_atomically(file) as temporary_path:
                temporary_path.write_bytes(encode())
        else:
            file.write(encode())

    def _repr_html_(self) -> str:
        data = base64.b64encode(self._gif).decode()
        return f'<img src="data:image/gif;base64,{data}" alt="An animation">'

    @functools.cached_property
    def _gif(self) -> bytes:
        """The encoded GIF. It has one global palette, so that static pixels do not flicker."""
        frames, palette = _render_indexed_frames(self._create_scene())
        return imageio.v3.imwrite(
            "<bytes>",
            frames,
            extension=".gif",
            plugin="pillow",
            is_batch=True,
            palette=palette,
            optimize=True,
            loop=0,
            duration=_compute_durations(len(frames), self.fps),
        )

    def _encode_mp4(self) -> bytes:
        if not importlib.util.find_spec("imageio_ffmpeg"):
            raise ImportError("MP4 output requires `pip install imageio-ffmpeg`; GIF does not.")
        scene = self._create_scene()
        options: Any = {"format": "FFMPEG", "fps": self.fps, "macro_block_size": 2}
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "animation.mp4")
            with imageio.v2.get_writer(path, quality=8, **options) as writer:
                for rgba in map(scene.render_frame, range(scene.frame_count)):
                    padding = [(0, side % 2) for side in rgba.shape[:2]]  # H.264 needs even sides
                    writer.append_data(np.pad(rgba, [*padding, (0, 0)], "edge"))
            return path.read_bytes()


def _resolve_format(name: Any, format: str | None) -> str:
    """Return the output format, from `format` or else from the suffix of the file `name`."""
    suffix = Path(name).suffix.lower()[1:] if isinstance(name, str | os.PathLike) else ""
    format = (format or suffix or "gif").lower()
    if format not in FORMATS or (suffix in FORMATS and suffix != format):
        raise ValueError(
            "Expected the format to be .gif or .mp4, and to match the file's suffix. "
            f"Received: format={format!r}, file={str(name)!r}"
        )
    return format


def _compute_durations(frame_count: int, fps: float) -> list[int] | int:
    """Return each frame's duration in ms: the whole centiseconds that come nearest to `fps`."""
    centiseconds = math.floor(100 / fps), math.ceil(100 / fps)
    duration = 10 * min(centiseconds, key=lambda count: abs(100 / count - fps))
    last_duration = max(LAST_FRAME_MS, duration)
    return [duration] * (frame_count - 1) + [last_duration] if frame_count > 1 else last_duration


def _render_indexed_frames(scene: Scene) -> tuple[Array, bytes]:
    """Return all frames as indices into one palette, and that palette."""
    count = scene.frame_count
    pixel_count = count * round(scene.figure.bbox.width * scene.figure.bbox.height)
    validate_size("the number of pixels in all frames", pixel_count, MAX_GIF_PIXELS)
    samples = np.stack([scene.render_frame(i) for i in (0, count // 2, count - 1)])
    palette = _select_palette(samples, scene.colors)
    palette_image = Image.new("P", (1, 1))
    palette_image.putpalette(palette)
    frames = np.empty((count, *samples.shape[1:3]), np.uint8)

    def quantize_frame(index: int, rgba: Array) -> None:
        image = Image.fromarray(rgba).convert("RGB")
        frames[index] = np.asarray(image.quantize(palette=palette_image, dither=Image.Dither.NONE))

    with ThreadPoolExecutor(1) as pool:  # quantizes one frame while the next is rendered
        pending = pool.submit(quantize_frame, 0, samples[0])
        for index in range(1, count):
            rgba = scene.render_frame(index)
            pending.result()
            pending = pool.submit(quantize_frame, index, rgba)
        pending.result()
    return frames, palette


def _select_palette(rgba: Array, required_colors: Sequence[Array] | Array) -> bytes:
    """Return RGB bytes: `required_colors`, and those of `rgba` by the popularity algorithm."""
    packed, counts = np.unique(rgba.view(np.uint32), return_counts=True)
    colors = packed[np.argsort(-counts, kind="stable")].view(np.uint8).reshape(-1, 4)[:, :3]
    palette: list[bytes] = []
    while len(colors) and len(palette) < PALETTE_SIZE:
        palette.append(colors[0].tobytes())
        is_background = len(palette) <= BACKGROUND_COUNT
        min_distance = MIN_BACKGROUND_DISTANCE if is_background else MIN_COLOR_DISTANCE
        colors = colors[np.abs(colors - colors[0].astype(int)).max(axis=1) > min_distance]
    return b"".join(dict.fromkeys([*palette, *(color[:3].tobytes() for color in required_colors)]))
