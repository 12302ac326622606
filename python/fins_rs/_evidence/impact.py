"""Adverse impact: each group's selection rate against a reference group's."""

import math
from dataclasses import asdict, dataclass, fields, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._audit import run
from .._errors import InputError, unknown
from .._inputs.arguments import Arguments, Missing, Ties
from .._inputs.containers import Array, Column
from .._inputs.labels import decoded
from .._inputs.tables import Data, named_columns
from .._present.document import Document, Result, json_value, label_columns
from .._results.report import Report
from . import two_by_two
from .by_label import ByLabel, group_counts
from .two_by_two import Counts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_GROUPS = 2_000


@dataclass(frozen=True)
class Impact:
    """One group against the reference. The tests are NaN for the reference itself."""

    count: int
    selected: int
    rate: float
    ratio: float
    #: Whether the ratio is under four-fifths; None if it is undefined.
    flagged: bool | None
    ratio_interval: tuple[float, float] = (math.nan, math.nan)
    z: float = math.nan
    z_p: float = math.nan
    z_p_holm: float = math.nan
    fisher_p: float = math.nan
    fisher_p_holm: float = math.nan
    mid_p: float = math.nan
    mid_p_holm: float = math.nan
    #: Selections that the group lacks at the two groups' combined rate, and at the reference's.
    shortfall: float = 0.0
    shortfall_to_reference: float = 0.0
    #: Whether moving one selection would reverse the order of the two rates.
    one_move_reverses: bool = False
    mh_ratio: float = math.nan
    mh_p: float = math.nan
    mh_p_holm: float = math.nan
    homogeneity_p: float = math.nan
    #: Whether the pooled and the stratified ratio lie on opposite sides of 1.
    strata_reverse: bool = False


class AdverseImpact(Result, ByLabel[Impact]):
    """A mapping from each group's label to its `Impact`."""

    def __init__(self, report: Report, reference: Any, strata: "_Strata | None") -> None:
        counts = group_counts(report)
        if not 2 <= len(counts) <= MAX_GROUPS:
            raise InputError(
                f"there are {len(counts):,} groups, but adverse impact needs from 2 to the limit of {MAX_GROUPS:,}"
            )
        if reference is None:
            # Of equal rates, the largest group's gives the sharpest tests.
            reference = max(counts, key=lambda label: (counts[label].rate, counts[label].size))
        elif (reference := tuple(reference) if isinstance(reference, list) else reference) not in list(counts):
            raise unknown("reference: there is no group", reference, counts)
        #: The label of the group that the others are compared with.
        self.reference = reference
        self.unlabelled, self.tied = report.unlabelled, report.tied
        #: How many items have no stratum, and so count in the pooled results only.
        self.unassigned = strata.unassigned if strata else 0
        self.settings = {name: value for name, value in report.settings.items() if name != "measures"}
        self.settings |= {"reference": reference} | ({"strata": strata.names} if strata else {})
        self._report = report

        impacts = {label: _compare(ours, counts[reference], label == reference) for label, ours in counts.items()}
        if strata:
            theirs = strata.of(list(counts).index(reference))
            for index, label in enumerate(counts):
                if label != reference:
                    impacts[label] = _stratified(impacts[label], strata.of(index), theirs)
        for test in ("z_p", "fisher_p", "mid_p", "mh_p"):
            adjusted: list[Any] = two_by_two.holm([getattr(impact, test) for impact in impacts.values()])
            impacts = {
                label: replace(impacts[label], **{f"{test}_holm": p})
                for label, p in zip(impacts, adjusted, strict=True)
            }
        self._entries = impacts

    def plot(self) -> "Figure":
        """Each ratio with its interval. Needs the `plot` extra."""
        from .._present.plots import impact_figure

        return impact_figure(self)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON types, with None for what is undefined."""
        result = {name: getattr(self, name) for name in ("reference", "unlabelled", "unassigned", "tied", "settings")}
        result["groups"] = [{"group": label, **asdict(impact)} for label, impact in self.items()]
        return dict(json_value(result)) | {"version": _core.__version__}

    def _columns(self) -> dict[str, Any]:
        """A row per group."""
        columns = {field.name: [getattr(impact, field.name) for impact in self.values()] for field in fields(Impact)}
        columns["ratio_low"], columns["ratio_high"] = map(list, zip(*columns.pop("ratio_interval"), strict=True))
        return label_columns(self._report.attributes, list(self), taken=columns) | columns

    def _document(self, full: bool) -> Document:
        from .._present.hiring import impact_document

        return impact_document(self, full)


def _compare(group: Counts, reference: Counts, is_reference: bool) -> Impact:
    flagged = group.rate < Fraction(4, 5) * reference.rate if reference.selected else None
    impact = Impact(group.size, group.selected, float(group.rate), two_by_two.impact_ratio(group, reference), flagged)
    if is_reference:
        return impact
    (z, z_p), (fisher_p, mid_p) = (two_by_two.z_test(group, reference), two_by_two.exact_tests(group, reference))
    combined = Fraction(group.selected + reference.selected, group.size + reference.size)
    return replace(
        impact,
        ratio_interval=two_by_two.ratio_interval(group, reference),
        z=z,
        z_p=z_p,
        fisher_p=fisher_p,
        mid_p=mid_p,
        shortfall=float(group.size * combined - group.selected),
        shortfall_to_reference=float(group.size * reference.rate - group.selected),
        one_move_reverses=two_by_two.reverses(group, reference),
    )


def _stratified(impact: Impact, group: Array, reference: Array) -> Impact:
    ratio, p, homogeneity = two_by_two.stratified(group, reference)
    reverse = (ratio - 1) * (impact.ratio - 1) < -1e-12
    return replace(impact, mh_ratio=ratio, mh_p=p, homogeneity_p=homogeneity, strata_reverse=reverse)


class _Strata:
    """Each group's counts in each stratum, from a tally of the groups' attributes and the strata's."""

    def __init__(self, joint: Report, report: Report, names: list[str]) -> None:
        groups, split, self.names = joint._tally.groups, len(report.attributes), names
        columns = [decoded(groups, index, decoder) for index, decoder in enumerate(joint._attributes.values())]
        position = {label if split > 1 else (label,): index for index, label in enumerate(report._groups)}
        strata: dict[Any, int] = {}
        self._group = np.array([position.get(label, -1) for label in zip(*columns[:split], strict=True)])
        self._stratum = np.array(
            [-1 if None in s else strata.setdefault(s, len(strata)) for s in zip(*columns[split:], strict=True)]
        )
        self._counts, self._size = (np.column_stack([counts[:, 0] for counts in reversed(joint._counts)]), len(strata))
        self.unassigned = int(self._counts[self._stratum < 0, 1].sum())

    def of(self, group: int) -> Array:
        rows, counts = (self._group == group) & (self._stratum >= 0), np.zeros((self._size, 2), np.int64)
        counts[self._stratum[rows]] = self._counts[rows]
        return counts


def adverse_impact(
    groups: Column,
    selected: Column = None,
    *,
    data: Data = None,
    reference: Any = None,
    strata: Column = None,
    selected_value: Any = None,
    indices: Column = None,
    top_k: int | None = None,
    ties: Ties | None = None,
    scores: Column = None,
    counts: Column = None,
    selected_counts: Column = None,
    missing: Missing = "exclude",
) -> AdverseImpact:
    """Compares each group's selection rate with the highest, or with the `reference` group's.

    `strata` is a column, or several, such as the requisition; it adds the Mantel-Haenszel
    results. The rest is as for `audit`. Needs the `stats` extra.
    """
    subset = selected_value, indices, top_k, ties
    arguments = Arguments(
        groups,
        selected,
        "parity",
        data,
        *subset,
        scores,
        counts=counts,
        selected_counts=selected_counts,
        missing=missing,
    )
    if strata is None:
        return AdverseImpact(run(arguments), reference, None)
    if top_k is not None:
        raise InputError("with strata, top_k could mean overall or in each stratum; give selected= instead")
    attributes, layers = named_columns(groups, "groups", data), named_columns(strata, "strata", data)
    if shared := attributes.keys() & layers.keys():
        raise InputError(f"strata and groups both have a column named {min(shared)!r}")
    joint = run(replace(arguments, groups=attributes | layers, missing="group"))
    report = joint._regrouped(list(attributes), missing)
    if missing == "raise" and report.unlabelled:
        run(arguments)
    return AdverseImpact(report, reference, _Strata(joint, report, list(layers)))
