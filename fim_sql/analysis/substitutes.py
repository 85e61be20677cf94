"""Find substitutes: pairs of items that share significantly fewer baskets than the null model expects."""

from fim_sql.analysis.customer_histories import collect_histories
from fim_sql.analysis.limits import translate_limit_error
from fim_sql.analysis.selection import Attributes, select_product_baskets
from fim_sql.config.queries import SubstitutesQuery
from fim_sql.engines import Engine, Relation, Table
from fim_sql.errors import format_argument
from fim_sql.mining import count_supports
from fim_sql.rules.null_model import NullModel
from fim_sql.rules.significance import ERROR_RATE
from fim_sql.storage.run import Run
from fim_sql.transactions import Transactions

# An expected count that equals `min_expected` must not fail the comparison by a rounding error.
ROUNDING_TOLERANCE = 1e-9


def find_substitutes(run: Run, query: SubstitutesQuery, notes: list[str]) -> Relation:
    """Return a row for each significant pair, the largest shortfall first."""
    engine, attributes = run.engine, Attributes.resolve(run, within=query.within)
    source = select_product_baskets(run, run.get_transactions(), query.segment)
    codes = [row.code for row in run.find_items(query.item, "item")]
    min_expected = float(query.min_expected) * (1 - ROUNDING_TOLERANCE)
    item_counts = engine.create("analysis/selection.count_items", source=source, attributes=attributes)
    candidate_query = engine.query(
        "analysis/substitutes.generate_candidates",
        item_counts=item_counts,
        source=source,
        attributes=attributes,
        min_expected=min_expected,
    )
    with translate_limit_error(
        run, "The pairs to test", "Raise `min_expected`, or add `within` or `segment`."
    ):
        candidates = run.result_limit.materialize(engine, candidate_query, "pairs", may_exceed_limit=True)
    plain_tests = engine.create(
        "analysis/substitutes.screen_candidates",
        candidates=candidates,
        supports=count_supports(source, candidates),
        item_counts=item_counts,
        error_rate=ERROR_RATE,
    )
    pairs = engine.create(
        "analysis/substitutes.select_listed_pairs",
        tests=_test_under_null_model(run.null_model, plain_tests, candidates.row_count, min_expected),
        source=source,
        codes=codes,
        error_rate=ERROR_RATE,
        limit=query.limit,
    )
    if not candidates.row_count:
        threshold = format_argument("min_expected", f"{float(query.min_expected):g}").replace("'", "")
        notes.append(f"No such pair reaches {threshold}, so none was tested. Lower `min_expected`.")
    elif not pairs.row_count:
        notes.append(f"No such pair shares significantly few baskets, of {candidates.row_count:,} tested.")
    elif not query.within:
        notes.append("Items for different customers also share few baskets. To skip those, add `within=COL`.")
    notes.append(run.null_model.describe())
    has_shared_customers = source.has_customers and pairs.row_count
    return engine.query(
        "analysis/substitutes.list_substitutes",
        pairs=pairs,
        shared_customers=_count_shared_customers(source, pairs) if has_shared_customers else None,
        source=source,
    )


def _test_under_null_model(model: NullModel, tests: Table, family_size: int, min_expected: float) -> Relation:
    """Test the pairs that are significant so far against the model's counts, and then with design effects.

    Each stage can only raise a p-value, and is skipped if no pair is left."""
    engine = model.engine
    for is_clustered in (False, True) if model.transactions.has_customers else (False,):
        pairs = engine.create(
            "analysis/substitutes.select_significant_pairs",
            tests=_adjust_p_values(engine, tests, family_size),
            error_rate=ERROR_RATE,
        )
        if not pairs.row_count:
            break
        estimates = engine.materialize(model.estimate_pairs(pairs), "estimates")
        tests = engine.create(
            "analysis/substitutes.test_pairs",
            pairs=model.add_pair_design_effects(estimates) if is_clustered else estimates,
            min_expected=min_expected,
            min_odds_ratio=model.min_odds_ratio,
            design_effect="design_effect" if is_clustered else 1,
        )
    return _adjust_p_values(engine, tests, family_size)


def _adjust_p_values(engine: Engine, tests: Table, family_size: int) -> Relation:
    return engine.query(
        "rules/significance.adjust_p_values", tests=tests, correction="holm", family_size=family_size
    )


def _count_shared_customers(source: Transactions, pairs: Table) -> Table:
    """Return for each pair the known customers who bought both items, and how many chance would give."""
    engine = source.engine
    histories = collect_histories(
        source, engine.query("analysis/customer_histories.select_customer_lines", source=source)
    )
    counts = engine.create(
        "analysis/substitutes.count_shared_customers", pairs=pairs, supports=count_supports(histories, pairs)
    )
    with NullModel(histories) as model:
        return engine.materialize(model.estimate_pairs(counts), "shared_customers")
