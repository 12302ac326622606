"""One measure of one subset, by a shortcut if its columns are plain arrays."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from . import _core
from ._audit import audit, recorded_settings, run
from ._errors import InputError
from ._inputs.arguments import Arguments, unnamed
from ._inputs.containers import Column
from ._results.measure import Measure
from ._results.report import Report

_OPTIONS = (audit.__kwdefaults__ or {}).keys() - {"measures"}


def one_measure(name: str, groups: Column, selected: Column, options: Mapping[str, Any]) -> Measure:
    if found := _SHORTCUTS[name](groups, selected, options):
        return Measure(name, found[1], found)
    if not _OPTIONS.issuperset(options):
        raise TypeError(f"{name}() got an unexpected keyword argument {min(options.keys() - _OPTIONS)!r}")
    return run(Arguments(groups, selected, name, **options))[name]


def _interpret(name: str, arguments: list[str]) -> tuple[_core.Layout, int, Callable[..., Report]] | None:
    """None unless a call with these arguments is sound, and reads every column that it is given."""
    columns: dict[str, Any] = dict.fromkeys(["groups", *arguments], np.empty(0))
    given = Arguments(measures=name, **columns)
    try:
        plan, way = given.plan(), given.way_name()
    except InputError:
        return None
    if not plan.needs.issuperset(columns.keys() & ({"condition"} if way == "top_k" else {"scores", "condition"})):
        return None
    (*_, layout, _), _ = given.source(plan)
    settings = recorded_settings(given, plan)

    def build(value: float, tally: _core.Tally, tied: int, top_k: int | None, names: list[str] | None) -> Report:
        attributes = unnamed("groups") if names is None else dict.fromkeys(names)
        recorded = settings if top_k is None else (settings or {}) | {"top_k": top_k}
        return Report(tally, attributes, "exclude", plan, [value], tied, recorded)

    return layout, plan.codes[0], build


_SHORTCUTS = {name: _core.Shortcut(partial(_interpret, name)).audit for name in _core.MEASURE_NAMES}
