"""Every format holds the same rows, and keeps text as text."""

import csv
import json
import math
import os
import subprocess
import zipfile
from pathlib import Path

import duckdb
import pytest
from helpers import CLI, SPECIAL_ITEM_NAMES, fetch_rows, parse_baskets, run_cli
from jobs import ORDERS, SHAPE
from python_calamine import CalamineWorkbook

import fim_sql
from fim_sql.storage import workbook

ITEMS = [
    *SPECIAL_ITEM_NAMES,
    "007",
    "1e5",
    "TRUE",
    "@x",
    "-2+3",
    "<r><t>x</t></r>",
    "_x0041_",
    "a\x01b",
    "http://a.example",
]


def read_export(path):
    """The rows of an export, read without fim-sql."""
    path = Path(path)
    if path.suffix == ".parquet":
        return fetch_rows(duckdb.read_parquet(str(path)))
    if path.suffix == ".xlsx":
        names, *cells = (
            CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
        )
        return [dict(zip(names, row, strict=True)) for row in cells]
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".jsonl":
            return [json.loads(line, parse_constant=pytest.fail) for line in file]
        return [{name: json.loads(cell) for name, cell in row.items()} for row in csv.DictReader(file)]


@pytest.fixture(scope="module")
def special_result():
    with fim_sql.mine([[item, "z"] for item in ITEMS], min_count=1, min_confidence=0.01) as result:
        yield result


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".jsonl"])
def test_special_item_names_round_trip(working_directory, special_result, suffix):
    itemsets, rules = f"itemsets{suffix}", f"rules{suffix}"
    source = [[item, "z"] for item in ITEMS]
    fim_sql.mine(source, min_count=1, min_confidence=0.01, itemsets_out=itemsets, rules_out=rules).close()
    assert {row["items"][0] for row in read_export(itemsets) if row["size"] == 1} == {*ITEMS, "z"}
    assert read_export(itemsets) == fetch_rows(
        special_result.itemsets.select("items, size, support_count, support")
    )
    assert read_export(rules) == fetch_rows(
        special_result.rules.select(
            "antecedent, consequent, support_count, support, confidence, lift, rule_id"
        )
    )


def test_a_workbook_holds_items_as_text_and_measures_as_numbers(working_directory, special_result):
    special_result.find_itemsets(max_size=1, out="items.xlsx")
    found = {row["items"]: row["support_count"] for row in read_export("items.xlsx")}
    assert found == {**{f'"{item}"' if "," in item else item: 1 for item in ITEMS}, "z": len(ITEMS)}
    sheet = zipfile.ZipFile("items.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet
    assert b"hyperlink" not in sheet


def test_a_lone_item_never_starts_a_formula_in_csv(working_directory, special_result):
    for path in ("offers.csv", "offers.jsonl"):
        special_result.recommend(["z"], method="rules", out=path)
    assert {row["item"] for row in read_export("offers.jsonl")} == set(ITEMS)
    with Path("offers.csv").open(encoding="utf-8", newline="") as file:
        written = {row["item"] for row in csv.DictReader(file)}
    assert written ^ set(ITEMS) == {"=1+1", "'=1+1", "@x", "'@x", "-2+3", "'-2+3", "--;", "'--;"}


@pytest.mark.parametrize(
    ("suffix", "infinity", "undefined"),
    [(".parquet", math.inf, None), (".jsonl", math.inf, None), (".xlsx", "inf", "")],
)
def test_infinite_and_undefined_measures(working_directory, suffix, infinity, undefined):
    fim_sql.mine(parse_baskets("AB*2")).find_rules(measures="all", out=f"rules{suffix}")
    assert [(row["conviction"], row["phi"]) for row in read_export(f"rules{suffix}")] == [
        (infinity, undefined)
    ] * 2


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".jsonl", ".xlsx"])
def test_an_empty_result_replaces_the_old_file_and_keeps_its_mode(working_directory, suffix):
    path = Path(f"rules{suffix}")
    path.write_text("old")
    path.chmod(0o640)
    mode = path.stat().st_mode
    fim_sql.mine(parse_baskets("A B C"), min_support=0.5, rules_out=path).close()
    assert (read_export(path), path.stat().st_mode, list(Path().iterdir())) == ([], mode, [path])


def test_missing_output_directories_are_created(working_directory):
    with fim_sql.mine(parse_baskets("AB*2"), db="a/b/shop.duckdb", rules_out="c/d/rules.csv") as result:
        result.find_itemsets(out="e/itemsets.parquet")
    assert (len(read_export("c/d/rules.csv")), len(read_export("e/itemsets.parquet"))) == (2, 3)
    assert Path("a/b/shop.duckdb").is_file()


def test_a_link_is_written_through(working_directory):
    Path("latest.csv").symlink_to("march.gz")
    fim_sql.mine(parse_baskets("AB*2"), rules_out="latest.csv").close()
    assert (Path("latest.csv").is_symlink(), len(read_export("march.gz"))) == (True, 2)


@pytest.mark.parametrize(
    ("path", "error", "cause"),
    [
        ("rules.txt", fim_sql.UsageError, "format"),
        ("notes.txt/rules.csv", fim_sql.UnavailableError, "Not a directory"),
        ("directory.csv", fim_sql.UnavailableError, "not a regular file"),
        ("x" * 300 + ".csv", fim_sql.UnavailableError, "Cannot write"),
    ],
    ids=["format", "under a file", "a directory", "too long"],
)
def test_an_unusable_output_is_refused_before_any_work(working_directory, path, error, cause):
    Path("directory.csv").mkdir()
    Path("notes.txt").touch()
    with pytest.raises(error, match=cause):
        fim_sql.mine(parse_baskets("AB*2"), rules_out=path, progress=pytest.fail)


def test_a_workbook_is_refused_rather_than_truncated(working_directory, monkeypatch):
    with pytest.raises(fim_sql.LimitError, match="32,767"):
        fim_sql.mine([["x" * 40_000]], min_count=1, itemsets_out="a.xlsx")
    monkeypatch.setattr(workbook, "MAX_ROWS", 2)
    with pytest.raises(fim_sql.LimitError, match="there are 3"):
        fim_sql.mine(parse_baskets("AB*2"), itemsets_out="a.xlsx")
    assert not list(working_directory.iterdir())


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "shop.duckdb"
    fim_sql.mine(ORDERS, **SHAPE, min_count=10, db=path).close()
    return path


@pytest.mark.parametrize(("flags", "name"), [([], "rules.csv"), (["--json"], "rules.jsonl")])
def test_a_pipe_gets_every_row_as_a_file_would(working_directory, shop, flags, name):
    with fim_sql.load(shop) as result:
        result.find_rules(out=name)
    piped = run_cli("rules", shop, *flags, "--temp-dir", ".", env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert piped.stdout == Path(name).read_text(encoding="utf-8")
    assert [path.name for path in working_directory.iterdir()] == [name]


@pytest.mark.parametrize("command", [["rules"], ["mine", ORDERS], ["profile", ORDERS, "--json"]])
def test_a_closed_pipe_ends_the_command_quietly(working_directory, shop, command):
    reader, writer = os.pipe()
    os.close(reader)
    stored = [shop] * (command == ["rules"])
    process = subprocess.run(
        [*CLI, *command, *stored, "--temp-dir", "."], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (process.returncode, list(working_directory.iterdir())) == (141, [])
    assert b"Error" not in process.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("limit", [1, 1000])
def test_a_full_standard_output_is_status_5(shop, limit):
    with Path("/dev/full").open("wb") as full:
        process = subprocess.run(
            [*CLI, "rules", shop, "--limit", str(limit)], stdout=full, stderr=subprocess.PIPE
        )
    assert (process.returncode, process.stderr) == (
        5,
        b"Error: cannot write the output: No space left on device.\n",
    )
