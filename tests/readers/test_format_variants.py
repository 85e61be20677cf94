"""Less common forms of workbooks, ARFF, SPMF, JSON, Parquet and data frames."""

import csv
import io
import zipfile
from decimal import Decimal
from pathlib import Path

import pytest
import xlsxwriter
from basket_samples import EXPECTED, LINES, TWO_BASKETS
from helpers import fetch_baskets, fetch_counts
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import LONG, RAGGED, mine_items, read_baskets, write_file, write_workbook

import fim_sql
from fim_sql.errors import InputError, UsageError

pytestmark = pytest.mark.usefixtures("working_directory")


def test_the_sheet_is_inferred_or_named():
    lines = [["Sales"], [], ["order", "item"], [536365, 7], [536365, "007"], ["Total"]]
    path = write_workbook("a.xlsx", Notes=[["Read me"]], Lines=lines)
    assert sorted(mine_items(path).transactions.fetchall()) == [("536365", "007"), ("536365", "7")]
    assert mine_items(path).summary["baskets"] == 1
    path = write_workbook("b.xlsx", May=lines, June=[lines[2], [1, "a"]])
    assert fetch_counts(mine_items(path, sheet="june").itemsets) == {"a": 1}
    with pytest.raises(fim_sql.FimSqlError, match="Choose among 'May', 'June' with `sheet`"):
        mine_items(path)


def test_a_key_merged_down_belongs_to_each_of_its_rows():
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("C3", ["item", "a", "b", "a"])
        sheet.write_column("B3", ["order", None, None, 2])
        sheet.merge_range("B4:B5", 1)
    assert fetch_baskets(mine_items("a.xlsx")) == TWO_BASKETS[1]


CELLS = st.text('ab", ', min_size=1, max_size=4).filter(lambda cell: cell.strip() == cell)


@settings(max_examples=10)
@given(st.lists(st.lists(CELLS, min_size=1, max_size=3), min_size=20, max_size=20))
def test_baskets_are_split_as_they_were_quoted(baskets):
    for quoting in (csv.QUOTE_ALL, csv.QUOTE_MINIMAL):
        text = io.StringIO()
        csv.writer(text, quoting=quoting).writerows(baskets)
        actual = read_baskets(text.getvalue(), **RAGGED, delimiter=",", header=False)
        assert actual == (20, sorted(sorted(set(basket)) for basket in baskets))


ARFF = "@relation r\n@attribute a numeric\n@attribute 'b c' {0,1}\n@attribute spend {low,high}\n@data\n"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.arff", ARFF + "1,0,low\n1,1,high\n", [["a", "b c", "spend=high"], ["a", "spend=low"]]),
        ("a.arff", ARFF + "1\t0\t'low'\n1 1 high\n", [["a", "b c", "spend=high"], ["a", "spend=low"]]),
        (
            "a.arff",
            ARFF + "{0 3}\n{0 1, 1 1,2 'high'} % c\n",
            [["a", "b c", "spend=high"], ["a", "spend=low"]],
        ),
        (
            "a.arff",
            "@relation r\n@attribute a string\n@data\n'x\\'s\\ty'\n\"p,q\"\n",
            [["a=p,q"], ["a=x's\ty"]],
        ),
        ("a.txt", "2 3 5:9:4 2 3:1\n2:4:4:2\n", [["2"], ["2", "3", "5"]]),
        ("a.dat", "2 3 5|1\n2|2\n", [["2"], ["2", "3", "5"]]),
        (
            "a.jsonl",
            '{"order":1.0,"item":7}\n{"order":1,"item":"7.0"}\n{"order":NaN,"item":1}\n{"order":2,"item":7.0}\n',
            [["7"], ["7", "7.0"]],
        ),
        ("a.jsonl", '[7.0,NaN,"NaN"]\n[7,1.5]\n', [["1.5", "7"], ["7", "NaN"]]),
    ],
)
def test_format_specific_syntax_is_parsed(name, text, expected):
    assert read_baskets(text, name) == (len(expected), expected)


def test_an_open_document_workbook_is_read():
    def format_row(cells):
        texts = (
            f'<table:table-cell office:value-type="string"><text:p>{cell}</text:p></table:table-cell>'
            for cell in cells
        )
        return f"<table:table-row>{''.join(texts)}</table:table-row>"

    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    sheet = (
        f'<table:table table:name="S">{"".join(map(format_row, [("order", "item"), *LINES]))}</table:table>'
    )
    with zipfile.ZipFile("a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        body = f"<office:body><office:spreadsheet>{sheet}</office:spreadsheet></office:body>"
        book.writestr("content.xml", f"<office:document-content {spaces}>{body}</office:document-content>")
    assert fetch_baskets(mine_items("a.ods")) == EXPECTED[1]


def test_lines_with_no_value_are_counted_and_a_sheets_footer_is_skipped():
    path = write_workbook(
        "a.xlsx", Lines=[["order", "item", "price"], [1, "a", 2], [1, "b", "#N/A"], [2, "a"], ["Page 1 of 1"]]
    )
    summary = mine_items(path, value="price").summary
    assert (summary["baskets"], summary["rows_without_value"]) == (2, 2)


def test_parquet_is_read_as_written():
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")

    def write_parquet(**columns):
        pq.write_table(pa.table(columns), "a.parquet")
        return "a.parquet"

    assert fetch_baskets(
        mine_items(write_parquet(order=[b"\xff", b"\xfe"], item=["café".encode(), b"a"]))
    ) == [
        ["a"],
        ["café"],
    ]
    assert fetch_baskets(mine_items(write_parquet(items=[["café".encode()]]))) == [["café"]]
    assert fetch_counts(mine_items(write_parquet(Milk=[1, 0], milk=[1, 1])).itemsets) == {
        "Milk": 1,
        "milk": 2,
    }
    wide = pa.array([Decimal(10**20), Decimal(10**20 + 1)], pa.decimal256(76, 38))
    assert fetch_baskets(mine_items(write_parquet(order=[1, 2], item=["a", "b"], price=wide))) == [
        ["a"],
        ["b"],
    ]
    with pytest.raises(InputError, match="over 38 digits"):
        mine_items(write_parquet(note=[{"x": [1]}] * 2, order=wide, item=["a", "b"]))


def test_matrices_are_one_hot():
    np, sparse = pytest.importorskip("numpy"), pytest.importorskip("scipy.sparse")
    flags = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 1]])
    for matrix in (
        flags > 0,
        flags * 1.0,
        flags.tolist(),
        list(flags > 0),
        sparse.csr_matrix(flags),
        sparse.coo_array(flags * 3),
    ):
        result = mine_items(matrix)
        assert (result.summary["baskets"], fetch_baskets(result)) == (3, [["0", "2"], ["1", "2"]])
    assert fetch_baskets(mine_items(flags * 5, layout="onehot")) == [["0", "2"], ["1", "2"]]
    assert fetch_baskets(mine_items(np.array([[7, 8], [8, 9]]))) == [["7", "8"], ["8", "9"]]
    with pytest.raises(InputError, match="quantities or the numbers of items"):
        mine_items(flags * 5)


def test_unusual_frames_are_read_and_other_objects_refused():
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")
    lines = {"order": [number for number, _ in LINES], "item": [item for _, item in LINES]}
    unused = pl.DataFrame(lines).with_columns(gap=None, big=pl.lit(1, pl.Int128))
    boxed = pl.DataFrame(lines).with_columns(
        pl.Series("order", [Path(str(key)) for key in lines["order"]], pl.Object)
    )
    for frame in (pd.DataFrame(lines)[::-1], unused, boxed):
        assert fetch_baskets(mine_items(frame)) == EXPECTED[1]
    with pytest.raises(InputError, match="add `layout='basket'` `item='item'`"):
        mine_items(pd.DataFrame({"order": [1, 2], "item": ["{'a', 'b'}", "{'a'}"]}), **LONG)
    grouped = pd.DataFrame(lines).groupby("order")
    for source in (grouped, grouped["item"], pl.DataFrame(lines).group_by("order"), lines.items()):
        with pytest.raises(UsageError, match=f"Cannot mine the {type(source).__name__}"):
            mine_items(source)


def test_a_query_needs_no_database_and_its_files_are_never_overwritten():
    path = write_file("n,what\n1,a\n1,b\n", "it's.csv")
    query = "select n as basket, what as item from 'it''s.csv' -- lines"
    assert fetch_baskets(fim_sql.mine(query=query, min_count=1)) == [["a", "b"]]
    with pytest.raises(fim_sql.FimSqlError, match="input"):
        fim_sql.mine(query=query, itemsets_out=path)
    with pytest.raises(InputError, match="`query` cannot run"):
        fim_sql.mine(query="copy (select 1) to 'b.csv'")
