"""The findings, the view of one product and the page as a whole, in a real browser."""

import pandas as pd
import pytest
from helpers import fetch_rows, parse_baskets
from playwright.sync_api import expect
from reports import (
    NINE_BASKETS,
    SHOPS,
    download_csv,
    expect_accessible,
    find_center,
    mine_by_shop,
    mine_example_shop,
)

import fim_sql


@pytest.fixture(scope="module")
def shop():
    return mine_example_shop(max_size=2)


@pytest.fixture(scope="module")
def shop_report(shop, tmp_path_factory):
    return shop.report(tmp_path_factory.mktemp("shop") / "report.html")


def read_card_measures(card):
    measures = dict(zip(*(card.locator(tag).all_text_contents() for tag in ("dt", "dd")), strict=True))
    return measures | {"Adjusted lift": card.locator(".times strong").inner_text()}


def test_the_first_screen_says_what_was_found(browser, shop, shop_report):
    page = browser.open(shop_report, width=390)
    best = fetch_rows(shop.best_rules(limit=12))
    assert page.locator(".finding .then").all_text_contents() == [
        rule["consequent_labels"][0] for rule in best
    ]
    first, card = best[0], page.locator(".finding").first
    count, times = first["support_count"], first["adjusted_lift"]
    expect(card).to_be_in_viewport(ratio=1)
    expect(card.locator(".said")).to_have_text(
        f"Of the {round(count / first['confidence'])} baskets "
        f"with {' and '.join(first['antecedent_labels'])}, {count} "
        f"({first['confidence']:.1%}) also have {first['consequent_labels'][0]}, "
        f"where chance would give about {count / times:.0f}."
    )
    assert read_card_measures(card)["Customers"] == str(first["customers"])
    assert float(card.locator("strong").inner_text()) == pytest.approx(times, abs=0.005)
    card.locator(".then").tap()
    expect(page.locator("#product-name")).to_have_text(first["consequent_labels"][0])
    page.go_back()
    expect(card).to_be_visible()


def test_a_finding_has_the_same_measures_on_its_card_in_the_table_and_in_the_csv(browser, shop_report):
    page = browser.open(shop_report)
    card = page.locator(".finding").nth(2)
    card_measures, sentence = read_card_measures(card), card.locator(".said").inner_text()
    assert set(card_measures) <= set(page.locator("#findings .glossary dt").all_text_contents())
    card.get_by_text("Open in All rules").press("Enter")
    expect(page.locator("#rule-table td .note")).to_have_text([sentence])
    headings = page.locator("#rule-table th").all_text_contents()[1:]
    cells = dict(zip(headings, page.locator("td[data-label]").all_text_contents(), strict=True))
    assert {"Lift", "Adjusted lift", "Extra baskets"} < cells.keys()
    assert cells.items() <= card_measures.items()
    assert page.locator("#rules .glossary dt").all_text_contents() == headings
    [row] = download_csv(page)
    assert list(row)[2:-2] == headings
    assert f"{float(row['Adjusted lift']):.2f}" == cells["Adjusted lift"]
    page.go_back()
    expect(card.get_by_text("Open in All rules")).to_be_focused()


def test_an_item_can_be_left_out_of_rules_findings_and_lists(browser, shop_report):
    page = browser.open(shop_report)
    name = page.locator(".finding .then").first.inner_text()
    partner = page.locator(".finding .item").first.inner_text()
    page.click("#to-rules")
    page.fill("#without", name)
    page.keyboard.press("Enter")
    assert {name in (row["If"], row["Then"]) for row in download_csv(page)} == {False}
    page.click("#to-findings")
    assert name not in page.locator(".finding .item").all_text_contents()
    page.click("#to-product")
    page.fill("#product-search", partner)
    page.keyboard.press("Enter")
    assert name not in page.locator("#together-list .item").all_text_contents()
    page.click("#left-out .item")
    assert name in page.locator("#together-list .item").all_text_contents()


def test_a_search_counts_its_matches_and_reports_none(browser, shop_report):
    page = browser.open(shop_report, "tab=product&product=basil")
    page.fill("#product-search", "b")
    match_count = page.evaluate("ITEMS.filter(item => /\\bb/i.test(`${item.name} ${item.id}`)).length")
    expect(page.locator("#product-search-message")).to_have_text(f"8 of {match_count} matches")
    page.fill("#product-search", "spagetti")
    page.keyboard.press("Enter")
    expect(page.locator("#product-search-message")).to_contain_text(
        "No item in this report matches “spagetti”"
    )
    expect(page.locator("#product-details")).to_be_hidden()


def test_products_that_share_a_label_show_the_attributes_that_differ(browser, tmp_path):
    products = pd.DataFrame(
        [
            ("1", "Cola", "Fizz", "1 l"),
            ("2", "Cola", "Fizz", "2 l"),
            ("3", "Cola", "Fizz", "2 l"),
            ("4", "Tea", "Leaf", ""),
        ],
        columns=["item", "name", "brand", "size"],
    )
    result = fim_sql.mine(parse_baskets("14*4 24*3 34*2"), min_count=2, products=products, label="name")
    page = browser.open(result.report(tmp_path / "report.html"), "tab=product")
    expect(page.locator("#best-seller-list .item")).to_have_text(
        ["Tea", "Cola (size: 1 l)", "Cola (size: 2 l, 2)", "Cola (size: 2 l, 3)"]
    )


def test_one_product_shows_what_goes_with_it_replaces_it_and_comes_next(browser, shop, shop_report):
    page = browser.open(shop_report, "tab=product")

    def search_product(name):
        page.fill("#product-search", name)
        page.keyboard.press("Enter")

    search_product("spaghetti")
    [companion] = fetch_rows(shop.related(item="spaghetti", limit=1))
    expect(page.locator("#together-list li").first).to_contain_text(
        f"{companion['related_label']}In {companion['support_count']} of its"
    )
    search_product("cola")
    expect(page.locator("#instead-list .item").first).to_contain_text("diet cola", ignore_case=True)
    search_product("razor")
    [visit] = [
        rule
        for rule in fetch_rows(shop.next())
        if rule["antecedent"] + rule["consequent"] == ["razor", "razor blades"]
    ]
    expect(page.locator("#next-list li").first).to_contain_text(
        f"after {visit['support_count']} of {visit['antecedent_count']} visits"
    )
    expect(page.locator("#next-list li").first).not_to_contain_text("could well be chance")
    expect(page.locator("#together-list li").last).to_contain_text("This could well be chance.")
    page.reload()
    page.click("#product-rules")
    expect(page.locator("#picked .item")).to_contain_text("razor", ignore_case=True)


def test_search_suggests_by_word_starts_and_ignores_accents_and_commas(browser, tmp_path):
    sold = {
        "hamburger meat": 9,
        "ham": 2,
        "smoked ham": 3,
        "champagne": 8,
        "Crème fraîche": 2,
        "Salt, coarse": 2,
        "低脂肪牛乳": 2,
    }
    result = fim_sql.mine([[name, "tea"] for name, count in sold.items() for _ in range(count)], min_count=2)
    page = browser.open(result.report(tmp_path / "report.html", consequent="tea"), "tab=rules")
    for query_text, suggested, matches in [
        ("HAM", ["ham", "smoked ham", "hamburger meat"], 2),
        ("hamb", ["hamburger meat"], 1),
        ("fraiche cre", ["Crème fraîche"], 1),
        ("coarse, salt", ["Salt, coarse"], 1),
        ("牛乳", ["低脂肪牛乳"], 1),
        ("pagne", [], 0),
        ("ham tea", [], 0),  # Two rules have both words, but no item has.
        ("smoked ham", ["smoked ham"], 1),
    ]:
        page.fill("#search", query_text)
        assert page.locator("#search-list bdi").all_text_contents() == suggested
        expect(page.locator("#matches")).to_have_text(f"{matches} of 7 rules")
    page.fill("#search", "ha")
    for key in ("ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#picked .item")).to_have_text(["smoked ham"])


def test_the_whole_page_follows_the_segment(browser, tmp_path):
    page = browser.open(mine_by_shop(SHOPS).report(tmp_path / "report.html"), width=360)
    expect(page.locator(".figures dd")).to_have_text(["24", "7", "1.5", "8"])
    page.select_option("#segment", label="north (9 baskets)")
    expect(page.locator(".figures dd")).to_have_text(["9", "3", "1.4", "2"])
    expect(page.locator("#findings-heading")).to_have_text("What was found in north")
    expect(page.locator("#verdict")).to_contain_text("No rule beats chance")
    expect(page.locator(".times")).to_have_count(0)
    page.click("#to-baskets")
    expect(page.locator("#commonest .annotation-text")).to_have_text(["A", "B", "C"])
    assert sorted(page.locator("#heat .heatmap-label").all_text_contents()) == ["0.0"] * 4 + ["1.0"] * 2
    page.touchscreen.tap(*find_center(page.locator("#commonest .annotation-text").last))
    expect(page.locator("#product-sales")).to_have_text("In 1 of the 9 baskets in north (11.1%).")
    page.select_option("#segment", label="(no segment) (3 baskets)")
    expect(page.locator("#product-sales")).to_have_text("It was not sold in (no segment).")
    page.select_option("#segment", label="All segments")
    expect(page.locator("#product-sales")).to_contain_text("In 4 of the 10 baskets in south")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_suggestions_and_empty_tables_describe_the_chosen_segment(browser, tmp_path):
    shops = SHOPS | {"west": "AB*2 A*30 B*30"}
    page = browser.open(mine_by_shop(shops).report(tmp_path / "report.html"), "tab=rules&segment=north")
    for text, expected_count in (("a", "6 baskets in north"), ("d", "not sold in north")):
        page.fill("#search", text)
        expect(page.locator("#search-list .note")).to_have_text([expected_count])
    for address, expected_reason in [
        ("segment=empty", "No two items are together in at least 2 of this segment's 2 baskets"),
        ("segment=west", "no rule passes these settings: Minimum confidence: 10%"),
        ("segment=north&items=C", "C is in 1 basket in north, and a rule needs at least 2"),
        ("segment=north&items=D", "D is in no rule: it was not sold in north"),
        ("segment=north&search=zz", "No item in this report matches"),
        ("segment=north&lift=9", "No rule on this page matches the filters"),
    ]:
        page.evaluate("address => location.hash = address", f"tab=rules&{address}")
        expect(page.locator("#no-match")).to_contain_text(expected_reason)
        expect(page.locator("#rule-charts")).to_be_hidden()


def test_a_page_without_rules_or_items_says_so_on_every_tab(browser, tmp_path):
    page = browser.open(fim_sql.mine([["A"], []], min_count=1, exclude="A").report(tmp_path / "report.html"))
    expect(page.locator("#verdict")).to_contain_text("No rules.")
    page.click("#to-product")
    page.click("#to-rules")
    expect(page.locator("#extent")).to_contain_text("are together in enough baskets")
    page.click("#to-baskets")
    expect(page.locator("#sizes .point").first).to_be_visible()


def test_axe_finds_no_violation_on_any_tab(browser, tmp_path):
    result = mine_by_shop({"north": NINE_BASKETS, "south": parse_baskets("AB*40 CD*40")})
    page = browser.open(result.report(tmp_path / "report.html", limit=20))
    for address, selector in [
        ("", ".times"),
        ("tab=product&product=B", "#together-list .item"),
        ("tab=baskets", "#heat .main-svg"),
        ("tab=rules&items=B&marked=0", "#network .main-svg"),
    ]:
        page.evaluate("address => location.hash = address", address)
        expect(page.locator(selector).first).to_be_visible()
        if "rules" in address:
            page.fill("#search", "m")
            page.keyboard.press("ArrowDown")
        expect_accessible(page)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 390, "height": 844})
    expect_accessible(page)


def test_explore_shows_the_page_in_a_frame_of_its_own(browser, tmp_path):
    shown = fim_sql.mine([['"a" & <b>', "tea"]] * 2).explore(title="Teas", height=600)
    notebook = tmp_path / "notebook.html"
    notebook.write_text(
        f'<meta charset="utf-8"><link rel="icon" href="data:,">{shown._repr_html_()}', encoding="utf-8"
    )
    page = browser.open(notebook)
    frame = page.frame_locator("iframe")
    expect(frame.locator("h1")).to_have_text("Teas")
    frame.locator(".finding").get_by_role("button", name='"a" & <b>', exact=True).click()
    expect(frame.locator("#product-name")).to_have_text('"a" & <b>')
    assert page.url == f"{notebook.as_uri()}#"
    assert page.locator("iframe").bounding_box()["height"] == 600
    assert len(repr(shown)) < 200
