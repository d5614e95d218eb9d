"""Time and memory measurement, and the Markdown table format of the benchmarks."""

import os
import statistics
import subprocess
import sys
import time
import tracemalloc

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

COMMAND = [sys.executable, "-m", "uat_keras"]
IMPORT_TENSORFLOW = [sys.executable, "-c", "import tensorflow"]


def measure_seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def measure_median_seconds(*calls, repeats=5, warm_up=True):
    """Return each call's median time. Calls are interleaved, so system load affects all equally."""
    for call in calls if warm_up else ():
        call()
    rounds = [[measure_seconds(call) for call in calls] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds)]


def measure_peak_mb(call):
    """Return the peak memory in MB that Python and NumPy allocate during `call`."""
    tracemalloc.start()
    call()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


class Process:
    """A callable that runs a command and stores its peak resident memory in `peak_mb`."""

    # A child inherits `ru_maxrss` from its parent, so a minimal launcher starts the command.
    LAUNCHER = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=-3, stderr=-3);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )

    def __init__(self, *arguments):
        self.arguments = [sys.executable, "-S", "-c", self.LAUNCHER, *map(str, arguments)]

    def __call__(self):
        bytes_per_unit = 1 if sys.platform == "darwin" else 1024
        self.peak_mb = int(subprocess.check_output(self.arguments)) * bytes_per_unit / 1e6


def format_duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def print_row(label, seconds, peer_name="", peer_seconds=None, target="", peak_mb=None, note=""):
    """Print one table row, with the speedup `peer_seconds / seconds`."""
    peer_cell = f"{peer_name}: {format_duration(peer_seconds)}" if peer_seconds else ""
    speedup = f"{float(f'{peer_seconds / seconds:.3g}'):g}" if peer_seconds else ""
    memory_cell = "" if peak_mb is None else f"{peak_mb:.0f}" if peak_mb >= 1 else "<1"
    cells = label, format_duration(seconds), memory_cell, peer_cell, speedup, target, note
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title):
    print(f"\n### {title}\n\n| Call | Time | Peak MB | Peer | Speedup | Target | Note |")
    print("| --- " * 7 + "|")
