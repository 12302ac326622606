"""What each command reads, calls and checks."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import InputError, require
from .._evidence.impact import adverse_impact
from .._evidence.ll144 import ll144 as bias_audit
from .._individual.audit import lipschitz_audit
from .._inputs.arguments import Arguments
from .._present import words
from .._results.batch import Batch
from .._results.report import Report
from .._strata import audit_parts, audit_within
from .._streams.tally import Tally
from . import output

if TYPE_CHECKING:
    from .files.table import FileTable

_SUBSET = "selected", "selected_counts", "counts", "scores"


def _open(options: Namespace, **attributes: list[str] | None) -> "FileTable":
    output.check_targets(options, [options.file])
    if getattr(options, "indices", None) is not None and (options.where or options.drop_incomplete):
        raise InputError("--indices counts the file's rows, so it cannot be used with --where or --drop-incomplete")
    require("polars", "cli")
    from .files.table import FileTable

    return FileTable(options, {name: columns for name, columns in attributes.items() if columns})


def _pick(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names}


def _settings(options: Namespace) -> dict[str, Any]:
    """The columns by their names in the file, in place of the arrays that the audit was given."""
    names = *_SUBSET, "selected_value", "condition", "condition_value", "top_k", "ties"
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def _status(options: Namespace, values: Iterable[tuple[str, float]]) -> int:
    if options.fail_below is None:
        return 0
    failed = [f"{name} is {words.ratio(value)}" for name, value in values if not value >= options.fail_below]
    if failed:
        print(f"fins: under {options.fail_below} or undefined: {words.labels(failed)}", file=sys.stderr)
    return 1 if failed else 0


def _values(result: Report | Batch) -> Iterable[tuple[str, float]]:
    if isinstance(result, Report):
        for view in (result, *result._marginals.values()):
            yield from ((f"{name} by {' x '.join(view.attributes)}", view[name].value) for name in view)
    else:
        for name in result:
            yield f"the lowest {name}", float(np.min(result[name], initial=1))
        yield from _values(result.pooled) if result.pooled else ()


def audit(options: Namespace) -> int:
    if options.parts and options.within:
        raise InputError("give --parts or --within, not both")
    if options.save_tally and (
        options.parts or options.within or options.top_k is not None or isinstance(options.bins, int)
    ):
        raise InputError(
            "a saved tally must merge with others, so it takes no --parts, --within or --top-k, and --bins as edges"
        )
    subset = _pick(options, "selected", "selected_value", "selected_counts", "indices", "top_k", "ties")
    if options.parts and any(value is not None for value in subset.values()):
        raise InputError("with --parts each part is the subset, so give no other; did you mean --within?")
    if options.within and options.indices is not None:
        raise InputError("--within takes --selected or --top-k, not --indices")
    pool = _pick(options, "threshold", "bins", "measures", "missing")
    # Options that do not fit together are refused before the file is read.
    rehearsal = Arguments(None, **subset, **pool, **_pick(options, "scores", "condition", "counts"))
    needs = rehearsal.plan().needs | ({"scores"} if not options.parts and rehearsal.way_name() == "top_k" else set())
    if "scores" not in needs:
        options.scores, pool["threshold"], pool["bins"] = None, None, None
    if "condition" not in needs and options.condition is not None:
        options.condition = options.condition_value = None
    pool["bins"] = pool["bins"] if "bins" in needs else None

    result: Report | Batch
    with _open(options, groups=options.group, by=options.parts or options.within) as table:
        if options.parts:
            result = audit_parts(**table.whole(), **pool, by_group=options.by_group)
        elif options.within:
            result = audit_within(**table.whole(), **pool, **_pick(options, "top_k", "ties", "by_group"))
        else:
            from .streaming import tally_of

            tally, tied = tally_of(table, options, pool)
            tally._describe(_settings(options))
            result = tally.report()
            result.tied = tied
            if options.save_tally:
                output.save(options.save_tally, tally.to_json())
    if isinstance(result, Batch):
        result._whole._settings = (result._whole._settings or {}) | _settings(options)
    output.write(result, options, table.reading())
    return _status(options, _values(result))


def merge(options: Namespace) -> int:
    from .files.spelling import fold

    output.check_targets(options, options.tallies)
    if len({Path(path).resolve() for path in options.tallies}) < len(options.tallies):
        raise InputError("a tally is named twice, which would count its items twice")
    total = None
    for path in options.tallies:
        try:
            tally = Tally.from_json(Path(path).read_bytes())
            total = tally if total is None else total + tally
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    assert total is not None
    report = total.report(options.measures)
    for attribute in report.attributes if options.case != "keep" else ():
        seen: dict[Any, Any] = {}
        for label in report.marginal(attribute).groups:
            if (other := seen.setdefault(fold(label) if isinstance(label, str) else label, label)) != label:
                raise InputError(
                    f"{attribute!r} is spelt both {other!r} and {label!r} in these tallies; save them again with one"
                    " spelling, or give --case keep if they are two groups"
                )
    if options.save_tally:
        output.save(options.save_tally, total.to_json())
    output.write(report, options, {"tallies": len(options.tallies), "notes": []})
    return _status(options, _values(report))


def impact(options: Namespace) -> int:
    if options.reference and len(options.reference) != len(options.group):
        raise InputError("give one --reference label for each --group")
    with _open(options, groups=options.group, strata=options.strata) as table:
        columns = table.whole()
    labels = [table.spelling("groups", *pair) for pair in zip(options.group, options.reference or (), strict=False)]
    reference = tuple(labels) if len(labels) > 1 else labels[0] if labels else None
    result = adverse_impact(**columns, reference=reference, **_pick(options, "indices", "top_k", "ties", "missing"))
    result.settings |= _settings(options)
    output.write(result, options, table.reading())
    return _status(options, ((f"the ratio of {words.label(label)}", own.ratio) for label, own in result.items()))


def ll144(options: Namespace) -> int:
    with _open(options, groups=[options.sex, options.race]) as table:
        columns = table.whole()
    groups, unknown = columns.pop("groups"), []
    for label in options.unknown:
        spellings = {table.spelling("groups", name, label, default=None) for name in groups} - {None}
        unknown += sorted(spellings, key=str) or [label]
    sex, race = groups[options.sex], groups[options.race]
    result = bias_audit(
        sex=sex, race=race, **columns, unknown=unknown, **_pick(options, "exclude_small", "justification")
    )
    result.settings |= _settings(options) | _pick(options, "sex", "race")
    output.write(result, options, table.reading())
    categories = [item for table in result._tables.values() for item in table.items() if not item[1].excluded]
    return _status(options, ((f"the ratio of {words.label(label)}", own.impact_ratio) for label, own in categories))


def individual(options: Namespace) -> int:
    with _open(options, outcomes=options.outcomes, features=options.features, id=options.id and [options.id]) as table:
        columns = table.whole()
    names = columns.pop("id", {}).get(options.id)
    with table.naming_lines():
        result = lipschitz_audit(**columns, **_pick(options, "metric", "weights", "constant", "tolerance", "worst"))
    result._names = None if names is None else names.to_list()
    output.write(result, options, table.reading())
    return int(options.fail_on_violation and not result.holds)
