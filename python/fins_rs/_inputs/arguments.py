"""The arguments that every audit shares, turned into what the core takes."""

import sys
from collections.abc import Callable, Hashable, Sized
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, Literal, TypeAlias

from .. import _core
from .._core import is_native
from .._errors import InputError, listing, whole_number
from .containers import Array, Column, Raw
from .labels import Decoder, label_column, occurring, stored_form
from .numbers import is_float32, number_column
from .plan import Bins, Names, Plan, checked_bins, plan, real_number
from .tables import Data, Table, column_title, default_name

Ties: TypeAlias = Literal["first", "include", "exclude"]
Missing: TypeAlias = Literal["exclude", "group", "raise"]
#: Each attribute's decoder, by name. Calls may share one, so it is never changed.
Attributes: TypeAlias = dict[str, Decoder]
#: `groups` or `by`: a plain array, or columns, each with the name that errors call it by.
Named: TypeAlias = Array | list[tuple[str, Raw]]
Labelled: TypeAlias = tuple[Named, Attributes]
#: The argument that gives the subset, its value, and a detail: the value to match, or `ties`.
Way: TypeAlias = tuple[str, Any, Any]

_WAYS = "selected", "indices", "top_k", "selected_counts"
NO_WAY: Way = ("", None, None)
PLAIN_LAYOUT = _core.Layout(False, False, None, [], False)
_CONDITIONED = _core.Layout(True, False, None, [], False)


@dataclass(slots=True)
class Arguments:
    groups: Column
    selected: Column = None
    measures: Names = None
    data: Data = None
    selected_value: Any = None
    indices: Column = None
    top_k: int | None = None
    ties: Ties | None = None
    scores: Column = None
    threshold: float | None = None
    bins: Bins = None
    condition: Column = None
    condition_value: Any = None
    counts: Column = None
    selected_counts: Column = None
    missing: Missing = "exclude"
    #: From a query engine: each row's score total, and the layout that its levels follow.
    _summary: tuple[Column, _core.Layout] | None = None
    _table: Table | None = None

    def plan(self) -> Plan:
        if self.condition_value is not None and self.condition is None:
            raise InputError("condition_value needs condition=, the column to match it in")
        return plan(
            self.measures,
            self.scores is not None,
            self.threshold is not None,
            self.bins is not None,
            self.condition is not None,
        )

    def table(self) -> Table:
        if self._table is None:
            self._table = Table(self.data)
        return self._table

    def labels(self, given: Column, argument: str) -> Labelled:
        if is_native(given):
            return given, unnamed(argument)
        if type(given) is dict and (plain := _plain_labels(given, argument)):
            return plain
        columns, attributes = [], {}
        for name, column in self.table().attributes(given, argument).items():
            title = column_title(argument, name)
            raw, attributes[name] = label_column(column, title, for_parts=argument == "by")
            columns.append((title, raw))
        return columns, attributes

    def numbers(self, given: Column, argument: str) -> Raw:
        if is_native(given):
            return given
        return number_column(self.table().find(given, argument), argument)

    def flags(self, given: Column, value: Any, argument: str) -> tuple[Raw, object]:
        if value is None:
            return self.numbers(given, argument), None
        if not isinstance(value, Hashable):
            raise InputError(f"{argument}_value is {value!r}, but must be a single value")
        raw, decoder = label_column(self.table().find(given, argument), argument, for_parts=True)
        return raw, stored_form(value, raw, decoder)

    def source(self, plan: Plan, ranks: bool = False) -> "tuple[_core.Source, Attributes]":
        """The pool's columns: only those that the plan needs, and the scores if it `ranks` them."""
        groups, attributes = self.labels(self.groups, "groups")
        scores = condition = wanted = totals = None
        layout = PLAIN_LAYOUT
        if self.scores is not None:
            if ranks or "scores" in plan.needs:
                scores = self.numbers(self.scores, "scores")
            else:
                self._check_unread(self.scores, "scores", groups)
        if self.condition is not None:
            if "condition" in plan.needs:
                condition, wanted = self.flags(self.condition, self.condition_value, "condition")
            else:
                self._check_unread(self.condition, "condition", groups)
        if self._summary is not None:
            totals, layout = self._summary
        elif scores is not None and plan.needs:
            layout = self.layout(plan, is_float32(scores), partial(_core.score_range, scores))
        elif plan.needs:
            layout = _CONDITIONED
        counts = None if self.counts is None else self.numbers(self.counts, "counts")
        return (groups, scores, condition, wanted, counts, totals, layout, self.missing), attributes

    def _check_unread(self, given: Column, argument: str, groups: Named) -> None:
        """A column that no measure needs must still exist, and fit the pool."""
        labels = groups[0][1] if isinstance(groups, list) else groups
        column, rows = self.table().find(given, argument), len(labels[0] if isinstance(labels, tuple) else labels)
        if isinstance(column, Sized) and len(column) != rows:
            raise InputError(f"{argument} has {len(column)} rows, but the pool has {rows}")

    def layout(self, plan: Plan, float32: bool, score_range: Callable[[], tuple[float, float]]) -> _core.Layout:
        """`score_range` is called only if the bins are given as a number."""
        threshold = real_number("threshold", self.threshold) if "threshold" in plan.needs else None
        bins = checked_bins(self.bins) if "bins" in plan.needs else []
        edges = _core.equal_width_edges(*score_range(), bins) if isinstance(bins, int) else bins
        return _core.Layout("condition" in plan.needs, plan.sums, threshold, edges, float32)

    def way_name(self, allowed: str = "selected=, indices=, top_k= or selected_counts=") -> str:
        """The one argument that gives the subset."""
        if self.ties is not None and self.ties not in ("first", "include", "exclude"):
            raise InputError(f"ties is {self.ties!r}, but must be one of 'first', 'include' and 'exclude'")
        if self.indices is self.top_k is self.selected_counts is None and self.selected is not None:
            return "selected"
        absent = self.selected is None, self.indices is None, self.top_k is None, self.selected_counts is None
        name = only_way(_WAYS, absent, self.selected_value is None, allowed)
        if name == "top_k" and self.scores is None:
            raise InputError("top_k needs scores=")
        if name == "top_k" and self.counts is not None:
            raise InputError(NO_TOP_K_OF_COUNTS)
        if name == "selected_counts" and self.counts is None:
            raise InputError("selected_counts needs counts=")
        return name

    def way(self, name: str) -> Way:
        if name == "selected":
            if self.selected_value is None and is_native(self.selected):
                return name, self.selected, None
            flags, value = self.flags(self.selected, self.selected_value, name)
            return name, flags, value
        if name == "top_k":
            return name, cutoff(self.top_k), self.ties or "first"
        if name == "indices":
            return name, number_column(self.indices, name), None
        return name, self.numbers(self.selected_counts, name), None

    def unmatched(self, tally: _core.Tally) -> dict[str, str]:
        """For a `selected_value` or `condition_value` that occurs nowhere, the error that says so."""
        errors: dict[str, str] = {}
        if self.selected_value is None and self.condition_value is None:
            return errors
        for argument, found in (("selected", tally.subset_size), ("condition", tally.conditioned)):
            value = getattr(self, f"{argument}_value")
            if value is not None and not found and (argument == "selected" or tally.layout.settings[0]):
                column = self.table().find(getattr(self, argument), argument)
                labels = occurring(*label_column(column, argument, for_parts=True))
                if labels and value not in labels:
                    errors[argument] = nowhere(argument, value, labels)
        return errors

    def settings(self) -> dict[str, Any]:
        """What it takes to repeat the call. A column is given by its name, if it has one."""
        settings: dict[str, Any] = {}
        # Unrolled, since a loop adds 5% to 8% to a small audit's time.
        if self.selected is not None:
            settings["selected"] = recorded(self.selected)
        if self.indices is not None:
            settings["indices"] = recorded(self.indices)
        if self.scores is not None:
            settings["scores"] = recorded(self.scores)
        if self.condition is not None:
            settings["condition"] = recorded(self.condition)
        if self.counts is not None:
            settings["counts"] = recorded(self.counts)
        if self.selected_counts is not None:
            settings["selected_counts"] = recorded(self.selected_counts)
        if self.selected_value is not None:
            settings["selected_value"] = self.selected_value
        if self.top_k is not None:
            settings["top_k"] = self.top_k
        if self.ties is not None:
            settings["ties"] = self.ties
        if self.condition_value is not None:
            settings["condition_value"] = self.condition_value
        return settings


@cache
def unnamed(argument: str) -> Attributes:
    return {default_name(argument): None}


def recorded(column: Column) -> str:
    return column if isinstance(column, str) else "(given)"


def _plain_labels(given: dict[Any, Column], argument: str) -> Labelled | None:
    """Arrays of numbers need no interpreting. None if any column is something else."""
    if all(map(is_native, given.values())):
        titles, attributes = _titled(argument, *given)
        if len(attributes) == len(given) > 0:
            return [*zip(titles, given.values())], attributes  # noqa: B905 (a keyword doubles its time)
    return None


@lru_cache(maxsize=256, typed=True)
def _titled(argument: str, *names: Hashable) -> tuple[list[str], Attributes]:
    return [column_title(argument, str(name)) for name in names], dict.fromkeys(map(str, names))


NO_TOP_K_OF_COUNTS = "top_k cannot rank a count table; give selected= or selected_counts="


@lru_cache(maxsize=64)
def only_way(names: tuple[str, ...], absent: tuple[bool, ...], value_is_absent: bool, allowed: str) -> str:
    """Which of the arguments that could give the subset does. The value is `selected_value`."""
    given = [name for name, is_absent in zip(names, absent, strict=True) if not is_absent]
    if not given:
        raise InputError(f"no subset was given; give one of {allowed}")
    if len(given) > 1:
        raise InputError(f"the subset was given as {' and '.join(given)}; give exactly one")
    if not value_is_absent and given != ["selected"]:
        raise InputError("selected_value needs selected=, the column to match it in")
    return given[0]


def refuse_unmatched(errors: dict[str, str]) -> None:
    if errors:
        raise InputError(next(iter(errors.values())))


def cutoff(top_k: Any) -> int:
    return min(whole_number("top_k", top_k), sys.maxsize)


def nowhere(argument: str, value: Any, labels: list[Any]) -> str:
    return f"{argument}_value is {value!r}, which occurs nowhere in {argument}; it holds {listing(labels)}"
