"""The commands, their output and their exit status."""

import csv
import io
import json
import os
import subprocess
import sys

import fins_rs as fins
import numpy as np
import polars as pl
import pytest
from support import ROOT, without

BERKELEY = [
    ROOT / "examples" / "berkeley.csv",
    "--group",
    "sex",
    "--counts",
    "applied",
    "--selected-counts",
    "admitted",
]


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "race": rng.choice(["a", "b", "c"], 300),
            "sex": rng.choice(["F", "M", "Declined"], 300),
            "job": rng.choice(["x", "y"], 300),
            "hired": rng.integers(0, 2, 300),
            "score": rng.integers(0, 50, 300) / 4,
        }
    )


@pytest.fixture(params=["csv", "parquet", "xlsx"])
def file(request, people, tmp_path, monkeypatch):
    # Small blocks, so that the file comes in many.
    monkeypatch.setattr("fins_rs.cli.files.delimited.BLOCK_BYTES", 500)
    monkeypatch.setattr("fins_rs.cli.files.parquet.BLOCK_ROWS", 40)
    path = tmp_path / f"people.{request.param}"
    getattr(people, f"write_{request.param.replace('xlsx', 'excel')}")(path)
    return path


def result(cli, *words):
    status, out, err = cli(*words, "--format", "json")
    assert status == 0, err
    return without(json.loads(out), "input")


def options(arguments):
    text = {name: ",".join(map(str, value)) if isinstance(value, list) else value for name, value in arguments.items()}
    return [f"--{name.replace('_', '-')}={value}" for name, value in text.items()]


@pytest.mark.parametrize(
    "arguments",
    [
        {"selected": "hired", "scores": "score", "threshold": 6, "bins": 4, "condition": "job", "condition_value": "x"},
        {"selected": "job", "selected_value": "y", "missing": "group", "measures": ["balance"]},
        {"scores": "score", "top_k": 17, "bins": [0, 5, 20]},
        {"scores": "score", "top_k": 17, "ties": "exclude"},
        {"scores": "score", "top_k": 0},
        {"scores": "score", "top_k": 999},
    ],
)
def test_audit_prints_the_librarys_dict(cli, file, people, arguments):
    found = result(cli, "audit", file, "--group", "race", "--group", "sex", *options(arguments))
    assert found == fins.audit(["race", "sex"], data=people, **arguments).to_dict()


def test_parts_within_where_and_indices(cli, file, people):
    common = "audit", file, "--group", "race"
    assert (
        result(cli, *common, "--parts", "job", "--by-group")
        == fins.audit_parts("race", "job", data=people, by_group=True).to_dict()
    )
    expected = fins.audit_within(
        "race", by="job", top_k=9, scores="score", data=people.filter(pl.col("sex") != "Declined")
    )
    assert result(cli, *common, "--within=job", "--top-k=9", "--scores=score", "--where=SEX=f,M") == expected.to_dict()
    assert (
        result(cli, *common, "--indices=0,299")["measures"]
        == fins.audit("race", indices=[0, 299], data=people).to_dict()["measures"]
    )


def test_impact_ll144_and_individual(cli, file, people):
    found = result(cli, "impact", file, "--group=race", "--selected=hired", "--reference=B", "--strata=job")
    assert found == fins.adverse_impact("race", "hired", data=people, reference="b", strata="job").to_dict()
    found = result(cli, "ll144", file, "--sex=sex", "--race=race", "--scores=score", "--unknown=declined")
    assert found == fins.ll144(people, sex="sex", race="race", scores="score", unknown="Declined").to_dict()
    found = result(cli, "individual", file, "--outcomes=hired", "--features=score", "--weights=0.5")
    assert found == fins.lipschitz_audit("hired", features="score", weights=[0.5], data=people).to_dict()


@pytest.mark.parametrize("form", ["table", "csv", "html"])
@pytest.mark.parametrize(
    "words",
    [
        "audit --group race --group sex --selected hired",
        "audit --group race --within job --selected hired",
        "impact --group race --selected hired --strata job",
        "ll144 --sex sex --race race --selected hired",
        "individual --outcomes hired --features score --id race",
    ],
)
def test_every_command_in_every_format(cli, people, tmp_path, words, form):
    people.write_csv(tmp_path / "a.csv")
    status, out, _ = cli(*words.split(), tmp_path / "a.csv", "--format", form)
    assert status == 0 and len(out.splitlines()) > 2
    assert ("lottery" in out) is (words.startswith("audit") and form != "csv")
    assert cli(words.split()[0], "--help")[1].count("examples:") == 1


def test_saved_tallies_merge(cli, people, tmp_path):
    arguments = ["--group=race", "--selected=hired", "--scores=score", "--bins=0,5,20"]
    for name, part in (
        ("a", people[:2]),
        ("b", people[2:]),
        ("c", people.with_columns(pl.col("race").str.to_uppercase())),
    ):
        part.write_csv(tmp_path / f"{name}.csv")
        assert cli("audit", tmp_path / f"{name}.csv", *arguments, "--save-tally", tmp_path / f"{name}.json")[0] == 0
    a, b, c = (tmp_path / f"{name}.json" for name in "abc")
    assert (
        result(cli, "merge", a, b)
        == fins.audit("race", "hired", data=people, scores="score", bins=[0, 5, 20]).to_dict()
    )
    for others, message in [
        ([a], "twice"),
        ([c], "spelt both"),
        ([tmp_path / "a.csv"], "a.csv: the stored tally is damaged"),
    ]:
        status, _, err = cli("merge", a, *others)
        assert status == 2 and message in err


def test_fail_below(cli):
    assert cli("audit", *BERKELEY, "--measures=parity", "--fail-below=0.68")[0] == 0
    status, out, err = cli("audit", *BERKELEY, "--measures=parity", "--fail-below=0.8")
    assert status == 1 and "0.682" in out and "parity by sex is 0.682" in err
    assert cli("audit", *BERKELEY, "--where=sex=men", "--fail-below=0")[0] == 1
    assert cli("audit", *BERKELEY, "--measures=parity", "--within=department", "--fail-below=0.68")[0] == 0
    assert cli("impact", *BERKELEY, "--fail-below=0.8")[0] == 1


def test_output_is_whole_and_never_the_input(cli, tmp_path, monkeypatch):
    source, link, target = tmp_path / "a.csv", tmp_path / "link.csv", tmp_path / "out.json"
    source.write_text("g,y\na,1\nb,0\n")
    os.link(source, link)
    words = "audit", source, "--group=g", "--selected=y", "--output"
    assert [cli(*words, path)[0] for path in (source, link, tmp_path, tmp_path / "no" / "a", target)] == [2, 2, 2, 2, 0]
    written = target.read_text()
    assert json.loads(written)["measures"]["parity"]["value"] == 0 and source.read_text() == "g,y\na,1\nb,0\n"

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    assert cli(*words, target, "--format=table") == (
        2,
        "",
        f"fins: error: cannot write {target}: No space left on device\n",
    )
    assert target.read_text() == written and len(list(tmp_path.iterdir())) == 3


def test_labels_stay_text(cli, tmp_path):
    (tmp_path / "a.csv").write_text("=g,y\n=1+1,1\n@x,0\n-1,1\n-2+3,1\n\x1b[31m,1\n")
    words = "audit", tmp_path / "a.csv", "--group", "=g", "--selected=y", "--measures=parity"
    rows = list(csv.reader(io.StringIO(cli(*words, "--format=csv")[1])))
    assert [row[2] for row in rows] == ["'=g", "\\x1b[31m", "-1", "'-2+3", "'=1+1", "'@x"]
    assert "\x1b" not in cli(*words)[1] + cli(*words, "--where==g=z")[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "give one of --selected, --indices, --top-k or --selected-counts"),
        ("--top-k 3", "--top-k needs --scores"),
        ("--selected hired --top-k 3 --scores score", "exactly one"),
        ("--selected hired --parts job", "did you mean --within"),
        ("--selected hired --measures fair", "no measure 'fair'"),
        ("--selected hired --scores score --bins 1000000000", "limit"),
        ("--selected hired --scores score --bins 5,6", "outside the bins"),
        ("--selected job", "name the value that counts with --selected-value"),
        ("--selected job --selected-value z", "'z' occurs nowhere in column 'job', which holds 'x', 'y'"),
        ("--selected hired --where job=z", "--where: 'z' occurs nowhere"),
        ("--selected hired --where job", "must look like"),
        ("--selected hire", "no column named 'hire'; the header seems to be 'race', 'sex'"),
        ("--selected hired --counts score", "whole number"),
        ("--indices 300", "positions run from 0 to 299"),
        ("--selected hired --fail-below 80", "from 0 to 1"),
    ],
)
def test_bad_input_gets_one_message(cli, file, words, message):
    status, out, err = cli("audit", file, "--group=race", *words.split())
    assert (status, out) == (2, "") and message in err.splitlines()[-1]


def test_standard_input_in_a_real_process(people):
    for write in (people.write_csv, people.write_parquet):
        write(buffer := io.BytesIO())
        command = [sys.executable, "-m", "fins_rs", "audit", "-", "--group=race", "--selected=hired", "--format=json"]
        done = subprocess.run(command, input=buffer.getvalue(), capture_output=True, check=True)
        assert json.loads(done.stdout)["measures"]["parity"]["value"] == fins.parity("race", "hired", data=people).value
