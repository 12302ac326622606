"""The documents of a report and of a batch."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._chart import MEASURES, WORLDVIEWS
from . import words
from .document import Chart, Document, Table

if TYPE_CHECKING:
    from .._results.batch import Batch
    from .._results.measure import Measure
    from .._results.report import Report

#: The most rows of a table, in text and on a page.
_ROWS = {False: 50, True: 1000}
#: Lotteries that would need more random numbers than this are left for the user to ask for.
_LOTTERY_BUDGET = 2_000 * 10_000

_SCALE = "A value is the lowest group's metric over the highest's: 1 is even, 0 is as uneven as can be."


def report_document(report: "Report", *, full: bool, chance: bool) -> Document:
    selected = f"{report.subset_size:,} of {words.count(report.pool_size, 'item')} selected"
    share = words.percent(report.subset_size / report.pool_size) if report.pool_size else "none"
    lead = f"{selected} ({share}), in {words.count(len(report._groups), 'group')}."
    document = Document(f"Fairness audit by {_by(report)}", lead, settings=report.settings)
    _add_views(document, report, full, chance)
    document.notes = _notes(report, full) + document.notes
    return document


def _by(report: "Report") -> str:
    return " x ".join(report.attributes)


def _add_views(document: Document, report: "Report", full: bool, chance: bool, prefix: str = "") -> None:
    """The intersection, then each attribute alone."""
    document.left_out += report._caveats()
    for view in (report, *report._marginals.values()):
        by, measures = f"{prefix}by {_by(view)}", list(view.values())
        heading = f"Findings {by}"
        if full or chance:
            document.findings[heading] = [_finding(view, m, document if chance else None) for m in measures]
        document.tables += [_measures_table(measures, by), _groups_table(view, by, _ROWS[full])]
        if full:
            document.charts += [Chart(f"Each group's metric, {by}", view.plot)] if view._groups else []
            document.tables += [_metrics_table(m, by, _ROWS[full]) for m in measures if m.name != "parity"]
        if view is not report and view.unlabelled:
            document.left_out.append(f"By {_by(view)} alone, {words.count(view.unlabelled, 'item')} without a label.")
        for measure in measures:
            if measure.reason is None and (excluded := measure.excluded):
                document.left_out.append(f"{measure.name} {by}: no metric for {words.labels(excluded)}.")


def _finding(report: "Report", measure: "Measure", with_chance: Document | None) -> str:
    from .._evidence import lottery

    if with_chance is None or measure.reason or measure.name in lottery.SCORE_MEASURES:
        return measure.explain()
    if lottery.numbers_per_draw(report, measure.name) * lottery.DRAWS > _LOTTERY_BUDGET:
        return f"{measure.explain()} (Too many groups to run the lottery unasked; see Report.chance.)"
    with_chance.settings["lottery"] = f"{lottery.DRAWS:,} draws, seed 0"
    return f"{measure.explain()} {report.chance(measure.name).explain()}"


def _measures_table(measures: list["Measure"], by: str) -> Table:
    def row(measure: "Measure") -> list[str]:
        info, ratio = MEASURES[measure.name], measure._detail.ratio
        ends = [measure._describe(group) for group in ratio[1:]] if ratio and ratio[0] < 1 else ["-", "-"]
        return [measure.name, words.ratio(measure.value), *ends, info.flavor.split(", ")[-1], info.worldview]

    notes = [f"{m.name} is undefined: {m.reason}." for m in measures if m.reason]
    notes += [f"{m.name} shows its worst bin, {m._interval()}." for m in measures if m.bin]
    header = "measure", "value", "lowest", "highest", "flavor", "worldview"
    return Table(f"Measures {by}", header, "lrllll", [row(measure) for measure in measures], " ".join(notes))


def _shown(sizes: np.ndarray, most: int, noun: str = "groups") -> tuple[list[int], str]:
    """The rows that a table has room for, and a note if that is not all."""
    if len(sizes) <= most:
        return list(range(len(sizes))), ""
    rows = sorted(np.argsort(-sizes, kind="stable")[:most].tolist())
    return rows, f"The {most:,} largest of {len(sizes):,} {noun} are shown; the CSV and JSON forms have all."


def _groups_table(report: "Report", by: str, most: int) -> Table:
    items, selected = (counts[: len(report._groups), :1].ravel() for counts in report._counts)
    shown, note = _shown(items, most)
    rows = [
        [words.label(report._groups[i]), f"{items[i]:,}", f"{selected[i]:,}", words.percent(selected[i] / items[i])]
        for i in shown
    ]
    return Table(f"Groups {by}", (_by(report), "items", "selected", "rate"), "lrrr", rows, note)


def _metrics_table(measure: "Measure", by: str, most: int) -> Table:
    report, info = measure._report, MEASURES[measure.name]
    if "bins" in info.needs:
        bins = list(measure.by_bin.values())
        shown, note = _shown(np.array([one._detail.arrays[1].sum() for one in bins]), most, "bins")
        rows = [
            [one._interval(), words.ratio(one.value), *(map(one._describe, ratio[1:]) if ratio else "--")]
            for one, ratio in ((bins[i], bins[i]._detail.ratio) for i in shown)
        ]
        return Table(f"{measure.name} {by}: each bin", ("bin", "ratio", "lowest", "highest"), "lrll", rows, note)
    shown, note = _shown(report._counts[0][: len(report._groups), :1].ravel(), most)
    metric, numerator, denominator = measure._detail.arrays
    rows = [
        [words.label(report._groups[i]), *map(words.number, (numerator[i], denominator[i], metric[i]))] for i in shown
    ]
    return Table(f"{measure.name} {by}", (_by(report), "numerator", "denominator", info.metric), "lrrr", rows, note)


def _notes(report: "Report", full: bool) -> list[str]:
    notes = [_SCALE + " The lowest group is not always the worst off."]
    if "parity" in report._plan.names:
        notes.append(
            "Parity under 0.8 is a screening flag under the US four-fifths rule, not a finding of discrimination."
        )
    if "relevance_parity" in report._plan.names:
        notes.append("relevance_parity counts places, so it ignores how large each group is.")
    if full:
        notes += [f"{name}: {MEASURES[name].question}" for name in report]
        notes += [
            f"{view} is {WORLDVIEWS[view]}." for view in dict.fromkeys(MEASURES[name].worldview for name in report)
        ]
    return notes


def batch_document(batch: "Batch", *, full: bool, chance: bool) -> Document:
    whole, over = batch._whole, " x ".join(batch._label_names)
    scope = "each against its own candidates" if batch.pooled else "each against the whole pool"
    pool = f"{words.count(whole.pool_size, 'item')} in {words.count(len(whole._groups), 'group')}"
    lead = f"{words.count(len(batch), 'subset')}, {scope}; {pool}."
    document = Document(f"Fairness audit by {_by(whole)}, per {over}", lead, settings=batch.settings)

    rows, findings = [], []
    for name in batch:
        values, info = batch[name], MEASURES[name]
        defined = values[~np.isnan(values)]
        under, undefined = int((defined < words.FOUR_FIFTHS).sum()), len(values) - len(defined)
        low, median, high = map(words.ratio, np.quantile(defined, [0, 0.5, 1])) if len(defined) else "---"
        rows.append(
            [name, median, low, high, f"{under:,}", f"{undefined:,}", info.flavor.split(", ")[-1], info.worldview]
        )
        title = name.replace("_", " ").capitalize()
        for label, _ in batch.worst(name, 1) if full else []:
            findings.append(
                f"{title} has a median of {median}, and is lowest for {over} {words.label(label)} ({low})."
                f" It is under 0.8 in {under:,} of {len(values):,} subsets, and undefined in {undefined:,}."
            )
            document.charts.append(Chart(f"{title} per {over}", partial(batch.plot, name)))
        if full and not len(defined):
            findings.append(f"{title} is undefined in every subset.")
    document.findings[f"Findings per {over}"] = findings
    header = "measure", "median", "lowest", "highest", "under 0.8", "undefined", "flavor", "worldview"
    document.tables = [
        Table("Summary", header, "lrrrrrll", rows),
        _subsets_table(batch, over, _ROWS[True] if full else 10),
    ]

    if batch.unassigned:
        fate = "in no stratum, nor in the pooled report" if batch.pooled else "in the pool, but in no part"
        document.left_out.append(
            f"Unassigned: {words.count(batch.unassigned, 'item')} without a {over}; they are {fate}."
        )
    if batch.pooled:
        _add_views(document, batch.pooled, full, chance, prefix="of all strata together, ")
    else:
        document.left_out += whole._caveats()
        if split := int(np.count_nonzero(batch.tied)):
            fate = words.TIES[batch.settings["ties"]]
            document.left_out.append(
                f"Tied: the cut fell among equal scores in {words.count(split, 'subset')}; {fate}."
            )
    document.notes = _notes(whole, full)
    return document


def _subsets_table(batch: "Batch", over: str, most: int) -> Table:
    first = batch.measures[0]
    shown = list(range(len(batch))) if len(batch) <= most else batch._ranked(first, most)
    title = "Subsets" if len(batch) <= most else f"The {len(shown):,} subsets lowest in {first}"
    columns = [batch[name][shown] for name in batch]
    rows = [
        [
            words.label(batch.labels[subset]),
            f"{batch.subset_sizes[subset]:,}",
            *(words.ratio(values[row]) for values in columns),
        ]
        for row, subset in enumerate(shown)
    ]
    return Table(
        title, (over, "size", *(name.replace("_", " ") for name in batch)), "l" + "r" * (1 + len(columns)), rows
    )
