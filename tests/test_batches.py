"""Entry i of every batch equals the single audit."""

import itertools
import json
import pickle
from functools import partial

import fins_rs as fins
import numpy as np
import oracle
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import findings, large_pool, pools, rows_of, without

TIES = st.sampled_from(["first", "include", "exclude"])
#: Few groups, and enough that only those in a subset are visited.
POOLS = pools() | pools(labels=[*range(60), None], most=90)


def check_entries(call, reports):
    """With and without `by_group`, whose code differs, each entry must be the single audit's."""
    batch, plain = call(by_group=True), call()
    assert (plain.subset_sizes.tolist(), plain.tied.tolist()) == (batch.subset_sizes.tolist(), batch.tied.tolist())
    for name in batch:
        np.testing.assert_allclose(plain[name], batch[name], rtol=1e-14)
    assert batch.subset_sizes.tolist() == [report.subset_size for report in reports]
    assert batch.tied.tolist() == [report.tied for report in reports]
    for name in batch:
        np.testing.assert_allclose(batch[name], [report[name].value for report in reports], rtol=1e-12)
        by_group, groups = [report[name].by_group for report in reports], batch.groups
        metrics = [[found.get(group, np.nan) for group in groups] for found in by_group]
        np.testing.assert_allclose(
            batch.by_group(name), np.reshape(metrics, (len(reports), len(batch.groups))), rtol=1e-12
        )
    return plain


@given(POOLS, st.data())
def test_pools_by_position_id_and_mask(arguments, data):
    items, size = without(arguments, "selected"), len(arguments["groups"])
    subsets = data.draw(st.lists(st.lists(st.integers(0, size - 1), unique=True), max_size=10))
    subsets.append(list(range(size)))
    ids = data.draw(st.sampled_from([lambda i: 100 - i, lambda i: (i - 9) * 10**15, "id {}".format]))
    if data.draw(st.booleans()):
        items["counts"] = [(row + 1) % 3 for row in range(size)]
    pool = fins.Pool(**items, ids=[*map(ids, range(size))])
    pool = pickle.loads(pickle.dumps(pool)) if data.draw(st.booleans()) else pool
    singles = [fins.audit(**items, indices=subset) for subset in subsets]
    ways = {
        "indices": subsets,
        "ids": [[*map(ids, subset)] for subset in subsets],
        "selected": [np.isin(range(size), subset) for subset in subsets],
    }
    for way, given_as in ways.items():
        check_entries(partial(pool.audit_many, **{way: given_as}), singles)
        check_entries(partial(pool.audit_many, **{way: given_as}, measures="parity"), singles)
        assert [findings(pool.audit(**{way: one})) for one in given_as] == [*map(findings, singles)]


@given(POOLS, st.lists(st.integers(0, 95), max_size=10), TIES)
def test_a_sweep(arguments, cutoffs, ties):
    items = without(arguments, "selected")
    pool, singles = fins.Pool(**items), [fins.audit(**items, top_k=k, ties=ties) for k in cutoffs]
    assert [findings(pool.audit(top_k=k, ties=ties)) for k in cutoffs] == [*map(findings, singles)]
    batch = check_entries(partial(pool.audit_many, top_k=cutoffs, ties=ties), singles)
    assert batch.labels == cutoffs


def test_a_long_sweep_and_the_short_one_after_it():
    items = without(large_pool(100_000), "selected")
    pool = fins.Pool(**items)
    before = pool.audit_many(top_k=[5, 900]).to_dict()
    cutoffs = [65_535, 65_536, 99_999]
    check_entries(partial(pool.audit_many, top_k=cutoffs), [fins.audit(**items, top_k=k) for k in cutoffs])
    assert pool.audit_many(top_k=[5, 900]).to_dict() == before


@pytest.mark.parametrize("ties", ["first", "include", "exclude"])
@pytest.mark.parametrize("groups", [5, 45])
@pytest.mark.parametrize(
    "cutoffs",
    [
        range(1, 300),
        range(0, 3000, 70),
        [*range(20), *range(25, 260, 9), *range(260, 280)],
        range(0, 3000, 400),
        range(290, 0, -1),
        range(7, 8, 2**70),
    ],
)
def test_sweeps_in_steps_of_every_size(cutoffs, groups, ties):
    items = without(large_pool(2500, groups), "selected")
    # The best scores all differ, and the rest tie in runs.
    items["scores"] = np.where(items["scores"] > 9.6, items["scores"], items["scores"].round(2))
    pool, singles = fins.Pool(**items), [fins.audit(**items, top_k=k, ties=ties) for k in cutoffs]
    for measures in (None, "parity"):
        check_entries(partial(pool.audit_many, top_k=cutoffs, ties=ties, measures=measures), singles)


def test_batches_of_a_pool_too_large_to_compare_as_floats():
    items = {"groups": list("abab"), "counts": [10**15, 10**15 + 1, 6 * 10**14 + 7, 3]}
    subsets = [[0, 1], [2, 3], [0, 3]]
    values = fins.Pool(**items).audit_many(indices=subsets)["parity"]
    assert values.tolist() == [fins.parity(**items, indices=subset).value for subset in subsets]


def strata_of(data, size):
    by = data.draw(st.lists(st.sampled_from(["p", "q", "r", None]), min_size=size, max_size=size))
    by = sorted(by, key=str, reverse=True) if data.draw(st.booleans()) else by
    return by, sorted(set(by) - {None})


@given(POOLS, st.booleans(), st.data())
def test_parts(arguments, as_counts, data):
    items, size = without(arguments, "selected"), len(arguments["groups"])
    by, labels = strata_of(data, size)
    items |= {"counts": [2] * size} if as_counts else {}
    batch = check_entries(
        partial(fins.audit_parts, **items, by=by),
        [fins.audit(**items, selected=[part == label for part in by]) for label in labels],
    )
    assert (batch.labels, batch.unassigned, batch.pooled) == (labels, by.count(None) * (1 + as_counts), None)


@given(POOLS, st.sampled_from(["selected", "counts", "top_k"]), st.integers(0, 9), TIES, st.data())
def test_within(arguments, way, k, ties, data):
    size, flags = len(arguments["groups"]), arguments["selected"]
    by, labels = strata_of(data, size)
    strata = [[row for row in range(size) if by[row] == label] for label in labels]
    subset = {
        "selected": {},
        "counts": {"selected": None, "counts": [1] * size, "selected_counts": [*map(int, flags)]},
        "top_k": {"selected": None, "top_k": k, "ties": ties},
    }[way]
    batch = check_entries(
        partial(fins.audit_within, **arguments | subset, by=by),
        [fins.audit(**rows_of(arguments, rows) | (subset if way == "top_k" else {})) for rows in strata],
    )
    pooled = rows_of(arguments, [row for rows in strata for row in rows])
    if way == "top_k":
        tops = (oracle.top_k([arguments["scores"][row] for row in rows], k, ties)[0] for rows in strata)
        pooled["selected"] = [flag for top in tops for flag in top]
    oracle.check(batch.pooled, oracle.audit(**pooled))
    assert (batch.labels, batch.unassigned, batch.groups) == (labels, by.count(None), batch.pooled.groups)
    assert json.dumps(batch.to_dict(), allow_nan=False) and "Summary" in str(batch)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(("strata", "groups", "k"), [(7, 8, 20), (2000, 8, 10), (40_000, 300, 2)])
def test_many_rows_in_strata(restore_machine, ordered, strata, groups, k):
    arguments, by = large_pool(200_000, groups), np.random.default_rng(1).integers(0, strata, 200_000)
    by, items = np.sort(by) if ordered else by, without(arguments, "selected")
    calls = [
        lambda **more: fins.audit_parts(**items, by=by, **more),
        lambda **more: fins.audit_within(**arguments, by=by, **more),
        lambda **more: fins.audit_within(**items, by=by, top_k=k, **more),
    ]
    batches = [call() for call in calls]
    fins.set_threads(1)
    for call, batch in zip(calls, batches, strict=True):
        np.testing.assert_equal(call().to_polars().to_numpy(), batch.to_polars().to_numpy())
        np.testing.assert_equal(call(measures="parity")["parity"], batch["parity"])
    for entry in (0, len(batches[0]) // 2, -1):
        inside = by == batches[0].labels[entry]
        own = rows_of(arguments, np.flatnonzero(inside))
        singles = (
            fins.audit(**items, selected=inside),
            fins.audit(**own),
            fins.audit(**without(own, "selected"), top_k=k),
        )
        for batch, single in zip(batches, singles, strict=True):
            np.testing.assert_allclose(
                [batch[name][entry] for name in batch], [*map(float, single.values())], rtol=1e-12
            )


@pytest.mark.parametrize("steps_down", range(4))
@pytest.mark.parametrize("unlabelled", [False, True])
@pytest.mark.parametrize(
    ("rows", "strata", "groups"),
    [
        (90, 40, 1),
        (900, 300, 2),
        (900, 300, 3),
        (900, 300, 4),
        (5000, 900, 9),
        (60_000, 3, 17_000),
        (250_000, 11, 20_000),
        (90_000, 20, 17_000),
        (70_000, 4000, 37),
        (700_000, 290_000, 8),
    ],
)
def test_every_cell_of_many_small_strata(restore_machine, rows, strata, groups, unlabelled, steps_down):
    """Some strata have no row, the labels start above 0, and half the CPU levels get sorted rows."""
    fins._core.step_down_cpu(steps_down)
    rng = np.random.default_rng(rows)
    by, codes, selected = rng.integers(0, strata, rows), rng.integers(0, groups, rows), rng.random(rows) < 0.4
    by, scores, known = np.sort(by) if steps_down % 2 else by, rng.random(rows), rng.random(rows) >= 0.1 * unlabelled
    labels = np.ma.array(codes + 70, mask=~known) if unlabelled else codes + 70

    def cells(weights):
        table = np.bincount(by * groups + codes, weights * known, strata * groups).reshape(-1, groups)
        return table[np.ix_(np.unique(by), np.unique(codes[known]))]

    within = fins.audit_within(labels, selected, by=by + 500, measures="parity", by_group=True)
    parts = fins.audit_parts(labels, by + 500, scores=scores, measures=["parity", "score_parity"], by_group=True)
    assert within.labels == parts.labels == (np.unique(by) + 500).tolist()
    with np.errstate(invalid="ignore"):
        np.testing.assert_equal(within.by_group("parity"), cells(selected) / cells(1))
        np.testing.assert_equal(parts.by_group("parity"), cells(1) / cells(1).sum(0))
        np.testing.assert_allclose(parts.by_group("score_parity"), cells(scores) / cells(1), rtol=1e-12)


@pytest.mark.parametrize("missing", ["exclude", "group", "raise", "drop"])
@pytest.mark.parametrize("measures", [None, ["balance"], "score_parity"])
def test_strata_of_plain_arrays_give_what_lists_do(measures, missing):
    columns = np.array([0.5, 1, np.nan, 1, 0.5, 1]), np.array([1, 0, 1, 1, 0, 1]), np.array([4, 4, 4, np.nan, 7, 7])

    def outcome(groups, selected, by):
        try:
            batch = fins.audit_within(groups, selected, by=by, measures=measures, missing=missing, by_group=True)
        except fins.InputError as error:
            return str(error)
        return pickle.loads(pickle.dumps(batch)).to_dict()

    assert outcome(*columns) == outcome(*(column.tolist() for column in columns))


@pytest.mark.parametrize("ties", ["first", "include", "exclude"])
@pytest.mark.parametrize(("k", "digits"), [(0, 9), (1, 9), (30, 9), (30, 2), (30, -2)])
def test_the_top_of_a_few_large_strata(k, digits, ties):
    items = without(large_pool(250_000), "selected")
    items["scores"] = items["scores"].round(digits)
    items["scores"][:50_000].sort()
    by = np.ma.masked_equal(np.random.default_rng(2).integers(0, 6, 250_000), 5)
    by[[7, 200_000]] = 9
    singles = [
        fins.audit(**rows_of(items, np.flatnonzero(by.filled(5) == label)), top_k=k, ties=ties)
        for label in (0, 1, 2, 3, 4, 9)
    ]
    batch = check_entries(partial(fins.audit_within, **items, by=by, top_k=k, ties=ties), singles)
    assert batch.unassigned == by.mask.sum()
    assert (batch.pooled.subset_size, batch.pooled.tied) == (batch.subset_sizes.sum(), batch.tied.sum())


@pytest.mark.parametrize("wrap", [np.asarray, lambda codes: pa.array(codes).cast(pa.string())])
def test_strata_whose_groups_arrive_late(wrap):
    arguments, by = large_pool(80_000), np.random.default_rng(3).integers(0, 9, 80_000)
    arguments["groups"] = np.minimum(arguments["groups"], np.arange(80_000) // 9000)
    # A group that only rows without a stratum have is no group of the strata.
    arguments["groups"][by == 8] = 9
    labels = {"groups": wrap(arguments["groups"]), "by": np.ma.masked_equal(by, 8)}
    own = [rows_of(arguments, np.flatnonzero(by == label)) for label in range(8)]
    singles = [fins.audit(**one | {"groups": wrap(np.array(one["groups"]))}) for one in own]
    assert len(check_entries(partial(fins.audit_within, **arguments | labels), singles).groups) == 8
    items = without(arguments | labels, "selected")
    parts = [fins.audit(**without(items, "by"), selected=by == label) for label in range(8)]
    assert len(check_entries(partial(fins.audit_parts, **items), parts).groups) == 9


@pytest.mark.parametrize("size", [2, 3, 31, 32, 33, 63, 64, 65, 300])
def test_every_repeat_is_found_and_no_other(size):
    """These positions agree in their low bits, as the digests that stand for them do."""
    pool = fins.Pool(np.arange(size << 15) % 2)
    positions = np.arange(size) << 15
    assert pool.audit_many(indices=np.tile(positions, (300, 1))).subset_sizes.tolist() == [size] * 300
    for subset in (positions, np.arange(size)):
        for first, second in itertools.combinations(range(0, size, 1 + size // 70 * 10), 2):
            many = np.tile(subset, (2, 1))
            many[1, second] = many[1, first]
            with pytest.raises(fins.InputError, match=f"subset 1: indices: row {second} .* repeated"):
                pool.audit_many(indices=many)


@pytest.mark.parametrize("steps_down", range(4))
@pytest.mark.parametrize("size", [2, 5, 6, 9, 33, 64])
def test_a_repeat_is_found_at_every_place_among_subsets_that_share_nothing(restore_machine, size, steps_down):
    fins._core.step_down_cpu(steps_down)
    pool, subsets = fins.Pool(np.arange(3000) % 2), np.arange(1, 1 + 35 * size).reshape(35, size)
    for subset, distance in itertools.product(range(35), range(1, size)):
        for first in {0, size - 1 - distance}:
            many = subsets.copy()
            many[subset, first + distance] = many[subset, first]
            with pytest.raises(fins.InputError, match=f"subset {subset}: indices: row {first + distance} .* repeated"):
                pool.audit_many(indices=many)


@pytest.mark.parametrize("wrap", [list, np.array, pl.Series, pa.array])
def test_text_ids_of_any_length_and_form(wrap):
    ids = [f"{number}".ljust(number % 90, "xé"[number % 2]) for number in range(3000)]
    items = without(large_pool(3000), "selected")
    for pool in (fins.Pool(**items, ids=wrap(ids)), fins.Pool(**items, ids=pa.array(ids, pa.large_string()))):
        assert findings(pool.audit(ids=wrap(ids[::7]))) == findings(pool.audit(indices=range(0, 3000, 7)))
        for unknown in ("0x", ids[89] + "x"):
            with pytest.raises(fins.InputError, match=r"row 1 .* not in the pool"):
                pool.audit(ids=wrap([ids[5], unknown]))
    with pytest.raises(fins.InputError, match=r"row 2999 .* repeated"):
        fins.Pool(**items, ids=wrap([*ids[:-1], ids[80]]))


def test_an_id_that_wraps_onto_another_is_unknown():
    pool = fins.Pool(list("ab"), ids=np.array([-1, 2**62]))
    with pytest.raises(fins.InputError, match="not in the pool"):
        pool.audit(ids=np.array([2**64 - 1], np.uint64))


@pytest.mark.parametrize("size", [15, 16, 33, 64, 65, 700])
@pytest.mark.parametrize("groups", [3, 20, 3000])
def test_many_subsets_of_a_large_pool(size, groups):
    items, rng = without(large_pool(100_000, groups), "selected"), np.random.default_rng(size)
    pool, subsets = fins.Pool(**items), np.array([rng.choice(100_000, size, replace=False) for _ in range(5)])
    singles = [fins.audit(**items, indices=subset) for subset in subsets]
    check_entries(partial(pool.audit_many, indices=subsets), singles)
    masks = np.array([np.isin(np.arange(100_000), subset) for subset in subsets])
    check_entries(partial(pool.audit_many, selected=masks, measures="balance"), singles)
    many = np.tile(subsets, (400, 1))
    np.testing.assert_equal(
        pool.audit_many(indices=many)["parity"], [single["parity"].value for single in singles] * 400
    )
    for place in (1, size // 2, size - 1):
        bad = many.copy()
        bad[[1500, 1900], place] = bad[[1500, 1900], 0]
        with pytest.raises(fins.InputError, match=f"subset 1500: indices: row {place} .* repeated"):
            pool.audit_many(indices=bad)


SUBSETS = [[0, 1], [2, 3], [1, 3]]


@pytest.mark.parametrize(
    "subsets",
    [
        np.asfortranarray(SUBSETS, np.uint8),
        [*map(np.array, SUBSETS)],
        [range(2), (2, 3), {1, 3}],
        pd.DataFrame(SUBSETS),
        pd.Series(SUBSETS),
        pl.Series(SUBSETS),
        pl.Series(np.array(SUBSETS)),
        pa.array([[3], *SUBSETS])[1:],
        pa.chunked_array([SUBSETS[:1], SUBSETS[1:]]),
        pa.array([[0, 0], *SUBSETS], pa.list_(pa.int32(), 2))[1:],
    ],
)
def test_forms_of_many_subsets(subsets):
    assert fins.Pool(list("abab")).audit_many(indices=subsets)["parity"].tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"indices": [[0], [1, 4]]}, "subset 1: indices: row 1 holds 4"),
        ({"indices": [[0], [], [-1]]}, "subset 2: indices: row 0 holds -1"),
        ({"indices": [[0], [1.5]]}, "subset 1: indices: row 0 holds 1.5"),
        ({"indices": [np.array([0]), np.array([True])]}, "subset 1: indices: row 0 holds True"),
        ({"indices": [0, 1]}, "subset 0: .* needs a list"),
        ({"indices": pa.array([[0], None])}, "subset 1: is null"),
        ({"indices": pa.array([[0], [1, None]])}, "subset 1: indices: row 1 holds a missing value"),
        ({"ids": [["w"], ["x", "q"]]}, 'subset 1: ids: row 1 holds "q", which is not in the pool'),
        ({"ids": [["w", "w"]]}, "subset 0: .* repeated"),
        ({"ids": [["w"], [1]]}, "subset 1: ids: row 0 holds 1"),
        ({"ids": [[1]]}, "subset 0: ids holds integers, but needs text"),
        ({"selected": [[1, 0, 0, 0], [1, 0]]}, "subset 1: selected has 2 flags"),
        ({"selected": np.array([[1, 0, 0, 0], [1, 0, 2, 0]])}, "subset 1: selected: row 2 holds 2"),
        ({"top_k": [1]}, "top_k needs a pool built with scores="),
        ({"top_k": 3}, "needs a list or a range"),
        ({"top_k": range(-1, 3)}, "top_k is -1"),
        ({}, "no subset was given"),
    ],
)
def test_a_bad_subset_is_named_and_leaves_no_trace(call, message):
    pool = fins.Pool(list("abab"), ids=list("wxyz"))
    with pytest.raises(fins.InputError, match=message):
        pool.audit_many(**call)
    assert pool.audit(indices=[0, 1, 2])["parity"].counts == {"a": (2, 2), "b": (1, 2)}


@pytest.mark.parametrize(
    ("ids", "message"),
    [([5, 5], "row 1 holds 5, which is repeated"), (["a", None], "needs an id"), ([0.5, 1.5], "integers or text")],
)
def test_bad_ids(ids, message):
    with pytest.raises(fins.InputError, match=message):
        fins.Pool(["a", "b"], ids=ids)


@pytest.mark.parametrize("by", [[1, 1, 2, 2], [2, 1, 2, 1], [1, 1, 2, None]])
def test_a_bad_score_in_any_stratum_is_named(by):
    with pytest.raises(fins.InputError, match="scores: row 3 holds NaN"):
        fins.audit_within(list("abab"), by=by, top_k=1, scores=np.array([1, 2, 3, np.nan]), measures="parity")


@pytest.mark.parametrize("rows", [9000, 2_100_001])
@pytest.mark.parametrize("relabel", [lambda codes: codes + 7, lambda codes: codes * -977])
def test_a_pool_of_many_groups_keeps_each_items_key(rows, relabel):
    items = without(large_pool(rows, 1500), "selected")
    items["groups"], subset = relabel(items["groups"]), np.arange(5, rows, rows // 700)
    check_entries(partial(fins.Pool(**items).audit_many, indices=[subset]), [fins.audit(**items, indices=subset)])


def test_a_pool_owns_its_data():
    groups, scores, ids = np.array([0, 1]), np.array([1.0, 2.0]), np.array([7, 8])
    pool = fins.Pool(groups, scores=scores, ids=ids)
    groups[:], scores[:], ids[:] = 0, 0, 0
    assert pickle.loads(pickle.dumps(pool)).audit(ids=[7, 8])["score_parity"].value == 0.5


def test_a_pools_report_of_one_measure_pickles():
    report = fins.Pool(list("ab") * 10, scores=range(20), bins=2).audit(indices=range(15), measures="parity")
    assert pickle.loads(pickle.dumps(report)) == report


def test_strata_share_the_whole_datas_edges():
    batch = fins.audit_within(list("abab"), [1, 0, 1, 1], by=[0, 0, 1, 1], scores=[0, 1, 9, 10], bins=2)
    assert (batch["calibrated_parity"].tolist(), batch.settings["bins"]) == ([0, 1], [0, 5, 10])


@pytest.mark.parametrize("groups", [3, 45, 2000])
@pytest.mark.parametrize("steps_down", range(4))
def test_subsets_far_larger_than_their_tally(restore_machine, groups, steps_down):
    fins._core.step_down_cpu(steps_down)
    items, rng = without(large_pool(150_003, groups), "selected"), np.random.default_rng(groups)
    pool, masks = fins.Pool(**items), rng.random((4, 150_003)) < [[0.001], [0.1], [0.6], [1]]
    singles, listed = [fins.audit(**items, selected=mask) for mask in masks], [*map(np.flatnonzero, masks)]
    for measures in (None, "parity", "calibrated_parity", "score_balance"):
        check_entries(partial(pool.audit_many, selected=masks, measures=measures), singles)
        check_entries(partial(pool.audit_many, indices=listed, measures=measures), singles)


@pytest.mark.parametrize("groups", [1, 7, 8, 9, 16, 45, 700])
@pytest.mark.parametrize(("shortest", "longest"), [(0, 9), (0, 200), (30, 33), (250, 300), (0, 1500)])
def test_tiles_of_even_and_ragged_subsets(groups, shortest, longest):
    items, rng = without(large_pool(140_000, groups), "selected"), np.random.default_rng(longest)
    subsets = [rng.choice(140_000, size, replace=False) for size in rng.integers(shortest, longest, 19)]
    singles = [fins.audit(**items, indices=subset) for subset in subsets]
    for measures in (None, "parity", "score_parity"):
        check_entries(partial(fins.Pool(**items).audit_many, indices=subsets, measures=measures), singles)


def test_cut_offs_past_the_largest_signed_integer():
    pool = fins.Pool([0, 1, 0], scores=[3, 2, 1])
    assert pool.audit_many(top_k=np.array([2**62, 2**63, 2**64 - 1, 1], np.uint64)).subset_sizes.tolist() == [
        3,
        3,
        3,
        1,
    ]


@pytest.mark.parametrize("groups", [3, 45])
@pytest.mark.parametrize("rows", [500, 1_400_000])
@pytest.mark.parametrize("longest", [4, 70])
def test_more_subsets_than_a_tile_holds(groups, rows, longest):
    items, rng = without(large_pool(rows, groups), "selected"), np.random.default_rng(longest)
    pool, subsets = fins.Pool(**items), [rng.choice(rows, size, False) for size in rng.integers(0, longest, 301)]
    singles = [pool.audit(indices=subset) for subset in subsets]
    for measures in (None, "parity", "score_parity"):
        check_entries(partial(pool.audit_many, indices=subsets, measures=measures), singles)


def test_every_array_of_a_batch_is_read_only():
    pool, groups, by = fins.Pool(list("aab"), scores=[2, 1, 1]), list("abc"), ["x", "x", None]
    lazy = pl.LazyFrame({"g": groups, "by": by, "s": [1] * 3})
    for batch in (
        pool.audit_many(indices=[[0]], by_group=True),
        pool.audit_many(indices=[], by_group=True),
        pool.audit_many(top_k=[2], by_group=True),
        fins.audit_within(groups, [1, 0, 1], by=by, by_group=True),
        fins.audit_within("g", by="by", top_k=1, ties="include", scores="s", by_group=True, data=lazy),
    ):
        arrays = batch["parity"], batch.by_group("parity"), batch.subset_sizes, batch.tied
        assert [(len(array), array.flags.writeable) for array in arrays] == [(len(batch), False)] * 4


def test_a_batch_reads_converts_and_pickles():
    data = {"g": list("abaabbbb"), "site": list("xxyyyzzz"), "year": [1] * 7 + [2]}
    batch = pickle.loads(pickle.dumps(fins.audit_parts("g", by=["site", "year"], data=data, scores=[1] * 8)))
    assert batch.worst("parity", 3) == [(("z", 1), 0), (("z", 2), 0), (("y", 1), 0.3)]
    assert batch.to_pandas().iloc[0, :4].tolist() == ["x", 1, 2, 0.6]
    assert "score_parity 1.000 1.000 1.000 0 2" in " ".join(str(batch).split())
    with pytest.raises(fins.InputError, match="by_group=True"):
        batch.by_group("parity")
