"""The twelve workloads that have goals of their own."""

from collections.abc import Iterator

import fins_rs as fins
import numpy as np
import polars as pl
from scipy.spatial.distance import pdist

from . import data, peers
from .data import EDGES, THRESHOLD
from .harness import Case

M = 1_000_000


def values(result: fins.Report | np.ndarray) -> list[float] | np.ndarray:
    return [measure.value for measure in result.values()] if isinstance(result, fins.Report) else result


def columns(batch: fins.Batch) -> list[np.ndarray]:
    return [batch[name] for name in batch]


def scored(items: data.Items) -> dict:
    return {"scores": items.scores, "threshold": THRESHOLD, "bins": EDGES, "condition": items.condition}


def coded(name: str, items: data.Items, goal: float = 2.0) -> Case:
    groups, selected = items.groups, items.selected
    others = peers.coded_parity(groups, selected, items.size) | peers.table_parity(
        pl.DataFrame({"g": groups, "y": selected}), ["g"]
    )
    return Case(name, lambda: fins.parity(groups, selected).value, others, goal, [groups, selected])


def labelled(name: str, frame: pl.DataFrame, goal: float = 2.0) -> Case:
    keys = frame.columns[:-1]
    return Case(name, lambda: fins.parity(keys, "y", data=frame).value, peers.table_parity(frame, keys), goal)


def pairs(name: str, people: int, features: int, metric: str = "euclidean", goal: float = 2.0) -> Case:
    rng = np.random.default_rng([data.SEED, people])
    points, outcomes = rng.random((people, features)), rng.random(people)
    theirs = metric.replace("manhattan", "cityblock")

    def scipy() -> int:
        return np.count_nonzero(pdist(outcomes[:, None], "cityblock") > pdist(points, theirs) + 1e-9)

    return Case(
        name,
        lambda: fins.lipschitz_audit(outcomes, features=points, metric=metric).violations,
        {"SciPy pdist": scipy},
        goal,
    )


def everything(name: str, items: data.Items, goal: float = 2.0) -> Case:
    reads, options = [items.groups, items.selected, items.scores, items.condition], scored(items)
    return Case(
        name, lambda: fins.audit(items.groups, items.selected, **options), peers.all_eleven(items), goal, reads, values
    )


def parts(name: str, items: data.Items, by: np.ndarray, goal: float = 2.0) -> Case:
    def ours() -> list[np.ndarray]:
        batch = fins.audit_parts(items.groups, by, scores=items.scores, measures=["parity", "score_parity"])
        return [batch["parity"], batch["score_parity"]]

    return Case(name, ours, peers.parts(items, by, by.max() + 1), goal, [items.groups, by, items.scores])


def within(name: str, items: data.Items, by: np.ndarray, goal: float = 2.0) -> Case:
    def ours() -> np.ndarray:
        return fins.audit_within(items.groups, by=by, top_k=10, scores=items.scores, measures="parity")["parity"]

    return Case(name, ours, peers.within_top(items, by, by.max() + 1, 10), goal, [items.groups, by, items.scores])


def single_audits() -> Iterator[Case]:
    narrow = data.items(10 * M, dtype=np.int8)
    yield coded("1 parity, 10M int8", narrow, 10)
    yield coded("2 parity, 10M int64", data.items(10 * M), 5)
    yield everything("3 all eleven, 10M", narrow, 4)
    sex = pl.Series(["Female", "Male"]).gather(narrow.rng.integers(0, 2, 10 * M))
    frame = pl.DataFrame({"race": pl.Series(data.RACES).gather(narrow.groups), "sex": sex, "y": narrow.selected})
    yield labelled("4 parity, 10M, race x sex strings", frame, 3)
    yield coded("5 parity, 1,000 items", data.items(1000), 2)


def pools() -> Iterator[Case]:
    items = data.items(M)
    pool, theirs = fins.Pool(items.groups, **scored(items)), peers.NumpyPool(items)
    many = data.distinct_positions(items.rng, 100_000, 50, M)
    one = many[0]
    yield Case(
        "6 Pool.audit, 50 of 1M, all eleven",
        lambda: pool.audit(indices=one),
        {"NumPy": lambda: theirs.one(one)},
        10,
        answer=values,
    )
    yield Case(
        "7 audit_many, 100k x 50, parity",
        lambda: pool.audit_many(indices=many, measures="parity")["parity"],
        {"NumPy": lambda: theirs.many_parity(many)},
        4,
        [many],
    )

    def all_measures() -> list[np.ndarray]:
        return columns(pool.audit_many(indices=many))

    yield Case("8 audit_many, 100k x 50, all eleven", all_measures, {"NumPy": lambda: theirs.many(many)}, 10, [many])
    small = data.items(100_000)
    masks, plain = small.rng.integers(0, 5, (1000, 100_000), np.uint8) == 0, fins.Pool(small.groups)
    yield Case(
        "9 audit_many, 1,000 masks of 100k",
        lambda: plain.audit_many(selected=masks, measures="parity")["parity"],
        peers.masks_parity(small, masks),
        4,
        [masks],
    )


def strata() -> Iterator[Case]:
    items = data.items(10 * M, dtype=np.int8)
    yield parts("10 audit_parts, 10M in 10k parts", items, items.rng.integers(0, 10_000, 10 * M, np.int32), 4)
    yield within(
        "11 audit_within, 100k queries of 100, top 10", items, np.repeat(np.arange(100_000, dtype=np.int32), 100), 10
    )


def cases() -> Iterator[Case]:
    for family in (single_audits, pools, strata):
        yield from family()
    yield pairs("12 lipschitz_audit, 10k people, 8 features", 10_000, 8, goal=5)
