"""What the calls return."""

import html
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from ._calls import UsageError, core
from ._options import Path


def copy_struct[T](data_class: type[T], source: Any, **overrides: Any) -> T:
    """Creates a dataclass from the fields of one of the core's structs."""
    names = [item.name for item in fields(data_class) if item.name not in overrides]  # type: ignore[arg-type]
    return data_class(**{name: getattr(source, name) for name in names}, **overrides)


@dataclass(frozen=True)
class LookupSummary:
    """How the rows of a column's missing cells matched the lake's `table` on `key`.

    For a row's key, the lake has one value (`matched`), none (`absent`) or different ones
    (`ambiguous`). A `blank` row lacks its key.
    """

    table: str
    key: str
    matched: int
    absent: int
    ambiguous: int
    blank: int


@dataclass(frozen=True)
class ColumnSummary:
    """One column's missing cells. `sources` counts the fills, and `reasons` the unfilled cells.

    A column without observed cells is untested, and has no `expected_accuracy`. `expected_error`
    is `typical_error` as a number, in days for a date.
    """

    name: str
    kind: str
    gaps: int
    filled: int
    expected_accuracy: float | None
    typical_error: str
    sources: dict[str, int]
    reasons: dict[str, int]
    lookup: LookupSummary | None = None
    expected_error: float | None = None


@dataclass(frozen=True)
class LlmUse:
    """If `failure` is not empty, the run continued without the LLM."""

    calls: int
    prompt_tokens: int
    reply_tokens: int
    cached: int
    failure: str


@dataclass(frozen=True)
class SamplerSummary:
    """Multiple imputation's convergence check. `r_hat` is the largest of any column."""

    imputations: int
    sweeps: int
    r_hat: float
    converged: bool


@dataclass(frozen=True)
class Drift:
    """A model's accuracy on `tested_count` observed cells of a column that has drifted."""

    column: str
    tested_count: int
    expected_accuracy: float
    accuracy: float


@dataclass(frozen=True)
class CheckResult:
    """The outcome of one check. It passes if `value` is at most `limit`."""

    name: str
    passed: bool
    value: float
    limit: float
    message: str


@dataclass(frozen=True)
class Timings:
    """Wall-clock seconds. `fill_seconds` includes writing."""

    read_seconds: float = 0
    train_seconds: float = 0
    fill_seconds: float = 0


@dataclass(frozen=True)
class DatabaseChange:
    """What one transaction did to a table. Another connection had changed the skipped cells."""

    table: str
    run: int
    written_count: int
    skipped_count: int


@dataclass(frozen=True, repr=False)
class Summary:
    """What was filled, by column. It prints as the command line's summary.

    `drifted_columns` are those on whose observed cells a model is clearly worse than it expects,
    and `drift` has their measurements. `findings` are the `notes` on why cells are missing.
    """

    rows: int
    columns: dict[str, ColumnSummary]
    notes: list[str]
    llm: LlmUse | None
    text: str
    drifted_columns: list[str] = field(default_factory=list)
    sampler: SamplerSummary | None = None
    findings: list[str] = field(default_factory=list)
    drift: list[Drift] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    timings: Timings = field(default_factory=Timings, compare=False)
    database: DatabaseChange | None = None
    _json: str = field(default="", compare=False)

    def to_json(self) -> str:
        """The document that `summary=` writes. docs/unattended.md has its schema."""
        return self._json

    def __repr__(self) -> str:
        return self.text


def _convert_column_summary(column: Any) -> ColumnSummary:
    lookup = column.lookup and copy_struct(LookupSummary, column.lookup)
    return copy_struct(ColumnSummary, column, lookup=lookup)


def convert_summary(summary: Any) -> Summary:
    return Summary(
        summary.rows,
        {column.name: _convert_column_summary(column) for column in summary.columns},
        summary.notes,
        summary.llm and copy_struct(LlmUse, summary.llm),
        core.to_text(summary).rstrip(),
        summary.drifted_columns,
        summary.sampler and copy_struct(SamplerSummary, summary.sampler),
        findings=summary.findings,
        drift=[copy_struct(Drift, drift) for drift in summary.drift],
        checks=[copy_struct(CheckResult, check) for check in summary.checks],
        timings=copy_struct(Timings, summary.timings),
        database=summary.database and copy_struct(DatabaseChange, summary.database),
        _json=core.to_json(summary),
    )


@dataclass(frozen=True)
class ColumnProfile:
    """`dependencies` has, for each column that indicates this one, the patterns of some values."""

    name: str
    kind: str
    distinct: int
    gaps: int
    example: str
    dependencies: dict[str, dict[str, list[str]]]


@dataclass(frozen=True, repr=False)
class Profile:
    """A table's columns, and what fill would do with it."""

    columns: dict[str, ColumnProfile]
    fillable: Summary
    text: str
    _json: str = field(default="", compare=False)

    def to_json(self) -> str:
        """The document that `cellfill profile --json` prints."""
        return self._json

    def __repr__(self) -> str:
        return self.text


def convert_profile(profile: Any) -> Profile:
    columns = {}
    for column in profile.columns:
        dependencies = {
            d.column: {item.value: item.patterns for item in d.values} for d in column.dependencies
        }
        columns[column.name] = copy_struct(ColumnProfile, column, dependencies=dependencies)
    text = core.to_text(profile).rstrip()
    return Profile(columns, convert_summary(profile.fillable), text, core.to_json(profile))


@dataclass(frozen=True)
class WriteOutput:
    """What one write by the core returns. `row_hashes` has an item for each line of evidence."""

    summary: Any
    table: Any
    evidence_lines: list[bytes]
    row_hashes: list[str]


@dataclass(repr=False, eq=False)
class Result:
    """A filled table and the reasons. The evidence is computed on first access."""

    table: Any
    """Of the input's type. For a file it is a pyarrow table, or None if `output` was given.

    A Series that gains columns becomes a frame.

    With `imputations`, it is the long table: `.imp`, `.id`, then the input's columns.
    """
    summary: Summary
    imputations: list[Any] | None = None
    """The completed tables, each of the input's type. None for a single fill, or with `output`."""
    _adapter: Any = field(kw_only=True)
    _write: Callable[..., WriteOutput] | None = field(kw_only=True)

    def _write_evidence(self, **settings: Any) -> WriteOutput:
        if self.summary.sampler is not None:
            raise UsageError("a random draw has no evidence. For evidence, omit `imputations`.")
        assert self._write is not None
        return self._write(with_evidence=True, **settings)

    @cached_property
    def _lines(self) -> list[bytes]:
        return self._write_evidence().evidence_lines

    @cached_property
    def fills(self) -> Any:
        """A frame with a row for each missing cell. In pandas, it has the input's index labels.

        It has the cell's row (a position, from 0) and column, its value, the confidence, a number's
        90% interval from low to high, the source and the evidence. An unfilled cell has no value, a
        reason, and perhaps a best guess, as text. An estimate's confidence is the probability that
        it is within `tolerance` of the true value.

        `value` is as in the filled table, and `text` is its text. In Polars and pyarrow, `value` is
        text too if the columns have no common type. Edit `value`, or add an `action` column, and
        pass the frame as `decisions`. `proposed` and `row_hash` then identify what was reviewed.
        """
        from ._fills import build_fills

        output = self._write_evidence(with_table=True, mark_filled=True)
        self._lines = output.evidence_lines
        records = json.loads(b"[" + b",".join(self._lines) + b"]")
        for record, row_hash in zip(records, output.row_hashes, strict=True):
            record["row_hash"] = row_hash
        return build_fills(records, output.table, self._adapter)

    def explain(self, row: int, column: object) -> str:
        """Explains why one missing cell was or was not filled. `row` is a position, from 0."""
        prefix = b'{"row":%d,' % row
        for line in self._lines:
            if line.startswith(prefix) and json.loads(line)["column"] == str(column).strip():
                return _MultilineText(core.explain(line.decode()).rstrip())
        raise KeyError(f"row {row} had no gap in {column!r}. Rows count from 0.")

    def report(self, path: Path) -> None:
        """Writes a self-contained HTML page: the fills to review, or the draws' diagnostics."""
        if self._write is None:
            raise ValueError("a report cannot be made after unpickling. Write it before.")
        self._write(report=os.fspath(path))

    def __repr__(self) -> str:
        return repr(self.summary)

    def _repr_html_(self) -> str:
        lines = [] if self.summary.sampler else self._lines[:50000]
        filled_records = [
            record for record in map(json.loads, lines) if record["value"] is not None
        ]
        filled_records.sort(key=lambda record: record["confidence"] or 0)
        rows = [["row", "column", "value", "confidence", "evidence"]]
        for record in filled_records[:10]:
            confidence = (
                "" if record["confidence"] is None else f"{min(record['confidence'], 0.99):.0%}"
            )
            if record["tolerance"] is not None:
                unit = " days" if isinstance(record["interval"][0], str) else ""
                confidence += f" within ±{record['tolerance']:g}{unit}"
            evidence = "".join(item["text"] for item in record["evidence"][:1])
            rows.append(
                [str(record["row"]), record["column"], record["value"], confidence, evidence]
            )
        body = "".join(
            "<tr>"
            + "".join(f'<{tag} style="text-align:left">{html.escape(text)}</{tag}>' for text in row)
            for tag, row in zip(["th"] + ["td"] * 10, rows, strict=False)
        )
        table_html = (
            f"<table><caption>Fills to check first</caption>{body}</table>"
            if filled_records
            else ""
        )
        return f'<div class="tex2jax_ignore"><pre>{html.escape(repr(self))}</pre>{table_html}</div>'

    def __getstate__(self) -> dict[str, Any]:
        state = {"table": self.table, "summary": self.summary, "_write": None}
        if self.summary.sampler is not None:
            return state | {"imputations": self.imputations}
        return state | {"fills": self.fills, "_lines": self._lines}


class _MultilineText(str):
    """Shows its lines in a notebook or at a prompt."""

    def __repr__(self) -> str:
        return str(self)
