"""Runs and their tables: storing them in a database, reading them back, and exporting rows to files."""

lazy from fim_sql.storage.result_store import ResultStore
lazy from fim_sql.storage.run import Run

__all__ = ["ResultStore", "Run"]
