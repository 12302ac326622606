"""A pool that is encoded once and audited many times."""

from typing import Any

from . import _core
from ._core import is_native
from ._errors import InputError
from ._inputs import subsets
from ._inputs.arguments import NO_TOP_K_OF_COUNTS, Arguments, Missing, Ties, Way, cutoff, only_way, refuse_unmatched
from ._inputs.containers import Array, Column
from ._inputs.numbers import is_float32, number_column
from ._inputs.plan import Bins, Names, Plan, plan
from ._inputs.tables import Data, is_engine
from ._results import rows
from ._results.batch import Batch
from ._results.report import Report, Unbuilt

_WAYS = "selected", "indices", "ids", "top_k"


class Pool:
    """Encodes and counts the items once; an audit then takes time in proportion to its subset.

    It takes `audit`'s arguments, less those that give the subset, and `ids`: a unique integer or
    text per item. It copies what it needs, never changes, and can be shared between threads.
    """

    def __init__(
        self,
        groups: Column,
        *,
        data: Data = None,
        scores: Column = None,
        threshold: float | None = None,
        bins: Bins = None,
        condition: Column = None,
        condition_value: Any = None,
        counts: Column = None,
        ids: Column = None,
        measures: Names = None,
        missing: Missing = "exclude",
    ) -> None:
        if data is not None and is_engine(data):
            raise InputError("a Pool holds its items in memory, so data cannot be a query engine's table")
        columns = scores, threshold, bins, condition, condition_value, counts
        arguments = Arguments(groups, None, None, data, None, None, None, None, *columns, None, missing)
        self._given = scores is not None, threshold is not None, bins is not None, condition is not None
        self._plan = plan(measures, *self._given)
        source, attributes = arguments.source(arguments.plan(), ranks=True)
        self._core = _core.Pool(source, None if ids is None else arguments.numbers(ids, "ids"), True)
        refuse_unmatched(arguments.unmatched(self._core.tally()))
        self._float32 = source[1] is not None and is_float32(source[1])
        self._attributes, self._missing, self._settings = attributes, missing, arguments.settings()

    def __len__(self) -> int:
        """The number of rows."""
        return len(self._core)

    def __repr__(self) -> str:
        return f"<Pool of {self._core.tally().pool_size:,} items in {self._core.tally().groups.labelled:,} groups>"

    @property
    def groups(self) -> list[Any]:
        return Report(*self._whole(self._plan, self._settings)).groups

    def audit(
        self,
        selected: Column = None,
        *,
        selected_value: Any = None,
        indices: Column = None,
        ids: Column = None,
        top_k: int | None = None,
        ties: Ties | None = None,
        measures: Names = None,
    ) -> Report:
        """Audits one subset, given by flags, positions, ids or as the top k."""
        chosen = self._plan if measures is None else plan(measures, *self._given)
        if is_native(indices) and selected is ids is top_k is selected_value is None:
            # The commonest call is so short that looking at the other ways would show.
            tally, values, _ = self._core.audit(("indices", indices, None), chosen.codes)
            return Report(tally, self._attributes, self._missing, chosen, values, 0, self._settings)
        name, given = self._way(selected, selected_value, indices, ids, top_k)
        settings, flags = self._settings, None
        way: Way
        if name == "top_k":
            way, settings = (
                (name, cutoff(given), ties or "first"),
                settings | {"top_k": given, "ties": ties or "first"},
            )
        elif name == "selected":
            flags = Arguments(None, given, selected_value=selected_value)
            way = flags.way(name)
        else:
            way = name, number_column(given, name), None
        tally, values, tied = self._core.audit(way, chosen.codes)
        if flags is not None:
            refuse_unmatched(flags.unmatched(tally))
        return Report(tally, self._attributes, self._missing, chosen, values, tied, settings)

    def audit_many(
        self,
        selected: Any = None,
        *,
        indices: Any = None,
        ids: Any = None,
        top_k: Any = None,
        ties: Ties | None = None,
        measures: Names = None,
        by_group: bool = False,
    ) -> Batch:
        """Audits many subsets in one call.

        `indices` and `ids` take a 2-D array, a list of lists or arrays, or an Arrow list column;
        `selected` takes flags, a row per subset; `top_k` takes the cut-offs of a sweep. With
        `by_group`, the batch keeps every group's metric.
        """
        chosen = self._plan if measures is None else plan(measures, *self._given)
        name, given = self._way(selected, None, indices, ids, top_k)
        settings, labels = self._settings, None
        way: Way
        if name == "top_k":
            way, settings = (name, 0, ties or "first"), settings | {"ties": ties or "first"}
            labels = marks = subsets.cutoffs(given)
        else:
            flat, marks = subsets.listed(given, name)
            if name == "selected":
                subsets.check_masks(marks, len(self))
            way = name, subsets.members(flat, marks, name), None
        arrays = self._core.audit_many(way, marks[1:] if name == "selected" else marks, chosen.codes, bool(by_group))
        return Batch(arrays, self._whole(chosen, settings), labels, bool(by_group))

    def _way(self, selected: Any, selected_value: Any, indices: Any, ids: Any, top_k: Any) -> tuple[str, Any]:
        absent = selected is None, indices is None, ids is None, top_k is None
        name = only_way(_WAYS, absent, selected_value is None, "selected=, indices=, ids= or top_k=")
        if name == "top_k" and "counts" in self._settings:
            raise InputError(NO_TOP_K_OF_COUNTS)
        return name, (selected, indices, ids, top_k)[absent.index(False)]

    def _whole(self, chosen: Plan, settings: dict[str, Any]) -> Unbuilt:
        """The pool with nothing selected, which a batch reads its groups and settings from."""
        return self._core.tally(), self._attributes, self._missing, chosen, [], 0, settings

    def __getstate__(self) -> dict[str, Any]:
        table = rows.Rows.of(self._core.tally(), self._attributes)
        return self.__dict__ | {"_core": self._core.contents(), "_attributes": table}

    def __setstate__(self, state: dict[str, Any]) -> None:
        table: rows.Rows = state["_attributes"]
        item_rows, conditioned, scores, counts, ids, rankable = state["_core"]
        layout = _core.Layout(*table.layout, state["_float32"])
        groups: list[tuple[str, tuple[Array, None, int]]] = [
            (name, (ranks[item_rows], None, -1)) for name, ranks in zip(table.attributes, table.ranks, strict=True)
        ]
        scores, condition = scores if len(scores) else None, conditioned if table.layout[0] else None
        source = groups, scores, condition, None, counts, None, layout, state["_missing"]
        core = _core.Pool(source, None if ids is None else number_column(ids, "ids"), rankable)
        self.__dict__.update(state, _core=core, _attributes=table.attributes)
