"""One function per measure. Each takes `audit`'s arguments and returns that one `Measure`."""

from typing import Any, TypedDict, Unpack

from ._audit import run
from ._inputs.arguments import Arguments, Missing, Ties
from ._inputs.containers import Column
from ._inputs.plan import Bins
from ._inputs.tables import Data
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
    return run(Arguments(groups, selected, ("parity",), **options))["parity"]


def balance(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares the groups' shares of the subset."""
    return run(Arguments(groups, selected, ("balance",), **options))["balance"]


def conditioned_parity(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares selection rates among the items that meet `condition`."""
    return run(Arguments(groups, selected, ("conditioned_parity",), **options))["conditioned_parity"]


def conditioned_balance(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares shares of the subset, counting the items that meet `condition`."""
    return run(Arguments(groups, selected, ("conditioned_balance",), **options))["conditioned_balance"]


def qualified_parity(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares selection rates among the items whose `scores` reach `threshold`."""
    return run(Arguments(groups, selected, ("qualified_parity",), **options))["qualified_parity"]


def qualified_balance(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares shares of the subset, counting the items whose `scores` reach `threshold`."""
    return run(Arguments(groups, selected, ("qualified_balance",), **options))["qualified_balance"]


def calibrated_parity(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares selection rates in each of the `bins` of `scores`, and gives the worst."""
    return run(Arguments(groups, selected, ("calibrated_parity",), **options))["calibrated_parity"]


def calibrated_balance(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares shares of the subset from each of the `bins` of `scores`, and gives the worst."""
    return run(Arguments(groups, selected, ("calibrated_balance",), **options))["calibrated_balance"]


def relevance_parity(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares each group's number of places over its mean of `scores`. It ignores group size."""
    return run(Arguments(groups, selected, ("relevance_parity",), **options))["relevance_parity"]


def score_parity(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares the mean `scores` of each group's selected items."""
    return run(Arguments(groups, selected, ("score_parity",), **options))["score_parity"]


def score_balance(groups: Column, selected: Column = None, **options: Unpack[Options]) -> Measure:
    """Compares the groups' shares of the subset's total of `scores`."""
    return run(Arguments(groups, selected, ("score_balance",), **options))["score_balance"]
