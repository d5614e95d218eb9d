"""The latest frame of a training animation, refreshed in a notebook during training."""

import sys
import time
from typing import Any

import imageio

from ..arrays import Array
from .layout import Layout
from .losses import compute_loss_limits
from .run import Run
from .views import select_view
from .views.base import Dataset

MIN_REFRESH_SECONDS = 0.25
MAX_TIME_FRACTION = 0.05  # of the wall time, spent on rendering
LOSS_HEADROOM = 100  # the axis extends this factor below the loss, so it is seldom rebuilt


class LiveDisplay:
    """Shows `history` over `x` and `y` in a notebook cell. Elsewhere it only validates them."""

    def __init__(self, history: Any, x: Any, y: Any, last_epoch: int) -> None:
        self.history, self.last_epoch = history, max(last_epoch, 1)
        self.dataset = Dataset.from_arrays(x, y)
        self.runs = [Run.from_history(history)]
        select_view(self.dataset, self.runs)
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        self.is_notebook = hasattr(shell, "kernel")
        self.next_refresh = time.perf_counter() + MIN_REFRESH_SECONDS
        self.limits = 0.0, 0.0
        self.handle: Any = None

    def update(self, last: bool = False) -> None:
        """Refresh the display if the refresh interval has elapsed, or on the `last` call."""
        start = time.perf_counter()
        if not self.is_notebook or (start < self.next_refresh and not last):
            return
        self._display_frame(self._render_frame(last))
        elapsed = time.perf_counter() - start
        self.next_refresh = start + max(MIN_REFRESH_SECONDS, elapsed / MAX_TIME_FRACTION)

    def _render_frame(self, is_last: bool) -> Array:
        """Render the latest record. The figure is rebuilt when that is outside the loss axes."""
        self.runs[0] = Run.from_history(self.history)  # in place, because the scene has this list
        (low, high), epoch = compute_loss_limits(self.runs), self.runs[0].epochs[-1]
        if is_last or low < self.limits[0] or high > self.limits[1] or epoch > self.last_epoch:
            self.last_epoch = max(self.last_epoch, epoch)
            self.limits = (low if is_last or low <= 0 else low / LOSS_HEADROOM), high
            layout = Layout(self.dataset, loss_limits=self.limits)
            self.scene = layout.create_scene(self.runs, range(self.last_epoch + 1))
        return self.scene.render_frame(epoch)

    def _display_frame(self, pixels: Array) -> None:
        from IPython.display import Image, display

        png = imageio.v3.imwrite("<bytes>", pixels[..., :3], extension=".png", compress_level=1)
        image = Image(png)
        if self.handle is None:
            self.handle = display(image, display_id=True)
        else:
            self.handle.update(image)
