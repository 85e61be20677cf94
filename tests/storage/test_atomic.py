"""Whatever ends a run, each destination holds the old results or the new ones, and the next run works."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from helpers import CLI, parse_baskets, run_cli, run_cli_process
from jobs import (
    FLAGS,
    OBJECTS,
    ORDERS,
    SHAPE,
    digest_tables,
    find_temp_files,
    query_file,
    run_cli_with_signal,
    run_python,
    write_orders,
)

import fim_sql

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

OUTPUTS = {"db": "shop.duckdb", "rules_out": "rules.csv", "itemsets_out": "itemsets.parquet", "temp_dir": "."}
OUTPUT_FLAGS = [word for name, value in OUTPUTS.items() for word in ("--" + name.replace("_", "-"), value)]
NEW_RUN_ARGUMENTS = ["mine", ORDERS, *FLAGS, "--min-count", 40, "--where", "store = 'city'", *OUTPUT_FLAGS]


def read_state():
    tables = digest_tables("shop.duckdb")
    del tables["fim_levels"], tables["fim_rule_history"]  # They hold times, as the run does.
    tables["fim_run"] = query_file("shop.duckdb", "select baskets, itemsets, rules from fim_run")
    return [tables, Path("rules.csv").read_bytes(), Path("itemsets.parquet").read_bytes()]


def mine_new_run():
    fim_sql.mine(ORDERS, **SHAPE, min_count=40, where="store = 'city'", **OUTPUTS).close()


@pytest.fixture(scope="module")
def run_states(tmp_path_factory):
    """The directory of the old run, its state, and the state after the new run."""
    last = tmp_path_factory.mktemp("last")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(last)
        fim_sql.mine(ORDERS, **SHAPE, min_count=80, **OUTPUTS).close()
        old_state = read_state()
        patch.chdir(tmp_path_factory.mktemp("next"))
        mine_new_run()
        return last, old_state, read_state()


@pytest.fixture
def old_state(run_states, working_directory):
    shutil.copytree(run_states[0], working_directory, dirs_exist_ok=True)
    return run_states[1]


def assert_next_run_cleans_up(run_states):
    mine_new_run()
    assert read_state() == run_states[2]
    assert sorted(path.name for path in Path().iterdir()) == ["itemsets.parquet", "rules.csv", "shop.duckdb"]
    assert set(digest_tables("shop.duckdb")) == {f"fim_{suffix}" for suffix in OBJECTS}


def test_runs_killed_before_the_commit_leave_the_old_results(old_state, run_states):
    # Each starts on what the one before left, and gets further.
    for trigger in [("Read ", 3), ("export:", 1), *(("Storing", count) for count in (0, 40, 100))]:
        process = run_cli_with_signal(signal.SIGKILL, NEW_RUN_ARGUMENTS, *trigger)
        assert (process.returncode, read_state()) == (-signal.SIGKILL, old_state), trigger
        assert find_temp_files(".")
    assert_next_run_cleans_up(run_states)


@pytest.mark.parametrize("delay", [0.005, 0.03])
def test_a_run_killed_around_the_commit_leaves_whole_results(old_state, run_states, delay):
    run_cli_with_signal(signal.SIGKILL, NEW_RUN_ARGUMENTS, "comment on macro table", 6, delay)
    assert all(found in both for found, *both in zip(read_state(), old_state, run_states[2], strict=True))
    assert_next_run_cleans_up(run_states)


@pytest.mark.parametrize("after", ["store:", "database.checkpoint"])
def test_a_killed_first_run_leaves_no_database(working_directory, run_states, after):
    assert run_cli_with_signal(signal.SIGKILL, NEW_RUN_ARGUMENTS, after).returncode == -signal.SIGKILL
    assert not Path("shop.duckdb").exists()
    mine_new_run()
    assert (read_state(), find_temp_files(".")) == (run_states[2], [])


def test_a_stale_temp_directory_beside_a_database_is_removed(old_state):
    Path(".fim-sql-scratch-killed").mkdir()
    fim_sql.mine(parse_baskets("AB*2"), db="shop.duckdb").close()
    assert not find_temp_files(".")


def test_the_temp_directory_of_a_live_run_is_kept(working_directory):
    with fim_sql.mine(parse_baskets("AB*2"), temp_dir="."):
        live = find_temp_files(".")
        run_cli_process("mine", ORDERS, *FLAGS, "--temp-dir", ".")
        assert find_temp_files(".") == live != []


def test_the_log_of_a_deleted_database_is_not_replayed_on_a_new_one(working_directory):
    run_python(
        "import duckdb, os; c = duckdb.connect('shop.duckdb'); c.sql('create table t(i int)'); os._exit(0)"
    )
    assert Path("shop.duckdb.wal").exists()
    Path("shop.duckdb").unlink()
    mine_new_run()
    assert set(digest_tables("shop.duckdb")) == {f"fim_{suffix}" for suffix in OBJECTS}


def test_a_full_disk_is_status_5_and_loses_nothing(old_state, run_states, tmp_path_factory):
    import resource

    for output in [
        ("--db", "shop.duckdb"),
        ("--db", "new.duckdb"),
        ("--rules-out", "rules.csv"),
        ("--rules-out", "rules.xlsx"),
        ("--itemsets-out", "itemsets.parquet"),
    ]:
        process = run_cli_process(
            *("mine", ORDERS, *FLAGS, "--min-count", 2, "--max-size", 3, "--temp-dir", ".", *output),
            status=5,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
            env={**os.environ, "TMPDIR": str(tmp_path_factory.mktemp("cold"))},
        )
        assert "Out of disk space" in process.stderr, output
        assert "--temp-dir" in process.stderr
        assert (read_state(), find_temp_files(".")) == (old_state, []), output
        assert not {"new.duckdb", "rules.xlsx"} & {path.name for path in Path().iterdir()}
    assert_next_run_cleans_up(run_states)


def test_running_out_of_memory_is_status_4_and_loses_nothing(old_state, tmp_path_factory):
    large = write_orders(tmp_path_factory.mktemp("large") / "large.csv", 12_000)
    process = run_cli(
        "mine", large, *FLAGS, "--min-count", 20, "--memory-limit", "4MB", *OUTPUT_FLAGS, status=4
    )
    assert "Out of memory" in process.stderr
    assert "--memory-limit" in process.stderr
    assert (read_state(), find_temp_files(".")) == (old_state, [])


def test_an_error_in_the_callback_loses_nothing(old_state):
    def raise_when_storing(step):
        if step.startswith("Storing"):
            raise PermissionError("the job's own log")

    with pytest.raises(PermissionError):
        fim_sql.mine(ORDERS, **SHAPE, min_count=5, progress=raise_when_storing, **OUTPUTS)
    assert (read_state(), find_temp_files(".")) == (old_state, [])


def test_repeated_runs_do_not_grow_the_file(working_directory):
    source, sizes = write_orders("lines.csv", 8000), []
    for _ in range(9):
        fim_sql.mine(source, **SHAPE, min_count=100, max_size=2, db="shop.duckdb").close()
        sizes.append(Path("shop.duckdb").stat().st_size)
    assert max(sizes[5:]) <= max(sizes[:5]) <= 3 * sizes[0]


@pytest.mark.parametrize(
    "definition",
    ["table fim_items(i int)", "table FIM_Run(i int)", "view fim_rules as select 1 as i"],
)
def test_a_users_own_object_is_never_replaced(working_directory, definition):
    with duckdb.connect("shop.duckdb") as connection:
        connection.sql(f"create {definition}")
    before = digest_tables("shop.duckdb")
    with pytest.raises(fim_sql.UnavailableError, match=f"{definition.split()[1][:7]}.*`name`"):
        mine_new_run()
    assert digest_tables("shop.duckdb") == before
    assert not Path("rules.csv").exists()


def test_a_table_that_the_user_rebuilt_is_not_replaced(old_state):
    with duckdb.connect("shop.duckdb") as connection:
        connection.sql("create or replace table fim_items as select 'mine' as item")
    assert "--name" in run_cli(*NEW_RUN_ARGUMENTS, status=5).stderr
    assert query_file("shop.duckdb", "from fim_items") == [("mine",)]


def test_names_coexist_even_as_prefixes_of_each_other(working_directory):
    names = ["a", "a_rules", "a_items", "ab", "é", "É"]
    for size, name in [*enumerate(names, 2), (2, "A")]:
        fim_sql.mine(parse_baskets(f"AB*{size}"), db="shop.duckdb", name=name).close()
    for size, name in enumerate(names, 2):
        with fim_sql.load("shop.duckdb", name=name) as result:
            assert result.rules.select("support_count").fetchall() == [(size,), (size,)]
    assert len(digest_tables("shop.duckdb")) == len(names) * len(OBJECTS)


def test_runs_whose_object_names_collide_do_not_replace_each_other(working_directory):
    for first, second in (("a", "a_rule"), ("b_rule", "b")):
        fim_sql.mine(parse_baskets("AB*2"), db="shop.duckdb", name=first).close()
        before = digest_tables("shop.duckdb")
        with pytest.raises(fim_sql.UnavailableError, match="_rule_items"):
            fim_sql.mine(parse_baskets("AB*3"), db="shop.duckdb", name=second)
        assert digest_tables("shop.duckdb") == before


# The command sends itself SIGTERM just before or after a function, and then sleeps past the shutdown timeout.
SIGNAL_AROUND_FUNCTION = """
import os, signal, sys, time, cli, pkgutil
target, when = sys.argv.pop(1), sys.argv.pop(1)
owner_name, _, name = target.rpartition(".")
owner = pkgutil.resolve_name(owner_name)
function = getattr(owner, name)
def signal_at(moment):
    if moment == when:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.6)
def wrapper(*arguments):
    signal_at("before")
    result = function(*arguments)
    signal_at("after")
    return result
setattr(owner, name, wrapper)
cli.main()
"""


@pytest.mark.parametrize(
    ("function", "when", "status"),
    [
        ("fim_sql.engines.lifetime.Commit.begin", "before", 143),
        ("fim_sql.engines.lifetime.Commit.begin", "after", 0),
        ("shutil.copymode", "before", 0),
        ("fim_sql.result.Result.close", "before", 0),
    ],
    ids=["before the commit", "during the commit", "between renames", "after the commit"],
)
def test_the_status_after_a_signal_says_whether_the_run_was_stored(
    old_state, run_states, function, when, status
):
    process = run_python(SIGNAL_AROUND_FUNCTION, function, when, *NEW_RUN_ARGUMENTS, "-q")
    assert (process.returncode, process.stderr) == (status, "")
    assert (read_state(), find_temp_files(".")) == (old_state if status else run_states[2], [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.csv", b"a,b\n1,2\n"),
        ("x.parquet", b"PAR1"),
        ("x.xlsx", b"PK"),
        ("x.duckdb", b""),
        ("x.duckdb", b"notes\n" * 5000),
        ("x.db", b"SQLite format 3\0" + bytes(5000)),
    ],
    ids=lambda value: value[:6],
)
def test_a_db_that_is_not_a_database_is_left_alone(working_directory, name, content):
    Path(name).write_bytes(content)
    for use in (lambda: fim_sql.mine(parse_baskets("AB*2"), db=name), lambda: fim_sql.load(name)):
        with pytest.raises(fim_sql.UnavailableError, match="not a DuckDB database"):
            use()
    assert [path.read_bytes() for path in working_directory.iterdir()] == [content]


@pytest.mark.parametrize("read_only", [False, True])
def test_a_locked_database_is_status_5_and_names_the_holder(old_state, read_only):
    with duckdb.connect("shop.duckdb", read_only=read_only):
        assert f"PID {os.getpid()}" in run_cli_process(*NEW_RUN_ARGUMENTS, status=5).stderr
        run_cli_process("rules", "shop.duckdb", status=0 if read_only else 5)
    assert read_state() == old_state


def test_two_processes_at_once_leave_one_whole_run(old_state, run_states):
    command = [*CLI, *map(str, NEW_RUN_ARGUMENTS), "--json"]
    processes = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for _ in range(2)
    ]
    printed = [process.communicate()[0] for process in processes]
    assert {process.returncode for process in processes} in ({0}, {0, 5})
    assert json.loads(max(printed))["baskets"] == 683
    assert (read_state(), find_temp_files(".")) == (run_states[2], [])
