"""Arrow batches between pyarrow and the JVM."""

from __future__ import annotations

import base64
from typing import Any

import pyarrow as pa

from weft._line import Reply
from weft._memory import Bytes


def schema_of(reply: Reply) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(reply["schema"])))


def batch_on(pieces: list[Bytes], reply: Reply) -> pa.RecordBatch:
    """The batch that the JVM's trees describe, with no copy."""
    schema = schema_of(reply)
    if not schema:
        no_columns = pa.StructArray.from_buffers(pa.struct([]), reply["rows"], [None])
        return pa.RecordBatch.from_struct_array(no_columns)
    buffers = [read_only(piece) for piece in pieces]
    columns = []
    for field, tree in zip(schema, reply["columns"], strict=True):
        try:
            columns.append(_array(field.type, tree, buffers))
        except KeyError as no_class:
            raise TypeError(
                f"pyarrow has no array for column {field.name!r}, of {field.type}"
            ) from no_class
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def read_only(piece: Bytes) -> pa.Buffer:
    return pa.py_buffer(piece.data.toreadonly())


def survives_streams(schema: pa.Schema) -> bool:
    """A stream cannot tell a dictionary of an extension type from the reverse."""
    return not any(_has_encoded_extension(field.type) for field in schema)


def compact(array: pa.Array) -> pa.Array:
    """A copy if the array holds on to much more memory than its values take."""
    if _is_view(array.type):
        plain = array.cast(pa.large_binary())
        is_slice = array.get_total_buffer_size() > 2 * plain.nbytes + 16 * len(array)
        return plain.cast(pa.binary_view()).view(array.type) if is_slice else array
    try:
        is_slice = array.get_total_buffer_size() > array.nbytes * 9 // 8 + 1024
        return pa.concat_arrays([array]) if is_slice else array
    except pa.ArrowException:  # a type that pyarrow cannot measure or join
        return array


def without_parents(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A stream cuts slices to size by itself, except those of view types."""
    if not any(map(_is_view, batch.schema.types)):
        return batch
    return pa.RecordBatch.from_arrays(
        list(map(compact, batch.columns)), schema=batch.schema
    )


def one_batch(value: pa.RecordBatch | pa.Table) -> pa.RecordBatch | None:
    """None unless a stream of one batch can carry it."""
    if not survives_streams(value.schema):
        return None
    if isinstance(value, pa.RecordBatch):
        return without_parents(value)
    try:
        batches = value.combine_chunks().to_batches()
    except pa.ArrowException:  # such as dictionaries that cannot be unified
        return None
    return without_parents(batches[0]) if len(batches) == 1 else None


def read_stream(data: Bytes, as_table: bool) -> pa.Table | pa.RecordBatch:
    stream = pa.ipc.open_stream(read_only(data))
    return stream.read_all() if as_table else stream.read_next_batch()


def stream_size(batch: pa.RecordBatch) -> int:
    counter = pa.MockOutputStream()
    write_batch(batch, counter)
    return int(counter.size())


def write_stream(batch: pa.RecordBatch, file: Any) -> None:
    write_batch(batch, pa.PythonFile(file, mode="w"))


def write_batch(batch: pa.RecordBatch, sink: pa.NativeFile) -> None:
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)


def _array(kind: pa.DataType, tree: Reply, buffers: list[pa.Buffer]) -> pa.Array:
    if isinstance(kind, pa.BaseExtensionType):
        return kind.wrap_array(_array(kind.storage_type, tree, buffers))
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(
            _array(kind.index_type, tree, buffers),
            _array(kind.value_type, tree["dictionary"], buffers),
            ordered=kind.ordered,
            safe=False,
        )
    own = [buffers[number] for number in tree["buffers"]]
    if not has_validity(kind):
        own.insert(0, None)
    elif own[0].size == 0:
        own[0] = None
    # pyarrow aborts unless it is told that a map's entries and keys have no nulls.
    if pa.types.is_map(kind):
        (entries,) = tree["children"]
        entries["full"] = entries["children"][0]["full"] = True
    if tree.get("full"):
        own[0] = None
    children = [
        _array(kind.field(number).type, child, buffers)
        for number, child in enumerate(tree["children"])
    ]
    return pa.Array.from_buffers(kind, tree["length"], own, children=children or None)


def _is_view(kind: pa.DataType) -> bool:
    return str(kind) in ("string_view", "binary_view")


def _has_encoded_extension(kind: pa.DataType) -> bool:
    if isinstance(kind, pa.BaseExtensionType):
        return _has_encoded_extension(kind.storage_type)
    if pa.types.is_dictionary(kind):
        values = kind.value_type
        return isinstance(values, pa.BaseExtensionType) or _has_encoded_extension(
            values
        )
    children = (kind.field(number).type for number in range(kind.num_fields))
    return any(map(_has_encoded_extension, children))


def has_validity(kind: pa.DataType) -> bool:
    types = pa.types
    return not (
        types.is_null(kind) or types.is_union(kind) or types.is_run_end_encoded(kind)
    )
