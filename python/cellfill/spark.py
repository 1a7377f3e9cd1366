"""cellfill on PySpark. Spark schedules and retries the tasks; each runs the C++ core.

The executors need the cellfill package, and for a lake a file system that they share.
Only DataFrame calls are used, because a Spark Connect session has no SparkContext.
"""

import functools
import math
import os
import pathlib
import pickle
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Unpack

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_schema
from pyspark.sql.types import (
    ArrayType,
    CalendarIntervalType,
    CharType,
    DataType,
    MapType,
    NullType,
    StringType,
    StructField,
    StructType,
    VarcharType,
    YearMonthIntervalType,
)

from ._calls import UsageError
from ._filling import LEARNED_METHODS, Model, apply_to_batch, fill_batch, warn_of_drift
from ._lake import Lake
from ._options import Names, Options, Path, Tolerances, convert_options, list_strings
from ._tables import LONG_TABLE_KEYS

__all__ = ["build_lake", "fill", "fit", "look_up"]

_DRIFT_SAMPLE_ROW_COUNT = 5000  # The drift test scores up to 300 observed cells of each column.
# The names of the long table's keys within a job, because Spark parses a dot in a column name.
_SPARK_KEYS = ["__cellfill_imp", "__cellfill_id"]


def fit(frame: DataFrame, *, rows: int = 100_000, **options: Unpack[Options]) -> Model:
    """Trains on the driver, on a sample of about `rows` rows: whole series with `group_by`."""
    frame = frame.drop(*list_strings(options.pop("ignore", [])))
    fill_options = convert_options(options | {"lake": None}).fill
    sample, _ = _collect_sample(frame, rows, fill_options.seed, fill_options.group_by)
    return Model.fit(sample, **options)


def fill(
    frame: DataFrame,
    model: Model | None = None,
    *,
    fill_all: bool | None = None,
    exact_only: bool | None = None,
    config: Path | None = None,
    min_confidence: float | None = None,
    tolerance: Tolerances | None = None,
    imputations: int | None = None,
    seed: int | None = None,
) -> DataFrame:
    """The frame with its missing cells filled, as by model.apply. Without a model, it fits one.

    A given model is tested for drift at once, on one sample of the frame, and every batch uses that
    result. A RuntimeWarning names the drifted columns. They are filled only with `fill_all`.

    With `imputations`, it returns the long table, in no particular order. `.id` identifies a row
    across the imputations, but is not consecutive. Every task uses the same parameter draws.

    `config` is read on the driver, and the keywords override it. Its outputs are not written,
    and its checks are not evaluated.
    """
    options: Any = {
        "fill_all": fill_all,
        "exact_only": exact_only,
        "min_confidence": min_confidence,
        "tolerance": tolerance,
        "imputations": imputations,
        "seed": seed,
        "config": config,
    }
    fill_options = convert_options(options).fill
    _check_config(fill_options, has_model=model is not None)
    imputations = fill_options.imputations
    drifted_columns = [] if model is None else _find_drifted_columns(frame, model)
    warn_of_drift(drifted_columns, fill_options.fill_all)
    if model is None:
        model = fit(
            frame, **{n: options[n] for n in ("exact_only", "imputations", "seed", "config")}
        )
    options |= {"imputations": imputations, **_get_task_options(frame)}
    config_bytes = None if config is None else pathlib.Path(config).read_bytes()
    empty_table = to_arrow_schema(_get_transfer_type(frame.schema), timezone="UTC").empty_table()
    output_schema = apply_to_batch(model, empty_table, [], options).schema
    output_names = output_schema.names[len(LONG_TABLE_KEYS) if imputations else 0 :]
    frame = _add_missing_columns(frame, output_names)  # The model may add columns.
    untyped_names = [field.name for field in frame.schema if field.dataType == NullType()]
    frame = _set_columns(
        frame,
        {
            name: functions.lit(None).cast(from_arrow_type(output_schema.field(name).type))
            for name in untyped_names
        },
    )
    model_bytes = pickle.dumps(model)  # Sent in the closure, which PySpark broadcasts if large.

    def apply_model(batch: Any) -> Any:
        with _copy_config(config_bytes, options) as task_options:
            task_model = _unpickle_model(model_bytes)
            return apply_to_batch(task_model, batch, drifted_columns, task_options)

    def fill_part(part: Any) -> Any:
        if not imputations:
            return apply_model(part)
        row_ids = part[_SPARK_KEYS[1]]
        long_table = apply_model(part.drop_columns(_SPARK_KEYS))
        long_table = long_table.set_column(1, ".id", row_ids.take(pc.subtract(long_table[1], 1)))
        return long_table.rename_columns(part.schema.names)

    def fill_batches(batches: Iterator[Any]) -> Iterator[Any]:
        return map(fill_part, batches)

    if imputations:
        frame = frame.select(
            functions.lit(0).cast("long").alias(_SPARK_KEYS[0]),
            (functions.monotonically_increasing_id() + 1).alias(_SPARK_KEYS[1]),
            "*",
        )
        # A missing-value token becomes null, even in a column that had none.
        frame = _set_columns(
            frame,
            {
                field.name: functions.when(frame[_SPARK_KEYS[1]] > 0, column)
                for field, column in zip(
                    frame.schema, _get_columns(frame, frame.columns), strict=True
                )
                if not field.nullable and isinstance(field.dataType, StringType)
            },
        )
    if group_by := model._core_model.get_group_by():
        transferred = _cast_for_arrow(frame)
        series = transferred.groupBy(*_get_columns(transferred, group_by))
        filled = _cast_columns(series.applyInArrow(fill_part, transferred.schema), frame.schema)
    else:
        filled = _map_batches(frame, fill_batches)
    if imputations:
        return filled.withColumnsRenamed(dict(zip(_SPARK_KEYS, LONG_TABLE_KEYS, strict=True)))
    return filled


def look_up(frame: DataFrame, path: Path, names: Names, /, **options: Unpack[Options]) -> DataFrame:
    """Fills the named columns from the lake at `path`, or adds them as text.

    Each partition searches all the shards for its own rows, and validates the matches on its
    observed cells. A model, in contrast, stores only the tables that matched its sample.
    """
    frame = _add_missing_columns(frame, list_strings(names))
    task_options: Options = {"sources": "lookup", "lake": os.path.abspath(path), "columns": names}
    task_options.update(_get_task_options(frame))
    task_options.update(options)
    if config := options.get("config"):
        _check_config(convert_options({"config": config}).fill, has_model=True)
        task_options["config"] = os.path.abspath(config)  # It may name files beside itself.

    def look_up_partition(batches: Iterator[Any]) -> Iterator[Any]:
        if batch_list := list(batches):
            yield from fill_batch(pa.Table.from_batches(batch_list), task_options).to_batches()

    return _map_batches(frame, look_up_partition)


def build_lake(
    spark: SparkSession,
    sources: Path | Sequence[Path],
    path: Path,
    *,
    tasks: int | None = None,
    encoding: str = "",
) -> Lake:
    """As Lake.build. Each task indexes some of the files into shards of its own."""
    files = [
        file
        for source in list_strings(sources)
        for file in _list_files(pathlib.Path(source).absolute())
    ]
    gigabytes = sum(map(os.path.getsize, files)) >> 30
    task_count = tasks or max(_count_default_partitions(spark, len(files)), gigabytes, 1)
    with tempfile.TemporaryDirectory(
        prefix=".cellfill-", dir=pathlib.Path(path).absolute().parent
    ) as work_directory:

        def index_partition(batches: Iterator[Any]) -> Iterator[Any]:
            if partition_files := [files[i] for batch in batches for i in batch[0].to_pylist()]:
                # Each attempt has its own directory, so a failed one cannot block its retry.
                name = str(uuid.uuid4())
                directory = f"{work_directory}/{name}"
                Lake.build(partition_files, directory, threads=1, progress=False, encoding=encoding)
                yield pa.record_batch({"name": [name]})

        file_indices = spark.range(0, len(files), numPartitions=task_count)
        rows = file_indices.mapInArrow(index_partition, "name string").collect()
        return Lake.build([f"{work_directory}/{name}" for (name,) in rows], path, progress=False)


def _count_default_partitions(spark: SparkSession, row_count: int) -> int:
    """The cluster's default parallelism, or `row_count` if that is less."""
    return int(spark.range(row_count).select(functions.spark_partition_id()).distinct().count())


def _check_config(fill_options: Any, has_model: bool) -> None:
    """Refuses the settings of a configuration file whose result would depend on the partitions."""
    if fill_options.decisions:
        raise UsageError(
            "`config` has decisions, which name rows by position, and a Spark frame's rows have "
            "none. Remove that key."
        )
    for entry in fill_options.column_options if has_model else ():
        if entry.method in LEARNED_METHODS:
            raise UsageError(
                f'`config` gives column "{entry.name}" the method {entry.method}, which needs the '
                "whole table. Pass that policy to cellfill.spark.fit only: the model keeps it."
            )


@contextmanager
def _copy_config(config_bytes: bytes | None, options: Options) -> Iterator[Options]:
    """Yields `options` with a local copy of the configuration file, which an executor may lack."""
    if config_bytes is None:
        yield options
        return
    with tempfile.TemporaryDirectory() as directory:
        path = pathlib.Path(directory, "config.toml")
        path.write_bytes(config_bytes)
        yield options | {"config": path}


def _get_columns(frame: DataFrame, names: list[str]) -> list[Any]:
    return [frame["`" + name.replace("`", "``") + "`"] for name in names]


def _set_columns(frame: DataFrame, columns: dict[str, Any]) -> DataFrame:
    """As withColumns, which under Spark Connect refuses an empty `columns`."""
    return frame.withColumns(columns) if columns else frame


def _collect_sample(
    frame: DataFrame, row_count: int, seed: int, group_by: list[str]
) -> tuple[Any, bool]:
    """About `row_count` random rows as an Arrow table, and whether they are all the rows."""
    fraction = row_count / max(frame.count(), 1)
    if fraction >= 1:
        sample = frame
    elif group_by:
        # The series in hash order, so that even a few long ones give at least one.
        keys = frame.select(*_get_columns(frame, group_by)).distinct()
        hashes = functions.xxhash64(*_get_columns(keys, group_by), functions.lit(seed))
        chosen_keys = keys.orderBy(hashes).limit(max(1, round(fraction * keys.count())))
        sample = frame.join(chosen_keys, group_by, "left_semi").select(
            *_get_columns(frame, frame.columns)
        )
    else:
        sample = frame.sample(fraction, seed=seed)
    return _cast_for_arrow(sample).toArrow(), fraction >= 1


def _find_drifted_columns(frame: DataFrame, model: Model) -> list[str]:
    group_by = model._core_model.get_group_by()
    sample, is_complete = _collect_sample(frame, _DRIFT_SAMPLE_ROW_COUNT, 0, group_by)
    # Model.apply tests only the columns that have a missing cell, and the rest of the frame may
    # have one in any nullable column. A copy of the first row supplies each that the sample lacks.
    tables = [sample]
    for index, field in enumerate(sample.schema):
        if not is_complete and field.nullable and sample.column(index).null_count == 0:
            tables.append(sample.slice(0, 1).set_column(index, field, pa.nulls(1, field.type)))
    table = pa.concat_tables(tables).combine_chunks()
    return model.apply(table, progress=False).summary.drifted_columns


def _list_files(source: pathlib.Path) -> list[str]:
    if not source.is_dir():
        return [str(source)]
    visible_files = (
        file
        for file in source.rglob("*")
        if not any(part[0] == "." for part in file.relative_to(source).parts)
    )
    return sorted(str(file) for file in visible_files if file.is_file())


def _get_transfer_type(data_type: DataType) -> Any:
    """`data_type` with strings in place of the types that PySpark cannot convert to Arrow."""
    match data_type:
        case YearMonthIntervalType() | CalendarIntervalType() | CharType() | VarcharType():
            return StringType()
        case ArrayType(elementType=element_type):
            return ArrayType(_get_transfer_type(element_type), data_type.containsNull)
        case MapType(keyType=key_type, valueType=value_type):
            key_type, value_type = map(_get_transfer_type, (key_type, value_type))
            return MapType(key_type, value_type, data_type.valueContainsNull)
        case StructType(fields=fields):
            return StructType(
                [
                    StructField(f.name, _get_transfer_type(f.dataType), f.nullable, f.metadata)
                    for f in fields
                ]
            )
    return data_type


def _cast_columns(frame: DataFrame, schema: StructType) -> DataFrame:
    return _set_columns(
        frame,
        {
            target.name: functions.col(f"`{target.name.replace('`', '``')}`").cast(target.dataType)
            for source, target in zip(frame.schema, schema, strict=True)
            if source.dataType != target.dataType
        },
    )


def _cast_for_arrow(frame: DataFrame) -> DataFrame:
    return _cast_columns(frame, _get_transfer_type(frame.schema))


def _map_batches(frame: DataFrame, transform: Callable[[Any], Iterator[Any]]) -> DataFrame:
    """As mapInArrow with the frame's own schema, for every column type."""
    transferred = _cast_for_arrow(frame)
    return _cast_columns(transferred.mapInArrow(transform, transferred.schema), frame.schema)


def _add_missing_columns(frame: DataFrame, names: list[str]) -> DataFrame:
    present = {name.casefold() for name in frame.columns}
    empty = functions.lit(None).cast("string")
    return _set_columns(frame, {name: empty for name in names if name.casefold() not in present})


def _get_task_options(frame: DataFrame) -> Options:
    return {
        "threads": math.ceil(float(frame.sparkSession.conf.get("spark.task.cpus", None) or 1)),
        "progress": False,
    }


@functools.lru_cache(maxsize=1)
def _unpickle_model(model: bytes) -> Any:
    return pickle.loads(model)
