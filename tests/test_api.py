"""The public functions have real signatures, and report errors and notices in Python's terms."""

import inspect
import warnings

import pytest
import typer
from helpers import run_cli

import fim_sql
from cli import build_app
from fim_sql import Result
from fim_sql.commands.flags import PYTHON_ONLY_KEYWORDS, rewrite_as_flags

METHODS = {
    "rules": "find_rules",
    "itemsets": "find_itemsets",
    "trends": "find_trends",
    "clusters": "find_clusters",
    "assortment": "analyze_assortment",
}
FUNCTIONS = {
    "mine": fim_sql.mine,
    "profile": fim_sql.profile,
    "explain": fim_sql.explain,
    "refresh": fim_sql.refresh_run,
    "macros": fim_sql.render_macros,
}
PUBLIC_METHODS = [member for name, member in vars(Result).items() if callable(member) and name[0] != "_"]
COMMANDS = typer.main.get_command(build_app()).commands


@pytest.mark.parametrize(
    "function", [*FUNCTIONS.values(), fim_sql.load, *PUBLIC_METHODS], ids=lambda f: f.__name__
)
def test_a_public_function_has_a_typed_signature_and_a_docstring(function):
    signature = inspect.signature(function)
    parameters = [parameter for name, parameter in signature.parameters.items() if name != "self"]
    assert function.__doc__
    assert signature.return_annotation is not signature.empty
    assert [p.name for p in parameters if p.annotation is p.empty or p.kind is p.VAR_KEYWORD] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_the_parameters_of_its_function(name):
    functions = [FUNCTIONS[name]] if name in FUNCTIONS else [fim_sql.load]
    if name not in FUNCTIONS:
        functions.append(getattr(Result, METHODS.get(name, name.replace("-", "_"))))
    keywords = {keyword for function in functions for keyword in inspect.signature(function).parameters}
    parameters = {{"files": "source"}.get(p.name, p.name) for p in COMMANDS[name].params}
    assert parameters - {"as_json", "quiet", "values"} == keywords - {"self", *PYTHON_ONLY_KEYWORDS}


@pytest.mark.parametrize("command", [[], ["mine"], ["compare"]], ids=str)
def test_help_shows_no_python_type(command):
    help_text = run_cli(*command, "--help").stdout
    assert "--help" in help_text
    assert "<" not in help_text


def test_an_error_names_its_parameter_as_a_keyword_or_as_a_flag():
    with pytest.raises(
        fim_sql.UsageError, match=r"^Invalid `max_size='two'`: expected one integer"
    ) as raised:
        fim_sql.mine([["A"]], max_size="two")
    assert (raised.value.parameter, raised.value.value) == ("max_size", "two")
    assert "Invalid --max-size two: expected" in run_cli("mine", "-", "--max-size", "two", status=2).stderr


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Add `time=COL` or `ignore_case`.", "Add --time COL or --ignore-case."),
        ("Add `header=False`, `where=\"a = 'x`y'\"`.", "Add --no-header, --where 'a = '\"'\"'x`y'\"'\"''."),
        ("Give `basket=['a', 'b c']`.", "Give --basket a --basket 'b c'."),
        ("The item '`milk`' is unknown.", "The item '`milk`' is unknown."),
    ],
)
def test_the_commands_rewrite_keywords_as_flags(message, expected):
    assert rewrite_as_flags(message) == expected


def test_a_notice_about_data_quality_is_a_warning_at_the_callers_line():
    with pytest.warns(fim_sql.FimSqlWarning, match="differ only by case") as records:
        result = fim_sql.mine([["Milk", "tea"], ["milk", "tea"]], min_count=1)
    assert [record.filename for record in records] == [__file__]
    assert str(records[0].message) in result.summary["notes"]


def test_a_warning_turned_into_an_error_stores_nothing(working_directory):
    with warnings.catch_warnings(action="error"), pytest.raises(fim_sql.FimSqlWarning):
        fim_sql.mine([["Milk"], ["milk"]], db="shop.duckdb")
    assert not list(working_directory.iterdir())
