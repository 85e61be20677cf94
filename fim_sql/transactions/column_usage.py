"""Find the column references in a user's SQL expression, and the type that each reference requires."""

import enum
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fim_sql.engines.syntax import list_parameter_types, parse_syntax_tree

type Node = dict[str, Any]

STATEMENT_PREFIX = "select (\n"
# Functions of text whose catalog entry declares no types, and Spark's functions that parse dates.
TEXT_FUNCTIONS = frozenset({"||", "concat", "concat_ws", "split_part", "to_date", "try_to_timestamp"})
SUBSTRING_FUNCTIONS = frozenset({"trim", "ltrim", "rtrim", "left", "substr", "substring", "split_part"})
INSTANT_FUNCTIONS = frozenset({"timezone", "epoch", "epoch_ms", "epoch_us", "epoch_ns"})
ORDERING_NODES = re.compile(r"COMPARE_(LESSTHAN|GREATERTHAN|BETWEEN|NOT_BETWEEN)\w*")
DATE_LITERAL = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?\b.*")
ZONED_LITERAL = re.compile(r".*:\d\d.*(Z|UTC|[+-]\d\d(:?\d\d)?)")
CONVERTIBLE_LITERAL = re.compile(r"(?i)true|false|[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)|\d\d?:\d\d(:[\d.]+)?")


class Usage(enum.StrEnum):
    """What the enclosing expression requires of a column."""

    TEXT = "text"  # The text as written: `x like 'C%'`, `x = 'paid'`.
    NON_TEXT = "non_text"  # A number, date or clock time: `x * 2`, `x > 0`, `year(x)`.
    ADDEND = "addend"  # The same, but a clock time is an interval: `day + x`.
    DATE = "date"  # `x >= '2024-01-01'`, `x::date`.
    INSTANT = "instant"  # A date with its zone, if it has one: `x::timestamptz`.
    TIME_OPTION = "time_option"  # The whole of a `time` option.
    CAST = "cast"  # The inferred type, or text if that is ambiguous: `x::double`, `x is null`.
    TRY_CAST = "try_cast"  # The type of most values; the others are NULL.
    DATE_TEXT = "date_text"  # Text that sorts as dates do: `trim(x) >= '2024-01-01'`.
    ANY = "any"  # The inferred type.


@dataclass(frozen=True)
class ColumnReference:
    """`span` is the reference's byte range in the expression, or None where it must not be rewritten."""

    names: tuple[str, ...]
    usage: Usage
    span: tuple[int, int] | None = None


@functools.lru_cache(maxsize=32)
def find_column_references(expression: str) -> tuple[ColumnReference, ...] | None:
    """Return None if DuckDB cannot parse the expression, even with Spark's backticks as double quotes."""
    tree = parse_syntax_tree(f"{STATEMENT_PREFIX}{expression}\n)") or parse_syntax_tree(
        f"{STATEMENT_PREFIX}{expression.replace('`', '"')}\n)"
    )
    if tree is None:
        return None
    references = []
    pending = [(node, Usage.ANY, False) for node in _iterate_operands(tree)]
    while pending:
        node, usage, is_nested = pending.pop()
        if node["class"] == "COLUMN_REF":
            start = node["query_location"] - len(STATEMENT_PREFIX)
            span = None if is_nested else (start, start + node["query_location_length"])
            references.append(ColumnReference(tuple(node["column_names"]), usage, span))
        elif node["class"] == "FUNCTION" and "schema" in node:  # The method syntax `x.lower()`.
            references.append(ColumnReference((node["schema"],), _classify_argument(node, 0)))
        # A name in a subquery or a lambda may belong to another scope.
        opens_scope = node["class"] in ("SUBQUERY", "LAMBDA")
        operands = list(_iterate_operands(list(node.values())))
        references += _find_text_compared_with_dates(node, operands)
        for index, operand in enumerate(operands):
            is_column = operand["class"] == "COLUMN_REF"
            usage = _classify_operand(node, operands, index) if is_column else Usage.ANY
            pending.append((operand, usage, is_nested or opens_scope))
    return tuple(references)


def replace_spans(expression: str, replacements: dict[tuple[int, int], str]) -> str:
    encoded = expression.encode()
    for (start, end), replacement in sorted(replacements.items(), reverse=True):
        encoded = encoded[:start] + replacement.encode() + encoded[end:]
    return encoded.decode()


def _iterate_operands(tree: Any) -> Iterator[Node]:
    """Yield the outermost expression nodes of nested dicts and lists, in order."""
    if isinstance(tree, dict) and "class" in tree:
        yield tree
    elif isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _iterate_operands(child)


def _find_text_compared_with_dates(parent: Node, operands: list[Node]) -> list[ColumnReference]:
    if not ORDERING_NODES.fullmatch(parent["type"]) or _classify_by_peers(operands, True) is not Usage.DATE:
        return []
    calls = (operand for operand in operands if operand.get("function_name") in SUBSTRING_FUNCTIONS)
    return [
        ColumnReference(tuple(argument["column_names"][-1:]), Usage.DATE_TEXT)
        for call in calls
        for argument in _iterate_operands(call.get("arguments"))
        if argument["class"] == "COLUMN_REF"
    ]


def _classify_operand(parent: Node, operands: list[Node], index: int) -> Usage:
    """Return the type that the expression `parent` requires of `operands[index]`."""
    match parent["class"], parent["type"], parent.get("function_name"):
        case "CAST", _, _:
            return Usage.TRY_CAST if parent["try_cast"] else _classify_cast(parent)
        case ("COLLATE", _, _) | (_, "ARRAY_SLICE" | "ARRAY_EXTRACT", _):
            return Usage.TEXT if index == 0 else Usage.NON_TEXT
        case _, "OPERATOR_IS_NULL" | "OPERATOR_IS_NOT_NULL", _:
            return Usage.CAST
        case "CASE", _, _:  # Conditions and results alternate, and the last operand is the default result.
            is_condition = index % 2 == 0 and index < len(operands) - 1
            return Usage.ANY if is_condition else _classify_by_peers([*operands[1::2], operands[-1]], False)
        case ("COMPARISON" | "BETWEEN" | "OPERATOR", node_type, _) | (
            "FUNCTION",
            node_type,
            "nullif" | "ifnull",
        ):
            return _classify_by_peers(operands, bool(ORDERING_NODES.fullmatch(node_type)))
        case "FUNCTION", _, _:
            return _classify_argument(parent, index + ("schema" in parent))
    return Usage.ANY


def _classify_cast(cast: Node) -> Usage:
    type_name = cast.get("type_expr", {}).get("type_name", "").lower()
    if type_name in ("timestamptz", "timestamp with time zone"):
        return Usage.INSTANT
    return Usage.DATE if type_name.startswith(("date", "timestamp")) else Usage.CAST


def _classify_by_peers(peers: list[Node], is_ordering: bool) -> Usage:
    """Classify a column by the constants that it is compared with, or shares a result type with."""
    literals = [peer["literal"] for peer in peers if peer["class"] == "CONSTANT"]
    strings = [literal.get("text", "") for literal in literals if literal["kind"] == "STRING"]
    casts = {_classify_cast(peer) for peer in peers if peer["class"] == "CAST"}
    if Usage.INSTANT in casts or any(map(ZONED_LITERAL.fullmatch, strings)):
        return Usage.INSTANT
    if Usage.DATE in casts or any(map(DATE_LITERAL.fullmatch, strings)):
        return Usage.DATE if is_ordering else Usage.ANY
    if any(literal["kind"] in ("INTEGER", "NUMERIC") for literal in literals):
        return Usage.NON_TEXT
    # An ordering against '31/01/2024' must fail to convert, and never compare dates as text.
    is_text = [
        not (text[:1].isdigit() if is_ordering else CONVERTIBLE_LITERAL.fullmatch(text)) for text in strings
    ]
    return Usage.TEXT if any(is_text) else Usage.ANY


def _classify_argument(call: Node, index: int) -> Usage:
    """Return the type that the function of `call` requires of its argument at `index`."""
    name = call["function_name"].lower()
    if name == "+":
        return Usage.ADDEND
    if name in ("-", "*", "/", "//", "%"):
        return Usage.NON_TEXT
    if name in INSTANT_FUNCTIONS and index == len(call.get("arguments", [None])) - 1:
        return Usage.INSTANT
    is_spark_parser = name == "to_timestamp" and len(call.get("arguments", ())) == 2
    if name in TEXT_FUNCTIONS or is_spark_parser or "~~" in name:
        return Usage.NON_TEXT if (name, index) == ("split_part", 2) else Usage.TEXT
    types = {overload[index] for overload in list_parameter_types(name) if index < len(overload)}
    if not types or types & {None, "ANY", "T"}:
        return Usage.ANY
    accepts_non_text = any(
        re.match(r"U?\w*INT\w*$|DOUBLE$|DECIMAL$|DATE$|TIME[\w ]*$", str(type_name)) for type_name in types
    )
    if "VARCHAR" in types:
        return Usage.ANY if accepts_non_text else Usage.TEXT
    return Usage.NON_TEXT if accepts_non_text else Usage.ANY
