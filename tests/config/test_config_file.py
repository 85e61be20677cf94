"""Options from a TOML file."""

import json
from pathlib import Path

import pytest
from helpers import fetch_baskets, run_cli
from reading import write_file

import fim_sql
from fim_sql import UsageError

CONFIG = """
source = "lines.csv"
basket = ["till", "receipt"]
item = "what"
where = "what <> 'bag'"
min_support = "100%"
db = "shop.duckdb"
"""


@pytest.fixture(autouse=True)
def _write_files(working_directory):
    write_file("till,receipt,what\n1,1,tea\n1,1,jam\n2,1,tea\n2,1,bag\n", "lines.csv")
    write_file(CONFIG.encode("utf-8-sig"), "job.toml")


def run_mine(*flags):
    return json.loads(run_cli("mine", "--config", "job.toml", "--json", *flags).stdout)


def test_the_file_supplies_the_source_and_the_options():
    assert (run_mine()["baskets"], run_mine()["itemsets"]) == (2, 1)
    with fim_sql.load("shop.duckdb") as result:
        assert fetch_baskets(result) == [["jam", "tea"], ["tea"]]


def test_flags_override_the_file_and_its_alternatives():
    assert run_mine("--basket", "receipt")["baskets"] == 1
    assert run_mine("--min-count", 1)["itemsets"] == 3
    assert run_mine(write_file("till,receipt,what\n1,1,bun\n", "other.csv"))["baskets"] == 1


def test_a_keyword_overrides_the_file_even_with_its_default():
    with fim_sql.mine(config=Path("job.toml"), where=None, db=None) as result:
        assert fetch_baskets(result) == [["bag", "tea"], ["jam", "tea"]]
    assert not Path("shop.duckdb").exists()


def test_profile_and_explain_take_the_same_file_and_store_nothing():
    assert fim_sql.profile(config="job.toml")["baskets"] == 2
    assert "Nothing was stored" in run_cli("explain", "--config", "job.toml").stderr
    assert not Path("shop.duckdb").exists()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("min-support = 0.1", "unknown key 'min-support'. Did you mean 'min_support'"),
        ("[mine]\nmin_count = 1", "unknown key 'mine'"),
        ("config = 'job.toml'", "unknown key 'config'"),
        ("min_support = 1%", "line 1"),
        ("min_count = 'many'", "`min_count='many'`"),
        (b"item = '\xe9'", "utf-8"),
    ],
)
def test_an_invalid_file_is_a_usage_error(text, expected):
    with pytest.raises(UsageError, match=expected):
        fim_sql.mine("lines.csv", config=write_file(text, "bad.toml"))


def test_a_missing_file_is_named_by_its_flag():
    assert "--config none.toml: No such file" in run_cli("mine", "--config", "none.toml", status=2).stderr
