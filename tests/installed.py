"""Checks an installed copy: `core` where no extra is installed, `readme` where all are."""

import subprocess
import sys
from importlib.resources import files
from tempfile import TemporaryDirectory

import fins_rs as fins
from documents import ROOT, run_examples


def core():
    report = fins.audit(["a", "a", "b", "b"], [1, 1, 1, 0], scores=[4, 3, 2, 1], bins=2)
    assert report["parity"].value == 0.5 and "parity" in str(report) and report.chance().p_value > 0.05
    assert all(files("fins_rs").joinpath(name).is_file() for name in ("py.typed", "_core.pyi", "_present/page.css"))
    for extra, call in [
        ("plot", report.plot),
        ("plot", report.to_html),
        ("stats", lambda: fins.adverse_impact([0, 1], [1, 0])),
    ]:
        try:
            call()
        except ModuleNotFoundError as error:
            assert f'pip install "fins_rs[{extra}]"' in str(error)
        else:
            raise AssertionError(f"{extra} is installed")
    done = subprocess.run(["fins", "audit", "-", "--group=g", "--selected=y"], input="", capture_output=True, text=True)
    assert done.returncode == 2 and 'pip install "fins_rs[cli]"' in done.stderr


def readme():
    with TemporaryDirectory() as folder:
        assert run_examples(ROOT / "README.md", folder)


if __name__ == "__main__":
    assert "site-packages" in fins.__file__
    {"core": core, "readme": readme}[sys.argv[1]]()
