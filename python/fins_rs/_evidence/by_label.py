"""A result per group, from a report's counts."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from .._errors import unknown
from .._results.report import Report
from .two_by_two import Counts

Entry = TypeVar("Entry")


class ByLabel(Mapping[Any, Entry]):
    _entries: dict[Any, Entry]

    def __getitem__(self, label: Any) -> Entry:
        if label not in self._entries:
            raise unknown("there is no group", label, self)
        return self._entries[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def group_counts(report: Report) -> dict[Any, Counts]:
    pool, subset = (counts[:, :1].ravel().tolist() for counts in report._counts)
    return dict(zip(report._groups, map(Counts, subset, pool), strict=False))
