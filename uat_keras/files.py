"""Atomic file output: a file is written whole or not at all."""

import os
import secrets
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]
NEW_FILE_MODE = 0o666  # what `open` requests, before the umask applies
OWNER_ONLY_MODE = 0o600


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the suffix of `path`, which it replaces if the block succeeds.

    Entering raises `OSError` if `path` is not writable, so enter before any long computation.
    A replaced file keeps its permissions. A device or a pipe is appended to, never replaced.
    """
    mode = _get_writable_mode(path)
    is_stream = mode is not None and (not stat.S_ISREG(mode) or _is_descriptor(path))
    target = Path(os.path.realpath(path))
    # A sibling of the target, because a rename is atomic only within one file system, and because
    # on Windows a file created in a directory from `mkdtemp` keeps that directory's private ACL.
    directory = tempfile.gettempdir() if is_stream else target.parent
    temporary = Path(directory, f".uat-keras-{secrets.token_hex(8)}{Path(path).suffix}")
    with _prefix_os_errors(f"cannot write {path}"):
        temporary.touch(NEW_FILE_MODE if mode is None else OWNER_ONLY_MODE, exist_ok=False)
    try:
        yield temporary
        if is_stream:
            with open(path, "ab") as stream:
                stream.write(temporary.read_bytes())
            return
        if mode is not None:
            temporary.chmod(stat.S_IMODE(mode))
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def create_directory(path: PathLike) -> Path:
    """Create the directory `path` and its parents, unless they exist."""
    with _prefix_os_errors(f"cannot create the directory {path}"):
        Path(path).mkdir(parents=True, exist_ok=True)
    return Path(path)


def _get_writable_mode(path: PathLike) -> int | None:
    """Return the `st_mode` of `path`, or None if it does not exist. Raise if it is not writable."""
    with _prefix_os_errors(f"cannot write {path}"):
        try:
            mode = os.stat(path).st_mode
        except FileNotFoundError:
            return None
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(f"cannot write {path}: it is a directory, not a file")
    if not os.access(path, os.W_OK):
        raise PermissionError(f"cannot write {path}: the file is read-only")
    return mode


def _is_descriptor(path: PathLike) -> bool:
    """Return whether `path` names an open descriptor, such as /dev/stdout redirected to a file."""
    return os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))


@contextmanager
def _prefix_os_errors(prefix: str) -> Iterator[None]:
    """Re-raise an `OSError` with the same type and the message "`prefix`: cause"."""
    try:
        yield
    except OSError as error:
        raise type(error)(f"{prefix}: {error.strerror}") from None
