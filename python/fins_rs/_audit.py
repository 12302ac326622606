"""One audit of one subset."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._errors import InputError
from ._inputs.arguments import Arguments, Attributes, Missing, Ties, plain_labels, refuse_unmatched
from ._inputs.containers import Column
from ._inputs.plan import Bins, Names, Plan
from ._inputs.tables import Data, is_engine
from ._results.measure import Measure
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
    subset = selected_value, indices, top_k, ties
    pool = scores, threshold, bins, condition, condition_value, counts
    return run(Arguments(groups, selected, measures, data, *subset, *pool, selected_counts, missing))


_OPTIONS = (audit.__kwdefaults__ or {}).keys() - {"measures"}
_PLAIN = frozenset(["indices", "top_k", "scores", "condition", "counts", "selected_counts"])
#: The plan, layout and settings of a call.
_Meaning: TypeAlias = tuple[Plan, _core.Layout, dict[str, Any] | None]
#: By the measure, whether `selected` is None, and the names of the other arguments.
_KNOWN: dict[tuple[Any, ...], _Meaning] = {}


def one_measure(name: str, groups: Column, selected: Column, options: Mapping[str, Any]) -> Measure:
    # What plain arrays mean follows from their names alone, and on a small input working that out
    # again would take as long as the audit.
    call = (name, selected is None, *options)
    if (known := _KNOWN.get(call) or (_PLAIN.issuperset(options) and _interpret(call))) and (
        labels := plain_labels(groups, "groups")
    ):
        chosen, layout, settings = known
        if (found := _core.audit_arrays(labels[0], selected, options, layout, chosen.codes)) and found[0].rows:
            tally, values, tied = found
            if settings and "top_k" in options:
                settings = settings | {"top_k": options["top_k"]}
            return Measure(name, values[0], Report(tally, labels[1], "exclude", chosen, values, tied, settings))
    if not _OPTIONS.issuperset(options):
        raise TypeError(f"{name}() got an unexpected keyword argument {min(options.keys() - _OPTIONS)!r}")
    return run(Arguments(groups, selected, (name,), **options))[name]


def _interpret(call: tuple[Any, ...]) -> _Meaning | None:
    """None unless the call is sound, and reads every column that it is given."""
    name, unselected, *options = call
    column = np.empty(0)
    columns: dict[str, Any] = dict.fromkeys(options, column)
    given = Arguments(column, None if unselected else column, (name,), **columns)
    try:
        chosen, way = given.plan(), given.way_name()
    except InputError:
        return None
    if not chosen.needs.issuperset(columns.keys() & ({"condition"} if way == "top_k" else {"scores", "condition"})):
        return None
    return _KNOWN.setdefault(call, (chosen, given.source(chosen)[0][6], _settings(given, chosen)))


def _settings(given: Arguments, plan: Plan) -> dict[str, Any] | None:
    # Arrays alone leave nothing to repeat the call by.
    return None if given.data is None and given.top_k is None and not plan.needs else given.settings()


def run(given: Arguments) -> Report:
    plan = given.plan()
    tally, attributes, values, tied, unmatched = count(given, plan, plan.codes)
    if not tally.rows:
        raise InputError(EMPTY_POOL)
    refuse_unmatched(unmatched)
    return Report(tally, attributes, given.missing, plan, values, tied, _settings(given, plan))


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
