"""Explain a run from its own work tables: as the textbook's steps, or as a SQL script."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from fim_sql.config.run import DEFAULT_RUN_NAME
from fim_sql.errors import LimitError
from fim_sql.mining import Level
from fim_sql.rules.generation import RuleGeneration
from fim_sql.storage.cells import format_cell, format_items
from fim_sql.storage.mined import MinedRun

# Candidates and itemsets are listed only in a run within these limits.
MAX_LISTED_CANDIDATES = 60
MAX_LISTED_SIZE = 5
MAX_SCRIPT_ROWS = 2_000_000


@dataclass(frozen=True)
class Section:
    title: str
    rows: list[dict[str, Any]]


@dataclass(frozen=True)
class Explanation:
    """If the script was asked for, `sql` holds it, and there are no `sections`."""

    summary: dict[str, Any]
    sections: list[Section]
    sql: str | None

    def __str__(self) -> str:
        if self.sql:
            return self.sql
        blocks = []
        for section in self.sections:
            rows = [[format_cell(*cell) for cell in row.items()] for row in section.rows]
            rows = [list(section.rows[0]), *rows] if rows else [["none"]]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines = ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
            blocks.append("\n".join([section.title, *lines]))
        return "\n\n".join(blocks)


def build_explanation(run: MinedRun, as_script: bool) -> Explanation:
    if as_script:
        return Explanation(run.summary, [], _render_script(run))
    level_rows = run.engine.fetch_rows(run.get_table("levels"))
    sections = list(_summarize_levels(run, level_rows))
    if len(level_rows) <= MAX_LISTED_SIZE and all(
        row.candidates <= MAX_LISTED_CANDIDATES for row in level_rows
    ):
        for level in run.itemsets.trace.levels[1:]:
            sections += _describe_level(run, level)
        sections += _describe_results(run)
    return Explanation(run.summary, sections, None)


def _render_script(run: MinedRun) -> str:
    """Return the recorded statements, with a check of the input between reading and mining."""
    engine, transactions = run.engine, run.itemsets.transactions
    prefix = run.options.get("name", DEFAULT_RUN_NAME)
    views = {
        f"{prefix}_{name}": engine.to_statement(run.get_relation(name)) for name in ("itemsets", "rules")
    }
    checksum = engine.fetch_one("analysis/explain.compute_checksum", transactions=transactions).checksum
    engine.restore_settings()
    if (script := engine.build_script(MAX_SCRIPT_ROWS)) is None:
        raise LimitError(
            f"With `sql`, the script must hold this source's rows, but they are over {MAX_SCRIPT_ROWS:,}. "
            "Save them as Parquet or as UTF-8 CSV, which it can read."
        )
    table_names, statements = zip(*script, strict=True)
    inputs = (transactions.items, transactions.segments, transactions.baskets)
    reading_length = 1 + max(table_names.index(table.sql) for table in inputs)
    sql = engine.render(
        "analysis/explain.render_script",
        reading_statements=statements[:reading_length],
        transactions=transactions,
        checksum=checksum,
        mining_statements=statements[reading_length:],
        views=views,
    )
    return sql + "\n"


def _summarize_levels(run: MinedRun, level_rows: list[SimpleNamespace]) -> Iterator[Section]:
    kind = "generators" if run.config.mining.only == "generators" else "frequent"
    rows = [
        {
            "size": row.size,
            "joined": row.candidates,
            "pruned": row.pruned,
            "counted": row.candidates - row.pruned,
            kind: row.frequent,
            "seconds": row.seconds,
            "kernel": row.kernel,
            "why": row.reason,
        }
        for row in level_rows
    ]
    yield Section("Levels", rows)
    for level, row in zip(run.itemsets.trace.levels[1:], level_rows, strict=False):
        if level.plan.buckets and level.frequent_buckets:
            totals = {
                "buckets": level.plan.buckets.count * run.itemsets.segments.row_count,
                "frequent buckets": level.frequent_buckets.row_count,
                "pairs spared": row.pruned,
            }
            yield Section("PCY", [totals])


def _describe_level(run: MinedRun, level: Level) -> Iterator[Section]:
    """Yield a level's PCY buckets if it has any, its candidates C_k, and its frequent itemsets L_k."""
    engine, trace, items = run.engine, run.itemsets.trace, run.itemsets.transactions.items

    def fetch_rows(macro: str, **parameters: Any) -> list[dict[str, Any]]:
        context = {
            "segments": run.itemsets.segments,
            "constraints": trace.constraints,
            "is_segmented": run.is_segmented,
        }
        return list(map(vars, engine.fetch(f"analysis/explain.{macro}", **context, **parameters)))

    size, previous = level.size + len(trace.constraints.required), trace.levels[level.size - 1]
    candidates = engine.query(
        "analysis/explain.name_candidates",
        candidates=trace.select_joined(level.size),
        previous=previous.members,
        items=items,
    )
    counts = trace.count_supports(candidates)
    if level.plan.buckets:
        rows = fetch_rows("list_buckets", candidates=candidates, counts=counts, buckets=level.plan.buckets)
        yield Section("PCY buckets: the pairs in each, and the sum of their counts", rows)
    rows = fetch_rows(
        "list_candidates",
        candidates=candidates,
        counts=counts,
        level=level,
        previous=previous.frequent,
        unpruned=trace.select_unpruned(level.size),
        items=items,
    )
    yield Section(f"C{size}: candidates", rows)
    kind = "generators" if run.config.mining.only == "generators" else "frequent itemsets"
    yield Section(f"L{size}: {kind}", fetch_rows("list_level", itemsets=level.frequent))


def _describe_results(run: MinedRun) -> Iterator[Section]:
    """Yield the maximal itemsets, and every way to split an itemset into a rule, with its outcome."""
    itemsets = run.engine.fetch_rows(run.get_table("itemsets"))

    def identify_itemset(row: SimpleNamespace) -> dict[str, Any]:
        return ({"segment": row.segment} if run.is_segmented else {}) | {"itemset": row.items}

    maximal = [identify_itemset(row) | {"count": row.support_count} for row in itemsets if row.is_maximal]
    yield Section("Maximal itemsets", sorted(maximal, key=str))
    if not run.generation or any(row.size > MAX_LISTED_SIZE for row in itemsets):
        return
    evaluated_rules, rows = _fetch_evaluated_rules(run, run.generation), []
    for itemset in sorted(itemsets, key=lambda row: (str(vars(row).get("segment")), row.size, row.items)):
        for consequent_size in range(1, itemset.size):
            for consequent in itertools.combinations(itemset.items, consequent_size):
                antecedent = [item for item in itemset.items if item not in consequent]
                rule = evaluated_rules.get((itemset.itemset_id, frozenset(consequent)))
                outcome = {
                    "rule": f"{format_items(antecedent)} → {format_items(list(consequent))}",
                    "confidence": rule and f"{itemset.support_count}/{rule.antecedent_count}",
                    "outcome": rule.outcome if rule else "never evaluated",
                }
                rows.append(identify_itemset(itemset) | outcome)
    yield Section("The rule lattice", rows)


def _fetch_evaluated_rules(
    run: MinedRun, generation: RuleGeneration
) -> dict[tuple[int, frozenset[str]], SimpleNamespace]:
    """Return each candidate rule that was evaluated, by its itemset's signature and its consequent."""
    engine, supports, evaluated_rules = run.engine, run.get_support_counts(), {}
    for candidates, confident in zip(generation.evaluated, generation.confident, strict=True):
        antecedents = engine.query("rules/generation.antecedent_itemsets", candidates=candidates)
        for row in engine.fetch(
            "analysis/explain.list_evaluated_rules",
            candidates=candidates,
            confident=confident,
            supports=supports.count_missing(antecedents),
            rules=generation.rules,
        ):
            evaluated_rules[row.signature, frozenset(row.consequent)] = row
    return evaluated_rules
