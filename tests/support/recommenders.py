"""Brute-force related items and recommendations for the baskets of `shops`."""

import hashlib
from collections import Counter, defaultdict

import oracle
from helpers import fetch_rows
from shops import compute_expected_counts, count_items, filter_baskets


def fetch_expected_counts(shop, baskets):
    """Return the null model's expected count of each related pair. The model has an oracle of its own."""
    segment = baskets[0].store if shop.is_segmented else None
    return {
        frozenset((row["item"], row["related"])): row["support_count"] / row["adjusted_lift"]
        for row in fetch_rows(shop.result.related(limit=20))
        if row["adjusted_lift"] and row.get("segment") == segment
    }


def rank_neighbors(baskets, expected, min_customers=0):
    """Return each item's neighbors with their strengths, strongest first."""
    counts, lists = count_items(baskets), {}
    for item in counts:
        strengths = {}
        for other in counts:
            both = filter_baskets(baskets, (item, other))
            customers = Counter(basket.customer for basket in both if basket.customer)
            other_buyers = len(both) - max(customers.values(), default=0)
            if other != item and len(both) >= 2 and other_buyers and len(customers) >= min_customers:
                weight = (
                    0.9 if counts[other] < 100 else min(max(0.9, 0.6 + counts[other] / len(baskets)), 1.1)
                )
                strength = (len(both) - weight * max(expected[frozenset((item, other))], 0)) / (
                    counts[item] + 5 + counts[other] / 10
                )
                strengths[other] = round(strength * min(1, 2 * other_buyers / len(both)), 9)
        lists[item] = dict(sorted(strengths.items(), key=lambda pair: -pair[1]))
    return lists


def estimate_repeat_rate(shop):
    excess = room = 0
    for baskets in shop.group_by_segment().values():
        counts = count_items(baskets)
        for visits in group_by_customer(baskets).values():
            *earlier, latest = sorted(visits, key=lambda b: (b.time is not None, b.time or 0, str(b.key)))
            if earlier:
                history = set().union(*(basket.items for basket in earlier))
                expected = sum(counts[item] for item in history) / sum(counts.values())
                excess += len(latest.items & history) / len(latest.items) - expected
                room += 1 - expected
    return round(max(excess / room, 0), 3)


def group_by_customer(baskets):
    visits = defaultdict(list)
    for basket in baskets:
        if basket.customer:
            visits[basket.customer].append(basket)
    return visits


def compute_boosts(visits, cart, history_weight):
    latest = max((basket.time for basket in visits if basket.time), default=None)
    recency = [0.5 ** ((latest - b.time).total_seconds() / 86400 / 120) if b.time else 1 for b in visits]
    totals = Counter()
    for basket, weight in zip(visits, recency, strict=True):
        totals.update(dict.fromkeys(basket.items, weight))
    affinities = {item: (total / (sum(recency) + 1)) ** 0.7 for item, total in totals.items()}
    scale = history_weight * (len(cart & affinities.keys()) + 0.5) / (len(cart) + 2)
    others = sum(affinity for item, affinity in affinities.items() if item not in cart)
    return Counter({item: scale * affinity / (others + 6) for item, affinity in affinities.items()})


def build_recommenders(shop, baskets, limit):
    """Return each method of `backtest` as a function from a cart and its customer to the offered items."""
    counts, rules, visits = count_items(baskets), shop.mine_oracle_rules(baskets), group_by_customer(baskets)
    known_items, history_weight = count_items(shop.baskets).keys(), 2.5 * estimate_repeat_rate(shop)
    weights = {
        (item, other): max(strength, 0) ** 1.5 / rank**0.5
        for item, neighbors in rank_neighbors(baskets, compute_expected_counts(baskets)).items()
        for rank, (other, strength) in enumerate(neighbors.items(), 1)
    }
    outgoing, incoming = Counter(), Counter()
    for (item, other), weight in weights.items():
        outgoing[item] += weight
        incoming[other] += weight

    def sort_items(cart, scores):
        return sorted((item for item in counts if item not in cart), key=lambda item: -scores[item])[:limit]

    def score_items(cart, customer):
        cart = cart & known_items
        best_sellers = list(counts)[: limit + len(cart)]
        scores = Counter({item: (counts[item] / len(baskets)) ** 1.5 / 4 for item in best_sellers})
        for (item, other), weight in weights.items():
            if item in cart:
                scores[other] += 1e-9 + weight / (1 + outgoing[item]) / (1 + incoming[other])
        boosts = compute_boosts(visits[customer], cart, history_weight)
        return {item: scores[item] * (1 + 400 * boosts[item]) + 2 * boosts[item] for item in counts}

    return {
        "rules": lambda cart, _: [row[0] for row in oracle.rank_recommendations(rules, len(baskets), cart)][
            :limit
        ],
        "related": lambda cart, _: sort_items(cart, score_items(cart, None)),
        "popular": lambda cart, _: sort_items(cart, counts),
        "history": lambda cart, customer: sort_items(cart, compute_boosts(visits[customer], cart, 1)),
        "personalized": lambda cart, customer: sort_items(cart, score_items(cart, customer)),
    }


def choose_hidden_item(basket):
    def hash_text(text):
        return int(hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:16], 16)

    return sorted(basket.items, key=hash_text)[hash_text(str(basket.key)) % 2**30 % len(basket.items)]
