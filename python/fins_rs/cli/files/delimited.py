"""CSV and TSV. Polars parses regular blocks; any other block is first put in order by `csv`."""

import codecs
import csv
import io
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import IO

import polars as pl

from ... import _core
from ..._errors import InputError, require
from .source import HEADER_ROWS, Block, find_header

BLOCK_BYTES = 16 << 20
_SEPARATORS = ",;\t|"
#: A record that is longer is taken for a quote that was never closed.
_LONGEST_FIELD = 16 << 20


class Delimited:
    def __init__(self, file: IO[bytes], wanted: Sequence[str], encoding: str | None, stack: ExitStack) -> None:
        csv.field_size_limit(_LONGEST_FIELD)
        self._file = _as_utf8(file, encoding, stack)
        top = self._file.tell()
        lines = list(islice(iter(partial(self._file.readline, 1 << 20), b""), HEADER_ROWS))
        (self._separator, self._header_lines), cells, self._columns = find_header(_candidates(lines), wanted)
        self._start = top + sum(map(len, lines[: self._header_lines]))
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

    def blocks(self, numeric: Callable[[], list[int]], drop_ragged: bool) -> Iterator[Block]:
        file, before = self._file, self._header_lines
        size = file.seek(0, os.SEEK_END)
        file.seek(self._start)
        while text := _whole_lines(file):
            lines = (
                None
                if self._width > self._header_width
                else _core.regular_lines(text, ord(self._separator), self._width)
            )
            frame = self._parse(text, numeric()) if lines is not None else None
            if lines is not None and frame is not None:
                yield Block(frame, partial(self._place, text, before), file.tell() / size)
            else:
                block, lines = self._irregular(text, before, drop_ragged), self._lines_read
                block.share = file.tell() / size
                yield block
            before += lines

    def _parse(self, text: bytes, numeric: list[int]) -> pl.DataFrame | None:
        for floats in ([self._columns[index] for index in numeric], []) if numeric else ([],):
            schema = {f"c{column}": pl.Float64 if column in floats else pl.String for column in range(self._width)}
            wanted = {str(index): f"c{column}" for index, column in enumerate(self._columns)}
            with suppress(pl.exceptions.PolarsError):
                frame = (
                    pl.scan_csv(text, has_header=False, separator=self._separator, schema=schema)
                    .select(**wanted)
                    .collect()
                )
                # A bad number is read again as text, so that the error can show it as written.
                if not floats or all(frame[str(index)].is_finite().sum() == len(frame) for index in numeric):
                    return frame
        return None

    def _place(self, text: bytes, before: int, row: int) -> str:
        return f"line {next(islice(self._records(io.BytesIO(text), before), row, None))[0]}"

    def _irregular(self, text: bytes, before: int, drop_ragged: bool) -> Block:
        # A quoted field may run on past the block.
        source = chain(io.BytesIO(text), iter(self._file.readline, b""))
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


def _whole_lines(file: IO[bytes]) -> bytes:
    start = file.tell()
    file.seek(start + BLOCK_BYTES)
    length = BLOCK_BYTES + len(file.readline(_LONGEST_FIELD + 1))
    if length > BLOCK_BYTES + _LONGEST_FIELD:
        raise InputError(f"a line is longer than the limit of {_LONGEST_FIELD:,} bytes")
    file.seek(start)
    text = file.read(length)
    return text + b"\n" if text and not text.endswith(b"\n") else text


def _candidates(lines: list[bytes]) -> Iterator[tuple[tuple[str, int], list[str]]]:
    """The record that starts at each line, under each separator, with the line that it ends on."""
    decoded = [line.decode(errors="replace") for line in lines]
    for start, line in enumerate(decoded):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            reader = csv.reader(decoded[start : start + 10], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                cells = next(reader)
                yield (separator, start + reader.line_num), cells


def _as_utf8(file: IO[bytes], encoding: str | None, stack: ExitStack) -> IO[bytes]:
    """The file, or a copy of it, in UTF-8 with line feeds; positioned after any byte-order mark."""
    head = file.read(1 << 16)
    try:
        encoding = codecs.lookup(encoding or _encoding(file, head)).name
        file.seek(0)
        if encoding not in ("ascii", "utf-8") or b"\r" in head.replace(b"\r\n", b"")[:-1]:
            copy = stack.enter_context(TemporaryFile("w+", encoding="utf-8", newline=""))
            with io.TextIOWrapper(file, encoding) as text:
                shutil.copyfileobj(text, copy)
            copy.flush()
            file = copy.buffer
    except (LookupError, UnicodeError) as error:
        raise InputError(f"cannot read the file as text ({error}); give its --encoding") from None
    file.seek(0)
    file.seek(len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0)
    return file


def _encoding(file: IO[bytes], head: bytes) -> str:
    """Only what is not ASCII tells encodings apart, and it may first come far down."""
    # Digits, separators and line ends each bring a zero byte in UTF-16.
    sample, wide = head, head.count(0) > len(head) // 16
    if head.isascii() and not wide:
        file.seek(0)
        stretches = iter(lambda: file.read(1 << 18) + file.readline(1 << 18), b"")
        if not (sample := next((text for text in stretches if not text.isascii()), b"")):
            return "utf-8"
    elif not wide:
        sample += file.readline(1 << 18)
    candidates = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"] if wide else ["utf_8", "cp1252"]
    matches = require("charset_normalizer", "cli").from_bytes(
        sample, cp_isolation=candidates, threshold=9, preemptive_behaviour=False
    )
    found = [name for match in matches for name in match.could_be_from_charset]
    if not found:
        raise LookupError("it is not UTF-8, UTF-16 or Windows-1252")
    return "utf-8" if "utf_8" in found else str(found[0])
