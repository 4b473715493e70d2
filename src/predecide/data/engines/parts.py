"""The rows of a lazy frame, a part at a time, for work that no query can do. Each engine streams in its own way."""

from collections.abc import Iterator, Sequence
from typing import Any

import narwhals as nw

from predecide.data import limits
from predecide.data.columns import Column
from predecide.data.engines.engine import columns_by_place
from predecide.data.frames import by_place


def parts_from(frame: nw.LazyFrame[Any], names: Sequence[str]) -> Iterator[dict[str, Column]]:
    """Each part has about `limits.PART` rows, whatever the engine sends at once."""
    held: list[nw.DataFrame[Any]] = []
    for batch in map(nw.from_native, _batches(by_place(frame, names))):
        for start in range(0, len(batch), limits.PART):
            piece = batch[start : start + limits.PART]
            if sum(map(len, held)) + len(piece) > limits.PART:
                yield columns_by_place(nw.concat(held), names, "c")
                held = []
            held.append(piece)
    if held:
        yield columns_by_place(nw.concat(held), names, "c")


def _batches(frame: nw.LazyFrame[Any]) -> Iterator[Any]:
    native = frame.to_native()
    if frame.implementation.is_polars():
        yield from native.collect_batches(chunk_size=limits.PART)
    elif hasattr(native, "partitions"):  # Dask
        yield from (each.compute() for each in native.partitions)
    elif frame.implementation.is_spark_like():
        yield from _from_spark(native)
    elif frame.implementation.is_duckdb():
        import pyarrow as pa

        yield from (pa.Table.from_batches([each]) for each in pa.RecordBatchReader.from_stream(native))
    else:
        raise limits.TooManyRows("This needs every row, and this engine cannot send them in parts. Use Parquet files.")


def _from_spark(native: Any) -> Iterator[Any]:
    """Spark streams only rows, which is slow. So each row that it sends is a whole batch, in Arrow's format."""
    import pyarrow as pa

    def packed(batches: Iterator[Any]) -> Iterator[Any]:  # local, so that workers get it by value
        for batch in batches:
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as stream:
                stream.write_batch(batch)
            yield pa.record_batch({"batch": [sink.getvalue().to_pybytes()]})

    for row in native.mapInArrow(packed, "batch binary").toLocalIterator():
        yield pa.ipc.open_stream(row.batch).read_all()
