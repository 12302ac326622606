"""What a measure would be if the same number of items were drawn blind to group."""

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._chart import MEASURES
from .._errors import InputError, whole_number
from .._inputs.containers import Array
from .._present import words
from .._present.document import json_value

if TYPE_CHECKING:
    from .._results.report import Report

DRAWS = 10_000
MAX_DRAWS = 10_000_000
SCORE_MEASURES = [name for name, info in MEASURES.items() if info.flavor == "score-based"]

#: NumPy's sampler refuses a pool of this size or more.
_NUMPY_LIMIT = 10**9
_NUMBERS_AT_ONCE = 1 << 21


@dataclass(frozen=True, repr=False)
class Chance:
    """A measure under a group-blind lottery. Draws in which it is undefined are left out."""

    measure: str
    observed: float
    #: The mean over the draws.
    expected: float
    #: The central 95% of the draws.
    interval: tuple[float, float]
    #: (1 + draws at or below the observed value) / (1 + draws); NaN if that value is undefined.
    p_value: float
    #: The share of the draws that are under 0.8.
    under_four_fifths: float
    #: How many draws were made, and in how many the measure was undefined.
    draws: int
    undefined: int
    seed: int

    def explain(self) -> str:
        """The comparison in plain words."""
        if self.undefined == self.draws:
            return f"{self.measure} is undefined in every one of {self.draws:,} group-blind lotteries."
        low, high = map(words.ratio, self.interval)
        text = f"A group-blind lottery averages {words.ratio(self.expected)} (95% of draws: {low} to {high})"
        if math.isnan(self.p_value):
            text += "; the observed value is undefined, so there is no p-value."
        else:
            verdict = "rarely gives a value this low" if self.p_value <= 0.05 else "cannot be ruled out"
            text += f", so chance alone {verdict} (p = {words.p_value(self.p_value)})."
        if self.undefined:
            text += f" The measure was undefined in {self.undefined:,} of {self.draws:,} draws, which are left out."
        if MEASURES[self.measure].goal == "equal" or self.measure == "relevance_parity":
            text += " The baseline is a lottery, not equal presence: it gives larger groups more places."
        return text

    def to_dict(self) -> dict[str, Any]:
        return dict(json_value(asdict(self)))

    def __repr__(self) -> str:
        return f"{self.measure} is {words.ratio(self.observed)}. {self.explain()}"


def numbers_per_draw(report: "Report", measure: str) -> int:
    start, end = report._tally.columns(report[measure]._code)
    return (end - start) * len(report._groups)


def chance(report: "Report", measure: str, draws: int, seed: int) -> Chance:
    if measure in SCORE_MEASURES:
        raise InputError(
            f"the lottery baseline does not apply to {measure}: it depends on which items are selected, and a"
            " tally keeps only how many"
        )
    observed, draws, seed = report[measure], whole_number("draws", draws, least=1), whole_number("seed", seed)
    if draws > MAX_DRAWS:
        raise InputError(f"draws is {draws:,}, which is more than the limit of {MAX_DRAWS:,}")
    if not report.pool_size:
        raise InputError("the pool is empty, so there is nothing to draw")
    tally, rng = report._tally, np.random.default_rng(seed)
    groups, columns = tally.groups.labelled, slice(*tally.columns(observed._code))
    pool, subset = (counts[:, columns].T for counts in report._counts)
    if tally.rows > groups:
        # Unlabelled items can win places too, as one more colour.
        pool = np.column_stack([pool[:, :groups], pool[:, groups:].sum(1)])
    urns = list(zip(pool, subset.sum(1).tolist(), strict=True))

    parts, step = [], max(1, _NUMBERS_AT_ONCE // pool.size)
    for start in range(0, draws, step):
        drawn = [_draw(rng, colours, taken, min(step, draws - start)) for colours, taken in urns]
        parts.append(
            tally.replay(observed._code, (np.stack(drawn, 1) if len(urns) > 1 else drawn[0]).ravel(), pool.shape[1])
        )
    values = np.concatenate(parts)
    values = np.sort(values[~np.isnan(values)])
    if not len(values):
        return Chance(measure, observed.value, math.nan, (math.nan, math.nan), math.nan, math.nan, draws, draws, seed)
    # Ratios of counts are exact. One that involves mean scores may differ from its equal by rounding.
    at_most = observed.value * (1 + 1e-12 * (measure == "relevance_parity"))
    p_value = (
        math.nan if math.isnan(at_most) else (1 + int(np.searchsorted(values, at_most, "right"))) / (1 + len(values))
    )
    tail = int(0.025 * len(values))
    interval, under = ((float(values[tail]), float(values[-1 - tail])), int(np.searchsorted(values, words.FOUR_FIFTHS)))
    return Chance(
        measure,
        observed.value,
        float(values.mean()),
        interval,
        p_value,
        under / len(values),
        draws,
        draws - len(values),
        seed,
    )


def _draw(rng: "np.random.Generator", colours: Array, taken: int, draws: int) -> Array:
    """How many of each colour are among `taken` items drawn without replacement, for each draw."""
    if colours.sum() < _NUMPY_LIMIT:
        return rng.multivariate_hypergeometric(colours, taken, draws)
    # Tossing a coin for every item gives a uniform subset of about the right size. Adding or
    # removing items by further tosses keeps it uniform, and closes in on the exact size.
    drawn, short = np.zeros((draws, len(colours)), np.int64), np.full(draws, taken)
    while len(open_draws := np.flatnonzero(short)):
        gap = short[open_draws, None]
        candidates = np.where(gap > 0, colours - drawn[open_draws], drawn[open_draws])
        moved = np.sign(gap) * rng.binomial(candidates, np.abs(gap) / candidates.sum(1, keepdims=True))
        drawn[open_draws] += moved
        short[open_draws] -= moved.sum(1)
    return drawn
