import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["MPLBACKEND"] = "agg"
# The workers occupy the cores, so the threads of these libraries would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


def pytest_collection_finish():
    """Exclude TensorFlow's million long-lived objects from garbage collection."""
    gc.freeze()


@pytest.fixture(scope="session")
def run_python():
    """Return a function that runs code in a new interpreter and returns its stdout."""

    def run_code(code, *args, **env):
        command = [sys.executable, "-c", code, *map(str, args)]
        process = subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
        assert process.returncode == 0, process.stderr
        return process.stdout

    return run_code


@pytest.fixture
def run_cli(capsys, monkeypatch):
    """Return a function that runs the CLI in-process and returns (exit status, stdout, stderr)."""
    from uat_keras.cli import main

    monkeypatch.setattr(os, "environ", dict(os.environ))

    def run_main(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as exit_request:
            status = exit_request.code
        return status, *capsys.readouterr()

    return run_main


@pytest.fixture(scope="session")
def read_gif():
    """Return a function that reads a looping GIF as RGB frames and their durations in ms."""
    import numpy as np
    from PIL import Image, ImageSequence

    def read_frames(path):
        with Image.open(path) as gif:
            assert gif.info["loop"] == 0
            frames_with_durations = [
                (np.asarray(frame.convert("RGB")), frame.info["duration"])
                for frame in ImageSequence.Iterator(gif)
            ]
        return np.array([frame for frame, _ in frames_with_durations]), [
            duration for _, duration in frames_with_durations
        ]

    return read_frames


@pytest.fixture(scope="session")
def evaluate_formula():
    """Return a function that evaluates a formula string at `x`, using only NumPy and `relu`."""
    import numpy as np

    namespace = vars(np) | {"relu": lambda u: np.maximum(u, 0), "__builtins__": {}}
    return lambda formula, x: eval(formula, namespace | {"x": x}) + 0 * x


@pytest.fixture(scope="session")
def reference_directory():
    """Return the directory of public reference data, which is outside the repository."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the reference data is not at ../shared/data")
    return directory
