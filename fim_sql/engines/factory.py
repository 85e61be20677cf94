"""Start the engine that a run asks for."""

import os
from typing import Any
lazy import importlib.util
lazy import shutil

lazy from pyspark import SparkContext
lazy from pyspark.errors import PySparkException
lazy from pyspark.sql import SparkSession

from fim_sql.config.resources import ResourceConfig, is_spark_object
from fim_sql.engines.base import Engine
from fim_sql.engines.duckdb_engine import DuckEngine
from fim_sql.errors import UnavailableError, build_missing_extra_error
lazy from fim_sql.engines.database import borrow_connection
lazy from fim_sql.engines.spark_engine import SparkEngine

JAVA_HINT = "Spark needs Java 17 or later. Install it (on Debian: apt-get install default-jre-headless)"


def start_engine(resources: ResourceConfig, source: Any = None, connection: Any = None) -> Engine:
    """Start Spark if `resources`, `source` or `connection` asks for it, and otherwise DuckDB."""
    if resources.engine == "spark" or is_spark_object(source) or is_spark_object(connection):
        return _start_spark_engine(resources, connection or getattr(source, "sparkSession", None))
    if connection is None:
        return DuckEngine(resources)
    with borrow_connection(connection) as database:  # Its limits on threads and memory apply to ours too.
        return DuckEngine(
            ResourceConfig.from_mapping(database.fetch_resource_limits() | resources.get_explicit_values())
        )


def _start_spark_engine(resources: ResourceConfig, caller_session: Any) -> Engine:
    if not importlib.util.find_spec("pyspark"):
        raise build_missing_extra_error("Spark", "spark", "pyspark>=4.3,<4.4")
    if session := caller_session or SparkSession.getActiveSession():
        return SparkEngine(resources, session, owns_session=False)
    if SparkContext._active_spark_context:  # The builder returns another thread's session; never stop that.
        return SparkEngine(resources, SparkSession.Builder().getOrCreate(), owns_session=False)
    return SparkEngine(resources, _start_spark_session(resources), owns_session=True)


def _start_spark_session(resources: ResourceConfig) -> SparkSession:
    java_home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=java_home and f"{java_home}/bin"):
        raise UnavailableError(f"{JAVA_HINT}, or correct JAVA_HOME.")
    builder = SparkSession.Builder().appName("fim-sql").config("spark.ui.showConsoleProgress", "false")
    if resources.master:
        builder = builder.master(resources.master)
    if resources.memory_limit:
        builder = builder.config("spark.driver.memory", f"{resources.memory_limit // 2**20}m")
    try:
        return builder.config("spark.log.level", "OFF").getOrCreate()
    except PySparkException as error:
        raise UnavailableError(f"Spark did not start: {error} {JAVA_HINT}.") from error
    except Exception as error:  # py4j raises Java's exceptions, whose second line has the cause.
        cause = " ".join(str(error).splitlines()[1:2])
        raise UnavailableError(f"Spark did not start: {cause} Check `master`.") from error
