import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import uat_keras as uat


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_declared_encoding_is_ignored(encoding):
    data = "# encoding: latin-1\nt,Temperatur °C\n1,5\n2,7\n".encode(encoding)
    assert uat.read_table(io.BytesIO(data)).names["y"] == "Temperatur °C"


@pytest.mark.parametrize(
    ("text", "message"),
    [("\0\1\2\3" * 50, "binary"), ("PK\3\4junk", "binary"), ('[{"x": 1, "y": 2}]', "JSON")],
    ids=["binary", "corrupt zip", "JSON"],
)
def test_other_formats_are_rejected(read_text, text, message):
    with pytest.raises(ValueError, match=message):
        read_text(text)


def test_file_above_the_size_limit_is_rejected(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(501_000_000)
    with pytest.raises(ValueError, match="limit of 500 MB"):
        uat.read_table(tmp_path / "huge.csv")


def test_first_worksheet_with_a_table_is_read(tmp_path):
    dates, y = pd.date_range("2023-01-09 09:00", periods=30, freq="7h"), np.arange(30) / 8
    book = openpyxl.Workbook()
    book.active.append(["Notes", datetime.date(2020, 1, 1)])
    sheet = book.create_sheet("Data")
    for row in (["A title"], [], [None, "when", "level"], *([None, *p] for p in zip(dates, y))):
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    table = uat.read_table(tmp_path / "book.xlsx")
    assert_array_equal(table.x, dates)
    assert_array_equal(table.y, y)
    with pytest.raises(ValueError, match="no sheet 'other'; it has Sheet, Data"):
        uat.read_table(tmp_path / "book.xlsx", sheet="other")


def test_typed_cells_of_the_visible_worksheet_ignore_decimal(tmp_path):
    durations = pd.timedelta_range("1h", periods=4, freq="10h")
    book = openpyxl.Workbook()
    book.active.sheet_state, sheet = "hidden", book.create_sheet("Data")
    for i, value in enumerate([1.125, "2,5", 3.25, 1000]):
        book.worksheets[0].append([i, i])
        sheet.append([durations[i].to_pytimedelta(), value])
    book.active = 1
    book.save(tmp_path / "book.xlsx")
    for decimal in (None, ","):
        table = uat.read_table(tmp_path / "book.xlsx", decimal=decimal)
        assert table.y.tolist() == [1.125, 2.5, 3.25, 1000]
        assert_array_equal(table.x, durations)
