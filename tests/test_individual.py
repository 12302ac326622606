"""The statistical distance and the Lipschitz audit."""

import json
import math
import pickle
from itertools import combinations

import fins_rs as fins
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

METRICS = {
    "euclidean": lambda gaps: math.sqrt(sum(gap * gap for gap in gaps)),
    "manhattan": sum,
    "chebyshev": max,
}
EIGHTHS = st.integers(0, 8).map(lambda count: count / 8)


def test_statistical_distance():
    assert fins.statistical_distance([1, 0], [0, 1]) == 1
    assert fins.statistical_distance([0.5, 0.5], [0.75, 0.25]) == 0.25
    assert fins.statistical_distance([[1, 0], [0.5, 0.5]], np.asfortranarray([[0, 1], [0.75, 0.25]])).tolist() == [
        1,
        0.25,
    ]


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "f4"])
def test_statistical_distance_of_arrays_in_any_layout(dtype):
    p, q = np.array([[1, 0.5, 0.25], [0, 0.5, 0.75]], dtype).T, np.array([[0.5, 0.5]] * 3, dtype)
    assert fins.statistical_distance(p, q).tolist() == [0.5, 0, 0.25]
    assert repr(fins.statistical_distance(p[2], q[2])) == "0.25"
    for first, second in ((p, q[0]), (p[None], q[None]), (p[:, :0], q[:, :0]), (p[0, 0, ...], q[0, 0, ...])):
        with pytest.raises(fins.InputError, match="has the shape"):
            fins.statistical_distance(first, second)


@given(st.integers(2, 20), st.sampled_from(list(METRICS)), EIGHTHS, st.integers(0, 12), st.booleans(), st.data())
def test_against_a_naive_oracle(people, metric, constant, keep, as_distribution, data):
    features = [data.draw(st.tuples(EIGHTHS, EIGHTHS)) for _ in range(people)]
    weights, chances = data.draw(st.tuples(EIGHTHS, st.just(2))), [data.draw(EIGHTHS) for _ in range(people)]
    outcomes = [[p / 2, p / 2, 1 - p] for p in chances] if as_distribution else chances
    pairs = [
        (
            i,
            j,
            abs(chances[i] - chances[j]),
            METRICS[metric]([w * abs(a - b) for w, a, b in zip(weights, features[i], features[j], strict=True)]),
        )
        for i, j in combinations(range(people), 2)
    ]
    broken = sorted(
        (pair for pair in pairs if pair[2] - constant * pair[3] > 1e-9), key=lambda p: constant * p[3] - p[2]
    )
    smallest = max((apart / near if near else math.inf for _, _, apart, near in pairs if apart), default=0)
    condensed = [pair[3] for pair in pairs]
    for source in (
        {"features": features, "weights": weights, "metric": metric},
        {"distances": condensed},
        {"distances": squareform(condensed)},
    ):
        audit = fins.lipschitz_audit(outcomes, constant=constant, worst=keep, **source)
        assert (audit.pairs, audit.violations, audit.smallest_constant) == (len(pairs), len(broken), smallest)
        assert [pair[:4] for pair in audit.worst] == broken[:keep]
        assert audit.per_item.tolist() == [sum(person in pair[:2] for pair in broken) for person in range(people)]
        assert audit._sample().tolist() == [list(pair[2:]) for pair in pairs]


@pytest.mark.parametrize("people", [63, 64, 65, 255, 256, 257, 258, 1500])
@pytest.mark.parametrize("coarse", [False, True])
def test_bands_tiles_threads_and_cpu_levels(restore_machine, people, coarse):
    rng = np.random.default_rng(people)
    features, outcomes = rng.random((people, 3)), rng.random(people)
    features, outcomes = (features.round(), outcomes.round()) if coarse else (features, outcomes)
    near, apart = pdist(features, "cityblock"), pdist(outcomes[:, None])
    first, second = (rows[np.argsort(near - apart, kind="stable")[:10]] for rows in np.triu_indices(people, 1))
    for threads, steps in [(2, 0), (1, 1), (3, 2), (2, 3)]:
        fins.set_threads(threads)
        fins._core.step_down_cpu(steps)
        for source in (
            {"features": features, "metric": "manhattan"},
            {"distances": near},
            {"distances": squareform(near)},
        ):
            audit = fins.lipschitz_audit(outcomes, **source)
            assert audit.per_item.tolist() == squareform(apart - near > 1e-9).sum(1).tolist()
            assert [pair[:2] for pair in audit.worst] == list(zip(first, second, strict=True))
            assert audit.smallest_constant == (math.inf if coarse else pytest.approx((apart / near).max(), rel=1e-12))


def test_more_than_one_slab():
    audit = fins.lipschitz_audit(np.arange(20_000) % 2, features=np.arange(20_000), weights=[0.25])
    # Only those one or three apart differ while being nearer than 1.
    assert (audit.violations, audit.smallest_constant, audit.per_item[9999]) == (19_999 + 19_997, 4, 4)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_makes_no_violation_of_an_equality(dtype):
    scores = np.arange(300, 851)
    audit = fins.lipschitz_audit(((scores - 300) / 550).astype(dtype), features=scores, weights=[1 / 550])
    assert audit.holds and audit.smallest_constant == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame])
def test_columns_of_data_and_the_result(table):
    data = table({"ok": [True, False, False], "income": [5, 5, 9], "age": [30, 31, 50]})
    audit = fins.lipschitz_audit("ok", features=["income", "age"], weights={"age": 0}, data=data)
    audit = pickle.loads(pickle.dumps(audit))
    assert json.loads(json.dumps(audit.to_dict(), allow_nan=False))["smallest_constant"] == "inf"
    assert audit.to_pandas().violations.tolist() == audit.to_polars()["violations"].to_list() == [1, 1, 0]
    assert "No constant would hold" in " ".join(str(audit).split()) and "<img" in audit.to_html()


SQUARE = {"features": None}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outcomes": [0, -0.1, 1]}, "outcomes: row 1 holds -0.1"),
        ({"outcomes": [0, 1, 2]}, "outcomes: row 2 holds 2"),
        ({"outcomes": [[1, 0], [0.5, 0.4], [0, 1]]}, "row 1 holds probabilities that sum to 0.9"),
        ({"outcomes": [[1, 0], [1], [0, 1]]}, "row 1 is not as long"),
        ({"features": [1, None, 3]}, "features: row 1 holds a missing value"),
        ({"features": [[1, 1], [2, 2], [3, math.nan]]}, "features: row 2, column 1 holds nan"),
        ({"features": np.ma.array(np.ones((3, 2)), mask=np.eye(3, 2))}, "features: row 0, column 0"),
        ({"features": [1, 2, 1e200]}, "row 2 .* too large"),
        ({"features": [1, 2]}, "features has 2 rows, but outcomes has 3"),
        ({"weights": [1, 2]}, "each of 1 features"),
        ({"weights": [-1]}, "0 or more"),
        ({"metric": "cosine"}, "must be one of"),
        ({"constant": -1}, "constant is -1"),
        ({"distances": [1, 1, 1]}, "exactly one"),
        (SQUARE | {"distances": [1, 1]}, r"need a square \(3, 3\) or a condensed \(3,\)"),
        (SQUARE | {"distances": [1, 1, -1]}, "distances: row 1 "),
        (SQUARE | {"distances": [[0, 1, 1], [1, 0, math.nan], [1, 1, 0]]}, "row 1, column 2 holds nan"),
        (SQUARE | {"distances": [[0, 1, 1], [1, 0, 2], [1, 1, 0]]}, "row 1, column 2 .* symmetric"),
        (SQUARE | {"distances": np.ones((3, 3))}, "row 0 .* diagonal"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(fins.InputError, match=message):
        fins.lipschitz_audit(**{"outcomes": [0, 1, 1], "features": [1, 2, 3]} | changes)


@pytest.mark.parametrize(
    ("q", "message"),
    [
        ([1.5, -0.5], "q: row 0 holds 1.5"),
        ([0.5, 0.4], "sum to 0.9"),
        ([1, 0, 0], "shape"),
        (pd.Series([1, 0], ["y", "x"]), "index"),
    ],
)
def test_bad_distributions(q, message):
    with pytest.raises(fins.InputError, match=message):
        fins.statistical_distance(pd.Series([1, 0], ["x", "y"]), q)
