"""Parquet, a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO

import polars as pl

from ..._errors import InputError
from .source import Block, Types, find_header

BLOCK_ROWS = 1 << 19


class Parquet:
    usual_mark: str | None = "."

    def __init__(self, file: IO[bytes], wanted: Sequence[str]) -> None:
        with _readable():
            frame = pl.scan_parquet(file)
            _, names, columns = find_header([(0, frame.collect_schema().names())], wanted)
            self._rows: int = frame.select(pl.len()).collect().item()
        self.header = [names[column] for column in columns]
        self._frame = frame.select(**{str(index): pl.nth(column) for index, column in enumerate(columns)})

    def blocks(self, types: Types, drop_ragged: bool) -> Iterator[Block]:
        start = 0
        # Polars decodes the next batches while this one is audited.
        with _readable():
            batches = self._frame.collect_batches(chunk_size=BLOCK_ROWS)
            for frame in batches:
                yield Block(frame, partial(_place, start), (start + len(frame)) / self._rows)
                start += len(frame)


def _place(start: int, row: int) -> str:
    return f"row {start + row + 1}"


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"cannot read the Parquet file: {str(error).partition(chr(10))[0]}") from None
