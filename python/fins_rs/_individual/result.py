"""The result of a Lipschitz audit."""

import math
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._inputs.containers import Array
from .._present import words
from .._present.document import Chart, Document, Result, Table, json_value

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PAIRS_DRAWN = 5000


class Violation(NamedTuple):
    #: The two people's rows.
    first: int
    second: int
    outcome_distance: float
    distance: float
    #: How far the outcome distance is over the bound.
    excess: float


class LipschitzAudit(Result):
    """Which pairs of similar people got dissimilar outcomes."""

    def __init__(self, scan: _core.PairScan, distances: Array | None, settings: dict[str, Any]) -> None:
        per_item, self.violations, smallest, self._worst = scan.findings()
        self.people = len(per_item)
        self.pairs = self.people * (self.people - 1) // 2
        #: The least constant with no violation; infinite if two people at distance 0 differ.
        self.smallest_constant = smallest
        #: How many violations each person is in.
        self.per_item = per_item
        self.settings = settings
        self.constant: float = settings["constant"]
        self.tolerance: float = settings["tolerance"]
        #: What to call each person in text, if not their row.
        self._names: list[str] | None = None
        self._points: _core.PairScan | Array = scan
        if distances is not None:
            # The caller's distances are not ours to keep.
            self._sample(distances)

    @cached_property
    def worst(self) -> list[Violation]:
        """The violations that are furthest over the bound, worst first."""
        return [Violation(*pair) for pair in self._worst]

    @property
    def holds(self) -> bool:
        return not self.violations

    def _sample(self, distances: Array | None = None) -> Array:
        """Both distances of every pair or, for the picture alone, of a sample of them."""
        if isinstance(self._points, _core.PairScan):
            pairs: list[Any]
            if self.pairs <= _PAIRS_DRAWN:
                pairs = list(combinations(range(self.people), 2))
            else:
                drawn = np.sort(np.random.default_rng(0).integers(0, self.people, (_PAIRS_DRAWN, 2)))
                pairs = drawn[drawn[:, 0] < drawn[:, 1]].tolist()
            self._points = np.array(self._points.pairs(pairs, distances))
        return self._points

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_points": self._sample()}

    def explain(self) -> str:
        """The finding in plain words."""
        bound = f"outcome distance <= {self.constant:g} x distance"
        if self.holds:
            finding = f"No pair of the {self.pairs:,} breaks the bound, {bound}."
        else:
            share, people = words.percent(self.violations / self.pairs), np.count_nonzero(self.per_item)
            finding = f"{self.violations:,} of {words.count(self.pairs, 'pair')} ({share}) break the bound, {bound};"
            finding += f" {people:,} people are in at least one."
        if math.isinf(self.smallest_constant):
            return f"{finding} No constant would hold: two people at distance 0 have different outcomes."
        return f"{finding} The smallest constant that would hold is {self.smallest_constant:.6g}."

    def plot(self) -> "Figure":
        """Outcome distance against d, with the bound. Needs the `plot` extra."""
        from .._present.plots import pairs_figure

        return pairs_figure(self)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON types; an infinite constant is the text "inf"."""
        names = ("people", "pairs", "violations", "smallest_constant", "constant", "tolerance", "per_item", "settings")
        result = {name: getattr(self, name) for name in names} | {"worst": [pair._asdict() for pair in self.worst]}
        return dict(json_value(result)) | {"version": _core.__version__}

    def _columns(self) -> dict[str, Any]:
        """A row per person."""
        names = {"name": self._names} if self._names else {}
        return {"item": np.arange(self.people), **names, "violations": self.per_item}

    def _name(self, row: int) -> str:
        return words.label(self._names[row]) if self._names else f"row {row}"

    def _document(self, full: bool) -> Document:
        lead = f"{self.people:,} people; every pair was checked."
        document = Document("Individual fairness audit", lead, {"Findings": [self.explain()]}, settings=self.settings)
        if self.worst:
            rows = [[*map(self._name, pair[:2]), *map(words.number, pair[2:])] for pair in self.worst]
            header = "first", "second", "outcome distance", "distance", "over the bound by"
            document.tables.append(Table("The worst pairs", header, "llrrr", rows))
        if self.violations:
            most = np.argsort(-self.per_item, kind="stable")[: 25 if full else 5].tolist()
            rows = [[self._name(row), f"{self.per_item[row]:,}"] for row in most if self.per_item[row]]
            document.tables.append(Table("The people in most violations", ("person", "violations"), "lr", rows))
        document.charts = [Chart("Outcome distance against distance", self.plot)] if full else []
        document.notes = [
            "The distance's scale decides the verdict: doubling every distance halves the smallest constant.",
            f"A pair must be over the bound by more than {self.tolerance:g} to count.",
        ]
        return document
