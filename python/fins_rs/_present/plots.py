"""Figures. They use no pyplot state, so they are safe to make in a server's threads."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._chart import MEASURES
from .._errors import InputError, require
from . import words

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from .._evidence.impact import AdverseImpact
    from .._individual.result import LipschitzAudit
    from .._results.batch import Batch
    from .._results.measure import Measure

# From Okabe and Ito's palette for colour-blind readers. Colour is never the only cue.
_BLUE, _VERMILLION, _PALE, _INK = "#0072b2", "#d55e00", "#a9c9e0", "#444444"
_WIDTH, _ROW = 9.0, 0.26
#: The most bars in a panel; beyond it, the extremes are shown.
_BARS = 60


def as_svg(draw: Callable[[], "Figure"]) -> bytes:
    buffer = io.BytesIO()
    # Text stays text, so the browser's fonts cover any script that Matplotlib's lack.
    with (
        require("matplotlib", "plot").rc_context({"svg.fonttype": "none", "svg.hashsalt": "fins"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw().savefig(buffer, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return buffer.getvalue()


def _figure(heights: Sequence[float]) -> tuple["Figure", list["Axes"]]:
    figure: Figure = require("matplotlib.figure", "plot").Figure((_WIDTH, sum(heights)))
    figure.set_layout_engine("constrained", h_pad=0.1)
    panels = list(figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8.5)
    return figure, panels


def _text(text: str) -> str:
    """A dollar sign would start Matplotlib's mathematics."""
    return words.printable(text).replace("$", r"\$")


def _names(labels: Sequence[Any]) -> tuple[list[str], float]:
    """Tick labels of at most two lines, and the height that each needs."""
    names = [words.label(label) for label in labels]
    # Long labels often differ only at their ends, so it is the middle that goes.
    lines = [textwrap.wrap(name if len(name) <= 70 else f"{name[:36]}...{name[-28:]}", 42) for name in names]
    return ["\n".join(map(_text, name)) for name in lines], max(_ROW, 0.16 * max(map(len, lines), default=1))


def _extremes(values: np.ndarray) -> tuple[list[int], str]:
    if len(values) <= _BARS:
        return list(range(len(values))), ""
    order = np.argsort(values, kind="stable")[: max(np.count_nonzero(~np.isnan(values)), _BARS)]
    return [*order[: _BARS // 2], *order[-_BARS // 2 :]], f" (the {_BARS} most extreme of {len(values):,})"


def _bars(axes: "Axes", names: list[str], values: np.ndarray, notes: list[str], colours: list[str]) -> None:
    bars = axes.barh(range(len(names)), np.nan_to_num(values, posinf=0, neginf=0), height=0.72, color=colours)
    axes.bar_label(bars, notes, padding=3, fontsize=8)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(max(len(names), 1) - 0.4, -0.6)
    axes.margins(x=0.2)


def _title(axes: "Axes", title: str) -> None:
    axes.set_title(_text(title), loc="left", fontsize=10.5, fontweight="bold")


def _four_fifths(line: Callable[..., Any]) -> None:
    line(words.FOUR_FIFTHS, color=_INK, linestyle="--", linewidth=1, label="0.8")


def report_figure(measures: list["Measure"]) -> "Figure":
    if not measures:
        raise InputError("measures is empty; name at least one to plot")
    groups = measures[0]._report._groups
    shown = [_extremes(measure._detail.arrays[0]) for measure in measures]
    names = [_names([groups[row] for row in rows]) for rows, _ in shown]
    figure, panels = _figure(
        [1.2 + 0.3 * bool(m.bin) + height * len(ticks) for m, (ticks, height) in zip(measures, names, strict=True)]
    )
    for measure, axes, (rows, note), (ticks, _) in zip(measures, panels, shown, names, strict=True):
        _title(axes, f"{measure.name}: {words.ratio(measure.value)}{note}")
        if measure.bin:
            _bins_by_groups(figure, axes, measure, rows, ticks)
            continue
        ratio, values = measure._detail.ratio, measure._detail.arrays[0][rows]
        ends = {ratio[1]: (_VERMILLION, " (lowest)"), ratio[2]: (_BLUE, " (highest)")} if ratio and ratio[0] < 1 else {}
        styles = [ends.get(row, (_PALE, "")) for row in rows]
        notes = [
            "no metric" if math.isnan(v) else words.number(v) + end for v, (_, end) in zip(values, styles, strict=True)
        ]
        _bars(axes, ticks, values, notes, [colour for colour, _ in styles])
        axes.set_xlabel(MEASURES[measure.name].metric + (f" ({measure.reason})" if measure.reason else ""), fontsize=9)
    return figure


def _bins_by_groups(figure: "Figure", axes: "Axes", measure: "Measure", rows: list[int], ticks: list[str]) -> None:
    bins = list(measure.by_bin.values())
    grid = np.array([one._detail.arrays[0][rows] for one in bins]).T
    top = np.nanmax(grid, initial=0) or 1
    image = axes.imshow(grid, aspect="auto", cmap="cividis", vmin=0, vmax=top, interpolation="nearest")
    figure.colorbar(image, ax=axes, pad=0.01).ax.tick_params(labelsize=8)
    axes.set_yticks(range(len(ticks)), ticks)
    marked = range(0, len(bins), math.ceil(len(bins) / 12))
    edges = [[*map(words.number, one.bin or ())] for one in bins]
    ratios = ["-" if one.reason else words.ratio(one.value) for one in bins]
    captions = [f"{edges[i][0]} to\n{edges[i][1]}\n[{ratios[i]}]" for i in marked]
    axes.set_xticks(marked, captions, fontsize=7.5)
    axes.set_xlabel(f"score bin [its ratio]; colour: {MEASURES[measure.name].metric}; blank: no metric", fontsize=9)
    for row, column in np.argwhere(~np.isnan(grid)) if len(bins) <= 12 else ():
        value = grid[row, column]
        axes.text(
            column,
            row,
            f"{value:.2g}",
            ha="center",
            va="center",
            fontsize=7,
            color="black" if value > top / 2 else "white",
        )


def batch_figure(batch: "Batch", measure: str) -> "Figure":
    values, over = batch[measure], " x ".join(batch._label_names)
    undefined = int(np.isnan(values).sum())
    if batch._cutoffs is not None:
        figure, (axes,) = _figure([4])
        order = np.argsort(batch._cutoffs)
        axes.plot(
            batch._cutoffs[order], values[order], color=_BLUE, marker="o" if len(batch) <= _BARS else "", markersize=4
        )
        axes.set(xlabel="top k", ylabel=measure, ylim=(-0.02, 1.02))
        _four_fifths(axes.axhline)
    elif len(batch) <= _BARS:
        order = np.argsort(values, kind="stable")
        ticks, height = _names([batch.labels[subset] for subset in order])
        figure, (axes,) = _figure([1.4 + height * len(ticks)])
        colours = [_VERMILLION if value < words.FOUR_FIFTHS else _BLUE for value in values[order]]
        _bars(axes, ticks, values[order], [words.ratio(value) for value in values[order]], colours)
        axes.set(xlabel=measure, xlim=(0, 1.1))
        _four_fifths(axes.axvline)
    else:
        figure, (axes,) = _figure([4])
        # Dividing puts an edge exactly on 0.8.
        axes.hist(values[~np.isnan(values)], [edge / 40 for edge in range(41)], color=_BLUE, edgecolor="white")
        axes.set(xlabel=measure, ylabel="subsets")
        _four_fifths(axes.axvline)
    _title(axes, f"{measure} per {over}" + (f" ({undefined:,} undefined)" if undefined else ""))
    axes.legend(frameon=False, loc="upper right", fontsize=8.5)
    return figure


def impact_figure(result: "AdverseImpact") -> "Figure":
    labels, impacts = list(result), list(result.values())
    rows, note = _extremes(np.array([impact.ratio for impact in impacts]))
    ticks, height = _names([labels[row] for row in rows])
    figure, (axes,) = _figure([1.5 + height * len(rows)])
    right = 1.5 * max([1.0] + [impact.ratio for impact in impacts if math.isfinite(impact.ratio)])
    for position, impact in enumerate(impacts[row] for row in rows):
        colour, marker = (_VERMILLION, "D") if impact.flagged else (_BLUE, "o")
        axes.plot(np.minimum(impact.ratio_interval, right), [position] * 2, color=colour)
        axes.plot(impact.ratio, position, marker, color=colour, clip_on=False)
    axes.set_yticks(range(len(rows)), ticks)
    axes.set(
        xlim=(0, right),
        ylim=(len(rows) - 0.4, -0.6),
        xlabel="impact ratio and its 95% interval; a diamond is under 0.8",
    )
    axes.axvline(1, color=_PALE, linewidth=1, zorder=0)
    _four_fifths(axes.axvline)
    _title(axes, f"Impact ratios{note}")
    axes.legend(frameon=False, loc="upper right", fontsize=8.5)
    return figure


def pairs_figure(audit: "LipschitzAudit") -> "Figure":
    figure, (axes,) = _figure([5])
    points = audit._sample()
    sampled = (
        f" ({len(points):,} of {audit.pairs:,} pairs drawn; all were checked)" if len(points) < audit.pairs else ""
    )
    outcome, distance = points[np.isfinite(points[:, 1])].T
    over = outcome - audit.constant * distance > audit.tolerance
    axes.scatter(
        distance[~over], outcome[~over], 8, _BLUE, alpha=0.35, linewidths=0, label="within the bound", rasterized=True
    )
    axes.scatter(
        distance[over], outcome[over], 16, _VERMILLION, marker="x", linewidths=0.8, label="violation", rasterized=True
    )
    if worst := audit.worst:
        axes.scatter(
            [v.distance for v in worst],
            [v.outcome_distance for v in worst],
            70,
            "none",
            edgecolors="black",
            label="worst",
        )
    axes.axline(
        (0, 0),
        slope=audit.constant,
        color=_INK,
        linestyle="--",
        linewidth=1,
        label=f"bound: {audit.constant:g} x distance",
    )
    axes.set(xlabel="distance between two people", ylabel="distance between their outcomes", ylim=(-0.03, 1.05))
    _title(axes, f"{words.count(audit.violations, 'violation')}{sampled}")
    figure.legend(frameon=False, loc="outside lower center", ncols=4, fontsize=8.5)
    return figure
