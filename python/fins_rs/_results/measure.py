"""One measure of one subset."""

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _core
from .._chart import MEASURES
from .._errors import InputError
from .._inputs.containers import Array
from .._inputs.plan import real_number
from .._present import words
from .._present.document import json_value

if TYPE_CHECKING:
    from .report import Report

Bin = tuple[float, float]


class _Detail(NamedTuple):
    column: int
    #: The value, and the positions of the lowest and the highest group.
    ratio: tuple[float, int, int] | None
    reason: str | None
    #: Each group's metric, numerator and denominator.
    arrays: list[Array]


class Measure:
    """A metric per group, and `value`: the lowest over the highest, from 0 to 1, or NaN.

    A calibrated measure shows its worst bin, and has every bin in `by_bin`.
    """

    __slots__ = ("_known", "_source", "name", "value")

    def __init__(self, name: str, value: float, report: "Report | _core.Found", detail: _Detail | None = None) -> None:
        self.name = name
        self.value = value
        self._source = report
        self._known = detail

    @property
    def _report(self) -> "Report":
        """Most callers read only the value, so the shortcut leaves the report to be built here."""
        source = self._source
        if not isinstance(source, tuple):
            return source
        report: Report = source[0](*source[1:])
        self._source = report
        return report

    @property
    def _detail(self) -> _Detail:
        if self._known is None:
            self._known = _Detail(*self._report._tally.details(self._code, False)[0])
        return self._known

    @property
    def _code(self) -> int:
        return _core.MEASURE_NAMES.index(self.name)

    @property
    def reason(self) -> str | None:
        """Why the value is undefined, or None."""
        reason = self._detail.reason
        if reason is not None and len(self._report._groups) < 2:
            return "there are fewer than two groups"
        return "nothing is selected" if reason and not self._report.subset_size else reason

    @property
    def by_group(self) -> dict[Hashable, float]:
        """Each group's metric, or NaN where it has none."""
        return dict(zip(self._report._groups, self._detail.arrays[0].tolist(), strict=True))

    @property
    def counts(self) -> dict[Hashable, tuple[float, float]]:
        """The numerator and denominator of each group's metric."""
        return dict(zip(self._report._groups, zip(*self._terms(), strict=True), strict=True))

    def _terms(self) -> list[list[Any]]:
        # Whether each term is a count; the others are sums or means of scores.
        whole = {"relevance_parity": (1, 0), "score_parity": (0, 1), "score_balance": (0, 0)}.get(self.name, (1, 1))
        terms = zip(self._detail.arrays[1:], whole, strict=True)
        return [(term.astype("int64") if is_count else term).tolist() for term, is_count in terms]

    @property
    def lowest(self) -> Any:
        """The group with the lowest metric, which is not always the worst off. None if undefined."""
        return self._report._groups[self._detail.ratio[1]] if self._detail.ratio else None

    @property
    def highest(self) -> Any:
        """The group with the highest metric. None if undefined."""
        return self._report._groups[self._detail.ratio[2]] if self._detail.ratio else None

    @property
    def excluded(self) -> list[Any]:
        """The groups that have no metric, because it would divide by zero."""
        return [group for group, metric in self.by_group.items() if math.isnan(metric)]

    @property
    def unlabelled(self) -> int:
        """How many items are in no group."""
        return self._report.unlabelled

    @property
    def tied(self) -> int:
        """How many items share the score at which a top-k was cut."""
        return self._report.tied

    @property
    def bin(self) -> Bin | None:
        """The (lower, upper] bin that a calibrated measure's details are from."""
        if "bins" not in MEASURES[self.name].needs or (self._detail.reason or "").startswith("no bin"):
            return None
        index = self._detail.column - self._report._tally.columns(self._code)[0]
        return self._report._edges[index], self._report._edges[index + 1]

    @property
    def by_bin(self) -> dict[Bin, "Measure"]:
        """A calibrated measure within each (lower, upper] bin. Empty for the other measures."""
        if "bins" not in MEASURES[self.name].needs:
            return {}
        details = [_Detail(*detail) for detail in self._report._tally.details(self._code, True)]
        bins = (Measure(self.name, d.ratio[0] if d.ratio else math.nan, self._report, d) for d in details)
        # Edges too close for float64 to tell apart make empty bins, which must not hide a full one.
        return {one.bin: one for one in bins if one.bin and (one.bin[0] < one.bin[1] or one._detail is details[0])}

    def passes(self, minimum: float = 0.8) -> bool:
        """Whether the value is at least `minimum`. An undefined value never is."""
        if not 0 <= real_number("minimum", minimum) <= 1:
            raise InputError(f"minimum is {minimum!r}, but a value runs from 0 to 1")
        return self.value >= float(minimum)

    def explain(self) -> str:
        """The finding in one plain sentence."""
        title = self.name.replace("_", " ").capitalize()
        if self._detail.ratio is None:
            return f"{title} is undefined: {self.reason}."
        value, low, high = self._detail.ratio
        metric, place = MEASURES[self.name].metric, f" for scores in {self._interval()}" if self.bin else ""
        if value == 1:
            finding = f"every group compared has the same {metric}"
        else:
            finding = f"the {metric} is lowest for {self._describe(low)} and highest for {self._describe(high)}"
        excluded = f"; left out for lack of a metric: {words.labels(self.excluded)}" if self.excluded else ""
        return f"{title} is {words.ratio(value)}{place}: {finding}{excluded}."

    def _interval(self) -> str:
        lower, upper = self.bin or (math.nan, math.nan)
        return words.interval(lower, upper, closed=lower == self._report._edges[0])

    def _describe(self, group: int) -> str:
        metric, numerator, denominator = (float(array[group]) for array in self._detail.arrays)
        terms = f"{words.number(numerator)}/{words.number(denominator)}"
        return f"{words.label(self._report._groups[group])} ({terms} = {words.number(metric)})"

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON types, with None for what is undefined."""
        info = MEASURES[self.name]
        result = {"name": self.name, "flavor": info.flavor, "worldview": info.worldview, **self._findings()}
        if "bins" in info.needs:
            result["by_bin"] = [one._findings() for one in self.by_bin.values()]
        return result

    def _findings(self) -> dict[str, Any]:
        rows = zip(self._report._groups, self._detail.arrays[0].tolist(), *self._terms(), strict=True)
        findings = {name: getattr(self, name) for name in ("value", "reason", "lowest", "highest", "excluded")}
        findings["by_group"] = [
            dict(zip(("group", "metric", "numerator", "denominator"), row, strict=True)) for row in rows
        ]
        strict: dict[str, Any] = json_value(findings | ({"bin": self.bin} if self.bin else {}))
        return strict

    def __float__(self) -> float:
        return self.value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Measure) and (self.name, self._findings()) == (other.name, other._findings())

    def __repr__(self) -> str:
        return " ".join([self.explain(), *self._report._caveats()])

    def __reduce__(self) -> tuple[Any, ...]:
        return Measure, (self.name, self.value, self._report, self._known)
