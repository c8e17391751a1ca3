import csv
import io
from datetime import datetime
from random import Random

import openpyxl
import pytest

from harness_lab.errors import InvalidInputError
from harness_lab.tables import detect_delimiter, parse_table, read_table


def build_workbook(*sheets, number_formats=None):
    workbook = openpyxl.Workbook()
    for index, rows in enumerate(sheets):
        sheet = workbook.create_sheet() if index else workbook.active
        for row in rows:
            sheet.append(row)
    for coordinate, number_format in (number_formats or {}).items():
        workbook.active[coordinate].number_format = number_format
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("required_columns", [(), ("name", "points")])
@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('name,points\n"Lee, Jo",007', 2),
        ('\ufeffName , POINTS,,\r\n,,,\r\n"Lee, Jo", 007,,\r\n', 3),
        ("sep=;\nname;points\nLee, Jo;007\n", 3),
        ("Week 1;\n;\nname;points\nLee, Jo;007\n", 4),
        ("Week 1, 2027\n\nname\tpoints\nLee, Jo\t007\n", 4),
        ("# exported, today\nname|points\nLee, Jo|007\n", 3),
        ("name\tpoints\rLee, Jo\t007\rname\tpoints\r", 2),
        ("| name | points |\n|---|--:|\n| Lee, Jo | 007 |\n", 3),
    ],
)
def test_format_variants_give_the_same_record(text, line, required_columns):
    records = list(parse_table(text, required_columns).iter_records())
    assert records == [(line, {"name": "Lee, Jo", "points": "007"})]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2: '1,2,3' has 3 cells.*double quotes"),
        ('a,b\n"x\ny",2\n3\n', "line 4.*add the missing cells"),
        ("amount\n1,250\n2,500\n", "line 2: '1,250'"),
        ('a,b\n"1,2\n3,4\n', "line 2.*not closed"),
        ("a\0,\0b\0", "UTF-8"),
    ],
)
def test_ragged_or_malformed_text_reports_line_and_remedy(text, message):
    with pytest.raises(InvalidInputError, match=message):
        parse_table(text)


def test_short_rows_are_padded_on_request():
    assert parse_table("a,b\n1\n", pad_short_rows=True).rows[0].cells == ["1", ""]


def test_arbitrary_cells_round_trip():
    rng = Random(0)
    for _ in range(200):
        cells = ["x" + "".join(rng.choices(",;\t|\"'\n 好", k=5)) for _ in range(6)]
        writer = csv.writer(buffer := io.StringIO(), delimiter=rng.choice(",;\t|"))
        writer.writerows([["a", "b"], cells[:2], cells[2:4], cells[4:]])
        table = parse_table(buffer.getvalue(), rng.choice([(), ("a",)]))
        assert [cell for row in table.rows for cell in row.cells] == cells
        assert table.format_csv() == buffer.getvalue()


@pytest.mark.parametrize(
    ("text", "expected"), [("a;b\n1,5;2\n", ";"), ("a,b\n", None), ("Hello, Ann\nBye\n", None)]
)
def test_detect_delimiter_needs_rows_of_equal_width(text, expected):
    assert detect_delimiter(text) == expected


def test_workbook_cells_are_text_as_entered():
    row = [7, 0.25, 3.1, 1 / 3, datetime(2027, 1, 5), True, None, "text"]
    formats = {"A2": "000", "B2": "0%", "C2": "0.00", "D2": "0.00"}
    table = parse_table(build_workbook([list("abcdefgh"), row], number_formats=formats))
    expected = ["007", "25%", "3.10", "0.333333333333333", "2027-01-05", "TRUE", "", "text"]
    assert table.rows[0].cells == expected


def test_required_columns_select_the_worksheet():
    content = build_workbook([["Read me"], ["first"]], [["name"], ["Ann"]])
    assert parse_table(content, ["name"]).rows[0].cells == ["Ann"]
    with pytest.raises(InvalidInputError, match="hide all but one"):
        parse_table(content)


def test_formula_without_a_saved_result_raises():
    with pytest.raises(InvalidInputError, match="line 2: the formula in B2"):
        parse_table(build_workbook([["a", "b"], [1, "=A2*2"]]))


def test_read_table_names_the_file_in_errors(tmp_path):
    (tmp_path / "t.xlsx").write_bytes(b"a,b\n1,2\n")
    with pytest.raises(InvalidInputError, match=r"t\.xlsx, this is not a readable workbook"):
        read_table(tmp_path / "t.xlsx")
