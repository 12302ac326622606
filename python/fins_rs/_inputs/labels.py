"""Columns of labels. The core sorts numbers and text itself; other labels go in as integers, with
a decoder that turns them back."""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from numbers import Number
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np

from .. import _core
from .._core import is_native
from .._errors import InputError
from .containers import (
    ARROW_TIMES,
    Array,
    Coded,
    Column,
    Masked,
    Raw,
    as_list,
    as_objects,
    is_missing,
    unwrap,
)

_NOT_A_TIME = np.iinfo(np.int64).min


class Categories:
    """Labels by position, in sorted order unless their order was `declared`."""

    def __init__(self, labels: Any, declared: bool) -> None:
        self._labels, self.declared = labels, declared

    @cached_property
    def labels(self) -> list[Any]:
        return self._labels if isinstance(self._labels, list) else as_list(self._labels)

    @cached_property
    def positions(self) -> dict[Any, int]:
        """A missing label's is -1."""
        return dict(zip(self.labels, range(len(self.labels)), strict=True)) | {None: -1}

    def ranks(self, found: Sequence[Any]) -> Array:
        """Each found label's position, and a last -1 that a code of -1 picks."""
        return np.fromiter(map(self.positions.__getitem__, [*found, None]), np.int32, len(found) + 1)

    def __call__(self, codes: list[Any]) -> list[Any]:
        labels = self.labels
        return [None if code is None else labels[code] for code in codes]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Categories) or self.declared != other.declared:
            return False
        if self._labels is other._labels:
            return True
        return self.labels == other.labels and [*map(type, self.labels[:1])] == [*map(type, other.labels[:1])]

    def __reduce__(self) -> tuple[Any, ...]:
        return Categories, (self.labels, self.declared)


@dataclass(frozen=True)
class Times:
    """Dates, timestamps or durations, stored as integers of a NumPy `dtype`."""

    dtype: str
    zone: str = ""

    def __call__(self, integers: list[Any]) -> list[Any]:
        known = [_NOT_A_TIME if integer is None else integer for integer in integers]
        times = [plain(time) for time in np.array(known, np.int64).view(self.dtype)]
        if not self.zone:
            return times
        zone = dt.datetime.strptime(self.zone, "%z").tzinfo if self.zone[0] in "+-" else ZoneInfo(self.zone)
        return [_in_zone(time, zone) if isinstance(time, dt.datetime) else time for time in times]


def _in_zone(time: dt.datetime, zone: dt.tzinfo | None) -> dt.datetime:
    local = time.replace(tzinfo=dt.UTC).astimezone(zone)
    # The two times of a repeated hour compare equal within a zone, so they keep their offsets.
    offset = local.utcoffset() or dt.timedelta()
    repeated = local.replace(fold=1 - local.fold).utcoffset() != offset
    return local.astimezone(dt.timezone(offset)) if repeated else local


Decoder: TypeAlias = Categories | Times | None


def plain(label: Any) -> Any:
    """A NumPy scalar as a Python value, unless that would lose some of it."""
    if not isinstance(label, np.generic):
        return label
    if isinstance(label, (np.datetime64, np.timedelta64)) and isinstance(label.item(), int):
        micro = label.astype(f"{label.dtype.char}8[us]", casting="unsafe")
        return micro.item() if not isinstance(micro.item(), int) and _same_time(micro, label) else label
    return label.item()


def _same_time(a: Any, b: Any) -> bool:
    return bool(np.can_cast(b.dtype, a.dtype, "same_kind") and a == b)


def label_column(column: Column, name: str, *, for_parts: bool = False) -> tuple[Raw, Decoder]:
    if is_native(column):
        return column, None
    stored = unwrap(column, name)
    if isinstance(stored, Coded):
        return stored.codes, Categories(stored.categories, declared=True)
    if isinstance(stored, _core.ArrowColumn):
        return stored, _arrow_times(stored.format) if stored.format.startswith(ARROW_TIMES) else None
    if not isinstance(stored, list):
        values, mask = stored if isinstance(stored, Masked) else (stored, None)
        if values.dtype.kind in "mM":
            native = values.astype(values.dtype.newbyteorder("="), copy=False)
            return (native.view(np.int64), mask, _NOT_A_TIME), Times(native.dtype.str)
        if values.dtype.kind in "biuUS" or values.dtype.char in "fd":
            return (values, mask, None), None
        stored = as_objects(values, mask)
    read = _core.unbox(stored) or _core.code_text(stored, for_parts)
    return (read, None) if read else _from_objects(stored, name, for_parts)


def _arrow_times(format: str) -> Times:
    if format == "tdD":
        return Times("M8[D]")
    unit = "s" if format[2] == "s" else format[2] + "s"
    return Times(f"m8[{unit}]") if format[1] == "D" else Times(f"M8[{unit}]", format[4:])


def _from_objects(items: list[Any] | Array, name: str, for_parts: bool) -> tuple[Raw, Categories]:
    try:
        codes, found, type_rows = _core.factorize(items, for_parts)
    except TypeError as error:
        raise InputError(f"{name} must be a 1-D column of labels, or a dict of them, but holds an {error}") from None
    examples = [(row, items[row]) for row in type_rows if not is_missing(items[row])]
    for row, example in examples:
        if family(example) != family(examples[0][1]):
            raise InputError(
                f"{name}: row {row} holds {example!r} but row {examples[0][0]} holds {examples[0][1]!r};"
                " a column's labels must be of one type, so convert them"
            )
    if all(type(items[row]) in (str, int, float, bool) for row in type_rows):
        labels = sorted(found)
    else:
        found = [None if is_missing(label) else plain(label) for label in found]
        labels = in_order({label for label in found if label is not None})
    categories = Categories(labels, declared=False)
    return (categories.ranks([None, *found])[codes], None, -1), categories


def family(label: Any) -> object:
    """Labels of one family can share a column."""
    if type(label) is str:
        return str
    label = plain(label)
    if isinstance(label, (np.datetime64, dt.datetime)):
        return dt.datetime, getattr(label, "tzinfo", None) is None
    if isinstance(label, np.timedelta64):
        return dt.timedelta
    kinds = (bool, Number, str, bytes, dt.timedelta, tuple)
    return next((kind for kind in kinds if isinstance(label, kind)), type(label))


def in_order(labels: Iterable[Any]) -> list[Any]:
    labels = list(labels)
    try:
        return sorted(labels)
    except TypeError:
        if isinstance(labels[0], Enum):
            return sorted(labels, key=list(type(labels[0])).index)
        return sorted(labels, key=repr)


def decoded(groups: _core.Groups, attribute: int, decoder: Decoder) -> list[Any]:
    """An attribute's label in every row of a tally."""
    labels = groups.labels(attribute)
    return decoder(labels) if decoder else labels


def group_labels(groups: _core.Groups, decoders: Sequence[Decoder]) -> list[Any]:
    """Every group's label: a tuple where there are several attributes."""
    columns = [decoded(groups, index, decoder)[: groups.labelled] for index, decoder in enumerate(decoders)]
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


def occurring(raw: Raw, decoder: Decoder) -> list[Any]:
    return group_labels(_core.distinct(raw), [decoder])


def stored_form(value: Any, raw: Raw, decoder: Decoder) -> object:
    """What the core sees where the column holds `value`. NaN matches nothing."""
    value = plain(value)
    if decoder is None:
        return value if isinstance(value, (str, bytes, int, float)) else np.nan
    stored = range(len(decoder.labels)) if isinstance(decoder, Categories) else occurring(raw, None)
    pairs = zip(stored, decoder(list(stored)), strict=True)
    return next((code for code, label in pairs if label == value), np.nan)
