"""Render the table macros that mine in any DuckDB client, without Python."""

from fim_sql.engines.templates import create_renderer

# On dense data, a run that reaches `max_join_rows` has used about 4 GB.
MACRO_DEFAULTS = {"max_results": 1_000_000, "max_join_rows": 100_000_000, "min_confidence": 0.1}


def render_macros(*, temporary: bool = False) -> str:
    """Return SQL that defines the DuckDB table macros `fim_mine_itemsets` and `fim_mine_rules`.

    Args:
        temporary: Define them for the session only, which a read-only database allows.
    """
    render = create_renderer("duckdb")
    rule_measures = render(
        "rules/measures", {"rules": "fim_counts", "is_segmented": False, "has_values": False}
    )
    parameters = {"rule_measures": rule_measures, "defaults": MACRO_DEFAULTS, "temporary": temporary}
    return render("mining/standalone.create_macros", parameters) + "\n"
