"""The workbook for a manager."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import SPECIAL_ITEM_NAMES, fetch_rows, parse_baskets
from python_calamine import CalamineWorkbook
from reports import SHOPS, generate_baskets, mine_by_shop, mine_example_shop

import fim_sql


def read_sheets(path):
    book = CalamineWorkbook.from_path(path)
    grids = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names
    }
    # A note, which has one cell, may precede the header.
    grids = {name: grid if grid[0][1] else grid[1:] for name, grid in grids.items()}
    return {
        name: [dict(zip(head, row, strict=True)) for row in body] for name, (head, *body) in grids.items()
    }


def test_a_workbook_has_findings_rules_items_and_the_runs_details(working_directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    result = mine_example_shop(value="quantity * unit_price", max_size=3)
    book = read_sheets(result.report("shop.xlsx", across="category", sort="confidence"))
    assert list(book) == [
        "Findings",
        "Rules",
        "Items",
        "Goes with",
        "Bought instead",
        "Comes next",
        "Category pairs",
        "Clusters",
        "Assortment",
        "Items by period",
        "Pairs by period",
        "Trends",
        "Run",
    ]

    best = fetch_rows(result.best_rules(limit=12, across="category"))
    assert [(row["If a basket has"], row["Customers"], row["Adjusted lift"]) for row in book["Findings"]] == [
        (", ".join(rule["antecedent_labels"]), rule["customers"], pytest.approx(rule["adjusted_lift"]))
        for rule in best
    ]
    assert (
        f"{best[0]['support_count']} ({best[0]['confidence']:.1%}) also have"
        in book["Findings"][0]["In plain words"]
    )
    assert [
        (row["If (ids)"], row["It also has"], row["Confidence"], row["Value"]) for row in book["Rules"]
    ] == [
        (
            ", ".join(rule["antecedent"]),
            ", ".join(rule["consequent_labels"]),
            *map(pytest.approx, (rule["confidence"], rule["value"])),
        )
        for rule in fetch_rows(result.find_rules(across="category", sort="confidence"))
    ]
    assert {row["Id"]: row["Baskets"] for row in book["Items"]} == {
        row["item"]: row["support_count"] for row in fetch_rows(result.items)
    }
    assert all(row["department"] for row in book["Items"])
    details = {row["Detail"]: row["Value"] for row in book["Run"]}
    assert (details["Source"], details["Baskets"], details["Sides differ in"]) == (
        "orders.csv",
        "1,000",
        "category",
    )

    with zipfile.ZipFile("shop.xlsx") as parts:
        assert b'formatCode="0.00%"' in parts.read("xl/styles.xml") or b'numFmtId="10"' in parts.read(
            "xl/styles.xml"
        )
        for number in range(1, 5):
            sheet = parts.read(f"xl/worksheets/sheet{number}.xml")
            assert b'state="frozen"' in sheet
            assert b"<autoFilter" in sheet


def test_names_stay_text(working_directory):
    result = fim_sql.mine([[name, "tea"] for name in SPECIAL_ITEM_NAMES] * 2, min_count=2)
    assert {row["Item"] for row in read_sheets(result.report("a.xlsx", title="=1+1"))["Items"]} == {
        "tea",
        *SPECIAL_ITEM_NAMES,
    }
    with zipfile.ZipFile("a.xlsx") as parts:
        assert not any(b"<f>" in parts.read(name) for name in parts.namelist())


def test_a_workbook_without_rules_says_why(working_directory):
    book = read_sheets(fim_sql.mine(parse_baskets("AB*2"), max_size=1).report("a.xlsx"))
    assert "maximum size of 1" in book["Findings"][0]["In plain words"]
    assert book["Rules"] == []


def test_a_workbook_of_one_segment_counts_that_segment(working_directory):
    book = read_sheets(mine_by_shop(SHOPS).report("a.xlsx", segment="north"))
    assert {"Detail": "Baskets", "Value": "9"} in book["Run"]
    assert {row["Segment"] for name in ("Findings", "Rules", "Items") for row in book[name]} == {"north"}


def test_the_findings_sheet_lists_only_rules_that_beat_chance(working_directory):
    result = mine_by_shop({"north": "AB*4 A*2 B*2 C", "south": "AB*40 CD*40", "west": "A B"})
    rows = read_sheets(result.report("a.xlsx"))["Findings"]
    assert [(row["Segment"], bool(row["If a basket has"]), row["Beats chance"]) for row in rows] == [
        ("south", True, "yes"),
        ("south", True, "yes"),
        ("north", False, "no"),
        ("west", False, "no"),
    ]
    assert rows[2]["In plain words"] == "No rule beats chance."
    assert "No two items are together" in rows[3]["In plain words"]


def test_a_partial_sheet_says_so_above_its_header(working_directory):
    result = fim_sql.mine(generate_baskets(), min_count=8)
    note, header, *rows = (
        CalamineWorkbook.from_path(result.report("a.xlsx", limit=50))
        .get_sheet_by_name("Rules", load_merged_cells=False)
        .to_python()
    )
    assert note[0].startswith(f"This list is partial: it holds 50 of the {len(result.rules):,} rules.")
    assert (header[0], len(rows)) == ("If a basket has", 50)


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_opens_every_sheet_and_has_room_for_whole_names(working_directory):
    names = [
        f"{colour} HANGING HEART T-LIGHT HOLDER WITH WOODEN BASE" for colour in ("WHITE", "MAUVE", "BROWN")
    ]
    path = fim_sql.mine([names] * 9 + [["tea"]] * 30, min_count=2).report("a.xlsx")
    profile = f"-env:UserInstallation={(working_directory / 'profile').as_uri()}"
    subprocess.run(
        ["soffice", profile, "--headless", "--convert-to", "fods", path], check=True, capture_output=True
    )
    document = (working_directory / "a.fods").read_text("utf-8")
    assert re.findall(r'<table:table table:name="(.*?)"', document) == list(read_sheets(path))
    assert f"{names[2]}, {names[1]}" in document
    with zipfile.ZipFile(path) as parts:
        items, rules = (parts.read(f"xl/worksheets/sheet{number}.xml").decode() for number in (3, 2))
    # One name fits its column, whose unit is narrower than a capital; two wrap onto a second line.
    assert float(re.search(r'<col min="1".*? width="(.*?)"', items)[1]) > 1.25 * len(names[0])
    assert max(map(float, re.findall(r'<row [^>]* ht="(.*?)"', rules))) > 30


def test_an_exported_flag_is_a_boolean_cell(working_directory):
    fim_sql.mine(parse_baskets("AB*2"), min_count=2).best_rules(out="a.xlsx")
    assert read_sheets("a.xlsx")["Sheet1"][0]["beats_chance"] is False
