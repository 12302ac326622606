"""Finds the columns that a call names, and checks that they line up."""

from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

from .._errors import InputError, unknown
from .containers import Column, library

#: A pandas, Polars or PyArrow table, a dict of columns, or a query engine's table.
Data: TypeAlias = Any


def column_names(data: Data) -> list[Any] | None:
    """None if `data` is no table."""
    if isinstance(data, Mapping):
        return list(data)
    names = getattr(data, "column_names", None) if library(data) == "pyarrow" else getattr(data, "columns", None)
    if names is None:
        names = getattr(getattr(data, "dtype", None), "names", None)
    return None if names is None else list(names)


def is_engine(data: Data) -> bool:
    source = library(data)
    return source in ("pyspark", "duckdb", "dask") or type(data).__name__ == "LazyFrame"


class Table:
    """The `data` of one call, if any."""

    # The first pandas index seen, and whose it was.
    _index: tuple[Any, str] | None = None

    def __init__(self, data: Data) -> None:
        self.data = data
        if data is not None:
            names = column_names(data)
            if names is None:
                raise InputError(f"data is of type {type(data).__name__}, but must be a table or a dict of columns")
            self.names = names

    def find(self, column: Column, argument: str) -> Column:
        if isinstance(column, str):
            if self.data is None:
                raise InputError(f"{argument} is the name {column!r}, but there is no data= to look it up in")
            column = self.named(column, argument)
        index = getattr(column, "index", None)
        if index is not None and not callable(index):
            self._check_index(index, argument)
        return column

    def named(self, name: Any, argument: str) -> Column:
        if name not in self.names:
            raise unknown(f"{argument}: the data has no column", name, self.names)
        if self.names.count(name) > 1:
            raise InputError(f"{argument}: the data has several columns named {name!r}; rename them")
        return self.data[name]

    def _check_index(self, index: Any, argument: str) -> None:
        if self._index is None:
            self._index = index, argument
        elif len(index) == len(self._index[0]) and not index.equals(self._index[0]):
            raise InputError(
                f"{argument} and {self._index[1]} are pandas columns whose indexes differ, so their rows may"
                " not be the same items; align them, or pass .to_numpy() to pair them by position"
            )

    def attributes(self, given: Column, argument: str) -> dict[str, Column]:
        """The one or several columns that `groups` or `by` stands for, by name."""
        return {name: self.find(column, argument) for name, column in named_columns(given, argument, self.data).items()}


def named_columns(given: Column, argument: str, data: Data) -> dict[str, Column]:
    """Each attribute that `given` stands for: its column, or that column's name in `data`."""
    columns: Collection[tuple[Any, Column]]
    if isinstance(given, str):
        return {given: given}
    if isinstance(given, Mapping):
        columns = given.items()
    elif isinstance(given, (list, tuple)) and data is not None and given and all(isinstance(n, str) for n in given):
        columns = [(name, name) for name in given]
    elif (names := column_names(given)) is not None:
        table = Table(given)
        columns = [(name, table.named(name, argument)) for name in names]
    else:
        name = getattr(given, "name", None)
        return {name if name and isinstance(name, str) else default_name(argument): given}
    found = {str(name): column for name, column in columns}
    if not found or len(found) < len(columns):
        raise InputError(f"{argument} must name at least one column of the data, and each only once")
    return found


def default_name(argument: str) -> str:
    """What an argument's only column is called if it has no name of its own."""
    return argument.removesuffix("s")


def column_title(argument: str, name: str) -> str:
    """What errors call one of an argument's columns."""
    return argument if argument.startswith(name) else f"{argument} ({name!r})"
