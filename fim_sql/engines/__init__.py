"""The only code that renders and runs SQL."""

lazy from fim_sql.engines.base import Catalog, Column, Engine, Query, Relation, Session, StatementError, Table

__all__ = ["Catalog", "Column", "Engine", "Query", "Relation", "Session", "StatementError", "Table"]
