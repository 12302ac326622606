"""Pools and strata."""

from collections.abc import Iterator
from typing import Any

import fins_rs as fins
import numpy as np
import polars as pl
import pyarrow as pa

from .. import data, headline, peers
from ..harness import Case
from ..headline import M, columns, scored, values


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


def first_half(pool: Any, positions: np.ndarray) -> Any:
    return values(pool.audit(indices=positions)) if isinstance(pool, fins.Pool) else pool.one(positions)


def strata(rows: int, count: int, groups: int) -> Iterator[Case]:
    items = data.items(rows, groups)
    for ordered in (False, True):
        by = np.arange(rows) * count // rows
        by, shape = (
            by if ordered else items.rng.permutation(by),
            f"{rows:,} x {groups:,} in {count:,}{', sorted' * ordered}",
        )
        yield headline.parts(f"audit_parts, {shape}", items, by)
        yield headline.within(f"audit_within top 10, {shape}", items, by)
        yield Case(
            f"audit_within flags, {shape}",
            lambda by=by: fins.audit_within(items.groups, items.selected, by=by, measures="parity")["parity"],
            {"NumPy": lambda by=by: peers.within_flags(items, by, count, items.selected)},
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
