"""A tally as plain arrays and labels, to pickle it, store it, or merge it by label."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._errors import InputError
from .._inputs.arguments import Attributes, Missing
from .._inputs.containers import Array
from .._inputs.labels import Categories, Decoder, decoded, family, in_order


@dataclass(frozen=True)
class Rows:
    attributes: dict[str, Categories]
    #: Per attribute, each row's position among its labels, or -1.
    ranks: list[Array]
    #: Whether there are a condition and sums; the threshold; the bins' edges.
    layout: tuple[bool, bool, float | None, list[float]]
    #: The pool's counts and sums, then the subset's, flat.
    sides: list[tuple[Array, Array]]

    @classmethod
    def of(cls, tally: _core.Tally, attributes: Attributes) -> "Rows":
        groups = tally.groups
        columns = [_categories(groups, index, decoder) for index, decoder in enumerate(attributes.values())]
        named = {name: categories for name, (categories, _) in zip(attributes, columns, strict=True)}
        return cls(named, [ranks for _, ranks in columns], tally.layout.settings, tally.sides())

    def tally(self, missing: Missing) -> tuple[_core.Tally, Attributes]:
        sizes = [len(categories.labels) for categories in self.attributes.values()]
        ranks = [
            (size, np.where(ranks == -1, size, ranks).astype(np.uint32))
            for size, ranks in zip(sizes, self.ranks, strict=True)
        ]
        return _core.Tally(ranks, missing, _core.Layout(*self.layout, False), *self.sides), dict(self.attributes)

    def relabelled(self, rename: Callable[[str, Any], Any]) -> "Rows":
        attributes, ranks = {}, []
        for (name, categories), old in zip(self.attributes.items(), self.ranks, strict=True):
            renamed = [rename(name, label) for label in categories.labels]
            kept = list(dict.fromkeys(label for label in renamed if label is not None))
            attributes[name] = Categories(kept if categories.declared else in_order(kept), categories.declared)
            ranks.append(attributes[name].ranks(renamed)[old])
        return Rows(attributes, ranks, self.layout, self.sides)

    def under(self, attributes: Attributes) -> "Rows | None":
        """These rows by other labels, if adding them to rows that have those would leave the labels as they are."""
        known, ranks = {}, []
        for (name, ours), old in zip(self.attributes.items(), self.ranks, strict=True):
            theirs = attributes[name]
            if not isinstance(theirs, Categories) or not theirs.labels:
                return None
            takes_over = ours.declared and not theirs.declared and len(ours.labels) == len(theirs.labels)
            if takes_over or _differ_in_type(theirs, ours):
                return None
            try:
                ranks.append(theirs.ranks(ours.labels)[old])
            except KeyError:
                return None
            known[name] = theirs
        return Rows(known, ranks, self.layout, self.sides)

    def __add__(self, other: "Rows") -> "Rows":
        """The rows of both, under shared labels. Making a tally of them adds up the equal ones."""
        attributes, ranks = {}, []
        for name, our_ranks, their_ranks in zip(self.attributes, self.ranks, other.ranks, strict=True):
            ours, theirs = self.attributes[name], other.attributes[name]
            attributes[name] = both = _union(name, ours, theirs)
            moved = both.ranks(ours.labels)[our_ranks], both.ranks(theirs.labels)[their_ranks]
            ranks.append(np.concatenate(moved))
        sides = [
            (np.concatenate([ours[0], theirs[0]]), np.concatenate([ours[1], theirs[1]]))
            for ours, theirs in zip(self.sides, other.sides, strict=True)
        ]
        return Rows(attributes, ranks, self.layout, sides)


def _categories(groups: _core.Groups, attribute: int, decoder: Decoder) -> tuple[Categories, Array]:
    if isinstance(decoder, Categories) and decoder.declared:
        return decoder, groups.positions(attribute)
    labels = decoded(groups, attribute, decoder)
    _, firsts = np.unique(groups.ranks(attribute), return_index=True)
    found = Categories([labels[row] for row in firsts.tolist() if labels[row] is not None], declared=False)
    return found, found.ranks(labels)[:-1]


def _differ_in_type(ours: Categories, theirs: Categories) -> bool:
    return bool(ours.labels and theirs.labels) and family(ours.labels[0]) != family(theirs.labels[0])


def _union(name: str, ours: Categories, theirs: Categories) -> Categories:
    if _differ_in_type(ours, theirs):
        raise InputError(
            f"{name!r} has labels such as {ours.labels[0]!r} in one part and {theirs.labels[0]!r} in another;"
            " an attribute's labels must be of one type, so convert them"
        )
    labels: dict[Any, None] = dict.fromkeys([*ours.labels, *theirs.labels])
    # A declared order holds if it covers every label.
    for side in (ours, theirs):
        if side.declared and len(side.labels) == len(labels):
            return side
    return Categories(in_order(labels), declared=False)
