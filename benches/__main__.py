"""Runs benchmark suites: python -m benches [--only REGEX] [SUITE ...]"""

import argparse
import re
from importlib import import_module

from . import harness

SUITES = ["headline", "packages", "memory", "grid", "libraries", "scale"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benches", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", default=SUITES[:3], help=f"of {', '.join(SUITES)}; default: the first three"
    )
    parser.add_argument("--only", default="", help="a pattern that a case's name must contain")
    parser.add_argument("--seconds", type=float, default=0.3, help="time spent on each contender")
    arguments = parser.parse_args()

    timings = []
    for suite in arguments.suites:
        module = import_module(f"benches.{suite}")
        print(f"\n== {suite}: {module.__doc__}", flush=True)
        if hasattr(module, "cases"):
            timings += harness.run(
                (case for case in module.cases() if re.search(arguments.only, case.name)), arguments.seconds
            )
        else:
            module.main()

    misses = sorted((timing for timing in timings if timing.ratio < timing.goal), key=lambda t: t.ratio / t.goal)
    if timings:
        print(f"\n{len(timings) - len(misses)} of {len(timings)} goals met", *misses, sep="\n")


if __name__ == "__main__":
    main()
