"""Statistics of one group's selections against a reference group's."""

import math
from bisect import bisect_left
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from .._errors import require
from .._inputs.containers import Array

_Z_95 = 1.959963984540054
#: Tables whose probabilities differ by less than this share are equally probable, as in R.
_TIE = 1e-7


class Counts(NamedTuple):
    selected: int
    size: int

    @property
    def rate(self) -> Fraction:
        return Fraction(self.selected, self.size)


def impact_ratio(group: Counts, reference: Counts) -> float:
    """Exact to the last digit, and NaN if nobody in the reference group was selected."""
    return float(group.rate / reference.rate) if reference.selected else math.nan


def ratio_interval(group: Counts, reference: Counts) -> tuple[float, float]:
    """Miettinen and Nurminen's 95% score interval for the ratio of two rates.

    statsmodels has it in closed form, but that picks the wrong roots when a rate is 1.
    """
    (x1, n1), (x0, n0) = map(float, group), map(float, reference)

    def score(log_ratio: float) -> float:
        ratio = math.exp(log_ratio)
        # The reference's most likely rate if this were the true ratio.
        a, b = ratio * (n1 + x0), n0 + x1
        p0 = 2 * (x1 + x0) / (a + b + math.sqrt((a - b) ** 2 + 4 * ratio * (n1 - x1) * (n0 - x0)))
        variance = ratio * p0 * (1 - ratio * p0) / n1 + ratio**2 * p0 * (1 - p0) / n0
        # The floor keeps rounding from making a root where both rates are 1.
        return (x1 / n1 - ratio * x0 / n0) / math.sqrt(max(variance * (n1 + n0) / (n1 + n0 - 1), 1e-28))

    def limit(z: float) -> float:
        return math.exp(
            require("scipy.optimize", "stats").brentq(lambda t: score(t) - z, -90, 90, xtol=1e-13, maxiter=500)
        )

    return limit(_Z_95) if x1 else 0.0, limit(-_Z_95) if x0 else math.inf


def z_test(group: Counts, reference: Counts) -> tuple[float, float]:
    """The pooled two-proportion Z and its two-sided p-value."""
    if group.selected + reference.selected in (0, group.size + reference.size):
        return math.nan, math.nan
    selected, counts = np.array([group, reference], float).T
    z, p = require("statsmodels.stats.proportion", "stats").proportions_ztest(selected, counts)
    return float(z), float(p)


def exact_tests(group: Counts, reference: Counts) -> tuple[float, float]:
    """Fisher's two-sided p-value, and the mid-p that gives equally probable tables half weight.

    Both come from SciPy's hypergeometric law. Its `fisher_exact` has no mid-p, and overflows with
    billions of items.
    """
    total, taken = group.size + reference.size, group.selected + reference.selected
    law, shape = require("scipy.stats", "stats").hypergeom, (total, group.size, taken)
    least, most = max(0, taken - reference.size), min(taken, group.size)
    if least == most:
        return 1.0, 0.5
    mode = (taken + 1) * (group.size + 1) // (total + 2)

    pmf, cdf, sf = (cache(partial(_at, function, shape)) for function in (law.pmf, law.cdf, law.sf))

    def rough(k: int) -> float:
        """The table's log-probability, less a constant. SciPy's exact one takes a hundred times as long."""
        return -sum(math.lgamma(cell + 1) for cell in (k, group.size - k, taken - k, reference.size - taken + k))

    ours, slack = rough(group.selected), 10 * _TIE + 1e-14 * math.lgamma(total + 1)

    def exceeds(k: int, factor: float) -> bool:
        """Whether the table is more than `factor` times as probable as ours; `factor` is close to 1."""
        gap = rough(k) - ours
        return gap > 0 if abs(gap) > slack else pmf(k) > factor * pmf(group.selected)

    def up_to(factor: float) -> float:
        """The probability of the tables that do not exceed ours, the mode's aside."""
        rising, falling = range(least, mode), range(mode + 1, most + 1)
        low = bisect_left(rising, True, key=lambda k: exceeds(k, factor))
        high = bisect_left(falling, True, key=lambda k: not exceeds(k, factor))
        return (cdf(least + low - 1) if low else 0.0) + (sf(mode + high) if high < len(falling) else 0.0)

    fisher = min(up_to(1 + _TIE), 1.0) if exceeds(mode, 1 + _TIE) else 1.0
    return fisher, (fisher + up_to(1 - _TIE)) / 2


def _at(function: Callable[..., float], shape: tuple[int, int, int], k: int) -> float:
    return float(function(k, *shape))


def reverses(group: Counts, reference: Counts) -> bool:
    """Whether moving one selection from the higher rate to the lower would reverse their order."""
    low, high = sorted((group, reference), key=lambda counts: counts.rate)
    return low.rate < high.rate and Fraction(low.selected + 1, low.size) > Fraction(high.selected - 1, high.size)


def stratified(group: Array, reference: Array) -> tuple[float, float, float]:
    """The Mantel-Haenszel rate ratio, the CMH p-value and Breslow-Day's, from strata x (selected, count)."""
    model = require("statsmodels.stats.contingency_tables", "stats").StratifiedTable
    chi2 = require("scipy.stats", "stats").chi2
    tables = np.array([[side[:, 0], side[:, 1] - side[:, 0]] for side in (group, reference)], float)
    # A stratum must hold both groups to compare them, and both outcomes to test anything.
    tables = tables[:, :, tables.sum(1).all(0)]
    ratio = float(model(tables).riskratio_pooled) if tables[1, 0].any() else math.nan
    tables = tables[:, :, tables.sum(0).all(0)]
    if not tables.size:
        return ratio, math.nan, math.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = model(tables)
        association, odds = pooled.test_null_odds(correction=False).statistic, pooled.oddsratio_pooled
        if tables.shape[2] < 2 or not 0 < odds < math.inf:
            homogeneity = math.nan
        elif abs(odds - 1) > 1e-7:
            homogeneity = pooled.test_equal_odds().statistic
        else:
            # statsmodels divides by 1 - odds. At odds of 1 the statistic is Pearson's, summed.
            expected = tables.sum(1, keepdims=True) * tables.sum(0, keepdims=True) / tables.sum((0, 1))
            homogeneity = ((tables - expected) ** 2 / expected).sum()
    return ratio, float(chi2.sf(association, 1)), float(chi2.sf(homogeneity, tables.shape[2] - 1))


def holm(p_values: list[float]) -> list[float]:
    """Holm's adjustment over those that are not NaN."""
    adjusted = np.array(p_values, float)
    # statsmodels has this too, but collects all of Python's garbage on each call.
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    adjusted[order] = np.minimum(np.maximum.accumulate(adjusted[order] * np.arange(len(order), 0, -1)), 1)
    return [float(p) for p in adjusted]
