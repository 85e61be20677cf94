"""Text files as people save them, and broken ones."""

import gzip
from pathlib import Path

import pytest
from helpers import SPECIAL_ITEM_NAMES, run_cli
from reading import LONG, RAGGED, get_error_message, read_baskets, write_file

from fim_sql.errors import LimitError

pytestmark = pytest.mark.usefixtures("working_directory")


def map_lines(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


DIALECTS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "cp1252": lambda text: text.encode("cp1252"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "nfd": lambda text: text.replace("è", "e\u0300"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mixed ends": lambda text: text.replace("\n", "\r\n", 2),
    "no last end": str.rstrip,
    "blank rows": map_lines(lambda line: line + "\n\n  \n,,"),
    "spaces": map_lines(lambda line: " " + line.replace(",", "\u00a0, ") + " "),
    "quotes": map_lines(lambda line: '"' + line.replace(",", '","') + '"'),
    "aligned quotes": map_lines(lambda line: '"' + line.replace(",", '" ,   "') + '"'),
    "last separator": map_lines(lambda line: line + ","),
    "gzip": lambda text: gzip.compress(text.encode()),
}
TABLES = {
    "long": ("order,item\n1,milk\n1,tea\n2,tea\n3,crème\n", LONG),
    "basket": ("milk,tea\ntea\ncrème\n", RAGGED),
    "onehot": ("milk,tea,crème\n1,1,0\n0,1,0\n0,0,1\n", {"layout": "onehot"}),
}
THREE = (3, [["crème"], ["milk", "tea"], ["tea"]])


@pytest.mark.parametrize("layout", TABLES)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_baskets(dialect, layout):
    text, options = TABLES[layout]
    assert read_baskets(DIALECTS[dialect](text), **options) == THREE


@pytest.mark.parametrize("layout", ["long", "onehot"])
@pytest.mark.parametrize("title", ["Sales\n", "Sales,,\n,,\n", "Exported:,2024\nBy:,till 4\n\n"])
def test_a_title_is_skipped(title, layout):
    text, options = TABLES[layout]
    assert read_baskets(title + text, **options) == THREE


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a,b\na\na,b,c\n", RAGGED, (3, [["a"], ["a", "b"], ["a", "b", "c"]])),
        ("A,B,\nA,,\n", RAGGED, (2, [["A"], ["A", "B"]])),
        (
            "#2 pencil,'tis jam\n7\" PLATE,kids'\n",
            RAGGED,
            (2, [["#2 pencil", "'tis jam"], ['7" PLATE', "kids'"]]),
        ),
        ("order,item\n#1,'tis\n2,7\" P\n2,kids'\n", LONG, (2, [["'tis"], ['7" P', "kids'"]])),
        (
            "order,item\n1,NA\n1,NULL\n1,None\n01,1.10\n01,1.1\n",
            LONG,
            (2, [["1.1", "1.10"], ["NA", "None"]]),
        ),
        (" ORDER , Item\n1,a\n", LONG, (1, [["a"]])),
        ("order item\n1  a\n 1 b \n", LONG, (1, [["a", "b"]])),
        ('order,item\r\n1,"a\r\nb"\r\n2,c\r\n', LONG, (2, [["a\nb"], ["c"]])),
        ('order,item\n1,"a\nb"\n2\n3,"1"" , 2" \n', LONG, (3, [['1" , 2'], ["a\nb"]])),
        ('a\nb,"c\nd"\n', RAGGED, (2, [["a"], ["b", "c\nd"]])),
        ("order,item\n1,a\n\ufefforder,item\n2,b\n", LONG, (2, [["a"], ["b"]])),
        ("order,item,n\n1,a,2\nTotal,,2\n", LONG, (1, [["a"]])),
        ("order,item\n1,a\nTotal,oil\n", LONG, (2, [["a"], ["oil"]])),
        ("id,a,b\n1,1,0\n2,0,1\nTotal,1,1\n", {"layout": "onehot"}, (2, [["a"], ["b"]])),
    ],
)
def test_values_stay_as_written(text, options, expected):
    assert read_baskets(text, **options) == expected


@pytest.mark.parametrize("options", [LONG, RAGGED])
def test_special_characters_in_items_are_preserved(options):
    quoted = ['"' + item.replace('"', '""') + '"' for item in SPECIAL_ITEM_NAMES]
    text = "order,item\n1," + "\n1,".join(quoted) if options is LONG else ",".join(quoted)
    assert read_baskets(text, **options) == (1, [sorted(SPECIAL_ITEM_NAMES)])


@pytest.mark.parametrize(("basket", "item"), [("order", "select"), ("Item Name", 'a"b')])
def test_column_names_may_be_keywords_or_contain_quotes(basket, item):
    text = 'order,select,Item Name,"a""b",field_0\n1,x,1,x,5\n1,y,1,y,0\n'
    assert read_baskets(text, basket=basket, item=item, where='field_0 > 1 and "a""b" = "select"') == (
        1,
        [["x"]],
    )


MANY = "order,item\n" + "".join(f"{number},{number % 7}\n" for number in range(30_000))


def test_unusual_values_after_the_sample_are_read_as_written():
    count, found = read_baskets(
        (MANY + '007,007\n007,"a,b"\nC536379,crème\n 5 ,x\n').encode("cp1252"), **LONG
    )
    assert count == 30_002
    assert all(basket in found for basket in (["007", "a,b"], ["crème"], ["5", "x"]))


def test_a_late_long_basket_is_read_whole():
    count, found = read_baskets("a,b\n" * 30_000 + ",".join(map(str, range(200))), **RAGGED)
    assert (count, max(map(len, found))) == (30_001, 200)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("options", [LONG, RAGGED])
@pytest.mark.parametrize("after", ["", "\n" + "8,y\n" * 40_000, '\n8,"y"\n'], ids=["end", "rows", "quotes"])
def test_an_unclosed_quote_names_its_line(after, options, threads):
    assert "a.csv, line 30002: a quote is not closed" in get_error_message(
        MANY + '7,"x' + after, threads=threads, **options
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", MANY + "7,x,y\n", "a.csv, line 30002: 3 fields"),
        ("a.csv", "Sales\n\norder,item\n7,x,,y\n", "a.csv, line 4: 4 fields"),
        ("a.txt", "order item\n1 whole milk\n", "a.txt, line 2: 3 fields"),
        ("a.csv.gz", gzip.compress(MANY.encode())[:-20], "a.csv.gz is a truncated"),
        (
            "a.csv",
            "order,item\n1,è\n".encode() + b"2,a\n" * 300_000 + b"3,\xe8\n",
            "line 300003: this is not utf-8",
        ),
        ("a.csv", " \n", "a.csv is empty"),
        ("a.csv", "order,item\n", "no rows of data in a.csv"),
        ("a.csv", "```csv\norder,item\n1,a\n```\n", "line 1: this is a Markdown fence"),
        ("a.csv", "order,item,item\n1,a,b\n", "2 columns named 'item'"),
        ("a.csv", bytes(range(256)) * 9, "a.csv, line 3: this is not utf-8 text"),
        ("a.csv", b"%PDF-1.7", "a.csv is a PDF"),
        ("a.parquet", MANY, "a.parquet is not a whole Parquet file"),
        ("a.xlsx", MANY, "a.xlsx is not a readable workbook"),
        ("a.jsonl", MANY, "a.jsonl, line 1: this is not one whole JSON value"),
        ("a.jsonl", '{"order":1,"item":"a"}\n{"order":\n{}\n', "a.jsonl, line 2: this is not one whole"),
        (
            "a.jsonl",
            '{"order":1,"item":["a"]}\n{"item":"b"}\n',
            "a.jsonl, line 2: 'item' holds a list in some",
        ),
        (
            "a.arff",
            "@relation r\n@attribute order string\n@attribute item string\n@data\n1\n",
            "a.arff, line 5",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_refused_with_its_cause(name, content, cause):
    assert cause in get_error_message(content, name, **LONG)


def test_a_broken_file_gives_status_3_and_no_result():
    done = run_cli("mine", write_file('order,item\n1,a\n2,"b\n'), "--itemsets-out", "out.csv", status=3)
    assert "a.csv, line 3" in done.stderr
    assert not done.stdout
    assert not Path("out.csv").exists()


def test_the_line_and_column_limits_are_enforced():
    assert "line 30002: the line is over 4 MB" in get_error_message(
        MANY + "x" * 5_000_000, error=LimitError, **LONG
    )
    assert "limit is 20,000" in get_error_message("a," * 20_001, error=LimitError, layout="onehot")
    assert read_baskets(f'order,item\n1,{"x" * 200_000}\n2\n3,"a\nb"\n', **LONG)[0] == 3
