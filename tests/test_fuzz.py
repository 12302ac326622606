"""Our own readers, on damaged input: each gives an answer or an InputError.

Set FINS_EXAMPLES to a large number to search for longer, with new seeds.
"""

import csv
import io
import json
from contextlib import suppress

import fins_rs as fins
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from fins_rs._streams.storage import _checksum
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

SAMPLE = (ROOT / "tests" / "samples" / "tally-v1.json").read_text()
ATOMS = st.sampled_from(
    [None, True, -1, 0, 1, 2**31, 2**63, 2**64, 0.5, 1e308, "", "x", "parity", [], {}, [[]], [0], {"date": 1}]
)


def places(value, path=()):
    yield path
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield from places(value[key], (*path, key))


@given(
    st.lists(
        st.tuples(st.sampled_from(list(places(json.loads(SAMPLE)))[1:]), ATOMS, st.booleans()), min_size=1, max_size=2
    )
)
def test_stored_tallies(changes):
    stored = json.loads(SAMPLE)
    for (*path, last), value, delete in changes:
        with suppress(LookupError, TypeError):
            parent = stored
            for key in path:
                parent = parent[key]
            if delete:
                del parent[last]
            else:
                parent[last] = json.loads(json.dumps(value))
    stored = json.loads(json.dumps(stored))
    stored.pop("sha256", None)
    with suppress(fins.InputError):
        # With a matching checksum, the damage gets as far as the content's own checks.
        tally = fins.Tally.from_json(json.dumps(stored | {"sha256": _checksum(stored)}))
        report = (fins.Tally.from_json(tally.to_json()) + tally).report()
        assert str(report) and json.dumps(report.to_dict(), allow_nan=False)
        assert all(0 <= measure.value <= 1 for measure in report.values() if not measure.reason)


PIECES = [
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r\n",
    b"\r",
    b'"',
    b'""',
    b" ",
    b"1",
    b"0",
    b".",
    b"a",
    b"\xff",
    b"\0",
    b"\xc3\xa9",
    b"g,y,s\n",
]


@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from(PIECES), st.integers(0, 2)), max_size=4), st.booleans())
def test_delimited_files(cli, tmp_path, edits, drop):
    content = b'g,y,s\na,1,2.5\n"b",0,3\na,0,"4"\nb,1,5\n'
    for place, piece, removed in edits:
        content = content[:place] + piece + content[place + removed :]
    (tmp_path / "file").write_bytes(content)
    status, out, err = cli(
        "audit",
        tmp_path / "file",
        "--group=g",
        "--selected=y",
        "--scores=s",
        "--format=json",
        *["--drop-incomplete"] * drop,
    )
    assert status == 0 or (status == 2 and err.count("\n") == 1)
    if status == 0 and content.startswith(b"g,y,s\n") and b"\0" not in content:
        # No row may vanish uncounted.
        rows = csv.reader(io.StringIO(content.decode("latin-1"), newline=None), skipinitialspace=True)
        counts = json.loads(out)["input"]
        assert (
            counts["rows"] + counts["dropped"] + counts["repeated_headers"]
            == sum(bool("".join(row).strip()) for row in rows) - 1
        )


def saved(kind):
    frame, buffer = pl.DataFrame({"g": ["a", "b", None], "y": [1, 0, 1], "s": [1.5, 2, 3]}), io.BytesIO()
    frame.write_excel(buffer) if kind == "xlsx" else frame.write_parquet(buffer, compression="uncompressed")
    return buffer.getvalue()


@given(st.sampled_from([saved("xlsx"), saved("parquet")]), st.floats(0, 0.999), st.integers(0, 255), st.booleans())
def test_damaged_workbooks_and_parquet(cli, tmp_path, content, place, byte, cut):
    at = int(place * len(content))
    (tmp_path / "file").write_bytes(content[:at] + bytes([byte]) + (b"" if cut else content[at + 1 :]))
    status, _, err = cli("audit", tmp_path / "file", "--group=g", "--selected=y", "--scores=s", "--format=json")
    assert status == 0 or (status == 2 and err.startswith("fins: error:"))


WORDS = st.lists(st.sampled_from([0, 0, 1, 2, 5, 13, 40, -1, 2**31 - 1]), min_size=16, max_size=16)


@given(
    st.sampled_from(["offsets", "views", "keys", "lists"]),
    WORDS,
    st.binary(min_size=40, max_size=40),
    st.integers(0, 15),
)
def test_corrupt_arrow_arrays(kind, words, data, valid):
    # Arrow checks the buffers as an array is made, so they are damaged afterwards.
    numbers, buffer = np.zeros(16, np.int32), pa.py_buffer(data)
    buffers = [pa.py_buffer(bytes([valid])), pa.py_buffer(numbers)]
    array = {
        "offsets": lambda: pa.Array.from_buffers(pa.string(), 4, [*buffers, buffer]),
        "views": lambda: pa.Array.from_buffers(pa.string_view(), 4, [*buffers, buffer]),
        "keys": lambda: pa.DictionaryArray.from_buffers(
            pa.dictionary(pa.int32(), pa.string()), 4, buffers, pa.array(["a", None])
        ),
        "lists": lambda: pa.Array.from_buffers(pa.list_(pa.int64()), 4, buffers, children=[pa.array([0, 1])]),
    }[kind]()
    numbers[:] = words
    if kind == "offsets":
        # The C interface has no buffer sizes: the last offset is taken on trust as the data's.
        numbers[4] = 40
    with suppress(fins.InputError):
        if kind == "lists":
            assert len(fins.Pool([0, 1]).audit_many(indices=array)) == 4
        else:
            report = fins.audit(array, [1, 0, 1, 0])
            assert sum(count for _, count in report["parity"].counts.values()) + report.unlabelled == 4
            assert kind == "keys" or len(fins.Pool([0] * 4, ids=array)) == 4


def test_an_arrow_capsule_cannot_be_used_twice():
    class Once:
        capsule = pa.chunked_array([[1, 2]]).__arrow_c_stream__()

        def __arrow_c_stream__(self):
            return self.capsule

    assert fins.audit(Once(), [1, 0]).groups == [1, 2]
    with pytest.raises(fins.InputError, match="already consumed"):
        fins.audit(Once(), [1, 0])
