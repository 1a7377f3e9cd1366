"""The `decisions` argument as a frame: an edited `Result.fills`."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ._calls import Error, core
from ._tables import ArrowTable

_USED_NAMES = (
    *("row", "column", "action", "value", "proposed", "text", "best_guess"),
    *("source", "evidence", "reason", "row_hash"),
)


def _convert_null(value: Any) -> Any:
    """None for every library's null and for an empty string, and else `value`."""
    pandas = sys.modules.get("pandas")
    is_null = pandas.isna(value) is True if pandas else value != value
    return None if is_null or (isinstance(value, str) and not value) else value


def _iterate_records(frame: Any) -> Iterator[dict[str, Any]]:
    """Yields each row's values in those of _USED_NAMES that `frame` has."""
    if hasattr(frame, "collect_schema"):
        frame = frame.lazy().collect()
    if isinstance(frame, pa.Table | pa.RecordBatch):
        columns = {n: frame[n].to_pylist() for n in _USED_NAMES if n in frame.column_names}
    elif hasattr(frame, "columns"):
        columns = {n: frame[n].to_list() for n in _USED_NAMES if n in frame.columns}
    else:
        raise TypeError(
            f"decisions cannot be a {type(frame).__name__}. Pass a path or an edited result.fills."
        )
    for name in ("row", "column", "action" if "action" in columns else "value"):
        if name not in columns:
            raise Error(f'`decisions` has no column "{name}". Pass an edited result.fills.')
    for values in zip(*columns.values(), strict=True):
        yield dict(zip(columns, map(_convert_null, values), strict=True))


def _format_datetime(value: datetime, data_type: Any) -> str:
    time_zone = getattr(data_type, "tz", None)
    if time_zone is None:
        is_date = value.tzinfo is None and value.time() == time()
        return value.date().isoformat() if is_date else value.isoformat(" ")
    if value.tzinfo is None:
        value = pc.assume_timezone(pa.scalar(value), time_zone).as_py()
    value = value.astimezone(UTC).replace(tzinfo=None)  # The core reads such a column in UTC.
    text = value.isoformat(" ")
    return text + "Z" if "." in text else text


def _format_value(value: Any, data_type: Any = None) -> str:
    """`value` as the core reads it in a column of the Arrow type `data_type`, if that is known."""
    if getattr(data_type, "extension_name", None) == "pandas.period":
        return str(sys.modules["pandas"].Period(value, data_type.freq).ordinal)
    if "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].generic):
        value = float(str(value)) if value.dtype.kind == "f" else pa.scalar(value).as_py()
    match value:
        case bool():
            return str(value).lower()
        case float():
            return repr(value).removesuffix(".0")
        case Decimal():
            return f"{value:f}"
        case datetime():
            return _format_datetime(value, data_type)
        case timedelta():
            seconds = Decimal(value // timedelta(microseconds=1)).scaleb(-6)
            seconds += Decimal(getattr(value, "nanoseconds", 0)).scaleb(-9)
            return f"{seconds.normalize():f} s"
    return str(value)


def _is_same_value(value: Any, proposed: Any) -> bool:
    """Compares across types, because an edit can cast the whole `value` column."""
    if value is None or proposed is None:
        return value is proposed
    texts = _format_value(value), _format_value(proposed)
    if not (isinstance(value, str) and isinstance(proposed, str)):
        with suppress(InvalidOperation):
            return Decimal(texts[0]) == Decimal(texts[1])
    return texts[0] == texts[1]


def _infer_decision(record: dict[str, Any]) -> tuple[str, Any] | None:
    """The action and the value that a row of the frame implies. None if it is untouched."""
    action, value, proposed = record.get("action"), record.get("value"), record.get("proposed")
    # The text, unlike the typed value, is exactly what the run wrote.
    proposed_text = proposed if record.get("text") is None else record["text"]
    is_edited = "value" in record and not ("proposed" in record and _is_same_value(value, proposed))
    if action is None:
        if is_edited:
            return "reject" if value is None else "replace", value
        # The fills of a reviewed run repeat its decisions, so that a second review adds to them.
        if record.get("source") == "reviewer":
            is_accepted = "accepted" in (record.get("evidence") or "")
            return "accept" if is_accepted else "replace", proposed_text
        return ("reject", None) if "reviewer" in (record.get("reason") or "") else None
    if action == "accept":
        if is_edited and value is None and proposed is not None:
            raise ValueError("the action is accept, but the value was set to null. Use reject.")
        if is_edited:
            return "replace" if "proposed" in record else "accept", value
        return "accept", record.get("best_guess") if proposed_text is None else proposed_text
    if action in ("reject", "replace"):
        return action, value if is_edited else proposed_text
    raise ValueError(f"there is no action {action!r}. Use accept, reject or replace.")


def _parse_row_number(value: Any) -> int:
    if not re.fullmatch(r"\d{1,18}", text := _format_value(value)):
        raise ValueError(f"row is {value!r}. It must be a position, from 0.")
    return int(text)


class FrameDecisions:
    """The decisions in an edited `Result.fills`. `core_decisions` has them for the core."""

    def __init__(self, frame: Any, adapter: ArrowTable | None) -> None:
        """`adapter` is the table that they are for, or None for a file."""
        types = {} if adapter is None else {f.name.strip(): f.type for f in adapter.arrow.schema}
        self.core_decisions: list[Any] = []
        self.untouched_rows: list[tuple[int, int, str]] = []  # Frame index, row number and hash.
        for index, record in enumerate(_iterate_records(frame)):
            column, row_hash = str(record["column"]), str(record.get("row_hash") or "")
            try:
                row, decision = _parse_row_number(record["row"]), _infer_decision(record)
                if decision is None:
                    if row_hash:
                        self.untouched_rows.append((index, row, row_hash))
                    continue
                action, value = decision
                is_text = value is None or value is record.get("text")
                is_text = is_text or value is record.get("best_guess")
                text = _format_value(value, None if is_text else types.get(column))
            except ValueError as error:
                raise Error(f"`decisions`, row {index}: {error}") from None
            is_number = isinstance(value, float | Decimal)
            if adapter is None and is_number and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text):
                text += "0"  # A file with decimal commas would read 1.234 as 1234.
            self.core_decisions.append(
                core.Decision(
                    row,
                    column,
                    core.Action[action],
                    None if value is None else text,
                    row_hash,
                    f"row {index}",
                )
            )

    def check_untouched_rows(self, row_hashes: Mapping[int, str], has_all_columns: bool) -> None:
        """Raises Error if a row without a decision has changed. The core checks the other rows.

        `row_hashes` has the table's rows with a missing cell in a column that this run fills.
        """
        for index, row, row_hash in self.untouched_rows:
            if row_hashes.get(row, None if has_all_columns else row_hash) != row_hash:
                raise Error(
                    f"`decisions`, row {index}: row {row} has changed since it was reviewed. "
                    "Use the table and the options that gave these fills, or review new fills."
                )
