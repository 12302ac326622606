"""One suite over every query engine: the same answers and the same errors as in memory."""

import datetime as dt
import math
import os
import re
import shutil
import sys
from decimal import Decimal
from importlib.util import find_spec

import duckdb
import fins_rs as fins
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import findings, run_python, unavailable

# PySpark leaves sockets to the garbage collector, and warns about newer pandas.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore:::pyspark", "ignore::pytest.PytestUnraisableExceptionWarning"
)
ON_LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}


def needs_spark():
    if not shutil.which("java"):
        unavailable("Java, which Spark needs,")
    if not find_spec("pyspark"):
        unavailable("PySpark")


@pytest.fixture(scope="module")
def spark():
    needs_spark()
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = ON_LOOPBACK | {"spark.sql.shuffle.partitions": "2", "spark.ui.showConsoleProgress": "false"}
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(params=["polars", "duckdb", "spark"])
def engine(request):
    if request.param == "spark":
        return request.getfixturevalue("spark").createDataFrame
    return duckdb.connect().from_arrow if request.param == "duckdb" else lambda table: pl.from_arrow(table).lazy()


def people(**changes):
    rng, rows = np.random.default_rng(0), 120
    columns = {
        "race": rng.choice(np.array(["a", "B", "é", "", None]), rows),
        "age": rng.choice(np.array([1.5, -0.0, 0.0, math.nan, None]), rows),
        "day": [dt.date(2020, 1, 1 + row % 2) for row in range(rows)],
        "job": rng.choice(np.array([3, 1, 2, None]), rows),
        "hired": rng.random(rows) < 0.5,
        "flag": rng.integers(0, 2, rows),
        "status": rng.choice(["in", "out"], rows),
        "score": rng.integers(0, 41, rows) / 4,
        "unique": rng.permutation(rows),
        "single": pa.array(rng.choice([0.1, 0.7, 0.9], rows), pa.float32()),
        "short": pa.array([Decimal(row % 10) / 10 for row in range(rows)], pa.decimal128(5, 2)),
        "long": pa.array([Decimal(row % 10) / 10 for row in range(rows)], pa.decimal128(38, 30)),
        "n": rng.integers(2, 5, rows),
        "k": rng.integers(0, 3, rows),
    }
    for name, (value, kind) in changes.items():
        columns[name] = pa.array([*pa.array(columns[name]).cast(kind).to_pylist()[:-1], value], kind)
    return pa.table({name: c.tolist() if isinstance(c, np.ndarray) else c for name, c in columns.items()})


ALL = {"scores": "score", "threshold": 5, "bins": [0, 2.5, 5, 10], "condition": "status", "condition_value": "in"}


def assert_close(found, expected):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = ([side[key] for key in expected] for side in (found, expected))
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair)
    else:
        assert found == (pytest.approx(expected, rel=1e-12) if isinstance(expected, float) else expected)


@pytest.mark.parametrize(
    "call",
    [
        {"groups": ["race", "age", "day"], "selected": "hired", **ALL},
        {"groups": "age", "selected": "flag", "missing": "group", "condition": "n", "condition_value": 3},
        {"groups": "hired", "selected": "status", "selected_value": "in", "scores": "unique", "bins": 7},
        {"groups": "race", "selected": "hired", "scores": "single", "threshold": 0.7, "bins": [0.1, 0.7, 0.9]},
        {
            "groups": "race",
            "selected": "hired",
            "scores": "short",
            "threshold": 0.7,
            "bins": [-math.inf, 0.3, math.inf],
        },
        {"groups": "short", "selected": "hired", "scores": "long", "threshold": 0.7, "bins": [0, 0.3, 0.6, 1]},
        {"groups": "race", "selected": "day", "selected_value": dt.date(2020, 1, 2), "counts": "k", **ALL},
        {"groups": "race", "selected_counts": "k", "counts": "n", **ALL},
        {"groups": "race", "top_k": 30, "scores": "unique"},
        {"groups": "race", "top_k": 10**12, "scores": "unique"},
        {"groups": "race", "top_k": 0, "scores": "unique"},
        {"groups": "race", "top_k": 31, "ties": "include", "scores": "single"},
        {"groups": "race", "top_k": 61, "ties": "exclude", "scores": "single", "measures": "parity"},
    ],
    ids=lambda call: "-".join(map(str, call.values()))[:50],
)
def test_audit(engine, call):
    found, expected = fins.audit(data=engine(people()), **call), fins.audit(data=people(), **call)
    assert_close(findings(found), findings(expected))
    assert found.settings == expected.settings


@pytest.mark.parametrize(
    ("function", "call"),
    [
        (fins.audit_parts, {"by": ["job", "day"], **ALL}),
        (fins.audit_parts, {"by": "age", "counts": "n"}),
        (fins.audit_within, {"by": "job", "selected": "hired", "scores": "score", "bins": 4}),
        (fins.audit_within, {"by": "job", "selected_counts": "k", "counts": "n", "scores": "score"}),
        (fins.audit_within, {"by": "job", "top_k": 9, "scores": "unique"}),
        (fins.audit_within, {"by": "job", "top_k": 9, "scores": "short", "ties": "include", "measures": "parity"}),
        (fins.audit_within, {"by": "job", "top_k": 9, "scores": "short", "ties": "exclude", "measures": "parity"}),
    ],
)
def test_batches(engine, function, call):
    found, expected = (function("race", data=data, by_group=True, **call) for data in (engine(people()), people()))
    assert_close(found.to_dict(), expected.to_dict())


@pytest.mark.parametrize(
    ("changes", "call"),
    [
        ({"score": (math.nan, pa.float64())}, ALL),
        ({"score": (None, pa.float64())}, {"scores": "score", "bins": 3}),
        ({"score": (-math.inf, pa.float64())}, {"scores": "score"}),
        ({"score": (math.nan, pa.float64())}, {"selected": None, "scores": "score", "top_k": 5, "ties": "include"}),
        ({"score": (10.25, pa.float64())}, ALL),
        ({"score": (1e308, pa.float64())}, {"scores": "score", "counts": "n"}),
        ({"unique": (2**53 + 1, pa.int64())}, {"scores": "unique", "threshold": 1}),
        ({"hired": (None, pa.bool_())}, {}),
        ({"flag": (2, pa.int64())}, {"selected": "flag"}),
        ({"flag": (0.9, pa.float64())}, {"condition": "flag"}),
        ({"status": (None, pa.string())}, ALL),
        ({"n": (-1, pa.int64())}, {"counts": "n"}),
        ({"n": (1.5, pa.float64())}, {"counts": "n"}),
        ({"k": (9, pa.int64())}, {"selected": None, "counts": "n", "selected_counts": "k"}),
        ({}, {"selected": "status", "selected_value": "IN"}),
        ({}, {"condition": "flag", "condition_value": "1"}),
        ({}, {"missing": "raise"}),
        ({}, {"selected": "absent"}),
        ({}, {"scores": "score", "bins": [1, 1]}),
    ],
)
def test_errors(engine, changes, call):
    messages, table = [], people(**changes)
    for data in (table, engine(table)):
        with pytest.raises(fins.InputError) as raised:
            fins.audit("race", **{"selected": "hired"} | call, data=data)
        messages.append(str(raised.value))
    assert messages[1] == re.sub(r"row \d+ holds", "a row holds", messages[0])


@pytest.mark.parametrize(
    ("function", "call", "message"),
    [
        (fins.audit, {"top_k": 31, "scores": "single"}, 'ties="include" or ties="exclude"'),
        (fins.audit_within, {"top_k": 3, "scores": "single", "by": "job", "ties": "first"}, 'ties="include"'),
        (fins.audit, {"indices": [0]}, "no positions"),
        (fins.audit, {"selected": [1] * 120}, "must name a column"),
        (fins.audit, {"selected": "status"}, "not a flag"),
        (fins.audit, {"selected": "hired", "scores": "status"}, "needs numbers"),
    ],
)
def test_refusals(engine, function, call, message):
    with pytest.raises(fins.InputError, match=message):
        function("race", data=engine(people()), **call)


def test_null_text_is_no_flag(engine):
    with pytest.raises(fins.InputError, match="selected: a row holds a missing value"):
        fins.audit("g", "y", data=engine(pa.table({"g": ["a", "b"], "y": pa.array([None, None], pa.string())})))


def test_an_empty_table(engine):
    with pytest.raises(fins.InputError, match="pool is empty"):
        fins.audit("race", data=engine(people()).limit(0), scores="score", top_k=2, bins=2)


@pytest.mark.parametrize("name", ["a.b", "*", "^k.*$", 'say "x"', "it`s", "key", "group0", "select"])
def test_odd_column_names(engine, name):
    table = pa.table({"keep": [1, 0, 1], name: ["x", "x", "y"]})
    assert fins.parity(name, "keep", data=engine(table)).by_group == {"x": 0.5, "y": 1}


def test_declared_order():
    frame = pl.DataFrame({"g": pl.Series(["a", "b"], dtype=pl.Enum(["b", "c", "a"])), "y": [1, 0]})
    relation = duckdb.connect().sql("select g::enum('b', 'c', 'a') g, y from (values ('a', 1), ('b', 0)) t(g, y)")
    assert fins.audit("g", "y", data=frame.lazy()).groups == fins.audit("g", "y", data=relation).groups == ["b", "a"]


def test_a_tally_takes_an_engines_table(engine):
    tally = fins.Tally().update("race", "hired", data=engine(people())).update("race", "hired", data=people())
    assert tally.report() == fins.audit("race", "hired", data=people(), counts=[2] * 120)


def test_dask_is_refused_by_name():
    import dask.dataframe

    with pytest.raises(fins.InputError, match="Dask"):
        fins.audit("g", "y", data=dask.dataframe.from_pandas(pd.DataFrame({"g": [1], "y": [1]})))


def test_a_cluster_whose_executors_have_no_python():
    needs_spark()
    import pyspark

    settings = ON_LOOPBACK | {"spark.executor.memory": "600m", "spark.sql.shuffle.partitions": "4"}
    printed = run_python(
        f"""
        import fins_rs as fins
        from pyspark.sql import SparkSession
        spark = SparkSession.builder.master("local-cluster[2,1,700]").config(map={settings}).getOrCreate()
        rows = spark.range(0, 600_000, 1, 6).selectExpr("id % 3 as g", "id % 4 = 0 or id % 3 = 0 as y", "id / 4 as s")
        report = fins.audit("g", "y", data=rows, scores="s", threshold=1000, bins=4)
        processes = spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size()
        print(report["parity"].value, report.pool_size, processes > 1)
        spark.stop()
        """,
        SPARK_HOME=os.path.dirname(pyspark.__file__),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_SCALA_VERSION="2.13",
        PYSPARK_PYTHON="/nonexistent",
        PYSPARK_DRIVER_PYTHON=sys.executable,
    )
    assert printed.split()[-3:] == ["0.25", "600000", "True"]
