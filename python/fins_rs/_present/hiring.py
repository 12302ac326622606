"""The documents of an adverse-impact analysis and of a bias audit."""

import math
from typing import TYPE_CHECKING

from . import words
from .document import Chart, Document, Table
from .words import label, number, p_value, percent, ratio

if TYPE_CHECKING:
    from .._evidence.impact import AdverseImpact, Impact
    from .._evidence.ll144 import BiasAudit


def impact_document(result: "AdverseImpact", full: bool) -> Document:
    report, reference = result._report, label(result.reference)
    by, others = (" x ".join(report.attributes), {label(g): i for g, i in result.items() if g != result.reference})
    lead = (
        f"{report.subset_size:,} of {words.count(report.pool_size, 'item')} selected; each group against {reference}."
    )
    findings = [_finding(name, impact, reference) for name, impact in others.items()]
    document = Document(f"Adverse impact by {by}", lead, {"Findings": findings}, settings=result.settings)

    def interval(impact: "Impact") -> str:
        return "-" if math.isnan(impact.ratio_interval[0]) else "{:.3f} to {:.3f}".format(*impact.ratio_interval)

    def with_holm(impact: "Impact", test: str) -> str:
        return f"{p_value(getattr(impact, test))} ({p_value(getattr(impact, test + '_holm'))})"

    flags = {True: "yes", False: "no", None: "-"}
    rates = [
        [label(g), f"{i.count:,}", f"{i.selected:,}", percent(i.rate), ratio(i.ratio), interval(i), flags[i.flagged]]
        for g, i in result.items()
    ]
    tests = [
        [name, number(i.z), *(with_holm(i, test) for test in ("z_p", "fisher_p", "mid_p"))]
        for name, i in others.items()
    ]
    gaps = [
        [name, f"{i.shortfall:,.1f}", f"{i.shortfall_to_reference:,.1f}", flags[i.one_move_reverses]]
        for name, i in others.items()
    ]
    document.tables = [
        Table("Rates", (by, "items", "selected", "rate", "ratio", "95% interval", "under 4/5"), "lrrrrrr", rates),
        Table(
            "Two-sided tests",
            (by, "Z", "Z p", "Fisher p", "mid-p"),
            "lrrrr",
            tests,
            "Holm-adjusted p-values are in brackets.",
        ),
        Table("Shortfall", (by, "at the combined rate", "at the reference rate", "one move reverses"), "lrrr", gaps),
    ]
    if strata := result.settings.get("strata"):
        rows = [[name, ratio(i.mh_ratio), with_holm(i, "mh_p"), p_value(i.homogeneity_p)] for name, i in others.items()]
        header = by, "Mantel-Haenszel ratio", "CMH p", "Breslow-Day p"
        document.tables.append(Table(f"Within each {' x '.join(strata)}", header, "lrrr", rows))
    document.charts = [Chart(f"Selection rate as a multiple of that of {reference}", result.plot)] if full else []
    document.left_out = report._caveats()
    if result.unassigned:
        document.left_out.append(
            f"Unassigned: {words.count(result.unassigned, 'item')} without a stratum, in the pooled results only."
        )
    document.notes = [
        "A ratio under four-fifths is a screening flag (29 CFR 1607.4(D)), not a finding of discrimination."
    ]
    return document


def _finding(name: str, impact: "Impact", reference: str) -> str:
    if impact.flagged is None:
        return f"{name} has no ratio, because nobody in {reference} was selected."
    text = f"{name} was selected at {ratio(impact.ratio)} times the rate of {reference}"
    text += ", which is under four-fifths" if impact.flagged else ""
    verdict = "rarely gives such a gap" if impact.fisher_p_holm <= 0.05 else "cannot be ruled out"
    tested = f"Fisher p = {p_value(impact.fisher_p)}, adjusted {p_value(impact.fisher_p_holm)}"
    text += f". Chance alone {verdict} ({tested})."
    if impact.one_move_reverses:
        text += " Moving one selection would reverse the order."
    if not math.isnan(impact.mh_ratio):
        text += f" Within strata the ratio is {ratio(impact.mh_ratio)} (p = {p_value(impact.mh_p)})"
        text += ": the pooled and stratified results point opposite ways." if impact.strata_reverse else "."
    if impact.homogeneity_p <= 0.05:
        text += f" The gap differs between strata (p = {p_value(impact.homogeneity_p)}), so read them one by one."
    return text


def bias_audit_document(audit: "BiasAudit") -> Document:
    kind, counted = ("selection", "selected") if audit.median is None else ("scoring", "above median")
    lead = f"{audit.people:,} people; each category's {kind} rate against the highest."
    if audit.median is not None:
        lead += f" A scoring rate is the share strictly above {audit.median:.10g},"
        lead += " the median of everyone, unknowns included."
    document = Document("Bias audit tables (New York City Local Law 144)", lead, settings=audit.settings)
    findings = document.findings["Findings"] = []
    for title, table in zip(("sex", "race/ethnicity", "sex / race/ethnicity"), audit._tables.values(), strict=True):
        rows = [
            [
                label(name),
                f"{c.count:,}",
                f"{c.selected:,}",
                percent(c.rate),
                "left out" if c.excluded else ratio(c.impact_ratio),
            ]
            for name, c in table.items()
        ]
        header = title, "people", counted, f"{kind} rate", "impact ratio"
        document.tables.append(
            Table(f"By {title}", header, "lrrrr", rows, f"People of unknown category: {table.unknown:,}.")
        )
        if compared := {name: c.impact_ratio for name, c in table.items() if not math.isnan(c.impact_ratio)}:
            lowest = min(compared, key=compared.__getitem__)
            findings.append(
                f"By {title}, the lowest impact ratio is {ratio(compared[lowest])}:"
                f" {label(lowest)} against {label(table.reference)}."
            )
        else:
            findings.append(f"By {title}, there is no impact ratio: no category to compare with has a rate above 0.")
        if table.unknown:
            document.left_out.append(f"By {title}, people of unknown category: {table.unknown:,}.")
        if small := [name for name, c in table.items() if c.excluded]:
            document.left_out.append(
                f"By {title}, under 2% and so without an impact ratio: {words.labels(small, len(small))}."
            )
    if audit.justification:
        document.left_out.append(f"Justification for leaving out categories under 2%: {audit.justification}")
    document.notes = [
        *audit._notes,
        "The rule (6 RCNY 5-301) sets no threshold for an impact ratio. These tables draw no legal conclusion.",
    ]
    return document
