"""Reading from and exporting to URLs: on a server that speaks S3, and on fsspec's file system in memory."""

import gzip
import io
import logging
import os
import random
import sys
import threading
import uuid
from datetime import datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import pyarrow
import pyarrow.parquet
import pytest
import servers
from helpers import fetch_baskets, fetch_rows, parse_baskets, run_cli
from jobs import digest_tables, query_file
from lines import (
    KEYS,
    LINES,
    assert_mines_as_csv,
    build_arrow_table,
    get_redacted_error,
    mine_itemsets,
    write_csv,
)
from reading import mine_items, write_file
from servers import LOOPBACK, PASSWORD

import fim_sql
from fim_sql import InputError, UnavailableError, UsageError

pytestmark = [pytest.mark.server, pytest.mark.usefixtures("working_directory"), pytest.mark.xdist_group("s3")]


@pytest.fixture(scope="module")
def port():
    with servers.run_s3() as port:
        yield port


@pytest.fixture
def set_endpoint(monkeypatch):
    def set_endpoint(port):
        for name, value in servers.build_s3_environment(port).items():
            monkeypatch.setenv(name, value)
        fsspec.get_filesystem_class("s3").clear_instance_cache()

    return set_endpoint


@pytest.fixture
def bucket(port, set_endpoint):
    set_endpoint(port)
    fsspec.filesystem("s3").mkdir(name := os.urandom(8).hex())
    return f"s3://{name}"


@pytest.fixture(params=["memory", "s3"])
def store(request):
    return request.getfixturevalue("bucket") if request.param == "s3" else f"memory://{os.urandom(8).hex()}"


def upload_object(url, content):
    if isinstance(content, pyarrow.Table):
        pyarrow.parquet.write_table(content, buffer := io.BytesIO(), row_group_size=10_000)
        content = buffer.getvalue()
    fsspec.url_to_fs(url)[0].pipe_file(url, content)
    return content


def download_object(url):
    return fsspec.url_to_fs(url)[0].cat_file(url)


def list_objects(url):
    file_system, path = fsspec.url_to_fs(url)
    file_system.invalidate_cache()
    return [name.removeprefix(f"{path}/") for name in file_system.find(path)]


@pytest.mark.parametrize("name", ["run=1/lines", "run=1/lines/*/*.parquet"])
def test_partitioned_parquet(store, name):
    for shop in ("s0", "s1"):
        lines = build_arrow_table([line for line in LINES if line[2] == shop]).drop_columns("store")
        lines = lines if shop == "s0" else lines.select(["price", "product", "order_id"])
        upload_object(f"{store}/run=1/lines/store={shop}/part.parquet", lines)
    upload_object(f"{store}/run=1/lines/_SUCCESS", b"")
    assert_mines_as_csv(f"{store}/{name}")
    with pytest.raises(InputError, match="no column 'run'"):
        fim_sql.mine(f"{store}/{name}", basket="run", item="product")


def test_text_files_in_any_encoding_beside_local_ones(store):
    upload_object(f"{store}/a [1].csv", Path(write_csv("a.csv", LINES[:40])).read_text().encode("cp1252"))
    upload_object(
        f"{store}/more/b.csv.gz", gzip.compress(Path(write_csv("b.csv", LINES[40:70])).read_bytes())
    )
    sources = [f"{store}/a [1].csv", f"{store}/more/*.gz", write_csv("c.csv", LINES[70:])]
    assert_mines_as_csv(sources)
    assert f"Read {store[:5]}" in str(fim_sql.mine(sources).summary["notes"])


def test_products_categories_and_other_baskets_at_a_url():
    upload_object(
        "memory://kinds.parquet", pyarrow.table({"product": ["tea", "jam"], "kind": ["drink", "spread"]})
    )
    upload_object("memory://later.parquet", build_arrow_table())
    about = {"products": "memory://kinds.parquet", "label": "kind", "min_count": 8}
    with fim_sql.mine(write_csv("lines.csv"), db="shop.duckdb", **about) as result:
        assert ("tea", "drink") in result.products.select("item, label").fetchall()
        assert result.evaluate("memory://later.parquet").fetchall() == result.evaluate("lines.csv").fetchall()
    here, there = (
        run_cli("recommend", "shop.duckdb", name).stdout for name in ("lines.csv", "memory://later.parquet")
    )
    assert sorted(here.splitlines()) == sorted(there.splitlines())  # Integer keys sort otherwise than text.
    rolled_up = fim_sql.mine("lines.csv", categories="memory://kinds.parquet", roll_up="kind", min_count=8)
    assert ["drink", "spread"] in [items for (items,) in rolled_up.itemsets.select("items").fetchall()]


def test_text_stored_as_binary_is_text():
    upload_object(
        "memory://binary.parquet",
        pyarrow.table({"order_id": [1], "product": ["café".encode()], "logo": [b"\xff"]}),
    )
    assert fetch_baskets(fim_sql.mine("memory://binary.parquet")) == [["café"]]


def test_only_the_needed_columns_are_fetched_and_once(bucket, monkeypatch):
    noise = random.Random(1)
    lines = build_arrow_table(
        [(n // 3, f"p{n % 7}", "s", 1, noise.randbytes(40).hex()) for n in range(60_000)]
    )
    footer = pyarrow.parquet.read_metadata(io.BytesIO(upload_object(f"{bucket}/lines.parquet", lines)))
    needed = sum(footer.row_group(n).column(at).total_compressed_size for n in range(6) for at in (0, 1))
    file_type, fetched = servers.import_library("s3fs").S3File, []
    fetch = file_type._fetch_range
    monkeypatch.setattr(file_type, "_fetch_range", lambda *a: fetched.append(a[2] - a[1]) or fetch(*a))
    assert mine_itemsets(f"{bucket}/lines.parquet", **KEYS)[0] == 20_000
    assert needed <= sum(fetched) <= needed + 2**16


def test_a_delta_table(bucket):
    from deltalake import DeltaTable, write_deltalake

    write_deltalake("lines", build_arrow_table(), partition_by=["store"])
    DeltaTable("lines").delete("order_id <= 4")
    fsspec.filesystem("s3").put("lines", f"{bucket}/lake/lines", recursive=True)
    assert_mines_as_csv(f"{bucket}/lake/lines/", [line for line in LINES if line[0] > 4])
    for part in ("lake", "lake/lines/store=s1", "lake/lines/*/*.parquet"):
        with pytest.raises(InputError, match="lake/lines is a Delta table"):
            fim_sql.mine(f"{bucket}/{part}")


def test_a_web_server_with_a_signed_address(caplog):
    caplog.set_level(logging.DEBUG)
    servers.import_library("aiohttp")
    pyarrow.parquet.write_table(build_arrow_table(), "lines.parquet")
    with ThreadingHTTPServer(
        (LOOPBACK, 0), partial(SimpleHTTPRequestHandler, directory=Path.cwd())
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://{LOOPBACK}:{server.server_port}/lines.parquet?X-Amz-Signature={PASSWORD}"
        try:
            assert mine_itemsets(url, db="shop.duckdb") == mine_itemsets("lines.parquet")
        finally:
            server.shutdown()
    assert PASSWORD not in caplog.text + str(query_file("shop.duckdb", "from fim_run"))
    assert "Cannot read http://" in get_redacted_error(UnavailableError, url, caplog)


def test_missing_and_half_written_objects(store, caplog):
    whole = upload_object(f"{store}/lines/a.parquet", build_arrow_table())
    upload_object(f"{store}/lines/b.parquet", whole[: len(whole) // 2])
    upload_object(f"{store}/unlike/a.parquet", build_arrow_table())
    upload_object(f"{store}/unlike/b.parquet", build_arrow_table().drop_columns("product"))
    upload_object(f"{store}/cut.csv.gz", gzip.compress(Path(write_csv("a.csv")).read_bytes())[:-20])
    for name, cause in [
        ("/none.csv", "Input file not found"),
        ("/none/*.parquet", "Input file not found"),
        ("-none/lines.csv", "Input file not found"),
        ("/lines", "b.parquet is not a whole Parquet file"),
        ("/unlike", "unlike/b.parquet"),
        ("/cut.csv.gz", "cut.csv.gz is a truncated"),
        ("", "several kinds of file"),
    ]:
        assert cause in get_redacted_error(InputError, store + name, caplog)


def test_a_remote_export_equals_the_local_export(store):
    run_cli(
        "mine",
        write_csv("lines.csv"),
        "--min-count",
        8,
        "--db",
        "shop.duckdb",
        "--rules-out",
        f"{store}/a.csv",
    )
    with fim_sql.load("shop.duckdb") as result:
        for name in ("a.csv", "b.parquet", "c.xlsx"):
            result.find_rules(out=name)
        for name in ("b.parquet", "c.xlsx"):
            result.find_rules(out=f"{store}/{name}")
        result.find_rules(min_lift=999, out=f"{store}/empty/d.jsonl")
    assert list_objects(store) == ["a.csv", "b.parquet", "c.xlsx", "empty/d.jsonl"]
    assert [download_object(f"{store}/{name}") for name in list_objects(store)] == [
        *(Path(name).read_bytes() for name in list_objects(store)[:3]),
        b"",
    ]


def test_an_export_never_replaces_an_input(store):
    before = upload_object(f"{store}/lines/a.parquet", build_arrow_table())
    for source in ("lines", "lines/*.parquet", "lines/a.parquet"):
        with pytest.raises(UsageError, match="is an input"):
            fim_sql.mine(f"{store}/{source}", rules_out=f"{store}/lines/a.parquet")
    fim_sql.mine(f"{store}/lines/*.parquet", db="shop.duckdb", rules_out=f"{store}/lines/out/a.parquet")
    with pytest.raises(UsageError, match="is an input"):
        fim_sql.load("shop.duckdb").find_rules(out=f"{store}/lines/a.parquet")
    assert download_object(f"{store}/lines/a.parquet") == before


@pytest.mark.parametrize(
    "step", ["s3fs.S3File._upload_chunk", "fim_sql.engines.database.Database.create_table"]
)
def test_a_run_that_fails_while_it_writes_leaves_the_old_object_and_tables(bucket, monkeypatch, step):
    outputs = {"db": "shop.duckdb", "rules_out": f"{bucket}/rules.csv"}
    fim_sql.mine(parse_baskets("AB*2"), **outputs).close()
    before = download_object(outputs["rules_out"]), digest_tables("shop.duckdb")

    def raise_connection_error(*_, **__):
        raise UnavailableError("Connection reset")

    def inject_failure(reached):
        if reached.startswith("Writing"):
            monkeypatch.setattr(step, raise_connection_error)

    with pytest.raises(UnavailableError, match="Connection reset"):
        fim_sql.mine(parse_baskets("CD*2"), progress=inject_failure, **outputs)
    assert (download_object(outputs["rules_out"]), digest_tables("shop.duckdb")) == before
    assert not fsspec.filesystem("s3").list_multipart_uploads(bucket.removeprefix("s3://"))


def test_an_unreachable_store_fails_before_mining(bucket, set_endpoint, monkeypatch, caplog):
    monkeypatch.setattr(fsspec.get_filesystem_class("s3"), "retries", 1)
    steps = []
    export = {"progress": steps.append, "rules_out": f"{bucket}-none/rules.csv"}
    assert "bucket does not exist" in get_redacted_error(
        UnavailableError, parse_baskets("AB"), caplog, **export
    )
    with_key = bucket.replace("//", f"//shop:{PASSWORD}@")
    assert "shop:***@" in get_redacted_error(UnavailableError, f"{with_key}/lines.csv", caplog)
    set_endpoint(*servers.find_free_ports(1))
    assert "Could not connect" in get_redacted_error(UnavailableError, parse_baskets("AB"), caplog, **export)
    assert "Could not connect" in get_redacted_error(UnavailableError, f"{bucket}/*.parquet", caplog)
    assert not steps


def test_a_list_of_product_files_is_recorded_without_its_password():
    url = f"memory://shop:{PASSWORD}@lake/products.csv"
    fsspec.filesystem("memory").pipe(url, b"item,name\nA,Tea\n")
    [[options]] = fim_sql.mine(parse_baskets("A*2"), products=[url]).run.select("options").fetchall()
    assert '"products": ["memory://shop:***@lake/products.csv"]' in options
    assert PASSWORD not in options


def test_an_unknown_kind_of_url_or_a_missing_library_is_named(monkeypatch, caplog):
    assert "Unsupported URL scheme 'mysql'" in get_redacted_error(
        UsageError, f"mysql://shop:{PASSWORD}@{LOOPBACK}/x", caplog
    )
    monkeypatch.setitem(sys.modules, "fsspec", None)
    assert "-m pip install s3fs pyarrow" in get_redacted_error(
        UnavailableError, "s3://shop/lines.csv", caplog
    )


@pytest.fixture(params=["downloaded", "in place"])
def _parquet_access(request, monkeypatch):
    if request.param == "in place":
        monkeypatch.setattr("fim_sql.readers.remote_files.MAX_DOWNLOADED_PARQUET_BYTES", 0)


def write_remote_and_local(store, files):
    for name, content in files.items():
        write_file(upload_object(f"{store}/{name}", content), f"local/{name}")


def assert_matches_local_copy(store, names, expected_baskets, **options):
    remote, local = (mine_items([f"{root}/{name}" for name in names], **options) for root in (store, "local"))
    assert fetch_baskets(remote) == expected_baskets
    assert remote.summary["rows_read"] == local.summary["rows_read"]
    for table in ("transactions", "itemsets"):
        remote_rows, local_rows = (sorted(map(str, fetch_rows(getattr(r, table)))) for r in (remote, local))
        assert remote_rows == local_rows


def test_a_pattern_skips_hidden_objects_and_reads_each_object_once(store):
    write_remote_and_local(
        store, {"in/a.csv": b"a,b\n", "in/.old.csv": b"x,y\n", "in/.trash/b.csv": b"x,z\n"}
    )
    for names in (["in/*.csv"], ["in/**/*.csv"], ["in/a.csv", "in/*.csv", "in"]):
        assert_matches_local_copy(store, names, [["a", "b"]], layout="basket")
    assert_matches_local_copy(store, ["in/.*.csv"], [["x", "y"]], layout="basket")


@pytest.mark.usefixtures("_parquet_access")
def test_uuid_keys_and_int96_timestamps_match_the_local_file(store):
    table = pyarrow.table(
        {
            "order_id": pyarrow.array([uuid.UUID(int=n).bytes for n in (1, 255)], pyarrow.uuid()),
            "product": ["tea", "jam"],
            "expires": pyarrow.array([datetime(9999, 12, 31), datetime(2020, 1, 1)], pyarrow.timestamp("us")),
        }
    )
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(table, buffer, use_deprecated_int96_timestamps=True, store_schema=False)
    write_remote_and_local(store, {"a.parquet": buffer.getvalue()})
    assert_matches_local_copy(store, ["a.parquet"], [["tea"]], where="expires > '2024-01-01'")


@pytest.mark.usefixtures("_parquet_access")
def test_a_hive_table_without_extensions_and_with_directory_markers(store):
    files = {f"t/store=[{n}]/000000_0": pyarrow.table({"order_id": [n], "product": ["tea"]}) for n in (1, 2)}
    write_remote_and_local(store, {**files, "t/store=[1]_$folder$": b"", "t_$folder$": b""})
    for names in (["t"], ["t/*/*"], ["t/**"], list(files)):
        assert_matches_local_copy(store, names, [["tea"]], where="store = '[2]'")


def test_a_failure_while_parquet_is_read_in_place_is_reported_as_unavailable(monkeypatch):
    monkeypatch.setattr("fim_sql.readers.remote_files.MAX_DOWNLOADED_PARQUET_BYTES", 0)
    upload_object("memory://failing/a.parquet", build_arrow_table())
    file_type = fsspec.implementations.memory.MemoryFile

    def read_magic_only(file, size):
        if size > 16:
            raise ConnectionResetError("Connection reset")
        return io.BytesIO.read(file, size)

    monkeypatch.setattr(file_type, "read", read_magic_only, raising=False)
    with pytest.raises(UnavailableError, match=r"memory://failing/a\.parquet: Connection reset"):
        fim_sql.mine("memory://failing/a.parquet")
