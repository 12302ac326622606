"""Outcomes, features and distances as checked float64 arrays."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _core
from .._core import is_native
from .._errors import InputError, listing
from .._inputs.containers import Array
from .._inputs.numbers import is_float32, number_column
from .._inputs.plan import real_number
from .._inputs.tables import Table, column_names, column_title, default_name

_FLOAT64 = np.dtype(np.float64)
#: Beyond this, a square overflows.
_LARGEST = 1e150
#: Distances that differ by less than this share count as symmetric.
_SLACK = 1e-6


class Matrix:
    """A row per person, from an array, a column, a table, or names in `data`."""

    def __init__(self, given: Any, argument: str, table: Table) -> None:
        self.names: list[str] = []
        named = isinstance(given, (list, tuple)) and given and all(isinstance(name, str) for name in given)
        if named and table.data is None:
            raise InputError(f"{argument} is a list of names, but there is no data= to look them up in")
        if is_native(given):
            self.names, self.float32 = [default_name(argument)], is_float32(given)
            self.values = _core.numbers(given, argument)[:, None]
        elif isinstance(given, str) or named or not _is_nested(given) or column_names(given) is not None:
            columns = {name: number_column(c, argument) for name, c in table.attributes(given, argument).items()}
            titles = {name: column_title(argument, name) for name in columns}
            arrays = [_core.numbers(raw, titles[name]) for name, raw in columns.items()]
            if len({len(array) for array in arrays}) > 1:
                raise InputError(f"{argument} has columns of lengths {listing(map(len, arrays))}; they must be equal")
            self.names, self.float32 = list(columns), any(map(is_float32, columns.values()))
            self.values = np.column_stack(arrays) if len(arrays) > 1 else arrays[0][:, None]
        else:
            self.values, self.float32 = floats(given, argument)
            if self.values.ndim != 2 or not self.values.shape[1]:
                raise InputError(f"{argument} has the shape {self.values.shape}, but needs a row per person")
            self.refuse_beyond(sys.float_info.max, argument, "but must be a finite number")

    def refuse_beyond(self, limit: float, argument: str, why: str) -> None:
        """Refuses NaN, and any number further than `limit` from 0."""
        if not _core.all_within(self.values, limit):
            refuse(argument, self.values, ~(np.abs(self.values) <= limit), why)


def _is_nested(given: Any) -> bool:
    if isinstance(given, (list, tuple)):
        return bool(given) and hasattr(given[0], "__len__") and not isinstance(given[0], str)
    return bool(getattr(given, "ndim", 1) > 1)


def floats(given: Any, argument: str) -> tuple[Array, bool]:
    """The values as contiguous float64, and whether they were less precise than that."""
    if type(given) is np.ndarray and given.dtype is _FLOAT64 and given.flags.c_contiguous:
        return given, False
    try:
        array = np.asarray(np.ma.filled(given.astype(float), np.nan) if hasattr(given, "filled") else given)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it holds {array.dtype}")
        return np.require(array, np.float64, ["C", "A"]), array.dtype.char in "ef"
    except (TypeError, ValueError, OverflowError) as error:
        if isinstance(given, (list, tuple)):
            for row in (row for row, values in enumerate(given) if np.shape(values) != np.shape(given[0])):
                raise InputError(f"{argument}: row {row} is not as long as row 0") from None
        raise InputError(f"{argument} must be an array of numbers, but {error}") from None


def refuse(argument: str, values: Array, bad: Array, why: str, first_row: int = 0) -> None:
    if bad.any():
        place = np.unravel_index(bad.argmax(), bad.shape)
        column = f", column {place[1]}" if values.ndim > 1 and values.shape[1] > 1 else ""
        raise InputError(f"{argument}: row {first_row + place[0]}{column} holds {values[place]}, {why}")


def feature_weights(weights: Any, features: Matrix) -> list[float]:
    width = features.values.shape[1]
    if weights is not None and isinstance(weights, Mapping):
        if unknown := [name for name in weights if name not in features.names]:
            raise InputError(f"weights names {listing(unknown)}, but the features are {listing(features.names)}")
        weights = [weights.get(name, 1.0) for name in features.names]
    checked = [1.0] * width
    if weights is not None:
        checked = [real_number("a weight", weight) for weight in np.ravel(weights).tolist()]
        if len(checked) != width or not all(0 <= weight < np.inf for weight in checked):
            raise InputError(
                f"weights is {checked}, but needs a finite number of 0 or more for each of {width} features"
            )
    features.refuse_beyond(_LARGEST / max(*checked, 1.0), "features", "which is too large to measure distances with")
    return checked


def checked_distances(given: Any, people: int) -> tuple[Array, bool]:
    distances, float32 = floats(given, "distances")
    pairs = people * (people - 1) // 2
    if distances.shape not in ((people, people), (pairs,)):
        raise InputError(
            f"distances has the shape {distances.shape}, but {people:,} people need a square ({people}, {people})"
            f" or a condensed ({pairs},)"
        )
    if not distances.min() >= 0:
        if distances.ndim == 1:
            index = int((~(distances >= 0)).argmax())
            row = int(np.searchsorted(np.cumsum(np.arange(people - 1, 0, -1)), index, side="right"))
            raise InputError(f"distances: row {row} (entry {index}) holds {distances[index]}, but must be 0 or more")
        refuse("distances", distances, ~(distances >= 0), "but must be 0 or more")
    if distances.ndim == 2:
        _check_square(distances)
    return distances, float32


def _check_square(distances: Array) -> None:
    diagonal, side = np.diagonal(distances), 256
    refuse("distances", diagonal, diagonal > _SLACK, "on the diagonal, but a person's own distance must be 0")
    # In tiles, which keeps memory small and the transpose in the cache.
    for top in range(0, len(distances), side):
        for left in range(top, len(distances), side):
            ours, mirrored = (
                distances[top : top + side, left : left + side],
                distances[left : left + side, top : top + side].T,
            )
            if not np.array_equal(ours, mirrored):
                for row, column in np.add(
                    np.argwhere(~np.isclose(ours, mirrored, rtol=_SLACK, atol=0))[:1], (top, left)
                ):
                    raise InputError(
                        f"distances: row {row}, column {column} holds {distances[row, column]} but its mirror image"
                        f" holds {distances[column, row]}; distances must be symmetric"
                    )
