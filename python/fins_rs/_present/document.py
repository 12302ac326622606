"""A result's findings, tables and charts, apart from how they are set; and what all results share."""

import datetime as dt
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import require

if TYPE_CHECKING:
    import pandas
    import polars
    from matplotlib.figure import Figure


@dataclass
class Table:
    title: str
    header: Sequence[str]
    #: A letter per column: "l" for text, "r" for numbers.
    align: str
    rows: Sequence[Sequence[str]]
    note: str = ""


@dataclass
class Chart:
    description: str
    draw: Callable[[], "Figure"]


@dataclass
class Document:
    title: str
    lead: str
    #: Sentences, under their headings.
    findings: dict[str, list[str]] = field(default_factory=dict)
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)


class Result(ABC):
    """Prints as text, shows as HTML in a notebook, and converts to frames and to a page."""

    @abstractmethod
    def _document(self, full: bool) -> Document:
        """With `full`, everything that a page has room for."""

    @abstractmethod
    def _columns(self) -> dict[str, Any]: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    def __repr__(self) -> str:
        from .text import as_text

        return as_text(self._document(False))

    def _repr_html_(self) -> str:
        from .html import as_fragment

        return as_fragment(self._document(False))

    def to_html(self) -> str:
        """One self-contained page that prints well. Its charts need the `plot` extra."""
        from .html import as_page

        return as_page(self._document(True))

    def to_pandas(self) -> "pandas.DataFrame":
        return require("pandas").DataFrame(self._columns())

    def to_polars(self) -> "polars.DataFrame":
        def storable(column: Any) -> Any:
            kinds = (str, bytes, int, float, dt.date, dt.timedelta, dt.time, type(None))
            fits = isinstance(column, np.ndarray) or all(issubclass(kind, kinds) for kind in set(map(type, column)))
            return column if fits else [None if value is None else str(value) for value in column]

        columns = {name: storable(column) for name, column in self._columns().items()}
        frame: polars.DataFrame = require("polars").DataFrame(columns, strict=False)
        return frame


def label_columns(names: Sequence[str], labels: Sequence[Any], taken: Collection[str]) -> dict[str, Any]:
    """A column per attribute. A name that the frame uses for something else gains an underscore."""
    columns: dict[str, Any] = {}
    for index, name in enumerate(names):
        while name in taken or name in columns:
            name += "_"
        columns[name] = list(labels) if len(names) == 1 else [label[index] for label in labels]
    return columns


def json_value(value: Any) -> Any:
    """NaN becomes None; infinities, dates and other labels become text."""
    if isinstance(value, Enum):
        return json_value(value.value)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "mM":
        return json_value(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_value(item) for item in value]
    return value.isoformat() if isinstance(value, dt.date | dt.time) else str(value)
