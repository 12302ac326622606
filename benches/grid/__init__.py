"""Every call, container and label type, from 100 to 100M items, on one thread and on two."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ..harness import Case
from ..headline import M
from .audits import attributes, containers, sizes_and_groups, subsets
from .batches import labelled_strata, more_of_pools, pools, strata
from .others import hiring_tables, individuals, one_thread, small_calls, streams

#: Rows, strata and groups.
_STRATA = [
    (100, 5, 8),
    (300, 10, 2),
    (5000, 20, 8),
    (5000, 1000, 2),
    (5000, 2500, 8),
    (8000, 2000, 3),
    (15_000, 3000, 8),
    (30_000, 10_000, 4),
    (120_000, 15_000, 8),
    (120_000, 30_000, 8),
    (200_000, 4, 20_000),
    (250_000, 900, 8),
    (600_000, 25, 20_000),
    (M, 40_000, 40),
    (M, 200_000, 2),
    (1_500_000, 110, 40_000),
    (2 * M, 400, 3000),
    (3 * M, 30, 8),
    (3 * M, 60_000, 8),
    (3 * M, 600_000, 8),
]


def cases() -> Iterator[Case]:
    yield from sizes_and_groups()
    yield from containers()
    for rows, count in product((100, 5000, 150_000, 4 * M), (2, 3, 5)):
        yield attributes(rows, (8, 2, 3, 4, 5)[:count], np.int8)
    for rows, sizes in (
        (20_000, (30, 20, 10)),
        (270_000, (11, 17, 6, 10, 3)),
        (290_000, (26, 25, 27)),
        (600_000, (300, 200)),
        (880_000, (21, 9, 14, 12, 3)),
    ):
        yield attributes(rows, sizes, np.int32)
    for rows in (120, 2000, 20_000, 90_000, 5 * M):
        yield from subsets(rows)
    for rows, groups in (
        (5000, 2),
        (20_000, 8),
        (30_000, 20),
        (38_000, 870),
        (100_000, 3),
        (500_000, 2000),
        (2 * M, 30_000),
        (4 * M, 8),
        (4 * M, 300),
    ):
        yield from pools(rows, groups)
    for rows, groups in ((60_000, 8), (100_000, 1000), (150_000, 5), (300_000, 16), (580_000, 380), (M, 45)):
        yield from more_of_pools(rows, groups)
    for shape in _STRATA:
        yield from strata(*shape)
    yield from labelled_strata()
    yield from streams()
    yield from hiring_tables()
    yield from individuals()
    for rows in (100, 1000):
        yield from small_calls(rows)
    yield from one_thread()
