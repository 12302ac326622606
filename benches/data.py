"""Generated data: skewed groups, a fifth of the items selected, float64 scores."""

import os
from dataclasses import dataclass

import numpy as np

SEED = int(os.environ.get("BENCH_SEED", "1"))
SHARES = [0.5, 0.2, 0.12, 0.08, 0.05, 0.03, 0.015, 0.005]
RACES = [
    "White",
    "Hispanic or Latino",
    "Black or African American",
    "Asian",
    "Two or More Races",
    "Native American or Alaska Native",
    "Native Hawaiian or Pacific Islander",
    "Other",
]
THRESHOLD = 65.0
EDGES = np.linspace(0, 100, 11)


@dataclass
class Items:
    rng: np.random.Generator
    size: int
    groups: np.ndarray
    selected: np.ndarray
    scores: np.ndarray
    condition: np.ndarray


def items(rows: int, groups: int = 8, dtype: type = np.int64, ordered: bool = False) -> Items:
    rng = np.random.default_rng([SEED, rows, groups])
    weights = np.array(SHARES) if groups == 8 else 1 / np.sqrt(np.arange(1, groups + 1))
    labels = np.repeat(np.arange(groups, dtype=dtype), rng.multinomial(rows, weights / weights.sum()))
    if not ordered:
        rng.shuffle(labels)
    selected, condition = (rng.integers(0, 10, rows, np.uint8) < tenths for tenths in (2, 3))
    return Items(rng, groups, labels, selected, rng.uniform(0, 100, rows), condition)


def names(groups: int) -> np.ndarray:
    return np.array(RACES if groups == 8 else [f"group-{number}" for number in range(groups)])


def distinct_positions(rng: np.random.Generator, subsets: int, size: int, pool: int) -> np.ndarray:
    """One position from each of `size` slices of the pool, in random order."""
    step = pool // size
    return rng.permuted(rng.integers(0, step, (subsets, size)) + np.arange(size) * step, axis=1)
