"""Follow an item's share of the baskets, or a rule's confidence, from one period to the next."""

from statistics import NormalDist

from fim_sql.analysis.limits import translate_limit_error
from fim_sql.analysis.selection import describe_clustering, select_baskets
from fim_sql.config.queries import TrendsQuery
from fim_sql.diagnostics import warn_data_quality
from fim_sql.engines import Relation
from fim_sql.errors import UsageError, format_argument, format_names
from fim_sql.mining import find_covering_baskets
from fim_sql.storage.run import Run
from fim_sql.transactions import Transactions

# This is below the error rate of other claims, because the variance between a few periods is uncertain.
TREND_ERROR_RATE = 0.01


def find_trends(run: Run, query: TrendsQuery, notes: list[str]) -> Relation:
    """Return a row for each period in date order, and note whether the share rises or falls significantly."""
    run.require_columns("trends", "time")
    engine, source = run.engine, select_baskets(run.get_transactions(), segment=query.segment)
    antecedent = [row.code for row in run.find_items(query.item, "item")]
    consequent = [row.code for row in run.find_items(query.with_item, "with_item")]
    if set(antecedent) & set(consequent):
        raise UsageError(f"{format_argument('with_item', query.with_item)} repeats an item of `item`.")
    times = engine.fetch_one("analysis/selection.summarize_times", baskets=source.baskets)
    if times.untimed_count:
        warn_data_quality(notes, f"Baskets with no time are left out: {times.untimed_count:,}.")
    trends = engine.create(
        "analysis/trends.define_trends", source=source, antecedent=antecedent, consequent=consequent
    )
    series = compute_trend_series(run, source, trends, query.every)
    notes += [
        describe_clustering(source.has_customers),
        _describe_direction(source, antecedent, consequent, query.every),
    ]
    return engine.query(
        "analysis/trends.list_trends",
        series=series,
        source=source,
        has_consequent=bool(consequent),
        limit=query.limit,
    )


def compute_trend_series(run: Run, source: Transactions, trends: Relation, every: str) -> Relation:
    """Return `trend_id` and the columns of `find_trends` for each of `trends` and each period, unordered.

    `trends` has `trend_id`, `segment_id`, and the lists of item codes `antecedent` and `consequent`. Where
    `consequent` is empty, the columns from `support_count` on are NULL."""
    engine = source.engine
    baskets = engine.create("analysis/trends.cluster_baskets", source=source, every=every)
    period_query = engine.query("analysis/trends.count_periods", baskets=baskets)
    with translate_limit_error(run, "The periods", "Choose a longer period with `every`, or add `segment`."):
        periods = run.result_limit.materialize(engine, period_query, "periods", may_exceed_limit=True)
    itemsets = engine.create("analysis/trends.select_trend_itemsets", trends=trends, source=source)
    distinct_itemsets = engine.create("analysis/selection.select_distinct_itemsets", rows=itemsets)
    return engine.query(
        "analysis/trends.measure_trends",
        trends=trends,
        itemsets=itemsets,
        covering_baskets=find_covering_baskets(source, distinct_itemsets),
        baskets=baskets,
        periods=periods,
        every=every,
    )


def _describe_direction(
    source: Transactions, antecedent: list[int], consequent: list[int], every: str
) -> str:
    """Test each segment for a linear trend, with Bonferroni's correction, and return the note about it."""
    tests = source.engine.fetch(
        "analysis/trends.test_linear_trend",
        source=source,
        condition_codes=antecedent if consequent else [],
        outcome_codes=consequent or antecedent,
        every=every,
    )
    min_z = -NormalDist().inv_cdf(TREND_ERROR_RATE / 2 / max(len(tests), 1))
    directions = [
        f"{verb} significantly" + (f" in {format_names(segments)}" if source.is_segmented else "")
        for verb, sign in (("rises", 1), ("falls", -1))
        if (segments := [test.segment or "" for test in tests if sign * (test.z or 0) > min_z])
    ]
    measure = "confidence" if consequent else "support"
    return f"The {measure} {', and '.join(directions) or 'has no significant upward or downward trend'}."
