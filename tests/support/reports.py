"""Runs to report on, and ways to read a report's page."""

import csv
import io
import json
import random
import re

import pandas as pd
from axe_playwright_python.sync_playwright import Axe
from helpers import ROOT, parse_baskets

import fim_sql

NINE_BASKETS = parse_baskets("MBU MBU MBJ MBC MC M BJ BC B")
SHOPS = {"north": "AB*4 A*2 B*2 C", "south": "AB*3 A B*2 CD*4", None: "XY*2 Z", "empty": "A B"}


def mine_by_shop(shops, min_count=2, **options):
    """Each shop's baskets are lists, or in the notation of `baskets`. A costs 1, B 2, and so on."""
    lines = [
        (shop, key, item, float(ord(item) - ord("A") + 1))
        for shop, input_baskets in shops.items()
        for key, basket in enumerate(
            parse_baskets(input_baskets) if isinstance(input_baskets, str) else input_baskets
        )
        for item in basket
    ]
    frame = pd.DataFrame(lines, columns=["shop", "basket", "item", "price"])
    return fim_sql.mine(frame, basket="basket", item="item", by="shop", min_count=min_count, **options)


def generate_baskets(count=300, seed=8, items="ABCDEFGHIJKLMNOPQRST"):
    rng = random.Random(seed)
    return [rng.sample(items, rng.randint(0, 8)) for _ in range(count)]


def mine_example_shop(**options):
    examples = ROOT / "examples"
    known = {
        "products": examples / "products.csv",
        "label": "name",
        "customer": "customer",
        "time": "ordered_at",
    }
    return fim_sql.mine(examples / "orders.csv", **{"min_count": 8, **known, **options})


def read_page_data(path):
    return json.loads(re.search(r"const REPORT = (.*?);</script>", path.read_text("utf-8"))[1])


def index_page_rules(data):
    """Rules as {(segment, antecedent, consequent): (count, antecedent count, consequent count)}."""
    segments = [
        None if segment["name"] == "(no segment)" else segment["name"] for segment in data["segments"]
    ]
    return {
        (segments[rule[0]], *(tuple(data["items"][index][0] for index in side) for side in rule[1:3])): tuple(
            rule[3:6]
        )
        for rule in data["rules"]
    }


def build_rule_key(rule):
    return rule.get("segment"), tuple(rule["antecedent"]), tuple(rule["consequent"])


def read_table_rules(page):
    """The rows of the table, such as `AB→C`."""
    names = (
        "rows => rows.map(row => [...row.querySelectorAll('.item, .arrow')].map(x => x.textContent).join(''))"
    )
    return page.locator("#rule-table tbody tr").evaluate_all(names)


def find_center(target):
    """Plotly listens on a pane above its marks, so they are clicked by position."""
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def download_csv(page):
    with page.expect_download() as download:
        page.click("#download")
    content = download.value.path().read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def expect_accessible(page):
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()
