"""Parity beside the fairness packages, at sizes they can finish. They are no yardstick."""

from collections.abc import Iterator

import fins_rs as fins
import numpy as np

from . import data
from .harness import Case

# finsfairauditing predates NumPy 2.
np.Inf = np.inf


def cases() -> Iterator[Case]:
    from fairlearn.metrics import demographic_parity_ratio
    from finsfairauditing import fins as authors

    items = data.items(300_000)
    groups, selected, positions = items.groups, items.selected, np.arange(300_000)
    chosen = positions[selected], groups[selected]
    others = {
        "finsfairauditing": lambda: authors.parity(positions, groups, *chosen)[1],
        "fairlearn": lambda: demographic_parity_ratio(selected, selected, sensitive_features=groups),
    }
    yield Case("parity, 300k int64", lambda: fins.parity(groups, selected).value, others)
