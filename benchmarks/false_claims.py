"""Count each question's false claims on confounded baskets, and the injected effects that it finds.

usage: false_claims.py [--first-seed N] [--seeds N] [--question NAME]... [--scenario NAME]...

Prints a Markdown table. Run it from the repository root as `python -m benchmarks.false_claims`.
"""

import argparse
import warnings
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from datetime import timedelta

import fim_sql
from benchmarks.confounded_baskets import (
    CONFOUNDERS,
    FIRST_DATE,
    SPLIT_DAY,
    SyntheticBaskets,
    generate_baskets,
    inject_changes,
    inject_pairs,
    inject_sequences,
    inject_substitutes,
)

SCENARIOS = {"none": (), **{name: (name,) for name in CONFOUNDERS}, "all": tuple(CONFOUNDERS)}
INJECTED_EFFECT_COUNT = 20


@dataclass(frozen=True)
class Question:
    """`inject` adds effects to the baskets, and returns them in the form of `list_claims`."""

    inject: Callable[[SyntheticBaskets, int], set[Hashable]]
    list_claims: Callable[[fim_sql.Result], set[Hashable]]


def mine_baskets(baskets: SyntheticBaskets) -> fim_sql.Result:
    """Mine at thresholds low enough that thousands of spurious rules pass them."""
    return fim_sql.mine(
        baskets.to_lines(),
        basket="order_id",
        item="product",
        customer="customer",
        time="sold_at",
        stratify="store",
        min_count=20,
        min_confidence=0.01,
        max_size=3,
        max_consequent=1,
    )


def list_findings(result: fim_sql.Result) -> set[Hashable]:
    findings = result.best_rules(limit=None).filter("beats_chance").select("antecedent, consequent")
    return {frozenset(antecedent + consequent) for antecedent, consequent in findings.fetchall()}


def list_substitutes(result: fim_sql.Result) -> set[Hashable]:
    return set(map(frozenset, result.substitutes().select("item, other").fetchall()))


def list_changes(result: fim_sql.Result) -> set[Hashable]:
    changes = result.compare(split=FIRST_DATE.item() + timedelta(SPLIT_DAY)).filter(
        "change in ('stronger', 'weaker')"
    )
    return {frozenset(items) for [items] in changes.select("antecedent || consequent").fetchall()}


def list_sequences(result: fim_sql.Result) -> set[Hashable]:
    return set(result.next().select("antecedent[1], consequent[1]").fetchall())


QUESTIONS = {
    "best-rules": Question(inject_pairs, list_findings),
    "substitutes": Question(inject_substitutes, list_substitutes),
    "compare": Question(inject_changes, list_changes),
    "next": Question(inject_sequences, list_sequences),
}


def count_false_claims(baskets: SyntheticBaskets, questions: Collection[str]) -> dict[str, int]:
    """Return the number of claims that each question makes about baskets with no injected effect."""
    with mine_baskets(baskets) as result:
        return {name: len(QUESTIONS[name].list_claims(result)) for name in questions}


def count_found_effects(baskets: SyntheticBaskets, question: str, effect_count: int) -> int:
    """Inject `effect_count` effects into `baskets`, and return how many of them `question` claims."""
    effects = QUESTIONS[question].inject(baskets, effect_count)
    with mine_baskets(baskets) as result:
        return len(effects & QUESTIONS[question].list_claims(result))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--question", action="append", choices=QUESTIONS)
    parser.add_argument("--scenario", action="append", choices=[*SCENARIOS, "injected"])
    arguments = parser.parse_args()
    questions = arguments.question or list(QUESTIONS)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    warnings.simplefilter("ignore")

    print("| Scenario |", " | ".join(questions), "|\n|---|" + "--:|" * len(questions))
    for index, scenario in enumerate([*SCENARIOS, "injected"]):
        if arguments.scenario and scenario not in arguments.scenario:
            continue
        # Scenarios that shared a seed would share their sampling noise.
        scenario_seeds = [seed * 100 + index for seed in seeds]
        if scenario == "injected":
            cells = [_format_recall(question, scenario_seeds) for question in questions]
        else:
            runs = [
                count_false_claims(generate_baskets(seed, SCENARIOS[scenario]), questions)
                for seed in scenario_seeds
            ]
            cells = [f"{sum(run[question] > 0 for run in runs)} of {len(runs)}" for question in questions]
        print(f"| {scenario} |", " | ".join(cells), "|", flush=True)


def _format_recall(question: str, seeds: Collection[int]) -> str:
    found_count = sum(
        count_found_effects(generate_baskets(seed, CONFOUNDERS), question, INJECTED_EFFECT_COUNT)
        for seed in seeds
    )
    return f"{found_count} of {INJECTED_EFFECT_COUNT * len(seeds)}"


if __name__ == "__main__":
    main()
