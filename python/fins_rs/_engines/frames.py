"""Opens an engine's table, and brings back small results."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import narwhals as nw

from .._errors import InputError, require, unknown
from .._inputs.containers import library
from .._inputs.tables import Data


def open_frame(data: Data, columns: dict[str, tuple[str, Any]]) -> "nw.LazyFrame[Any]":
    """The columns under new names. Each comes with the argument that named it.

    They are picked by position, since each engine reads dots, stars or quotes in a name its own way.
    """
    engine = library(data)
    if engine == "narwhals":
        return open_frame(data.to_native(), columns)
    if engine == "dask":
        raise InputError("Dask tables are not supported; update a Tally per partition, or use Spark, DuckDB or Polars")
    if engine != "polars" and not hasattr(type(data), "columns"):
        raise InputError(f"data is a {type(data).__name__}, but must be a Spark DataFrame or a DuckDB relation")
    names = data.collect_schema().names() if engine == "polars" else list(data.columns)
    positions = {}
    for alias, (argument, name) in columns.items():
        if not isinstance(name, str):
            raise InputError(f"with a query engine's table as data, {argument} must name a column")
        if name not in names:
            raise unknown(f"{argument}: the data has no column", name, names)
        if names.count(name) > 1:
            raise InputError(f"{argument}: the data has several columns named {name!r}; rename them")
        positions[alias] = names.index(name)
    if engine == "polars":
        native = data.select(**{alias: require("polars").nth(position) for alias, position in positions.items()})
    elif engine == "duckdb":
        native = data.project(", ".join(f"#{position + 1} as {alias}" for alias, position in positions.items()))
    else:
        numbered = data.toDF(*(f"_{position}" for position in range(len(names))))
        native = numbered.selectExpr(*(f"_{position} as {alias}" for alias, position in positions.items()))
    frame: nw.LazyFrame[Any] = nw.from_native(native)
    return frame


def collect(frame: "nw.LazyFrame[Any]") -> "nw.DataFrame[Any]":
    if frame.implementation.is_polars():
        return frame.collect(engine="streaming")
    require("pyarrow")
    return frame.collect(backend="pyarrow")


@contextmanager
def without_row_numbers() -> Iterator[None]:
    """An engine's rows have no order, so the number of one would mislead."""
    try:
        yield
    except InputError as error:
        raise InputError(re.sub(r": row \d+ holds", ": a row holds", str(error), count=1)) from None
