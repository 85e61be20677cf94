"""Five baskets to write in different layouts, and a parser for the options that an error suggests."""

import re

from fim_sql.errors import PARAMETER_REFERENCE, parse_referenced_value

ONEHOT, CATEGORICAL = {"layout": "onehot"}, {"layout": "categorical"}

TWO_BASKETS = (2, [["a"], ["a", "b"]])

BASKETS = [
    ["tea", "scone", "jam"],
    ["tea", "scone"],
    ["tea"],
    ["iced bun", "coffee"],
    ["iced bun", "jam", "tea"],
]

EXPECTED = (5, sorted(map(sorted, BASKETS)))

LINES = [(number, item) for number, basket in enumerate(BASKETS, 1) for item in basket]

LONG_TEXT = "order,item\n" + "".join(f"{number},{item}\n" for number, item in LINES)

RAGGED_TEXT = "".join(",".join(basket) + "\n" for basket in BASKETS)


def quote_cell(text):
    return '"' + text.replace('"', '""') + '"'


def pad_baskets(word, width=3):
    return [[*basket, *[word] * (width - len(basket))] for basket in BASKETS]


def format_rows(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def build_shop_export(statuses):
    """Each order's own fields stand on its first line."""
    rows = [
        [
            "Name",
            "Email",
            "Status",
            "Cancelled",
            "Lineitem name",
            "Lineitem price",
            "Coupon",
            "Receipt Number",
            "SKU",
        ]
    ]
    for number, (basket, status) in enumerate(zip(BASKETS, statuses, strict=True)):
        own = [status, "yes" * (number == 0)]
        rows += [
            [
                f"#{number}",
                f"c{number // 2}",
                *(own if not at else ["", ""]),
                item,
                2,
                "x" * (item == "tea"),
                "7" * (number + at == 1 and not at),
                "",
            ]
            for at, item in enumerate(basket)
        ]
    return format_rows(rows)


def parse_hints(message):
    """Return the keywords of each alternative that the indented lines of an error suggest."""
    alternatives = [
        alternative
        for line in message.splitlines()
        if line.startswith("  ")
        for alternative in line.partition(" (and `")[0].split("`, or `")
    ]
    hints = (re.findall(PARAMETER_REFERENCE, f"`{text}`") for text in alternatives)
    return [{name: parse_referenced_value(value) for name, value in hint if value} for hint in hints]
