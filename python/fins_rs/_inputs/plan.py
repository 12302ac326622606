"""Which measures a call computes, and so what its tally must keep."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._chart import MEASURES
from .._errors import InputError, unknown, whole_number
from .containers import Array, as_list

Names: TypeAlias = str | Iterable[str] | None
Bins: TypeAlias = int | Sequence[float] | Array | None


@dataclass(frozen=True, slots=True)
class Plan:
    #: Each measure's position among the results.
    names: dict[str, int]
    #: The measures as the core knows them.
    codes: bytes
    #: Of "scores", "threshold", "bins" and "condition", those that the measures read.
    needs: frozenset[str]
    sums: bool


def plan(measures: Names, scores: bool, threshold: bool, bins: bool, condition: bool) -> Plan:
    """The flags say which of those arguments were given."""
    try:
        if measures is not None and not isinstance(measures, str):
            measures = tuple(measures)
        return _plan(measures, scores, threshold, bins, condition)
    except TypeError:
        raise InputError(f"measures is {measures!r}, but must be a name or a list of names") from None


@lru_cache(maxsize=256)
def _plan(measures: str | tuple[str, ...] | None, *flags: bool) -> Plan:
    given = {name for name, flag in zip(("scores", "threshold", "bins", "condition"), flags, strict=True) if flag}
    if "scores" not in given and (idle := given & {"threshold", "bins"}):
        raise InputError(f"{min(idle)} needs scores=")
    if measures is None:
        measures = tuple(name for name, info in MEASURES.items() if given.issuperset(info.needs))
    elif isinstance(measures, str):
        measures = (measures,)
    if not measures:
        raise InputError("measures is empty; name at least one, or leave it out for all that apply")
    for name in measures:
        if name not in MEASURES:
            raise unknown("measures: there is no measure", name, MEASURES)
        if lacking := [need for need in MEASURES[name].needs if need not in given]:
            raise InputError(f"{name} needs {' and '.join(f'{need}=' for need in lacking)}")
    names = {name: index for index, name in enumerate(dict.fromkeys(measures))}
    needs = [MEASURES[name].needs for name in names]
    codes = bytes(map(_core.MEASURE_NAMES.index, names))
    return Plan(names, codes, frozenset().union(*needs), sums=("scores",) in needs)


def real_number(name: str, value: Any, round_toward: float = math.inf) -> float:
    """An integer that float64 lacks is rounded the way that keeps comparisons with it right."""
    if type(value) is float and not math.isnan(value):
        return value
    try:
        number = math.nan if isinstance(value, (str, bytes, bool)) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if math.isnan(number):
        raise InputError(f"{name} is {value!r}, but must be a number")
    if isinstance(value, (int, np.integer)) and (number < int(value) if round_toward > 0 else number > int(value)):
        return math.nextafter(number, round_toward)
    return number


class Edges(list[float]):
    """Edges that need no checking. Equal-width ones may coincide, which given ones may not."""


def checked_bins(bins: Bins) -> int | list[float]:
    """A number of bins, or their edges."""
    if isinstance(bins, Edges) or (type(bins) is int and 1 <= bins <= _core.MAX_BINS):
        return bins
    given: Any = bins
    is_count = isinstance(given, str) or not hasattr(given, "__len__") or getattr(given, "ndim", 1) == 0
    count = whole_number("bins", given, least=1) if is_count else len(given) - 1
    if count > _core.MAX_BINS:
        raise InputError(f"bins: {count:,} is more than the limit of {_core.MAX_BINS:,} bins; use fewer")
    if is_count:
        return count
    edges = [real_number("an edge in bins", edge, -math.inf) for edge in as_list(given)]
    if count < 1:
        raise InputError(f"bins is {edges}, but needs at least two edges")
    for index, (lower, upper) in enumerate(pairwise(edges), 1):
        if upper <= lower:
            raise InputError(f"bins: edge {index} is {upper!r} after {lower!r}, but the edges must increase")
    return Edges(edges)
