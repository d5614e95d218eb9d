import io

import pytest

import uat_keras as uat


def format_table(header, template):
    """Return 12 rows in which `i` counts from 1, and `a` and `b` are unsorted floats."""
    rows = (template.format(i=i + 1, a=7 + i * i % 5 / 4, b=0.1 + i % 3 / 8) for i in range(12))
    return "\n".join([header, *rows]) + "\n"


@pytest.mark.parametrize(
    ("header", "template", "expected_names"),
    [
        ("sample,value,error", "{i},{a},{b}", "sample value error"),
        ("n,mean,stdev", "{i},{a},{b}", "n mean stdev"),
        ("id,value,error", "{i},{a},{b}", "id value error"),
        ("depth(m),T (°C)", "{i}.5,{i}9", "depth(m) T (°C)"),
        ("n,time", "{i},{i}.25", "n time"),
        ("Data:  y  x", "{b} {a}", "x y"),
        ("rownames,time,value", "{i},{i}.5,{a}", "time value"),
        ("rownames,x", "{i},{a}", "rownames x"),
        ("rownames,dose,effect", "{i},{a},{b}", "dose effect"),
        ("time vel errvel", "{i} {a} {b}", "time vel errvel"),
        ("label,t,level", "#{i},{i},{a}", "t level"),
    ],
)
def test_default_columns(read_text, header, template, expected_names):
    table = read_text(format_table(header, template))
    assert " ".join(table.names.values()) == expected_names and len(table.x) == 12


@pytest.mark.parametrize(
    ("header", "template", "options", "message"),
    [
        ("t,x,y", "{i},{a},{b}", {}, "like '1.0', '7.0', '0.1'. For example: .* --x t --y y"),
        ("sample,ch1,ch2", "{i},{a},{b}", {"y": "ch1"}, "--x sample --y ch1"),
        ("date,requests,error_rate", "2024-01-{i:02},{a},{b}", {}, "--y .* 2 'requests'"),
    ],
)
def test_ambiguous_columns_are_listed(read_text, header, template, options, message):
    with pytest.raises(ValueError, match=message):
        read_text(format_table(header, template), **options)


@pytest.mark.parametrize(
    "options", [{"y": "b", "sigma": "4"}, {"x": "time", "y": 3, "sigma": "B error"}]
)
def test_columns_by_name_or_number(read_text, options):
    table = read_text(format_table("Time (s),A,B,B error", "{i},{a},7{a},{b}"), **options)
    assert list(table.names.values()) == ["Time (s)", "B", "B error"]
    assert (table.x[0], table.y[0], table.sigma[0]) == (1, 77, 0.1)


@pytest.mark.parametrize(
    ("header", "template"), [("Date,Time", "2024-01-31,{i}:00"), ("Year,Month", "2024,{i}")]
)
def test_date_whose_first_column_is_constant_is_x(read_text, header, template):
    table = read_text(format_table(header + ",total,v", template + ",{i}.5,{a}"), y="v")
    assert table.names["x"] == header.replace(",", " + ") and len(set(table.x)) == 12


def test_unused_error_column_is_not_validated(read_text):
    text = "t,v,v_err,weight\n1,5,0.1,2\n2,7,broken,3\n4,6,0.2,4\n5,9,0.1,2\n"
    assert read_text(text, sigma="weight").sigma.tolist() == [2, 3, 4, 2]
    table = read_text("t,v,v_err\n1,5,0\n2,7,\n4,6,0.2\n")
    assert table.sigma is None and not any("v_err" in note for note in table.notes)


def test_read_columns_selects_the_numeric_columns():
    text = format_table("id;site;Girth;Height", "{i};A;{a};{b}").replace(".", ",")
    assert list(uat.read_columns(io.StringIO(text)).values) == ["Girth", "Height"]
    columns = uat.read_columns(io.StringIO(text), ["height"], others=True)
    assert columns.values["Height"][1] == 0.225 and "id, site" in columns.notes[0]
    with pytest.raises(ValueError, match="line 2: 'A' in column site"):
        uat.read_columns(io.StringIO(text), ["site"])


def test_rejected_error_column_adds_no_notes(read_text):
    table = read_text("t,flux,flux_err\n1,5,0\n2,7,\n3,4,1\n")
    assert table.sigma is None and not any("flux_err" in note for note in table.notes)
