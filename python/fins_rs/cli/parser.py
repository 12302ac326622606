"""The options. They carry the names of the Python arguments."""

import re
from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Callable
from typing import Any

from .._core import __version__
from . import choose, commands

_ARGUMENT = re.compile(
    r"\b(selected_value|selected_counts|condition_value|selected|indices|top_k|scores|threshold|bins|condition|counts"
    r"|missing|justification|features|distances)=(?=[\s,.)\"]|$)|\b(selected_value|selected_counts|condition_value|top_k)\b"
)


def in_option_terms(message: str) -> str:
    """Turns a message's `top_k=` into `--top-k`."""
    return _ARGUMENT.sub(
        lambda m: f"--{(m[1] or m[2]).replace('_', '-')}{' ' * message.startswith(chr(34), m.end())}", message
    )


def _list_of(kind: Callable[[str], Any], what: str) -> Callable[[str], list[Any]]:
    def parse(text: str) -> list[Any]:
        try:
            return [kind(item.strip()) for item in text.split(",")]
        except ValueError:
            raise ArgumentTypeError(f"{text!r} is not {what}, separated by commas") from None

    return parse


def _bins(text: str) -> int | list[float]:
    return int(text) if text.strip().isdecimal() else _list_of(float, "a number of bins or their edges")(text)


def _share(text: str) -> float:
    if not 0 <= _list_of(float, "a number")(text)[0] <= 1 or "," in text:
        raise ArgumentTypeError(f"{text!r} is not a number from 0 to 1, such as 0.8")
    return float(text)


def _command(commands: Any, name: str, run: Callable[..., int], summary: str, *examples: str) -> ArgumentParser:
    epilog = "examples:\n" + "\n".join(f"  fins {name} {example}".rstrip() for example in examples)
    command: ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=summary,
        epilog=epilog,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.set_defaults(run=run)
    return command


def _add_reading(command: ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE", help="CSV, TSV, Parquet or xlsx; - for standard input")
    add = command.add_argument_group("reading the file").add_argument
    add("--where", action="append", default=[], metavar="COL=A,B", help="keep only the rows with one of these values")
    add(
        "--drop-incomplete",
        action="store_true",
        help="drop and count ragged rows, and rows with a blank or unreadable number or flag",
    )
    add(
        "--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or , where the numbers leave it open"
    )
    add(
        "--case",
        choices=["merge", "keep"],
        help="labels that differ only in letter case (default: merge groups, refuse parts)",
    )
    add("--encoding", help="the text encoding, if not UTF-8, UTF-16 or Windows-1252")
    add("--sheet", help="the workbook's sheet, if several have the columns")


def _add_output(command: ArgumentParser, fail_below: str = "") -> Callable[..., Any]:
    add = command.add_argument_group("output").add_argument
    add("--format", choices=["table", "json", "csv", "html"], help="default: by the ending of --output, else table")
    add("--output", "-o", metavar="FILE", help="write to this file, whole or not at all")
    if fail_below:
        add("--fail-below", type=_share, metavar="X", help=f"exit with 1 if {fail_below} is under X or undefined")
    return add


def _add_subset(command: ArgumentParser, *, ranked: bool) -> None:
    add = command.add_argument_group("the subset").add_argument
    add("--selected", metavar="COL", help="flags: 1/0, true/false or yes/no")
    add("--selected-value", metavar="VALUE", help="the value of --selected that means selected")
    add("--scores", metavar="COL", help="a number per row")
    if ranked:
        add("--top-k", type=int, metavar="K", help="select the K highest scores")
        add("--ties", choices=["first", "include", "exclude"], help="equal scores at the cut (default: first)")
        add(
            "--indices",
            type=_list_of(int, "whole numbers"),
            metavar="I,J",
            help="select these data rows, counted from 0",
        )
    add("--counts", metavar="COL", help="for a count table: the items that each row stands for")
    add("--selected-counts", metavar="COL", help="how many of them were selected")


def _add_groups(command: ArgumentParser) -> None:
    add = command.add_argument
    add(
        "--group",
        "--groups",
        action="append",
        required=True,
        metavar="COL",
        help="a protected attribute; repeat for more",
    )
    add(
        "--missing",
        choices=["exclude", "group", "raise"],
        default="exclude",
        help="rows with a blank label (default: exclude)",
    )


def _add_tally_output(command: ArgumentParser) -> None:
    add = _add_output(command, "any value")
    names = _list_of(str, "names")
    add(
        "--measures",
        "--measure",
        action="extend",
        type=names,
        metavar="A,B",
        help="default: all that the options allow",
    )
    add("--no-chance", action="store_true", help="leave out the group-blind lottery")
    add("--save-tally", metavar="FILE", help="also save the counts, for fins merge")


def build() -> ArgumentParser:
    parser = ArgumentParser(
        prog="fins", description="Audit whether a selected subset treats groups fairly.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"fins {__version__}")
    sub = parser.add_subparsers(required=True, title="commands", metavar="COMMAND")

    audit = _command(
        sub,
        "audit",
        commands.audit,
        "Audit a file with the FINS measures.",
        "hires.csv --group race --group sex --selected hired",
        "hires.xlsx --group sex --scores score --top-k 50 --threshold 70 --bins 5 -o report.html",
        "voters.parquet --group race --parts precinct --format csv",
        "hires.csv --group sex --selected hired --measures parity --fail-below 0.8",
    )
    _add_groups(audit)
    _add_subset(audit, ranked=True)
    add = audit.add_argument_group("what to compare").add_argument
    add("--threshold", type=float, metavar="X", help="the qualifying score")
    add(
        "--bins",
        type=_bins,
        metavar="N|EDGES",
        help="5, or edges such as 0,50,100 (write --bins=-1,0,1 for a negative one)",
    )
    add("--condition", metavar="COL", help="flags for the conditioned measures")
    add("--condition-value", metavar="VALUE", help="the value of --condition that meets it")
    add("--parts", action="append", metavar="COL", help="audit each value as a subset of the whole file")
    add("--within", action="append", metavar="COL", help="audit each value against its own rows")
    add("--by-group", action="store_true", help="with --parts or --within, put each group's metric in the JSON")
    _add_reading(audit)
    _add_tally_output(audit)

    merge = _command(
        sub, "merge", commands.merge, "Report on saved tallies, added up.", "monday.json tuesday.json -o week.html"
    )
    merge.add_argument("tallies", nargs="+", metavar="TALLY", help="a file from --save-tally")
    merge.add_argument("--case", choices=["keep"], help="keep labels apart that differ only in letter case")
    _add_tally_output(merge)

    _command(sub, "choose", choose.run, "Answer a few questions to find the right measures.", "")

    impact = _command(
        sub,
        "impact",
        commands.impact,
        "Test each group's selection rate against a reference group's.",
        "hires.csv --group race --selected hired",
        "counts.csv --group sex --counts applicants --selected-counts admitted --reference Male --strata dept",
    )
    _add_groups(impact)
    impact.add_argument(
        "--reference", action="append", metavar="LABEL", help="one label per --group (default: the highest rate)"
    )
    impact.add_argument("--strata", action="append", metavar="COL", help="also compare within each value")
    _add_subset(impact, ranked=True)
    _add_reading(impact)
    _add_output(impact, "any impact ratio")

    law = _command(
        sub,
        "ll144",
        commands.ll144,
        "Make the tables of a New York City bias audit.",
        'hires.csv --sex sex --race race --selected hired --unknown "Decline to state" -o audit.html',
        "scores.csv --sex sex --race race --scores score",
    )
    law.add_argument("--sex", required=True, metavar="COL", help="the sex category")
    law.add_argument("--race", required=True, metavar="COL", help="the race/ethnicity category")
    law.add_argument(
        "--unknown",
        action="append",
        default=[],
        metavar="LABEL",
        help="a label that means unknown; a blank always does",
    )
    law.add_argument("--exclude-small", action="store_true", help="leave categories under 2%% out of the impact ratios")
    law.add_argument("--justification", metavar="TEXT", help="why they are left out")
    _add_subset(law, ranked=False)
    _add_reading(law)
    _add_output(law, "any impact ratio")

    pairs = _command(
        sub,
        "individual",
        commands.individual,
        "Check that similar people get similar outcomes.",
        "loans.csv --outcomes approved --features credit_score --weights 0.01",
    )
    add = pairs.add_argument
    add(
        "--outcomes",
        "--outcome",
        action="append",
        required=True,
        metavar="COL",
        help="a probability or flag; repeat for a distribution",
    )
    add(
        "--features",
        "--feature",
        action="append",
        required=True,
        metavar="COL",
        help="a number per person; repeat for more",
    )
    add(
        "--weights",
        "--weight",
        action="extend",
        type=_list_of(float, "numbers"),
        metavar="W,W",
        help="a multiplier per feature",
    )
    add("--metric", choices=["euclidean", "manhattan", "chebyshev"], help="default: euclidean")
    add("--constant", type=float, default=1.0, help="the Lipschitz constant (default: 1)")
    add("--tolerance", type=float, help="how far over the bound a pair may be (default: 1e-9)")
    add("--worst", type=int, default=10, metavar="N", help="how many pairs to list (default: 10)")
    add("--id", metavar="COL", help="names people in the output (default: their data row, from 0)")
    _add_reading(pairs)
    _add_output(pairs)("--fail-on-violation", action="store_true", help="exit with 1 if any pair breaks the bound")
    return parser
