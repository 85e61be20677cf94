"""Only the live rows of a Delta table are mined."""

import json
import shutil
import sys
from pathlib import Path

import pyarrow
import pytest
from deltalake import DeltaTable, write_deltalake
from helpers import fetch_baskets
from lines import KEYS, LINES, assert_mines_as_csv, build_arrow_table
from pyarrow.parquet import write_table as write_parquet

import fim_sql
from fim_sql import InputError, UnavailableError

pytestmark = pytest.mark.usefixtures("working_directory")

TABLE = "lake/order lines"
LIVE = [(order, "bun" if item == "jam" else item, *rest) for order, item, *rest in LINES if order > 4]


def write_table(**options):
    write_deltalake(TABLE, build_arrow_table(LINES[:50]), **options)
    write_deltalake(TABLE, build_arrow_table(LINES[50:]), mode="append")
    DeltaTable(TABLE).delete("order_id <= 4")
    DeltaTable(TABLE).update({"product": "'bun'"}, predicate="product = 'jam'")


@pytest.mark.parametrize("partitions", [None, ["store"], ["store", "product"]])
def test_deletes_updates_and_partitions(partitions):
    write_table(partition_by=partitions)
    assert_mines_as_csv(TABLE, LIVE)


def test_deletion_vectors_and_renamed_columns():
    """Databricks deletes by marking rows. deltalake cannot write such a table, so its log is spelled out."""
    Path(TABLE, "_delta_log").mkdir(parents=True)
    write_parquet(pyarrow.table({"c1": list("11223"), "c2": list("ABABC")}), data := Path(TABLE, "a.parquet"))
    fields = [
        {
            "name": name,
            "type": "string",
            "nullable": True,
            "metadata": {"delta.columnMapping.id": n, "delta.columnMapping.physicalName": f"c{n}"},
        }
        for n, name in enumerate(["Order.Id", "Product Name"], 1)
    ]
    features = dict.fromkeys(["readerFeatures", "writerFeatures"], ("deletionVectors", "columnMapping"))
    rows_1_and_4 = "^Bg9^0rr910000000000iXQKl0rr91000315c8Xg0rrl5"  # A Roaring bitmap, in Z85.
    actions = {
        "protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features},
        "metaData": {
            "id": "lines",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps({"type": "struct", "fields": fields}),
            "partitionColumns": [],
            "configuration": {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "2"},
        },
        "add": {
            "path": data.name,
            "partitionValues": {},
            "size": data.stat().st_size,
            "modificationTime": 0,
            "dataChange": True,
            "stats": '{"numRecords": 5}',
            "deletionVector": {
                "storageType": "i",
                "pathOrInlineDv": rows_1_and_4,
                "sizeInBytes": 36,
                "cardinality": 2,
            },
        },
    }
    log = "\n".join(json.dumps({action: facts}) for action, facts in actions.items())
    Path(TABLE, "_delta_log", f"{0:020}.json").write_text(log)
    assert fetch_baskets(fim_sql.mine(TABLE, basket="Order.Id", item="Product Name")) == [["A"], ["A", "B"]]


@pytest.mark.parametrize("part", ["lake", f"{TABLE}/store=s1", f"{TABLE}/*/*.parquet"])
def test_parquet_files_inside_a_delta_table_are_refused(part):
    write_table(partition_by=["store"])
    with pytest.raises(InputError, match="order lines is a Delta table"):
        fim_sql.mine(part)


@pytest.mark.parametrize("part", [TABLE, f"{TABLE}/store=s1"])
def test_spark_refuses_a_delta_table(spark, part):
    write_table(partition_by=["store"])
    with pytest.raises(InputError, match="order lines is a Delta table"):
        fim_sql.mine(part, connection=spark, store=False, **KEYS)


def test_a_table_that_has_lost_a_file_or_its_log_is_refused():
    write_table(partition_by=["store"])
    shutil.rmtree(f"{TABLE}/store=s1")
    with pytest.raises(InputError, match="Cannot read the Delta table"):
        fim_sql.mine(TABLE, **KEYS)
    for commit in Path(TABLE).glob("_delta_log/*.json"):
        commit.write_text("{")
    with pytest.raises(InputError, match="Cannot read the Delta table"):
        fim_sql.mine(TABLE, **KEYS)


def test_without_the_library_the_error_says_what_to_install(monkeypatch):
    Path(TABLE, "_delta_log").mkdir(parents=True)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(UnavailableError, match=r"'delta'. Run: .* -m pip install deltalake"):
        fim_sql.mine(TABLE)
