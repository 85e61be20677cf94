"""The answers that are stored with a run, so that SQL alone can read them."""

from fim_sql.analysis.finding_history import PreviousRun, build_history
from fim_sql.analysis.stored_recommendations import RECOMMENDATION_MACROS, build_recommendation_tables
from fim_sql.config.queries import FindingsQuery
from fim_sql.diagnostics import log_step
from fim_sql.engines import Relation
from fim_sql.rules.findings import list_findings
from fim_sql.storage.run import Run
from fim_sql.storage.schema import FINDINGS, HISTORY, StoredMacro

STORED_MACROS = (
    *RECOMMENDATION_MACROS,
    StoredMacro(
        "count_support",
        "analysis/stored_answers.count_support",
        ("itemset",),
        "The number and share of baskets that hold every item of a list, whether or not that is frequent.",
    ),
    StoredMacro(
        "find_baskets",
        "analysis/stored_answers.find_baskets",
        ("itemset",),
        "The baskets that hold every item of a list: the rows of fim-sql baskets.",
    ),
)


def build_answer_tables(run: Run, previous: PreviousRun | None = None) -> dict[str, Relation]:
    """Return the tables of findings, of their history and of related items, by suffix.

    `previous` is the run that this one refreshes."""
    engine, rules = run.engine, run.get_stored_rules()
    log_step("Ranking the findings")
    with engine.open_scope() as kept:
        listing = run.products.add_labels(list_findings(rules, FindingsQuery(), []))
        ranked = engine.query("analysis/stored_answers.ranked_findings", findings=listing)
        tables: dict[str, Relation] = {FINDINGS: engine.materialize(ranked, FINDINGS, ordered=True)}
        tables[HISTORY] = build_history(run, rules.counts, tables[FINDINGS], previous)
        kept += tables.values()
    log_step("Listing related items")
    with engine.open_scope() as kept:
        for suffix, rows in build_recommendation_tables(run).items():
            tables[suffix] = engine.materialize(rows, suffix, ordered=True)
            kept.append(tables[suffix])
    return tables
