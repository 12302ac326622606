"""CSV and TSV. Polars parses regular blocks; any other block is first put in order by `csv`."""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain, islice
from typing import IO

import polars as pl

from ... import _core
from ..._errors import InputError
from .cells import all_finite
from .source import HEADER_ROWS, Block, Types, find_header
from .text import TextFile

BLOCK_BYTES = 24 << 20
_SEPARATORS = ",;\t|"
#: A record that is longer is taken for a quote that was never closed.
_LONGEST_FIELD = 16 << 20


class Delimited:
    def __init__(self, file: IO[bytes], wanted: Sequence[str], encoding: str | None, stack: ExitStack) -> None:
        csv.field_size_limit(_LONGEST_FIELD)
        self._text = TextFile(file, encoding, stack)
        self._file, top = self._text.file, self._text.file.tell()
        stored = list(islice(iter(partial(self._file.readline, 1 << 20), b""), HEADER_ROWS))
        lines = io.BytesIO(self._text.as_utf8(b"".join(stored))).readlines()
        (self._separator, self._header_lines), cells, self._columns = find_header(_candidates(lines), wanted)
        self._start = top + sum(map(len, stored[: self._header_lines]))
        self.header = [cells[column] for column in self._columns]
        self.usual_mark = None if self._separator == ";" else "."

        # Some programs end every row but the header with a separator, or the header alone.
        named = max(index for index, cell in enumerate(cells, 1) if cell.strip())
        self._width = self._header_width = len(cells)
        with suppress(InputError):
            for _, row in self._records(lines[self._header_lines :], 0):
                if len(row) == named or (len(row) > len(cells) and not "".join(row[len(cells) :]).strip()):
                    self._width = len(row)
                break

    def _records(
        self, lines: Iterable[bytes], before: int, stop: float = float("inf")
    ) -> Iterator[tuple[int, list[str]]]:
        """Each record that is not blank, with its first line. None starts after `stop` lines."""
        reader = csv.reader(map(bytes.decode, lines), delimiter=self._separator, skipinitialspace=True, strict=True)
        while (line := reader.line_num) < stop:
            try:
                row = next(reader, None)
            except UnicodeDecodeError:
                raise InputError(
                    f"line {before + reader.line_num + 1} is in another encoding than those before it; give --encoding"
                ) from None
            except csv.Error as error:
                raise InputError(f"line {before + line + 1} has a quote or line break out of place ({error})") from None
            self._lines_read = reader.line_num
            if row is None:
                return
            if "".join(row).strip():
                yield before + line + 1, row

    def blocks(self, types: Types, drop_ragged: bool) -> Iterator[Block]:
        file, before = self._file, self._header_lines
        size = file.seek(0, os.SEEK_END)
        with ThreadPoolExecutor(1) as background:
            upcoming = background.submit(self._read, self._start)
            while (read := upcoming.result())[0]:
                text, end, lines = read
                # The next block is read and checked while this one is parsed and audited.
                upcoming = background.submit(self._read, end)
                if lines is not None and (frame := self._parse(text, types())) is not None:
                    yield Block(frame, partial(self._place, text, before), end / size)
                    before += lines
                    continue
                wait([upcoming])
                file.seek(end)
                block = self._irregular(text, before, drop_ragged)
                before, block.share = before + self._lines_read, file.tell() / size
                if file.tell() != end:
                    upcoming = background.submit(self._read, file.tell())
                yield block

    def _read(self, start: int) -> tuple[bytes, int, int | None]:
        """A block of whole lines, where it ends, and how many there are if it is regular."""
        self._file.seek(start + BLOCK_BYTES)
        length = BLOCK_BYTES + len(self._file.readline(_LONGEST_FIELD + 1))
        if length > BLOCK_BYTES + _LONGEST_FIELD:
            raise InputError(f"a line is longer than the limit of {_LONGEST_FIELD:,} bytes")
        self._file.seek(start)
        text = self._file.read(length)
        end, text = start + len(text), self._text.as_utf8(text)
        text += b"\n" if text and not text.endswith(b"\n") else b""
        # Fields beyond the header's must be blank, which only `csv` can see.
        fits = self._width <= self._header_width
        return text, end, _core.regular_lines(text, ord(self._separator), self._width) if fits else None

    def _parse(self, text: bytes, types: dict[int, pl.DataType]) -> pl.DataFrame | None:
        for typed in (types, {}) if types else ({},):
            schema: dict[str, pl.DataType] = {f"c{column}": pl.String() for column in range(self._width)}
            schema |= {f"c{self._columns[index]}": dtype for index, dtype in typed.items()}
            wanted = {str(index): f"c{column}" for index, column in enumerate(self._columns)}
            with suppress(pl.exceptions.PolarsError):
                frame = (
                    pl.scan_csv(text, has_header=False, separator=self._separator, schema=schema)
                    .select(**wanted)
                    .collect()
                )
                # A bad cell is read again as text, so that the error can show it as written.
                if all(map(_is_whole, (frame[str(index)] for index in typed))):
                    return frame
        return None

    def _place(self, text: bytes, before: int, row: int) -> str:
        return f"line {next(islice(self._records(io.BytesIO(text), before), row, None))[0]}"

    def _irregular(self, text: bytes, before: int, drop_ragged: bool) -> Block:
        # A quoted field may run on past the block.
        source = chain(io.BytesIO(text), map(self._text.as_utf8, iter(self._file.readline, b"")))
        columns: list[list[str]] = [[] for _ in self._columns]
        lines, ragged = [], 0
        for line, row in self._records(source, before, text.count(b"\n")):
            if len(row) == self._width and not "".join(row[self._header_width :]).strip():
                lines.append(line)
                for values, column in zip(columns, self._columns, strict=True):
                    values.append(row[column])
            elif drop_ragged:
                ragged += 1
            else:
                raise InputError(
                    f"line {line} has {len(row)} fields, but the header has {self._header_width}:"
                    f" {self._separator.join(row)[:80]!r}; mend the row, or give --drop-incomplete"
                )
        frame = pl.DataFrame([pl.Series(str(index), values, pl.String) for index, values in enumerate(columns)])
        return Block(frame, lambda row: f"line {lines[row]}", 0, ragged)


def _is_whole(cells: pl.Series) -> bool:
    return all_finite(cells) if cells.dtype.is_float() else not cells.has_nulls()


def _candidates(lines: list[bytes]) -> Iterator[tuple[tuple[str, int], list[str]]]:
    """The record that starts at each line, under each separator, with the line that it ends on."""
    decoded = [line.decode(errors="replace") for line in lines]
    for start, line in enumerate(decoded):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            reader = csv.reader(decoded[start : start + 10], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                cells = next(reader)
                yield (separator, start + reader.line_num), cells
