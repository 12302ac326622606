"""The measures against the oracle, and their invariances."""

import math
from fractions import Fraction

import fins_rs as fins
import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import findings, large_pool, pools, rows_of, without

TIES = st.sampled_from(["first", "include", "exclude"])


@given(pools())
def test_audit_matches_the_oracle(pool):
    report = fins.audit(**pool)
    oracle.check(report, oracle.audit(**pool))
    assert (report.pool_size, report.subset_size) == (len(pool["groups"]), sum(pool["selected"]))
    assert report.unlabelled == pool["groups"].count(None)
    assert report.groups == sorted(report.groups, key=lambda label: (label is None, label))


@given(pools())
def test_each_function_gives_the_audits_measure(pool):
    report = fins.audit(**pool)
    assert all(getattr(fins, name)(**pool) == report[name] for name in fins.MEASURES)


@given(pools(), st.integers(0, 32), TIES)
def test_top_k_and_positions_match_flags(pool, k, ties):
    flags, tied = oracle.top_k(pool["scores"], k, ties)
    expected, rest = oracle.audit(**pool | {"selected": flags}), without(pool, "selected")
    report = fins.audit(**rest, top_k=k, ties=ties)
    oracle.check(report, expected)
    assert report.tied == tied
    oracle.check(fins.audit(**rest, indices=np.flatnonzero(flags)[::-1]), expected)


@pytest.mark.parametrize("k", [1, 10, 20, 3000, 39_999])
@pytest.mark.parametrize("distinct", [3, 500, 10**9])
@pytest.mark.parametrize("ties", ["first", "include", "exclude"])
def test_top_k_of_a_long_column(k, distinct, ties):
    rng = np.random.default_rng(k)
    groups, scores = rng.integers(0, 40, 40_000), rng.integers(0, distinct, 40_000)
    flags, tied = oracle.top_k(scores.tolist(), k, ties)
    report = fins.audit(groups, top_k=k, ties=ties, scores=scores)
    assert (report, report.tied) == (fins.audit(groups, flags, scores=scores), tied)


@given(pools(), st.data())
def test_intersections_and_marginals(pool, data):
    size = len(pool["groups"])
    sex = data.draw(st.lists(st.sampled_from([0, 7, None]), min_size=size, max_size=size))
    report = fins.audit(**pool | {"groups": {"race": pool["groups"], "sex": sex}})
    oracle.check(report, oracle.audit(**pool | {"groups": list(zip(pool["groups"], sex, strict=True))}))
    oracle.check(report.marginal("race"), oracle.audit(**pool))
    oracle.check(report.marginal("sex"), oracle.audit(**pool | {"groups": sex}))


@pytest.mark.parametrize(("attributes", "labels"), [(3, 5), (3, 400), (9, 300), (70, 2)])
def test_wide_intersections(attributes, labels):
    rng = np.random.default_rng(attributes)
    table = np.sort(rng.integers(0, labels, (900, attributes))[rng.integers(0, 900, 9000)], axis=0)
    table[:, 1:] = rng.permuted(table[:, 1:], axis=0)
    selected, (tuples, codes) = rng.random(9000) < 0.5, np.unique(table, axis=0, return_inverse=True)
    report = fins.audit({f"a{i}": column.astype(float) if i else column for i, column in enumerate(table.T)}, selected)
    assert report.groups == [*map(tuple, tuples)]
    assert list(report["parity"].counts.values()) == list(
        zip(np.bincount(codes, selected), np.bincount(codes), strict=True)
    )


@given(pools(), st.data())
def test_a_count_table_equals_its_items(pool, data):
    size = len(pool["groups"])
    counts = data.draw(st.lists(st.integers(0, 4), min_size=size, max_size=size).filter(any))
    chosen = [data.draw(st.integers(0, count)) for count in counts]
    items = rows_of(pool, [row for row in range(size) for _ in range(counts[row])])
    oracle.check(fins.audit(**pool, counts=counts), oracle.audit(**items))
    items["selected"] = [item < chosen[row] for row in range(size) for item in range(counts[row])]
    oracle.check(fins.audit(**without(pool, "selected"), counts=counts, selected_counts=chosen), oracle.audit(**items))


@given(st.lists(st.tuples(st.integers(1, 2**50), st.floats(0, 1)), min_size=2, max_size=4))
def test_ratios_of_huge_counts_are_correctly_rounded(rows):
    counts, chosen = [count for count, _ in rows], [int(count * share) for count, share in rows]
    exact = oracle.ratio(dict(enumerate(map(Fraction, chosen, counts))))
    assert oracle.same(fins.parity(range(len(rows)), counts=counts, selected_counts=chosen).value, exact, "parity")


@given(pools(), st.randoms())
def test_row_order_and_label_names_do_not_matter(pool, random):
    report, order = fins.audit(**pool), random.sample(range(len(pool["groups"])), len(pool["groups"]))
    assert findings(fins.audit(**rows_of(pool, order))) == findings(report)
    names = dict(zip("abcd", random.sample([-(2**62), -1, 5, 10**6], 4), strict=True))
    renamed = fins.audit(**pool | {"groups": [names.get(label) for label in pool["groups"]]})
    np.testing.assert_array_equal([*map(float, renamed.values())], [*map(float, report.values())])


@pytest.mark.parametrize("steps_down", range(4))
@pytest.mark.parametrize("bins", [4, 13, 14])
def test_more_cells_than_rows_match_the_oracle(restore_machine, bins, steps_down):
    """Sums are then kept apart from counts, and 13 bins are the most whose columns fit a vector."""
    fins._core.step_down_cpu(steps_down)
    pool = large_pool(500, 50) | {"bins": np.linspace(0, 10, bins + 1).tolist()}
    expected = oracle.audit(**{name: np.asarray(value).tolist() for name, value in pool.items()})
    oracle.check(fins.audit(**pool), expected)
    oracle.check(fins.Pool(**without(pool, "selected")).audit(pool["selected"]), expected)


@pytest.mark.parametrize(
    ("rows", "groups"), [(32_767, 8), (32_768, 8), (1_300_001, 8), (1_300_001, 900), (70_000, 3000)]
)
def test_threads_and_cpu_level_change_no_bit(restore_machine, rows, groups):
    pool, results = large_pool(rows, groups), []
    for threads, steps in [(1, 0), (2, 1), (3, 2), (16, 3)]:
        fins.set_threads(threads)
        fins._core.step_down_cpu(steps)
        results.append([(m.value, *m.counts.values()) for m in fins.audit(**pool).values()])
    assert results[1:] == results[:-1]
    counts = np.bincount(pool["groups"], pool["selected"]), np.bincount(pool["groups"])
    assert results[0][0][1:] == tuple(zip(*counts, strict=True))


@given(pools(), st.integers(1, 12))
def test_a_number_of_bins_gives_equal_widths(pool, bins):
    report, low, high = fins.audit(**pool | {"bins": bins}), min(pool["scores"]), max(pool["scores"])
    edges = (
        [Fraction(low) + Fraction(high - low) * edge / bins for edge in range(bins + 1)] if low < high else [low] * 2
    )
    assert report.settings["bins"] == pytest.approx([*map(float, edges)], abs=1e-14)
    oracle.check(report, oracle.audit(**pool | {"bins": edges}))


@given(st.lists(st.floats(0, 1e300), min_size=4, max_size=4))
def test_extreme_scores_stay_within_range(scores):
    report = fins.audit(list("aabb"), [1, 0, 1, 1], scores=scores, bins=3)
    assert all(0 <= m.value <= 1 if m.reason is None else math.isnan(m.value) for m in report.values())


def test_scores_across_the_whole_float_range_can_be_binned():
    measure = fins.calibrated_parity(list("abab"), [1, 1, 1, 1], scores=[-1.7e308, -1e308, 1e308, 1.7e308], bins=2)
    assert list(measure.by_bin) == [(-1.7e308, 0), (0, 1.7e308)]


def test_a_measure_reads_only_the_columns_it_needs():
    report = fins.audit(list("ab"), [1, 1], scores=[math.nan, None], condition=["?", 7], measures=["parity"])
    assert report["parity"].value == 1
