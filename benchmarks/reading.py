"""CPU time of `read_table` on a million rows, against `read_csv` with the date format given."""

import io
import time
from functools import partial

import numpy as np
import pandas as pd
from harness import print_header, print_row

import uat_keras as uat

ROW_COUNT = 1_000_000
DATE_FORMATS = "%Y-%m-%d %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%y %H:%M:%S", "%d %b %Y %H:%M"


def time_read(read, data):
    start = time.process_time()
    return read(io.BytesIO(data)), time.process_time() - start


def compare_readers(label, x, **options):
    y = np.random.default_rng(0).random(ROW_COUNT).round(4)
    data = pd.DataFrame({"time": x, "y": y}).to_csv(index=False).encode()
    table, seconds = time_read(uat.read_table, data)
    frame, peer_seconds = time_read(partial(pd.read_csv, **options), data)
    assert np.array_equal(table.x, frame["time"]) and np.array_equal(table.y, frame["y"])
    print_row(label, seconds, "`read_csv`", peer_seconds, "0.33" if options else "")


def main():
    print_header("Reading a million rows")
    uat.read_table(io.StringIO("x,y\n1,2\n2,4\n3,5\n"))  # so that no import is timed
    compare_readers("numbers", np.arange(ROW_COUNT) / 8)
    dates = pd.date_range("2001-01-01", periods=ROW_COUNT, freq="97s")
    for date_format in DATE_FORMATS:
        cells = dates.strftime(date_format)
        compare_readers(f"`{date_format}`", cells, parse_dates=["time"], date_format=date_format)


if __name__ == "__main__":
    main()
