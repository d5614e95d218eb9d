"""Run the benchmarks and print their tables: `python benchmarks/run.py [NAME ...]`."""

import os
import subprocess
import sys
from pathlib import Path

BENCHMARK_NAMES = (
    "commands",
    "training",
    "polishing",
    "networks",
    "gifs",
    "layers",
    "learning",
    "constructions",
    "approximation",
    "fitting",
    "user_models",
    "recovery",
    "forecasts",
    "reading",
    "discovery",
)

for name in sys.argv[1:] or BENCHMARK_NAMES:
    if name not in BENCHMARK_NAMES:
        sys.exit(f"Expected `NAME` to be one of {', '.join(BENCHMARK_NAMES)}. Received: {name!r}")
    # One process per benchmark isolates thread pools and caches.
    script = Path(__file__).with_name(f"{name}.py")
    subprocess.run([sys.executable, script], check=True, env=os.environ | {"MPLBACKEND": "agg"})
