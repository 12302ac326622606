"""One audit of one subset."""

from typing import Any

from . import _core
from ._errors import InputError
from ._inputs.arguments import Arguments, Attributes, Missing, Ties, refuse_unmatched
from ._inputs.containers import Column
from ._inputs.plan import Bins, Names, Plan
from ._inputs.tables import Data, is_engine
from ._results.report import Report


def audit(
    groups: Column,
    selected: Column = None,
    *,
    data: Data = None,
    selected_value: Any = None,
    indices: Column = None,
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
) -> Report:
    """Audits one subset, with every measure that the arguments allow, in one pass.

    Args:
        groups: A column of labels. For an intersection: a dict of columns, a table, or a list of
            names in `data`.
        selected: A flag per item. Give the subset this way, or by `indices`, `top_k` or
            `selected_counts`.
        data: A table or a dict of columns. With it, a string names a column.
        selected_value: The value of `selected` that means selected, if it holds no flags.
        indices: The positions of the selected items.
        top_k: Selects this many of the highest scores.
        ties: Where the cut splits equal scores: "first" (earlier rows win; the default),
            "include" or "exclude".
        scores: A number per item.
        threshold: An item is qualified if its score is at least this.
        bins: A number of equal-width score bins, or their edges.
        condition: A flag per item, for the conditioned measures.
        condition_value: The value of `condition` that meets it, if it holds no flags.
        counts: For a count table, how many items each row stands for.
        selected_counts: How many of each row's items are selected.
        measures: The names of the measures to compute.
        missing: Items with no label: "exclude" (they are in no group), "group" or "raise".
    """
    # Spelt out, since unpacking tuples would add a twentieth to a small audit.
    given = Arguments(
        groups, selected, measures, data, selected_value, indices, top_k, ties,
        scores, threshold, bins, condition, condition_value, counts, selected_counts, missing,
    )  # fmt: skip
    return run(given)


def recorded_settings(given: Arguments, plan: Plan) -> dict[str, Any] | None:
    # Arrays alone leave nothing to repeat the call by.
    return None if given.data is None and given.top_k is None and not plan.needs else given.settings()


def run(given: Arguments) -> Report:
    plan = given.plan()
    tally, attributes, values, tied, unmatched = count(given, plan, plan.codes)
    if not tally.rows:
        raise InputError(EMPTY_POOL)
    refuse_unmatched(unmatched)
    return Report(tally, attributes, given.missing, plan, values, tied, recorded_settings(given, plan))


def count(
    given: Arguments, plan: Plan, measures: bytes
) -> tuple[_core.Tally, Attributes, list[float], int, dict[str, str]]:
    """The tally, its attributes, the measures' values, the ties, and values that matched nothing."""
    way = given.way_name()
    if given.data is not None and is_engine(given.data):
        from ._engines import summarize

        summary = summarize(given, plan, way)
        return *count(summary.arguments, plan, measures)[:3], int(summary.tied.sum()), summary.unmatched
    source, attributes = given.source(plan, way == "top_k")
    tally, values, tied = _core.audit(source, given.way(way), measures)
    return tally, attributes, values, tied, given.unmatched(tally)


EMPTY_POOL = "the pool is empty; an audit needs at least one item"
