import io
import json
from random import Random

import duckdb
import openpyxl
import pytest

import harness_lab as lab
from harness_lab.environments.directory import load_directory
from harness_lab.tools.sql import client
from harness_lab.tools.sql.client import SqlError, sql
from harness_lab.tools.sql.loading import LARGE_FILE_BYTES
from harness_lab.tools.sql.sources import RESERVED_WORDS, name_tables

SALES = "Item Name,Unit Price\npen,1250.5\nink,2\n"
TOTAL = "SELECT sum(unit_price) FROM sales WHERE item_name IN ('pen', 'ink')"
RECORDS = [
    {"itemName": "pen", "unit": {"price": 1250.5}},
    {"itemName": "ink", "unit": {"price": 2}},
]


def run_query(query, files):
    return sql(lab.Workspace(files), query)


def build_workbook(**sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(content := io.BytesIO())
    return content.getvalue()


SHEET = [["Sales report"], [], ["Item Name", "Unit Price"], ["pen", 1250.5], ["ink", 2]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("sales.csv", SALES),
        ("data/Sales.CSV", "\ufeff" + SALES.replace("\n", "\r\n") + "\r\n,\r\n"),
        ("sales.tsv", SALES.replace(",", "\t")),
        ("sales.csv", "Item Name;Unit Price\npen;1.250,50 €\nink;2,00 €\n"),
        ("sales.csv", 'Report,\n\nItem Name,Unit Price\npen ,"$1,250.50"\nink,$2\nnib,N/A\n'),
        ("sales.json", json.dumps(RECORDS)),
        ("sales.json", "\ufeff" + json.dumps({"count": 2, "results": RECORDS})),
        ("sales.jsonl", "\n".join(map(json.dumps, RECORDS))),
        ("sales.log", "\n".join(map(json.dumps, RECORDS))),
        ("sales.xlsx", build_workbook(first=SHEET)),
    ],
)
def test_every_form_of_a_table_gives_the_same_total(name, content):
    assert run_query(TOTAL, {name: content}) == "1252.5"


def test_parquet_and_worksheets_can_be_joined(tmp_path):
    duckdb.execute(f"COPY (SELECT 'pen' item, 2 units) TO '{tmp_path / 'orders.parquet'}'")
    files = {"orders.parquet": (tmp_path / "orders.parquet").read_bytes()}
    files["shop.xlsx"] = build_workbook(Prices=SHEET, Notes=[["note"], ["none"]])
    query = "SELECT units * unit_price FROM orders JOIN shop_prices ON item = item_name"
    assert run_query(query, files) == "2501"


def test_final_row_of_totals_is_not_counted_twice():
    assert run_query("SELECT sum(unit_price) FROM s", {"s.csv": SALES + "Total,1252.5"}) == "1252.5"
    assert run_query("SELECT count(*) FROM s", {"s.csv": SALES + "Total,7"}) == "3"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "012"], "007 VARCHAR"),
        (["12345678901234567890", "1"], "12345678901234567890 VARCHAR"),
        (["(5.50)", "−2"], "-5.5 DOUBLE"),
        (["$5", "€5"], "$5 VARCHAR"),
        (["NA", "DE"], "NA VARCHAR"),
        (["01/02/2024", "03/04/2024"], "01/02/2024 VARCHAR"),
        (["01/02/2024", "13/04/2024"], "2024-02-01 DATE"),
        (["01/02/2024", "04/13/2024"], "2024-01-02 DATE"),
        (["19-Sep-03", "3-Aug-03"], "2003-09-19 DATE"),
        (["1/2/24", "12/31/24"], "2024-01-02 DATE"),
        (["Jan 5 2000", "Feb 1 2000"], "2000-01-05 DATE"),
        (["2024-01-02T03:04:05Z", "2024-01-02 03:04:05.5"], "2024-01-02 03:04:05 TIMESTAMP"),
    ],
)
def test_column_is_converted_only_if_nothing_is_lost_or_guessed(cells, expected):
    files = {"t.csv": "id,cell\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells))}
    assert run_query("SELECT cell || ' ' || typeof(cell) FROM t WHERE id = 0", files) == expected


def test_formatted_amounts_keep_their_values():
    rng = Random(0)
    for group_mark, decimal_mark in (",.", ".,", " ,"):
        cents = [rng.randint(-(10**9), 10**9) for _ in range(50)]
        marks = str.maketrans(",.", group_mark + decimal_mark)
        rows = "".join(f"x\t{f'{value / 100:,.2f}'.translate(marks)}\n" for value in cents)
        result = run_query("SELECT round(100 * amount) FROM t", {"t.tsv": f"id\tamount\n{rows}"})
        assert list(map(int, result.split())) == cents


def test_log_lines_have_columns_for_their_common_fields():
    line = '10.0.0.{} - - [02/Jan/2024:03:04:05 +0000] "GET /a,b HTTP/1.1" {} 10\r\n'
    files = {"access.log": line.format(1, 200) + line.format(2, 404) + "\r\n" + 'a "quote\r\n'}
    assert run_query("SELECT ip, path FROM access WHERE status = 404", files) == (
        'ip,path\n10.0.0.2,"/a,b"\n'
    )
    assert run_query("SELECT count(*) FROM access", files) == "3"


@pytest.fixture(scope="module")
def large_directory(tmp_path_factory):
    directory, row = tmp_path_factory.mktemp("large"), f'"{"x" * 990}\n",1\n'
    rows = row * (LARGE_FILE_BYTES // len(row) + 5_000)
    (directory / "big [1].csv").write_bytes(f"Title\n\nnote,amount\n{rows}y,0.5\n".encode())
    return directory


def test_large_file_is_read_to_its_end(large_directory):
    result = run_query("SELECT count(*) - sum(amount) FROM big_1", load_directory(large_directory))
    assert result == "0.5"


@pytest.mark.parametrize(
    "query",
    [
        "COPY (FROM big_1 LIMIT 1) TO '{data}'",
        "SELECT 1 FROM big_1; DROP VIEW big_1",
        "SET enable_external_access = true",
        "ATTACH '{outside}.db'",
        "FROM big_1, '{outside}'",
        "FROM big_1, read_text('{outside}')",
        "FROM big_1, query('FROM enable_logging()')",
    ],
)
def test_query_can_only_read_the_workspace_tables(large_directory, tmp_path, query):
    (outside := tmp_path / "private.csv").write_bytes(b"secret\n1\n")
    [data] = large_directory.iterdir()
    size = data.stat().st_size
    with pytest.raises(SqlError, match="one SELECT|not allowed|disabled"):
        run_query(query.format(data=data, outside=outside), load_directory(large_directory))
    assert (data.stat().st_size, list(tmp_path.iterdir())) == (size, [outside])


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT price FROM sales", "unit_price"),
        ("SELECT * FROM sale", "The tables are: sales"),
        ("SELECT count(*) FROM sales WHERE item_name = 'Pen'", "there is item_name = 'pen'"),
        ("SELECT max(unit_price) FROM sales WHERE item_name = 'nib'", "no rows"),
        ("SELECT * FROM sales, range(1000000)", "over 100,000 rows"),
    ],
)
def test_error_says_what_to_change(query, message):
    with pytest.raises(SqlError, match=message):
        run_query(query, {"sales.csv": SALES})


@pytest.mark.parametrize(
    "query", ["SELECT max({0}) FROM t", "FROM t ORDER BY {0}", "FROM t WHERE {0} > '1'"]
)
@pytest.mark.parametrize(("column", "message"), [("amount", "also '#REF!'"), ("day", "unclear")])
def test_numbers_and_dates_that_stayed_text_cannot_be_ordered(query, column, message):
    files = {"t.csv": "amount,day\n9,01/02/2024\n10,02/01/2024\n#REF!,03/01/2024\n"}
    with pytest.raises(SqlError, match=message):
        run_query(query.format(column), files)


def test_worker_is_replaced_after_a_timeout(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SqlError, match="stopped after"):
        patch.setattr(client, "TIMEOUT_SECONDS", 0.3)
        run_query("SELECT sum(hash(range)) FROM sales, range(10000000000000)", {"sales.csv": SALES})
    assert run_query(TOTAL, {"sales.csv": SALES}) == "1252.5"


def test_unreadable_file_is_named_with_the_remedy():
    with pytest.raises(SqlError, match="sales.csv cannot be read.*UTF-8"):
        run_query(TOTAL, {"sales.csv": "品名\n筆".encode("big5")})


def test_table_names_are_unique_and_need_no_quotes():
    names = name_tables(["a/x.csv", "b/x.csv", "2024 Q1.csv", "order.csv", "銷售.csv", "a.py"])
    assert list(names.values()) == ["a_x_csv", "b_x_csv", "_2024_q1", "order_", "銷售"]
    keywords = "FROM duckdb_keywords() WHERE keyword_category = 'reserved'"
    assert {word for word, *_ in duckdb.execute(keywords).fetchall() if "_" not in word} <= (
        RESERVED_WORDS
    )
