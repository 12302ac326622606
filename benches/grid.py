"""Every call, container and label type, from 100 to 100M items, on one thread and on two."""

from collections.abc import Callable, Iterator
from typing import Any

import fins_rs as fins
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from threadpoolctl import threadpool_limits

from . import data, headline, peers
from .harness import Case
from .headline import M, coded, scored, values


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
    for rows, groups in ((100, 4), (1000, 8), (200_000, 1500), (3 * M, 8), (3 * M, 100_000)):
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


def attributes() -> Iterator[Case]:
    for rows in (100, 5000, 150_000, 4 * M):
        items = data.items(rows, dtype=np.int8)
        columns = {"a0": items.groups} | {f"a{i}": items.rng.integers(0, i + 1, rows, np.int8) for i in range(1, 5)}
        for count in (2, 3, 5):
            some, sizes = dict(list(columns.items())[:count]), [8, 2, 3, 4, 5][:count]

            def numpy(some: dict = some, sizes: list = sizes, items: data.Items = items) -> float:
                keys = np.zeros(len(items.groups), np.int16)
                for column, size in zip(some.values(), sizes, strict=True):
                    keys *= size
                    keys += column
                return peers.numpy_parity(keys, items.selected, int(np.prod(sizes)))

            others = {"NumPy": numpy} | peers.table_parity(pl.DataFrame(some | {"y": items.selected}), list(some))
            yield Case(
                f"{count} attributes, {rows:,}", lambda some=some, y=items.selected: fins.parity(some, y).value, others
            )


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


def pools(rows: int, groups: int) -> Iterator[Case]:
    items, shape = data.items(rows, groups), f"{rows:,} x {groups:,}"
    ids, theirs = items.rng.permutation(rows) * 977, peers.NumpyPool(items)
    pool, probe = fins.Pool(items.groups, ids=ids, **scored(items)), np.arange(rows // 2)
    build = {"NumPy": lambda: peers.NumpyPool(items)}
    yield Case(
        f"Pool(), {shape}",
        lambda: fins.Pool(items.groups, **scored(items)),
        build,
        answer=lambda built: first_half(built, probe),
    )

    for size, count in ((8, 20_000), (1000, 500)):
        many = data.distinct_positions(items.rng, count, size, rows)
        others = {"NumPy": lambda many=many: theirs.many_parity(many)}
        for way, given in {"indices": many, "ragged": pa.array(list(many))}.items():
            yield Case(
                f"audit_many {way}, {count:,} of {size:,} in {shape}",
                lambda given=given: pool.audit_many(indices=given, measures="parity")["parity"],
                others,
            )
    for kind, known in (("integer", pl.Series(ids)), ("text", "user-" + pl.Series(ids).cast(pl.String))):
        asked, lookup = known.gather(many.ravel()), pl.DataFrame({"id": known}).with_row_index()
        lists, by_id = asked.reshape(many.shape), fins.Pool(items.groups, ids=known)

        def join(asked: pl.Series = asked, lookup: pl.DataFrame = lookup) -> np.ndarray:
            found = asked.to_frame("id").join(lookup, on="id", how="left", maintain_order="left")
            return theirs.many_parity(found["index"].to_numpy().reshape(many.shape))

        yield Case(
            f"audit_many {kind} ids, 500 of 1,000 in {shape}",
            lambda by_id=by_id, lists=lists: by_id.audit_many(ids=lists, measures="parity")["parity"],
            {"Polars join": join},
        )

    best = np.argsort(-items.scores)[:5000]

    def sweep() -> np.ndarray:
        return peers.ratio(np.cumsum(items.groups[best] == np.arange(groups)[:, None], 1).T / theirs.pool[0])

    yield Case(
        f"sweep of 5,000, {shape}",
        lambda: pool.audit_many(top_k=range(1, 5001), measures="parity")["parity"],
        {"NumPy, ranked ahead": sweep},
    )


def more_of_pools(rows: int, groups: int) -> Iterator[Case]:
    items, shape = data.items(rows, groups), f"{rows:,} x {groups:,}"
    pool, theirs = fins.Pool(items.groups, **scored(items)), peers.NumpyPool(items)
    for size, count in ((25, 8000), (300, 1000)):
        many = data.distinct_positions(items.rng, count, size, rows)
        yield Case(
            f"audit_many, all eleven, {count:,} of {size:,} in {shape}",
            lambda many=many: columns(pool.audit_many(indices=many)),
            {"NumPy": lambda many=many: theirs.many(many)},
        )
        yield Case(
            f"audit_many by_group, {count:,} of {size:,} in {shape}",
            lambda many=many: pool.audit_many(indices=many, measures="parity", by_group=True).by_group("parity"),
            {"NumPy": lambda many=many: theirs.many_rates(many)},
        )
    masks = items.rng.random((40, rows)) < 0.2
    yield Case(
        f"audit_many, all eleven, 40 masks of {shape}",
        lambda: columns(pool.audit_many(selected=masks)),
        {"NumPy": lambda: np.transpose([theirs.one(np.flatnonzero(mask)) for mask in masks])},
    )
    best = np.argsort(-items.scores)[:20_000]
    ways = {"selected": masks[0], "top_k": 500}
    for way, positions in (("selected", lambda: np.flatnonzero(masks[0])), ("top_k", lambda: best[:500])):
        yield Case(
            f"Pool.audit by {way}, {shape}",
            lambda way=way: pool.audit(**{way: ways[way]}),
            {"NumPy, ranked ahead": lambda positions=positions: theirs.one(positions())},
            answer=values,
        )

    def sweep() -> np.ndarray:
        steps = theirs.counts(theirs.groups.take(best).reshape(-1, 50), groups)
        return peers.row_ratios(np.cumsum(steps, 0) / theirs.pool[0])

    yield Case(
        f"sweep of 20,000 in steps of 50, {shape}",
        lambda: pool.audit_many(top_k=range(50, 20_001, 50), measures="parity")["parity"],
        {"NumPy, ranked ahead": sweep},
    )


def columns(batch: fins.Batch) -> list[np.ndarray]:
    return [batch[name] for name in batch]


def first_half(pool: Any, positions: np.ndarray) -> Any:
    return values(pool.audit(indices=positions)) if isinstance(pool, fins.Pool) else pool.one(positions)


def strata() -> Iterator[Case]:
    for rows, count in (
        (100, 5),
        (5000, 20),
        (15_000, 3000),
        (120_000, 15_000),
        (250_000, 900),
        (3 * M, 30),
        (3 * M, 60_000),
    ):
        items = data.items(rows)
        for ordered in (False, True):
            by = np.arange(rows) * count // rows
            by, shape = by if ordered else items.rng.permutation(by), f"{rows:,} in {count:,}{', sorted' * ordered}"
            yield headline.parts(f"audit_parts, {shape}", items, by)
            yield headline.within(f"audit_within top 10, {shape}", items, by)
            yield Case(
                f"audit_within flags, {shape}",
                lambda items=items, by=by: fins.audit_within(items.groups, items.selected, by=by, measures="parity")[
                    "parity"
                ],
                {"NumPy": lambda items=items, by=by, count=count: peers.within_flags(items, by, count, items.selected)},
            )


def labelled_strata() -> Iterator[Case]:
    for groups, count in ((8, 2000), (150, 2000), (150, 100_000)):
        items = data.items(M, groups)
        by = items.rng.permutation(np.arange(M) % count)
        yield headline.parts(f"audit_parts, {M:,} x {groups:,} in {count:,}", items, by)
    items, by = data.items(M), "job " + pl.Series(by % 2000).cast(pl.String)
    frame = pl.DataFrame({"g": pl.Series(data.RACES).gather(items.groups), "by": by, "y": items.selected})
    rates = frame.lazy().group_by("by", "g").agg(pl.col("y").mean())
    ratios = rates.group_by("by").agg(pl.col("y").min() / pl.col("y").max()).sort("by")
    inner = 'select "by", avg(y::int) r from items group by "by", g'
    query = peers.duckdb_query(frame, f'select min(r) / max(r) v from ({inner}) group by "by" order by "by"')
    yield Case(
        f"audit_within flags, {M:,} in 2,000, all text",
        lambda: fins.audit_within("g", "y", by="by", data=frame, measures="parity")["parity"],
        {"Polars": lambda: ratios.collect()["y"].to_numpy(), "DuckDB": lambda: query()["v"]},
    )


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
