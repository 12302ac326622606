"""The other calls, the smallest inputs, and one thread."""

from collections.abc import Iterator
from typing import Any

import fins_rs as fins
import numpy as np
import pandas as pd
import polars as pl
from threadpoolctl import threadpool_limits

from .. import data, headline, peers
from ..harness import Case
from ..headline import M, coded, scored, values
from .batches import first_half


def streams() -> Iterator[Case]:
    """Two chunks take turns, and each has labels that the other lacks."""
    items = data.items(100_000, 200)
    halves = [data.names(220)[items.groups + first] for first in (0, 20)]

    def by_polars(labels: Any) -> tuple[list[str], np.ndarray]:
        table = pl.DataFrame({"g": labels, "y": flags}).lazy().group_by("g").agg(pl.col("y").sum(), n=pl.len())
        table = table.collect(engine="streaming")
        return table["g"].to_list(), table.select("y", "n").to_numpy()

    def by_numpy(labels: pd.Categorical) -> tuple[list[str], np.ndarray]:
        counts = np.bincount(labels.codes * 2 + items.selected, minlength=400).reshape(-1, 2)
        return labels.categories.tolist(), np.column_stack([counts[:, 1], counts[:, 0] + counts[:, 1]])

    flags = pl.Series(items.selected)
    for kind, wrap, count in (
        ("Polars text", pl.Series, by_polars),
        ("pandas categorical", pd.Categorical, by_numpy),
        ("list of text", np.ndarray.tolist, by_polars),
    ):
        chunks, tally, rows, totals = [wrap(half) for half in halves], fins.Tally(), {}, np.zeros((220, 2))

        def ours(chunks: list = chunks, tally: fins.Tally = tally) -> fins.Tally:
            return tally.update(chunks[0], items.selected).update(chunks[1], items.selected)

        def by_hand(chunks: list = chunks, count: Any = count, rows: dict = rows, totals: Any = totals) -> np.ndarray:
            for labels, counts in map(count, chunks):
                totals[[rows.setdefault(label, len(rows)) for label in labels]] += counts
            return totals

        yield Case(f"Tally.update, {kind}, 100,000 x 200", ours, {"by hand": by_hand}, answer=parity_so_far)


def parity_so_far(totals: Any) -> float:
    if isinstance(totals, fins.Tally):
        return totals.report()["parity"].value
    return peers.ratio(totals[:, 0] / totals[:, 1])


def hiring_tables() -> Iterator[Case]:
    for rows in (3000, 2 * M):
        items = data.items(rows)
        sex = pl.Series(["Female", "Male"]).gather(items.rng.integers(0, 2, rows))
        frame = pl.DataFrame({"sex": sex, "race": pl.Series(data.RACES).gather(items.groups), "y": items.selected})

        def ours(frame: pl.DataFrame = frame) -> list[float]:
            tables = fins.ll144(frame, sex="sex", race="race", selected="y")
            return [
                min(row.impact_ratio for row in table.values())
                for table in (tables.sex, tables.race, tables.intersection)
            ]

        def polars(frame: pl.DataFrame = frame) -> list[float]:
            cells = frame.lazy().group_by("sex", "race").agg(pl.col("y").sum(), n=pl.len()).collect()
            tables = [cells.group_by(key).agg(pl.col("y", "n").sum()) for key in ("sex", "race")] + [cells]
            return [peers.ratio(table["y"].to_numpy() / table["n"].to_numpy()) for table in tables]

        yield Case(f"ll144, {rows:,}", ours, {"Polars": polars})


def individuals() -> Iterator[Case]:
    for people, features, metric in ((300, 3, "euclidean"), (4000, 1, "manhattan"), (4000, 60, "chebyshev")):
        yield headline.pairs(f"lipschitz_audit, {people:,} x {features}, {metric}", people, features, metric)
    yield distances(M)


def distances(rows: int) -> Case:
    p, q = np.random.default_rng(data.SEED).dirichlet(np.ones(4), (2, rows))
    halves = np.full(4, 0.5)
    by_hand = {"NumPy": lambda: np.abs(p - q) @ halves}
    return Case(f"statistical_distance, {rows:,} x 4", lambda: fins.statistical_distance(p, q), by_hand)


def small_calls(rows: int) -> Iterator[Case]:
    """Where a call's fixed cost is most of its time."""
    items = data.items(rows, 3)
    groups, selected, theirs = items.groups, items.selected, peers.NumpyPool(items)
    pool, many = fins.Pool(groups, **scored(items)), data.distinct_positions(items.rng, 10, 10, rows)

    def parity_and_balance() -> list[float]:
        counts = np.bincount(groups * 2 + selected)
        return [peers.ratio(counts[1::2] / (counts[1::2] + counts[::2])), peers.ratio(counts[1::2])]

    yield Case(f"audit, {rows:,}", lambda: fins.audit(groups, selected), {"NumPy": parity_and_balance}, answer=values)
    yield Case(
        f"Pool(), {rows:,}",
        lambda: fins.Pool(groups, **scored(items)),
        {"NumPy": lambda: peers.NumpyPool(items)},
        answer=lambda built: first_half(built, np.arange(rows // 2)),
    )
    yield Case(
        f"Pool.audit by selected, {rows:,}",
        lambda: pool.audit(selected),
        {"NumPy": lambda: theirs.one(np.flatnonzero(selected))},
        answer=values,
    )
    yield Case(
        f"audit_many, 10 of 10 in {rows:,}",
        lambda: pool.audit_many(indices=many, measures="parity")["parity"],
        {"NumPy": lambda: theirs.many_parity(many)},
    )
    yield headline.pairs(f"lipschitz_audit, {rows:,} x 3", rows, 3)
    yield distances(rows)


def one_thread() -> Iterator[Case]:
    """Polars cannot change its threads once it has started, so NumPy is the peer here."""
    fins.set_threads(1)
    items = data.items(5 * M, dtype=np.int16)
    by = items.rng.integers(0, 3000, 5 * M)
    with threadpool_limits(1):
        for case in (
            coded("parity", items),
            headline.everything("all eleven", items),
            headline.parts("audit_parts", items, by),
        ):
            case.name, case.peers = (
                f"{case.name}, 5,000,000, one thread",
                {n: p for n, p in case.peers.items() if "NumPy" in n},
            )
            yield case
    fins.set_threads(None)
