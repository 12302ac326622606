"""The statistical distance, and the Lipschitz test over every pair."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from .. import _core
from .._errors import InputError, whole_number
from .._inputs.containers import Array
from .._inputs.plan import real_number
from .._inputs.tables import Data, Table, is_engine
from .._present.progress import Progress
from .matrices import Matrix, checked_distances, feature_weights, floats
from .result import LipschitzAudit

MAX_PEOPLE = 2_000_000
MAX_WORST = 100_000
#: Pairs between updates of the progress bar.
_SLAB = 1 << 27


def statistical_distance(p: Any, q: Any) -> Any:
    """The total variation distance, half the sum of |p - q|, from 0 to 1.

    Two distributions give a float. Arrays with a distribution per row give an array, row by row.
    """
    if (distances := _core.statistical_distance(p, q)) is not None:
        return distances
    first, second = floats(p, "p")[0], floats(q, "q")[0]
    for axis in ("index", "columns") if first.shape == second.shape else ():
        ours, theirs = getattr(p, axis, None), getattr(q, axis, None)
        if isinstance(ours, Iterable) and isinstance(theirs, Iterable) and list(ours) != list(theirs):
            raise InputError(f"p and q differ in their {axis}; align them, or pass arrays to pair them by position")
    if (distances := _core.statistical_distance(first, second)) is None:
        raise InputError(
            f"p has the shape {first.shape} and q {second.shape}; they must be two distributions over the same"
            " outcomes, or two arrays with one per row"
        )
    return distances


def lipschitz_audit(
    outcomes: Any,
    *,
    features: Any = None,
    distances: Any = None,
    data: Data = None,
    metric: Literal["euclidean", "manhattan", "chebyshev"] | None = None,
    weights: Sequence[float] | Mapping[str, float] | Array | None = None,
    constant: float = 1.0,
    tolerance: float | None = None,
    worst: int = 10,
) -> LipschitzAudit:
    """Checks D(M(x), M(y)) <= constant * d(x, y) for every pair of people.

    Args:
        outcomes: A distribution per person, or one column with the probability of selection.
        features: A row of numbers per person, from which `metric` gives d.
        distances: Or d itself, as a square matrix or condensed as SciPy's `pdist` gives it.
        data: A table. With it, `outcomes` and `features` may name columns.
        metric: "euclidean" (the default), "manhattan" or "chebyshev".
        weights: Each feature's difference is multiplied by its weight before the metric.
        constant: The Lipschitz constant.
        tolerance: How far over the bound a pair may be: 1e-9, or 1e-6 if an input is float32.
        worst: How many of the worst pairs to keep.
    """
    if (features is None) == (distances is None):
        raise InputError("give exactly one of features= and distances=")
    if distances is not None and (metric is not None or weights is not None):
        raise InputError("metric and weights apply to features=; distances are used as they are")
    if data is not None and is_engine(data):
        raise InputError("lipschitz_audit compares every pair in memory, so collect the data first")
    table = Table(data)
    results = Matrix(outcomes, "outcomes", table)
    people, float32 = len(results.values), results.float32
    if not 2 <= people <= MAX_PEOPLE:
        raise InputError(
            f"outcomes has {people:,} rows, but the test needs from 2 to the limit of {MAX_PEOPLE:,} people"
        )
    if whole_number("worst", worst) > MAX_WORST:
        raise InputError(f"worst is {worst:,}, which is more than the limit of {MAX_WORST:,}")

    settings: dict[str, Any] = {"outcomes": results.names or "(given)"}
    space = None
    if distances is None:
        matrix = Matrix(features, "features", table)
        if len(matrix.values) != people:
            raise InputError(f"features has {len(matrix.values):,} rows, but outcomes has {people:,}")
        space, rounded = ((matrix.values, feature_weights(weights, matrix), metric or "euclidean"), matrix.float32)
        settings |= {"features": matrix.names or "(given)", "weights": space[1], "metric": space[2]}
    else:
        distances, rounded = checked_distances(distances, people)
        settings["distances"] = "(given)"
    tolerance = (1e-6 if float32 or rounded else 1e-9) if tolerance is None else tolerance
    for name, value in (("constant", constant), ("tolerance", tolerance)):
        settings[name] = real_number(name, value)
        if not 0 <= settings[name] < math.inf:
            raise InputError(f"{name} is {value!r}, but must be a finite number of 0 or more")

    scan = _core.PairScan(results.values, space, (settings["constant"], settings["tolerance"], worst))
    with Progress("Comparing pairs") as progress:
        start = 0
        while start < people:
            end = min(people, start + max(_SLAB // (people - start), 1024))
            scan.advance(start, end, distances)
            progress.show(1 - ((people - end) / people) ** 2)
            start = end
    return LipschitzAudit(scan, distances, settings)
