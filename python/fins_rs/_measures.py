"""One function per measure. Each takes `audit`'s arguments and returns that one `Measure`."""

from typing import Any, TypedDict, Unpack

from ._inputs.arguments import Missing, Ties
from ._inputs.containers import Column
from ._inputs.plan import Bins
from ._inputs.tables import Data
from ._one_measure import one_measure
from ._results.measure import Measure


class Options(TypedDict, total=False):
    data: Data
    selected_value: Any
    indices: Column
    top_k: int | None
    ties: Ties | None
    scores: Column
    threshold: float | None
    bins: Bins
    condition: Column
    condition_value: Any
    counts: Column
    selected_counts: Column
    missing: Missing


def parity(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares the groups' selection rates."""
    return one_measure("parity", groups, selected, options)


def balance(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares the groups' shares of the subset."""
    return one_measure("balance", groups, selected, options)


def conditioned_parity(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares selection rates among the items that meet `condition`."""
    return one_measure("conditioned_parity", groups, selected, options)


def conditioned_balance(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares shares of the subset, counting the items that meet `condition`."""
    return one_measure("conditioned_balance", groups, selected, options)


def qualified_parity(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares selection rates among the items whose `scores` reach `threshold`."""
    return one_measure("qualified_parity", groups, selected, options)


def qualified_balance(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares shares of the subset, counting the items whose `scores` reach `threshold`."""
    return one_measure("qualified_balance", groups, selected, options)


def calibrated_parity(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares selection rates in each of the `bins` of `scores`, and gives the worst."""
    return one_measure("calibrated_parity", groups, selected, options)


def calibrated_balance(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares shares of the subset from each of the `bins` of `scores`, and gives the worst."""
    return one_measure("calibrated_balance", groups, selected, options)


def relevance_parity(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares each group's number of places over its mean of `scores`. It ignores group size."""
    return one_measure("relevance_parity", groups, selected, options)


def score_parity(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares the mean `scores` of each group's selected items."""
    return one_measure("score_parity", groups, selected, options)


def score_balance(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares the groups' shares of the subset's total of `scores`."""
    return one_measure("score_balance", groups, selected, options)
