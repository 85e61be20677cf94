"""Convert a run to the two pandas frames that mlxtend returns."""

from importlib.util import find_spec

lazy from pandas import DataFrame

from fim_sql.engines import Engine, Relation
from fim_sql.errors import UnavailableError
from fim_sql.storage.run import Run

SET_COLUMNS = ("itemsets", "antecedents", "consequents")


def build_mlxtend_frames(run: Run) -> tuple[DataFrame, DataFrame]:
    if not find_spec("pandas"):
        raise UnavailableError("to_mlxtend needs pandas. Run: pip install pandas")
    engine = run.engine
    itemsets, rules = (
        engine.query(
            f"storage/mlxtend.{suffix}", rows=run.get_relation(suffix), is_segmented=run.is_segmented
        )
        for suffix in ("itemsets", "rules")
    )
    return _fetch_frame(engine, itemsets), _fetch_frame(engine, rules)


def _fetch_frame(engine: Engine, table: Relation) -> DataFrame:
    names = [column.name for column in engine.describe_columns(table)]
    frame = DataFrame([tuple(vars(row).values()) for row in engine.fetch_rows(table)], columns=names)
    for name in names:
        if name in SET_COLUMNS:
            frame[name] = frame[name].map(frozenset)
        elif name != "segment":
            frame[name] = frame[name].astype(float)  # An empty frame would have no types.
    return frame
