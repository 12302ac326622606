"""The stored form of a tally. docs/tally-format.md describes it."""

import datetime as dt
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np

from .._errors import InputError
from .._inputs.arguments import Missing
from .._inputs.containers import Array
from .._inputs.labels import Categories, family, plain
from .._results.rows import Rows

FORMAT, VERSION = "fins_rs.tally", 1

#: Threshold, bins, missing and measures; then the rows, their measures, settings and unmatched values.
State: TypeAlias = tuple[
    tuple[float | None, list[float] | None, Missing, tuple[str, ...] | None],
    tuple[Rows, list[str], dict[str, Any], dict[str, str]] | None,
]

_MICROSECOND = dt.timedelta(microseconds=1)

#: The types that JSON lacks: each one's tag, how it is written, and how it is read.
_TAGGED: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, str, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "microseconds": (dt.timedelta, lambda span: span // _MICROSECOND, lambda count: count * _MICROSECOND),
    "datetime64": (np.datetime64, str, np.datetime64),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "tuple": (tuple, lambda items: [*map(_write, items)], lambda items: tuple(map(_read, items))),
}


class _NotATally(InputError):
    """Says in full what is wrong with a stored tally."""


def _write(value: Any) -> Any:
    value = plain(value)
    if value is None or isinstance(value, int | str) or (isinstance(value, float) and np.isfinite(value)):
        return value
    for tag, (kind, write, _) in _TAGGED.items():
        if isinstance(value, kind) and not getattr(value, "nanosecond", 0) and not getattr(value, "nanoseconds", 0):
            return {tag: write(value)}
    raise InputError(f"cannot store the label {value!r} of type {type(value).__name__}; convert such labels to text")


def _read(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((tag, written),) = value.items()
    return _TAGGED[tag][2](written)


def _checksum(content: dict[str, Any]) -> str:
    # Loading OpenSSL would slow every import of the package.
    import hashlib

    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def dump(options: tuple[Any, ...], contents: tuple[Rows, list[str], dict[str, Any], dict[str, str]] | None) -> str:
    threshold, bins, missing, measures = options
    stored: dict[str, Any] = {"format": FORMAT, "version": VERSION, "threshold": _write(threshold)}
    stored |= {"bins": bins and [*map(_write, bins)], "missing": missing, "measures": measures, "table": None}
    if contents is not None:
        rows, names, settings, unmatched = contents
        condition, sums, threshold, edges = rows.layout
        attributes = [
            {
                "name": name,
                "ordered": categories.declared,
                "labels": [*map(_write, categories.labels)],
                "rows": ranks.tolist(),
            }
            for (name, categories), ranks in zip(rows.attributes.items(), rows.ranks, strict=True)
        ]
        stored["table"] = {
            "measures": names,
            "settings": {name: _write(value) for name, value in settings.items()},
            "unmatched": unmatched,
            "columns": {"condition": condition, "sums": sums, "threshold": threshold is not None, "bins": bool(edges)},
            "attributes": attributes,
        } | {
            side: {"counts": counts.reshape(len(rows.ranks[0]), -1).tolist(), "sums": totals.tolist()}
            for side, (counts, totals) in zip(("pool", "subset"), rows.sides, strict=True)
        }
    return json.dumps(stored | {"sha256": _checksum(stored)}, allow_nan=False)


@contextmanager
def reading() -> Iterator[None]:
    """Whatever is wrong with the text's content becomes one kind of error."""
    try:
        yield
    except _NotATally as error:
        raise InputError(str(error)) from None
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if type(error) is KeyError else error
        raise InputError(f"the stored tally is damaged: {cause}") from None


def load(text: str | bytes) -> State:
    stored = json.loads(text)
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise _NotATally(f'this is not a stored tally: it lacks "format": "{FORMAT}"')
    if stored["version"] != VERSION:
        raise _NotATally(
            f"the tally has format version {stored['version']!r}, but this release reads up to version {VERSION};"
            " if it is newer, upgrade fins_rs"
        )
    if stored.pop("sha256") != _checksum(stored):
        raise ValueError("its checksum does not match its content")
    threshold, bins = _read(stored["threshold"]), stored["bins"] and [*map(_read, stored["bins"])]
    options, table = (threshold, bins, stored["missing"], stored["measures"]), stored["table"]
    if table is None:
        return options, None
    has = table["columns"]
    layout = (has["condition"], has["sums"], threshold if has["threshold"] else None, bins if has["bins"] else [])
    attributes = {str(one["name"]): _categories(one) for one in table["attributes"]}
    ranks = [_integers(one["rows"], np.int32) for one in table["attributes"]]
    sides = [
        (_integers(table[side]["counts"], np.uint64), np.array(table[side]["sums"], float))
        for side in ("pool", "subset")
    ]
    settings = {name: _read(value) for name, value in table["settings"].items()}
    return options, (
        Rows(attributes, ranks, layout, sides),
        table["measures"],
        settings,
        dict(table["unmatched"].items()),
    )


def _categories(attribute: dict[str, Any]) -> Categories:
    labels = [*map(_read, attribute["labels"])]
    if len(set(labels) - {None}) != len(labels) or len(set(map(family, labels))) > 1:
        raise ValueError("an attribute's labels must differ, and be of one type")
    return Categories(labels, bool(attribute["ordered"]))


def _integers(values: list[Any], dtype: Any) -> Array:
    array = np.array(values)
    if array.dtype.kind != "i" or not np.array_equal(array, array.astype(dtype)):
        raise ValueError("counts and rows must be whole numbers in range")
    return array.astype(dtype).ravel()
