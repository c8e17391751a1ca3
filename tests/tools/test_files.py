import json
from random import Random

import pytest
import yaml

import harness_lab as lab
from harness_lab.tools import files as tools
from tests.test_tables import build_workbook


def build_workspace(text, name="f"):
    return lab.Workspace({name: text})


@pytest.mark.parametrize(
    "text",
    [
        'name,unit price\n"Lee, Jo",3\nAl,4.5\n',
        "name;Unit_Price\r\nLee, Jo;3\r\n\r\nAl; 4.5\r\n",
        "name\tunit price\nLee, Jo\t3\nAl\t4.5",
        "| name | unit price |\n| --- | ---: |\n| Lee, Jo | 3 |\n| Al | 4.5 |\n",
        '{"all": [{"name": "Lee, Jo", "unit price": 3}, {"name": "Al", "unit price": 4.5}]}',
    ],
)
def test_table_formats_give_the_same_columns(text):
    assert tools.column(build_workspace(text), "f", "unit price") == [3, 4.5]
    assert tools.column(build_workspace(text), "f", "unit price", where="al") == [4.5]
    assert tools.column(build_workspace(text), "f", "name", where="unit price = 3") == ["Lee, Jo"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("other_key=1\nkey = 80 # web\n", 80),
        ('export KEY="a=b"\n', "a=b"),
        ("- key: 3.10\n", "3.10"),
        ("key: 007\n", "007"),
        ('{"outer": {"key": [1, 2]}}', [1, 2]),
    ],
)
def test_lookup_in_a_file_without_a_suffix(text, value):
    assert tools.lookup(build_workspace(text), "f", "key") == value


def test_lookup_with_several_values_needs_a_section():
    sections = build_workspace("[a]\nport = 1\n[b]\nport = 2\n")
    assert tools.lookup(sections, "f", "port", after="b") == 2
    with pytest.raises(ValueError, match="2 values"):
        tools.lookup(sections, "f", "port")


def test_errors_list_the_available_names():
    table = lab.Workspace({"t.csv": "a,b\n1,2\n", "c.ini": "port=1"})
    with pytest.raises(ValueError, match="columns are: a, b"):
        tools.column(table, "t.csv", "c")
    with pytest.raises(ValueError, match=r"port is in c\.ini"):
        tools.lookup(table, "t.csv", "port")
    with pytest.raises(FileNotFoundError, match=r"c\.ini, t\.csv"):
        tools.read(table, "x")


def test_text_tools_filter_lines_and_names():
    files = lab.Workspace({"a/log": "ERROR -3\n\nno error 1.5\nWARN 2-4\n", "b": "error"})
    assert tools.lines(files, "a/log", "ERROR") == ["ERROR -3"]
    assert tools.lines(files, "a/log", "warn") == ["WARN 2-4"]
    assert tools.numbers(files, "a/log") == [-3, 1.5, 2, 4]
    assert tools.search(files, "warn") == ["a/log: WARN 2-4"]
    assert (tools.list_files(files, "./a/"), tools.list_files(files, ".")) == (
        ["a/log"],
        ["a/log", "b"],
    )


@pytest.mark.parametrize(
    ("directory", "count"), [("", 3), (".", 3), ("./", 3), (".ci", 1), ("./.ci/", 1), ("/ci", 2)]
)
def test_list_files_filters_by_directory(directory, count):
    files = lab.Workspace(dict.fromkeys([".ci/a", "ci/b", "ci/c"], ""))
    assert len(tools.list_files(files, directory)) == count


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("n.txt", "1,250\n-.25\n−5\n1e-05\n", [1250, -0.25, -5, 0.00001]),
        ("n.txt", "Paid $1,234.50, then -$3 and 1\u202f000.", [1234.5, -3, 1000]),
        ("n.txt", "1,2,3 and 4, 5; pages 3–5", [1, 2, 3, 4, 5, 3, 5]),
        ("n.txt", "- 5\n- 7 on 2024-03-05", [5, 7, 2024, 3, 5]),
        ("n.txt", "v1.2.3 has 2.5 million users.4 left", [2500000, 4]),
        ("n.txt", "氣溫-5，負３，共3萬元", [-5, -3, 30000]),
        ("n.txt", "x,y\n5,100\n7,200\n", [5, 100, 7, 200]),
        ("n.txt", "[1,250]", [1, 250]),
        ("n.csv", '5,100\n7,"1,200"\n', [5, 100, 7, 1200]),
        ("n.csv", "item;price\na;3,5\nb;1.250\n", [3.5, 1250]),
        ("n.json", '{"a":[1,250],"b":true,"c":1e-05}', [1, 250, 0.00001]),
    ],
)
def test_numbers_returns_whole_values(name, text, expected):
    assert tools.numbers(build_workspace(text, name), name) == expected


@pytest.mark.parametrize(
    "text", ["3,5", "1.234,5", "100,200,300", "1,2,3\n5,100", "3萬5千", "1e999"]
)
def test_numbers_raises_on_an_ambiguous_or_infinite_value(text):
    with pytest.raises(ValueError, match="one number or several|too large"):
        tools.numbers(build_workspace(text), "f")


def read_column(name, cells, delimiter=","):
    lines = [f"item{delimiter}{name}", *(f'x{delimiter}"{cell}"' for cell in cells.split("|"))]
    return tools.column(build_workspace("\n".join(lines), "t.csv"), "t.csv", name)


@pytest.mark.parametrize(
    ("name", "cells", "delimiter", "expected"),
    [
        ("x", "$9.50|$120.00", ",", [9.5, 120]),
        ("x", "9.50|12.25|7", ",", [9.5, 12.25, 7]),
        ("price", "9.50|12.5", ",", [9.5, 12.5]),
        ("x", "1,250|−3|(40)|1e-05|.5", ",", [1250, -3, -40, 0.00001, 0.5]),
        ("x", "１２．５|4.5-", ",", [12.5, -4.5]),
        ("x", "9%|12.5%", ",", [9, 12.5]),
        ("x", "3|n/a|", ",", [3, "n/a", ""]),
        ("x", "9,50|1.200", ";", [9.5, 1200]),
        ("x", "9,5 €|1 200,5 €", "\t", [9.5, 1200.5]),
        ("version", "3.10", ",", ["3.10"]),
        ("x", "3.9|3.10|3.11", ",", ["3.9", "3.10", "3.11"]),
        ("x", "007|120", ",", ["007", "120"]),
        ("x", "+886912345678", ",", ["+886912345678"]),
        ("x", "192.168.100.200|10.0.0.1", ";", ["192.168.100.200", "10.0.0.1"]),
        ("id", "12345678901234567890", ",", [12345678901234567890]),
    ],
)
def test_column_converts_numbers_and_keeps_identifiers(name, cells, delimiter, expected):
    assert read_column(name, cells, delimiter) == expected


@pytest.mark.parametrize(
    ("cells", "delimiter", "message"),
    [
        ("1.250|2", ";", "decimal mark or a thousands mark"),
        ("1,250", "\t", "decimal mark or a thousands mark"),
        ("2,3", "\t", "decimal or a list"),
        ("2,5|3.5", ";", "both 3.5 and 2,5"),
        ("$5|€7", ",", "mixes"),
    ],
)
def test_column_raises_on_ambiguous_numbers(cells, delimiter, message):
    with pytest.raises(ValueError, match=message):
        read_column("x", cells, delimiter)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", '{"a": 1}\n{"a": 2}\n\n{"a": 3}\n'),
        ("t.txt", '{"a": 1}\r\n{"a": 2}\r\n{"a": 3}'),
        ("t.json", '\ufeff{"errors": [], "all": [{"a": 1}, {"a": 2}, {"a": 3}]}'),
        ("t.yaml", "- a: 1\n- a: 2\n- a: 3\n"),
        ("t.toml", "[[t]]\na = 1\n[[t]]\na = 2\n[[t]]\na = 3\n"),
        ("t.csv", "\ufeffa\r\n1\r\n2\r\n3\r\n"),
        ("t.xlsx", [["a"], [1], [2], [3]]),
    ],
)
def test_rows_reads_each_record_format(name, content):
    workspace = lab.Workspace({})
    workspace.write(name, content if isinstance(content, str) else build_workbook(content))
    assert tools.rows(workspace, name) == [{"a": 1}, {"a": 2}, {"a": 3}]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.txt", "Dear Ann,\nsee you soon.\n", "t.txt is not a table"),
        ("t.csv", "item,price\na,1\nb,1,250\n", "t.csv, line 3.*3 cells"),
        ("t.csv", "a,a\n1,2\n", "two columns"),
        ("t.csv", "12\n5\n", "no header"),
        ("t.json", '{"a": [{"x": 1}], "b": [{"x": 2}]}', "several tables: a, b"),
        ("t.jsonl", '{"a": 1}\n{"a": \n', "not valid JSON at line 3"),
    ],
)
def test_rows_raises_on_a_malformed_table(name, text, message):
    with pytest.raises(ValueError, match=message):
        tools.rows(build_workspace(text, name), name)


def test_final_row_of_totals_is_returned_only_on_request():
    workspace = build_workspace("item,units\na,2\nb,3\nTotal,5\n")
    assert tools.column(workspace, "f", "units") == [2, 3]
    assert tools.column(workspace, "f", "units", where="total") == [5]
    assert tools.column(build_workspace("firm,units\nBP,2\nTotal,9\n"), "f", "units") == [2, 9]


def test_where_matches_a_cell_as_typed_or_by_value():
    workspace = build_workspace('item,price,sizes\na,$9.50,"2,3"\nb,$7,"4,5"\n')
    for where in ("price=9.5", "$9.50", "9.5", "sizes=2,3"):
        assert tools.column(workspace, "f", "item", where) == ["a"]


@pytest.mark.parametrize(
    ("name", "text", "after", "expected"),
    [
        ("c.ini", "key = #ff0000\n", "", "#ff0000"),
        ("c.ini", "key = #ff0000 ; red\n", "", "#ff0000"),
        ("c.ini", "\ufeff[a]\r\n;key = 1\r\nkey = Issue #12, 50%\r\n", "", "Issue #12, 50%"),
        ("c.ini", "[a]\rkey = one\r  two\r", "a", "one\ntwo"),
        ("c.ini", "[DEFAULT]\nkey = 1\n[a]\n[b]\nkey = 2\n", "a", 1),
        ("c.conf", "verbose\n[a]\nkey = 1\n[b]\nkey = 2\n", "[b]", 2),
        ("c.yaml", 'key: "Issue #12 fixed"\n', "", "Issue #12 fixed"),
        ("c.txt", 'key: "Issue #12 fixed" # note\n', "", "Issue #12 fixed"),
        ("c.txt", "key = http://host/#top\n", "", "http://host/#top"),
        (
            "c.yaml",
            "key: [3.10, NO, 010, 12:30, true, 8]\n",
            "",
            ["3.10", "NO", "010", "12:30", True, 8],
        ),
        ("c.yaml", "key: |\n  a: 1\n  b\n", "", "a: 1\nb\n"),
        ("c.yaml", "base: &base {key: 1}\nweb:\n  <<: *base\ndb: {key: 2}\n", "web", 1),
        ("c.toml", "[a.b]\nkey = 1_000\n[c.b]\nkey = 2.50\n", "c.b", 2.5),
        ("c.toml", "key = 2024-03-05\n", "", "2024-03-05"),
        (".env", 'export KEY="a # b"\nOTHER=1\n', "", "a # b"),
        ("p.json", '[{"key":30,"name":"Ann"},{"key":41,"name":"Bob"}]', "Ann", 30),
        ("p.json", '[{"name":"Ann","home":{"key":1}},{"name":"Bob","key":2}]', "Ann", 1),
        ("p.txt", "key: 30\nname: Ann\n\nkey: 41\nname: Bob\n", "Ann", 30),
        ("p.md", "## Ann\n- **key:** 30\n\n## Bob\n- **key:** 41\n", "Bob", 41),
    ],
)
def test_lookup_returns_the_whole_value(name, text, after, expected):
    assert tools.lookup(build_workspace(text, name), name, "key", after) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.ini", "[web]\nhost = a\n[db]\nport = 1\n"),
        ("c.ini", "name = web\n[db]\nport = 1\n"),
        ("c.txt", "[web]\nhost = a\n[db]\nport = 1\n"),
        ("c.txt", "web:\n  host: a\nport: 1\n"),
        ("c.txt", "name: web\n\nname: db\nport: 1\n"),
        ("c.md", "# web\nhost: a\n# db\nport: 1\n"),
        ("c.yaml", "web:\n  host: a\nport: 1\n"),
        ("c.toml", "[web]\n[db]\nport = 1\n"),
        ("c.json", '[{"name": "web", "uses": {"name": "db", "port": 1}}]'),
    ],
)
def test_lookup_does_not_return_a_value_from_another_section(name, text):
    with pytest.raises(ValueError, match="has port, but not after web"):
        tools.lookup(build_workspace(text, name), name, "port", after="web")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.ini", "key = 1\nkey = 2\n", "2 values"),
        ("c.json", '{"key": 1, "key": 2}', "twice"),
        ("c.yaml", "key: 1\nkey: 2\n", "twice"),
        ("c.yaml", "key: #ff0000\n", "no value"),
        ("c.yaml", "key: !!python/name:os.getcwd\n", "not valid YAML at line 1"),
        ("c.toml", "a = 1\nkey = x\n", "not valid TOML at line 2"),
    ],
)
def test_lookup_raises_on_an_ambiguous_or_invalid_file(name, text, message):
    with pytest.raises(ValueError, match=message):
        tools.lookup(build_workspace(text, name), name, "key")


def test_lookup_returns_any_string_from_the_requested_section():
    rng = Random(0)
    for _ in range(60):
        data = {
            section: {"key": "v" + "".join(rng.choices(" #;:=[]'\"\\好%\n", k=6))}
            for section in ("a", "b")
        }
        files = {
            "c.json": json.dumps(data),
            "c.yaml": yaml.safe_dump(data),
            "c.toml": "".join(f"[{s}]\nkey = {json.dumps(data[s]['key'])}\n" for s in data),
        }
        for name in files:
            assert tools.lookup(lab.Workspace(files), name, "key", "b") == data["b"]["key"]


def test_arbitrary_text_gives_a_result_or_a_value_error():
    rng = Random(1)
    tokens = [*',;:=#"[]{}|\n\t -.01e$', "key", "\n\n", "---"]
    result_count = 0
    for _ in range(600):
        name = rng.choice("f f.csv f.ini f.yaml f.toml f.json".split())
        workspace = build_workspace("".join(rng.choices(tokens, k=rng.randint(0, 12))), name)
        for tool, arguments in [(tools.lookup, ["key"]), (tools.rows, []), (tools.numbers, [])]:
            try:
                json.dumps(tool(workspace, name, *arguments), allow_nan=False)
                result_count += 1
            except ValueError as error:
                assert "convert" not in str(error) and "JSON compliant" not in str(error)
    assert result_count > 300
