"""The Fair Subset Chart: what each measure is for, and which to use. One table holds all of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

from ._errors import InputError, listing

Answer = bool | str


@dataclass(frozen=True)
class Question:
    text: str
    #: Each answer, and what it means.
    choices: Mapping[Answer, str]


@dataclass(frozen=True)
class MeasureInfo:
    """What a measure assumes, needs and answers."""

    name: str
    flavor: str
    #: "WAE" (we're all equal) or "WYSIWYG" (what you see is what you get).
    worldview: str
    #: "proportional" or "equal".
    goal: str
    #: The arguments it needs besides the groups and the subset.
    needs: tuple[str, ...]
    #: A group's metric, in words.
    metric: str
    question: str
    #: The answers that lead to it on the chart.
    answers: Mapping[str, Answer]


QUESTIONS = {
    "has_scores": Question("Do the items have a score?", {True: "yes", False: "no"}),
    "concern": Question(
        "What about each group is the concern?",
        {"presence": "its presence in the subset", "scores": "the scores it has there"},
    ),
    "score_use": Question(
        "Should the score count in the measurement?",
        {
            "none": "no",
            "qualification": "yes, as a qualifying mark",
            "bins": "yes, through the item's score bin",
            "average": "yes, through the group's average",
        },
    ),
    "conditioned": Question(
        "Should fairness depend on items sharing a further attribute value?", {True: "yes", False: "no"}
    ),
}

WORLDVIEWS = {
    "WAE": "we're all equal: scores are a distorted proxy, and groups are assumed alike",
    "WYSIWYG": "what you see is what you get: scores are a good proxy for what matters",
}


def _leaf(
    kind: tuple[str, str], needs: tuple[str, ...], answers: dict[str, Answer], **measures: tuple[str, str]
) -> dict[str, MeasureInfo]:
    """A leaf of the chart: the measure for the proportional goal, then the one for the equal goal."""
    goals = zip(measures.items(), ("proportional", "equal"), strict=False)
    return {name: MeasureInfo(name, *kind, goal, needs, *words, answers) for (name, words), goal in goals}


_ITEMS = ("item-based", "WAE")
_DEPENDENT = ("item-based, score-dependent", "WYSIWYG")

MEASURES: Mapping[str, MeasureInfo] = MappingProxyType(
    _leaf(
        _ITEMS,
        (),
        {"concern": "presence", "score_use": "none", "conditioned": False},
        parity=("selection rate", "Is each group selected at the same rate?"),
        balance=("share of the subset", "Does each group hold as many places in the subset?"),
    )
    | _leaf(
        _ITEMS,
        ("condition",),
        {"concern": "presence", "score_use": "none", "conditioned": True},
        conditioned_parity=(
            "selection rate under the condition",
            "Among items that meet the condition, is each group selected at the same rate?",
        ),
        conditioned_balance=(
            "share of the subset under the condition",
            "Does each group hold as many places with items that meet the condition?",
        ),
    )
    | _leaf(
        _DEPENDENT,
        ("scores", "threshold"),
        {"concern": "presence", "score_use": "qualification"},
        qualified_parity=(
            "selection rate of the qualified",
            "Among items that reach the mark, is each group selected at the same rate?",
        ),
        qualified_balance=(
            "qualified share of the subset",
            "Does each group hold as many places with items that reach the mark?",
        ),
    )
    | _leaf(
        _DEPENDENT,
        ("scores", "bins"),
        {"concern": "presence", "score_use": "bins"},
        calibrated_parity=(
            "selection rate in the bin",
            "Among items with similar scores, is each group selected at the same rate?",
        ),
        calibrated_balance=(
            "share of the subset from the bin",
            "Does each group hold as many places from every score bin?",
        ),
    )
    | _leaf(
        _DEPENDENT,
        ("scores",),
        {"concern": "presence", "score_use": "average"},
        relevance_parity=(
            "places per point of mean score",
            "Is each group's number of places in proportion to its mean score?",
        ),
    )
    | _leaf(
        ("score-based", "WYSIWYG"),
        ("scores",),
        {"concern": "scores"},
        score_parity=("mean score in the subset", "Do the selected of each group have the same mean score?"),
        score_balance=("share of the subset's score", "Does each group hold as much of the subset's score?"),
    )
)


def walk(answers: Mapping[str, Answer | None]) -> str | list[str]:
    """The next question to ask, or the measures that the answers lead to."""
    given = {name: answer for name, answer in answers.items() if answer is not None}
    for name, answer in given.items():
        if answer not in list(QUESTIONS[name].choices):
            raise InputError(f"{name} is {answer!r}, but must be one of {listing(QUESTIONS[name].choices)}")
    if "has_scores" not in given:
        return "has_scores"
    candidates = [info for info in MEASURES.values() if given["has_scores"] or "scores" not in info.needs]
    for name in QUESTIONS:
        open_answers = {info.answers[name] for info in candidates if name in info.answers}
        if name in given:
            candidates = [info for info in candidates if info.answers.get(name, given[name]) == given[name]]
            if not candidates:
                raise InputError(f"{name}={given[name]!r} needs scores, but has_scores is False")
        elif len(open_answers) > 1:
            return name
    return [info.name for info in candidates]


def recommend(
    *,
    has_scores: bool | None = None,
    concern: Literal["presence", "scores"] | None = None,
    score_use: Literal["none", "qualification", "bins", "average"] | None = None,
    conditioned: bool | None = None,
    goal: Literal["proportional", "equal"] | None = None,
) -> list[str]:
    """The measures that the Fair Subset Chart gives for these answers.

    Raises an InputError that names the next answer it needs, if one is lacking.
    """
    found = walk({"has_scores": has_scores, "concern": concern, "score_use": score_use, "conditioned": conditioned})
    if isinstance(found, str):
        question = QUESTIONS[found]
        choices = " or ".join(f"{answer!r} ({meaning})" for answer, meaning in question.choices.items())
        raise InputError(f"the chart still needs {found}=. {question.text} Answer {choices}")
    if goal not in (None, "proportional", "equal"):
        raise InputError(f"goal is {goal!r}, but must be 'proportional' or 'equal'")
    return [name for name in found if goal in (None, MEASURES[name].goal)]


def draw() -> str:
    """The chart as indented text."""

    def branch(answers: dict[str, Answer], indent: str) -> list[str]:
        found = walk(answers)
        if isinstance(found, list):
            info = MEASURES[found[0]]
            return [f"{indent}=> {' | '.join(found)}  ({info.flavor}; {info.worldview})"]
        lines = [indent + QUESTIONS[found].text]
        for answer, meaning in QUESTIONS[found].choices.items():
            lines += [f"{indent}- {meaning}", *branch({**answers, found: answer}, indent + "    ")]
        return lines

    return "\n".join(branch({}, ""))
