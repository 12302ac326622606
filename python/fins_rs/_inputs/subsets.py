"""Many subsets at once: laid end to end as one column, with marks that tell them apart."""

import sys
from itertools import chain
from typing import Any

import numpy as np

from .. import _core
from .._errors import InputError
from .arguments import cutoff
from .containers import Array, Raw, as_list, library
from .numbers import number_column


def listed(subsets: Any, name: str) -> tuple[Any, Array]:
    """All members of the subsets as one column, and where each subset ends, after a leading 0."""
    source = library(subsets)
    if source and hasattr(subsets, "columns"):
        subsets = subsets.to_numpy() if source != "pyarrow" else np.asarray(subsets)
    elif source == "pandas":
        arrow = getattr(getattr(subsets, "array", None), "__arrow_array__", None)
        subsets = arrow() if arrow else as_list(subsets)
    if isinstance(subsets, np.ndarray) and subsets.ndim == 2:
        return subsets.reshape(-1), _core.progression(0, subsets.shape[1], len(subsets) + 1)
    if hasattr(subsets, "__arrow_c_stream__") or hasattr(subsets, "__arrow_c_array__"):
        members, ends = _core.ArrowColumn(subsets).flatten()
        if not members.is_dictionary:
            return members, ends
    rows = subsets if isinstance(subsets, list) else as_list(subsets)
    kinds = set(map(type, rows))
    if any(issubclass(kind, (str, bytes, dict)) or not hasattr(kind, "__len__") for kind in kinds):
        index = next(
            i for i, row in enumerate(rows) if isinstance(row, (str, bytes, dict)) or not hasattr(row, "__len__")
        )
        raise InputError(f"subset {index}: {name} holds {rows[index]!r}, but needs a list or an array per subset")
    ends = np.zeros(len(rows) + 1, np.uintp)
    np.cumsum(np.fromiter(map(len, rows), np.uintp, len(rows)), out=ends[1:])
    if kinds == {np.ndarray}:
        filled = [row for row in rows if row.size]
        if len({(row.dtype, row.ndim) for row in filled}) == 1:
            return np.concatenate(filled), ends
    return list(chain.from_iterable(rows if kinds <= {list, tuple} else map(as_list, rows))), ends


def members(flat: Any, ends: Array, name: str) -> Raw:
    if isinstance(flat, _core.ArrowColumn):
        return flat
    if isinstance(flat, list) and name == "indices":
        # One stray value changes the type of the whole column, so it is named here.
        unboxed = _core.unbox(flat)
        if unboxed is not None and unboxed[0].dtype.kind == "i":
            return unboxed
        for row, item in enumerate(flat):
            if not isinstance(item, (int, np.integer)) or isinstance(item, bool) or abs(int(item)) >= 2**63:
                raise _bad_member(ends, row, name, item, "which is not a position")
    try:
        return number_column(flat, name)
    except InputError:
        if not isinstance(flat, list):
            raise
        kind = str if isinstance(flat[0], str) else int | np.integer | np.bool_
        row = next((row for row, item in enumerate(flat) if not isinstance(item, kind)), 0)
        raise _bad_member(ends, row, name, flat[row], "whose type does not fit") from None


def _bad_member(ends: Array, row: int, name: str, item: Any, fault: str) -> InputError:
    subset = int(np.searchsorted(ends, row, side="right")) - 1
    return InputError(f"subset {subset}: {name}: row {row - int(ends[subset])} holds {item!r}, {fault}")


def check_masks(ends: Array, pool_rows: int) -> None:
    lengths = np.diff(ends)
    for subset in np.flatnonzero(lengths != pool_rows)[:1]:
        raise InputError(f"subset {subset}: selected has {lengths[subset]} flags, but the pool has {pool_rows} rows")


def cutoffs(top_k: Any) -> Array:
    if not hasattr(top_k, "__len__") or getattr(top_k, "ndim", 1) != 1:
        raise InputError(f"top_k is {top_k!r}, but a sweep needs a list or a range of cut-offs")
    if (count := len(top_k)) > _core.MAX_RESULT_VALUES:
        raise InputError(f"top_k has more than the limit of {_core.MAX_RESULT_VALUES:,} cut-offs")
    if isinstance(top_k, range) and count > 1 and 0 <= top_k.start < sys.maxsize and 0 <= top_k[-1] < sys.maxsize:
        return _core.progression(top_k.start, top_k.step, count)
    if type(top_k) is np.ndarray and top_k.dtype.kind in "iu" and (top_k >= 0).all():
        return top_k.astype(np.uintp)
    return np.array([cutoff(k) for k in as_list(top_k)], np.uintp)
