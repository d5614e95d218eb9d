import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal


@pytest.mark.parametrize("y", [np.arange(30), np.arange(30) / 4])
def test_timedelta_column_written_by_pandas(read_text, y):
    durations = pd.timedelta_range("-2h", periods=30, freq="h")
    table = read_text(pd.DataFrame({"t": durations, "y": y}).to_csv(index=False))
    assert_array_equal(table.x, durations)
    assert_array_equal(table.y, y)


@pytest.mark.parametrize(
    ("header", "cells", "expected_seconds"),
    [
        ("t", ["0:58.5", "0:59", "0:59.5"], [58.5, 59, 59.5]),
        ("t", ["59:30", "1:00:00", "1:00:30"], [3570, 3600, 3630]),
        ("t", ["12:30", "12:30:30", "12:31"], [45_000, 45_030, 45_060]),
        ("time (mm:ss)", ["01:30", "02:00"], [90, 120]),
        ("t", ["59:58.0", "59:59.0", "00:00.0", "00:01.0"], [3598, 3599, 3600, 3601]),
        ("t", ["11:00 p.m.", "12:00 AM", "1:00 AM", "2:00 AM"], [82_800, 86_400, 90_000, 93_600]),
        ("t", ["9:00:00", "30:00:00", "50:00:00", "9:00:00"], [32_400, 108_000, 180_000, 32_400]),
        ("t", ["-0:00:01,5", "0:0:2"], [-1.5, 2]),
    ],
)
def test_duration_cells(read_x, header, cells, expected_seconds):
    assert_array_equal(read_x(cells, header) / np.timedelta64(1, "s"), expected_seconds)


def test_invalid_time_is_reported_with_its_line(read_x):
    with pytest.raises(ValueError, match="line 3: '12:75' in column when is not a time"):
        read_x(["12:30", "12:75", "13:00"])
