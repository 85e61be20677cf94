"""`infer_input_plan`: complete an `InputPlan` from a source's columns and first rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from fim_sql.engines import Engine
from fim_sql.errors import InputError, format_names
from fim_sql.readers import SourcePart
from fim_sql.readers import column_heuristics as heuristics
from fim_sql.transactions import bins
from fim_sql.transactions.input_plan import InputPlan
from fim_sql.transactions.layout_hints import format_arguments
from fim_sql.transactions.layouts import describe_inferred_columns
from fim_sql.transactions.option_columns import LINES
from fim_sql.transactions.parts import BoundPart, bind_part
from fim_sql.transactions.related_tables import RelatedTables


@dataclass(frozen=True)
class BoundPlan:
    """A plan applied to the parts of one source. `requested` is the plan before inference."""

    requested: InputPlan
    parts: Sequence[BoundPart]
    is_stored: bool
    column_bins: Sequence[bins.Bins] = ()
    unbinned_columns: Sequence[str] = ()  # Numeric columns that have few values in the sample.

    @property
    def plan(self) -> InputPlan:
        """The complete plan, to store with the run."""
        first = self.parts[0]
        related_tables = {
            value.parameter: origins
            for value in first.options.get_values("where", "by", "customer")
            if (origins := sorted({column.origin for column, _ in value.references} - {LINES}))
        }
        item_types = {part.item_type for part in self.parts}
        return replace(
            self.requested,
            dialect=first.raw_table.dialect,
            options=first.spec,
            columns=replace(first.columns, bins=tuple(one.to_option() for one in self.column_bins)),
            column_types={**self.requested.column_types, **first.column_types},
            related_tables=related_tables,
            item_type=first.item_type if len(item_types) == 1 else None,
        )

    @property
    def file_names(self) -> list[str]:
        return [name for part in self.parts for name in part.file_names]

    @property
    def source_name(self) -> str:
        other_count = len(self.file_names) - 1
        return self.parts[0].raw_table.source_name + (f" and {other_count:,} more" if other_count else "")

    def add_bins(self, columns: Collection[str]) -> BoundPlan:
        """Compute the bins that `bins` asks for, and those of the `columns` that have many values."""
        first = self.parts[0]
        bin_counts, explicit_bins = bins.parse_requested_bins(
            first.raw_table, first.mapping, first.columns.bins, self.is_stored
        )
        inferred_bins = []
        if all_counts := bin_counts | dict.fromkeys(columns, bins.DEFAULT_BIN_COUNT):
            reader = first.bound.raw_table.reader
            numbers = reader.union([part.select_numbers(list(all_counts)) for part in self.parts])
            inferred_bins = bins.compute_equal_frequency_bins(reader, numbers, all_counts, bin_counts)
        return replace(self, column_bins=[*explicit_bins, *inferred_bins])

    def discard_row_label(self) -> BoundPlan:
        """Number the rows, in place of an inferred id column whose values proved not to be unique."""
        parts = [
            replace(
                part, mapping=part.mapping.discard_row_label(), columns=replace(part.columns, row_label=None)
            )
            for part in self.parts
        ]
        return replace(self, parts=parts)

    def list_notes(self) -> list[str]:
        """Return what was inferred."""
        notes = [
            describe_inferred_columns(part.raw_table, self.requested.columns, part.columns)
            for part in self.parts
            if not part.follows_plan
        ]
        notes += [note for part in self.parts for note in part.raw_table.notes if note.startswith("Inferred")]
        return [*filter(None, (*notes, bins.describe_inferred_bins(self.column_bins)))]

    def list_warnings(self) -> list[str]:
        """Return the notices about what was skipped or repaired in the source."""
        warnings = []
        for part in self.parts:
            raw_table, mapping = part.raw_table, part.mapping
            warnings += [note for note in raw_table.notes if not note.startswith("Inferred")]
            warnings += [*mapping.list_format.notes, *part.bound.notes]
            ignored_names = [raw_table.column_names[index] for index in mapping.ignored_indexes]
            if ignored_names and not self.is_stored:
                warnings.append(f"Left out ids and totals: {format_names(ignored_names)}.")
            if part.columns.quantity_pattern and not part.follows_plan:
                warnings.append("Removed the quantities, as in '2 x', from the names of the items.")
        return warnings

    def describe_unused_columns(self) -> str:
        """Return the note on unused columns of times, customers or stores, or "" if there are none."""
        part, spec = self.parts[0], self.requested.options
        raw_table, mapping = part.raw_table, part.mapping
        sample = raw_table.sample if raw_table.head_rows is not None else None
        columns = [
            (index, column)
            for index, column in enumerate(raw_table.columns)
            if index not in {*mapping.item_indexes, *part.options.reserved_indexes}
            and [index] != list(mapping.key_indexes)
            and column.kind != "list"
            and len(raw_table.find_columns(column.name)) == 1
            and (sample is None or len(set(filter(heuristics.is_value, sample[index]))) > 1)
        ]
        times = [
            column.name
            for index, column in columns
            if heuristics.is_time_name(column.name)
            and (heuristics.are_dates(sample[index]) if sample else column.kind in ("other", "text"))
            and (sample or column.name.lower() not in ("time", "day") or column.kind == "other")
        ]
        customers = [column.name for _, column in columns if heuristics.is_customer_name(column.name)]
        stores = [column.name for _, column in columns if heuristics.is_store_name(column.name)]
        suggestions = {
            "the week": format_arguments(time=not spec.time and times[:1]),
            "repeat purchases": format_arguments(customer=not spec.customer and customers[:1]),
            "the store or channel": format_arguments(stratify=not (spec.stratify or spec.by) and stores[:1]),
        }
        if not (suggestions := {effect: argument for effect, argument in suggestions.items() if argument}):
            return ""
        effects = " and ".join(", ".join(suggestions).rsplit(", ", 1))
        return f"To make findings allow for {effects}, add {' '.join(suggestions.values())}."


def infer_input_plan(
    engine: Engine,
    source_parts: Sequence[SourcePart],
    requested: InputPlan,
    related: RelatedTables,
    stored_plan: InputPlan | None = None,
    optional_parameters: Collection[str] = (),
) -> BoundPlan:
    """Infer what `requested` leaves open. The columns of `stored_plan` are used where the source has them.

    `optional_parameters` are the stored options to skip if the source has none of their columns.
    """
    optional = optional_parameters if stored_plan else None
    first = bind_part(
        engine, source_parts[0], requested, requested.choose_fallback(stored_plan), related, optional
    )
    parts = [first]
    # Each later file has its own list separator, but shares the types of the first where they fit.
    fallback = first.columns if first.follows_plan else replace(first.columns, detected_separator=None)
    typed_plan = replace(requested, column_types={**requested.column_types, **first.column_types})
    for source_part in source_parts[1:]:
        part = bind_part(engine, source_part, typed_plan, fallback, related, optional)
        if (part.mapping.layout, len(part.mapping.key_indexes)) != (
            first.mapping.layout,
            len(first.mapping.key_indexes),
        ):
            raise InputError(
                f"{first.raw_table.source_name} and {part.raw_table.source_name} differ in their layout or "
                "their basket columns. Give them the same columns, or read them one at a time."
            )
        parts.append(replace(part, first_file_index=parts[-1].first_file_index + len(parts[-1].file_names)))

    bound_plan = BoundPlan(requested, parts, is_stored=stored_plan is not None)
    if first.mapping.layout != "categorical":
        return bound_plan
    distinct_counts: dict[str, int] = {}
    for part in () if stored_plan else parts:
        distinct_counts |= bins.count_sampled_numbers(part.raw_table, part.mapping, requested.columns.bins)
    unbinned_columns = [name for name, count in distinct_counts.items() if count <= bins.MAX_UNBINNED_VALUES]
    binned_columns = [name for name in distinct_counts if name not in unbinned_columns]
    return replace(bound_plan, unbinned_columns=unbinned_columns).add_bins(binned_columns)
