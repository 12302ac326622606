"""Excel workbooks. Cells are read with their own types, so no type is ever guessed for a column."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, Any

import polars as pl

from ..._errors import InputError, listing, require
from .source import HEADER_ROWS, Block, NoHeader, Types, find_header
from .spelling import fold


class Workbook:
    usual_mark: str | None = "."

    def __init__(self, file: IO[bytes], wanted: Sequence[str], sheet: str | None, numbers: set[int]) -> None:
        """The cells of the columns in `numbers` keep their exact values."""
        calamine, self._numbers = require("python_calamine", "cli"), numbers
        try:
            book = calamine.load_workbook(file)
            names = [name for name in book.sheet_names if sheet is None or fold(name) == fold(sheet)]
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
            tops = {name: one.to_python(skip_empty_area=False, nrows=HEADER_ROWS) for name, one in sheets.items()}
        except calamine.CalamineError as error:
            raise InputError(f"cannot read the workbook: {error}") from None
        if not sheets:
            raise InputError(f"there is no sheet named {sheet!r}; the sheets are {listing(book.sheet_names)}")
        headers = {
            name: [(number, [*map(_text, row)]) for number, row in enumerate(rows, 1)] for name, rows in tops.items()
        }
        holding = []
        for name, rows in headers.items():
            with suppress(NoHeader):
                holding += [name] if any(any(cells) for _, cells in rows) and find_header(rows, wanted) else []
        if len(holding) > 1:
            raise InputError(f"the sheets {listing(holding)} all have these columns; choose one with --sheet")
        rows = headers[holding[0]] if holding else [row for rows in headers.values() for row in rows]
        self._header_row, cells, self._columns = find_header(rows, wanted)
        self.header, self._sheet = [cells[column] for column in self._columns], sheets[holding[0]]

    def blocks(self, types: Types, drop_ragged: bool) -> Iterator[Block]:
        rows = self._sheet.to_python(skip_empty_area=False)
        numbers = [
            n
            for n, row in enumerate(rows, 1)
            if n > self._header_row and any(cell != "" and str(cell).strip() for cell in row)
        ]
        # A label in merged cells belongs to every row that they span.
        for (top, left), (bottom, _) in self._sheet.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1] if top >= self._header_row and left in self._columns else ():
                row[left] = rows[top][left] if self._columns.index(left) not in self._numbers else row[left]
        frame = []
        for index, column in enumerate(self._columns):
            cells = [rows[number - 1][column] for number in numbers]
            frame.append(pl.Series(str(index), [*map(_text, cells)], pl.String))
            if index in self._numbers:
                frame.append(
                    pl.Series(f"{index}#", [float(c) if type(c) in (int, float) else None for c in cells], pl.Float64)
                )
        yield Block(pl.DataFrame(frame), lambda row: f"row {numbers[row]}", 1.0)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() and abs(cell) < 1e16 else repr(cell)
    if isinstance(cell, bool):
        return str(cell).upper()
    return cell.date().isoformat() if isinstance(cell, dt.datetime) and cell.time() == dt.time() else str(cell)
