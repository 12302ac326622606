"""The core's rules for reading an item, as expressions. Each gives null for a bad value."""

import datetime as dt
import math
import sys
from decimal import Decimal
from typing import Any

import narwhals as nw
from narwhals.dtypes import DType

from .._inputs.labels import plain

KEY = nw.Int32()
_EXACT = 2.0**53


def is_number(dtype: DType) -> bool:
    return dtype.is_numeric() or dtype == nw.Boolean


def as_float(name: str, dtype: DType) -> nw.Expr:
    column = nw.col(name)
    if isinstance(dtype, nw.Decimal) and dtype.precision > 15:
        # Only by way of text do all engines round a long decimal to the nearest float.
        column = column.cast(nw.String)
    return column if dtype == nw.Float64 else column.cast(nw.Float64)


def within(number: nw.Expr, low: float, high: float) -> nw.Expr:
    """False for NaN, which every engine here sorts above infinity."""
    return (number >= max(low, -sys.float_info.max)) & (number <= min(high, sys.float_info.max))


def exact(name: str, dtype: DType) -> nw.Expr | None:
    """Whether float64 holds the integer exactly, if the type has any that it does not."""
    top = {"Int64": 2.0**63, "UInt64": 2.0**64, "Int128": 2.0**127}.get(str(dtype))
    if top is None:
        return None
    rounded = as_float(name, dtype).clip(upper_bound=math.nextafter(top, 0))
    return rounded.cast(dtype) == nw.col(name)


def is_count(number: nw.Expr) -> nw.Expr:
    return within(number, 0, _EXACT - 1) & (number.floor() == number)


def level(score: nw.Expr, cuts: list[float]) -> nw.Expr:
    """How many cuts the score is above, as a balanced sum so that the query stays shallow."""
    if len(cuts) == 1:
        return (score > cuts[0]).cast(KEY)
    return level(score, cuts[: len(cuts) // 2]) + level(score, cuts[len(cuts) // 2 :])


def flag(name: str, dtype: DType, value: Any) -> nw.Expr:
    """1 or 0."""
    column, value = nw.col(name), plain(value)
    if value is None:
        if dtype == nw.Boolean:
            return column.cast(KEY)
        one, zero = (_equals(name, dtype, number) for number in (1, 0))
        return nw.when(one | zero).then(one.cast(KEY))
    known = ~column.is_null() & ~column.is_nan() if dtype.is_float() else ~column.is_null()
    return nw.when(known).then(_equals(name, dtype, value).cast(KEY))


def _equals(name: str, dtype: DType, value: Any) -> nw.Expr:
    """Python's equality: an engine would convert one side, and find 1 equal to "1"."""
    column = nw.col(name)
    if isinstance(value, str) and dtype in (nw.String, nw.Categorical, nw.Enum):
        return column.cast(nw.String) == nw.lit(value)
    if isinstance(value, int | float | Decimal) and is_number(dtype):
        if dtype.is_integer() and isinstance(value, int) and abs(value) < 2**63:
            return column == int(value) if 0 <= value < 128 else column.cast(nw.String) == nw.lit(str(value))
        return as_float(name, dtype) == nw.lit(float(value)).cast(
            nw.Float32 if dtype == nw.Float32 else nw.Float64
        ).cast(nw.Float64)
    kinds = {dt.date: nw.Date, dt.datetime: nw.Datetime, dt.timedelta: nw.Duration, dt.time: nw.Time, bytes: nw.Binary}
    if type(value) in kinds and dtype == kinds[type(value)]:
        return column == nw.lit(value)
    # Never true, but still an expression of the column.
    return column.is_null() & ~column.is_null()
