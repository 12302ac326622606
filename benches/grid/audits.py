"""One audit, in every size, container and way of giving its subset."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import fins_rs as fins
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from .. import data, headline, peers
from ..harness import Case
from ..headline import M, coded


def sizes_and_groups() -> Iterator[Case]:
    for rows in (100, 3000, 70_000, 400_000, 2 * M, 100 * M):
        for groups in (2, 8, 40, 700, 100_000):
            for ordered in (False, True) if groups <= rows // 10 and (rows < 100 * M or groups in (8, 100_000)) else ():
                items, shape = (
                    data.items(rows, groups, np.int32, ordered),
                    f"{rows:,} x {groups:,}{', sorted' * ordered}",
                )
                yield coded(f"parity, {shape}", items)
                if rows < 100 * M:
                    yield headline.everything(f"all eleven, {shape}", items)


def containers() -> Iterator[Case]:
    for rows, groups in (
        (100, 4),
        (1000, 8),
        (30_000, 3000),
        (200_000, 1500),
        (600_000, 30),
        (3 * M, 8),
        (3 * M, 100_000),
    ):
        items = data.items(rows, groups)
        for gaps in (False, True):
            yield from label_types(items, gaps, f"{rows:,} x {groups:,}{', missing' * gaps}")


def label_types(items: data.Items, gaps: bool, shape: str) -> Iterator[Case]:
    selected, blank = items.selected, (items.rng.random(len(items.groups)) < 0.05) & gaps
    codes = pl.Series(items.groups).set(pl.Series(blank), None)
    # Read back from CSV, so that each row has its own copy of its string.
    text = pl.read_csv(pl.Series("g", data.names(items.size)).gather(codes).to_frame().write_csv().encode())[
        "g"
    ].rechunk()
    kinds: dict[str, tuple[pl.Series, Callable[[pl.Series], Any]]] = {
        "Polars text": (text, lambda labels: labels),
        "Polars categorical": (text.cast(pl.Categorical), lambda labels: labels),
        "Polars integers": (codes, lambda labels: labels),
        "Polars dates": (codes.cast(pl.Date), lambda labels: labels),
        "Arrow text": (text, lambda labels: labels.to_arrow().cast(pa.string())),
        "pandas text": (text, lambda labels: pd.Series(labels.to_list(), dtype="str")),
        "pandas categorical": (text.cast(pl.Categorical), lambda labels: labels.to_pandas()),
        "pandas nullable": (codes, lambda labels: labels.to_pandas().astype("Int64")),
        "NumPy floats": (codes / 2, lambda labels: labels.to_numpy()),
    }
    if not gaps:
        kinds["NumPy sparse integers"] = codes * 1_000_003, lambda labels: labels.to_numpy()
        kinds["NumPy booleans"] = codes > 0, lambda labels: labels.to_numpy()
        kinds["NumPy text"] = text, lambda labels: labels.to_numpy().astype(str)
        kinds["NumPy accented text"] = text.str.replace("o", "ó"), lambda labels: labels.to_numpy().astype(str)
        kinds["NumPy bytes"] = text, lambda labels: labels.to_numpy().astype(bytes)
    for kind, (labels, convert) in kinds.items():
        column, others = convert(labels), peers.table_parity(pl.DataFrame({"g": labels, "y": selected}), ["g"])
        yield Case(f"{kind}, {shape}", lambda column=column: fins.parity(column, selected).value, others)

    # Python objects have no faster form of their own, so the peers convert them too.
    flags = pl.Series(selected)
    for kind, column in (
        ("list of text", text.to_list()),
        ("list of integers", codes.to_list()),
        ("object array", text.to_numpy()),
    ):

        def polars(column: Any = column) -> float:
            labels = pl.Series(column if isinstance(column, list) else column.tolist())
            return peers.polars_parity(pl.DataFrame({"g": labels, "y": flags}), ["g"], "in-memory")

        yield Case(f"{kind}, {shape}", lambda column=column: fins.parity(column, selected).value, {"Polars": polars})


def attributes(rows: int, sizes: tuple[int, ...], dtype: type) -> Case:
    """The first attribute's groups are skewed, and the others' even."""
    items, groups = data.items(rows, sizes[0], dtype), math.prod(sizes)
    columns = {"a0": items.groups} | {
        f"a{i}": items.rng.integers(0, n, rows, dtype) for i, n in enumerate(sizes[1:], 1)
    }

    def numpy() -> float:
        keys = np.zeros(rows, np.int16 if groups < 1 << 14 else np.int32)
        for column, size in zip(columns.values(), sizes, strict=True):
            keys *= size
            keys += column
        return peers.numpy_parity(keys, items.selected, groups)

    others = {"NumPy": numpy} | peers.table_parity(pl.DataFrame(columns | {"y": items.selected}), list(columns))
    name = f"{len(sizes)} attributes, {rows:,} x {groups:,}"
    return Case(name, lambda: fins.parity(columns, items.selected).value, others)


def subsets(rows: int) -> Iterator[Case]:
    items = data.items(rows)
    groups, scores, selected, sizes = items.groups, items.scores, items.selected, np.bincount(items.groups)

    def parity_of(chosen: np.ndarray) -> float:
        return peers.ratio(np.bincount(groups[chosen], minlength=len(sizes)) / np.bincount(groups))

    for k in (rows // 100, rows // 3):
        top = {"NumPy": lambda k=k: parity_of(np.argpartition(scores, -k)[-k:])}
        yield Case(f"top {k:,} of {rows:,}", lambda k=k: fins.parity(groups, top_k=k, scores=scores).value, top)
    positions = items.rng.permutation(np.flatnonzero(selected))
    yield Case(
        f"indices, {rows:,}",
        lambda: fins.parity(groups, indices=positions).value,
        {"NumPy": lambda: parity_of(positions)},
    )

    def calibrated() -> float:
        low, high = scores.min(), scores.max()
        bins = np.minimum(((scores - low) * (4 / (high - low))).astype(np.intp), 3)
        counts = np.bincount((bins * 8 + groups) * 2 + selected, minlength=64).reshape(4, 8, 2)
        return np.fmin.reduce(peers.ratio(counts[..., 1] / counts.sum(2)))

    yield Case(
        f"bins=4, {rows:,}",
        lambda: fins.calibrated_parity(groups, selected, scores=scores, bins=4).value,
        {"NumPy": calibrated},
    )

    def means() -> float:
        return peers.ratio(np.bincount(groups, scores * selected) / np.bincount(groups, selected))

    def means_of_the_selected() -> float:
        chosen = np.flatnonzero(selected)
        return peers.ratio(np.bincount(groups[chosen], scores[chosen]) / np.bincount(groups[chosen]))

    yield Case(
        f"score_parity, {rows:,}",
        lambda: fins.score_parity(groups, selected, scores=scores).value,
        {"NumPy weights": means, "NumPy positions": means_of_the_selected},
    )

    counts = items.rng.integers(1, 9, rows)
    table = {"NumPy": lambda: peers.ratio(np.bincount(groups, chosen) / np.bincount(groups, counts))}
    chosen = counts * selected
    yield Case(
        f"count table, {rows:,}", lambda: fins.parity(groups, counts=counts, selected_counts=chosen).value, table
    )

    frame = pl.DataFrame({"g": groups, "y": pl.Series(["rejected", "hired"]).gather(selected.astype(int))})
    lazy = frame.lazy().group_by("g").agg((pl.col("y") == "hired").mean())
    matched = {"Polars": lambda: peers.ratio(lazy.collect()["y"].to_numpy())}
    yield Case(
        f"selected_value, {rows:,}", lambda: fins.parity("g", "y", selected_value="hired", data=frame).value, matched
    )
