"""Files as people save them."""

import json

import pytest
import xlsxwriter

CLEAN = "id,group,hired,score\n1,Métis,1,1234.5\n2,Métis,0,2\n3,NA,1,0.25\n4,NA,1,7\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = {"Métis": (1234.5, 1), "NA": (7.25, 2)}


@pytest.fixture(params=[16 << 20, 8])
def read(request, cli, tmp_path, monkeypatch):
    """Audits some content, whole or a line at a time. Gives each group's selected total and count, or the error."""
    monkeypatch.setattr("fins_rs.cli.files.delimited.BLOCK_BYTES", request.param)

    def audit(content, *words):
        path = tmp_path / "file"
        if callable(content):
            with xlsxwriter.Workbook(path) as book:
                content(book)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        status, out, err = cli(
            "audit", path, "--group=group", "--selected=hired", "--scores=score", "--format=json", *words
        )
        if status:
            assert (status, err.count("\n")) == (2, 1)
            return err
        audit.report = json.loads(out)
        return {
            g["group"]: (g["numerator"], g["denominator"]) for g in audit.report["measures"]["score_parity"]["by_group"]
        }

    return audit


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "European thousands": SEMICOLONS.replace("1234", "1.234"),
    "French thousands": SEMICOLONS.replace("1234", "1\u202f234"),
    "quoted decimal commas": CLEAN.replace("1234.5", '"1234,5"').replace("0.25", '"0,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "cp1252")},
    "a late accent": (CLEAN.replace("score\n", "score\n" + "\n" * 300)).encode("cp1252"),
    "a decomposed accent": CLEAN.replace("é", "e\u0301", 1),
    "titles": 'sep=,\nHiring, 2026\n"group" report\n\n,,,\n' + CLEAN,
    "empty rows": CLEAN.replace("\n3", "\n\n,,,\n  \n3") + "\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",NA", ', "NA"'),
    "header case": CLEAN.replace("group,hired", "GROUP,Hired"),
    "label case": CLEAN.replace("4,NA", "4,na "),
    "words for flags": CLEAN.replace("s,1,", "s,YES,").replace(",0,", ",False,").replace("A,1,7", "A, true,7"),
    "flags spelt two ways": CLEAN.replace("s,1,", "s,true,").replace(",0,", ",FALSE,"),
    "separators after rows": CLEAN.replace("\n", ",\n").replace("score,", "score"),
    "a separator after the header": CLEAN.replace("score", "score,"),
    "line breaks and quotes in a field": CLEAN.replace("\n2,", '\n"two\n,""lines""",').replace("\n3,", "\n5'3\","),
    "a repeated header": CLEAN.replace("\n3", "\nid,group,hired,score\n3"),
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_result(read, form):
    assert read(SAME[form]) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("3,NA,1,0.25", "3,NA,1"), "line 4 has 3 fields, but the header has 4"),
        (CLEAN.replace("0.25", "0,25"), "line 4 has 5 fields"),
        ("title\n\n" + CLEAN.replace("\n2,", '\n"a\nb",').replace("0.25", ""), "line 7, column 'score' is blank"),
        (CLEAN.replace("0.25", "n/a"), "line 4, column 'score' holds 'n/a'"),
        (CLEAN.replace("0.25", "NaN"), "line 4, column 'score' holds 'NaN'"),
        (CLEAN.replace("0.25", "25%"), "line 4, column 'score' holds '25%'"),
        (CLEAN.replace("0.25", "1e999"), "line 4, column 'score' holds '1e999'"),
        (CLEAN.replace("NA,1,0", "NA,2,0"), "line 4, column 'hired' holds '2'"),
        (CLEAN.replace("NA,1,0", "NA,,0"), "line 4, column 'hired' is blank"),
    ],
)
def test_an_incomplete_row_is_named_or_dropped_and_counted(read, content, message):
    assert message in read(content)
    assert read(content, "--drop-incomplete") == EXPECTED | {"NA": (7, 1)}
    assert read.report["input"]["dropped"] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("group;hired;score\na;1;1.234\nb;1;7\n", "line 2, column 'score' holds '1.234', where the mark could be"),
        ('group,hired,score\na,1,7\nb,1,"1,234"\n', "line 3, column 'score' holds '1,234', where the mark could be"),
        ("group;hired;score\na;1;1.5\nb;1;2,5\n", "line 3, column 'score' holds '2,5', but other numbers"),
        (CLEAN.replace("\n3,", '\n"3,'), "line 4 has a quote"),
        (CLEAN + "5,Total,1,9\n", "line 6, column 'group' holds 'Total'"),
        (CLEAN.replace("id", "score"), "columns 1 and 4 are both named 'score'"),
        ("", "the file is empty"),
        ("group,hired,score\n", "no rows"),
        (b"PAR1 cut short", "cannot read the Parquet file"),
        (b"PK\x03\x04 cut short", "cannot read the workbook"),
        (b"\x1f\x8b\x08", "compressed"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused(read, content, message):
    assert message in read(content, "--drop-incomplete")


def test_options_settle_what_is_ambiguous(read):
    content = "group;hired;score\na;1;1.234\nA;1;7\n"
    assert read(content, "--decimal=.", "--case=keep") == {"A": (7, 1), "a": (1.234, 1)}
    assert list(read(content, "--decimal=,").values()) == [(1241, 2)]
    assert "Merged by letter case" in read.report["input"]["notes"][0]
    assert read("group,hired,score\nЖ,1,2\n".encode("cp1251"), "--encoding=cp1251") == {"Ж": (2, 1)}


def test_parts_that_differ_only_in_case_are_refused(cli, tmp_path):
    (tmp_path / "a.csv").write_text("g,key\na,xY\nb,Xy\n")
    assert "--case merge" in cli("audit", tmp_path / "a.csv", "--group=g", "--parts=key")[2]


def test_labels_stay_as_written(read):
    labels = ["0001"] * 1500 + ["F", "NA", "null", "1.0", "", "0047-A"]
    rows = [["group", "hired", "score"], *([label, 1, 1] for label in labels)]
    for content in ("\n".join(",".join(map(str, row)) for row in rows[:1] + rows[-9:]), sheet(rows)):
        assert list(read(content)) == ["0001", "0047-A", "1.0", "F", "NA", "null"]
        assert read.report["unlabelled"] == 1


ROWS = [["Group", "hired", "score"], ["Métis", True, 1234.5], ["Métis", "no", 2], [], ["NA ", 1, "0,25"], ["NA", 1, 7]]


def sheet(rows, top=0, left=0):
    def fill(book):
        cells = book.add_worksheet()
        for number, row in enumerate(rows, top):
            cells.write_row(number, left, row)
        return cells

    return fill


def test_workbooks(read):
    assert read(sheet([["Report"], [], *ROWS], 3, 2)) == EXPECTED
    assert read(lambda book: (sheet([["Notes"]])(book), book.add_worksheet(), sheet(ROWS)(book))) == EXPECTED
    assert (
        read(
            lambda book: sheet([ROWS[0], [None, 1, 1234.5], [None, 0, 2], *ROWS[4:]])(book).merge_range(
                "A2:A3", "Métis"
            )
        )
        == EXPECTED
    )
    assert read(sheet([ROWS[0], [7, 1, 1e-12], [7.5, 1, 1.234]])) == {"7": (1e-12, 1), "7.5": (1.234, 1)}
    assert "row 9, column 'score' holds 'late'" in read(sheet([*ROWS, ["NA", 1, "late"]], 2))

    def twice(book):
        sheet(ROWS[:2])(book), sheet(ROWS)(book)

    assert "choose one with --sheet" in read(twice) and read(twice, "--sheet=sheet2") == EXPECTED
