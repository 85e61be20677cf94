"""The tab of rules, in a real browser."""

from urllib.parse import urlencode

import pytest
from helpers import DATA, SPECIAL_ITEM_NAMES, fetch_rows, needs_data
from playwright.sync_api import expect
from reports import NINE_BASKETS, download_csv, find_center, generate_baskets, mine_by_shop, read_table_rules

import fim_sql

MARKUP = ["</script>", "<!--<script>", "$a$", "&lt;i&gt;", "%{x}", "<a href=x>y</a>", "__proto__", "007", "7"]
FORMULAS = ["@SUM(A1)", "-2+3", "a;=1+1"]


@pytest.fixture(scope="module")
def mined():
    return mine_by_shop(
        {"north": NINE_BASKETS, "south": generate_baskets(60, items="ABCDEFGHIJ")}, value="price", max_size=3
    )


@pytest.fixture(scope="module")
def shared_page(shared_browser, mined, tmp_path_factory):
    return shared_browser.open(mined.report(tmp_path_factory.mktemp("rules") / "report.html"))


@pytest.fixture
def page(shared_page, browser):
    """The nine baskets' 18 rules. Plotly is slow to start, so the tests share one page."""
    shared_page.set_viewport_size({"width": 1280, "height": 800})
    shared_page.evaluate("location.hash = 'tab=rules&segment=north'; scrollTo(0, 0)")
    expect(locate_dots(shared_page)).to_have_count(18)
    return shared_page


def locate_dots(page):
    return page.locator("#scatter .scatterlayer .trace:first-child .point")


def find_rightmost_dot(page):
    """The upper one, where two are."""
    page.locator("#scatter").scroll_into_view_if_needed()
    return max(map(find_center, locate_dots(page).all()), key=lambda index: (round(index[0]), -index[1]))


def locate_labels(page, chart="network"):
    return page.locator(f"#{chart} .annotation-text")


def expect_rules(page, rules, items):
    """The table, the scatter plot and the network all show just these. None is another's mirror image."""
    expect(locate_dots(page)).to_have_count(len(rules))
    expect(locate_labels(page)).to_have_count(len(items))
    assert sorted(locate_labels(page).all_text_contents()) == sorted(items)
    assert sorted(read_table_rules(page)) == sorted(rules)


def is_unobscured(target):
    """Whether it is on the screen with nothing over it."""
    return target.evaluate(
        """target => {
            const box = target.getBoundingClientRect();
            const onTop = y => document.elementFromPoint(box.left + 6, y);
            return [box.top + 2, box.bottom - 2].every(y => target.contains(onTop(y)));
        }"""
    )


def test_filters_change_the_table_and_the_plots(page):
    page.fill("#confidence", "100")
    expect_rules(page, ["U→M", "U→B", "J→B", "U→BM", "BU→M", "MU→B"], "UMBJ")
    page.fill("#lift", "1.5")
    expect_rules(page, ["U→M", "U→BM", "BU→M"], "UMB")
    page.fill("#search", "b")
    page.select_option("#side", "consequent")
    expect_rules(page, ["U→BM"], "UMB")
    page.fill("#support", "30")
    assert read_table_rules(page) == []
    expect(page.locator("#rule-charts")).to_be_hidden()
    expect(page.locator("#no-match")).to_be_visible()
    page.press("#search", "Escape")
    page.click("#clear")
    expect(page.locator("#matches")).to_have_text("18 of 18 rules")
    expect(page.locator("#segment option:checked")).to_have_text("north (9 baskets)")


def test_mirror_images_share_a_row(page):
    page.fill("#support", "30")
    expect(page.locator("#matches")).to_have_text("2 of 18 rules")
    expect(page.locator("#rule-table td .note")).to_have_text(
        "In north, of the 6 baskets with M, 4 (66.7%) also have B, where chance would give about 4. "
        "The other way round: 57.1%."
    )
    expect(page.locator("td[data-label]")).to_have_text(
        ["4", "44.4%", "66.7%", "0.86", "0.90", "-0.5", "60.00"]
    )
    expect(page.locator(".pager span").first).to_have_text("Rows 1–1 of 1")
    page.locator("th").get_by_text("Confidence").click()
    assert read_table_rules(page) == ["M→B", "B→M"]


def test_each_sort_gives_the_order_of_the_rules_command(page, mined):
    page.select_option("#segment", "1")
    for sort in ("lift", "confidence", "support", "value"):
        page.locator("th").get_by_text(sort.capitalize(), exact=True).click()
        listed = fetch_rows(mined.find_rules(segment="south", sort=sort))
        assert [(row["If"], row["Then"], float(row[sort.capitalize()])) for row in download_csv(page)] == [
            (", ".join(rule["antecedent"]), ", ".join(rule["consequent"]), rule[sort]) for rule in listed
        ]
    page.locator("th").get_by_text("Value").click()
    expect(page.locator("td.sorted").first).to_have_text(f"{listed[-1]['value']:,.2f}")


def test_a_word_in_the_network_picks_its_item_and_no_click_changes_the_side(page):
    page.select_option("#side", "antecedent")
    page.wait_for_timeout(200)
    page.mouse.click(*find_center(locate_labels(page).get_by_text("U", exact=True)))
    expect(page.locator("#picked .item")).to_have_text(["U on the left"])
    expect(locate_dots(page)).to_have_count(5)
    expect(page.locator("#network-marked")).to_contain_text(
        "U is in 2 baskets in north, and in 5 rules here."
    )
    node = page.locator("#network .point").nth(locate_labels(page).all_text_contents().index("M"))
    page.mouse.click(*find_center(node))
    expect_rules(page, ["U→M", "U→BM", "BU→M", "MU→B"], "UMB")
    expect(page.locator("#network-marked")).to_contain_text(
        "M is in 6 baskets in north, and in 4 rules here."
    )
    expect(page.locator("#tip")).to_be_hidden()
    assert page.locator("#network .point[style*='fill: rgb(217, 96, 11)']").count() == 2
    page.get_by_label("Remove M").click()
    expect(locate_dots(page)).to_have_count(5)
    expect(page.locator("#side")).to_have_value("antecedent")


def test_a_dot_narrows_the_table_and_its_chip_removes_only_that_choice(page):
    page.fill("#search", "m")
    page.select_option("#side", "antecedent")
    expect(locate_dots(page)).to_have_count(6)
    rightmost = find_rightmost_dot(page)
    page.mouse.move(*rightmost)
    expected_text = "of the 6 baskets with M, 4 (66.7%) also have B"
    expect(page.locator("#tip")).to_contain_text(expected_text)
    page.mouse.click(*rightmost)
    expect(page.locator("#scatter-marked")).to_contain_text(expected_text)
    expect(page.locator("#rule-table td .note")).to_contain_text([expected_text])
    expect(page.locator("#rule-table tbody tr")).to_be_in_viewport()
    expect(locate_dots(page)).to_have_count(6)
    assert find_center(page.locator("#scatter .trace:last-child .point")) == pytest.approx(rightmost, abs=1)
    expect(page.locator("#matches")).to_have_text("1 of 18 rules")
    page.get_by_label("Remove the dot at support 44.4%, confidence 66.7%").click()
    expect(page.locator("#matches")).to_have_text("6 of 18 rules")
    expect(page.locator("#side")).to_have_value("antecedent")


def test_a_clicked_item_always_has_rules_and_side_follows_the_first_chip(page):
    page.fill("#confidence", "100")
    page.select_option("#side", "consequent")
    page.locator("#rule-table").get_by_role("button", name="J", exact=True).click()  # J is only on the left.
    assert read_table_rules(page) == ["J→B"]
    expect(page.locator("#side")).to_have_value("items")
    page.evaluate("location.hash = 'tab=rules&segment=north&side=antecedent&items=M&also=U&confidence=100'")
    page.get_by_label("Remove M on the left").click()
    expect(page.locator("#picked .item")).to_have_text(["U on the left"])
    expect(page.locator("#matches")).to_have_text("5 of 18 rules")
    page.select_option("#side", "consequent")
    expect(page.locator("#matches")).to_have_text("0 of 18 rules")


def test_a_minimum_takes_a_decimal_comma_and_rejects_other_text(page, mined):
    page.locator("#confidence").press_sequentially("50,5")
    rule_count = len(mined.find_rules(segment="north", min_confidence=0.505))
    expect(page.locator("#matches")).to_have_text(f"{rule_count} of 18 rules")
    page.reload()
    expect(page.locator("#matches")).to_have_text(f"{rule_count} of 18 rules")
    page.fill("#confidence", "5x")
    expect(page.locator("#invalid")).to_contain_text("“5x” is not a number")
    expect(page.locator("#matches")).to_have_text("18 of 18 rules")


def test_the_first_rows_are_visible_with_the_filters_and_the_pager_counts_them(page):
    expect(page.locator("#search")).to_be_in_viewport()
    expect(page.locator("#rule-table tbody tr").nth(1)).to_be_in_viewport(ratio=1)
    row_count = len(read_table_rules(page))
    assert row_count < 18
    expect(page.locator(".pager span").first).to_have_text(f"Rows 1–{row_count} of {row_count}")


def test_the_csv_is_named_for_its_filters(page):
    page.evaluate(
        "location.hash = 'tab=rules&segment=north&side=antecedent&items=M&without=C&confidence=40,5'"
    )
    expect(page.locator("#picked .item")).to_have_count(2)
    with page.expect_download() as download:
        page.click("#download")
    assert download.value.suggested_filename.endswith(
        "-rules-north-M-on-the-left-without-C-confidence-40.5.csv"
    )


def test_a_double_click_picks_one_item(page):
    page.locator("#rule-table tbody tr").nth(3).locator(".item").first.dblclick(delay=20)
    expect(page.locator("#picked .item")).to_have_count(1)


def test_the_address_holds_the_view(page):
    page.locator("#confidence").press_sequentially("100")
    page.locator("#rule-table").get_by_role("button", name="U", exact=True).first.click()
    page.locator("th").get_by_text("Lift", exact=True).click()
    shown = read_table_rules(page)
    page.reload()
    assert read_table_rules(page) == shown
    expect(page.locator("#confidence")).to_have_value("100")
    for matches in ("5 of 18 rules", "6 of 18 rules", "18 of 18 rules"):
        page.go_back()
        expect(page.locator("#matches")).to_have_text(matches)
    page.evaluate("location.hash = 'tab=rules&segment=x&items=x&sort=x&lift=x&page=9999&marked=-1&side=x'")
    expect(page.locator("#segment")).to_have_value("")
    expect(page.locator(".pager .next").first).to_be_disabled()


def test_printing_gives_all_the_filtered_rules(page, mined):
    page.select_option("#segment", "1")
    page.fill("#confidence", "60")
    count = len(mined.find_rules(segment="south", min_confidence=0.6))
    page.evaluate(
        "addEventListener('beforeprint', () => onPaper = document.querySelectorAll('tbody tr').length)"
    )
    page.pdf()
    assert page.evaluate("onPaper") == count > 20 >= len(read_table_rules(page))
    expect(page.locator("#printed")).to_have_text(f"{count} rules in south with confidence of at least 60%.")


def test_keyboard_focus_stays_visible_and_survives_redraws(page):
    page.select_option("#segment", "1")
    page.locator("th").get_by_text("Confidence").click()
    page.focus("#lift")
    for _ in range(5):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".pager span").first).to_contain_text("21–40")
    expect(page.locator(":focus")).to_have_text("Next")
    page.locator(".pager .previous").last.focus()
    for _ in range(45):
        page.keyboard.press("Shift+Tab")
        assert is_unobscured(page.locator(":focus"))
    assert is_unobscured(page.locator("th").last)
    item = page.locator(":focus").text_content()
    page.keyboard.press("Enter")
    expect(page.locator("#rule-table :focus")).to_have_text(item)
    page.press("#picked .item", "Enter")
    expect(page.locator("#matches")).to_be_focused()


def test_taps_work_on_a_phone(browser, mined, tmp_path):
    page = browser.open(mined.report(tmp_path / "report.html"), "tab=rules&segment=south", width=390)
    expect(page.locator("#search")).to_be_in_viewport()
    expect(page.locator("#rule-table tbody tr").first).to_be_in_viewport(ratio=1)
    page.locator(".pager .next").last.tap()
    assert is_unobscured(page.locator("#rule-table .item").first)
    page.locator("#rule-table .item").last.tap()
    assert is_unobscured(page.locator("#picked .item"))
    page.tap("#picked .item")
    page.select_option("#segment", label="north (9 baskets)")
    expect(locate_dots(page)).to_have_count(18)
    for dot, expected_text in (
        (locate_dots(page).last, "with B and M, 2 (50.0%) also have U"),
        (None, "with M, 4 (66.7%)"),
    ):
        page.touchscreen.tap(*(find_center(dot) if dot else find_rightmost_dot(page)))
        expect(page.locator("#scatter-marked")).to_contain_text(expected_text)
    node = page.locator("#network .point").nth(locate_labels(page).all_text_contents().index("B"))
    page.touchscreen.tap(*find_center(node))
    expect(page.locator("#network-marked")).to_contain_text("B is in 7 baskets")
    page.touchscreen.tap(*find_center(locate_labels(page).get_by_text("J", exact=True)))
    expect(page.locator("#picked .item")).to_have_text(["B", "J"])
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_view_says_when_it_may_be_incomplete(browser, tmp_path):
    result = fim_sql.mine([*generate_baskets(), *[["x", "y"]] * 3], min_count=3)
    page = browser.open(result.report(tmp_path / "report.html", limit=400))
    all_rules = {
        (", ".join(rule["antecedent"]), ", ".join(rule["consequent"])): rule
        for rule in fetch_rows(result.rules)
    }
    for view, is_complete in [
        ({}, False),
        ({"lift": 20}, True),
        ({"items": "x"}, True),
        ({"items": "A"}, False),
    ]:
        page.evaluate(
            "address => location.hash = address", urlencode({"tab": "rules", "sort": "lift", **view})
        )
        rows = download_csv(page)
        shown = [all_rules[row["If"], row["Then"]]["lift"] for row in rows]
        expected_lifts = [
            rule["lift"]
            for rule in all_rules.values()
            if rule["lift"] >= view.get("lift", 0)
            and ("items" not in view or view["items"] in rule["antecedent"] + rule["consequent"])
        ]
        caveat = page.inner_text("#caveat")
        assert (shown == expected_lifts) == is_complete == (caveat == "")
        assert rows[0].get("Note", "") == caveat
        assert page.evaluate("buildCsvName()").endswith("-partial.csv") != is_complete
        if caveat:
            assert f"holds 400 of the {len(all_rules):,} rules" in caveat
            certain = 0 if "may belong at the top" in caveat else int(caveat.rstrip(".").split()[-1])
            assert shown[:certain] == expected_lifts[:certain]
            assert view or certain >= 10


def test_names_stay_text(browser, tmp_path):
    names, title = SPECIAL_ITEM_NAMES + MARKUP + FORMULAS, "</title><b>{{ 1 + 1 }}"
    result = fim_sql.mine([[name, "tea"] for name in names] * 2, min_count=2, consequent="tea")
    page = browser.open(result.report(tmp_path / "report.html", title=title), "tab=rules")
    assert page.title() == page.inner_text("h1") == title
    guarded = {"=1+1": "'=1+1", "--;": "'--;", "@SUM(A1)": "'@SUM(A1)", "-2+3": "'-2+3", "a;=1+1": "a;'=1+1"}
    assert sorted(row["If"] for row in download_csv(page)) == sorted(
        guarded.get(name, name) for name in names
    )
    shown, drawn_names = [], set()
    for _ in range(2):
        shown += read_table_rules(page)
        page.locator(".pager .next").first.press("Enter")
    assert sorted(shown) == sorted(f"{name}→tea" for name in names)
    for address in ("tab=rules&sort=rule", "tab=rules&sort=rule&reversed=true"):
        page.evaluate("address => location.hash = address", address)
        first = page.locator("#rule-table .item").first.text_content()
        expect(locate_labels(page).first).to_have_text(first)
        # A label that wraps has one element for each line.
        drawn_names.update(text.replace(" ", "") for text in locate_labels(page).all_text_contents())
    assert drawn_names == {"tea", *("".join(name.split()) for name in names)}
    page.fill("#search", "%")
    expect(page.locator("#matches")).to_contain_text("2 of")


def test_labels_do_not_overlap_and_right_to_left_names_keep_the_word_order(browser, tmp_path):
    long = "SET OF 12 VINTAGE PAINTED CHRISTMAS TREE {} HANGING DECORATIONS IN A WOODEN GIFT BOX WITH RIBBON"
    japanese = [
        f"北海道産の特別に濃厚な低温殺菌牛乳{size}ミリリットル入り紙パック" for size in range(200, 1000, 100)
    ]
    names = [long.format("RED"), long.format("BLUE"), *japanese]
    result = fim_sql.mine([[name, "tea"] for name in names] * 2 + [["حليب", "לחם"]] * 2, min_count=2)
    page = browser.open(result.report(tmp_path / "report.html"), "tab=rules", width=390)
    for tab, chart in (("rules", "network"), ("baskets", "commonest")):
        page.click(f"#to-{tab}")
        expect(locate_labels(page, chart).nth(9)).to_be_visible()
        boxes = locate_labels(page, chart).evaluate_all(
            "all => all.map(x => x.getBoundingClientRect().toJSON())"
        )
        assert len(set(locate_labels(page, chart).all_text_contents())) == len(boxes)
        for index, a in enumerate(boxes):
            assert 0 <= a["x"] <= 390 - a["width"]
            for b in boxes[:index]:
                assert any(
                    a[p] + a[s] <= b[p] or b[p] + b[s] <= a[p] for p, s in (("x", "width"), ("y", "height"))
                )
    assert {
        word in "".join(locate_labels(page, "commonest").all_text_contents()) for word in ("RED", "BLUE")
    } == {True}
    page.set_viewport_size({"width": 1280, "height": 800})
    page.evaluate("location.hash = 'tab=rules&side=antecedent&items=حليب'")
    expect(page.locator("#matches")).to_contain_text("1 of")
    lefts = page.locator("#rule-table td .note").evaluate(
        """({firstChild: text}) => ["حليب", "100.0%", "also", "לחם", "where"].map(word => {
            const range = new Range();
            range.setStart(text, text.data.indexOf(word));
            range.setEnd(text, text.data.indexOf(word) + word.length);
            return range.getBoundingClientRect().left;
        })"""
    )
    assert lefts == sorted(lefts)


@needs_data
def test_groceries_are_on_the_page_whole(browser, tmp_path):
    result = fim_sql.mine(DATA / "groceries.csv", layout="basket", min_support="0.2%")
    address = "tab=rules&items=yogurt&side=antecedent&confidence=40&sort=lift"
    page = browser.open(result.report(tmp_path / "report.html"), address)
    expect(page.locator("#matches")).to_have_text("344 of 9,973 rules")
    expect(page.locator("td.sorted").first).to_have_text("7.86")
