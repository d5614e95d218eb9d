"""Property tests: a random series, written in a random format, is read back exactly."""

import contextlib
import csv
import gzip
import io
import random
import re

import numpy as np
import pandas as pd

import uat_keras as uat

# Each strftime format with its field order, if that can be ambiguous.
DAY_FORMATS = {
    "%Y-%m-%d": None,
    "%Y/%m/%d": None,
    "%Y-%b-%d": None,
    "%d %B %Y": None,
    "%d-%b-%Y": None,
    "%b %d, %Y": None,
    "%a, %d %b %Y": None,
    "%d.%m.%Y": None,
    "%d.%m.%y": "dmy",
    "%d-%b-%y": "dmy",
    "%d/%m/%Y": "dmy",
    "%d-%m-%y": "dmy",
    "%m/%d/%Y": "mdy",
    "%m/%d/%y": "mdy",
    "%y/%m/%d": "ymd",
}
TIME_FORMATS = [" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S%p", " %H:%M:%S.%f", "_%H-%M-%S"]
FULL_FORMATS = ["%a %b %d %H:%M:%S %Y", "%Y%m%dT%H%M%S", "%d/%b/%Y:%H:%M:%S", "%Y-%m-%dT%H:%M"]


def generate_dates(rng, row_count):
    """Return the cells, the expected dates and the field order."""
    day_format, order = rng.choice(list(DAY_FORMATS.items()))
    step = rng.choice(["1min", "1h", "7h", "25h", "1D", "7D"])
    date_format = day_format + ("" if "D" in step else rng.choice(TIME_FORMATS))
    if rng.random() < 0.2:
        date_format, order = rng.choice(FULL_FORMATS), None
    # In half of the series, the first row's fields have the same digits, as in 01-01-01 01:01.
    fields = [rng.randint(1, 12) for _ in range(5)]
    year, month, day, hour, minute = fields if rng.random() < 0.5 else fields[:1] * 5
    start = pd.Timestamp(rng.choice([1987, 2000, 2000]) + year, month, day, hour, minute)
    dates = pd.date_range(start, periods=row_count, freq=step, normalize="%M" not in date_format)
    local_dates = dates
    if date_format.endswith(("%S", "%M")) and rng.random() < 0.4:
        zone = rng.choice(["UTC", "Europe/Paris", "America/New_York"])
        local_dates = dates.tz_localize("UTC").tz_convert(zone)
        date_format += rng.choice(["%z", " %z", " %Z"])
    cells = local_dates.strftime(date_format).map(rng.choice([str, str, str.lower, str.upper]))
    if "%B" in date_format or "/%d/" in date_format:  # no zero padding in the date
        cells = [re.sub(r"^0|(?<=/)0(?=\d/)", "", cell) for cell in cells]
    return list(cells), dates.to_numpy(), order


def generate_durations(rng, row_count):
    step = pd.Timedelta(rng.choice(["1500ms", "1min", "1h", "7h"]))
    durations = pd.timedelta_range(rng.choice([-2, 0, 1]) * step, periods=row_count, freq=step)

    def format_total_hours(duration):
        minutes, seconds = divmod(abs(duration.total_seconds()), 60)
        return (
            f"{'-' * (duration.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:04.1f}"
        )

    format_duration = rng.choice([str, format_total_hours, lambda each: str(each.to_pytimedelta())])
    return list(map(format_duration, durations)), durations.to_numpy(), None


def generate_file(rng):
    """Return a file's bytes, the expected x and y, and the options that make it unambiguous."""
    row_count, digit_count = rng.choice([5, 20, 20, 450]), rng.randrange(4)
    delimiter, decimal = rng.choice([",.", ",,", ";,", ";.", "\t.", "\t,", "|."])
    thousands = rng.choice(["", "\u00a0", ",."[decimal == ","]]) if digit_count else ""

    def format_number(value):
        return f"{value:_.{digit_count}f}".replace(".", decimal).replace("_", thousands)

    scale = rng.choice([9, 900, 5000])
    y = [round(rng.uniform(-0.1, 1) * scale, digit_count) for _ in range(row_count)]
    if generate_x := rng.choice([generate_dates] * 4 + [generate_durations, None]):
        cells, x, order = generate_x(rng, row_count)
    else:
        x, order = 125.0 * np.arange(row_count), None
        cells = list(map(format_number, x))
    rows = list(zip(cells, map(format_number, y)))
    if rng.random() < 0.2:
        rows, x, y = rows[::-1], x[::-1], y[::-1]
    rows.insert(rng.randrange(1, row_count), rng.choice([[], ["# recalibrated"], ["", ""]]))
    preamble = rng.choice([[], [["Run 7"], []], [["# encoding: latin-1"]], [["GAIN=2", "3"]]])
    rows = [*preamble, ["Time", "Höhe °C"], *rows, *rng.choice([[], [["Total", "1"]]])]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=rng.choice(["\n", "\r\n"])).writerows(rows)
    data = text.getvalue().encode(rng.choice(["utf-8-sig", "utf-8", "utf-16", "cp1252"]))
    return rng.choice([bytes, gzip.compress])(data), x, y, {"dates": order, "decimal": decimal}


def assert_round_trip(seed):
    """Assert that the file is read exactly. Return whether an error or a note named an option."""
    data, x, y, options = generate_file(random.Random(seed))
    try:
        table = uat.read_table(io.BytesIO(data))
        requires_options = options["decimal"] == "," and "--decimal ," in "".join(table.notes)
    except ValueError as error:
        assert re.search("specify --(dates|decimal)", str(error)), f"seed {seed}"
        requires_options = True
    if requires_options:
        table = uat.read_table(io.BytesIO(data), **options)
    np.testing.assert_array_equal(table.x, x, f"seed {seed}")
    assert table.y.tolist() == y and table.names == {"x": "Time", "y": "Höhe °C"}, f"seed {seed}"
    return requires_options


def test_random_series_is_read_exactly_or_requires_an_option():
    assert sum(map(assert_round_trip, range(200))) < 40


def test_corrupted_file_is_read_or_raises_a_one_line_value_error():
    for seed in range(150):
        rng = random.Random(seed)
        data = generate_file(rng)[0]
        with contextlib.suppress(gzip.BadGzipFile):
            data = gzip.decompress(data)
        data = data[: rng.randint(1, 1500)]
        for _ in range(rng.randint(1, 6)):
            index = rng.randrange(len(data) + 1)
            insertion = rng.choice([*'\n",;.\t #-:/e9\0é\x1b', "", "NA", "\n\n", "1e999", "9" * 25])
            data = data[:index] + insertion.encode() + data[index + rng.choice([0, 0, 1, 5, 40]) :]
        try:
            table = uat.read_table(io.BytesIO(data))
        except ValueError as error:
            assert str(error).startswith("cannot read") and str(error).isprintable(), seed
        else:
            assert len(table.x) == len(table.y) and not np.isinf(table.y).any(), seed
