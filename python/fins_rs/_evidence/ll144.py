"""The tables of a New York City bias audit (Local Law 144; 6 RCNY 5-301)."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from .. import _core
from .._audit import run
from .._errors import InputError
from .._inputs.arguments import Arguments, recorded
from .._inputs.containers import Column
from .._inputs.tables import Data, is_engine
from .._present.document import Document, Result, json_value
from .._results.report import Report
from .by_label import ByLabel, group_counts
from .two_by_two import impact_ratio


@dataclass(frozen=True)
class Category:
    count: int
    #: How many were selected, or scored above the median.
    selected: int
    rate: float
    #: NaN for a category that is left out.
    impact_ratio: float
    excluded: bool


class Categories(ByLabel[Category]):
    """One table: a mapping from a label to its `Category`."""

    def __init__(self, report: Report, exclude_small: bool) -> None:
        counts = group_counts(report)
        small = {label for label, own in counts.items() if exclude_small and 50 * own.size < report.pool_size}
        compared = [label for label in counts if label not in small]
        #: The label with the highest rate, which the others are compared with.
        self.reference = max(compared, key=lambda label: counts[label].rate, default=None)
        #: How many people are of unknown category in this table.
        self.unknown = report.unlabelled
        self._entries = {
            label: Category(
                own.size,
                own.selected,
                float(own.rate),
                math.nan if label in small else impact_ratio(own, counts[self.reference]),
                label in small,
            )
            for label, own in counts.items()
        }

    def __repr__(self) -> str:
        return repr(self._entries)


class BiasAudit(Result):
    """The `sex`, `race` and `intersection` tables. The last is keyed by (sex, race)."""

    def __init__(
        self,
        report: Report,
        median: float | None,
        justification: str | None,
        settings: dict[str, Any],
        notes: list[str],
    ) -> None:
        views = report.marginal("sex"), report.marginal("race"), report
        self.sex, self.race, self.intersection = (Categories(view, justification is not None) for view in views)
        self.people = report.pool_size
        #: The whole sample's median, if the rates are scoring rates.
        self.median = median
        self.justification = justification
        self.settings = settings
        self._notes = notes

    @property
    def _tables(self) -> dict[str, Categories]:
        return {"sex": self.sex, "race": self.race, "intersection": self.intersection}

    @property
    def unknown(self) -> dict[str, int]:
        """For each table, how many people are of unknown category."""
        return {name: table.unknown for name, table in self._tables.items()}

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON types, with None for what is undefined."""
        result = {name: getattr(self, name) for name in ("people", "median", "justification", "settings")}
        result["rate"] = "selection" if self.median is None else "scoring"
        for name, table in self._tables.items():
            categories = [{"category": label, **asdict(category)} for label, category in table.items()]
            result[name] = {"reference": table.reference, "unknown": table.unknown, "categories": categories}
        return dict(json_value(result)) | {"version": _core.__version__}

    def _columns(self) -> dict[str, Any]:
        """A row per category of each table."""
        rows = [(name, label, category) for name, table in self._tables.items() for label, category in table.items()]
        labels = [
            label if name == "intersection" else (label, None) if name == "sex" else (None, label)
            for name, label, _ in rows
        ]
        columns = {
            "table": [row[0] for row in rows],
            "sex": [sex for sex, _ in labels],
            "race": [race for _, race in labels],
        }
        columns |= {field.name: [getattr(row[2], field.name) for row in rows] for field in fields(Category)}
        columns["unknown_in_table"] = [self._tables[row[0]].unknown for row in rows]
        return columns | (
            {"justification": [self.justification if row[2].excluded else None for row in rows]}
            if self.justification
            else {}
        )

    def _document(self, full: bool) -> Document:
        from .._present.hiring import bias_audit_document

        return bias_audit_document(self)


def ll144(
    data: Data = None,
    *,
    sex: Column,
    race: Column,
    selected: Column = None,
    selected_value: Any = None,
    scores: Column = None,
    counts: Column = None,
    selected_counts: Column = None,
    unknown: str | Iterable[Any] = (),
    exclude_small: bool = False,
    justification: str | None = None,
) -> BiasAudit:
    """Rates and impact ratios by sex, by race/ethnicity, and by both.

    Args:
        selected: Flags, for selection rates. A count table may give `selected_counts` instead.
        scores: Or scores, for scoring rates: the share strictly above the whole sample's median.
        unknown: Labels that mean unknown, such as "Decline to state". A missing label always does.
        exclude_small: Leaves categories under 2% of the people out of the impact ratios.
        justification: Why; `exclude_small` needs it, and the output carries it.
    """
    if bool(exclude_small) != bool(justification and justification.strip()):
        raise InputError("exclude_small=True and justification= go together: the rule asks why categories are left out")
    if (scores is None) == (selected is None and selected_counts is None):
        raise InputError("give exactly one of selected= (or selected_counts=) and scores=")
    attributes = {"sex": sex, "race": race}
    arguments = Arguments(
        attributes,
        selected,
        "parity",
        data,
        selected_value,
        scores=scores,
        counts=counts,
        selected_counts=selected_counts,
    )
    settings = {name: recorded(column) for name, column in attributes.items()} | arguments.settings()
    median = None
    if scores is not None:
        median, above = _median(arguments)
        arguments = replace(arguments, selected=above)
    report = run(arguments)

    labels = [unknown] if isinstance(unknown, str) or not isinstance(unknown, Iterable) else list(unknown)
    seen = [label for name in attributes for label in report.marginal(name).groups]
    notes = [f"{label!r} was named as unknown, but does not occur." for label in labels if label not in seen]
    if labels:
        report = report._relabelled(lambda _, label: None if label in labels else label)
    settings |= {"unknown": labels, "exclude_small": bool(exclude_small)}
    return BiasAudit(report, median, justification if exclude_small else None, settings, notes)


def _median(arguments: Arguments) -> tuple[float, Any]:
    """The median score of everyone, and who is strictly above it."""
    if is_engine(arguments.data):
        raise InputError("a scoring rate needs the exact median, so collect the three columns first")
    scores = _core.numbers(arguments.numbers(arguments.scores, "scores"), "scores")
    people = run(replace(arguments, selected=scores > 0)).pool_size
    middle = [(people - 1) // 2, people // 2]
    if arguments.counts is None:
        lower, upper = np.partition(scores, middle)[middle]
    else:
        order = np.argsort(scores)
        counts = _core.numbers(arguments.numbers(arguments.counts, "counts"), "counts")
        lower, upper = scores[order[np.searchsorted(np.cumsum(counts[order]), middle, side="right")]]
    # Nobody lies between the two, so this is exact even where their mean rounds.
    return float(lower / 2 + upper / 2), scores > lower
