"""Small inputs that trip tools of this kind."""

import math

import fins_rs as fins
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

NAN = math.nan


def flags(text):
    return [int(flag) for flag in text]


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize(
    ("groups", "selected", "scores", "options", "expected"),
    [
        ("aaabbbbbb", "110111110", None, {}, {"parity": 0.8}),
        ([True, True, False, False], "1100", None, {}, {"parity": 0}),
        (["a", "a", "b", None], "1010", None, {}, {"parity": 0.5}),
        ("aabb", "1010", None, {}, {"parity": 1}),
        ("aabb", "0000", None, {}, {"parity": NAN, "balance": NAN}),
        ("aaaa", "1010", None, {}, {"parity": NAN, "balance": NAN}),
        ("aabbcc", "101000", [9, 9, 9, 9, 1, 1], {"threshold": 5}, {"qualified_parity": 1, "qualified_balance": 0}),
        ("aabb", "1100", [6, 8, 6, 8], {}, {"score_balance": 0, "score_parity": NAN}),
        ("aaaabb", "100010", [6] * 6, {}, {"score_parity": 1}),
        ("aabb", "1101", [0, 4, 0, 4], {"bins": [0, 5]}, {"calibrated_parity": 0.5}),
        ("aaaabbbb", "10101110", [2, 5, 7, 8, 2, 3, 7, 8], {"bins": [0, 5, 10]}, {"calibrated_parity": 0.5}),
        ("aabb", "1111", [2, 8, 2, 2], {"bins": [0, 5, 10]}, {"calibrated_parity": 1, "calibrated_balance": 0}),
        ("aabb", "1010", [-2, -2, -4, -4], {}, {"parity": 1, "relevance_parity": NAN, "score_parity": NAN}),
        ("aabb", "1010", [-2, -2, -4, -4], {}, {"score_balance": NAN}),
        ("aabb", "1110", [2**62] * 4, {}, {"score_parity": 1, "score_balance": 0.5}),
        ("abab", None, [9, 8, 7, 6], {"top_k": 2}, {"parity": 1}),
        ("abab", None, [9, 8, 7, 6], {"top_k": 3}, {"parity": 0.5}),
        ("abab", None, [9, 8, 7, 6], {"top_k": 10**30}, {"parity": 1}),
        ("aaaaaaaabb", "1111000010", [3] * 10, {}, {"parity": 1, "relevance_parity": 0.25}),
        ("abab", "1111", [2**62, 2**62 + 2048] * 2, {"threshold": 2**62 + 1}, {"qualified_balance": 0}),
    ],
)
def test_values(wrap, groups, selected, scores, options, expected):
    report = fins.audit(
        wrap(list(groups)), selected and wrap(flags(selected)), scores=scores and wrap(scores), **options
    )
    np.testing.assert_equal({name: report[name].value for name in expected}, expected)
    for name, value in expected.items():
        assert report[name].passes(0.8) is (value >= 0.8)
        assert bool(report[name].reason) is math.isnan(value)


def test_four_fifths_is_exact():
    assert fins.parity(["a", "b"], counts=[100, 100], selected_counts=[60, 75]).value == 0.8
    assert fins.parity(["a", "b"], counts=[10**15] * 2, selected_counts=[6 * 10**14, 75 * 10**13]).value == 0.8


def test_labels_keep_their_type():
    assert [type(label) for label in fins.audit(np.array([True, False]), [1, 0]).groups] == [bool, bool]
    assert fins.parity([1, 1, 3], flags("101")).by_group == {1: 0.5, 3: 1}


def test_an_unused_category_is_no_group():
    report = fins.audit(pd.Categorical(list("aabb"), categories=list("dba")), flags("1010"))
    assert (report.groups, report["parity"].value, report["balance"].value) == (["b", "a"], 1, 1)


def test_attributes_are_not_joined_as_text():
    report = fins.audit({"x": ["a_b", "a"], "y": ["c", "b_c"]}, [1, 0])
    assert (report.groups, report["parity"].value) == ([("a", "b_c"), ("a_b", "c")], 0)


def test_strided_scores():
    assert fins.score_parity(["a", "b"], [1, 1], scores=np.array([3, 50, 6, 50])[::2]).value == 0.5


@pytest.mark.parametrize("wrap", [np.array, pd.Series, pl.Series, pa.array, list])
def test_a_stored_float32_meets_its_own_threshold(wrap):
    report = fins.audit(["a", "b"], [1, 1], scores=wrap(np.float32([0.7, 0.1])), threshold=0.7, bins=[0, 0.1, 0.7])
    assert report["qualified_parity"].excluded == ["b"]
    assert [one.excluded for one in report["calibrated_parity"].by_bin.values()] == [["a"], ["b"]]


@pytest.mark.parametrize(
    ("subset", "expected"), [([3, 0, 6, 7], [1, 0, 0]), ([3, 0, 1, 9], [1 / 3, 1, 0]), ([3, 0, 9, 6], [1, 1, 1])]
)
def test_table_2_of_the_paper(subset, expected):
    gender, several = ["W"] * 6 + ["M"] * 6, ([False] * 3 + [True] * 3) * 2
    report = fins.audit({"gender": gender, "several": several}, indices=subset, condition=several)
    by_gender = report.marginal("gender")
    assert [by_gender["balance"].value, by_gender["conditioned_balance"].value, report["balance"].value] == expected


AB = {"groups": ["a", "b"], "selected": [1, 0]}
TOP = {"selected": None, "top_k": 1}
COUNTS = {"selected": None, "counts": [2, 2]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"selected": [1, 0, 1]}, "selected has 3 rows, but the pool has 2"),
        ({"groups": {"x": [1, 2], "y": [1]}}, r"groups \('y'\) has 1 rows"),
        ({"scores": [1.0], "measures": "parity"}, "scores has 1 rows"),
        (TOP | {"scores": [1.0]}, "scores has 1 rows"),
        ({"groups": pd.Series(["a", "b"]), "selected": pd.Series([1, 0], index=[1, 0])}, "indexes differ"),
        ({"groups": [], "selected": []}, "pool is empty"),
        ({"groups": np.zeros((2, 1))}, "groups has the shape .2, 1."),
        ({"groups": [["a"], ["b"]]}, "1-D column"),
        ({"selected": [[1], [0]]}, "1-D column"),
        ({"selected": pl.Series([[1], [0]])}, "1-D column"),
        ({"groups": {"a", "b"}}, "groups is of type set"),
        ({"groups": [7, "7"]}, "row 1 holds '7' but row 0 holds 7"),
        ({"groups": np.array([1, True], object)}, "row 1 holds True but row 0 holds 1"),
        ({"groups": ["a", None], "missing": "raise"}, "groups: row 1 holds no label"),
        ({"groups": np.array([np.nan, 1]), "missing": "raise"}, "groups: row 0 holds no label"),
        ({"missing": "drop"}, "must be one of .*exclude"),
        ({"selected": [1, None]}, "selected: row 1 holds a missing value"),
        ({"selected": pl.Series([True, None])}, "selected: row 1 holds a missing value"),
        ({"selected": pd.Series([True, None], dtype="boolean")}, "selected: row 1 holds a missing value"),
        ({"selected": np.array([1, 2])}, "selected: row 1 holds 2, which is not a flag"),
        ({"selected": [0.9, 1.0]}, "selected: row 0 holds 0.9"),
        ({"selected": ["yes", "no"]}, 'row 0 holds "yes".*selected_value='),
        ({"selected": [1, "no"]}, "row 1 holds 'no'"),
        ({"selected": ["yes", "no"], "selected_value": "Yes"}, "occurs nowhere in selected; it holds 'no', 'yes'"),
        ({"selected": ["yes", None], "selected_value": "yes"}, "row 1 holds a missing value"),
        ({"condition": [3, 4], "condition_value": "3"}, "occurs nowhere in condition; it holds 3, 4"),
        ({"selected_value": np.array([1, 0])}, "must be a single value"),
        ({"ties": "last"}, "ties is 'last'"),
        ({"condition_value": 1}, "condition_value needs condition="),
        ({"selected": None, "indices": [1, 1]}, "indices: row 1 holds 1, which is repeated"),
        ({"selected": None, "indices": [-1]}, "holds -1, but positions run from 0 to 1"),
        ({"selected": None, "indices": [2]}, "holds 2, but positions run from 0 to 1"),
        ({"selected": None, "indices": [2**32]}, "holds 4294967296"),
        ({"selected": None, "indices": [True, False]}, "holds booleans, but needs integer positions"),
        ({"selected": None, "indices": [0.0]}, "holds floats"),
        ({"scores": [1, None]}, "scores: row 1 holds a missing value"),
        ({"scores": [1, NAN]}, "scores: row 1 holds NaN"),
        (TOP | {"scores": [math.inf, 1], "measures": "parity"}, "scores: row 0 holds inf"),
        ({"scores": ["1", "2"]}, "scores holds text, but needs numbers"),
        ({"scores": np.array([0, 1], "M8[D]")}, "scores holds datetime64"),
        ({"scores": [1e308, 1e308]}, "sum overflows"),
        (TOP | {"scores": [2**53, 2**53 + 1]}, "row 1 holds 9007199254740993, which float64 cannot hold"),
        ({"scores": [1, 2], "threshold": NAN}, "threshold is nan"),
        ({"scores": [1, 2], "threshold": "1"}, "threshold is '1'"),
        ({"scores": [1, 2], "bins": [0, 2, 2]}, "edges must increase"),
        ({"scores": [1, 2], "bins": [0, 1.5]}, "row 1 holds 2, outside the bins"),
        ({"scores": [1, 2], "bins": [0]}, "at least two edges"),
        ({"scores": [1, 2], "bins": 0}, "bins is 0"),
        ({"scores": [1, 2], "bins": 2.5}, "bins is 2.5"),
        ({"threshold": 1}, "threshold needs scores="),
        ({"counts": [1, -1]}, "counts: row 1 holds -1"),
        ({"counts": [1.5, 1]}, "counts: row 0 holds 1.5"),
        ({"counts": [2**52, 2**52]}, "limit of 9,007,199,254,740,991 items"),
        ({"counts": [0, 0]}, "pool is empty"),
        (COUNTS | {"selected_counts": [2, 3]}, "selected_counts: row 1 holds 3, which is more than"),
        ({"selected": None, "selected_counts": [1, 1]}, "selected_counts needs counts="),
        (COUNTS | TOP | {"scores": [1, 2]}, "cannot rank a count table"),
        ({"selected": None}, "no subset was given"),
        ({"indices": [0]}, "given as selected and indices"),
        (TOP, "top_k needs scores="),
        (TOP | {"top_k": -1, "scores": [1, 2]}, "top_k is -1"),
        (TOP | {"top_k": True, "scores": [1, 2]}, "top_k is True"),
        (TOP | {"ties": "last", "scores": [1, 2]}, "must be one of .*include"),
        ({"measures": ["qualified_parity"]}, "qualified_parity needs scores= and threshold="),
        ({"measures": ["fairness"]}, "no measure 'fairness'; the known ones are 'parity'"),
        ({"measures": []}, "measures is empty"),
        ({"groups": "race"}, "no data= to look it up in"),
        ({"groups": "race", "data": {"sex": [1, 2]}}, "no column 'race'; the known ones are 'sex'"),
        ({"groups": "x", "data": pd.DataFrame([[1, 2]] * 2, columns=["x", "x"])}, "several columns named 'x'"),
        ({"data": 7}, "must be a table"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(fins.InputError, match=message) as raised:
        fins.audit(**AB | changes)
    assert isinstance(raised.value, ValueError)


def test_the_first_bad_row_is_named_whichever_thread_finds_one():
    scores = np.ones(3_000_000)
    scores[[1_400_000, 1_500_100, 2_999_999]] = np.nan
    with pytest.raises(fins.InputError, match="row 1400000 "):
        fins.score_parity(np.zeros(len(scores), np.int8), scores > 0, scores=scores)
