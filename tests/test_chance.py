"""The group-blind lottery."""

import math
from itertools import combinations

import fins_rs as fins
import numpy as np
import oracle
import pytest
from scipy.stats import hypergeom

POOL = {
    "groups": [*"aaaabbbccc", None],
    "scores": [1, 6, 7, 8, 2, 3, 9, 4, 6, 9, 7],
    "threshold": 6,
    "bins": [0, 5, 10],
    "condition": [1, 1, 0, 1, 1, 0, 1, 1, 0, 1, 1],
}
CHOSEN = (0, 1, 2, 4, 6, 7, 9)
#: What the lottery holds fixed: the number selected in each of these classes.
CLASSES = {
    "conditioned": POOL["condition"],
    "qualified": [score >= 6 for score in POOL["scores"]],
    "calibrated": [score > 5 for score in POOL["scores"]],
}


@pytest.mark.parametrize("name", list(fins.MEASURES)[:9])
def test_against_full_enumeration(name):
    classes = CLASSES.get(name.partition("_")[0], [0] * 11)
    subsets = [s for s in combinations(range(11), 7) if sum(classes[i] for i in s) == sum(classes[i] for i in CHOSEN)]
    values = {s: oracle.audit(selected=[i in s for i in range(11)], **POOL)[name][0] for s in subsets}
    defined = sorted(value for value in values.values() if value is not None)
    chance = fins.audit(indices=CHOSEN, **POOL).chance(name, draws=100_000)
    assert chance.expected == pytest.approx(float(sum(defined) / len(defined)), abs=0.005)
    assert chance.p_value == pytest.approx(sum(value <= values[CHOSEN] for value in defined) / len(defined), abs=0.006)
    for end, share in zip(chance.interval, (0.025, 0.975), strict=True):
        assert float(defined[int((share - 0.005) * len(defined))]) - 1e-9 <= end
        assert end <= float(defined[int((share + 0.005) * len(defined))]) + 1e-9
    assert ("not equal presence" in chance.explain()) is (name.endswith("balance") or name.startswith("relevance"))


def test_it_rejects_about_one_fair_draw_in_twenty():
    rng, counts = np.random.default_rng(1), [5000, 2000, 700, 310]
    reports = (
        fins.audit(range(4), counts=counts, selected_counts=d)
        for d in rng.multivariate_hypergeometric(counts, 900, 2000)
    )
    rejected = np.mean([report.chance(draws=199, seed=seed).p_value <= 0.05 for seed, report in enumerate(reports)])
    assert 0.035 < rejected < 0.065


def test_undefined_draws_are_counted_and_left_out():
    chance = fins.audit(["a", "b", None, None], [1, 0, 0, 0]).chance()
    assert 4800 < chance.undefined < 5200 and (chance.expected, chance.p_value) == (0, 1)
    assert "undefined in" in chance.explain()
    assert math.isnan(fins.audit(["a", "b", None], [0, 0, 1]).chance().p_value)
    assert math.isnan(fins.audit(["a", "b"], [0, 0]).chance().expected)


def test_it_is_seeded_and_never_gives_a_p_value_of_zero():
    report = fins.audit(["a", "b"], counts=[500, 500], selected_counts=[400, 10])
    assert report.chance(seed=3) == report.chance(seed=3) != report.chance(seed=4)
    assert report.chance(draws=99).p_value == 0.01


def test_a_pool_past_numpys_limit():
    chance = fins.audit(["a", "b"], counts=[3 * 10**9, 10**9], selected_counts=[20, 10]).chance("balance", draws=50_000)
    drawn = np.arange(31)
    odds, values = (
        hypergeom.pmf(drawn, 4 * 10**9, 10**9, 30),
        np.minimum(drawn, 30 - drawn) / np.maximum(drawn, 30 - drawn),
    )
    assert (chance.expected, chance.p_value) == pytest.approx((odds @ values, odds @ (values <= 0.5)), abs=0.005)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("score_parity", {}, "does not apply"),
        ("parity", {"draws": 0}, "draws is 0"),
        ("parity", {"draws": 10**9}, "limit"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(fins.InputError, match=message):
        fins.audit(["a", "b"], [1, 1], scores=[1, 2]).chance(name, **options)


def test_small_lotteries_cry_wolf_in_new_zealand(case_data):
    hosts = np.loadtxt(case_data / "AirBnB" / "NewZealand.csv", str, delimiter=",", skiprows=1, usecols=0)
    assert fins.audit(hosts, indices=range(50)).chance().under_four_fifths == pytest.approx(0.82, abs=0.015)
