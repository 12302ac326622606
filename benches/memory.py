"""Peak memory that a call adds, each in a process of its own (Linux only)."""

import multiprocessing
from collections.abc import Callable
from pathlib import Path

import fins_rs as fins
import numpy as np

from . import data
from .headline import M, scored


def megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return int(next(line for line in lines if line.startswith(field)).split()[1]) * 1024 / 1e6


def added_by(call: Callable[[], object]) -> float:
    # Resets the peak.
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    call()
    return megabytes("VmHWM") - before


def workloads() -> dict[str, tuple[Callable[[], object], float | None]]:
    items = data.items(10 * M)
    groups, pool, queries = items.groups, fins.Pool(items.groups[:M]), np.arange(10 * M) // 100
    subsets, points = data.distinct_positions(items.rng, 100_000, 50, M), items.scores[:800_000].reshape(-1, 8)
    return {
        "audit, all eleven, 10M": (lambda: fins.audit(groups, items.selected, **scored(items)), 16),
        "audit, top 1,000 of 10M": (lambda: fins.audit(groups, top_k=1000, scores=items.scores), 16),
        "Pool of 10M, with scores": (lambda: fins.Pool(groups, **scored(items)), 160),
        "audit_many, 100k x 50": (lambda: pool.audit_many(indices=subsets), None),
        "audit_within, 100k queries of 100": (
            lambda: fins.audit_within(groups, by=queries, top_k=10, scores=items.scores),
            None,
        ),
        "lipschitz_audit, 100k people, 8 features": (
            lambda: fins.lipschitz_audit(points[:, 0] / 100, features=points),
            200,
        ),
    }


def report(index: int) -> None:
    name, (call, bound) = list(workloads().items())[index]
    added = added_by(call)
    print(f"{'MISS' if bound and added >= bound else 'ok  '} {added:6.1f} MB (bound {bound})  {name}", flush=True)


def main() -> None:
    for index in range(len(workloads())):
        process = multiprocessing.get_context("spawn").Process(target=report, args=(index,))
        process.start()
        process.join()
