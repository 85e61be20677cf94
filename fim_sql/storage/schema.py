"""The objects of a stored run, each named `<prefix>_<suffix>`, and the comments that document them."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any

PRODUCTS, FINDINGS, RELATED, HISTORY, IDENTITY = "products", "findings", "related", "rule_history", "identity"
MINED_TABLES = (
    *("run", "segments", "items", "itemsets", "rule_counts"),
    *("levels", "item_codes", "basket_codes", "categories"),
)
UNSOLD_PRODUCTS = "unsold_products"
PRODUCT_TABLES = (PRODUCTS, UNSOLD_PRODUCTS)
ITEM_WEIGHTS = "item_weights"
ANSWER_TABLES = (FINDINGS, RELATED, ITEM_WEIGHTS, HISTORY)
VIEWS = ("transactions", "rules", "pcy_buckets", "rule_items")
MACROS = ("recommend_items", "recommend_for_baskets", "count_support", "find_baskets")
ALL_SUFFIXES = (*MACROS, IDENTITY, *VIEWS, *MINED_TABLES, *PRODUCT_TABLES, *ANSWER_TABLES)


@dataclass(frozen=True)
class StoredMacro:
    """A table macro that is stored with a run. It gains the parameters `segment` and `run`.

    `template` names a Jinja macro `(tables, run, **arguments)` that renders one SELECT, in which
    `tables(suffix)` is a table of the run. The body must call no other stored macro."""

    suffix: str
    template: str
    parameters: tuple[str, ...]
    comment: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


def list_mined_tables(options: Container[str]) -> tuple[str, ...]:
    """Return the suffixes of the tables that mining with `options` gives."""
    has_products = any(name in options for name in ("products", "attribute", "label"))
    if "products" in options and "roll_up" not in options:
        return (*MINED_TABLES, *PRODUCT_TABLES)
    return (*MINED_TABLES, PRODUCTS) if has_products else MINED_TABLES


def describe_column(suffix: str, column: str) -> str | None:
    """Return the comment of a column of the table `suffix`."""
    if suffix in PRODUCT_TABLES and column not in ("item", "label"):
        return "An attribute of the item, as text."
    name = column.rstrip("0123456789")
    return COLUMN_COMMENTS.get(f"{suffix}.{name}") or COLUMN_COMMENTS.get(name)


OBJECT_COMMENTS = {
    "run": "One row: the source, options, totals and times of this fim-sql run.",
    "segments": "A row for each segment, with its size and thresholds. A run without segments has one.",
    "items": "A row for each item, frequent or not, most frequent first.",
    "itemsets": "A row for each selected itemset, most frequent first.",
    "levels": "A row for each level of the Apriori search.",
    "categories": "A row for each item and each of its ancestor categories.",
    PRODUCTS: "A row for each item, with its label. Each further column is an attribute, as text.",
    UNSOLD_PRODUCTS: "A row for each product that is in no basket, with its label and attributes.",
    FINDINGS: "The rules worth reading, best first: the rows of fim-sql best-rules.",
    RELATED: "For each item, the items most often bought with it: the rows of fim-sql related.",
    HISTORY: "A row for each rule that has been a finding, in that run and in each later refresh.",
    "transactions": "A row for each item of each basket.",
    "rules": "A row for each association rule, with its measures, highest lift first. Not tested for chance.",
    "rule_items": "A row for each item of each rule, for joins with a product table.",
    "pcy_buckets": "A row for each PCY bucket that holds a pair. It is recounted on each read.",
    "rule_counts": "Internal: the counts from which the view of rules computes its measures.",
    "item_codes": "Internal: the integer code of each item.",
    "basket_codes": "Internal: a row for each basket, with its items as codes.",
    ITEM_WEIGHTS: "Internal: the weight that a cart item gives another, for the macros that recommend.",
    IDENTITY: "Internal: the run's macros check the name of this view's column, so they read no other run.",
    "answer": "The answer of a fim-sql question. Writing to this table again replaces it.",
}

# A key `table.column` overrides the key `column`.
COLUMN_COMMENTS = {
    "run.format_version": "The format of these tables.",
    "run.fim_sql_version": "The release of fim-sql that wrote them.",
    "run.baskets": "The number of baskets.",
    "run.items": "The number of distinct items.",
    "run.itemsets": "The number of selected itemsets.",
    "run.rules": "The number of rules; NULL if none were generated.",
    "run.min_count": "The minimum support count; NULL with segments, which have one each.",
    "run.min_confidence": "The minimum confidence of a rule.",
    "run.max_consequent": "The maximum number of items in a consequent; NULL if unlimited.",
    "run.rows_read": "The input rows that were read.",
    "run.rows_filtered": "The input rows that the filter removed.",
    "run.rows_without_key": "The input rows that had no basket key.",
    "run.rows_without_item": "The input rows that had no item.",
    "run.rows_repeated": "The input rows that repeated an item of their basket.",
    "run.rows_without_value": "The input rows that had no value.",
    "run.rows_returned": "The input rows that were returns, and added no item.",
    "run.source": "What was read.",
    "run.options": "The options that were given or inferred, as a JSON object.",
    "run.notes": "The notices of the run, as a JSON array.",
    "run.started_at": "When reading began, in UTC.",
    "run.seconds": "The duration of reading and mining, without storing.",
    "run.has_all_subsets": "Whether every subset of a stored itemset is stored too.",
    "run.universal_items": "Items that are in every basket and are listed only alone, as a JSON array.",
    "run.input_plan": "Internal: how the input was read, as a JSON object, to read later files alike.",
    "run.input_files": "Internal: the files that no export may replace, as a JSON array.",
    "run_id": "A random id, new in each run and each refresh.",
    "finished_at": "When mining finished, in UTC.",
    "segment": "The name of the segment; NULL for baskets that have none.",
    "segment_id": "The number of the segment within this run.",
    "signature": "A 64-bit hash of the name.",
    "baskets": "The number of baskets in the segment, or in the run if it has no segments.",
    "lines": "The total size of the segment's baskets.",
    "min_count": "The minimum support count.",
    "max_size": "The maximum number of items in an itemset; NULL if unlimited.",
    "item": "The id of the item, as text.",
    "item_key": "The id of the item in the type of its source column, for joins.",
    "label": "The display name of the item; its id if it has none.",
    "item_label": "The display name of the item.",
    "code": "The code of the item, from 0, most frequent first.",
    "level": "The level of the ancestor, from 1 for the nearest.",
    "ancestor": "A category that holds the item.",
    "basket": "The key of the basket.",
    "codes": "The codes of the basket's items.",
    "line_values": "The item code and value of each line of the basket.",
    "customer": "Who bought the basket; NULL if unknown.",
    "time": "When the basket was bought, on the local clock.",
    "instant": "When the basket was bought, in UTC.",
    "stratum_": "A property of the basket that expected counts allow for.",
    "itemset_id": "A hash of the segment and all the items, the same in every run.",
    "items": "The ids of the items, sorted.",
    "labels": "The display names of the items.",
    "size": "The number of items in an itemset.",
    "support_count": "The number of baskets that hold all the items.",
    "support": "The share of baskets that hold all the items.",
    "is_closed": "Whether no superset has the same support count; NULL at the maximum size.",
    "is_maximal": "Whether no superset is frequent; NULL at the maximum size.",
    "value": "The value of these items' lines, in the baskets that hold all of them.",
    "rule_id": "A hash of the segment and the two sides, the same in every run.",
    "side": "'antecedent' or 'consequent'.",
    "antecedent": "The ids of the items on the left side of the rule, sorted.",
    "consequent": "The ids of the items on the right side of the rule, sorted.",
    "antecedent_labels": "The display names of the antecedent's items.",
    "consequent_labels": "The display names of the consequent's items.",
    "antecedent_id": "The itemset_id of the antecedent.",
    "consequent_id": "The itemset_id of the consequent.",
    "antecedent_count": "The number of baskets that hold the antecedent.",
    "consequent_count": "The number of baskets that hold the consequent.",
    "confidence": "Of the baskets with the antecedent, the share that hold the consequent.",
    "lift": "The support count divided by the count expected if the two sides were independent.",
    "leverage": "The support minus the support expected under independence.",
    "conviction": "The expected number of baskets with the antecedent alone, divided by the observed number.",
    "zhang": "Zhang's metric, from -1 (dissociation) to 1 (association).",
    "jaccard": "Of the baskets with either side, the share that hold both.",
    "cosine": "The geometric mean of the confidences in both directions.",
    "kulczynski": "The mean of the confidences in both directions.",
    "imbalance": "The imbalance ratio: 0 if both sides are equally frequent, and at most 1.",
    "certainty": "The certainty factor: the gain in confidence, as a share of the largest possible gain.",
    "odds_ratio": "The odds of the consequent with the antecedent, divided by its odds without.",
    "phi": "The correlation between the two sides.",
    "chi_squared": "Pearson's chi-squared statistic of the 2x2 table.",
    "rank": "The position in the list, from 1 for the best.",
    "expected": "The support count expected by chance under the adjusted null model.",
    "adjusted_lift": "The support count divided by the count expected under the adjusted null model.",
    "beats_chance": "Whether the rule is significant. If none is, the most frequent rules are listed.",
    "customers": "The number of known customers who bought all the items in one basket.",
    "top_customer_share": "The share of those baskets that the most frequent customer bought.",
    "missed_baskets": "The number of baskets that hold the antecedent but not the consequent.",
    "value_per_point": "The value of one more percentage point of confidence.",
    "related.related": "The id of an item to show beside the item.",
    "related_label": "The display name of the related item.",
    "related.support_count": "The number of baskets that hold both items.",
    "related.confidence": "Of the baskets with the item, the share that hold the related item.",
    "related.source": "Why it is listed: it is bought together, or is a best seller that fills the list.",
    "item_weights.code": "The code of the cart item; -k for the kth best seller, which every cart counts.",
    "item_weights.other": "The code of the item that gains the weight.",
    "item_weights.popularity": "The rank of the other item by support count.",
    "item_weights.weight": "The weight in billionths. An item's own is negative, so that it is not offered.",
    "item_weights.confidence": "Of the baskets with the cart item, the share that hold the other.",
    "item_weights.history_weight": "The weight of a customer's earlier purchases of the item.",
    "rule_history.change": "'new' at first. Then 'stronger', 'weaker' or 'same' in any added baskets.",
    "is_finding": "Whether the rule is a finding of that run.",
    "levels.candidates": "The candidates of the self-join.",
    "levels.pruned": "The candidates that subset checks or PCY buckets removed.",
    "levels.frequent": "The itemsets that were found frequent.",
    "levels.seconds": "The duration of the level.",
    "levels.kernel": "The counting method.",
    "levels.reason": "Why that method was chosen.",
    "bucket": "The number of the bucket.",
    "pair_count": "The number of pair occurrences that hash to the bucket.",
    "is_frequent": "Whether the bucket reaches the minimum support count.",
}
