"""Brute force, straight from the definitions. It shares no code with the product."""

from collections import Counter
from fractions import Fraction
from itertools import combinations
from math import ceil, comb


def generate_subsets(items, sizes=None):
    items = sorted(items)
    return (
        frozenset(part) for size in sizes or range(1, len(items) + 1) for part in combinations(items, size)
    )


def count_supports(baskets):
    """Every itemset that occurs, the empty one too, with its count."""
    counts = Counter()
    for basket, times in Counter(map(frozenset, baskets)).items():
        counts.update(dict.fromkeys(generate_subsets(basket), times))
    counts[frozenset()] = len(baskets)
    return counts


class Answer:
    """The expected itemsets and rules for one segment."""

    def __init__(
        self,
        baskets,
        min_count=None,
        min_support=None,
        top=None,
        max_size=None,
        only=None,
        containing=(),
        exclude=(),
        antecedent=(),
        consequent=(),
        allowed=lambda itemset: True,
        **_rule_options,
    ):
        self.baskets = [set(basket) - set(exclude) for basket in baskets]
        self.counts = count_supports(self.baskets)
        self.antecedent, self.consequent = set(antecedent), set(consequent)
        self.occurring = {
            itemset: count for itemset, count in self.counts.items() if itemset and allowed(itemset)
        }
        self.best_superset = Counter()
        for itemset, count in self.occurring.items():
            for item in itemset:
                self.best_superset[itemset - {item}] = max(self.best_superset[itemset - {item}], count)

        def select_itemsets(kind, min_count):
            return {
                itemset: count
                for itemset, count in self.occurring.items()
                if count >= min_count
                and len(itemset) <= (max_size or len(itemset))
                and itemset >= set(containing)
                and self.is_kind(itemset, kind, min_count)
                and (not (antecedent or consequent) or any(self.generate_splits(itemset)))
            }

        if min_support:
            min_count = max(ceil(Fraction(min_support) * len(baskets)), min_count or 1)
        elif not min_count:
            ranked = select_itemsets("closed" if only == "maximal" else only, 2)
            counts = sorted((count for itemset, count in ranked.items() if len(itemset) > 1), reverse=True)
            min_count = counts[(top or 1000) - 1] if len(counts) >= (top or 1000) else 2
        self.min_count = min_count
        self.itemsets = select_itemsets(only, min_count)

    def is_kind(self, itemset, kind, min_count):
        if kind == "closed":
            return self.best_superset[itemset] < self.counts[itemset]
        if kind == "maximal":
            return self.best_superset[itemset] < min_count
        if kind == "generators":
            return all(self.counts[itemset - {item}] > self.counts[itemset] for item in itemset)
        return True

    def generate_splits(self, itemset):
        for right in generate_subsets(itemset, range(1, len(itemset))) if len(itemset) > 1 else ():
            if itemset - right >= self.antecedent and (not self.consequent or right <= self.consequent):
                yield itemset - right, right

    def generate_rules(self, min_confidence="1/10", min_lift=None, max_consequent=None, **_itemset_options):
        """{(antecedent, consequent): (count, antecedent count, consequent count)}"""
        rules = {}
        for itemset, count in self.itemsets.items():
            for left, right in self.generate_splits(itemset):
                confidence = Fraction(count, self.counts[left])
                lift = confidence / Fraction(self.counts[right], len(self.baskets))
                if (
                    confidence >= Fraction(min_confidence)
                    and lift >= Fraction(min_lift or 0)
                    and len(right) <= (max_consequent or len(right))
                ):
                    rules[left, right] = (count, self.counts[left], self.counts[right])
        return rules


def find_non_redundant(rules):
    def compute_confidence(rule):
        return Fraction(*rules[rule][:2])

    return {
        (left, right)
        for left, right in rules
        if not any(
            (part, right) in rules and compute_confidence((part, right)) >= compute_confidence((left, right))
            for part in generate_subsets(left)
            if part != left
        )
    }


def compute_fisher_p_value(both, left, right, baskets):
    table_count = sum(
        comb(left, k) * comb(baskets - left, right - k) for k in range(both, min(left, right) + 1)
    )
    return Fraction(table_count, comb(baskets, right))


def rank_recommendations(rules, baskets, cart):
    """[(item, confidence, lift)], best first."""
    best = {}
    for (left, right), (count, left_count, right_count) in rules.items():
        score = (Fraction(count, left_count), Fraction(count * baskets, left_count * right_count))
        for item in right - set(cart) if left <= set(cart) else ():
            best[item] = max(best.get(item, score), score)
    ranked = sorted(best, key=lambda item: (-best[item][0], -best[item][1], item))
    return [(item, *map(float, best[item])) for item in ranked]
