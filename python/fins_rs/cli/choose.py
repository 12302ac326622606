"""Walks the Fair Subset Chart in a terminal."""

import sys
from argparse import Namespace

from .._chart import MEASURES, QUESTIONS, WORLDVIEWS, Answer, Question, walk
from .._errors import InputError

_OPTIONS = {
    "scores": "--scores COLUMN",
    "threshold": "--threshold MARK",
    "bins": "--bins 5",
    "condition": "--condition COLUMN --condition-value VALUE",
}


def run(_: Namespace) -> int:
    answers: dict[str, Answer] = {}
    while isinstance(found := walk(answers), str):
        answers[found] = _ask(QUESTIONS[found])
    first = MEASURES[found[0]]
    print(f"\nThese measures apply. They are {first.flavor}, and take the {first.worldview} view")
    print(f"({WORLDVIEWS[first.worldview]}).\n")
    for name in found:
        print(f"  {name} ({MEASURES[name].goal} goal): {MEASURES[name].question}")
    options = " ".join(["--selected COLUMN", *(_OPTIONS[need] for need in first.needs), "--measures", ",".join(found)])
    print(f"\nFill in the capitals and run:\n\n  fins audit FILE --group COLUMN {options}")
    return 0


def _ask(question: Question) -> Answer:
    print(f"\n{question.text}")
    accepted: dict[str, Answer] = {}
    for number, (answer, meaning) in enumerate(question.choices.items(), 1):
        print(f"  {number}. {meaning}")
        accepted |= dict.fromkeys([str(number), str(answer).lower(), meaning], answer)
        accepted |= {meaning[0]: answer} if meaning in ("yes", "no") else {}
    while True:
        print(f"Answer 1 to {len(question.choices)}: ", end="", flush=True)
        if not (reply := sys.stdin.readline()):
            raise InputError(f"the input ended before this was answered: {question.text}")
        if reply.strip().lower() in accepted:
            return accepted[reply.strip().lower()]
