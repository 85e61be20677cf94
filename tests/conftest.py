import os
import shutil

import pytest
from helpers import SPARK_ENVIRONMENT, SPARK_SETTINGS
from hypothesis import HealthCheck, settings

# Without cached bytecode, each of the many child processes would compile the package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("seeded"), derandomize=False, max_examples=1000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if "spark" in item.fixturenames or parameters.get("engine") == "spark":
            item.add_marker("spark")


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    pytest.importorskip("pyspark")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_ENVIRONMENT)
    settings = {
        **SPARK_SETTINGS,
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        # These make each job quicker. The test of the command, in test_spark.py, has Spark's defaults.
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.artifact.isolation.enabled": "false",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(params=["duckdb", "spark"])
def engine(request):
    """The options that choose each engine in turn."""
    return (
        {"connection": request.getfixturevalue("spark"), "store": False} if request.param == "spark" else {}
    )
