"""Runs the examples in a page of the docs: `pycon` blocks as doctests, `console` blocks in a shell."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

ROOT = Path(__file__).parent.parent
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_examples(page, folder):
    """Runs them in `folder`, beside a copy of the examples, and returns how many there were."""
    shutil.copytree(ROOT / "examples", Path(folder) / "examples")
    blocks = re.findall(r"^```(pycon|console)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    session = doctest.DocTestParser().get_doctest(
        "\n".join(text for kind, text in blocks if kind == "pycon"), {}, page.name, None, 0
    )
    with chdir(folder):
        assert not doctest.DocTestRunner(optionflags=FLAGS).run(session).failed
    commands = re.findall(
        r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", "".join(text for kind, text in blocks if kind == "console"), re.M
    )
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, expected in commands:
        done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert doctest.OutputChecker().check_output(expected, done.stdout, FLAGS), done.stdout
    return len(session.examples) + len(commands)
