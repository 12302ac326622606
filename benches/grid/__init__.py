"""Every call, container and label type, from 100 to 100M items, on one thread and on two."""

from collections.abc import Iterator

from ..harness import Case
from ..headline import M
from .audits import attributes, containers, sizes_and_groups, subsets
from .batches import labelled_strata, more_of_pools, pools, strata
from .others import hiring_tables, individuals, one_thread, small_calls, streams


def cases() -> Iterator[Case]:
    yield from sizes_and_groups()
    yield from containers()
    yield from attributes()
    for rows in (120, 2000, 20_000, 90_000, 5 * M):
        yield from subsets(rows)
    for rows, groups in ((20_000, 8), (100_000, 3), (4 * M, 8), (4 * M, 300)):
        yield from pools(rows, groups)
    for rows, groups in ((60_000, 8), (300_000, 16), (M, 45)):
        yield from more_of_pools(rows, groups)
    yield from strata()
    yield from labelled_strata()
    yield from streams()
    yield from hiring_tables()
    yield from individuals()
    for rows in (100, 1000):
        yield from small_calls(rows)
    yield from one_thread()
