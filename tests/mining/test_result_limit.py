"""Runs that would explode are refused early and in little memory, and nothing is ever cut short."""

import sys

import pytest
from helpers import parse_baskets, run_cli

import fim_sql


def limit_process_resources():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits")
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ([40], ["--min-count", 1]),
        ([40, 40, 3], ["--top", 1000]),
        ([40, 40, 3], ["--min-count", 2]),
        ([40], ["--min-count", 1, "--only", "maximal"]),
        ([100_000], ["--min-count", 1]),
        ([100_000, 2], ["--min-count", 1]),
        ([100_000, 2], ["--min-count", 1, "--only", "closed"]),
        ([100_000], ["--min-count", 1, "--only", "closed", "--max-consequent", 1]),
    ],
    ids=str,
)
def test_exceeding_the_limit_fails_early_with_hints(sizes, options, working_directory):
    (working_directory / "long.dat").write_text(
        "".join(" ".join(map(str, range(size))) + "\n" for size in sizes)
    )
    done = run_cli("mine", "long.dat", "--threads", 2, *options, status=4, preexec_fn=limit_process_resources)
    assert "--max-size" in done.stderr


def test_one_long_maximal_itemset_is_within_the_limit():
    result = fim_sql.mine([list(map(str, range(40)))], min_count=1, only="maximal", no_rules=True)
    assert result.itemsets.select("size").fetchall() == [(40,)]


def test_top_skips_an_excessive_tie_below_its_count():
    long = [f"x{n}" for n in range(40)]
    assert fim_sql.mine([long, long, *parse_baskets("AB*5 CD*4 EF*3")], top=2).summary["min_count"] == 4


@pytest.mark.parametrize(("options", "needed"), [({"no_rules": True}, 14), ({}, 36)])
def test_the_limit_is_exact(options, needed):
    source = parse_baskets("ABC ABD ACD BCD")
    result = fim_sql.mine(source, min_count=1, max_results=needed, **options)
    assert max(result.summary["itemsets"], result.summary["rules"] or 0) == needed
    with pytest.raises(fim_sql.LimitError, match=f"`max_results={needed - 1}`"):
        fim_sql.mine(source, min_count=1, max_results=needed - 1, **options)


def test_candidates_are_never_stored_and_do_not_count():
    pairs = [[a, b] for a in "ABCDEFGHIJKL" for b in "ABCDEFGHIJKL" if a < b]
    result = fim_sql.mine(pairs, min_count=1, max_results=78, no_rules=True)
    assert result.levels.select("candidates, frequent").fetchall() == [(12, 12), (66, 66), (220, 0)]


def test_hypercubes_give_the_itemset_count_before_expansion():
    kit = [f"k{n}" for n in range(45)]
    with pytest.raises(fim_sql.LimitError, match=f"at least {2**45 - 1 + 1:,} itemsets"):
        fim_sql.mine([kit, kit, ["other"], ["other"]], min_count=2)


def test_pairs_that_are_never_listed_do_not_count():
    source = [[f"i{n}"] for n in range(50)] + [[f"i{n}" for n in range(50)]]
    assert fim_sql.mine(source, min_count=2, max_results=50).summary["itemsets"] == 50
