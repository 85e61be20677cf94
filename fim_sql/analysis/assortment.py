"""Show what delisting each item would risk: its exclusive buyers, its best alternative and its baskets."""

import math
from dataclasses import replace

from fim_sql.analysis.customer_histories import collect_histories
from fim_sql.analysis.selection import Attributes, select_product_baskets
from fim_sql.config.queries import AssortmentQuery
from fim_sql.engines import Relation, Table
from fim_sql.errors import UsageError, format_argument, suggest_names
from fim_sql.mining import count_pairs
from fim_sql.rules.null_model import NullModel
from fim_sql.rules.significance import ERROR_RATE, MIN_CLUSTERS
from fim_sql.storage.run import Run
from fim_sql.transactions import Transactions


def analyze_assortment(run: Run, query: AssortmentQuery, notes: list[str]) -> Relation:
    """Return a row for each item that has a value of `query.within`: by group, and the lowest risk first."""
    run.require_columns("assortment", "customer")
    engine, attributes = run.engine, Attributes.resolve(run, within=query.within)
    source = select_product_baskets(run, run.get_transactions(), query.segment)
    codes = [row.code for row in run.find_items(query.item, "item")]
    all_items = engine.create("analysis/assortment.summarize_items", source=source, attributes=attributes)
    _validate_groups(run, all_items, query)
    items = engine.create(
        "analysis/assortment.select_groups", items=all_items, groups=query.group, codes=codes
    )
    lines = engine.query("analysis/assortment.select_group_lines", source=source, items=items)
    buyers = engine.create("analysis/assortment.find_group_buyers", lines=lines, has_values=source.has_values)
    groups = replace(
        source,
        items=engine.create("analysis/assortment.encode_group_codes", items=items),
        segments=engine.create("analysis/assortment.encode_groups", items=items),
        is_segmented=True,
        ignores_case=False,
    )
    histories = collect_histories(
        groups, engine.query("analysis/assortment.select_shared_lines", lines=lines, buyers=buyers)
    )
    items = engine.create(
        "analysis/assortment.count_buyers",
        items=items,
        buyers=buyers,
        histories=histories.baskets,
        has_values=source.has_values,
    )
    # The correction covers every group, so that `group` and `item` select rows without changing them.
    family_size = engine.fetch_one("analysis/assortment.count_group_pairs", items=all_items).pair_count
    alternatives = (
        _find_alternatives(histories, items, int(family_size)) if histories.baskets.row_count else None
    )
    notes += _describe_assumptions(run, source) if items.row_count else [_explain_empty_answer(query)]
    return engine.query(
        "analysis/assortment.list_assortment",
        items=items,
        alternatives=alternatives,
        source=source,
        codes=codes,
        limit=query.limit,
    )


def _validate_groups(run: Run, items: Table, query: AssortmentQuery) -> None:
    if not query.group:
        return
    names = [
        row.item_group for row in run.engine.fetch_rows(run.engine.union([items], "distinct item_group"))
    ]
    for name in query.group:
        if name not in names:
            raise UsageError(
                f"{format_argument('group', name)} is not a value of "
                f"{format_argument('within', query.within)} that was sold.{suggest_names(name, names)}"
            )


def _find_alternatives(histories: Transactions, items: Table, family_size: int) -> Table | None:
    """Return each item's best alternative, or None if no pair beats plain independence.

    `histories` lacks the buyers of a single item, who add nothing to the null model's count of a pair."""
    engine, max_log_p_value = histories.engine, math.log(ERROR_RATE / family_size)
    pairs = engine.create(
        "analysis/assortment.screen_pairs",
        pairs=count_pairs(histories, MIN_CLUSTERS),
        items=items,
        max_log_p_value=max_log_p_value,
    )
    if not pairs.row_count:
        return None
    with NullModel(histories) as model:
        return engine.create(
            "analysis/assortment.select_alternatives",
            pairs=model.estimate_pairs(pairs),
            max_log_p_value=max_log_p_value,
            min_odds_ratio=model.min_odds_ratio,
        )


def _describe_assumptions(run: Run, source: Transactions) -> list[str]:
    factors = ["how many items of the group each customer buys"]
    factors += ["the week of their last basket"] * source.has_times
    factors += [f"their usual {name}" for name in run.null_model.stratify_names]
    phrase = " and ".join(filter(None, [", ".join(factors[:-1]), factors[-1]]))
    notes = [f"Expected shared customers allow for {phrase}."]
    if source.has_values:
        notes.append(
            "The value at risk assumes that an item's exclusive buyers stop buying the group, and that its "
            "other buyers move their spending to another item of the group."
        )
    elif run.has_values:
        notes.append("This run was stored without its baskets' values. Mine again to get the value columns.")
    return notes


def _explain_empty_answer(query: AssortmentQuery) -> str:
    return f"No such item has a value of {format_argument('within', query.within)}."
