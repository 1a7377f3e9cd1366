"""fill, profile, evaluate and Model."""

import json
import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

from ._calls import Progress, UsageError, core, run_with_progress, translate_errors
from ._options import Options, Path, check_location, convert_options
from ._results import (
    DatabaseChange,
    Profile,
    Result,
    SamplerSummary,
    WriteOutput,
    convert_profile,
    convert_summary,
    copy_struct,
)
from ._unattended import Checks, override_checks, record_status

if TYPE_CHECKING:
    from ._decisions import FrameDecisions


LEARNED_METHODS = ("median", "mode")  # A column's plain methods that compute their value at fit.


def _is_path_list(table: Any) -> bool:
    return (
        isinstance(table, list | tuple)
        and len(table) > 0
        and all(isinstance(item, str | os.PathLike) for item in table)
    )


class _Job:
    """A table and options, as the core takes them."""

    def __init__(self, table: Any, options: Options, trains: bool = True) -> None:
        self.monitor = core.ProgressMonitor()
        self.is_fast = False  # Too short to need progress or Ctrl-C handling.
        self.options = convert_options(options)
        self.progress: Progress = options.get("progress")
        if self.progress is None and self.options.command.quiet:
            self.progress = False
        self.table = None
        if isinstance(table, str | os.PathLike):
            check_location(table)
            self.input = core.Input(os.fspath(table))
            return
        if _is_path_list(table):
            for path in table:
                check_location(path)
            self.input = core.Input([os.fspath(path) for path in table])
            return
        from ._tables import adapt_table

        self.table = adapt_table(table)
        self.input = core.Input.from_stream(self.table.arrow.__arrow_c_stream__())
        is_slow = trains or self.options.fill.adds_columns()
        self.is_fast = not is_slow and self.table.arrow.num_rows <= 100

    def call_core(self, function: Any, *arguments: Any) -> Any:
        if not self.is_fast:
            return run_with_progress(lambda: function(*arguments), self.monitor, self.progress)
        with translate_errors():
            return function(*arguments)

    def call_with_options(self, function: Any, *arguments: Any) -> Any:
        fill_options = self.monitor.attach_callback(self.options.fill)
        return self.call_core(function, *arguments, self.options.table, fill_options)

    def convert_table(self, table: Any) -> Any:
        return table if self.table is None else self.table.convert_table(table)

    def override_output(self, **settings: Any) -> None:
        """Sets each field of the output options whose value in `settings` is not None."""
        for name, value in settings.items():
            if value is not None:
                value = os.fspath(value) if isinstance(value, os.PathLike) else value
                setattr(self.options.output, name, value)

    def add_index_columns(self) -> list[str]:
        """Makes a pandas index with names into columns, for a file. Returns the columns' names."""
        from ._tables import adapt_table

        assert self.table is not None
        frame = self.table.original
        if all(name is None for name in getattr(getattr(frame, "index", None), "names", ())):
            return []
        table: Any = adapt_table(frame.reset_index())
        table.row_labels = frame.index
        self.table, self.input = table, core.Input.from_stream(table.arrow.__arrow_c_stream__())
        return [name.strip() for name in table.arrow.column_names[: frame.index.nlevels]]

    def set_decisions(self, decisions: Any) -> FrameDecisions | None:
        """Adds a path or a frame to the options. Returns the parsed frame, if it is one."""
        if decisions is None:
            return None
        if isinstance(decisions, str | os.PathLike):
            os.stat(decisions)
            self.options.fill.decisions = os.fspath(decisions)
            return None
        from ._decisions import FrameDecisions

        if self.options.fill.imputations:
            raise UsageError(
                "`decisions` is for a single fill, and not for `imputations`. Drop one."
            )
        frame_decisions = FrameDecisions(decisions, self.table)
        self.options.fill.decisions = ""
        self.options.fill.decision_list = frame_decisions.core_decisions
        return frame_decisions

    def write(
        self, filling: Any, output_options: Any, with_table: bool, with_evidence: bool
    ) -> WriteOutput:
        summary, stream, lines, row_hashes = self.call_core(
            filling.write, output_options, with_table, with_evidence
        )
        table = None
        if stream is not None:
            import pyarrow as pa

            from ._tables import Stream, infer_added_types

            table = pa.RecordBatchReader.from_stream(Stream(stream)).read_all()
            if self.table is not None:
                typed_names = [column.name for column in summary.columns if column.kind != "empty"]
                table = infer_added_types(table, self.table.arrow.column_names + typed_names)
        return WriteOutput(summary, table, lines.splitlines(), row_hashes)

    def fill(self, model: list[Any], decisions: Any = None) -> Result:
        def write(
            with_table: bool = False, with_evidence: bool = False, **settings: Any
        ) -> WriteOutput:
            output_options = core.OutputOptions()
            for name, value in settings.items():
                setattr(output_options, name, value)
            return self.write(filling, output_options, with_table, with_evidence)

        has_output_path = bool(self.options.output.path)
        if has_output_path and self.table is not None:
            self.table.check_writable()
            # The index is no input, so a review holds with and without an output file. A model
            # already passes through the columns that it does not know.
            if (index_names := self.add_index_columns()) and not model:
                self.options.table.ignore = [*self.options.table.ignore, *index_names]
        frame_decisions = self.set_decisions(decisions)
        filling = self.call_with_options(core.Filling, *model, self.input)
        if frame_decisions and frame_decisions.untouched_rows and not self.options.fill.llm.dry_run:
            evidence = write(with_evidence=True)  # Before any file is written.
            rows = (json.loads(line)["row"] for line in evidence.evidence_lines)
            frame_decisions.check_untouched_rows(
                dict(zip(rows, evidence.row_hashes, strict=True)), not self.options.fill.columns
            )
        output = self.write(filling, self.options.output, not has_output_path, False)
        summary, table, imputations = output.summary, output.table, None
        _warn_of_failure(summary.llm)
        if table is not None and summary.sampler is not None:
            from ._tables import restore_long_table

            table, imputations = restore_long_table(table, summary.sampler.imputations, self.table)
        elif table is not None and self.table is not None:
            table = self.table.restore_container(self.table.restore_table(table))
        return Result(
            table, convert_summary(summary), imputations, _adapter=self.table, _write=write
        )


def _warn_of_failure(llm: Any) -> None:
    if llm is not None and llm.failure:
        message = "the LLM failed, and the run went on without it: " + llm.failure
        warnings.warn(message, RuntimeWarning, stacklevel=4)


def _warn_of_nonconvergence(sampler: SamplerSummary | None) -> None:
    if sampler is not None and not sampler.converged:
        warnings.warn(
            f"the sampler did not converge in {sampler.sweeps} sweeps: the largest R-hat is "
            f"{sampler.r_hat:.2f}. Pooled intervals may be too narrow. Check the report's traces.",
            RuntimeWarning,
            skip_file_prefixes=(os.path.dirname(__file__) + os.sep,),
        )


def warn_of_drift(column_names: Sequence[str], fill_all: bool) -> None:
    """Warns at the first caller outside this package, unless `column_names` is empty."""
    if not column_names:
        return
    consequence = (
        "The fills there are unreliable. Fit the model again."
        if fill_all
        else "Their missing cells stay empty. Fit the model again, or add `fill_all=True`."
    )
    warnings.warn(
        f"the columns {list(column_names)} have drifted: the model is clearly worse on this "
        f"table's observed cells than it expects. {consequence}",
        RuntimeWarning,
        skip_file_prefixes=(os.path.dirname(__file__) + os.sep,),
    )


def _create_batch_job(batch: Any, options: Options, trains: bool) -> _Job:
    """A job without the outputs, checks and decisions of `config`, which are for a whole table."""
    job = _Job(batch, options, trains)
    job.options.output = core.OutputOptions()
    job.options.fill.decisions = ""
    job.options.fill.imputations = options.get("imputations") or 0
    return job


def fill_batch(batch: Any, options: Options) -> Any:
    """The table of fill, for one part of a distributed table."""
    return _create_batch_job(batch, options, trains=True).fill([]).table


def apply_to_batch(model: Model, batch: Any, drifted_columns: list[str], options: Options) -> Any:
    """The table of model.apply, with `drifted_columns` in place of a drift test on `batch`.

    It asks no LLM. A median or a mode is the model's, and never that of `batch`.
    """
    job = _create_batch_job(batch, options, trains=False)
    fill_options = job.options.fill
    fill_options.drifted_columns = drifted_columns
    fill_options.llm = core.LlmOptions()
    fill_options.column_options = [
        entry for entry in fill_options.column_options if entry.method not in LEARNED_METHODS
    ]
    return job.fill([model._core_model]).table


def fill(
    data: Any,
    /,
    *,
    output: Path | None = None,
    report: Path | None = None,
    mark_filled: bool | None = None,
    decisions: Any = None,
    summary: Path | None = None,
    checks: Checks | None = None,
    **options: Unpack[Options],
) -> Result:
    """Fills the missing cells for which the table's observed cells support a value.

    `data` is a pandas, Polars or pyarrow table, a Series, a NumPy array, the path of a file or
    directory, a list of paths, or a database with `table`. It is never changed. With `output`, the
    filled table goes to that file, directory or database, and not into the result.
    `report` is an HTML page for reviewing the fills. `mark_filled` adds a true/false column beside
    each column with missing cells. `decisions` is the path of a report's decisions, or an edited
    `Result.fills` of this table. With `imputations=M`, the result has M randomly completed tables
    in `imputations`, and the long table in `table`. `summary` is a JSON file for programs. A run
    that fails one of `checks` writes only that file, and raises CheckError. See Options for the
    other keywords.
    """
    paths = {"path": output, "report": report, "summary": summary}
    with record_status(data, options, paths):
        job = _Job(data, options)
        job.override_output(**paths, mark_filled=mark_filled)
        override_checks(job.options.output.checks, checks)
        result = job.fill([], decisions)
    _warn_of_nonconvergence(result.summary.sampler)
    return result


def profile(
    data: Any, /, *, write_config: Path | None = None, **options: Unpack[Options]
) -> Profile:
    """A table's types, missing cells and dependencies, and what fill would do with it.

    `write_config` is a TOML file that gets the diagnosis as comments, to edit and pass as `config`.
    """
    job = _Job(data, options)
    config_path = os.fspath(write_config or job.options.command.write_config)
    core_profile = job.call_with_options(core.profile, job.input, config_path)
    _warn_of_failure(core_profile.fillable.llm)
    return convert_profile(core_profile)


def evaluate(
    data: Any,
    /,
    *,
    mechanism: Literal["mcar", "mar", "mnar"] | None = None,
    rates: Sequence[float] = (),
    repeats: int | None = None,
    report: Path | None = None,
    **options: Unpack[Options],
) -> Any:
    """Masks observed cells, fills them, and returns a frame of scores by rate, column and source.

    Cells are masked at random, by another column's value, or by their own. The defaults are mcar, a
    rate of 0.2 and one repeat. `report` is an HTML page that plots accuracy against the rate.
    """
    import pyarrow as pa

    if mechanism is not None and mechanism not in core.Mechanism.__members__:
        raise ValueError(f"mechanism is mcar, mar or mnar, not {mechanism!r}.")
    job = _Job(data, options)
    evaluate_options = job.options.command.evaluation
    if mechanism is not None:
        evaluate_options.mechanism = core.Mechanism[mechanism]
    if repeats is not None:
        evaluate_options.repeats = repeats
    evaluate_options.rates = list(rates) or evaluate_options.rates
    evaluate_options.report = os.fspath(report or job.options.output.report)
    evaluation = job.call_with_options(core.evaluate, job.input, evaluate_options)
    _warn_of_failure(evaluation.llm)
    return job.convert_table(pa.Table.from_pylist(json.loads(core.to_json(evaluation))))


def undo(database: Path, /, *, table: str = "") -> DatabaseChange:
    """Restores the cells that the last run wrote to `table`, except those that have changed since.

    `database` is a SQLite file or a postgresql:// URL. `table` may be empty if it has only one.
    """
    with translate_errors():
        return copy_struct(DatabaseChange, core.undo(os.fspath(database), table))


class Model:
    """A model trained on one table, to fill others. Create it with fit or load. It pickles."""

    def __init__(self, core_model: Any) -> None:
        self._core_model = core_model

    @classmethod
    def fit(cls, data: Any, /, **options: Unpack[Options]) -> Self:
        """Trains on every column, or those in `columns`, whether or not they have missing cells.

        Rows count as independent unless `order_by` or `group_by` is given.
        """
        job = _Job(data, options)
        core_model = job.call_with_options(core.Model.fit, job.input)
        _warn_of_failure(core_model.summary().llm)
        return cls(core_model)

    def apply(
        self,
        data: Any,
        /,
        *,
        output: Path | None = None,
        report: Path | None = None,
        mark_filled: bool | None = None,
        decisions: Any = None,
        summary: Path | None = None,
        checks: Checks | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """As fill, for a table with the model's columns in any order. It does no training.

        A column that has drifted is in `summary.drifted_columns`, and only exact rules that still
        hold fill it. With `fill_all` it is filled regardless, with a RuntimeWarning.
        """
        paths = {"path": output, "report": report, "summary": summary}
        with record_status(data, options, paths):
            job = _Job(data, options, trains=False)
            job.override_output(**paths, mark_filled=mark_filled)
            override_checks(job.options.output.checks, checks)
            result = job.fill([self._core_model], decisions)
        _warn_of_nonconvergence(result.summary.sampler)
        if job.options.fill.fill_all:
            filled_names = {name for name, c in result.summary.columns.items() if c.filled}
            drifted_names = [n for n in result.summary.drifted_columns if n in filled_names]
            warn_of_drift(drifted_names, fill_all=True)
        return result

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads a file from save, or from the command cellfill fit."""
        os.stat(path)
        with translate_errors():
            return cls(core.Model.load(os.fspath(path)))

    def save(self, path: Path) -> None:
        """Writes a file that later versions open too."""
        with translate_errors():
            self._core_model.save(os.fspath(path))

    @property
    def inputs(self) -> list[str]:
        """The columns that it expects."""
        return list(self._core_model.summary().inputs)

    @property
    def stored(self) -> list[str]:
        """The columns whose values it stores."""
        return list(self._core_model.summary().stored)

    def __repr__(self) -> str:
        return str(core.to_text(self._core_model.summary())).rstrip()

    def __getstate__(self) -> bytes:
        return bytes(self._core_model.to_bytes())

    def __setstate__(self, state: bytes) -> None:
        with translate_errors():
            self._core_model = core.Model.from_bytes(state)
