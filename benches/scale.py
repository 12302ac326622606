"""A billion streamed rows, and Parquet data several times larger than a memory cap (Linux only)."""

import multiprocessing
import os
import resource
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import fins_rs as fins

from . import data
from .data import EDGES, THRESHOLD
from .headline import M
from .memory import megabytes

ROWS, CAP = 400 * M, 1 << 30
OPTIONS = {"scores": "s", "threshold": THRESHOLD, "bins": EDGES, "condition": "c"}


def stream(_: Path) -> Callable[[], int]:
    # More than the CPU's caches hold, handed over a million rows at a time.
    items = data.items(10 * M)
    columns = {"g": items.groups, "y": items.selected, "s": items.scores, "c": items.condition}

    def run() -> int:
        tally = fins.Tally(threshold=THRESHOLD, bins=EDGES)
        for start in [*range(0, 10 * M, M)] * 100:
            tally.update(
                "g", "y", data={name: c[start : start + M] for name, c in columns.items()}, scores="s", condition="c"
            )
        return tally.report().pool_size

    return run


def with_duckdb(path: Path) -> Callable[[], int]:
    import duckdb

    duckdb.execute("set enable_progress_bar = false")
    return lambda: fins.audit("g", "y", data=duckdb.read_parquet(str(path)), **OPTIONS).pool_size


def with_polars(path: Path) -> Callable[[], int]:
    import polars as pl

    return lambda: fins.audit("g", "y", data=pl.scan_parquet(path), **OPTIONS).pool_size


def with_command(path: Path) -> Callable[[], int]:
    from fins_rs.cli import main

    def run() -> int:
        saved, edges = path.with_suffix(".json"), ",".join(map(str, EDGES))
        options = f"--group=g --selected=y --scores=s --threshold={THRESHOLD} --bins={edges} --condition=c"
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
            main(["audit", str(path), *options.split(), f"--save-tally={saved}"])
        return fins.Tally.from_json(saved.read_text()).pool_size

    return run


def report(prepare: Callable[[Path], Callable[[], int]], path: Path) -> None:
    # Caps what the process can allocate. Pages of a mapped file, which the system can drop, are apart.
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    run, start = prepare(path), time.perf_counter()
    rows, seconds = run(), time.perf_counter() - start
    speed = f"{rows:,} rows in {seconds:.1f} s, {rows / seconds / M:,.0f}M a second"
    print(f"{prepare.__name__}: {speed}, peak {megabytes('VmHWM'):,.0f} MB resident")


def main() -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    items = data.items(10 * M)
    part = pa.table({"g": items.groups, "y": items.selected, "s": items.scores, "c": items.condition})
    with TemporaryDirectory() as folder:
        path = Path(folder) / "items.parquet"
        with pq.ParquetWriter(path, part.schema, use_dictionary=["g"]) as writer:
            for _ in range(ROWS // len(part)):
                writer.write_table(part, row_group_size=M // 4)
        print(
            f"The Parquet file has {path.stat().st_size / 1e9:.1f} GB; each process may allocate {CAP / 1e9:.2f} GB.",
            flush=True,
        )
        for prepare in (stream, with_duckdb, with_polars, with_command):
            process = multiprocessing.get_context("spawn").Process(target=report, args=(prepare, path))
            process.start()
            process.join()
