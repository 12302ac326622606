"""One measure of one subset.

What plain arrays mean follows from their arguments' names alone, and on a small input working that
out takes as long as the audit. So it is done once for each set of names.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._audit import audit, recorded_settings, run
from ._errors import InputError
from ._inputs.arguments import Arguments, plain_labels
from ._inputs.containers import Column
from ._inputs.plan import Plan
from ._results.measure import Measure
from ._results.report import Report

_OPTIONS = (audit.__kwdefaults__ or {}).keys() - {"measures"}
_PLAIN = frozenset(["indices", "top_k", "scores", "condition", "counts", "selected_counts"])
#: The plan, layout and settings of a call.
_Meaning: TypeAlias = tuple[Plan, _core.Layout, dict[str, Any] | None]
#: By the measure, whether `selected` is None, and the names of the other arguments.
_KNOWN: dict[tuple[Any, ...], _Meaning] = {}


def one_measure(name: str, groups: Column, selected: Column, options: Mapping[str, Any]) -> Measure:
    call = (name, selected is None, *options)
    known = _KNOWN.get(call) or (_PLAIN.issuperset(options) and _interpret(call))
    if known and (labels := plain_labels(groups, "groups")):
        chosen, layout, settings = known
        if found := _core.audit_arrays(labels[0], selected, options, layout, chosen.codes):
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
    (*_, layout, _), _ = given.source(chosen)
    return _KNOWN.setdefault(call, (chosen, layout, recorded_settings(given, chosen)))
