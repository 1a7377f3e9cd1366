"""The frame `Result.fills`, which has a row for each missing cell."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from ._tables import ArrowTable, PandasTable, filter_values

type Record = dict[str, Any]

_FIELD_TYPES = {
    "row": pa.int64(),
    **dict.fromkeys(["column", "value"], pa.string()),
    **dict.fromkeys(["confidence", "low", "high"], pa.float64()),
    **dict.fromkeys(["source", "evidence", "reason", "best_guess"], pa.string()),
    "tolerance": pa.float64(),
    **dict.fromkeys(["text", "proposed", "row_hash"], pa.string()),
}
_TYPED_FIELDS = ("value", "proposed")


def _build_text_table(records: list[Record]) -> Any:
    def get_bound(record: Record, side: int) -> float | None:
        value = record["interval"] and record["interval"][side]
        return None if isinstance(value, str) else value

    for record in records:
        record |= {"low": get_bound(record, 0), "high": get_bound(record, 1)}
        record["evidence"] = "; ".join(item["text"] for item in record["evidence"])
        record["text"] = record["proposed"] = record["value"]
    return pa.Table.from_pylist(records, pa.schema(_FIELD_TYPES))


def _find_indicators(marked_table: Any, names: Iterable[str]) -> dict[str, int]:
    """For each of `names`, the index of its indicator column, which directly follows it.

    The indicator is NAME_filled, or if the input has that name, the highest "NAME_filled (N)".
    """
    matches = [
        (int(match[2] or 1), match[1], index)
        for index, name in enumerate(marked_table.column_names)
        if (match := re.fullmatch(r"(.*)_filled(?: \((\d+)\))?", name, re.DOTALL))
    ]
    indices = {name: index for _, name, index in sorted(matches)}
    return {name: indices[name] for name in names}


def _compute_value_indices(records: list[Record], names: Iterable[str]) -> list[int | None]:
    """Each record's index among the fills of `names`, column after column. None if unfilled."""
    ranks = {name: rank for rank, name in enumerate(names)}
    filled = [index for index, record in enumerate(records) if record["value"] is not None]
    filled.sort(key=lambda index: ranks[records[index]["column"]])
    value_indices = {index: value_index for value_index, index in enumerate(filled)}
    return [value_indices.get(index) for index in range(len(records))]


def _concatenate_values(arrays: list[Any]) -> Any:
    """The arrays as one of numbers, booleans or times. None if no such type holds every value."""
    arrays = [array for array in arrays if not pa.types.is_null(array.type)]
    if arrays and all(
        pa.types.is_primitive(array.type) or pa.types.is_decimal128(array.type) for array in arrays
    ):
        with suppress(pa.ArrowException):
            tables = [pa.table({"value": array}) for array in arrays]
            values = pa.concat_tables(tables, promote_options="permissive")["value"]
            # Promotion rounds a decimal to a float, and can widen one beyond what Polars has.
            is_decimal = [pa.types.is_decimal(array.type) for array in arrays]
            if not any(is_decimal) or pa.types.is_decimal128(values.type):
                return values
    return None


def build_fills(records: list[Record], marked_table: Any, adapter: ArrowTable | None) -> Any:
    """Builds the frame in the adapter's library, or else as a pyarrow table.

    `records` are the evidence with `row_hash`, by row. `marked_table` is the filled Arrow table
    with `mark_filled`. Its indicators locate the fills, because a file's row numbers also count the
    empty rows that the table lacks. It is unused if there are no records.
    """
    names = dict.fromkeys(record["column"] for record in records)
    indicators = _find_indicators(marked_table, names).values() if records else ()
    value_indices = _compute_value_indices(records, names)
    fills = _build_text_table(records)
    if isinstance(adapter, PandasTable):
        frame = adapter.restore_table(marked_table) if records else None
        objects = [
            value
            for index in indicators
            for value in frame.iloc[marked_table[index].to_numpy(), index - 1].astype(object)  # type: ignore[union-attr]
        ]
        values = [None if index is None else objects[index] for index in value_indices]
        fills = fills.to_pandas()
        for name in _TYPED_FIELDS:
            fills[name] = sys.modules["pandas"].Series(values, dtype=object)
        labels = adapter.row_labels.take(fills["row"])
        # pandas refuses to sort or group by a name that is both a column and an index level.
        fills.index = labels.set_names([None if n in _FIELD_TYPES else n for n in labels.names])
        return fills
    arrays = [filter_values(marked_table[i - 1], marked_table[i]) for i in indicators]
    if (array := _concatenate_values(arrays)) is not None:
        array = array.take(pa.array(value_indices, pa.int64()))
        for name in _TYPED_FIELDS:
            fills = fills.set_column(fills.schema.get_field_index(name), name, array)
    return fills if adapter is None else adapter.convert_table(fills)
