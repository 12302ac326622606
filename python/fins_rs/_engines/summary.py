"""The one query that turns an engine's rows into a count table."""

import math
import sys
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_
from typing import Any, NoReturn

import narwhals as nw
import numpy as np

from .. import _core
from .._errors import InputError
from .._inputs.arguments import Arguments, cutoff, nowhere
from .._inputs.containers import Array, Coded, Column
from .._inputs.labels import Categories, label_column, occurring
from .._inputs.numbers import number_column
from .._inputs.plan import Plan
from .._inputs.tables import named_columns
from . import expressions
from .expressions import KEY
from .frames import collect, open_frame, without_row_numbers

MAX_BINS = 1_000
_COLUMN_ARGUMENTS = ("selected", "selected_counts", "scores", "condition", "counts")
#: An item's side of the subset. A top-k's cut may fall among equal scores.
_OUT, _IN, _AT_CUT = 0, 1, 2


@dataclass
class Summary:
    """The same call, on the count table."""

    arguments: Arguments
    by: Any
    #: How many items tie at the cut: in all, or in each stratum.
    tied: Array
    unmatched: dict[str, str]


def summarize(given: Arguments, plan: Plan, way: str, by: Column = None) -> Summary:
    if way == "indices":
        raise InputError("indices: a query engine's rows have no positions; give a selected= column or top_k=")
    with without_row_numbers():
        return _Query(given, plan, way, by).run()


class _Query:
    def __init__(self, given: Arguments, plan: Plan, way: str, by: Column) -> None:
        self.given, self.plan, self.way = given, plan, way
        groups = named_columns(given.groups, "groups", given.data)
        parts = {} if by is None else named_columns(by, "by", given.data)
        #: Each attribute's alias in the query.
        self.groups = {name: f"group{index}" for index, name in enumerate(groups)}
        self.by = {name: f"by{index}" for index, name in enumerate(parts)}
        columns = {self.groups[name]: ("groups", column) for name, column in groups.items()}
        columns |= {self.by[name]: ("by", column) for name, column in parts.items()}
        for name in _COLUMN_ARGUMENTS:
            if getattr(given, name) is not None:
                columns[name] = name, getattr(given, name)
        self.frame = open_frame(given.data, columns)
        self.schema = self.frame.collect_schema()
        self.reads_scores = "scores" in plan.needs or way == "top_k"
        for name in ["scores"] * self.reads_scores + [
            name for name in ("counts", "selected_counts") if name in columns
        ]:
            if not expressions.is_number(self.schema[name]):
                raise InputError(f"{name} holds {self.schema[name]}, but needs numbers")

    def number(self, name: str) -> nw.Expr:
        return expressions.as_float(name, self.schema[name])

    def run(self) -> Summary:
        given = self.given
        layout = given.layout(self.plan, self.schema.get("scores") == nw.Float32, self.score_range)
        if len(layout.cuts) > MAX_BINS:
            raise InputError(f"bins: more than the limit of {MAX_BINS:,} bins in a query engine; use fewer")
        frame = self.frame.with_columns(key=self.key(layout))
        table = self.count_table(frame, layout)
        if table["key"].null_count():
            self.explain_bad_row(frame.filter(nw.col("key").is_null()), layout)

        keys, counts = table["key"].to_numpy(), table["items"].to_numpy()
        totals = table["total"].to_numpy() if self.plan.sums else None
        if self.way == "selected_counts":
            # Each row becomes two: those who were not selected, and those who were.
            keys, counts = (np.concatenate([keys, keys + _IN]), np.concatenate([counts, table["chosen"].to_numpy()]))
            totals = None if totals is None else np.concatenate([totals, table["chosen_total"].to_numpy()])
            table = nw.concat([table, table])
        if totals is not None and not np.isfinite(totals).all():
            raise InputError("scores: their sum overflows float64; divide them by a common factor")
        by = self.labels(table, self.by)
        selected, tied = self.settle(keys % 3, counts, by)
        # Any score of an item's level puts it in the same class.
        scores = np.clip([*layout.cuts, math.inf], *np.clip(layout.bounds, -sys.float_info.max, sys.float_info.max))
        arguments = Arguments(self.labels(table, self.groups), selected, counts=counts, missing=given.missing)
        arguments.scores = scores[keys // 6] if "scores" in self.plan.needs else None
        arguments.condition = keys // 3 % 2 if "condition" in self.plan.needs else None
        arguments._summary = totals, layout
        if given.missing == "raise":
            _core.audit(arguments.source(self.plan)[0], arguments.way("selected"), b"")
        return Summary(arguments, by, tied, self.unmatched(selected=selected, condition=arguments.condition))

    def key(self, layout: _core.Layout) -> nw.Expr:
        """(level * 2 + condition) * 3 + side, or null where a value is bad."""
        given, schema, terms, checks = self.given, self.schema, [], []
        if self.reads_scores:
            checks.append(expressions.within(self.number("scores"), *layout.bounds))
            exact = expressions.exact("scores", schema["scores"])
            if exact is not None and (self.way == "top_k" or self.plan.needs & {"threshold", "bins"}):
                checks.append(exact)
        if layout.cuts:
            terms.append(expressions.level(self.number("scores"), layout.cuts) * 6)
        if "condition" in self.plan.needs:
            terms.append(expressions.flag("condition", schema["condition"], given.condition_value) * 3)
        if self.way == "selected":
            terms.append(expressions.flag("selected", schema["selected"], given.selected_value))
        elif self.way == "top_k":
            terms.append(self.side_of_top(cutoff(given.top_k)))
        if given.counts is not None:
            checks.append(expressions.is_count(self.number("counts")))
        if self.way == "selected_counts":
            checks += [expressions.is_count(self.number(self.way)), self.number(self.way) <= self.number("counts")]
        key = reduce(lambda total, term: total + term, terms) if terms else nw.lit(0, KEY)
        return nw.when(reduce(and_, checks)).then(key) if checks else key

    def count_table(self, frame: "nw.LazyFrame[Any]", layout: _core.Layout) -> "nw.DataFrame[Any]":
        sums: dict[str, nw.Expr] = {}
        if self.given.counts is not None:
            sums["items"] = self.number("counts")
            if self.way == "selected_counts":
                sums = {"items": sums["items"] - self.number(self.way), "chosen": self.number(self.way)}
        if self.plan.sums:
            score, weights = (self.number("scores"), zip(("total", "chosen_total"), sums.values(), strict=False))
            sums |= {name: score * weight for name, weight in weights} or {"total": score}
        totals = {"items": nw.len()} | {name: nw.col(name).sum() for name in sums}
        grouped = (frame.with_columns(**sums) if sums else frame).group_by(
            *self.by.values(), *self.groups.values(), "key"
        )
        most = (
            _core.MAX_CELLS
            if self.by
            else min(_core.MAX_CELLS, _core.MAX_GROUPS * 3 * (len(layout.cuts) + 1) * (1 + layout.settings[0]))
        )
        table = collect(grouped.agg(**totals).head(most + 1))
        if len(table) > most:
            raise InputError(
                f"the count table has more than the limit of {most:,} rows; is an id being used as the group or as by?"
            )
        return table

    def labels(self, table: "nw.DataFrame[Any]", aliases: dict[str, str]) -> dict[str, Column]:
        columns = {}
        for name, alias in aliases.items():
            dtype, columns[name] = self.schema[alias], table[alias].to_native()
            if isinstance(dtype, nw.Enum):
                categories = list(dtype.categories)
                codes = Categories(categories, declared=True).ranks(table[alias].to_list())[:-1]
                columns[name] = Coded((codes, None, -1), categories)
        return columns

    def score_range(self) -> tuple[float, float]:
        score = self.number("scores")
        low, high = collect(
            self.frame.filter(expressions.within(score, -math.inf, math.inf)).select(low=score.min(), high=score.max())
        ).row(0)
        # With no good score, the count that follows finds out what is wrong.
        return (0.0, 0.0) if low is None else (low, high)

    def side_of_top(self, k: int) -> nw.Expr:
        score, inside, at_cut, outside = (self.number("scores"), *(nw.lit(side, KEY) for side in (_IN, _AT_CUT, _OUT)))
        if self.by:
            first, last = (
                nw.col("scores").rank(method, descending=True).over(*self.by.values()) for method in ("min", "max")
            )
            return nw.when(last <= k).then(inside).otherwise(nw.when(first <= k).then(at_cut).otherwise(outside))
        # An engine sets aside room for all k rows, so a k beyond the pool must not reach it.
        if k == 0 or (k > 1 << 20 and k >= collect(self.frame.select(nw.len())).item()):
            return inside if k else outside
        best = self.frame.select(score=score).drop_nulls().top_k(k, by="score")
        cut = collect(best.select(nw.col("score").min())).item()
        if cut is None or not math.isfinite(cut):
            return outside
        return nw.when(score > cut).then(inside).otherwise(nw.when(score == cut).then(at_cut).otherwise(outside))

    def settle(self, sides: Array, counts: Array, by: dict[str, Column]) -> tuple[Array, Array]:
        """Which rows of the count table are selected, and how many items tie."""
        at_cut, ties = sides == _AT_CUT, self.given.ties
        if self.way != "top_k":
            return sides == _IN, np.zeros(0, np.uint64)
        if by:
            strata = Arguments(by, at_cut, counts=counts)
            tally = _core.audit(strata.source(strata.plan())[0], strata.way("selected"), b"")[0]
            split = tally.sides()[1][0][: tally.groups.labelled]
        elif counts[sides != _OUT].sum() > cutoff(self.given.top_k):
            split = np.array([counts[at_cut].sum()], np.uint64)
        else:
            return sides != _OUT, np.zeros(1, np.uint64)
        if split.any() and ties not in ("include", "exclude"):
            raise InputError(
                f"top_k: the cut falls among {int(split.sum()):,} equal scores, and a query engine's rows have no"
                ' order to pick by; give ties="include" or ties="exclude"'
            )
        return (sides != _OUT) if ties == "include" else (sides == _IN), split

    def explain_bad_row(self, bad_rows: "nw.LazyFrame[Any]", layout: _core.Layout) -> NoReturn:
        """Audits one bad row in memory, which raises the error that it would there."""
        row, given = collect(bad_rows.head(1)), self.given
        names = [name for name in _COLUMN_ARGUMENTS if name in row.columns]
        arguments = replace(
            given, groups=np.zeros(len(row)), data=None, _table=None, **{name: row[name].to_native() for name in names}
        )
        arguments._summary = None, layout
        _core.audit(
            arguments.source(self.plan, ranks=self.way == "top_k")[0],
            arguments.way(self.way) if self.way else ("indices", number_column([], ""), None),
            b"",
        )
        raise InputError("the data changed while it was being read, or holds a value of a type that cannot be audited")

    def unmatched(self, **flags: Array | None) -> dict[str, str]:
        errors = {}
        for name, found in flags.items():
            value = getattr(self.given, f"{name}_value")
            if value is not None and found is not None and len(found) and not found.any():
                some = collect(self.frame.select(name).unique().sort(name).head(21))[name].to_native()
                errors[name] = nowhere(name, value, occurring(*label_column(some, name)))
        return errors
