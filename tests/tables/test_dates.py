import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

DATES = pd.date_range("2023-01-09 09:00", periods=30, freq="7h")
HOURS = pd.date_range("2024-01-01 01:00", periods=20, freq="h")
MONTHS = pd.date_range("1966-01-01", periods=60, freq="MS")


@pytest.mark.parametrize(
    ("date_format", "start", "row_count"),
    [
        ("%d-%b-%Y %H:%M:%S", "2024-01-01 01:00", 20),
        ("%b %d, %Y %I:%M %p", "2024-01-15 13:00", 10),
        ("%a %b %d %H:%M:%S %Y", "2024-01-01 01:00", 20),
        ("%a, %d %b %Y %H:%M:%S +0000", "2024-02-02 02:00", 20),
    ],
)
def test_hours_are_read_when_the_first_rows_fields_coincide(read_x, date_format, start, row_count):
    expected = pd.date_range(start, periods=row_count, freq="h")
    assert_array_equal(read_x(expected.strftime(date_format)), expected)


@pytest.mark.parametrize("date_format", ["%b %y", "%b-%y", "%B '%y", "%y-%b", "%m/%Y", "%YM%m"])
@pytest.mark.parametrize("year", [1966, 1970, 1998, 2010])
def test_monthly_dates_have_the_expected_century(read_x, date_format, year):
    expected = pd.date_range(f"{year}-01-01", periods=60, freq="MS")
    assert_array_equal(read_x(expected.strftime(date_format)), expected)


def test_assumed_year_is_noted(read_text):
    note = "The dates have no four-digit year; read 'Jan 70' as 1970-01-01."
    assert read_text("month,y\nJan 70,1\nFeb 70,2\n").notes == (note,)
    assert read_text("month,y\nJan 1970,1\nFeb 1970,2\n").notes == ()


@pytest.mark.parametrize(
    ("header", "date_format"),
    [
        ("when", "%Y-%m-%dT%H:%MZ"),
        ("when", "%Y-%m-%dT%H"),
        ("when", "%Y-%m-%d %H:%M:%S,000 UTC"),
        ("when", "%Y-%m-%d %I %p"),
        ("when", "%Y%m%d%H%M"),
        ("when", "%Y%m%d:%H%M"),
        ("when", "%Y-%m-%dT%H:%M:%S.0/2030-01-01T00:00:00.0"),
        ("when", "%d.%m.%Y %H.%M.%S"),
        ("when", "%A, %B %d, %Y at %I:%M\u202f%p"),
        ("when", "%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)"),
        ("when", "%a %b %d %H:%M:%S UTC %Y"),
        ("when", "%Y年%m月%d日 %H:%M"),
        ("Date;Time", "%d/%m/%Y;%H:%M"),
        ("Date;Time", "%Y%m%d;%H:%M"),
        ("Year;Month;Day;Hour", "%Y;%m;%d;%H"),
    ],
)
def test_date_format(read_x, header, date_format):
    assert_array_equal(read_x(DATES.strftime(date_format), header), DATES)


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("Day;Month;Year", ["2;1;2024", "3;2;2025"], "2024-01-02 2025-02-03"),
        ("Year;Quarter", ["2024;Q1", "2024;Q2"], "2024-01 2024-04"),
        ("Year;Month", ["2024;March", "2024;Apr"], "2024-03 2024-04"),
        ("Time;Date", ["08:00;2024-01-02", "09:30;2024-01-02"], "2024-01-02T08 2024-01-02T09:30"),
        ("Date;Site;Time", ["2024-01-02;A;08:00"] * 2, "2024-01-02T08 2024-01-02T08"),
        ("day", ["Jan-30", "Jan-31", "Jan-29"], "2001-01-30 2001-01-31 2001-01-29"),
        ("day", ["Dec 15", "Jan 1", "Jan 15", "Feb 1"], "2001-12-15 2002-01 2002-01-15 2002-02"),
        ("day", ["28-Feb", "29-Feb", "1-Mar"], "2004-02-28 2004-02-29 2004-03-01"),
        ("when", ["Jan  5 13:00:00", "Jan  5 14:00:00"], "2001-01-05T13 2001-01-05T14"),
        ("month", ["202312", "202401"], "2023-12 2024-01"),
        ("date", ["45322", "45322.5"], "2024-01-31 2024-01-31T12"),
        ("when", ["2024 Q1", "Q4 2024"], "2024-01 2024-10"),
        ("when", ["1st Sept 2024", "2024-09-02", "13/9/2024"], "2024-09 2024-09-02 2024-09-13"),
        ("when", ["2024-01-02", " NA ", "2024-01-02 10:00 GMT+1"], "2024-01-02 NaT 2024-01-02T09"),
        ("when", ["2024-03-09 24:00 EST", "2024-03-10 04:00 EDT"], "2024-03-10T05 2024-03-10T08"),
        ("when", ["2024-01-02T06:00:00.25+05:30"] * 2, "2024-01-02T00:30:00.25 " * 2),
    ],
)
def test_date_cells(read_x, header, cells, expected):
    assert_array_equal(read_x(cells, header), np.array(expected.split(), "M8[us]"))


@pytest.mark.parametrize(
    ("header", "row_format", "dates"),
    [
        ("when y", "%F %T {}", DATES),
        ("Date Time y", "%F %I:%M %p {}", DATES),
        ("Date,Hour,y", "%F,%H,{}", HOURS),
        ("#YY MM DD hh mm y\n#yr mo dy hr mn degC", "%Y %m %d %H %M {}", DATES),
        ("TOA5,Logger,7\nTIMESTAMP,RECORD,y\nTS,RN,Deg C\n,,Avg", "%F %T,%H,{}", DATES),
        ("agency\tdatetime\ty\n5s\t20d\t14n", "USGS\t%F %R\t{}", DATES),
        ("when,y", "%d/%m/%y,{}", MONTHS + pd.Timedelta(days=14)),
        ("t,y", "%Y%m%d,{}", pd.date_range("1958-12-20", periods=30)),
        ("date,y", "%y%m%d,{}", pd.date_range("2024-01-01", periods=60)),
    ],
)
def test_instrument_and_agency_export(read_text, header, row_format, dates):
    rows = [row.format(i + 0.5) for i, row in enumerate(dates.strftime(row_format))]
    table = read_text("\n".join([header, *rows]), y="y")
    assert_array_equal(table.x, dates)
    assert_array_equal(table.y, np.arange(len(dates)) + 0.5)


def test_numbers_that_resemble_dates_stay_numbers(read_text, read_x):
    assert read_x(1_701_010_100 + np.arange(30), "t").dtype == float
    assert_array_equal(read_text("Year,mm\n1990,812\n1991,655\n").y, [812, 655])
    table = read_text("date,HR,steps\n2024-01-01,61,900\n2024-01-02,75,400\n", y="steps")
    assert_array_equal(table.x, pd.to_datetime(["2024-01-01", "2024-01-02"]))


def test_possible_serial_dates_are_noted(read_text):
    table = read_text("Time,y\n45300.25,1\n45300.5,2\n")
    assert table.x.tolist() == [45300.25, 45300.5] and "spreadsheet dates" in table.notes[0]


def test_last_cell_determines_the_order_of_the_whole_column(read_x):
    dates = pd.date_range(end="2024-01-13", periods=1500, freq="min")
    for date_format in ("%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"):
        cells = dates.strftime(date_format)
        assert_array_equal(read_x(cells), dates)
        with pytest.raises(ValueError, match="line 2: .* day and month .* --dates dmy or --dates"):
            read_x(cells[:-1])


@pytest.mark.parametrize("date_format", ["%y/%m/%d %H:%M", "%y-%b-%d %H:%M"])
@pytest.mark.parametrize("dates", [DATES, DATES[::-1], DATES.append(DATES)])
def test_leading_two_digit_year_requires_the_order(read_x, date_format, dates):
    with pytest.raises(ValueError, match="day and year .* --dates ymd"):
        read_x(dates.strftime(date_format))
    assert_array_equal(read_x(dates.strftime(date_format), dates="ymd"), dates)


@pytest.mark.parametrize(
    "cell",
    [
        "2023-02-30",
        "2023-13-01",
        "31.31.2020",
        "0001-01-01",
        "2023-01",
        "Jan 15",
        "2023-01-20 25:00",
        "2023-01-20 10:61",
        "2023-01-20 10:00 IST",
    ],
)
def test_invalid_date_is_reported_with_its_line(read_x, cell):
    with pytest.raises(ValueError, match=f"line 32: '{cell}' in column when is not"):
        read_x([*DATES, cell, *DATES])


def test_unsupported_date_fields_are_rejected(read_x):
    with pytest.raises(ValueError, match="'Year' and 'Week' appear to be fields of one date"):
        read_x([f"2024;{week}" for week in range(1, 9)], "Year;Week", x="Year", y="level")
