"""Looks inside NumPy, pandas, Polars and Arrow columns. None of the last three is imported here."""

import sys
from collections.abc import Sequence, Set
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import dtype, ndarray

from .._core import ArrowColumn
from .._errors import InputError

#: Anything that can stand for a column: the column itself, or its name in `data`.
Column: TypeAlias = Any
Array: TypeAlias = ndarray[Any, dtype[Any]]
#: What the core reads. The tuple is values, a mask of the missing, and a value that means missing.
Raw: TypeAlias = Array | ArrowColumn | tuple[Array, Array | None, int | None]

#: Arrow's format strings for numbers, for text, and for dates, timestamps and durations.
ARROW_NUMBERS = frozenset("nbcCsSiIlLfg")
ARROW_TEXT = frozenset(["u", "U", "z", "Z", "vu", "vz"])
ARROW_TIMES = ("tdD", "ts", "tD")


class Masked(NamedTuple):
    values: Array
    mask: Array


class Coded(NamedTuple):
    """A categorical column, whose categories are in their declared order."""

    codes: Raw
    categories: Any


def library(value: object) -> str:
    """The library that a value's class, or a class it extends, comes from."""
    return _library_of(type(value))  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def _library_of(own: type) -> str:
    for kind in own.__mro__:
        name = kind.__module__.partition(".")[0].lstrip("_")
        if name in ("pandas", "polars", "pyarrow", "narwhals", "pyspark", "duckdb", "dask"):
            return name
    return ""


def unwrap(column: Column, name: str) -> Array | Masked | Coded | ArrowColumn | list[Any]:
    """The column's storage, or a list of its values if the core cannot read that."""
    if isinstance(column, (list, Coded)):
        return column
    if isinstance(column, np.ndarray):
        if column.ndim != 1:
            raise _not_one_column(name, column.shape)
        if type(column) is not np.ndarray and np.ma.is_masked(column):
            return Masked(np.asarray(column), np.ma.getmaskarray(column))
        return np.asarray(column)
    source = library(column)
    if source == "narwhals":
        return unwrap(column.to_native(), name)
    if hasattr(column, "columns"):
        raise _not_one_column(name, getattr(column, "shape", "of a table"))
    if source == "pandas":
        return _from_pandas(column, name)
    if hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__"):
        return _from_arrow(column, source, name)
    if isinstance(column, range):
        return np.arange(column.start, column.stop, column.step)
    # Positions have no order to lose.
    if isinstance(column, Set) and name == "indices":
        return list(column)
    if isinstance(column, Sequence) and not isinstance(column, (str, bytes)):
        return list(column)
    if hasattr(column, "__array__"):
        return unwrap(np.asarray(column), name)
    raise InputError(f"{name} is of type {type(column).__name__}, but must be a list, an array or a series")


def _not_one_column(name: str, shape: object) -> InputError:
    return InputError(f"{name} has the shape {shape}, but must be a single 1-D column")


def _from_pandas(column: Column, name: str) -> Array | Masked | Coded | ArrowColumn | list[Any]:
    if isinstance(column.dtype, np.dtype):
        return unwrap(column.to_numpy(), name)
    pandas, array = sys.modules["pandas"], getattr(column, "array", column)
    if isinstance(array, pandas.Categorical):
        return Coded((array.codes, None, -1), array.categories)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return unwrap(array.__arrow_array__(), name)
    if isinstance(array, (pandas.arrays.IntegerArray, pandas.arrays.FloatingArray, pandas.arrays.BooleanArray)):
        # The public ways to get at these two copy them.
        return Masked(array._data, array._mask)
    if isinstance(array, pandas.arrays.DatetimeArray) and "pyarrow" in sys.modules:
        return unwrap(sys.modules["pyarrow"].array(array), name)
    return np.asarray(array, object)


def _from_arrow(column: Column, source: str, name: str) -> Coded | ArrowColumn | list[Any]:
    if source == "polars":
        dtype, kind = column.dtype, type(column.dtype).__name__
        if kind in ("Object", "Int128", "UInt128"):
            return as_list(column)
        if kind == "Enum":
            return Coded(ArrowColumn(column.to_physical()), dtype.categories)
        # Polars would recode every row to export this; its own codes are there to borrow.
        if kind == "Categorical" and len(column) > 10_000 and hasattr(column.cat, "to"):
            codes = column.to_physical()
            # All categoricals share their codes by default, so these may lie far beyond this column's.
            if (size := (codes.max() or 0) + 1) <= len(column) // 2:
                every_code = sys.modules["polars"].int_range(size, dtype=codes.dtype, eager=True)
                return ArrowColumn(codes).keyed(ArrowColumn(every_code.cat.to(dtype, strict=False).cast(str).rechunk()))
    arrow = ArrowColumn(column)
    if arrow.format.startswith(("+l", "+L", "+w", "+s")):
        raise _not_one_column(name, "of a nested column")
    if arrow.is_dictionary and source == "pyarrow" and column.type.ordered and len(column):
        pyarrow = sys.modules["pyarrow"]
        chunks = getattr(column, "chunks", [column])
        categories = chunks[0].dictionary
        if any(not chunk.dictionary.equals(categories) for chunk in chunks):
            chunks = column.unify_dictionaries().chunks
            categories = chunks[0].dictionary
        if len(categories.drop_null().unique()) == len(categories):
            return Coded(ArrowColumn(pyarrow.chunked_array([chunk.indices for chunk in chunks])), categories)
    readable = arrow.format in ARROW_NUMBERS or arrow.format in ARROW_TEXT
    return arrow if readable or arrow.format.startswith(ARROW_TIMES) else as_list(column)


def as_list(column: Column) -> list[Any]:
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, method):
            return list(getattr(column, method)())
    try:
        return list(column)
    except TypeError:
        raise InputError(f"cannot read values from an object of type {type(column).__name__}") from None


def as_objects(values: Array, mask: Array | None) -> Array:
    objects = np.require(values, object, ["C", "A"])
    return objects if mask is None else np.where(mask, np.array(None), objects)


def is_missing(value: object) -> bool:
    """None, NaN, NaT, pandas' NA and NumPy's masked."""
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType":
        return True
    differs = value != value
    return isinstance(differs, (bool, np.bool_)) and bool(differs)
