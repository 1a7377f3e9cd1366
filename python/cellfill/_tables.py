"""Adapters that convert each kind of table to Arrow, and the filled table back to that kind."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from numbers import Real
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ._calls import Error

LONG_TABLE_KEYS = [".imp", ".id"]
_UNNAMED_SERIES = "values"  # The column name of a Series that has no name.
# The methods that return a pending query result as an Arrow stream: DuckDB's, and ADBC's.
_READER_METHODS = ("to_arrow_reader", "fetch_record_batch")


class Stream:
    """Makes a capsule from the core readable by any Arrow library."""

    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.capsule


def is_arrow_source(source: Any) -> bool:
    """Whether `source` exports an Arrow stream. It reads nothing from `source`."""
    return any(hasattr(source, name) for name in ("__arrow_c_stream__", *_READER_METHODS))


def _read_arrow_source(source: Any) -> Any:
    """Reads the stream of `source` once, to its end, into a pyarrow table."""
    if hasattr(source, "__arrow_c_stream__"):
        return pa.table(source)
    read_result = next(getattr(source, name) for name in _READER_METHODS if hasattr(source, name))
    # After a row-wise fetch, an ADBC cursor's stream lacks the whole batch that it has buffered.
    if getattr(source, "rownumber", None) or (reader := read_result()) is None:
        raise Error(
            f"rows of this {type(source).__name__}'s result were already fetched. Execute the "
            "query again, and pass the result before any fetch."
        )
    return pa.table(reader)


def _deduplicate_names(labels: Iterable[object]) -> list[str]:
    names: dict[str, None] = {}
    copy_counts: Counter[str] = Counter()
    for label in map(str, labels):
        name = label
        while name in names:
            copy_counts[label] += 1
            name = f"{label} ({copy_counts[label] + 1})"
        names[name] = None
    return list(names)


def _convert_to_array(values: Any) -> Any:
    """Converts a pandas or NumPy column. Values without an Arrow type become their text."""
    try:
        array = pa.array(values, from_pandas=True)
        if pa.types.is_dictionary(array.type):  # 32-bit indices leave room for new categories.
            pc.not_equal(array.dictionary, array.dictionary)  # Raises for intervals and periods.
            array = array.cast(pa.dictionary(pa.int32(), array.type.value_type, array.type.ordered))
    except pa.ArrowException, TypeError, OverflowError:
        pandas = sys.modules.get("pandas")
        is_null = pandas.isna if pandas else lambda value: value is None or value != value
        array = pa.array(
            [None if is_null(value) is True else str(value) for value in values], pa.string()
        )
    # The type of an all-null column is often only a default.
    return pa.nulls(len(array)) if array.null_count == len(array) else array


def _restore_objects(original_values: Iterable[object], fills: Any) -> list[Any]:
    """Converts `fills` to objects. A text that stood for an original value becomes that value."""
    if not pa.types.is_string(fills.type):
        return list(fills.to_pylist())
    by_text = {str(v): v for v in original_values if v is not None and str(v) != "nan"}
    is_numeric = 2 * sum(isinstance(value, Real) for value in by_text.values()) > len(by_text)

    def restore_object(text: str) -> object:
        for number_type in (int, float) * (is_numeric and text not in by_text):
            with suppress(ValueError):
                return number_type(text)
        return by_text.get(text, text)

    return list(map(restore_object, fills.to_pylist()))


def infer_added_types(filled: Any, typed_names: Iterable[str]) -> Any:
    """Casts each string column not in `typed_names` to a number, if that preserves every text.

    The core cannot type a column that an LLM adds, because its values are unknown in advance.
    """
    existing_names = set(typed_names)
    for index, (name, column) in enumerate(zip(filled.column_names, filled.columns, strict=True)):
        if name in existing_names or not pa.types.is_string(column.type):
            continue
        for number_type in (pa.float64(), pa.int64()) if column.null_count < len(column) else ():
            with suppress(pa.ArrowInvalid):
                if (numbers := column.cast(number_type)).cast(pa.string()) == column:
                    filled = filled.set_column(index, name, numbers)
    return filled


def _decode_column(column: Any) -> Any:
    """The column's values without an extension type or dictionary encoding."""
    if isinstance(column.type, pa.BaseExtensionType):
        return pa.chunked_array([column.combine_chunks().storage])
    if pa.types.is_dictionary(column.type):
        chunks = [_widen_column(chunk.dictionary).take(chunk.indices) for chunk in column.chunks]
        return pa.chunked_array(chunks) if chunks else column
    return column


def _widen_column(column: Any) -> Any:
    """Casts, without loss, the types that lack comparison or selection kernels."""
    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    if pa.types.is_string_view(column.type):
        return column.cast(pa.large_string())
    if pa.types.is_decimal(column.type) and column.type.bit_width < 128:
        return column.cast(pa.decimal128(column.type.precision, column.type.scale))
    return column


def filter_values(column: Any, mask: Any) -> Any:
    """The column's plain values in the rows where `mask` is true."""
    column = _widen_column(_decode_column(column))
    return column.filter(mask)


def _find_changed_rows(before: Any, after: Any) -> Any:
    before, after = (_widen_column(_decode_column(column)) for column in (before, after))
    if pa.types.is_nested(after.type) or pa.types.is_binary_view(after.type):
        return []  # These types are never filled.
    is_changed = after.is_valid()
    if before.null_count < len(before):
        is_changed = pc.coalesce(pc.not_equal(before, after), is_changed)
    return pc.indices_nonzero(is_changed).to_numpy().astype("int64")


class ArrowTable:
    """A table, as `arrow`. `restore_table` converts the filled table to the original's kind."""

    def __init__(self, original: Any) -> None:
        table = _read_arrow_source(original)
        self.original = original if isinstance(original, pa.RecordBatch) else table
        self.run_end_types = {
            field.name: field.type
            for field in table.schema
            if pa.types.is_run_end_encoded(field.type)
        }
        self.arrow = self._transform_run_end_columns(table, lambda c, _: pc.run_end_decode(c))

    def _transform_run_end_columns(self, table: Any, transform: Any) -> Any:
        if not self.run_end_types:
            return table
        columns = [
            transform(column, self.run_end_types[name]) if name in self.run_end_types else column
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
        fields = [f.with_type(c.type) for f, c in zip(table.schema, columns, strict=True)]
        return pa.table(columns, schema=pa.schema(fields, table.schema.metadata))

    def check_writable(self) -> None:
        """Raises Error if `arrow` lacks values that an output file would need."""

    def restore_table(self, filled: Any) -> Any:
        filled = self._transform_run_end_columns(
            filled, lambda column, original: pc.run_end_encode(column, original.run_end_type)
        )
        if isinstance(self.original, pa.RecordBatch):
            return pa.record_batch(
                [column.combine_chunks() for column in filled.columns], schema=filled.schema
            )
        return filled

    def restore_container(self, frame: Any) -> Any:
        """Converts a frame from `restore_table` to a Series, if the input was one."""
        return frame

    def stack_tables(self, tables: list[Any], long_table: Any) -> Any:
        """`long_table` in the original's kind. `tables` are its restored parts, without keys."""
        return self.restore_table(long_table)

    def convert_table(self, table: Any) -> Any:
        """Converts another pyarrow table, such as the evidence, to the original's library."""
        return table

    def iterate_changes(self, filled: Any) -> Iterator[tuple[int, Any, Any]]:
        """Yields the index, the changed rows and the new values of each column with a fill."""
        filled_columns = dict(zip(filled.column_names, filled.columns, strict=True))
        for index, (name, before) in enumerate(
            zip(self.arrow.column_names, self.arrow.columns, strict=True)
        ):
            after = filled_columns[name]
            if not after.equals(before) and len(rows := _find_changed_rows(before, after)):
                yield index, rows, _widen_column(after).take(rows)

    def iterate_nulled_tokens(self, filled: Any) -> Iterator[tuple[int, Any]]:
        """Yields the index and a row mask of each column whose missing-value tokens became null."""
        filled_columns = dict(zip(filled.column_names, filled.columns, strict=True))
        for index, (name, before) in enumerate(
            zip(self.arrow.column_names, self.arrow.columns, strict=True)
        ):
            if (after := filled_columns[name]).null_count and before.null_count < len(before):
                is_nulled = pc.and_(after.is_null(), before.is_valid()).to_numpy()
                if is_nulled.any():
                    yield index, is_nulled


class PolarsTable(ArrowTable):
    def __init__(self, original: Any) -> None:
        polars = sys.modules["polars"]
        is_lazy = isinstance(original, polars.LazyFrame)
        self.series_name = original.name if isinstance(original, polars.Series) else None
        if self.series_name is not None:
            original = original.to_frame(self.series_name or _UNNAMED_SERIES)
        self.original = original.collect() if is_lazy else original
        self.wide_integer_types = (polars.Int128, polars.UInt128)
        self.opaque_names: set[str] = set()  # Of the columns that Arrow cannot represent.
        columns = [self._convert_series(series) for series in self.original]
        self.arrow = pa.table(columns, self.original.columns)

    def _convert_series(self, series: Any) -> Any:
        if series.dtype in self.wide_integer_types:
            return pa.chunked_array(series.cast(str)).cast(pa.decimal256(39, 0))
        if series.dtype != sys.modules["polars"].Object:
            with suppress(pa.ArrowInvalid):  # For a nested 128-bit integer.
                return pa.chunked_array(series)
        self.opaque_names.add(series.name)
        return pa.nulls(len(series), pa.binary())  # The core neither reads nor fills binary data.

    def check_writable(self) -> None:
        if self.opaque_names:
            name = min(self.opaque_names)
            raise Error(
                f'column "{name}" has the type {self.original[name].dtype}, which cannot be '
                "written to a file. Cast or drop the column, or omit `output`."
            )

    def restore_table(self, filled: Any) -> Any:
        polars = sys.modules["polars"]
        originals = {series.name: series for series in self.original}
        inputs = dict(zip(self.arrow.column_names, self.arrow.columns, strict=True))

        def restore_series(name: str, column: Any) -> Any:
            original = originals.get(name)
            if original is None:
                return polars.Series(name, column)
            if column.equals(inputs[name]) or original.dtype.is_nested():
                return original
            if original.dtype in self.wide_integer_types:
                column = column.cast(pa.string())
            series = polars.Series(name, column)
            return series if original.dtype == polars.Null else series.cast(original.dtype)

        return polars.DataFrame(
            list(map(restore_series, filled.column_names, filled.columns, strict=True))
        )

    def restore_container(self, frame: Any) -> Any:
        if self.series_name is not None and frame.width == 1:
            return frame.to_series().alias(self.series_name)
        return frame

    def stack_tables(self, tables: list[Any], long_table: Any) -> Any:
        stacked = sys.modules["polars"].concat(tables, how="vertical_relaxed")
        return self.convert_table(long_table.select(LONG_TABLE_KEYS)).hstack(stacked)

    def convert_table(self, table: Any) -> Any:
        return sys.modules["polars"].from_arrow(table)


class PandasTable(ArrowTable):
    def __init__(self, original: Any) -> None:
        self.is_series = original.ndim == 1
        self.is_unnamed_series = self.is_series and original.name is None
        if self.is_series:
            original = original.to_frame(
                _UNNAMED_SERIES if original.name is None else original.name
            )
        self.row_labels = original.index
        self.original = original.copy()  # Arrow shares its memory, and the evidence is read later.
        self.series = [series for _, series in self.original.items()]
        arrays = [_convert_to_array(self._get_dense_values(series)) for series in self.series]
        self.arrow = pa.table(arrays, _deduplicate_names(original.columns))

    @staticmethod
    def _get_dense_values(series: Any) -> Any:
        if isinstance(series.dtype, sys.modules["pandas"].SparseDtype):
            return series.sparse.to_dense()
        return series.values if series.dtype.kind in "fiu" else series  # Arrow reads these faster.

    def restore_table(self, filled: Any) -> Any:
        pandas = sys.modules["pandas"]
        names = self.arrow.column_names
        columns = dict(zip(names, self.series, strict=True))
        for index, rows, values in self.iterate_changes(filled):
            cells = self._apply_fills(self.series[index], rows, values)
            columns[names[index]] = pandas.Series(cells, dtype=cells.dtype)
        for index, is_nulled in self.iterate_nulled_tokens(filled):
            columns[names[index]] = columns[names[index]].mask(is_nulled)
        # One constructor call, because each assignment to a frame is linear in its column count.
        output = pandas.DataFrame(
            {
                name: (
                    columns[name] if name in columns else self._convert_added_column(column)
                ).reset_index(drop=True)
                for name, column in zip(filled.column_names, filled.columns, strict=True)
            },
            index=pandas.RangeIndex(len(self.original)),
        )
        labels = self.original.columns
        if added_names := [name for name in filled.column_names if name not in columns]:
            padding = ("",) * (labels.nlevels - 1)
            added_labels = pandas.Index([(n, *padding) if padding else n for n in added_names])
            indices = {name: index for index, name in enumerate(names + added_names)}
            labels = labels.append(added_labels).set_names(labels.names)
            labels = labels[[indices[name] for name in filled.column_names]]
        output.index, output.columns = self.original.index, labels
        return self.original._constructor(output).__finalize__(self.original)

    @staticmethod
    def _convert_added_column(column: Any) -> Any:
        """Uses a nullable dtype where a null would turn integers or booleans into another type."""
        pandas = sys.modules["pandas"]
        nullable_dtypes = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}
        return column.to_pandas(
            date_as_object=False, types_mapper=nullable_dtypes.get if column.null_count else None
        )

    @staticmethod
    def _apply_fills(series: Any, rows: Any, values: Any) -> Any:
        """A copy of the array of `series`, with `values` at `rows`."""
        pandas = sys.modules["pandas"]
        dtype = series.dtype
        if isinstance(dtype, pandas.SparseDtype):
            dense = PandasTable._apply_fills(series.sparse.to_dense(), rows, values)
            return pandas.array(dense, dtype)
        if isinstance(dtype, pandas.ArrowDtype) and not pa.types.is_null(dtype.pyarrow_dtype):
            with suppress(pa.ArrowInvalid):  # An all-null column may receive another type.
                return pandas.arrays.ArrowExtensionArray(
                    _replace_rows(pa.chunked_array(series), rows, values)
                )
        cells, fills = series.array.copy(), _decode_column(values).to_pandas()
        if isinstance(values.type, pa.BaseExtensionType):
            fills = values.to_pandas()
        elif pa.types.is_string(values.type) and not isinstance(dtype, pandas.StringDtype):
            fills = pandas.Series(_restore_objects(series, values), dtype=object)
        if dtype == "object":
            cells = series.to_numpy(copy=True)
            cells[rows] = fills.astype(object).to_numpy()
            return cells
        if isinstance(dtype, pandas.CategoricalDtype):
            if len(new_categories := fills[~fills.isin(cells.categories)].unique()):
                cells = cells.add_categories(new_categories)
        elif fills.dtype.kind not in "iu" + dtype.kind and series.isna().all():
            return fills.set_axis(rows).reindex(range(len(series))).infer_objects().array
        cells[rows] = fills.astype(cells.dtype).array
        return cells

    def restore_container(self, frame: Any) -> Any:
        if not self.is_series or frame.shape[1] > 1:
            return frame
        return frame.iloc[:, 0].rename(None) if self.is_unnamed_series else frame.iloc[:, 0]

    def stack_tables(self, tables: list[Any], long_table: Any) -> Any:
        pandas = sys.modules["pandas"]
        padding = ("",) * (self.original.columns.nlevels - 1)
        keys = pandas.DataFrame(
            {(n, *padding) if padding else n: long_table[n].to_numpy() for n in LONG_TABLE_KEYS}
        )
        return pandas.concat([keys, pandas.concat(tables, ignore_index=True)], axis=1)

    def convert_table(self, table: Any) -> Any:
        return table.to_pandas()


def _replace_rows(column: Any, rows: Any, values: Any) -> Any:
    """A copy of `column` with `values` at `rows`, of the same Arrow type."""
    numpy = sys.modules["numpy"]
    indices = numpy.arange(len(column))
    indices[rows] = len(column) + numpy.arange(len(rows))
    widened = _widen_column(column)
    combined = pa.chunked_array(widened.chunks + values.cast(widened.type).chunks)
    return combined.take(indices).cast(column.type)


class NumpyTable(ArrowTable):
    def __init__(self, original: Any) -> None:
        if original.ndim != 2:
            raise ValueError(f"a table has 2 dimensions, and this array has {original.ndim}.")
        self.original = original.copy()
        names = [f"x{i}" for i in range(original.shape[1])]
        self.arrow = pa.table(list(map(_convert_to_array, self.original.T)), names)

    def restore_table(self, filled: Any) -> Any:
        numpy = sys.modules["numpy"]
        output = self.original.astype(
            object if self.original.dtype.kind == "U" else self.original.dtype
        )
        for index, rows, values in self.iterate_changes(filled):
            output[rows, index] = _restore_objects(output[:, index], values)
        for index, is_nulled in self.iterate_nulled_tokens(filled):
            output[is_nulled, index] = None
        names = set(self.arrow.column_names)
        added = [filled[name].to_numpy() for name in filled.column_names if name not in names]
        stack_columns = (numpy.ma if hasattr(output, "mask") else numpy).column_stack
        return stack_columns([output, *added]) if added else output

    def stack_tables(self, tables: list[Any], long_table: Any) -> Any:
        numpy = sys.modules["numpy"]
        arrays = numpy.ma if hasattr(self.original, "mask") else numpy
        keys = [long_table[name].to_numpy() for name in LONG_TABLE_KEYS]
        return arrays.column_stack([*keys, arrays.vstack(tables)])


def restore_long_table(
    long_table: Any, imputation_count: int, adapter: ArrowTable | None
) -> tuple[Any, list[Any]]:
    """The long table and its completed tables, in the adapter's kind, or else as pyarrow tables."""
    row_count = long_table.num_rows // (imputation_count + 1)
    values = long_table.drop_columns(LONG_TABLE_KEYS)
    tables = [values.slice(index * row_count, row_count) for index in range(imputation_count + 1)]
    if adapter is not None:
        tables = list(map(adapter.restore_table, tables))
        long_table = adapter.restore_container(adapter.stack_tables(tables, long_table))
        tables = list(map(adapter.restore_container, tables))
    return long_table, tables[1:]


def adapt_table(table: Any) -> ArrowTable:
    adapters = (
        ("pandas", "DataFrame", PandasTable),
        ("pandas", "Series", PandasTable),
        ("polars", "DataFrame", PolarsTable),
        ("polars", "Series", PolarsTable),
        ("polars", "LazyFrame", PolarsTable),
        ("numpy", "ndarray", NumpyTable),
    )
    for module, class_name, adapter in adapters:
        if module in sys.modules and isinstance(table, getattr(sys.modules[module], class_name)):
            return adapter(table)
    if not is_arrow_source(table) or type(table).__name__ == "Series":
        raise TypeError(
            f"{type(table).__name__} is no table. Pass a frame, a Series, a path, or a query "
            "result from DuckDB or ADBC."
        )
    return ArrowTable(table)
