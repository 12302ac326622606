"""Audits as an expert would write them by hand, each on data already in its library's format."""

import warnings
from collections.abc import Sequence
from typing import Any

import duckdb
import numpy as np
import polars as pl

from .data import EDGES, THRESHOLD, Items
from .harness import Call

np.seterr(divide="ignore", invalid="ignore")
warnings.filterwarnings("ignore", category=RuntimeWarning)

BINS = len(EDGES) - 1
#: Bin, qualified and condition.
CLASSES = BINS * 4


def ratio(metrics: np.ndarray) -> Any:
    """Lowest over highest along the last axis, skipping NaN."""
    return np.fmin.reduce(metrics, -1) / np.fmax.reduce(metrics, -1)


def row_ratios(metrics: np.ndarray) -> np.ndarray:
    """The same for many short rows, which NumPy reduces far faster as columns."""
    columns = np.ascontiguousarray(metrics.T)
    ratios = np.fmin.reduce(columns) / np.fmax.reduce(columns)
    return np.where((columns == columns).sum(0) < 2, np.nan, ratios)


def numpy_parity(codes: np.ndarray, selected: np.ndarray, size: int) -> Any:
    counts = np.bincount(codes * 2 + selected, minlength=2 * size)
    chosen = counts[1::2]
    return ratio(chosen / (chosen + counts[::2]))


def numpy_parity_by_comparing(codes: np.ndarray, selected: np.ndarray, size: int) -> Any:
    """For few groups: byte keys compared in blocks that stay in the cache."""
    counts = np.zeros(2 * size)
    for start in range(0, len(codes), 1 << 18):
        keys = codes[start : start + (1 << 18)].astype(np.uint8)
        keys += keys
        keys += selected[start : start + (1 << 18)].view(np.uint8)
        counts += [np.count_nonzero(keys == key) for key in range(2 * size)]
    return ratio(counts[1::2] / (counts[1::2] + counts[::2]))


def polars_parity(frame: pl.DataFrame, keys: Sequence[str], engine: Any) -> Any:
    rates = frame.lazy().group_by(keys).agg(pl.col("y").mean()).drop_nulls().collect(engine=engine)["y"]
    return rates.min() / rates.max()


def duckdb_query(frame: pl.DataFrame, sql: str) -> Call:
    connection = duckdb.connect()
    connection.register("source", frame.to_arrow())
    connection.execute("set enable_progress_bar = false; create table items as from source")
    return lambda: connection.execute(sql).fetchnumpy()


def table_parity(frame: pl.DataFrame, keys: Sequence[str]) -> dict[str, Call]:
    """Polars and DuckDB on the columns `keys` and the flags `y`."""
    known = " and ".join(f"{key} is not null" for key in keys)
    rates = f"select {', '.join(keys)}, avg(y::int) r from items group by all"
    query = duckdb_query(frame, f"select min(r) / max(r) v from ({rates}) where {known}")
    return {
        "Polars": lambda: polars_parity(frame, keys, "in-memory"),
        "Polars streaming": lambda: polars_parity(frame, keys, "streaming"),
        "DuckDB": lambda: query()["v"][0],
    }


def coded_parity(codes: np.ndarray, selected: np.ndarray, size: int) -> dict[str, Call]:
    found = {"NumPy bincount": lambda: numpy_parity(codes, selected, size)}
    if size <= 32:
        found["NumPy compare"] = lambda: numpy_parity_by_comparing(codes, selected, size)
    return found


def class_keys(items: Items) -> np.ndarray:
    """Group, bin, qualified and condition in one integer."""
    classes = np.zeros(len(items.scores), np.uint8)
    for edge in EDGES[1:-1]:
        classes += (items.scores > edge).view(np.uint8)
    classes = classes * 4 + (items.scores >= THRESHOLD).view(np.uint8) * 2 + items.condition.view(np.uint8)
    return items.groups.astype(np.intp, copy=False) * CLASSES + classes


def margins(cells: np.ndarray) -> np.ndarray:
    """From (..., groups, classes) to (..., columns, groups): all, conditioned, qualified, bins."""
    return np.swapaxes(cells @ _COLUMNS, -1, -2)


_CLASS = np.arange(CLASSES)
_COLUMNS = np.column_stack([_CLASS >= 0, _CLASS % 2, _CLASS // 2 % 2, *(b == _CLASS // 4 for b in range(BINS))]).astype(
    float
)


def eleven(pool: np.ndarray, means: np.ndarray, chosen: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """All eleven values, from `margins` of the pool and the subset, and the score sums."""
    picked = chosen[..., 0, :]
    rates, shares = ratio(chosen / pool), ratio(chosen)
    scored = ratio(picked / means), ratio(totals / picked), ratio(totals)
    simple = [values[..., column] for column in range(3) for values in (rates, shares)]
    return np.array([*simple, np.fmin.reduce(rates[..., 3:], -1), np.fmin.reduce(shares[..., 3:], -1), *scored])


def eleven_of_cells(counts: np.ndarray, sums: np.ndarray, size: int) -> np.ndarray:
    counts, sums = counts.reshape(size, CLASSES, 2), sums.reshape(size, CLASSES, 2)
    present = counts.any((1, 2))
    counts, sums = counts[present], sums[present]
    pool = margins(counts[..., 0] + counts[..., 1])
    return eleven(pool, sums.sum((1, 2)) / pool[0], margins(counts[..., 1]), sums[..., 1].sum(1))


def all_eleven(items: Items) -> dict[str, Call]:
    cells = items.size * CLASSES * 2
    frame = pl.DataFrame({"g": items.groups, "y": items.selected, "s": items.scores, "c": items.condition})

    def numpy() -> np.ndarray:
        keys = class_keys(items) * 2 + items.selected
        return eleven_of_cells(np.bincount(keys, minlength=cells), np.bincount(keys, items.scores, cells), items.size)

    def finish(table: Any) -> np.ndarray:
        keys = np.asarray(table["k"])
        return eleven_of_cells(np.bincount(keys, table["n"], cells), np.bincount(keys, table["s"], cells), items.size)

    def polars(engine: Any) -> np.ndarray:
        score, kind = pl.col("s"), pl.UInt16 if cells < 1 << 16 else pl.UInt32
        bins = ((score / 10).ceil() - 1).clip(0).cast(kind)
        key = pl.col("g").cast(kind) * (2 * CLASSES) + bins * 8 + (score >= THRESHOLD).cast(kind) * 4
        key = key + pl.col("c").cast(kind) * 2 + pl.col("y").cast(kind)
        return finish(frame.lazy().group_by(k=key).agg(score.sum(), n=pl.len()).collect(engine=engine))

    key = f"g::int * {2 * CLASSES} + greatest(ceil(s / 10) - 1, 0)::int * 8"
    key += f" + (s >= {THRESHOLD})::int * 4 + c::int * 2 + y::int"
    query = duckdb_query(frame, f"select {key} k, count(*) n, sum(s) s from items group by 1")
    return {
        "NumPy": numpy,
        "Polars": lambda: polars("in-memory"),
        "Polars streaming": lambda: polars("streaming"),
        "DuckDB": lambda: finish(query()),
    }


class NumpyPool:
    """Everything that does not depend on the subset, computed ahead."""

    def __init__(self, items: Items) -> None:
        self.size, self.scores = items.size, items.scores
        self.groups = items.groups.astype(np.min_scalar_type(items.size))
        keys = class_keys(items)
        self.pool = margins(np.bincount(keys, minlength=self.size * CLASSES).reshape(self.size, CLASSES))
        self.means = np.bincount(items.groups, items.scores, self.size) / self.pool[0]
        self.keys = keys.astype(np.min_scalar_type(self.size * CLASSES))

    def one(self, positions: np.ndarray) -> np.ndarray:
        cells = np.bincount(self.keys[positions], minlength=self.size * CLASSES).reshape(self.size, CLASSES)
        return eleven(
            self.pool,
            self.means,
            margins(cells),
            np.bincount(self.groups[positions], self.scores[positions], self.size),
        )

    def counts(self, keys: np.ndarray, cells: int, weights: Any = None) -> np.ndarray:
        fused = keys + np.arange(len(keys))[:, None] * cells
        return np.bincount(fused.ravel(), weights, len(keys) * cells).reshape(len(keys), cells)

    def many_parity(self, positions: np.ndarray) -> np.ndarray:
        return row_ratios(self.many_rates(positions))

    def many_rates(self, positions: np.ndarray) -> np.ndarray:
        return self.counts(self.groups.take(positions), self.size) / self.pool[0]

    def many(self, positions: np.ndarray) -> np.ndarray:
        results = []
        for part in np.array_split(positions, max(1, len(positions) // 2000)):
            cells = self.counts(self.keys.take(part), self.size * CLASSES).reshape(-1, CLASSES)
            # Subsets vary fastest in memory, so that each reduction runs over long rows.
            chosen = np.asfortranarray((cells @ _COLUMNS).reshape(len(part), self.size, -1).swapaxes(1, 2))
            totals = self.counts(self.groups.take(part), self.size, self.scores.take(part).ravel())
            results.append(eleven(self.pool, self.means, chosen, np.asfortranarray(totals)))
        return np.concatenate(results, axis=1)


def masks_parity(items: Items, masks: np.ndarray) -> dict[str, Call]:
    sizes = np.bincount(items.groups)
    members = [np.packbits(items.groups == group) for group in range(items.size)]
    word = np.uint64 if len(members[0]) % 8 == 0 else np.uint32 if len(members[0]) % 4 == 0 else np.uint8

    def packbits() -> np.ndarray:
        bits = np.packbits(masks, axis=1).view(word)
        counts = [np.bitwise_count(bits & member.view(word)).sum(1, np.uint32) for member in members]
        return ratio(np.column_stack(counts) / sizes)

    return {"NumPy packbits": packbits}


def parts(items: Items, by: np.ndarray, count: int) -> dict[str, Call]:
    """Parity and score parity of every part."""
    cells = count * items.size

    def finish(counts: np.ndarray, sums: np.ndarray) -> list[np.ndarray]:
        counts = counts.reshape(count, -1)
        return [row_ratios(counts / counts.sum(0)), row_ratios(sums.reshape(count, -1) / counts)]

    def numpy() -> list[np.ndarray]:
        keys = np.multiply(by, items.size, dtype=np.intp)
        keys += items.groups
        return finish(np.bincount(keys, minlength=cells), np.bincount(keys, items.scores, cells))

    def grouped(table: Any) -> list[np.ndarray]:
        return finish(*(np.bincount(np.asarray(table["k"]), table[name], cells) for name in "ns"))

    frame = pl.DataFrame({"p": by, "g": items.groups, "s": items.scores})
    lazy = frame.lazy().group_by(k=pl.col("p") * items.size + pl.col("g")).agg(pl.col("s").sum(), n=pl.len())
    query = duckdb_query(frame, f"select p * {items.size} + g k, count(*) n, sum(s) s from items group by 1")
    return {"NumPy": numpy, "Polars": lambda: grouped(lazy.collect()), "DuckDB": lambda: grouped(query())}


def within_flags(items: Items, by: np.ndarray, count: int, selected: np.ndarray) -> np.ndarray:
    keys = np.multiply(by, items.size, dtype=np.intp)
    keys += items.groups
    pool, chosen = (np.bincount(some, minlength=count * items.size) for some in (keys, keys[selected]))
    return row_ratios((chosen / pool).reshape(count, -1))


def within_top(items: Items, by: np.ndarray, count: int, k: int) -> dict[str, Call]:
    """Parity of each query's top k. Like us, these take queries of any size, in any order."""
    frame = pl.DataFrame({"q": by, "g": items.groups, "s": items.scores})
    cut = frame.lazy().select(pl.col("s") >= pl.col("s").top_k(k).min().over("q"))
    best = frame.lazy().group_by("q").agg(pl.col("s").top_k(k).min()).sort("q")
    query = duckdb_query(frame, f"select q, max(s, {k})[-1] s from items group by q order by q")

    def by_cuts(cuts: Any) -> np.ndarray:
        return within_flags(items, by, count, items.scores >= np.asarray(cuts)[by])

    return {
        "Polars window": lambda: within_flags(items, by, count, cut.collect()["s"].to_numpy()),
        "Polars group-by": lambda: by_cuts(best.collect()["s"]),
        "DuckDB": lambda: by_cuts(query()["s"]),
    }
