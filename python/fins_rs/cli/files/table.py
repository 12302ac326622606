"""The columns that a command's options name, read from its file block by block."""

import re
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import polars as pl

from ..._errors import InputError
from ..._present import words
from ..._present.progress import Progress
from .cells import BadCell, Flags, Labels, Numbers, as_text, first
from .opening import open_source
from .source import Block
from .spelling import fold

_UNSET: Any = object()


@dataclass
class _Field:
    #: The audit's argument, and the column's name if the argument takes several.
    argument: str
    name: str | None
    #: Its position among the wanted columns.
    column: int
    read: Callable[[pl.Series], pl.Series]

    @property
    def key(self) -> str:
        return self.argument if self.name is None else f"{self.argument} {self.column}"


class FileTable:
    def __init__(self, options: Namespace, attributes: dict[str, list[str]]) -> None:
        """`attributes` has the columns of each argument that takes several."""
        self._options, self._wanted, self._numbers = options, list[str](), Numbers(options.decimal, None)
        self._fields: list[_Field] = []
        self._filters = [self._filter(clause) for clause in options.where]
        for argument, names in attributes.items():
            if len(set(map(fold, names))) < len(names) and options.case != "keep":
                raise InputError(f"a column is named twice among {words.labels(names)}")
            for name in names:
                case = options.case or {"groups": "merge", "id": "keep"}.get(argument)
                listed = argument == "id" or self._position(name) in (clause.column for clause in self._filters)
                read = self._numbers if argument in ("outcomes", "features") else Labels(case, allow_totals=listed)
                self._add(argument, name, read, several=True)
        for argument in ("scores", "counts", "selected_counts", "selected", "condition"):
            value = getattr(options, f"{argument}_value", None)
            if (column := getattr(options, argument, None)) is not None:
                flags = Flags(None if value is None else [value], options.case)
                self._add(argument, column, flags if argument in ("selected", "condition") else self._numbers)
            elif value is not None:
                raise InputError(f"--{argument}-value needs --{argument}, the column to match it in")
        self._counts = dict.fromkeys(["rows", "filtered", "dropped", "repeated_headers"], 0)
        self._exit = ExitStack()

    def _position(self, name: str) -> int:
        if name not in self._wanted:
            self._wanted.append(name)
        return self._wanted.index(name)

    def _add(self, argument: str, name: str, read: Callable[[pl.Series], pl.Series], several: bool = False) -> None:
        self._fields.append(_Field(argument, name if several else None, self._position(name), read))

    def _filter(self, clause: str) -> _Field:
        name, _, values = clause.partition("=")
        if not name.strip() or not all(value.strip() for value in values.split(",")):
            raise InputError(f"--where is {clause!r}, but must look like COLUMN=A or COLUMN=A,B")
        # A backslash keeps a comma inside a value.
        wanted = [value.replace("\\,", ",") for value in re.split(r"(?<!\\),", values)]
        return _Field("where", None, self._position(name), Flags(wanted, self._options.case))

    def __enter__(self) -> "FileTable":
        with ExitStack() as stack:
            numbers = {field.column for field in self._fields if field.read is self._numbers}
            self._source = open_source(self._options, self._wanted, numbers, stack)
            self._numbers.usual_mark = self._source.usual_mark
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def _types(self) -> dict[int, pl.DataType]:
        """The columns that have a single use, and whose cells any parser would read as we do."""
        uses, types = [field.column for field in self._fields + self._filters], dict[int, pl.DataType]()
        for field in self._fields:
            if (
                uses.count(field.column) == 1
                and isinstance(field.read, Flags | Numbers)
                and field.read.dtype is not None
            ):
                types[field.column] = field.read.dtype
        return types

    def frames(self) -> Iterator[pl.DataFrame]:
        """The rows to audit, cleaned. It can be called again for another pass."""
        self._counts = dict.fromkeys(self._counts, 0)
        with Progress("Reading", log=True) as progress:
            for block in self._source.blocks(self._types, self._options.drop_incomplete):
                self._counts["dropped"] += block.ragged
                try:
                    frame = self._clean(block)
                except pl.exceptions.PolarsError as error:
                    raise InputError(
                        f"a column has a type that cannot be read: {str(error).partition(chr(10))[0]}"
                    ) from None
                self._counts["rows"] += len(frame)
                if len(frame):
                    yield frame
                progress.show(block.share)
        for field in self._filters + self._fields:
            if isinstance(field.read, Flags):
                option = "--where" if field.argument == "where" else f"--{field.argument}-value"
                field.read.check_found(option, self._source.header[field.column])
        if not self._counts["rows"]:
            raise InputError(" ".join(["there are no rows to audit.", *self.reading()["notes"]]))

    def _clean(self, block: Block) -> pl.DataFrame:
        cells = block.frame

        def keep(rows: pl.Series, count: str) -> pl.DataFrame:
            self._counts[count] += len(rows) - int(rows.sum())
            # Once rows are left out, the rest must carry their place in the block.
            return cells if rows.all() else (cells if "#" in cells.columns else cells.with_row_index("#")).filter(rows)

        def place(row: int) -> str:
            return block.place(cells["#"][row] if "#" in cells.columns else row)

        def error(field: _Field, row: int, why: str) -> InputError:
            value = cells[str(field.column)][row]
            holds = "is blank," if value is None or not str(value).strip() else f"holds {str(value)[:80]!r},"
            return InputError(f"{place(row)}, column {self._source.header[field.column]!r} {holds} {why}")

        if (
            len(self._wanted) > 1
            and set(block.frame.dtypes) <= {pl.String, pl.Float64}
            and (headers := self._headers(cells)) is not None
        ):
            cells = keep(~headers, "repeated_headers")
        for field in self._filters:
            cells = keep(field.read(cells[str(field.column)]).fill_null(False), "filtered")
        for field in self._fields:
            if field.read is self._numbers:
                self._numbers.learn(_typed_text(cells, field.column))
        columns = {}
        for field in self._fields:
            try:
                columns[field.key] = self._read(field, cells)
            except BadCell as bad:
                raise error(field, bad.row, bad.why) from None

        gaps = [field for field in self._fields if columns[field.key].has_nulls() and self._is_required(field)]
        if gaps and not self._options.drop_incomplete:
            row, field = min(((first(columns[field.key].is_null()), field) for field in gaps), key=lambda gap: gap[0])
            raise error(field, row, _complaint(field))
        frame = pl.DataFrame(columns)
        if gaps:
            cells = keep(
                complete := frame.select(pl.all_horizontal(pl.col(f.key).is_not_null() for f in gaps)).to_series(),
                "dropped",
            )
            frame = frame.filter(complete)
        self._last: tuple[pl.DataFrame, Callable[[int], str]] = frame, place
        return frame

    def _headers(self, cells: pl.DataFrame) -> pl.Series | None:
        """Rows that repeat the header, as where files were joined end to end."""
        same = None
        for column, name in enumerate(self._source.header):
            if cells[str(column)].dtype != pl.String:
                return None
            matches = cells[str(column)].eq_missing(name)
            if not (same := matches if same is None else same & matches).any():
                return None
        return same

    def _read(self, field: _Field, cells: pl.DataFrame) -> pl.Series:
        column = cells[str(field.column)]
        if field.read is not self._numbers:
            return field.read(column)
        numbers = self._numbers(_typed_text(cells, field.column))
        if f"{field.column}#" in cells.columns:
            numbers = cells[f"{field.column}#"].fill_null(numbers)
        if field.argument == "outcomes" and numbers.has_nulls():
            return numbers.fill_null(Flags(None, None)(as_text(column)).cast(pl.Float64))
        return numbers

    def _is_required(self, field: _Field) -> bool:
        if field.argument == "groups":
            return getattr(self._options, "missing", None) == "raise"
        return not isinstance(field.read, Labels)

    @staticmethod
    def joined(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
        frames = list(frames)
        return frames[0] if len(frames) == 1 else pl.concat(frames, how="vertical_relaxed")

    def columns(self, frame: pl.DataFrame) -> dict[str, Any]:
        """The frame as an audit's arguments."""
        arguments: dict[str, Any] = {}
        for field in self._fields:
            if field.name is None:
                arguments[field.argument] = frame[field.key]
            else:
                arguments.setdefault(field.argument, {})[field.name] = frame[field.key]
        return arguments

    def whole(self) -> dict[str, Any]:
        self._whole = self.joined(self.frames())
        return self.columns(self._whole)

    @contextmanager
    def naming_lines(self, frame: pl.DataFrame | None = None) -> Iterator[None]:
        """Turns the row that an audit's error names into its place in the file."""
        try:
            yield
        except InputError as error:
            last, place = self._last

            def locate(match: re.Match[str]) -> str:
                known = last is (self._whole if frame is None else frame)
                return f"{match[1]}: {place(int(match[2])) if known else 'a row'} holds"

            raise InputError(re.sub(r"^(?!indices)(.*?): row (\d+) holds", locate, str(error))) from None

    def spelling(self, argument: str, name: str, text: str, default: Any = _UNSET) -> Any:
        """The label in a column that a user's `text` means."""
        column = next(
            self._whole[field.key] for field in self._fields if (field.argument, field.name) == (argument, name)
        )
        labels = column.unique().drop_nulls()
        pairs = list(zip(as_text(labels), labels, strict=True))
        found = [label for shown, label in pairs if shown == text] or [
            label for shown, label in pairs if fold(shown or "") == fold(text)
        ]
        return found[0] if found else text if default is _UNSET else default

    def reading(self) -> dict[str, Any]:
        """How many rows were audited and left out, in numbers and in words."""
        sentences = {
            "filtered": "Filtered: {} did not match --where.",
            "dropped": "Dropped: {} incomplete, by --drop-incomplete.",
            "repeated_headers": "Skipped: {} repeating the header.",
        }
        notes = [
            text.format(words.count(self._counts[name], "row"))
            for name, text in sentences.items()
            if self._counts[name]
        ]
        for field in self._fields:
            if isinstance(field.read, Labels) and field.read.merged:
                merged = words.labels([f"{spelling} as {label}" for spelling, label in field.read.merged.items()])
                notes.append(f"Merged by letter case in {field.name}: {merged}. --case keep keeps them apart.")
        return self._counts | {"notes": notes}


def _typed_text(cells: pl.DataFrame, column: int) -> pl.Series:
    """The column, less those of a workbook's cells that hold real numbers."""
    if f"{column}#" not in cells.columns:
        return cells[str(column)]
    return cells.select(pl.when(pl.col(f"{column}#").is_null()).then(str(column))).to_series()


def _complaint(field: _Field) -> str:
    if isinstance(field.read, Labels):
        return "and --missing is raise"
    needs = "a number"
    if isinstance(field.read, Flags):
        option = f"--{field.argument}-value"
        needs = (
            "a value"
            if field.read.wanted
            else f"1/0, true/false or yes/no (or name the value that counts with {option})"
        )
    return f"but needs {needs}; mend it, or give --drop-incomplete"
