"""Every requested measure of one subset."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from .. import _core
from .._errors import unknown
from .._inputs.arguments import Attributes, Missing
from .._inputs.containers import Array
from .._inputs.labels import group_labels
from .._inputs.plan import Plan
from .._present import words
from .._present.document import Document, Result, json_value, label_columns
from .measure import Measure
from .rows import Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .._evidence.lottery import Chance


#: The arguments of a `Report`, for a result that seldom needs one and is quicker to make without.
Unbuilt: TypeAlias = tuple[_core.Tally, Attributes, Missing, Plan, list[float], int, dict[str, Any] | None]


class Report(Result, Mapping[str, Measure]):
    """A mapping from a measure's name to its `Measure`."""

    def __init__(
        self,
        tally: _core.Tally,
        attributes: Attributes,
        missing: Missing,
        plan: Plan,
        values: list[float],
        tied: int,
        settings: dict[str, Any] | None,
    ) -> None:
        self._tally = tally
        self._attributes = attributes
        self._missing = missing
        self._plan = plan
        self._values = values
        #: How many items share the score at which a top-k was cut, if the cut fell among them.
        self.tied = tied
        self._settings = settings

    def __getitem__(self, name: str) -> Measure:
        try:
            return Measure(name, self._values[self._plan.names[name]], self)
        except KeyError:
            raise unknown("this report has no measure", name, self) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._plan.names)

    def __len__(self) -> int:
        return len(self._plan.names)

    @property
    def attributes(self) -> list[str]:
        return list(self._attributes)

    @property
    def groups(self) -> list[Any]:
        """The labels that occur, in order: tuples if there are several attributes."""
        return list(self._groups)

    @cached_property
    def _groups(self) -> list[Any]:
        return group_labels(self._tally.groups, list(self._attributes.values()))

    @cached_property
    def _edges(self) -> list[float]:
        return self._tally.layout.settings[3]

    @cached_property
    def _counts(self) -> list[Array]:
        """The pool's and the subset's counts, as rows x columns. Unlabelled rows follow the groups."""
        return [
            counts.reshape(self._tally.rows, -1 if len(counts) else 1).astype("int64")
            for counts, _ in self._tally.sides()
        ]

    @property
    def pool_size(self) -> int:
        return self._tally.pool_size

    @property
    def subset_size(self) -> int:
        return self._tally.subset_size

    @property
    def unlabelled(self) -> int:
        """How many items lack a label. They are in the pool, and in no group unless `missing="group"`."""
        groups = self._tally.groups
        if self._missing != "group":
            return int(self._counts[0][groups.labelled :, :1].sum())
        lacking = [None in (group if len(self._attributes) > 1 else [group]) for group in self._groups]
        return int(self._counts[0][lacking, :1].sum())

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that it takes to repeat the audit. Bins are given by their edges."""
        _, _, threshold, edges = self._tally.layout.settings
        settings = {"groups": self.attributes, **(self._settings or {}), "threshold": threshold, "bins": edges or None}
        settings |= {"measures": list(self), "missing": self._missing}
        return {name: value for name, value in settings.items() if value is not None}

    def marginal(self, attribute: str) -> "Report":
        """The same audit by one attribute alone, from the same tally."""
        if attribute not in self._attributes:
            raise unknown("this report has no attribute", attribute, self._attributes)
        return self._regrouped([attribute], self._missing)

    def _regrouped(self, attributes: list[str], missing: Missing) -> "Report":
        tally = self._tally.marginal([self.attributes.index(name) for name in attributes], missing)
        return self._like(tally, {name: self._attributes[name] for name in attributes}, missing)

    def _relabelled(self, rename: Callable[[str, Any], Any]) -> "Report":
        """`rename` takes an attribute and a label, and gives the new label or None."""
        return self._like(
            *Rows.of(self._tally, self._attributes).relabelled(rename).tally(self._missing), self._missing
        )

    def _like(self, tally: _core.Tally, attributes: Attributes, missing: Missing) -> "Report":
        return Report(tally, attributes, missing, self._plan, tally.values(self._plan.codes), self.tied, self._settings)

    @cached_property
    def _marginals(self) -> dict[str, "Report"]:
        return {name: self.marginal(name) for name in self._attributes} if len(self._attributes) > 1 else {}

    def chance(self, measure: str = "parity", *, draws: int = 10_000, seed: int = 0) -> "Chance":
        """What the measure would be if as many items were drawn blind to group."""
        from .._evidence.lottery import chance

        return chance(self, measure, draws, seed)

    def plot(self, measures: str | list[str] | None = None) -> "Figure":
        """Each group's metric beside the ratio, a panel per measure. Needs the `plot` extra."""
        from .._present.plots import report_figure

        names = list(self) if measures is None else [measures] if isinstance(measures, str) else measures
        return report_figure([self[name] for name in names])

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON types, with None for what is undefined."""
        names = "attributes", "groups", "pool_size", "subset_size", "unlabelled", "tied", "settings"
        result: dict[str, Any] = json_value({name: getattr(self, name) for name in names})
        result["measures"] = {name: measure.to_dict() for name, measure in self.items()}
        result["marginals"] = {name: report.to_dict() for name, report in self._marginals.items()}
        return result | {"version": _core.__version__}

    def _columns(self) -> dict[str, Any]:
        """A row per measure and group."""
        measures, groups = list(self.values()), self._groups
        each_group: dict[str, list[Any]] = {
            name: [float(number) for measure in measures for number in measure._detail.arrays[index]]
            for index, name in enumerate(("metric", "numerator", "denominator"))
        }
        each_measure = {
            "measure": [measure.name for measure in measures for _ in groups],
            "value": [measure.value for measure in measures for _ in groups],
        }
        if "bins" in self._plan.needs:
            each_group["bin"] = [one for m in measures for one in [m._interval() if m.bin else None] * len(groups)]
        labels = label_columns(self.attributes, groups * len(measures), taken=[*each_measure, *each_group])
        return each_measure | labels | each_group

    def _caveats(self) -> list[str]:
        notes = []
        if unlabelled := self.unlabelled:
            fate = (
                "they form groups of their own" if self._missing == "group" else "they are in the pool but in no group"
            )
            notes.append(f"Unlabelled: {words.count(unlabelled, 'item')} without a label; {fate}.")
        if self.tied:
            fate = words.TIES[(self._settings or {}).get("ties") or "first"]
            notes.append(f"Tied: {words.count(self.tied, 'item')} share the score at the top-k cut; {fate}.")
        return notes

    def _document(self, full: bool, chance: bool | None = None) -> Document:
        from .._present.reports import report_document

        return report_document(self, full=full, chance=full if chance is None else chance)

    def __reduce__(self) -> tuple[Any, ...]:
        rest = self._missing, self._plan, self._values, self.tied, self._settings
        return _restore, (Rows.of(self._tally, self._attributes), *rest)


def _restore(rows: Rows, missing: Missing, *rest: Any) -> Report:
    return Report(*rows.tally(missing), missing, *rest)
