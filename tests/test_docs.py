"""The examples of every page run and give the output that the page shows, and the reference is current."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, run_cli, run_in_terminal
from jobs import run_duckdb_cli

from cli import build_app

DOCS = ROOT / "docs"
CODE_BLOCK = re.compile(r"```(sh|sql|python|text)\n(.*?)```", re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(DOCS.glob("*.md"))] if CODE_BLOCK.search(page.read_text())
]
# Arguments after which a command prints no table.
SILENT_FLAGS = {"--out", "--into", "--quiet"}


def run_commands(script, is_terminal=False):
    """Run the fim-sql commands of `script`, and return their output. CI runs the others, which install."""
    output = ""
    for arguments in map(shlex.split, re.findall(r"(?m)(?:^|bin/)fim-sql (.*)", script)):
        stdout = run_in_terminal(*arguments, width=120) if is_terminal else run_cli(*arguments).stdout
        assert SILENT_FLAGS & set(arguments) or len(stdout.splitlines()) > 1, arguments
        output += stdout
    return output


def run_query(sql):
    if not Path("shop.duckdb").exists():
        run_commands(
            "fim-sql mine examples/orders.csv --products examples/products.csv --label name --db shop.duckdb"
        )
    assert run_duckdb_cli(*["-readonly", "shop.duckdb"] * ("attach" not in sql), sql), sql


def run_examples(page, variables):
    """Run the blocks in order. A text block must be part of what the commands before it printed."""
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns("dbt"))
    output = ""
    for language, code in CODE_BLOCK.findall(page.read_text()):
        if language == "sh":
            output = run_commands(code, is_terminal=page.stem == "tutorial")
        elif language == "text":
            assert code in output
        elif language == "sql":
            run_query(code)
        else:
            exec(code, variables)


@pytest.mark.parametrize("page", [page for page in PAGES if page.stem != "spark"], ids=lambda page: page.stem)
def test_the_examples_of_a_page_run(page, working_directory):
    run_examples(page, {})
    # The README has a table of commands too.
    run_commands("\n".join(re.findall(r"\| `(fim-sql \S+ shop\.duckdb[^`]*)` \|", page.read_text())))


def test_the_spark_examples_run(spark, working_directory):
    source = (
        (DOCS / "spark.md").read_text().replace("examples/", f"{ROOT}/examples/")
    )  # Java has its own directory.
    Path("spark.md").write_text(source)
    run_examples(Path("spark.md"), {"spark": spark})


def test_the_reference_is_current():
    render_reference = runpy.run_path(DOCS / "make_cli.py")["render_reference"]
    assert (DOCS / "cli.md").read_text() == render_reference(build_app()), "run docs/make_cli.py"


def test_every_link_has_a_target():
    for page in [*ROOT.glob("*.md"), *DOCS.glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in list_anchors(target), f"{page.name}: {name}#{anchor}"


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
