"""The measures of many subsets, as arrays."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _core
from .._errors import InputError, unknown, whole_number
from .._inputs.arguments import Attributes
from .._inputs.containers import Array
from .._inputs.labels import group_labels
from .._present.document import Document, Result, json_value, label_columns
from .report import Report, Unbuilt

if TYPE_CHECKING:
    from matplotlib.figure import Figure


#: The values of `by`, their attributes, the core's columns of metrics whose groups occur in some stratum (unless
#: all do), the items in no stratum, and whether each stratum is a pool of its own.
FoundStrata: TypeAlias = tuple[_core.Groups, Attributes, list[int] | None, int, bool]


class _Strata:
    def __init__(self, found: FoundStrata) -> None:
        self._groups, self._attributes, self.kept, self.unassigned, self.within = found
        self.names = list(self._attributes)

    @cached_property
    def labels(self) -> list[Any]:
        return group_labels(self._groups, list(self._attributes.values()))

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("labels", "names", "unassigned", "within", "kept")}


class Batch(Result):
    """`batch[measure]` is a read-only float array with an entry per subset, NaN where undefined.

    As with a data frame, its length counts the subsets and iterating gives the measures' names.
    """

    def __init__(
        self, arrays: "_core.BatchArrays", whole: Unbuilt, labels: FoundStrata | Array | None, by_group: bool
    ) -> None:
        """`whole` has the groups and settings, but no values. `labels` are the strata, the cut-offs of
        a sweep, or None for subsets known by position."""
        self._by_measure, self._metrics, sizes, self._tied = arrays
        self.subset_sizes: Array = sizes
        self._positions = whole[3].names
        self._by_group = by_group
        # Many callers read only the values, so the rest is built when it is needed.
        self._unbuilt = whole
        self._labels = labels

    @cached_property
    def _strata(self) -> _Strata | None:
        return _Strata(self._labels) if isinstance(self._labels, tuple) else None

    @property
    def _cutoffs(self) -> Array | None:
        return None if isinstance(self._labels, tuple) else self._labels

    @cached_property
    def _whole(self) -> Report:
        return Report(*self._unbuilt)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {
            "_whole": self._whole,
            "_strata": self._strata,
            "_unbuilt": None,
            "_labels": self._cutoffs,
        }

    @cached_property
    def tied(self) -> Array:
        """For each subset, how many items share the score at which its top-k was cut."""
        return _read_only(np.zeros(len(self), np.int64) if self._tied is None else self._tied)

    def _position(self, measure: str) -> int:
        try:
            return self._positions[measure]
        except KeyError:
            raise unknown("this batch has no measure", measure, self) from None

    def __getitem__(self, measure: str) -> Array:
        return self._by_measure[self._position(measure)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self.subset_sizes)

    @property
    def measures(self) -> list[str]:
        return list(self)

    @cached_property
    def labels(self) -> list[Any]:
        """Each subset's position, its cut-off, or its value of `by`."""
        if self._strata is not None:
            return list(self._strata.labels)
        return list(range(len(self))) if self._cutoffs is None else self._cutoffs.tolist()

    @property
    def groups(self) -> list[Any]:
        return self._whole.groups

    @property
    def unlabelled(self) -> int:
        """How many items of the pool lack a label."""
        return self._whole.unlabelled

    @property
    def unassigned(self) -> int:
        """How many items have a missing `by`, and so are in no part."""
        return self._strata.unassigned if self._strata else 0

    @cached_property
    def pooled(self) -> Report | None:
        """From `audit_within`, the report of all strata together; otherwise None."""
        if not (self._strata and self._strata.within):
            return None
        pooled = self._whole._like(self._whole._tally, self._whole._attributes, self._whole._missing)
        pooled.tied = int(self.tied.sum())
        return pooled

    @property
    def settings(self) -> dict[str, Any]:
        return self._whole.settings

    def by_group(self, measure: str) -> Array:
        """Every group's metric, as read-only subsets x groups. A calibrated measure shows each worst bin."""
        position = self._position(measure)
        if not self._by_group:
            raise InputError("this batch did not keep the groups' metrics; ask for it with by_group=True")
        if not self._metrics:
            return _read_only(np.empty((len(self), len(self.groups))))
        metrics = self._metrics[position].reshape(len(self), -1)
        if self._strata and self._strata.kept is not None:
            return _read_only(metrics[:, self._strata.kept])
        return metrics

    def _ranked(self, measure: str, n: int) -> list[int]:
        values = self[measure]
        defined = np.flatnonzero(~np.isnan(values))
        if n < len(defined):
            defined = defined[values[defined] <= np.partition(values[defined], n)[n]]
        ranked: list[int] = defined[np.argsort(values[defined], kind="stable")[:n]].tolist()
        return ranked

    def worst(self, measure: str = "parity", n: int = 5) -> list[tuple[Any, float]]:
        """The labels and values of the `n` subsets with the lowest defined values, lowest first."""
        values = self[measure]
        return [(self.labels[i], float(values[i])) for i in self._ranked(measure, whole_number("n", n))]

    def plot(self, measure: str | None = None) -> "Figure":
        """Ranked subsets, their distribution if many, or a sweep's curve. Needs the `plot` extra."""
        from .._present.plots import batch_figure

        return batch_figure(self, self.measures[0] if measure is None else measure)

    @property
    def _label_names(self) -> list[str]:
        return self._strata.names if self._strata else ["subset" if self._cutoffs is None else "top_k"]

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON types, with None for what is undefined."""
        names = "labels", "groups", "subset_sizes", "tied", "unlabelled", "unassigned", "settings"
        result = {"by": self._label_names} | {name: getattr(self, name) for name in names}
        result["measures"] = {
            name: {"values": self[name]} | ({"by_group": self.by_group(name)} if self._by_group else {})
            for name in self
        }
        pooled = {"pooled": self.pooled.to_dict()} if self.pooled else {}
        return dict(json_value(result)) | pooled | {"version": _core.__version__}

    def _columns(self) -> dict[str, Any]:
        """A row per subset."""
        columns = {"subset_size": self.subset_sizes} | {name: self[name] for name in self}
        if self._strata is None:
            labels = np.arange(len(self)) if self._cutoffs is None else self._cutoffs.astype(np.int64)
            return {self._label_names[0]: labels} | columns
        return label_columns(self._label_names, self.labels, taken=columns) | columns

    def _document(self, full: bool, chance: bool | None = None) -> Document:
        from .._present.reports import batch_document

        return batch_document(self, full=full, chance=full if chance is None else chance)


def _read_only(array: Array) -> Array:
    array.setflags(write=False)
    return array
