"""The pool of worker processes."""

import os
import threading
import time

from joblib import Parallel
from joblib.parallel import LokyBackend, get_active_backend


def create_pool(n_jobs: int | None) -> Parallel:
    """Return a pool of `n_jobs` workers: by default as `joblib.parallel_config` says, or all."""
    backend, configured_count = get_active_backend()
    # Only loky's workers are children of this process, and Windows does not reparent an orphan.
    is_watched = isinstance(backend, LokyBackend) and os.name == "posix"
    options = {"initializer": _watch_parent, "initargs": (os.getpid(),)} if is_watched else {}
    return Parallel(n_jobs or configured_count or -1, max_nbytes=None, **options)


def _watch_parent(parent_id: int) -> None:
    """Make this worker exit with its parent, which cannot stop it once killed by a signal."""

    def exit_when_orphaned() -> None:
        while os.getppid() == parent_id:
            time.sleep(1 / 2)
        os._exit(1)

    threading.Thread(target=exit_when_orphaned, daemon=True).start()
