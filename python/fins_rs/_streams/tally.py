"""A tally that grows chunk by chunk, and merges across workers or days."""

import copy
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

from .. import _core
from .._audit import EMPTY_POOL, count
from .._errors import InputError
from .._inputs.arguments import Arguments, Attributes, Missing, refuse_unmatched
from .._inputs.containers import Column
from .._inputs.labels import plain
from .._inputs.plan import Bins, Names, Plan, checked_bins, plan, real_number
from .._inputs.tables import Data
from .._results.report import Report
from .._results.rows import Rows
from . import storage


@dataclass(slots=True)
class _Counted:
    """Some chunks added up. It is never changed, so a failed update changes nothing."""

    tally: _core.Tally
    attributes: Attributes
    plan: Plan
    settings: dict[str, Any]
    #: The errors for values to match that no chunk has held yet.
    unmatched: dict[str, str]


class Tally:
    """Counts and sums per group, in memory that follows the groups and not the items.

    `threshold`, `bins`, `measures` and `missing` are as for `audit`, except that `bins` must be
    edges: a stream's lowest and highest score are not known ahead.
    """

    def __init__(
        self, *, threshold: float | None = None, bins: Bins = None, measures: Names = None, missing: Missing = "exclude"
    ) -> None:
        edges = None if bins is None else checked_bins(bins)
        if isinstance(edges, int):
            raise InputError(
                f"bins is {edges}, but a Tally needs the edges, such as [0, 50, 100]: later chunks could move them"
            )
        if missing not in ("exclude", "group", "raise"):
            raise InputError(f"missing is {missing!r}, but must be 'exclude', 'group' or 'raise'")
        self._threshold = None if threshold is None else real_number("threshold", threshold)
        self._edges, self._missing = edges, missing
        self._measures = (
            None
            if measures is None
            else tuple(plan(measures, True, threshold is not None, bins is not None, True).names)
        )
        self._counted: _Counted | None = None
        self._lock = Lock()

    def update(
        self,
        groups: Column,
        selected: Column = None,
        *,
        data: Data = None,
        selected_value: Any = None,
        indices: Column = None,
        scores: Column = None,
        condition: Column = None,
        condition_value: Any = None,
        counts: Column = None,
        selected_counts: Column = None,
        top_k: None = None,
    ) -> "Tally":
        """Adds a chunk, given as for `audit`, and returns this tally. On an error nothing is added."""
        if top_k is not None:
            raise InputError("a Tally cannot take top_k: the top of each chunk is not the top of the whole")
        pool = scores, self._threshold, self._edges, condition, condition_value, counts
        given = Arguments(
            groups,
            selected,
            self._measures,
            data,
            selected_value,
            indices,
            None,
            None,
            *pool,
            selected_counts,
            self._missing,
        )
        self._count(given)
        return self

    def _count(self, given: Arguments) -> int:
        """Adds a chunk, and returns how many of its items tie at a top-k's cut."""
        chosen = given.plan()
        tally, attributes, _, tied, unmatched = count(given, chosen, b"")
        if tally.rows:
            self._add(_Counted(tally, attributes, chosen, given.settings(), unmatched))
        return tied

    def _describe(self, settings: dict[str, Any]) -> None:
        """Replaces what reports and stored files say that the chunks were."""
        if self._counted is not None:
            self._counted = replace(self._counted, settings=settings)

    def _add(self, more: _Counted) -> None:
        with self._lock:
            counted = self._counted
            if counted is None:
                self._counted = more
                return
            _check_alike(counted, more)
            self._counted = _Counted(
                *self._sum(counted, more), counted.plan, counted.settings, _still_unmatched(counted, more)
            )

    def _sum(self, ours: _Counted, theirs: _Counted) -> tuple[_core.Tally, Attributes]:
        """The core adds tallies whose labels it can compare; the rest are added by label here."""
        if ours.attributes == theirs.attributes and (both := ours.tally.plus(theirs.tally, self._missing)):
            return both, ours.attributes
        rows = Rows.of(theirs.tally, theirs.attributes)
        if (known := rows.under(ours.attributes)) and (
            both := ours.tally.plus(known.tally(self._missing)[0], self._missing)
        ):
            return both, ours.attributes
        return (Rows.of(ours.tally, ours.attributes) + rows).tally(self._missing)

    def __add__(self, other: "Tally") -> "Tally":
        if not isinstance(other, Tally):
            return NotImplemented
        for name, ours, theirs in zip(
            ("threshold", "bins", "missing"), self._options(), other._options(), strict=False
        ):
            if ours != theirs:
                raise InputError(f"cannot add tallies whose {name} differs: {ours!r} and {theirs!r}")
        both = copy.copy(self)
        if other._counted is not None:
            both._add(other._counted)
        return both

    def __radd__(self, zero: int) -> "Tally":
        """Lets `sum` add up tallies."""
        return copy.copy(self) if zero == 0 else NotImplemented

    def __copy__(self) -> "Tally":
        twin = object.__new__(Tally)
        twin.__dict__.update(self.__dict__, _lock=Lock())
        return twin

    def _options(self) -> tuple[float | None, list[float] | None, Missing, tuple[str, ...] | None]:
        return self._threshold, self._edges, self._missing, self._measures

    @property
    def pool_size(self) -> int:
        """How many items have been added."""
        return self._counted.tally.pool_size if self._counted else 0

    def __repr__(self) -> str:
        return f"<Tally of {self.pool_size:,} items>"

    def report(self, measures: Names = None) -> Report:
        """The audit of everything added so far."""
        counted = self._counted
        if counted is None:
            raise InputError(EMPTY_POOL)
        refuse_unmatched(counted.unmatched)
        has = (need in counted.plan.needs for need in ("scores", "threshold", "bins", "condition"))
        chosen = counted.plan if measures is None else plan(measures, *has)
        values = counted.tally.values(chosen.codes)
        return Report(counted.tally, counted.attributes, self._missing, chosen, values, 0, counted.settings)

    def to_json(self) -> str:
        """The tally in a versioned format that keeps label types, counts and sums exactly."""
        return storage.dump(*self.__getstate__())

    @classmethod
    def from_json(cls, text: str | bytes) -> "Tally":
        """Reads what `to_json` wrote, in this or any earlier release."""
        tally = object.__new__(cls)
        with storage.reading():
            tally.__setstate__(storage.load(text))
        return tally

    def __getstate__(self) -> storage.State:
        counted = self._counted
        if counted is None:
            return self._options(), None
        rows = Rows.of(counted.tally, counted.attributes)
        return self._options(), (rows, list(counted.plan.names), counted.settings, counted.unmatched)

    def __setstate__(self, state: storage.State) -> None:
        (threshold, bins, missing, measures), contents = state
        Tally.__init__(self, threshold=threshold, bins=bins, measures=measures, missing=missing)
        if contents is not None:
            rows, names, settings, unmatched = contents
            chosen = plan(names, True, threshold is not None, bins is not None, True)
            layout = ("condition" in chosen.needs, chosen.sums, threshold if "threshold" in chosen.needs else None)
            if rows.layout != (*layout, bins if "bins" in chosen.needs else []):
                raise InputError("its columns do not fit its measures")
            tally, attributes = rows.tally(missing)
            self._counted = _Counted(tally, attributes, chosen, settings, unmatched) if tally.rows else None


def _still_unmatched(ours: _Counted, theirs: _Counted) -> dict[str, str]:
    if not ours.unmatched:
        return ours.unmatched
    return {argument: message for argument, message in ours.unmatched.items() if argument in theirs.unmatched}


def _check_alike(ours: _Counted, theirs: _Counted) -> None:
    if [*ours.attributes] != [*theirs.attributes]:
        raise InputError(
            f"cannot add counts by the attributes {[*theirs.attributes]} to counts by {[*ours.attributes]}"
        )
    if ours.plan is not theirs.plan and ours.plan.names.keys() != theirs.plan.names.keys():
        differing = ", ".join(sorted(ours.plan.names.keys() ^ theirs.plan.names.keys()))
        raise InputError(f"only one side has what {differing} need; give every chunk the same scores= and condition=")
    our_value, their_value = ours.settings.get("condition_value"), theirs.settings.get("condition_value")
    if our_value is not their_value and plain(our_value) != plain(their_value):
        differing = f"{plain(our_value)!r} and {plain(their_value)!r}"
        raise InputError(f"cannot add counts whose condition_value differs: {differing}")
