"""The rows of a Parquet file, one at a time."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from memrepro.core import limits
from memrepro.core.errors import InputError

MARK = b"PAR1"


def parquet_rows(path: Path, columns: tuple[str, ...], start: int = 0) -> Iterator[dict[str, Any]]:
    """`columns` are those worth reading, if not all."""
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            _check_stated_size(file.metadata, path)
            present = [name for name in columns if name in file.schema_arrow.names]
            batches = file.iter_batches(batch_size=1, columns=present or None, use_threads=False)
            unpacked = 0  # a value that repeats is stored once, so the stated size is only a floor
            for index, batch in islice(enumerate(batches), start, None):
                limits.RECORD.check(batch.nbytes, path, "unpacks to", f"[{index}]")
                limits.STREAMED.check(unpacked := unpacked + batch.nbytes, path, "unpacks to")
                yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"unreadable Parquet ({error})", file=path, remedy="Get the file again.") from None


def _check_stated_size(metadata: Any, path: Path) -> None:
    """Not by column: asking for a damaged column's metadata aborts the process."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    limits.PARQUET_ROWS.check(sum(group.num_rows for group in groups), path)
    for number, group in enumerate(groups):
        limits.WHOLE.check(group.total_byte_size, path, "unpacks to", f"row group {number}")
    limits.STREAMED.check(sum(group.total_byte_size for group in groups), path, "unpacks to")
