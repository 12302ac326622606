"""The measures straight from their definitions, in exact fractions, with a loop per group."""

import math
from fractions import Fraction

import pytest


def divide(numerator, denominator):
    return Fraction(numerator) / denominator if denominator else None


def ratio(metrics):
    known = [metric for metric in metrics.values() if metric is not None]
    return min(known) / max(known) if len(known) > 1 and max(known) > 0 else None


def top_k(scores, k, ties="first"):
    """The flags, and how many items tie at the cut."""
    order = sorted(range(len(scores)), key=lambda row: -scores[row])
    chosen, tied = set(order[:k]), set()
    if 0 < k < len(scores) and scores[order[k - 1]] == scores[order[k]]:
        tied = {row for row in order if scores[row] == scores[order[k]]}
    chosen = {"first": chosen, "include": chosen | tied, "exclude": chosen - tied}[ties]
    return [row in chosen for row in range(len(scores))], len(tied)


def audit(groups, selected, scores=None, threshold=None, bins=None, condition=None, missing="exclude"):
    """Each measure's value and metrics, with None for what is undefined."""
    rows = range(len(groups))
    labels = {g for g in groups if missing == "group" or None not in (g if isinstance(g, tuple) else [g])}
    members = {label: [row for row in rows if groups[row] == label] for label in labels}
    size, results = sum(map(bool, selected)), {}

    def rate_and_share(counts):
        picked = {g: sum(1 for row in own if counts(row) and selected[row]) for g, own in members.items()}
        rates = {g: divide(picked[g], sum(1 for row in own if counts(row))) for g, own in members.items()}
        shares = {g: divide(picked[g], size) for g in members}
        return (ratio(rates), rates), (ratio(shares), shares)

    results["parity"], results["balance"] = rate_and_share(lambda row: True)
    if condition is not None:
        results["conditioned_parity"], results["conditioned_balance"] = rate_and_share(lambda row: condition[row])
    if threshold is not None:
        qualified = rate_and_share(lambda row: scores[row] >= threshold)
        results["qualified_parity"], results["qualified_balance"] = qualified
    if bins is not None:
        bin_of = [next(b for b in range(len(bins) - 1) if score <= bins[b + 1]) for score in scores]
        per_bin = [rate_and_share(lambda row, b=b: bin_of[row] == b) for b in range(len(bins) - 1)]
        for index, name in enumerate(["calibrated_parity", "calibrated_balance"]):
            defined = [both[index] for both in per_bin if both[index][0] is not None]
            results[name] = min(defined, key=lambda one: one[0], default=(None, dict.fromkeys(labels)))
    if scores is not None:
        exact = [Fraction(score) for score in scores]
        counts = {g: sum(bool(selected[row]) for row in own) for g, own in members.items()}
        totals = {g: sum(exact[row] for row in own if selected[row]) for g, own in members.items()}
        means = {g: sum(exact[row] for row in own) / len(own) for g, own in members.items()}
        total = sum(exact[row] for row in rows if selected[row])
        signs_agree = all(own >= 0 for own in totals.values())
        for name, metrics, defined in [
            ("relevance_parity", {g: divide(counts[g], means[g]) for g in labels}, all(m > 0 for m in means.values())),
            ("score_parity", {g: divide(totals[g], counts[g]) for g in labels}, signs_agree),
            ("score_balance", {g: divide(totals[g], total) for g in labels}, signs_agree and total > 0),
        ]:
            results[name] = ratio(metrics) if defined else None, metrics
    return results


def same(found, exact, name):
    """Ratios of counts must be the nearest float; those of scores may differ by rounding."""
    if exact is None:
        return math.isnan(found)
    return found == (pytest.approx(float(exact), rel=1e-12) if "score" in name or "relevance" in name else float(exact))


def check(report, expected):
    assert list(report) == list(expected)
    for name, (value, metrics) in expected.items():
        measure = report[name]
        assert same(measure.value, value, name), (name, measure.value, value)
        assert (measure.reason is None) == (value is not None)
        assert measure.by_group.keys() == metrics.keys()
        assert all(same(measure.by_group[group], metrics[group], name) for group in metrics), (name, metrics)
        assert set(measure.excluded) == {group for group, metric in metrics.items() if metric is None}
        if value is not None:
            known = [metric for metric in metrics.values() if metric is not None]
            assert (metrics[measure.lowest], metrics[measure.highest]) == (min(known), max(known))
