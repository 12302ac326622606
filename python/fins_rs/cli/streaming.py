"""Audits a file block by block, so that it need not fit in memory."""

import math
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import polars as pl

from .. import _core
from .._inputs.arguments import Arguments, cutoff
from .._inputs.plan import Edges, checked_bins
from .._streams.tally import Tally
from .files.table import FileTable

#: Up to this many bytes, the blocks of a first pass are kept for the second.
_KEPT_BYTES = 256 << 20


def tally_of(table: FileTable, options: Namespace, pool: dict[str, Any]) -> tuple[Tally, int]:
    """The file's tally, and how many rows tie at a top-k's cut."""
    frames: Iterable[pl.DataFrame] = table.frames()
    if isinstance(pool["bins"], int):
        frames, edges = _with_edges(table, pool["bins"])
        pool = pool | {"bins": edges}
    tally = Tally(**pool)

    def add(frame: pl.DataFrame, **subset: Any) -> int:
        with table.naming_lines(frame):
            return tally._count(Arguments(**table.columns(frame), **pool, **subset))

    if options.indices is not None:
        return tally, add(table.joined(frames), indices=options.indices)
    if options.top_k is None:
        for frame in frames:
            add(frame)
        return tally, 0
    # Only rows that could still be among the top k are held back; the rest count as not selected.
    k, score, leaders = cutoff(options.top_k), pl.col("scores"), list[pl.DataFrame]()
    held = 0
    for frame in frames:
        leaders.append(frame)
        if sum(map(len, leaders)) > 2 * max(k, held):
            candidates = table.joined(leaders)
            stays = score >= (candidates["scores"].top_k(k).min() if k else math.inf)
            add(candidates.filter(~stays), indices=[])
            leaders = [candidates.filter(stays)]
            held = len(leaders[0])
    return tally, add(table.joined(leaders), top_k=k, ties=options.ties)


def _with_edges(table: FileTable, bins: int) -> tuple[Iterable[pl.DataFrame], list[float]]:
    checked_bins(bins)
    low, high, size, kept = math.inf, -math.inf, 0.0, list[pl.DataFrame]()
    for frame in table.frames():
        with table.naming_lines(frame):
            least, most = _core.score_range(_core.ArrowColumn(frame["scores"]))
        low, high, size = min(low, least), max(high, most), size + frame.estimated_size()
        kept = [*kept, frame] if size <= _KEPT_BYTES else []
    return kept or table.frames(), Edges(_core.equal_width_edges(low, high, bins))
