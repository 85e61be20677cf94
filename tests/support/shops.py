"""Small random shops with customers, times and products, and brute-force answers about them."""

import csv
import random
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import combinations
from typing import NamedTuple

import oracle
from helpers import ROOT
from hypothesis import settings
from hypothesis import strategies as st

import fim_sql

ITEMS = "ABCDEFGHIJKL"
START = datetime(2024, 1, 1)
COLUMNS = {"basket": "basket", "item": "item"}
EXAMPLES = ROOT / "examples"
FEW_EXAMPLES = settings(max_examples=settings().max_examples // 15)
ATTRIBUTE_LISTS = st.lists(st.sampled_from(["aisle", "brand"]), max_size=2, unique=True)
SEGMENT_NAMES = st.sampled_from([None, "north"])


class Basket(NamedTuple):
    key: int
    store: str | None
    customer: str | None
    time: datetime | None
    items: frozenset


def generate_baskets(seed, count, items=ITEMS):
    """A and B are exclusive, C implies D, and E implies F in the north only. Many times are equal."""
    rng, baskets = random.Random(seed), []
    for key in rng.sample(range(1000), count):
        store = rng.choices(["north", "south", None], [5, 4, 1])[0]
        weights = [1 / (rank + 1) ** 1.2 for rank in range(len(items))]
        basket_items = set(rng.choices(items, weights, k=rng.choice([1, 2, 3, 3, 5, 8])))
        basket_items -= {rng.choice("AB")} if {"A", "B"} <= basket_items else set()
        basket_items |= {"D"} if "C" in basket_items and rng.random() < 0.7 else set()
        basket_items |= {"F"} if "E" in basket_items and store == "north" else set()
        customer = None if rng.random() < 0.1 else f"c{rng.randrange(12)}"
        time = None if rng.random() < 0.05 else START + timedelta(hours=12 * rng.randrange(60))
        baskets.append(Basket(key, store, customer, time, frozenset(basket_items)))
    return baskets


def write_baskets(baskets, path):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["basket", "store", "customer", "time", "item"])
        writer.writerows([*basket[:4], item] for basket in baskets for item in sorted(basket.items))
    return path


def mine_visits(path, *lines):
    path.write_text("\n".join(["basket,customer,time,item", *lines]))
    return fim_sql.mine(path, **COLUMNS, customer="customer", time="time", min_count=1)


class Shop:
    def __init__(self, seed, count, is_segmented, directory, **options):
        rng, self.is_segmented, self.directory = random.Random(seed), is_segmented, directory
        self.baskets, self.min_count = generate_baskets(seed, count), max(3, count // 25)
        self.attributes = {
            name: {item: rng.choice(values) for item in ITEMS}
            for name, values in {"aisle": ["x", "x", "y", "z", None], "brand": ["p", "q"]}.items()
        }
        with (directory / "products.csv").open("w", newline="") as file:
            products = [[item, *(values[item] for values in self.attributes.values())] for item in ITEMS]
            csv.writer(file).writerows([["item", *self.attributes], *products])
        self.result = self.mine_baskets(self.baskets, products=directory / "products.csv", **options)

    def mine_baskets(self, baskets, **options):
        options |= {"by": "store" if self.is_segmented else None, "min_count": self.min_count}
        lines = write_baskets(baskets, self.directory / "lines.csv")
        return fim_sql.mine(lines, **COLUMNS, **{"customer": "customer", "time": "time"} | options)

    def mine_oracle_rules(self, baskets):
        return oracle.Answer(
            [list(basket.items) for basket in baskets], min_count=self.min_count
        ).generate_rules()

    def group_by_segment(self, baskets=None, only=None):
        grouped = defaultdict(list)
        for basket in self.baskets if baskets is None else baskets:
            grouped[basket.store if self.is_segmented else None].append(basket)
        return {name: members for name, members in grouped.items() if only in (None, name)}

    def allows_pair(self, first, second, across=(), within=()):
        def collect_values(name):
            return {self.attributes[name][first], self.attributes[name][second]}

        required = [*((name, 2) for name in across), *((name, 1) for name in within)]
        return all(
            None not in collect_values(name) and len(collect_values(name)) == value_count
            for name, value_count in required
        )


def filter_baskets(baskets, items):
    required = set(items)
    return [basket for basket in baskets if basket.items >= required]


def count_items(baskets):
    counts = Counter(item for basket in baskets for item in basket.items)
    return dict(sorted(counts.items(), key=lambda entry: (-entry[1], entry[0])))


def compute_expected_counts(baskets):
    """Each pair's count under the basket-size model of docs/findings.md. Each size here has its own bin."""
    expected = Counter()
    for size in {len(basket.items) for basket in baskets} - {0, 1}:
        size_bin = [basket for basket in baskets if len(basket.items) == size]
        shares = {item: count / len(size_bin) for item, count in count_items(size_bin).items()}
        variances = {item: share * (1 - share) for item, share in shares.items()}
        total = sum(variances.values())
        dispersion = total and total + sum(variance**2 for variance in variances.values()) / total
        competition = {
            i: dispersion and (1 - shares[i]) * dispersion**0.5 / (dispersion - variances[i]) for i in shares
        }
        for first, second in combinations(shares, 2):
            probability = shares[first] * shares[second] * (1 - competition[first] * competition[second])
            expected[frozenset((first, second))] += len(size_bin) * probability
    return expected


def list_customers(baskets):
    return {basket.customer for basket in baskets} - {None}


def compute_wilson_interval(share, trial_count):
    """The two roots of (share - p)^2 = z^2 p (1 - p) / trial_count."""
    scale = 1.959964**2 / trial_count
    linear, quadratic = 2 * share + scale, 1 + scale
    root = max(linear**2 - 4 * quadratic * share**2, 0) ** 0.5
    return [(linear + sign * root) / (2 * quadratic) for sign in (-1, 1)]


def compute_design_effect(residuals):
    """`residuals` has a basket and its residual. Returns the sums of squares by customer over by basket."""
    sums = Counter()
    for basket, residual in residuals:
        sums[basket.customer or basket.key] += residual
    return max(1, sum(total**2 for total in sums.values()) / sum(residual**2 for _, residual in residuals))


def adjust_holm(p_values):
    adjusted, highest = {}, 0
    for rank, key in enumerate(sorted(p_values, key=p_values.get)):
        adjusted[key] = highest = min(1, max(highest, p_values[key] * (len(p_values) - rank)))
    return adjusted
