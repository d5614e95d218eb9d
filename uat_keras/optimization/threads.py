"""A context in which BLAS uses one thread.

NumPy and SciPy each bundle a BLAS with its own thread pool. Called alternately on small matrices,
the two pools contend, which makes a fit three to ten times slower.
"""

import threading
from typing import Any

from threadpoolctl import ThreadpoolController


class _SingleThreadedBlas:
    """A reentrant, thread-safe context. The last thread to exit restores the thread counts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entry_count = 0
        self._libraries: list[Any] = []
        self._saved_thread_counts: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._libraries:
                self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
            if not self._entry_count:
                self._saved_thread_counts = [library.num_threads for library in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)
            self._entry_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._entry_count -= 1
            if not self._entry_count:
                for library, thread_count in zip(self._libraries, self._saved_thread_counts):
                    library.set_num_threads(thread_count)


single_threaded_blas = _SingleThreadedBlas()
