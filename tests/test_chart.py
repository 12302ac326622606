"""The Fair Subset Chart."""

import io
import shlex

import fins_rs as fins
import pytest
from fins_rs._chart import draw
from support import ROOT

PRESENCE = {"has_scores": True, "concern": "presence"}


@pytest.mark.parametrize(
    ("answers", "stem", "worldview"),
    [
        ({"has_scores": False, "conditioned": False}, "", "WAE"),
        ({"has_scores": False, "conditioned": True}, "conditioned_", "WAE"),
        (PRESENCE | {"score_use": "none", "conditioned": True}, "conditioned_", "WAE"),
        (PRESENCE | {"score_use": "qualification"}, "qualified_", "WYSIWYG"),
        (PRESENCE | {"score_use": "bins"}, "calibrated_", "WYSIWYG"),
        ({"has_scores": True, "concern": "scores"}, "score_", "WYSIWYG"),
    ],
)
def test_leaves(answers, stem, worldview):
    assert fins.recommend(**answers) == [f"{stem}parity", f"{stem}balance"]
    assert fins.recommend(**answers, goal="equal") == [f"{stem}balance"]
    info = fins.MEASURES[f"{stem}parity"]
    assert (info.worldview, info.goal) == (worldview, "proportional")


def test_the_average_has_one_measure():
    assert fins.recommend(**PRESENCE, score_use="average") == ["relevance_parity"]


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({}, "needs has_scores="),
        ({"has_scores": True}, "needs concern="),
        (PRESENCE, "needs score_use=.*'qualification'"),
        ({"has_scores": False}, "needs conditioned="),
        ({"has_scores": False, "concern": "scores"}, "needs scores"),
        (PRESENCE | {"score_use": "rank"}, "must be one of 'none'"),
    ],
)
def test_it_says_what_it_lacks(answers, message):
    with pytest.raises(fins.InputError, match=message):
        fins.recommend(**answers)


def test_the_core_the_table_and_the_docs_agree():
    assert list(fins.MEASURES) == fins._core.MEASURE_NAMES
    assert draw() in (ROOT / "docs" / "measures.md").read_text("utf-8")


def test_choose_ends_with_a_command_that_runs(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("sys.stdin", io.StringIO("Y\n9\npresence\n2\n"))
    status, out, _ = cli("choose")
    assert status == 0
    (tmp_path / "a.csv").write_text("COLUMN\n0\n1\n")
    command = out.splitlines()[-1].replace("MARK", "0")
    status, out, _ = cli(*(tmp_path / "a.csv" if word == "FILE" else word for word in shlex.split(command)[1:]))
    assert status == 0 and "qualified_balance" in out
    assert cli("choose")[0] == 2
