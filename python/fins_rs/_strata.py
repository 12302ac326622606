"""An audit for every value of a column."""

from typing import Any

from . import _core
from ._core import is_native
from ._errors import InputError
from ._inputs.arguments import NO_WAY, PLAIN_LAYOUT, Arguments, Missing, Ties, refuse_unmatched, unnamed
from ._inputs.containers import Column
from ._inputs.plan import Bins, Names, plan
from ._inputs.tables import Data, is_engine
from ._results.batch import Batch
from ._results.report import Unbuilt

_GROUP, _BY, _SELECTED = unnamed("groups"), unnamed("by"), Arguments(None, selected=[]).settings()


def audit_parts(
    groups: Column,
    by: Column,
    *,
    data: Data = None,
    scores: Column = None,
    threshold: float | None = None,
    bins: Bins = None,
    condition: Column = None,
    condition_value: Any = None,
    counts: Column = None,
    measures: Names = None,
    missing: Missing = "exclude",
    by_group: bool = False,
) -> Batch:
    """Audits each value of `by` (a precinct, a cluster) as a subset of the whole pool.

    `by` may be several columns. A row whose `by` is missing stays in the pool but is in no part.
    With `by_group`, the batch keeps every group's metric. The rest is as for `audit`.
    """
    given = Arguments(
        groups, None, measures, data, None, None, None, None,
        scores, threshold, bins, condition, condition_value, counts, None, missing,
    )  # fmt: skip
    return _run(given, by, "", by_group)


def audit_within(
    groups: Column,
    selected: Column = None,
    *,
    by: Column,
    data: Data = None,
    selected_value: Any = None,
    top_k: int | None = None,
    ties: Ties | None = None,
    scores: Column = None,
    threshold: float | None = None,
    bins: Bins = None,
    condition: Column = None,
    condition_value: Any = None,
    counts: Column = None,
    selected_counts: Column = None,
    measures: Names = None,
    missing: Missing = "exclude",
    by_group: bool = False,
) -> Batch:
    """Audits each value of `by` (a query, a requisition) against its own candidates.

    `top_k` applies within each value, and `bins=n` uses the whole data's edges. The batch's
    `pooled` is the report of all strata together, which leaves out rows whose `by` is missing.
    """
    if (
        top_k is data is ties is selected_value is threshold is scores is bins is None
        and condition is condition_value is counts is selected_counts is None
        and is_native(groups) and is_native(selected) and is_native(by)
    ):  # fmt: skip
        # Three plain arrays need no interpreting, which would be a fifth of a small call.
        chosen = plan(measures, False, False, False, False)
        source = groups, None, None, None, None, None, PLAIN_LAYOUT, missing
        arrays, labels, tally, kept, unassigned = _core.audit_strata(
            source, by, ("selected", selected, None), chosen.codes, by_group
        )
        whole: Unbuilt = tally, _GROUP, missing, chosen, [], 0, {**_SELECTED, "within": [*_BY]}
        return Batch(arrays, whole, (labels, _BY, kept, unassigned, True), by_group)
    given = Arguments(
        groups, selected, measures, data, selected_value, None, top_k, ties,
        scores, threshold, bins, condition, condition_value, counts, selected_counts, missing,
    )  # fmt: skip
    return _run(given, by, given.way_name("selected=, top_k= or selected_counts="), by_group)


def _run(given: Arguments, by: Column, way: str, by_group: bool) -> Batch:
    chosen = given.plan()
    if by is None:
        raise InputError("by is None, but must be the column, or columns, to split the items by")
    arguments, summary = given, None
    if given.data is not None and is_engine(given.data):
        from ._engines import summarize

        summary = summarize(given, chosen, way, by)
        refuse_unmatched(summary.unmatched)
        arguments, by, way = summary.arguments, summary.by, way and "selected"
    source, attributes = arguments.source(chosen, way == "top_k")
    by_columns, by_attributes = arguments.labels(by, "by")
    arrays, labels, tally, kept, unassigned = _core.audit_strata(
        source, by_columns, arguments.way(way) if way else NO_WAY, chosen.codes, by_group
    )
    refuse_unmatched(arguments.unmatched(tally))
    if summary and len(summary.tied):
        arrays = *arrays[:3], summary.tied.astype("int64")
    settings = given.settings()
    settings["within" if way else "parts"] = list(by_attributes)
    whole: Unbuilt = tally, attributes, given.missing, chosen, [], 0, settings
    return Batch(arrays, whole, (labels, by_attributes, kept, unassigned, way != ""), by_group)
