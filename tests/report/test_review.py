"""The views of a category review show the commands' own results, in a real browser."""

import pytest
from helpers import ROOT, fetch_rows, run_cli
from playwright.sync_api import expect
from reports import NINE_BASKETS, expect_accessible, read_page_data

import fim_sql

REVIEW = ROOT / "examples" / "review"
SPLIT = "2026-04-01"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = tmp_path_factory.mktemp("review") / "review.duckdb"
    tables = {"orders": REVIEW / "orders.csv", "products": REVIEW / "products.csv", "label": "name"}
    columns = {"customer": "customer", "time": "ordered_at", "value": "amount", "by": "store"}
    source = REVIEW / "order_lines.csv"
    fim_sql.mine(
        source, basket="order_id", item="sku", **tables, **columns, min_count=15, max_size=2, db=db
    ).close()
    return db


@pytest.fixture(scope="module")
def result(db):
    with fim_sql.load(db) as result:
        yield result


@pytest.fixture(scope="module")
def report_path(db):
    path = db.with_suffix(".html")
    run_cli("report", db, "--out", path, "--split", SPLIT, "--segments", "suburb", "city")
    return path


@pytest.fixture(scope="module")
def shared_page(shared_browser, report_path):
    return shared_browser.open(report_path)


@pytest.fixture
def open_view(shared_page, browser):
    def open_view(address):
        shared_page.evaluate(
            "address => { history.pushState(null, '', `#${address}`); followAddress() }", address
        )
        return shared_page

    return open_view


def read_table(table):
    """Return the visible rows as dicts by heading, with `, ` between the items of a cell."""
    headings = table.locator("th").all_text_contents()
    rows = table.locator("tbody tr").evaluate_all(
        """rows => rows.map(row => [...row.cells].map(
            cell => [...cell.childNodes].map(node => node.textContent).join(", ")))"""
    )
    return [dict(zip(headings, row, strict=True)) for row in rows]


def test_a_cell_of_the_category_map_has_the_levels_measures_and_leads_to_its_products(open_view, result):
    rules = result.find_rules(
        level="category", measures="adjusted_lift", sort="adjusted_lift", segment="city"
    )
    page = open_view("tab=categories&segment=city")
    mapped = page.locator("#category-map tbody th").all_text_contents()
    rule = next(rule for rule in fetch_rows(rules) if {*rule["antecedent"], *rule["consequent"]} <= {*mapped})
    categories = rule["antecedent"] + rule["consequent"]
    page.get_by_label(f"{' and '.join(categories)}: {rule['adjusted_lift']:.1f}").click()
    summary = page.locator("#cell-details .note").first
    expect(summary).to_contain_text(f"Together in {rule['support_count']} baskets")
    expect(summary).to_contain_text(f"Adjusted lift {rule['adjusted_lift']:.2f}")
    category_by_name = {row["label"]: row["category"] for row in fetch_rows(result.products)}
    pair = page.locator("#cell-details li").first.locator(".item")
    assert [category_by_name[name] for name in pair.all_text_contents()] == categories
    name = pair.first.inner_text()
    pair.first.click()
    expect(page.locator("#product-name")).to_have_text(name)


def test_the_category_map_sums_the_segments(report_path):
    data = read_page_data(report_path)
    segment_rows = data["segment_category_pairs"]["rows"]
    for *names, count, expected, _ in data["category_pairs"]["rows"]:
        rows = [row for row in segment_rows if row[1:3] == names]
        assert (count, expected) == pytest.approx(
            [sum(row[index] for row in rows) for index in (3, 4)], abs=1e-3
        )
    assert len(data["category_pairs"]["rows"]) * 2 == len(segment_rows) > 100


def test_the_category_map_is_one_tab_stop_with_arrow_keys(open_view):
    page = open_view("tab=categories")
    names = page.locator("#category-map tbody th").all_text_contents()
    page.locator("#category-map [tabindex='0']").focus()
    for key in ("ArrowDown", "ArrowLeft", "Enter"):  # The first skips the diagonal.
        page.keyboard.press(key)
    expect(page.locator("#cell-details h3")).to_have_text(f"{names[2]} and {names[0]}")
    expect(page.locator("#category-map [aria-pressed='true']")).to_be_focused()
    expect(page.locator("#category-map [tabindex='0']")).to_have_count(1)


def test_the_clusters_are_those_of_the_command(open_view, result):
    rows = read_table(open_view("tab=categories&segment=city").locator("#clusters table"))
    assert (
        [(row["Items"], row["Baskets with two or more"]) for row in rows]
        == [
            (", ".join(row["labels"]), str(row["support_count"]))
            for row in fetch_rows(result.find_clusters())
            if row["segment"] == "city"
        ]
        != []
    )


def test_the_assortment_of_a_category_is_that_of_the_command_and_sorts(open_view, result):
    page = open_view("tab=assortment&segment=city")
    page.select_option("#category", "yogurt")
    expected_rows = fetch_rows(result.analyze_assortment(within="category", group="yogurt", segment="city"))
    table = page.locator("#assortment table")
    assert [(row["Item"], row["Alternative"], row["Value at risk"]) for row in read_table(table)] == [
        (row["item_label"], row["alternative_label"] or "", f"{row['value_at_risk']:,.2f}")
        for row in expected_rows
    ]
    table.get_by_role("button", name="Baskets").click()
    assert [int(row["Baskets"]) for row in read_table(table)] == sorted(
        (row["support_count"] for row in expected_rows), reverse=True
    )


@pytest.mark.parametrize(
    ("index", "sides", "second_name"),
    [(0, {"segments": ["suburb", "city"]}, "city"), (1, {"split": SPLIT}, f"from {SPLIT}")],
)
def test_a_comparison_is_that_of_the_command(open_view, result, index, sides, second_name):
    page = open_view("tab=compare")
    page.select_option("#comparison", index=index)
    items, pairs = map(read_table, page.locator("#compare table").all())
    assert [(row["Item"], row["Change"], row[f"Support, {second_name}"]) for row in items[:3]] == [
        (row["item_label"], row["change"].replace("same", "not significant"), f"{row['support_b']:.1%}")
        for row in fetch_rows(result.compare(items=True, limit=3, **sides))
    ]
    assert [(row["It also has"], row["Change"]) for row in pairs] == [
        (row["consequent_labels"][0], row["change"].replace("same", "not significant"))
        for row in fetch_rows(result.compare(limit=len(pairs), **sides))
    ]
    page.locator("#compare .plain").first.click()
    assert len(read_table(page.locator("#compare table").first)) > len(items)


def test_trends_and_a_findings_value_are_those_of_the_commands(open_view, result):
    def assert_trend(container, rows, count, total, share):
        rows = [row for row in rows if row[total]]  # A period with no such basket has no share.
        container.get_by_text("Numbers").click()
        assert [list(row.values()) for row in read_table(container.locator("table"))][1:4] == [
            [
                str(row["period"]),
                f"{row[count]} of {row[total]}",
                f"{row[share]:.1%}",
                f"{row[f'{share}_low']:.1%} to {row[f'{share}_high']:.1%}",
            ]
            for row in rows[1:4]
        ]
        expect(container.locator("polygon")).to_be_visible()

    [finding] = fetch_rows(result.best_rules(limit=1))
    segment, [item], [other] = finding["segment"], finding["antecedent"], finding["consequent"]
    card = open_view("").locator(".finding").first
    expect(card.locator(".measures")).to_contain_text(f"Value per point{finding['value_per_point']:.2f}")
    expect(card.locator(".measures")).to_contain_text(f"Missed baskets{finding['missed_baskets']}")
    card.get_by_text("Trend", exact=True).click()
    rule_trend = fetch_rows(result.find_trends(item=item, with_item=other, segment=segment))
    assert_trend(card, rule_trend, "support_count", "item_count", "confidence")
    product = open_view(f"tab=product&product={item}&segment={segment}").locator("#product-trend")
    item_trend = fetch_rows(result.find_trends(item=item, segment=segment))
    assert_trend(product, item_trend, "item_count", "baskets", "support")


def test_the_lists_of_substitutes_and_sequences_are_those_of_the_commands(report_path, result):
    data = read_page_data(report_path)
    ids = [item[0] for item in data["items"]]

    def list_entries(key):
        return {
            (segment["name"], ids[int(index)], ids[other], count)
            for segment in data["segments"]
            for index, product in segment["products"].items()
            for other, count, *_ in product.get(key, [])
        }

    assert (
        list_entries("instead")
        == {
            (row["segment"], *pair, row["support_count"])
            for row in fetch_rows(result.substitutes())
            for pair in ((row["item"], row["other"]), (row["other"], row["item"]))
        }
        != set()
    )
    assert (
        list_entries("next")
        == {
            (row["segment"], *row["antecedent"], *row["consequent"], row["support_count"])
            for row in fetch_rows(result.next())
        }
        != set()
    )


def test_a_mined_category_has_the_lists_of_its_level(browser, tmp_path):
    examples = ROOT / "examples"
    result = fim_sql.mine(
        examples / "orders.csv", categories=examples / "categories.csv", min_count=30, max_size=2
    )
    rows = fetch_rows(result.related(level="category", item="dairy"))
    page = browser.open(result.report(tmp_path / "report.html"), "tab=product&product=category%3Ddairy")
    expected_names = [f"category: {row['related']}" for row in rows if (row["adjusted_lift"] or 0) > 1]
    assert page.locator("#together-list .item").all_text_contents() == expected_names != []
    expect(page.locator("#to-categories")).to_have_text("Categories")


def test_a_view_is_absent_without_its_data_and_its_option_names_what_is_missing(working_directory):
    result = fim_sql.mine(NINE_BASKETS, min_count=2)
    data = read_page_data(result.report("r.html"))
    assert (list(data["tabs"]), data["trends"]) == (["findings", "product", "rules", "baskets"], [])
    for parameter, value in {"group_by": "aisle", "split": SPLIT, "segments": "north"}.items():
        with pytest.raises(fim_sql.UsageError) as error:
            result.report("r.html", **{parameter: value})
        assert error.value.parameter == parameter


@pytest.mark.parametrize(
    ("address", "width", "color_scheme"),
    [
        ("", 1280, "dark"),
        ("tab=categories&cell=yogurt&cell=pasta", 1280, "dark"),
        ("tab=categories&cell=yogurt&cell=pasta", 390, "light"),
        ("tab=assortment", 390, "light"),
        ("tab=compare", 390, "dark"),
        ("tab=product&product=1001", 390, "light"),
    ],
)
def test_axe_finds_no_violation_in_the_review(open_view, address, width, color_scheme):
    page = open_view(address)
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=color_scheme)
    page.evaluate("document.querySelector('.tab:not([hidden]) details')?.setAttribute('open', '')")
    expect_accessible(page)
    assert page.evaluate("document.documentElement.scrollWidth") == width
