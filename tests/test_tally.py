"""Tallies that grow, merge and are stored."""

import datetime as dt
import json
import math
import pickle
from decimal import Decimal
from itertools import pairwise
from uuid import UUID

import fins_rs as fins
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, findings, pools, rows_of, without

OPTIONS = "threshold", "bins", "missing"
WRAPS = st.sampled_from([list, pd.Series, pl.Series, lambda labels: pl.Series(labels, dtype=pl.String)])


@given(pools(), st.lists(st.integers(0, 30), max_size=5), st.data())
def test_any_split_adds_up_to_the_whole(pool, cuts, data):
    size, options = len(pool["groups"]), {name: pool[name] for name in OPTIONS}
    streamed, parts, sex = fins.Tally(**options), [], np.arange(size) % 3 * 50
    for start, end in pairwise(sorted([0, size, *(min(cut, size) for cut in cuts)])):
        chunk = without(rows_of(pool, range(start, end)), *OPTIONS)
        chunk["groups"] = {"race": data.draw(WRAPS)(chunk["groups"]), "sex": sex[start:end]}
        streamed.update(**chunk)
        parts.append(fins.Tally.from_json(fins.Tally(**options).update(**chunk).to_json()))
    expected = fins.audit(**pool | {"groups": {"race": pool["groups"], "sex": sex}})
    for tally in (streamed, sum(parts), sum(parts[::-1]), pickle.loads(pickle.dumps(streamed))):
        assert findings(tally.report()) == findings(expected)
    assert streamed.report().chance(draws=20).to_dict() == expected.chance(draws=20).to_dict()


@pytest.mark.parametrize(
    "labels",
    [
        [False, True],
        [1, 2**70],
        [0.1, math.inf],
        ["1", "\U0001f600"],
        [b"\xff", b"\xff\0"],
        [dt.date(2020, 1, 1), dt.date(2021, 1, 1)],
        [dt.datetime(2020, 1, 1, tzinfo=dt.UTC), dt.datetime(2021, 1, 1, 0, 0, 0, 7, dt.UTC)],
        [dt.timedelta(0), dt.timedelta(days=400, microseconds=1)],
        list(np.array([1, 2], "M8[ns]")),
        [Decimal("1.10"), Decimal(2)],
        [UUID(int=1), UUID(int=2)],
        [("a", 1), ("a", dt.date(2020, 1, 1))],
    ],
)
def test_stored_labels_counts_and_sums_are_exact(labels):
    tally = fins.Tally().update(labels, scores=[0.1, 1 / 3], counts=[2**52 + 1, 7], selected_counts=[2**40 + 1, 3])
    report = fins.Tally.from_json(tally.to_json()).report()
    assert [(type(label), label) for label in report.groups] == [(type(label), label) for label in labels]
    assert report == tally.report() and report.pool_size == 2**52 + 8


def test_a_declared_order_survives_merging_and_storing():
    kind = pl.Enum(["low", "mid", "high"])
    parts = [fins.Tally().update(pl.Series([label], dtype=kind), [1]) for label in ("high", "low", "mid")]
    assert (fins.Tally.from_json(parts[0].to_json()) + parts[1] + parts[2]).report().groups == ["low", "mid", "high"]


def test_the_version_1_sample_opens_whole():
    tally = fins.Tally.from_json((ROOT / "tests" / "samples" / "tally-v1.json").read_text())
    report = tally.report()
    assert (report.pool_size, report.subset_size, report.unlabelled, len(report)) == (2**33 + 13, 2**32 + 6, 4, 11)
    assert report.groups == [("south", dt.date(2026, 1, 31)), ("north", dt.date(2026, 2, 28))]
    assert list(report.marginal("site")["score_parity"].counts.values()) == [(72.5 * 2**32, 2**32), (481.0, 6)]
    assert report.settings["bins"] == [-math.inf, 50, 100] and report.settings["condition_value"] == "intern"
    assert (tally + tally).report()["parity"].value == report["parity"].value == 0.9


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "damaged"),
        (lambda text: text.replace("[[1], [1]]", "[[1], [2]]", 1), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2.*upgrade"),
        (lambda text: "[]", "not a stored tally"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: b"\xff\xfe\xfd", "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(damage, message):
    with pytest.raises(fins.InputError, match=message):
        fins.Tally.from_json(damage(fins.Tally().update(["a", "b"], [1, 0]).to_json()))


FIRST = {
    "groups": ["a", "b"],
    "selected": [1, 0],
    "scores": [1e308, 1.0],
    "condition": ["x", "y"],
    "condition_value": "x",
}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"selected": [1, 5]}, "not a flag"),
        ({}, "overflows"),
        ({"groups": [1, 2]}, "one type"),
        ({"groups": {"race": ["a", "b"]}}, "attributes"),
        ({"scores": None}, "same scores="),
        ({"condition_value": "y"}, "condition_value differs"),
        ({"condition": [1, 0], "condition_value": None}, "condition_value differs"),
        ({"selected": None, "top_k": 1}, "cannot take top_k"),
    ],
)
def test_a_failed_update_leaves_the_tally_as_it_was(changes, message):
    tally = fins.Tally().update(**FIRST)
    before = tally.to_json()
    with pytest.raises(fins.InputError, match=message):
        tally.update(**FIRST | changes)
    assert tally.to_json() == before


@pytest.mark.parametrize("options", [{"threshold": 1}, {"bins": [0, 1]}, {"missing": "group"}])
def test_different_settings_do_not_add(options):
    with pytest.raises(fins.InputError, match=f"{next(iter(options))} differs"):
        fins.Tally() + fins.Tally(**options)


def test_a_value_need_only_occur_somewhere_in_the_stream():
    tally = fins.Tally().update(["a", "b"], ["no", "no"], selected_value="yes")
    with pytest.raises(fins.InputError, match="occurs nowhere"):
        fins.Tally.from_json(tally.to_json()).report()
    assert tally.update(["a"], ["yes"], selected_value="yes").report().subset_size == 1


def test_empty_tallies_and_a_number_of_bins():
    assert json.loads(fins.Tally().to_json())["table"] is None
    with pytest.raises(fins.InputError, match="empty"):
        fins.Tally.from_json(fins.Tally().to_json()).report()
    with pytest.raises(fins.InputError, match="needs the edges"):
        fins.Tally(bins=5)


def test_chunks_whose_categories_differ_add_up_by_label():
    chunks = [
        pd.Categorical(list(labels), categories=list(order))
        for labels, order in [("ab", "cba"), ("bb", "b"), ("ca", "ac")]
    ]
    tally = fins.Tally()
    for chunk in [*chunks, pd.Categorical([None, "a"])]:
        tally.update(chunk, [1, 0])
    assert list(tally.report()["parity"].counts.items()) == [("c", (1, 1)), ("b", (1, 3)), ("a", (1, 3))]
    assert tally.update(pd.Categorical(["d", "a"]), [1, 1]).report().groups == list("abcd")
    assert tally.update(pd.Categorical(["d", "a"], categories=list("dcba")), [1, 1]).report().groups == list("dcba")
    with pytest.raises(fins.InputError, match="of one type"):
        fins.Tally().update(pd.Categorical([0, 1]), [1, 1]).update(pd.Categorical([True]), [1])
