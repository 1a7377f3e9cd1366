"""The core's Parquet codec, through pyarrow. src/io/parquet/parquet.h states the contract."""

import io
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ._calls import Error
from ._tables import Stream

_ARROW_SCHEMA_KEY = b"ARROW:schema"
# Footer keys that repeat the schema. Their readers would not see a column that they omit.
_FOREIGN_SCHEMA_KEYS = (
    b"org.apache.spark.sql.parquet.row.metadata",
    b"parquet.avro.schema",
    b"avro.schema",
)
# The writer's names for codecs that the metadata names differently. UNKNOWN is Hadoop's LZ4.
_WRITER_CODECS = {"UNCOMPRESSED": "NONE", "UNKNOWN": "LZ4", "LZ4_RAW": "LZ4"}
_MAX_MICROSECONDS = 2**63 // 1000  # The range of 64-bit nanoseconds.


def _open_file(content: memoryview, int96_unit: str = "us") -> Any:
    return pq.ParquetFile(
        pa.py_buffer(content),
        coerce_int96_timestamp_unit=int96_unit,
        page_checksum_verification=True,
    )


def _iterate_leaves(array: Any) -> Iterator[Any]:
    if pa.types.is_struct(array.type):
        for child in array.flatten():
            yield from _iterate_leaves(child)
    elif array.type.num_fields:
        yield from _iterate_leaves(array.values)
    else:
        yield array


def _read_int96_ticks(content: memoryview, unit: str) -> Iterator[Any]:
    """Yields each INT96 column chunk as 64-bit counts of `unit`, which wrap on overflow."""
    file = _open_file(content, unit)
    indices = [i for i, leaf in enumerate(file.schema) if leaf.physical_type == "INT96"]
    for group in range(file.num_row_groups if indices else 0):
        for column in file.reader.read_row_group(group, column_indices=indices).columns:
            for leaf in _iterate_leaves(column.combine_chunks()):
                yield leaf.view(pa.int64())


def _select_int96_unit(content: memoryview) -> str:
    """INT96 has both more range than 64-bit nanoseconds and more resolution than microseconds."""
    needs_nanoseconds = overflows = False
    for microseconds, nanoseconds in zip(
        _read_int96_ticks(content, "us"), _read_int96_ticks(content, "ns"), strict=True
    ):
        has_fraction = pc.not_equal(pc.multiply(microseconds, 1000), nanoseconds)
        needs_nanoseconds |= has_fraction.true_count > 0
        overflows |= pc.greater_equal(pc.abs(microseconds), _MAX_MICROSECONDS).true_count > 0
    if needs_nanoseconds and overflows:
        raise Error(
            "the INT96 timestamps have nanoseconds and exceed the years 1677 to 2262. "
            "No 64-bit timestamp represents both.",
            "Round the timestamps to microseconds.",
        )
    return "ns" if needs_nanoseconds else "us"


class Reader:
    def __init__(self, content: memoryview) -> None:
        self.file = _open_file(content, _select_int96_unit(content))

    def export_schema(self) -> Any:
        return self.file.schema_arrow.__arrow_c_schema__()

    def get_row_counts(self) -> list[int]:
        return [self.file.metadata.row_group(i).num_rows for i in range(self.file.num_row_groups)]

    def export_row_group(self, index: int) -> Any:
        table = self.file.read_row_group(index)
        table.validate(full=True)
        columns = [column.combine_chunks() for column in table.columns]
        return pa.record_batch(columns, schema=table.schema).__arrow_c_array__()[1]


class _Sink(io.RawIOBase):
    def __init__(self) -> None:
        self.pending = bytearray()

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self.pending += content
        return len(content)


def _count_leaves(data_type: Any) -> int:
    data_type = getattr(data_type, "storage_type", data_type)
    return sum(_count_leaves(data_type.field(i).type) for i in range(data_type.num_fields)) or 1


def _list_leaf_paths(schema: Any) -> list[str]:
    """The dotted path that the writer gives to each leaf column of `schema`."""
    sink = pa.BufferOutputStream()
    pq.ParquetWriter(sink, schema, store_schema=False).close()
    return [leaf.path for leaf in pq.ParquetFile(sink.getvalue()).schema]


def _inherit_layout(original: Any, schema: Any) -> tuple[Any, dict[str, Any], dict[bytes, bytes]]:
    """The schema, writer options and footer keys that preserve the layout of `original`."""
    leaves, input_fields = list(original.schema), list(original.schema_arrow)
    codecs = ["SNAPPY"] * len(leaves)
    if original.num_row_groups:
        row_group = original.metadata.row_group(0)
        names = (row_group.column(i).compression for i in range(len(leaves)))
        codecs = [_WRITER_CODECS.get(name, name) for name in names]
    # pyarrow writes all timestamps as INT96, or none.
    has_int96 = any(leaf.physical_type == "INT96" for leaf in leaves)
    writes_int96 = has_int96 and all(leaf.logical_type.type != "TIMESTAMP" for leaf in leaves)

    fields, output_codecs = [], []
    leaf_indices, source = iter(range(len(leaves))), 0
    for field in schema:
        indices = [0]  # An added column takes the first column's codec.
        if source < len(input_fields) and field.name == input_fields[source].name:
            indices, source = list(islice(leaf_indices, _count_leaves(field.type))), source + 1
            is_int96 = leaves[indices[0]].physical_type == "INT96"
            if is_int96 and not writes_int96 and pa.types.is_timestamp(field.type):
                field = field.with_type(pa.timestamp(field.type.unit, field.type.tz or "UTC"))
        fields.append(field)
        output_codecs += [codecs[i] if codecs else "SNAPPY" for i in indices]

    footer = dict(original.metadata.metadata or {})
    if len(schema) != len(input_fields) or any(
        pa.types.is_null(before.type) != pa.types.is_null(after.type)
        for before, after in zip(input_fields, schema, strict=True)
    ):
        footer = {key: value for key, value in footer.items() if key not in _FOREIGN_SCHEMA_KEYS}
    options = {
        "compression": dict(zip(_list_leaf_paths(schema), output_codecs, strict=True)),
        "store_schema": footer.pop(_ARROW_SCHEMA_KEY, None) is not None,
        "use_deprecated_int96_timestamps": writes_int96,
        "store_decimal_as_integer": any(
            leaf.logical_type.type == "DECIMAL" and leaf.physical_type in ("INT32", "INT64")
            for leaf in leaves
        ),
        "write_time_adjusted_to_utc": any(
            str(leaf.logical_type).startswith("Time(isAdjustedToUTC=true") for leaf in leaves
        ),
    }
    return pa.schema(fields, footer), options, footer


def encode_file(stream: Any, original_file: memoryview | None) -> Iterator[bytes]:
    """Yields a file's bytes, one row group at a time. `original_file` is the input."""
    sink = _Sink()
    with pa.RecordBatchReader.from_stream(Stream(stream)) as batches:
        schema, options, footer = (
            (batches.schema, {}, {})
            if original_file is None
            else _inherit_layout(_open_file(original_file), batches.schema)
        )
        try:
            writer = pq.ParquetWriter(sink, schema, write_page_checksum=True, **options)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid, OSError) as error:
            finding = f"Parquet cannot store a column: {error}"
            raise Error(finding, "Cast or drop the column.") from None
        with writer:
            for batch in batches:
                batch = batch if batch.schema.equals(schema) else batch.cast(schema)
                writer.write_batch(batch, row_group_size=max(1, len(batch)))
                yield bytes(sink.pending)
                sink.pending.clear()
            if footer:
                writer.add_key_value_metadata(footer)
    yield bytes(sink.pending)
