"""How results read, convert and pickle."""

import datetime as dt
import json
import math
import pickle

import fins_rs as fins
import pytest
from hypothesis import given
from support import pools


@pytest.fixture
def report():
    groups = {"race": ["a", "a", "b", "b", "c", None], "value": [dt.date(2020, 1, 1)] * 6}
    return fins.audit(groups, top_k=4, scores=[9, 8, 7, 7, 1, 7], threshold=5, bins=[-math.inf, 5, math.inf])


def test_the_text_says_who_is_lowest_and_what_was_left_out(report):
    measure = report.marginal("race")["qualified_balance"]
    assert measure.explain() == (
        "Qualified balance is 0.000: the qualified share of the subset is lowest for c (0/4 = 0) and highest for a"
        " (2/4 = 0.5)."
    )
    text = " ".join(str(report).split())
    assert text.index("by race x value") < text.index("Measures by race measure") < text.index("Measures by value")
    for part in ("1 item without a label", "3 items share the score", "qualified_parity by race: no metric for c"):
        assert part in text
    assert "WYSIWYG" in text and "Unlabelled: 1 item" in str(measure)


def test_a_value_is_never_rounded_across_the_mark():
    assert "0.79999:" in fins.parity(["a", "b"], counts=[10**5] * 2, selected_counts=[79_999, 10**5]).explain()


def test_calibrated_measures_show_their_worst_bin():
    measure = fins.calibrated_parity(
        list("aabbab"), [1, 1, 1, 0, 0, 0], scores=[1, 6, 1, 6, 11, 11], bins=[0, 5, 10, 15]
    )
    assert (measure.bin, measure.lowest, measure.counts) == ((5, 10), "b", {"a": (1, 1), "b": (0, 1)})
    assert [one.reason for one in measure.by_bin.values()] == [None, None, "every group's metric is 0"]


@given(pools())
def test_any_report_prints_converts_and_pickles(pool):
    report = fins.audit(**pool)
    stored = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert stored == report.to_dict() == pickle.loads(pickle.dumps(report)).to_dict()
    for name, measure in report.items():
        assert stored["measures"][name]["value"] == (None if measure.reason else measure.value)
        assert pickle.loads(pickle.dumps(measure)) == measure
        assert name in str(report) and name in report._repr_html_() and measure.explain().endswith(".")
    assert len(report.to_polars()) == len(report.to_pandas()) == 11 * len(report.groups)


def test_frames_have_a_row_per_measure_and_group(report):
    frame = report.to_pandas()
    assert list(frame) == ["measure", "value", "race", "value_", "metric", "numerator", "denominator", "bin"]
    assert frame.query("measure == 'parity'").metric.tolist() == [1, 1, 0]
    assert report.to_polars()["value_"][0] == dt.date(2020, 1, 1)
    assert report.to_dict()["groups"][0] == ["a", "2020-01-01"]


def test_unknown_names_list_the_known_ones(report):
    assert "fairness" not in report and report.get("fairness") is None
    with pytest.raises(fins.InputError, match="'parity', 'balance'"):
        report["fairness"]
    with pytest.raises(fins.InputError, match="'race', 'value'"):
        report.marginal("sex")
    with pytest.raises(fins.InputError, match="minimum is 80"):
        report["parity"].passes(80)


def test_labels_cannot_steer_a_terminal_or_a_notebook():
    report = fins.audit({"\x1b[2J": ["\x1b[31m<b>\n", "b"]}, [1, 0])
    assert "\x1b" not in str(report) + repr(report["parity"])
    assert "<b>" not in report._repr_html_()


def test_errors_pickle():
    assert type(pickle.loads(pickle.dumps(fins.InputError("x")))) is fins.InputError
