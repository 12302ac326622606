"""Times our call beside its peers, after checking that they all give the same answer."""

import gc
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Call = Callable[[], Any]

#: A shared machine's speed drifts within seconds, so the contenders take turns.
ROUNDS = 3


@dataclass
class Case:
    name: str
    ours: Call
    peers: dict[str, Call]
    #: The least ratio of the fastest peer's time to ours.
    goal: float = 2.0
    #: Arrays whose bytes any method must read.
    reads: list[Any] = field(default_factory=list)
    #: Takes the numbers to compare out of a result, which already holds them. It is not timed.
    answer: Callable[[Any], Any] = lambda result: result


@dataclass
class Timing:
    name: str
    ours: float
    peers: dict[str, float]
    goal: float
    read: float | None

    @property
    def ratio(self) -> float:
        return min(self.peers.values()) / self.ours

    def __str__(self) -> str:
        peers = ", ".join(f"{name} {clock(t)}" for name, t in sorted(self.peers.items(), key=lambda peer: peer[1]))
        verdict = "ok  " if self.ratio >= self.goal else "MISS"
        read = f"; read {clock(self.read)}" if self.read else ""
        return (
            f"{verdict} {self.ratio:6.2f}x (goal {self.goal:.3g})  {self.name}: ours {clock(self.ours)}; {peers}{read}"
        )


def clock(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.3g} {unit}" if seconds * scale < 999.5 else f"{seconds * scale:.0f} {unit}"


def best(call: Call, budget: float) -> float:
    """The fastest of the runs that fit the budget, and at least two. Quick calls run in bursts."""

    def burst(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    gc.disable()
    try:
        deadline, first = time.perf_counter() + budget, burst(1)
        times = [first, burst(1)]
        calls = max(1, int(1e-3 / times[1]))
        while time.perf_counter() < deadline:
            times.append(burst(calls))
        return min(times)
    finally:
        gc.enable()


def measure(case: Case, budget: float) -> Timing:
    expected = np.asarray(case.answer(case.ours()), float)
    for name, peer in case.peers.items():
        np.testing.assert_allclose(
            np.asarray(case.answer(peer()), float), expected, rtol=1e-9, err_msg=f"{case.name}: {name}"
        )
    calls = [case.ours, *case.peers.values()]
    ours, *theirs = np.min([[best(call, budget / ROUNDS) for call in calls] for _ in range(ROUNDS)], axis=0)
    # One thread's vectorised maximum over the bytes stands for merely reading them.
    read = best(lambda: [array.view(np.uint8).max() for array in case.reads], budget / 4) if case.reads else None
    return Timing(case.name, ours, dict(zip(case.peers, theirs, strict=True)), case.goal, read)


def within(factor: float) -> float:
    """The goal of taking at most `factor` times as long as the peer."""
    return 1 / factor


def run(cases: Iterable[Case], budget: float) -> list[Timing]:
    timings = []
    for case in cases:
        timings.append(measure(case, budget))
        print(timings[-1], flush=True)
    return timings
