"""Generated audits, and other helpers that several test files use."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

ROOT = Path(__file__).parent.parent
EDGES = [-4, 0, 2.5, 5, 10]


@st.composite
def pools(draw, labels=("a", "b", "c", "d", None), most=30):
    """`audit`'s arguments for a small pool. Scores are quarters, so that their sums are exact."""
    size = draw(st.integers(1, most))

    def column(values):
        return draw(st.lists(values, min_size=size, max_size=size))

    lowest = draw(st.sampled_from([-16, 0, 1, 36]))
    return {
        "groups": column(st.sampled_from(labels)),
        "selected": column(st.booleans()),
        "scores": column(st.integers(lowest, 40).map(lambda quarters: quarters / 4)),
        "threshold": draw(st.sampled_from([-9, 0, 2.5, 6, 10, 11])),
        "bins": draw(st.sampled_from([EDGES, [-np.inf, 3, np.inf], [-4, 10], list(range(-4, 16))])),
        "condition": column(st.booleans()),
        "missing": draw(st.sampled_from(["exclude", "group"])),
    }


def large_pool(rows, groups=8, seed=0):
    rng = np.random.default_rng(seed)
    return {
        "groups": (groups * rng.random(rows) ** 2).astype(np.int64),
        "selected": rng.random(rows) < 0.3,
        "scores": rng.uniform(0, 10, rows),
        "threshold": 6,
        "bins": EDGES,
        "condition": rng.random(rows) < 0.5,
    }


def without(arguments, *names):
    return {name: value for name, value in arguments.items() if name not in names}


def rows_of(arguments, rows):
    """The arguments with only some rows of each column."""
    columns = "groups", "selected", "scores", "condition"
    return {name: [value[row] for row in rows] if name in columns else value for name, value in arguments.items()}


def findings(report):
    """Everything in a report but how it was asked for."""
    found = without(report.to_dict(), "settings", "attributes")
    return found | {"marginals": [without(one, "settings", "attributes") for one in found["marginals"].values()]}


def run_python(code, **environment):
    """Runs code in a new interpreter, which must succeed, and returns what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def unavailable(what):
    """Skips a test that needs a program, except in CI, which must have them all."""
    if os.environ.get("FINS_REQUIRE_ALL"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")
