"""Adverse impact, and the tables of Local Law 144."""

import json
import math
import pickle
import re
from fractions import Fraction

import fins_rs as fins
import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.stats import fisher_exact
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, score_test_proportions_2indep
from support import ROOT

COUNTS = st.integers(1, 40).flatmap(lambda size: st.tuples(st.integers(0, size), st.just(size)))


def impact(x1, n1, x0, n0):
    return fins.adverse_impact(["g", "r"], counts=[n1, n0], selected_counts=[x1, x0], reference="r")["g"]


def test_published_two_by_two_tables(case_data):
    for row in pl.read_csv(case_data / "hiring" / "two_by_two.csv").iter_rows():
        found = impact(*map(int, re.findall(r"\d+", row[1])))
        assert (found.ratio, found.z) == pytest.approx(row[2:4], abs=5.1e-5)
        assert (found.fisher_p, found.mid_p) == pytest.approx((row[5], row[7]), rel=5e-5, abs=0)
        assert (found.shortfall, found.shortfall_to_reference) == pytest.approx(row[9:], abs=5.1e-4)


@example((18, 18), (18, 18))
@example((1, 4), (4, 4))
@given(COUNTS, COUNTS)
def test_against_exact_enumeration(group, reference):
    (x1, n1), (x0, n0), found = group, reference, impact(*group, *reference)
    ways = [math.comb(n1, k) * math.comb(n0, x1 + x0 - k) for k in range(x1 + x0 + 1)]
    rarer, as_rare = (sum(w for w in ways if test(w, ways[x1])) / sum(ways) for test in (int.__lt__, int.__eq__))
    assert (found.fisher_p, found.mid_p) == pytest.approx((rarer + as_rare, rarer + as_rare / 2), rel=1e-9, abs=0)
    assert found.flagged is (Fraction(x1, n1) < Fraction(4 * x0, 5 * n0) if x0 else None)
    low, high = found.ratio_interval
    assert (low == 0, high == math.inf) == (x1 == 0, x0 == 0)
    assert low <= found.ratio <= high if x0 else math.isnan(found.ratio)
    for end in {low, high} - {0, math.inf}:
        test = score_test_proportions_2indep(x1, n1, x0, n0, value=end, compare="ratio")
        assert test.pvalue == pytest.approx(0.05, rel=1e-5)


def test_the_interval_is_statsmodels_where_that_works():
    assert impact(6, 19, 25, 43).ratio_interval == pytest.approx(
        confint_proportions_2indep(6, 19, 25, 43, "score", "ratio")
    )


def test_billions_of_items():
    found = impact(10**9, 10**10, 10**9 + 83_000, 10**10)
    assert found.fisher_p == pytest.approx(found.z_p, rel=1e-3) and 0.04 < found.z_p < 0.06


@pytest.mark.parametrize("scale", [1, 1000])
def test_p_values_equal_scipys_and_statsmodels(scale):
    rng = np.random.default_rng(scale)
    counts = rng.integers(20, 400, 12) * scale
    selected = rng.binomial(counts, 0.3 + rng.normal(0, 0.05 / scale**0.5, 12))
    result = fins.adverse_impact(np.arange(12), counts=counts, selected_counts=selected, reference=0)
    tables = np.column_stack([selected, counts - selected])
    expected = [fisher_exact([table, tables[0]]).pvalue for table in tables[1:]]
    assert [result[group].fisher_p for group in range(1, 12)] == pytest.approx(expected, rel=1e-6)
    adjusted = multipletests(expected, method="holm")[1]
    assert [result[group].fisher_p_holm for group in range(1, 12)] == pytest.approx(adjusted, rel=1e-6)


def test_holm_the_default_reference_and_one_move():
    result = fins.adverse_impact(list("abcd"), counts=[100, 100, 100, 5], selected_counts=[75, 60, 30, 3])
    assert (result.reference, result["b"].ratio, result["b"].flagged, result["c"].flagged) == ("a", 0.8, False, True)
    assert [result[g].fisher_p_holm / result[g].fisher_p for g in "cbd"] == pytest.approx([3, 2, 1])
    assert [result[g].one_move_reverses for g in "abcd"] == [False, False, False, True]
    assert math.isnan(result["a"].fisher_p)
    assert json.dumps(result.to_dict(), allow_nan=False) and result.to_polars().shape[0] == len(result.to_pandas()) == 4
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


@pytest.mark.parametrize("lazy", [False, True])
def test_berkeley_by_department(lazy):
    data = pl.read_csv(ROOT / "examples" / "berkeley.csv", skip_lines=1)
    data = pl.concat([data, pl.DataFrame([("men", "G", 0, 0), ("other", None, 9, 1)], data.schema, orient="row")])
    counts = {"counts": "applied", "selected_counts": "admitted"}
    result = fins.adverse_impact("sex", data=data.lazy() if lazy else data, strata="department", **counts)
    women = result["women"]
    assert (women.ratio, women.mh_ratio, women.mh_p) == pytest.approx((0.6818, 1.0583, 0.2169), abs=5e-5)
    assert women.homogeneity_p == pytest.approx(0.00207, abs=5e-6)
    assert "opposite ways" in " ".join(str(result).split())
    assert result.unassigned == 9 and math.isnan(result["other"].mh_ratio)


def test_strata_that_say_nothing_change_nothing():
    def stratified(*tables):
        selected, counts = np.reshape(tables, (-1, 2)).T
        strata = np.arange(len(counts)) // 2
        found = fins.adverse_impact(
            ["g", "r"] * len(tables), counts=counts, selected_counts=selected, strata=strata, reference="r"
        )
        return found["g"].mh_ratio, found["g"].mh_p, found["g"].homogeneity_p

    balanced = (8, 10, 2, 10), (2, 10, 8, 10)
    # The common odds ratio is 1, and each table's chi-square is 7.2.
    assert stratified(*balanced) == pytest.approx((1, 1, math.erfc(math.sqrt(7.2))))
    assert stratified(*balanced, (0, 5, 0, 5), (3, 4, 0, 0)) == stratified(*balanced)
    np.testing.assert_equal(stratified((0, 5, 0, 5)), [math.nan] * 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "z"}, "no group 'z'; the known ones are 'a', 'b'"),
        ({"selected_counts": [3, 1]}, "more than that row's counts"),
        ({"groups": ["a", "a"]}, "needs from 2"),
        ({"groups": ["a", None], "missing": "raise", "strata": [1, 1]}, "row 1 holds no label"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fins.InputError, match=message):
        fins.adverse_impact(**{"groups": ["a", "b"], "counts": [2, 2], "selected_counts": [1, 1]} | options)


@pytest.mark.parametrize(("kind", "column"), [("selection", "selected"), ("scoring", "above_median_derived")])
def test_the_rules_own_examples(case_data, kind, column):
    printed, checked = pl.read_csv(case_data / "hiring" / f"ll144_dcwp_{kind}_example.csv"), 0
    for (name,), rows in printed.group_by("table"):
        audit = fins.ll144(rows, sex="sex", race="race", counts="n", selected_counts=column)
        for row in rows.iter_rows(named=True):
            found = (
                audit.intersection[row["sex"], row["race"]]
                if name == "intersectional"
                else getattr(audit, name)[row[name]]
            )
            assert (found.count, found.impact_ratio) == (row["n"], pytest.approx(row["exact_ir"], abs=5.1e-7))
            assert found.impact_ratio == pytest.approx(row["printed_ir"], abs=0.005)
            checked += 1
    assert checked == 23


@given(st.lists(st.tuples(st.sampled_from(["f", "m", "?", None]), st.integers(0, 5), st.integers(1, 3)), min_size=1))
def test_scoring_rates_use_everyones_median(rows):
    people = [row for row in rows for _ in range(row[2])]
    median = np.median([score for _, score, _ in people])
    for table, counts in ((people, None), (rows, [row[2] for row in rows])):
        sex, scores, _ = zip(*table, strict=True)
        audit = fins.ll144(sex=sex, race=["x"] * len(sex), scores=scores, counts=counts, unknown="?")
        assert audit.median == median and "unknowns included" in " ".join(str(audit).split())
        assert audit.unknown == dict.fromkeys(["sex", "intersection"], sum(p[0] in ("?", None) for p in people)) | {
            "race": 0
        }
        for label, category in audit.sex.items():
            assert category.selected == sum(p[0] == label and p[1] > median for p in people)
        assert len(audit.to_polars()) == 2 * len(audit.sex) + 1


def test_small_categories_stay_in_unless_justified():
    table = {"sex": ["f"] * 4, "race": list("abcd"), "counts": [900, 61, 20, 19], "selected_counts": [450, 20, 5, 19]}
    assert fins.ll144(**table).race["a"].impact_ratio == 0.5
    audit = fins.ll144(**table, exclude_small=True, justification="Too <few> to be stable.")
    assert (audit.race.reference, audit.race["c"].impact_ratio) == ("a", 0.5)
    small = audit.race["d"]
    assert (small.count, small.rate, small.excluded, math.isnan(small.impact_ratio)) == (19, 1, True, True)
    assert "Too <few>" in str(audit) and "Too &lt;few&gt;" in audit.to_html()
    assert pickle.loads(pickle.dumps(audit)).to_dict()["justification"] == "Too <few> to be stable."
    with pytest.raises(fins.InputError, match="justification"):
        fins.ll144(**table, exclude_small=True)
    with pytest.raises(fins.InputError, match="exactly one"):
        fins.ll144(**table, scores=[1, 2, 3, 4])
