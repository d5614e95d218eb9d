"""Time each CLI command as a process, against a process that only imports TensorFlow."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from harness import COMMAND, IMPORT_TENSORFLOW, Process, measure_median_seconds, print_row

import uat_keras as uat


def compare_with_import(label, *arguments, target=""):
    command = Process(*COMMAND, *arguments)
    seconds, import_seconds = measure_median_seconds(
        command, Process(*IMPORT_TENSORFLOW), repeats=3, warm_up=False
    )
    print_row(label, seconds, "`import tensorflow`", import_seconds, target, command.peak_mb)


def compare_with_pandas(label, path, has_dates):
    """Time `uat-keras fit` and `read_table` against equivalents that use `pandas.read_csv`."""
    date_columns = ["x"] if has_dates else []
    code = (
        "import pandas, uat_keras;"
        f"table = pandas.read_csv({str(path)!r}, parse_dates={date_columns});"
        "uat_keras.fit(table.x, table.y)"
    )
    command = Process(*COMMAND, "fit", path)
    seconds, peer_seconds = measure_median_seconds(
        command, Process(sys.executable, "-c", code), repeats=3, warm_up=False
    )
    print_row(
        f"`fit`, {label}", seconds, "`read_csv` and `fit`", peer_seconds, "0.5", command.peak_mb
    )
    read_csv = partial(pd.read_csv, path, parse_dates=date_columns)
    seconds, peer_seconds = measure_median_seconds(
        partial(uat.read_table, path), read_csv, repeats=3
    )
    print_row(f"`read_table` alone, {label}", seconds, "`read_csv`", peer_seconds)


def measure_fit_command(directory):
    rng, path = np.random.default_rng(0), Path(directory, "data.csv")
    for row_count in (1000, 1_000_000):
        for has_dates in (False, True):
            i = np.arange(row_count)
            x = pd.date_range("2020-01-01", periods=row_count, freq="min") if has_dates else i / 8
            y = np.sin(i / 9) + 0.5 * np.sin(i / 2) + i / row_count
            y += 0.2 * rng.normal(size=row_count)
            pd.DataFrame({"x": x, "y": y.round(4)}).to_csv(path, index=False)
            label = f"{row_count:,}{' dated' * has_dates} rows"
            if row_count == 1000:
                compare_with_import(f"`fit`, {label}", "fit", path, target="2")
            else:
                compare_with_pandas(label, path, has_dates)
    outputs = "--plot", f"{directory}/a.png", "--gif", f"{directory}/a.gif"
    compare_with_import(f"`fit --plot --gif`, {label}", "fit", path, *outputs)


def main():
    harness.print_header("Commands")
    command = Process(*COMMAND, "--help")
    (seconds,) = measure_median_seconds(command)
    print_row("`--help`", seconds, target="under 0.3 s", peak_mb=command.peak_mb)
    with tempfile.TemporaryDirectory() as directory:
        output = "--out", directory
        compare_with_import("`animate`", "animate", *output, target="0.33; 1,500 MB")
        compare_with_import("`animate --epochs 25000`", "animate", *output, "--epochs", 25000)
        compare_with_import("`reproduce`", "reproduce", *output, target="under 60 s")
        measure_fit_command(directory)


if __name__ == "__main__":
    main()
