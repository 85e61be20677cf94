"""List the baskets that hold some items: the receipts behind a rule."""

from dataclasses import replace

from fim_sql.analysis.selection import select_baskets, select_product_items
from fim_sql.config.queries import BasketsQuery
from fim_sql.engines import Relation
from fim_sql.errors import format_names
from fim_sql.storage.run import Run


def find_baskets(run: Run, query: BasketsQuery, notes: list[str]) -> Relation:
    """Return the baskets that hold all of `query.containing`, which may name categories.

    The listed items are products only."""
    codes = [row.code for row in run.find_items(query.containing, "containing")]
    source = select_baskets(run.get_transactions(), segment=query.segment)
    baskets = run.engine.create(
        "analysis/baskets.select_matching_baskets", source=source, codes=codes, limit=query.limit
    )
    if not baskets.row_count:
        notes.append(f"No basket holds all of {format_names(query.containing)}.")
    return run.engine.query(
        "analysis/baskets.list_baskets",
        baskets=baskets,
        source=replace(source, items=select_product_items(run)),
    )
