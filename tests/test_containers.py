"""Every container and label type gives the same answer."""

import datetime as dt
import enum
import itertools
import re
from collections import Counter
from decimal import Decimal
from zoneinfo import ZoneInfo

import fins_rs as fins
import numpy as np
import oracle
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from support import findings, large_pool, pools, run_python, without


def chunked(values, **options):
    halves = values[: len(values) // 2], [], values[len(values) // 2 :]
    kind = options.get("type") or pa.array(values).type
    return pa.chunked_array([pa.array(half, kind) for half in halves], kind)


def masked(values):
    known = [value for value in values if value is not None] or [0]
    return np.ma.array([known[0] if v is None else v for v in values], mask=[v is None for v in values])


def unaligned(array):
    if array.dtype == object:
        return array
    copy = np.frombuffer(bytearray(array.nbytes + 1), array.dtype, offset=1)
    copy[:] = array
    return copy


CONTAINERS = {
    "tuple": tuple,
    "objects": lambda values: np.array(values, object),
    "masked": masked,
    "reversed": lambda values: masked(values[::-1])[::-1],
    "big-endian": lambda values: (array := masked(values)).astype(array.dtype.newbyteorder(">")),
    "unaligned": lambda values: np.ma.array(unaligned(masked(values).data), mask=masked(values).mask),
    "NumPy scalars": lambda values: [None if v is None else np.array([v])[0] for v in values],
    "pandas": pd.Series,
    "pandas nullable": lambda values: pd.Series(values).convert_dtypes(),
    "pandas Arrow": lambda values: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values))),
    "pandas categorical": lambda values: pd.Series(values, dtype="category"),
    "Polars": pl.Series,
    "Polars sliced": lambda values: pl.Series(values * 2)[len(values) :],
    "Arrow": pa.array,
    "Arrow sliced": lambda values: pa.array(values[:3] + values)[len(values[:3]) :],
    "Arrow chunked": chunked,
    "Arrow dictionaries": lambda values: pa.chunked_array(
        [c.dictionary_encode("encode") for c in chunked(values).chunks]
    ),
}
LABELS = {
    "text": ["", "a", "naïve " * 3, "long " * 20],
    "integers": [-3, 0, 70, 2**40],
    "floats": [-1.5, 0.0, 0.25, 1e300],
    "booleans": [False, True, True, False],
    "dates": [dt.date(1960, 1, 1), dt.date(1970, 1, 1), dt.date(2020, 2, 29), dt.date(2030, 1, 1)],
}


@pytest.mark.parametrize("container", CONTAINERS)
@settings(max_examples=20)
@given(pools(labels=[0, 1, 2, 3, None]))
def test_containers_match_the_oracle(container, pool):
    columns = {name: CONTAINERS[container](pool[name]) for name in ("selected", "scores", "condition")}
    for labels in LABELS.values():
        groups = [None if index is None else labels[index] for index in pool["groups"]]
        report = fins.audit(**pool | columns | {"groups": CONTAINERS[container](groups)})
        oracle.check(report, oracle.audit(**pool | {"groups": groups}))


class Level(enum.Enum):
    LOW = "z"
    HIGH = "a"


PARIS = ZoneInfo("Europe/Paris")
TIMES = [dt.datetime(2020, 1, 1, 9), dt.datetime(2021, 6, 1, 9, 0, 0, 5)]
ZONED = [time.replace(tzinfo=PARIS) for time in TIMES]
NANOS = np.array(["2020-01-01T00:00:00.000000001", "2020-01-01T00:00:00.000000002"], "M8[ns]")


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        *((np.array([np.iinfo(t).max, np.iinfo(t).min], t), [np.iinfo(t).min, np.iinfo(t).max]) for t in "bBhHiIqQ"),
        ([2**80, -1], [-1, 2**80]),
        ([2.5, 1], [1, 2.5]),
        (np.float16([1.5, 0.5]), [0.5, 1.5]),
        (np.array([b"b", b"aa"]), [b"aa", b"b"]),
        (np.array(["é", "z"], np.dtypes.StringDType()), ["z", "é"]),
        (np.array(TIMES[::-1], "M8[ns]"), TIMES),
        (NANOS[::-1], list(NANOS)),
        (np.array([5, 1], "m8[s]"), [dt.timedelta(seconds=1), dt.timedelta(seconds=5)]),
        *((wrap(ZONED[::-1]), ZONED) for wrap in (list, pd.Series, pl.Series, pa.array)),
        *((wrap([Decimal("2.5"), Decimal("1.5")]), [Decimal("1.5"), Decimal("2.5")]) for wrap in (list, pl.Series)),
        (pl.Series([dt.time(9), dt.time(8)]), [dt.time(8), dt.time(9)]),
        ([Level.HIGH, Level.LOW], [Level.LOW, Level.HIGH]),
        ([("b", 1), ("a", 2)], [("a", 2), ("b", 1)]),
        (pd.cut([7, 2], [0, 5, 10]), [pd.Interval(0, 5), pd.Interval(5, 10)]),
        (pd.Series(["b", "a"], dtype="string[python]"), ["a", "b"]),
        (pd.Index(["b", "a"]), ["a", "b"]),
        (pl.Series(["b", "a"], dtype=pl.Categorical), ["a", "b"]),
        (pl.Series(["a", "b"], dtype=pl.Enum(["c", "b", "a"])), ["b", "a"]),
        (pl.Series([2**70, 1], dtype=pl.Int128), [1, 2**70]),
        (pa.DictionaryArray.from_arrays([2, 1], ["c", "b", "a"], ordered=True), ["b", "a"]),
        *((pa.array(["b", "a"], kind), ["a", "b"]) for kind in (pa.large_string(), pa.string_view())),
        (pa.array([b"b", b"a"]), [b"a", b"b"]),
    ],
)
def test_label_types_come_back_in_order(column, labels):
    measure = fins.parity(column, [1, 0])
    assert list(measure.by_group.items()) == list(zip(labels, [0, 1], strict=True))
    assert fins.parity(["x", "y"], column, selected_value=labels[1]).by_group == {"x": 1, "y": 0}


@pytest.mark.parametrize(
    "column",
    [
        ["a", None, float("nan"), pd.NA, pd.NaT, np.float32("nan")],
        np.array([1.0, *[np.nan, -np.nan] * 2, np.nan]),
        np.array(["2020-01-01"] + ["NaT"] * 5, "M8[D]"),
        pl.Series([1.0, None, np.nan, None, np.nan, None]),
        pd.Series([1, None, None, None, None, None], dtype="Int8"),
    ],
)
def test_every_kind_of_missing_label(column):
    assert fins.audit(column, [1] * 6).unlabelled == 5
    assert fins.audit(column, [1] * 6, missing="group").groups[1:] == [None]


def test_odd_bytes_are_true_and_both_zeros_are_one_label():
    flags = np.array([2, 0, 255, 1] * 300, np.uint8).view(bool)
    assert fins.parity(np.array([0, 0, 1, 1] * 300), flags).by_group == {0: 0.5, 1: 1}
    assert fins.parity(flags, flags).counts == {False: (0, 300), True: (900, 900)}
    assert fins.audit(np.array([0.0, -0.0]), [1, 0]).groups == [0]


@pytest.mark.parametrize("wrap", [list, pl.Series, pa.array])
def test_decimal_scores_meet_their_own_threshold(wrap):
    scores = wrap([Decimal("0.7"), Decimal("0.1")])
    assert fins.qualified_parity(["a", "b"], [1, 1], scores=scores, threshold=0.7).excluded == ["b"]


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_by_name_and_as_groups(table):
    columns = {"race": list("aabb"), "sex": list("fmfm"), "hired": ["yes", "no", "yes", "yes"]}
    by_name = fins.audit(["race", "sex"], "hired", selected_value="yes", data=table(columns))
    assert by_name == fins.audit(table({"race": columns["race"], "sex": columns["sex"]}), [1, 0, 1, 1])
    assert by_name.marginal("sex")["parity"].by_group == {"f": 1, "m": 0.5}


@pytest.mark.parametrize("groups", [5, 3000])
@pytest.mark.parametrize("width", [3, 14, 28, 50, 90])
def test_long_text_columns_give_the_same_bits_as_codes(groups, width):
    pool = large_pool(70_000, groups)
    names = np.array([f"{code:04d}".ljust(width - code % 3 * 4, "é"[: code % 2] or "x") for code in range(groups)])
    text, expected = names[pool["groups"]], fins.audit(**pool)
    copies, repeats = pl.Series(text), pl.Series(names).gather(pool["groups"])
    mixed = pl.concat([repeats[:9999], copies[9999:]], rechunk=False)
    for column in (text, text.tolist(), pa.array(text), copies, repeats, mixed, mixed.cast(pl.Categorical)):
        report = fins.audit(**pool | {"groups": column})
        assert report.groups == names[expected.groups].tolist()
        assert [list(m.counts.values()) for m in report.values()] == [
            list(m.counts.values()) for m in expected.values()
        ]


def check_counts(column, labels):
    """`labels` are the column's, as Python objects."""
    selected = np.arange(len(labels)) % 3 == 0
    sizes, chosen = Counter(labels), Counter(itertools.compress(labels, selected))
    measure = fins.parity(column, selected)
    assert measure.unlabelled == sizes.pop(None, 0)
    assert list(measure.counts.items()) == [(label, (chosen[label], sizes[label])) for label in sorted(sizes)]


@pytest.mark.parametrize("width", [2, 15, 16, 31, 32, 63, 64, 130])
def test_numpy_text_whose_characters_widen_along_the_column(width):
    """Each character shares its low bytes with an earlier one, or has a low byte of zero."""
    rng, labels, known = np.random.default_rng(width), [], ["", "a", "\0a", "a" * width]
    for character in "aéšĀ\U00010061":
        known += [character, "a" * (width - 1) + character]
        labels += [known[index] for index in rng.integers(0, len(known), 9000)]
    for some in (labels[:18_000], labels, labels[::-1]):
        check_counts(np.array(some), some)
    wanted = fins.parity(np.zeros(45_000), np.array(labels), selected_value="a")
    assert wanted.counts == {0: (labels.count("a"), 45_000)}


@pytest.mark.parametrize("wrap", [list, pa.array, pl.Series, lambda labels: np.array(labels, object)])
@pytest.mark.parametrize("fresh", [False, True])
def test_text_that_lengthens_along_the_column(wrap, fresh):
    rng, labels, known = np.random.default_rng(0), [], [None, "", "\0", "a", "a\0"]
    for length in (3, 4, 7, 8, 9, 12, 13, 15, 16, 31, 32, 40, 41, 63, 64, 200):
        known += ["a" * length, "a" * (length - 1) + "b", "b" + "a" * (length - 1)]
        labels += [known[index] for index in rng.integers(0, len(known), 2500)]
    labels = [label and label.encode().decode() for label in labels] if fresh else labels
    for some in (labels, labels[::-1]):
        check_counts(wrap(some), some)


@pytest.mark.parametrize("make", [int, lambda n: n * 1000, float, bool, lambda n: dt.date.fromordinal(n + 1)])
@pytest.mark.parametrize("distinct", [5, 9000])
def test_long_lists_of_objects_that_repeat_or_do_not(make, distinct):
    objects = [*map(make, range(distinct))]
    labels = [objects[code] for code in np.random.default_rng(0).integers(0, distinct, 20_000)]
    labels[15_000::7] = [None] * len(labels[15_000::7])
    check_counts(labels, labels)


def test_a_large_dictionary_with_null_repeated_and_unused_entries():
    entries = [None if code % 97 == 0 else f"label {code % 2500}" for code in range(4000)]
    keys = np.random.default_rng(0).integers(0, 3000, 80_000)
    check_counts(pa.DictionaryArray.from_arrays(keys, entries), [entries[key] for key in keys])


@pytest.mark.parametrize("size", [5, 3000])
def test_a_dictionary_whose_entries_are_met_in_order(size):
    entries, keys = [f"label {code}" for code in range(size)], np.arange(30_000) % size
    absent = np.arange(30_000) % 7001 == 7000
    column = pa.DictionaryArray.from_arrays(pa.array(np.where(absent, -3, keys), mask=absent), entries)
    check_counts(column, column.to_pylist())
    for keys[29_000] in (-1, size, 1 << 32):
        with pytest.raises(fins.InputError, match="row 29000"):
            fins.parity(pa.DictionaryArray.from_arrays(keys, entries, safe=False), absent)


@pytest.mark.parametrize("others", [0, 50_000])
def test_a_polars_categorical_among_other_categories(others):
    labels = [None if code % 11 == 0 else f"label {code % 900}" for code in range(12_000)]
    shared = pl.Categorical(pl.Categories.random())
    check_counts(pl.Series([*map(str, range(others)), *labels], dtype=shared)[others:], labels)


@pytest.mark.parametrize("rare", [0, -1, 40, 41, 10**6])
@pytest.mark.parametrize("row", [25_003, 125_003])
def test_intersections_of_integers_with_a_rare_label(rare, row):
    """There are rows enough for two pieces, which the rare label may make code their groups differently."""
    codes = np.random.default_rng(0).integers(0, [[6], [40], [3]], (3, 160_000), np.int32)
    codes[1, row] = rare
    check_counts(dict(zip("abc", codes, strict=True)), [*map(tuple, codes.T.tolist())])


@pytest.mark.parametrize("sizes", [(3, 4), (3, 2, 4, 2, 3), (900, 900), (3000, 3000, 3000), (3000,) * 7])
def test_intersections_whose_attributes_gain_labels_along_the_column(sizes):
    rng, seen = np.random.default_rng(0), np.linspace(0, 1, 40_000)
    codes = [(rng.random(40_000) * seen * size).astype(int) for size in sizes]
    columns = {"text": pa.array(codes[0]).cast(pa.string())} | {f"a{i}": column for i, column in enumerate(codes[1:])}
    check_counts(columns, list(zip(map(str, codes[0]), *(column.tolist() for column in codes[1:]), strict=True)))


@pytest.mark.parametrize("name", ["parity", "conditioned_balance", "score_parity", "relevance_parity"])
def test_plain_arrays_give_what_lists_do(name):
    """Every set of arguments, sound or not, since arrays are not interpreted call by call."""
    pool = large_pool(50)
    arguments = without(pool, "groups", "threshold", "bins") | {"indices": np.arange(9), "top_k": 7}
    arguments |= {"counts": np.full(50, 3), "selected_counts": np.arange(50) % 3}

    def outcome(groups, given):
        try:
            measure = getattr(fins, name)(groups, **given)
        except fins.InputError as error:
            return str(error)
        return measure._report.to_dict()

    for names in itertools.chain(*(itertools.combinations(arguments, count) for count in range(5))):
        for groups in (pool["groups"], *({"a": pool["groups"], key: pool["condition"]} for key in ("b", 2))):
            given = {key: arguments[key] for key in names}
            lists = {key: np.asarray(value).tolist() for key, value in given.items()}
            as_lists = (
                {key: column.tolist() for key, column in groups.items()}
                if isinstance(groups, dict)
                else groups.tolist()
            )
            assert outcome(groups, given) == outcome(as_lists, lists)


def test_a_fault_in_plain_arrays_is_named_as_in_lists():
    with pytest.raises(fins.InputError) as in_lists:
        fins.parity({"a": [0, 1], "b": [0, 1, 1]}, [1, 0])
    with pytest.raises(fins.InputError, match=re.escape(str(in_lists.value))):
        fins.parity({"a": np.array([0, 1]), "b": np.array([0, 1, 1])}, np.array([1, 0]))


def test_inputs_are_not_modified():
    pool = large_pool(5000)
    copies = {name: np.copy(value) for name, value in pool.items()}
    first = findings(fins.audit(**pool | {"selected": None}, top_k=100))
    assert all(np.array_equal(pool[name], copies[name]) for name in pool)
    assert first["subset_size"] == 100


def test_importing_and_auditing_load_no_heavy_library():
    loaded = run_python("""
        import sys, fins_rs
        report = fins_rs.audit(["a", "b"], [1, 0])
        str(report), report._repr_html_(), report.chance()
        print({"pandas", "polars", "pyarrow", "scipy", "matplotlib"} & set(sys.modules))
    """)
    assert loaded == "set()\n"
