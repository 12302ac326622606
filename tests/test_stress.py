"""Limits, threads, forks, signals and memory."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import fins_rs as fins
import numpy as np
import pyarrow as pa
import pytest
from support import large_pool, run_python, without

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals or /proc")

PRELUDE = """
import numpy as np, fins_rs as fins
def megabytes(field):
    return int(next(line for line in open("/proc/self/status") if line.startswith(field)).split()[1]) / 1024
def added_by(call):
    open("/proc/self/clear_refs", "w").write("5")
    before = megabytes("VmRSS")
    call()
    return megabytes("VmHWM") - before
rng = np.random.default_rng(0)
"""


def run(*lines):
    return run_python("\n".join([PRELUDE, *lines]), OPENBLAS_NUM_THREADS="1", FINS_THREADS="2")


@on_linux
@pytest.mark.parametrize(
    ("call", "limit"),
    [
        ("fins.audit(ids, flags)", "1,000,000 groups"),
        ("fins.audit(rng.permutation(ids) * 10**9, flags)", "1,000,000 groups"),
        ("fins.audit(rng.random(n), flags, scores=ids, bins=2)", "1,000,000 groups"),
        ("fins.audit(ids.astype('S8'), flags)", "1,000,000 groups"),
        ("fins.audit([*map(str, range(n // 4))], flags[: n // 4])", "1,000,000 groups"),
        ("fins.audit({'a': ids % 4001, 'b': ids % 4003}, flags)", "1,000,000 groups"),
        ("fins.Pool(ids)", "1,000,000 groups"),
        ("fins.audit(flags, flags, scores=ids, bins=10**9)", "10,000 bins"),
        ("fins.audit(flags, flags, scores=ids, bins=range(10**9))", "10,000 bins"),
        ("fins.audit(ids % 5000, flags, scores=ids, bins=10_000)", "10,000,000 cells"),
        ("fins.audit(ids // 2400, flags, scores=ids, bins=10_000)", "10,000,000 cells"),
        ("fins.audit_parts(flags, by=ids)", "10,000,000 values of by"),
        ("fins.audit_parts(ids % 9973, by=ids // 100, by_group=True)", "50,000,000 values in the result"),
        ("fins.Pool(flags, scores=ids).audit_many(top_k=range(10**10))", "50,000,000 cut-offs"),
    ],
)
def test_past_a_limit_the_refusal_fits_two_gigabytes(call, limit):
    cap = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))"
    columns = "n = 12_000_000; ids = np.arange(n); flags = ids % 3 == 0"
    assert limit in run(cap, columns, f"try: {call}", "except fins.InputError as error: print(error)")


@on_linux
@pytest.mark.parametrize(
    ("setup", "call", "most"),
    [
        ("", "fins.audit(g, y, scores=s, threshold=0.5, bins=10, condition=y)", 16),
        ("", "fins.audit(g, top_k=1000, scores=s)", 16),
        (
            "import polars as pl; t = pl.DataFrame({'t': pl.Series(['a', 'b' * 20]).gather(g % 2), 'g': g, 'y': y})",
            "fins.audit(['t', 'g'], 't', selected_value='a', data=t)",
            16,
        ),
        ("", "fins.Pool(g, scores=s, threshold=0.5, bins=10, condition=y)", 16 * 10**7 / 2**20),
        ("q = np.arange(n) // 10; g = rng.integers(0, 50_000, n)", "fins.audit_within(g, y, by=q)", 200),
        ("", "fins.lipschitz_audit(s[:100_000], features=s[:200_000].reshape(-1, 2))", 20),
    ],
)
def test_memory_added_at_ten_million_items(setup, call, most):
    columns = "n = 10**7; g = rng.integers(0, 8, n); s = rng.random(n); y = s < 0.2"
    assert float(run(columns, setup, f"print(added_by(lambda: {call}))")) < most


@on_linux
def test_a_million_small_calls_leak_nothing():
    assert float(run("""
import pyarrow as pa, sys
g, y, text = np.arange(9) % 2, np.ones(9, bool), pa.array(list("aabbbbbbb"))
pool, words = fins.Pool(g, scores=g), text.to_pylist()
def calls(times):
    for _ in range(times):
        fins.parity(g, y).by_group, fins.parity(text, y), fins.parity(words, y), pool.audit(indices=g[:2])
        try: fins.parity(g, g + 1)
        except fins.InputError: pass
calls(2000)
references = sys.getrefcount(g), sys.getrefcount(words[0])
print(added_by(lambda: calls(200_000)))
assert references == (sys.getrefcount(g), sys.getrefcount(words[0]))
""")) < 2  # fmt: skip


@on_linux
def test_a_forked_worker_answers():
    assert run("""
import os, signal
g, y = rng.integers(0, 8, 3_000_000), rng.random(3_000_000) < 0.2
pool, subsets = fins.Pool(g), np.arange(3_000_000).reshape(-1, 50)
answer = lambda: (fins.parity(g, y).value, pool.audit_many(indices=subsets)["parity"].sum())
before = answer()
if not os.fork():
    signal.alarm(60)
    os._exit(answer() != before)
print(os.wait()[1])
""") == "0\n"  # fmt: skip


@on_linux
@pytest.mark.parametrize(
    "call",
    [
        "fins.lipschitz_audit(np.zeros(10**6), features=np.zeros(10**6))",
        # A repeated Arrow chunk gives any number of items without the memory.
        "pool.audit_many(selected=pa.chunked_array([masks] * 10**5))",
        "fins.parity(pa.chunked_array([labels] * 10**5), pa.chunked_array([masks.values] * 10**5))",
    ],
)
def test_ctrl_c_stops_work_that_would_take_minutes(call):
    assert run(f"""
import os, signal, threading, pyarrow as pa
pool, labels = fins.Pool(np.arange(10**6) % 99), pa.array(np.arange(10**6) % 99 / 2)
masks = pa.FixedSizeListArray.from_arrays(np.ones(10**6, bool), 10**6)
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
signal.alarm(30)
try: {call}
except KeyboardInterrupt: print("stopped", fins.parity([0, 1], [1, 1]).value)
""") == "stopped 1.0\n"  # fmt: skip


@on_linux
def test_the_pair_scan_shows_progress_on_a_terminal(monkeypatch):
    monkeypatch.setattr("fins_rs._present.progress._QUIET_SECONDS", 0)
    ours, theirs = os.openpty()
    with open(theirs, "w") as terminal, open(ours, "rb", buffering=0) as screen:
        monkeypatch.setattr("sys.stderr", terminal)
        fins.lipschitz_audit([0, 1], features=[0, 1])
        assert b"Comparing pairs [###" in screen.read(1000)


def test_counts_past_32_bits():
    chunk, repeats = 1 << 22, 1100
    groups, flags = (
        pa.array(np.arange(chunk, dtype=np.int32).clip(0, 1).astype(np.int8)),
        pa.array(np.ones(chunk, bool)),
    )
    measure = fins.parity(pa.chunked_array([groups] * repeats), pa.chunked_array([flags] * repeats))
    assert measure.counts == {0: (repeats,) * 2, 1: (repeats * (chunk - 1),) * 2} and repeats * (chunk - 1) > 2**32


def test_sixteen_threads_share_a_pool_and_a_tally():
    arguments = large_pool(200_000)
    pools, tally = (
        [fins.Pool(**without(arguments, "selected"), ids=np.arange(200_000) * 99) for _ in range(2)],
        fins.Tally(),
    )

    def work(pool, seed):
        subsets = np.random.default_rng(seed).permutation(200_000).reshape(-1, 100)
        tally.update(arguments["groups"] + seed % 3, arguments["selected"])
        reports = (
            pool.audit(ids=subsets[0] * 99),
            pool.audit(top_k=50 * seed),
            pool.audit_many(indices=subsets, measures="parity"),
        )
        return [report.to_dict() for report in reports]

    with ThreadPoolExecutor(16) as threads:
        together = list(threads.map(work, [pools[0]] * 64, range(64)))
    assert tally.pool_size == 64 * 200_000
    assert together == [work(pools[1], seed) for seed in range(64)]


def test_an_array_changed_mid_call_cannot_crash():
    pool, stop, rng = large_pool(150_000), threading.Event(), np.random.default_rng(0)
    groups, scores, positions = pool["groups"], pool["scores"], np.arange(150_000)
    text, prepared, answers = groups.astype("U3"), fins.Pool(groups, scores=scores), 0

    def vandalize():
        while not stop.is_set():
            for array, value in (
                (groups, rng.integers(-(10**12), 10**12)),
                (scores, np.nan),
                (positions, -1),
                (text, "é"),
            ):
                kept, array[::999] = array[::999].copy(), value
                array[::999] = kept

    calls = [
        lambda: fins.parity(groups, pool["selected"]),
        lambda: fins.audit(**pool),
        lambda: fins.audit({"a": text, "b": groups}, top_k=5000, scores=scores),
        lambda: fins.audit_within(groups, by=groups, top_k=30, scores=scores),
        lambda: fins.Pool(text, scores=scores, ids=positions).audit(top_k=10),
        lambda: prepared.audit_many(indices=positions.reshape(-1, 50)),
    ]
    (vandal := threading.Thread(target=vandalize)).start()
    try:
        for call in calls * 30:
            with suppress(fins.InputError):
                answers += call() is not None
    finally:
        stop.set()
        vandal.join()
    assert answers and prepared.audit(indices=[0]).subset_size == 1


def test_the_thread_cap():
    assert run_python("import fins_rs as f; print(f.parity([0, 1], [1, 1]).value)", FINS_THREADS="1") == "1.0\n"
    with pytest.raises(AssertionError, match="FINS_THREADS is 'many'"):
        run_python("import fins_rs", FINS_THREADS="many")
    with pytest.raises(fins.InputError, match="threads is 0"):
        fins.set_threads(0)
