"""Turns a column of cells into labels, flags or numbers. A cell that cannot be read becomes null."""

from collections.abc import Callable
from typing import Any

import polars as pl

from ... import _core
from ..._errors import InputError, listing
from .spelling import fold, tidy

_FLAGS = dict.fromkeys(["1", "1.0", "1,0", "1.00", "1,00", "true", "t", "yes", "y"], True)
_FLAGS |= dict.fromkeys(["0", "0.0", "0,0", "0.00", "0,00", "false", "f", "no", "n"], False)
_TOTALS = {"total", "totals", "subtotal", "grand total"}


class BadCell(Exception):
    """A cell that stops the reading, even with --drop-incomplete."""

    def __init__(self, row: int, why: str) -> None:
        self.row, self.why = row, why


def _distinct(cells: pl.Series) -> list[Any]:
    groups = _core.distinct(_core.ArrowColumn(cells))
    return groups.labels(0)[: groups.labelled]


def all_finite(floats: pl.Series) -> bool:
    """False if any is missing too. The core answers without waiting for Polars' threads, which are reading ahead."""
    return _core.all_within(_core.ArrowColumn(floats if floats.dtype == pl.Float64 else floats.cast(pl.Float64)))


def as_text(cells: pl.Series) -> pl.Series:
    """A typed column as a spreadsheet would show it."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)


def first(marked: pl.Series) -> int:
    return int(marked.arg_true()[0])


class Labels:
    """Outer spaces never make another label. Letter case does not either, if `case` is "merge"."""

    def __init__(self, case: str | None, allow_totals: bool) -> None:
        self._case, self._allow_totals = case, allow_totals
        #: Each label by its folded form, and each spelling's label.
        self._labels: dict[str, str] = {}
        self._spellings: dict[str, str | None] = {}
        self.merged: dict[str, str] = {}

    def __call__(self, cells: pl.Series) -> pl.Series:
        if cells.dtype not in (pl.String, pl.Categorical):
            return cells
        spellings = _distinct(cells)
        new = [spelling for spelling in spellings if spelling not in self._spellings]
        if self._case == "merge" and len(set(map(fold, new))) < len(new):
            # The commonest spelling names the group.
            counts = dict(cells.alias("label").value_counts().iter_rows())
            new.sort(key=lambda spelling: -counts[spelling])
        for spelling in new:
            label = tidy(spelling)
            if label.casefold().rstrip(":") in _TOTALS and not self._allow_totals:
                why = "so the row seems to add up others; remove it, or list the labels to keep with --where"
                raise BadCell(first(cells == spelling), why)
            known = label if self._case == "keep" else self._labels.setdefault(label.casefold(), label)
            if known != label and self._case is None:
                why = f"but the column also holds {known!r}; give --case merge if they are one, else --case keep"
                raise BadCell(first(cells == spelling), why)
            self._spellings[spelling] = known or None
            self.merged |= {label: known} if known != label else {}
        changed = {
            spelling: self._spellings[spelling] for spelling in spellings if self._spellings[spelling] != spelling
        }
        return cells.cast(pl.String).replace(changed) if changed else cells


class Flags:
    """1/0, true/false or yes/no in any case; or whether a cell is one of the `wanted` values."""

    def __init__(self, wanted: list[str] | None, case: str | None) -> None:
        self._key: Callable[[str], str] = tidy if case == "keep" and wanted else fold
        self.wanted = wanted
        self._seen: dict[str, None] = {}
        self._found: set[str] = set()
        #: A type that a parser could read the next cells as, going by those so far.
        self.dtype: pl.DataType | None = None

    def __call__(self, cells: pl.Series) -> pl.Series:
        if self.wanted is None and cells.dtype == pl.Boolean:
            return cells
        if cells.dtype != pl.String and not cells.dtype.is_integer():
            cells = as_text(cells)
        spellings = _distinct(cells)
        keys = [self._key(str(spelling)) for spelling in spellings]
        if self.wanted is None:
            meanings = [_FLAGS.get(key) for key in keys]
            self.dtype = pl.UInt8() if {*keys} <= {"0", "1"} else pl.Boolean() if {*keys} <= {"true", "false"} else None
        else:
            wanted = set(map(self._key, self.wanted))
            meanings = [key in wanted if key else None for key in keys]
            self._found |= wanted.intersection(keys)
            self._seen |= dict.fromkeys(map(str, spellings[: 21 - min(len(self._seen), 21)]))
        yes = [spelling for spelling, meaning in zip(spellings, meanings, strict=True) if meaning]
        flags = cells == yes[0] if len(yes) == 1 else cells.is_in(yes)
        if unread := [spelling for spelling, meaning in zip(spellings, meanings, strict=True) if meaning is None]:
            return pl.select(pl.when(~cells.is_in(unread)).then(flags)).to_series()
        return flags

    def check_found(self, option: str, column: str) -> None:
        for value in self.wanted or ():
            if self._seen and self._key(value) not in self._found:
                raise InputError(
                    f"{option}: {value!r} occurs nowhere in column {column!r}, which holds {listing(self._seen)}"
                )


def _pattern(mark: str, grouping: str) -> str:
    grouped = (
        rf"[1-9][0-9]{{0,2}}([{grouping} '][0-9]{{3}})+|[1-9][0-9]?([{grouping}][0-9]{{2}})+[{grouping}][0-9]{{3}}"
    )
    plain = rf"([0-9]+([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][+-]?[0-9]+)?"
    return rf"^[+-]?(({grouped})([{mark}][0-9]*)?|{plain})$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


class Numbers:
    """A file has one decimal mark, which its numbers show unless all look like 1,234."""

    def __init__(self, mark: str | None, usual_mark: str | None) -> None:
        self.mark, self.usual_mark = mark, usual_mark
        self._given = mark is not None

    @property
    def dtype(self) -> pl.DataType | None:
        """Float64 if a number that any parser reads is sure to be read right."""
        return pl.Float64() if (self.mark or self.usual_mark) == "." else None

    def learn(self, cells: pl.Series) -> None:
        if self.mark is None and cells.dtype == pl.String:
            fits = {mark: _cleaned(cells).str.contains(pattern) for mark, pattern in _PATTERNS.items()}
            votes = {mark: (fits[mark] & ~fits[other]).sum() for mark, other in (".,", ",.")}
            self.mark = max(votes, key=votes.__getitem__) if any(votes.values()) else None
        elif self.mark is None and cells.dtype.is_float():
            # The first few usually settle it.
            self.mark = "." if any((some != some.floor()).any() for some in (cells.head(100), cells)) else None

    def __call__(self, cells: pl.Series) -> pl.Series:
        if cells.dtype.is_float():
            return cells if all_finite(cells) else pl.select(pl.when(cells.is_finite()).then(cells)).to_series()
        if cells.dtype.is_integer() or cells.dtype == pl.Boolean:
            return cells
        if cells.dtype.is_decimal():
            return cells.cast(pl.String).cast(pl.Float64)
        text = _cleaned(cells.cast(pl.String))
        mark, other = ",." if self.mark == "," else ".,"
        fits, fits_other = (text.str.contains(_PATTERNS[one]) for one in (mark, other))
        if self.mark is None:
            unsure = fits & text.str.contains("," if self.usual_mark else "[.,]")
            if unsure.any():
                raise BadCell(
                    first(unsure),
                    "where the mark could be a decimal mark or group thousands; give --decimal . or --decimal ,",
                )
            self.mark = "." if (fits & text.str.contains(".", literal=True)).any() else None
        if (clash := fits_other & ~fits).any():
            cause = "--decimal says" if self._given else "other numbers in the file show"
            raise BadCell(first(clash), f"but {cause} that the decimal mark is {mark!r}; write them all one way")
        digits = (
            text.str.replace_all(f"[{other} ']", "").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        )
        return pl.select(pl.when(fits & digits.is_finite()).then(digits)).to_series()


#: The typographic minus, spaces and apostrophe, and full-width signs and digits.
_LOOK_ALIKES = dict(zip("\u2212\u00a0\u202f\u2009\u2019", "-   '", strict=True))
_LOOK_ALIKES |= {chr(ord(sign) + 0xFEE0): sign for sign in "+-.,0123456789"}


def _cleaned(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.replace_many(_LOOK_ALIKES)
