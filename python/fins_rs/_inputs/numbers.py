"""Columns of scores, flags, counts, positions and ids. The core checks their values."""

from numbers import Integral, Number
from typing import Any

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


def number_column(column: Column, name: str) -> Raw:
    """Text passes through too: ids may be text, and elsewhere the core names the bad row."""
    if is_native(column):
        return column
    stored = unwrap(column, name)
    if isinstance(stored, _core.ArrowColumn):
        if not stored.is_dictionary and not stored.format.startswith(ARROW_TIMES):
            return stored
        stored = as_list(column)
    elif isinstance(stored, Coded):
        stored = as_list(column)
    elif not isinstance(stored, list):
        values, mask = stored if isinstance(stored, Masked) else (stored, None)
        if values.dtype.kind == "f" and values.dtype.char not in "fd":
            values = values.astype(np.float32 if values.itemsize == 2 else np.float64)
        if values.dtype.kind in "biufUS":
            return values if mask is None else (values, mask, None)
        if values.dtype.kind in "mM":
            raise InputError(f"{name} holds {values.dtype}, but needs numbers")
        stored = as_objects(values, mask)
    return _core.unbox(stored) or _core.pack_text(stored) or _from_mixed(list(stored), name)


def _from_mixed(items: list[Any], name: str) -> Raw:
    kinds = set(map(type, items))
    if all(_is_number(kind) for kind in kinds):
        return _exact_array(items, kinds, name)
    mask = np.fromiter(map(is_missing, items), bool, len(items))
    known = [
        None if missing else str(item) if isinstance(item, str) else item
        for item, missing in zip(items, mask, strict=True)
    ]
    if text := _core.pack_text(known):
        return text
    for row, item in enumerate(known):
        if item is not None and not _is_number(type(item)):
            if np.ndim(item):
                fault = "so it is no 1-D column"
            elif name == "ids":
                fault = "but ids must be all integers or all text"
            else:
                fault = "which is not a number"
            raise InputError(f"{name}: row {row} holds {item!r}, {fault}")
    filled = [0 if item is None else item for item in known]
    return _exact_array(filled, set(map(type, filled)), name), mask, None


def _is_number(kind: type) -> bool:
    return issubclass(kind, (Number, np.bool_)) and not issubclass(kind, (complex, np.complexfloating, np.timedelta64))


def _exact_array(items: list[Any], kinds: set[type], name: str) -> Array:
    if kinds == {np.float32} or kinds == {np.bool_}:
        return np.array(items)
    if all(issubclass(kind, (Integral, np.bool_)) for kind in kinds):
        for dtype in (np.int64, np.uint64):
            try:
                return np.array([*map(int, items)], dtype)
            except OverflowError:
                continue
    try:
        floats = np.array(items, np.float64)
    except (OverflowError, ValueError) as error:
        raise InputError(f"{name}: {error}") from None
    for row in np.flatnonzero(np.abs(floats) >= 2.0**53):
        if isinstance(items[row], Integral) and int(items[row]) != float(floats[row]):
            raise InputError(f"{name}: row {row} holds {items[row]}, which float64 cannot hold exactly")
    return floats


def is_float32(raw: Raw) -> bool:
    if type(raw) is _core.ArrowColumn:
        return raw.format == "f"
    return (raw[0] if isinstance(raw, tuple) else raw).dtype.char == "f"
