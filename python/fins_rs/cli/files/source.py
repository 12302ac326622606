"""What the three kinds of file have in common: a header to find, and blocks of rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import polars as pl

from ..._errors import InputError, listing
from .spelling import fold, tidy

#: How far down a header is looked for.
HEADER_ROWS = 200

Place = TypeVar("Place")
Types = Callable[[], dict[int, pl.DataType]]


@dataclass
class Block:
    #: The wanted columns, named "0", "1" and so on. In a workbook, a column's cells that hold real
    #: numbers come apart from its text, as "0#".
    frame: pl.DataFrame
    #: Where a row of the frame is in the file, such as "line 12".
    place: Callable[[int], str]
    #: How much of the file has been read.
    share: float
    ragged: int = 0


class Source(Protocol):
    #: The wanted columns' names as the file spells them.
    header: list[str]
    #: The decimal mark that 1.234 is taken to use, if there is a safe assumption.
    usual_mark: str | None

    def blocks(self, types: Types, drop_ragged: bool) -> Iterator[Block]:
        """`types` gives the columns that may be parsed as something other than text, if that goes well."""


def positions(cells: Sequence[str], wanted: Sequence[str]) -> list[list[int]]:
    """Where each wanted name is among the cells. The exact spelling wins over another letter case."""
    tidied, found = [tidy(cell) for cell in cells], []
    for name in wanted:
        exact = [index for index, cell in enumerate(tidied) if cell == tidy(name)]
        found.append(exact or [index for index, cell in enumerate(tidied) if _key(cell) == _key(name)])
    return found


def _key(name: str) -> str:
    return " ".join(fold(name).split())


def find_header(
    rows: Iterable[tuple[Place, Sequence[str]]], wanted: Sequence[str]
) -> tuple[Place, Sequence[str], list[int]]:
    """The first row that holds every wanted name: its place, its cells, and where the names are."""
    best: tuple[tuple[int, int], Sequence[str], list[list[int]]] = (0, 0), [], [[] for _ in wanted]
    for place, cells in rows:
        found = positions(cells, wanted)
        if all(found):
            for name, indices in zip(wanted, found, strict=True):
                if len(indices) > 1:
                    raise InputError(
                        f"columns {indices[0] + 1} and {indices[1] + 1} are both named {name!r}; rename one"
                    )
            return place, cells, [index for (index,) in found]
        score = sum(map(bool, found)), sum(bool(cell.strip()) for cell in cells)
        best = max(best, (score, cells, found), key=lambda candidate: candidate[0])
    if not best[1]:
        raise InputError("the file is empty")
    lacking = [name for name, indices in zip(wanted, best[2], strict=True) if not indices]
    raise NoHeader(
        f"there is no column named {listing(lacking)}; the header seems to be {listing([c[:60] for c in best[1]], 50)}"
    )


class NoHeader(InputError):
    """No row holds all the wanted names."""
