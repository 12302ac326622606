"""Calls whose work is mostly another library's, beside that library alone."""

import compileall
import os
import subprocess
import sys
from collections.abc import Iterator
from json import loads
from pathlib import Path
from tempfile import TemporaryDirectory

import _fins_command
import duckdb
import fins_rs as fins
import numpy as np
import polars as pl
from scipy.stats import fisher_exact
from statsmodels.stats.proportion import confint_proportions_2indep, proportions_ztest

from . import data, peers
from .data import EDGES, THRESHOLD
from .harness import Case, within
from .headline import M, scored, values


def lottery() -> Iterator[Case]:
    items = data.items(M)
    report, sizes = fins.audit(items.groups, items.selected), np.bincount(items.groups)
    sample = {
        "NumPy sampling": lambda: len(
            np.random.default_rng(0).multivariate_hypergeometric(sizes, report.subset_size, 10_000)
        )
    }
    yield Case("chance, 10,000 draws over 8 groups", lambda: report.chance().draws, sample, within(1.5))


def streams() -> Iterator[Case]:
    for rows, groups in ((100_000, 8), (100_000, 1000), (M, 8)):
        items = data.items(rows, groups)
        for name, options in (("parity", {}), ("all eleven", scored(items))):
            settings = {key: options[key] for key in ("threshold", "bins") if options}
            tally, columns = fins.Tally(**settings), {key: options[key] for key in ("scores", "condition") if options}
            yield Case(
                f"Tally.update, {name}, {rows:,} x {groups:,}",
                lambda tally=tally, items=items, columns=columns: tally.update(items.groups, items.selected, **columns),
                {"audit": lambda items=items, options=options: fins.audit(items.groups, items.selected, **options)},
                within(1.2),
                answer=lambda result: values(result.report() if isinstance(result, fins.Tally) else result),
            )


def impact() -> Iterator[Case]:
    for rows in (3000, M):
        items = data.items(rows)

        def by_hand(items: data.Items = items) -> list[float]:
            tables = np.bincount(items.groups * 2 + ~items.selected, minlength=16).reshape(8, 2)
            for table in tables[1:]:
                proportions_ztest([table[0], tables[0, 0]], [table.sum(), tables[0].sum()])
                confint_proportions_2indep(table[0], table.sum(), tables[0, 0], tables[0].sum(), "score", "ratio")
            return [fisher_exact([table, tables[0]]).pvalue for table in tables[1:]]

        def ours(items: data.Items = items) -> list[float]:
            impacts = fins.adverse_impact(items.groups, items.selected, reference=0)
            return [impacts[group].fisher_p for group in range(1, 8)]

        yield Case(f"adverse_impact, {rows:,} x 8", ours, {"SciPy and statsmodels": by_hand}, within(1.2))


def table(rows: int) -> pl.DataFrame:
    items = data.items(rows)
    columns = {"id": np.arange(rows), "g": pl.Series(data.RACES).gather(items.groups), "y": items.selected}
    return pl.DataFrame(columns | {"s": items.scores.round(3), "c": items.condition})


BIN = " + ".join(f"cast(s > {edge}e0 as int)" for edge in EDGES[1:-1])
QUERIES = {
    "parity": "select g, y, count(*) n from items group by g, y",
    "all eleven": f"select g, y, c, s >= {THRESHOLD}e0 q, {BIN} b, count(*) n, sum(s) t from items group by all",
}
OPTIONS = {
    "parity": {"measures": "parity"},
    "all eleven": {"scores": "s", "threshold": THRESHOLD, "bins": EDGES, "condition": "c"},
}


def parity_of(counts: object) -> float:
    if isinstance(counts, fins.Report):
        return counts["parity"].value
    rates = pl.DataFrame(counts).group_by("g").agg(pl.col("n").filter("y").sum() / pl.col("n").sum())
    return peers.ratio(rates["n"].to_numpy())


def engines(path: Path) -> Iterator[Case]:
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
    }
    spark, connection = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate(), duckdb.connect()
    sources = {
        "Polars": pl.scan_parquet(path),
        "DuckDB": connection.read_parquet(str(path)),
        "Spark": spark.read.parquet(str(path)),
    }
    sources["DuckDB"].create_view("items")
    sources["Spark"].createTempView("items")
    by_hand = {
        "Polars": lambda sql: pl.SQLContext(items=sources["Polars"]).execute(sql).collect(engine="streaming"),
        "DuckDB": lambda sql: connection.sql(sql).to_arrow_table(),
        "Spark": lambda sql: spark.sql(sql).toArrow(),
    }
    for engine, source in sources.items():
        for name, sql in QUERIES.items():
            yield Case(
                f"{engine}, {name}, 10M rows of Parquet",
                lambda source=source, name=name: fins.audit("g", "y", data=source, **OPTIONS[name]),
                {"its own group-by": lambda engine=engine, sql=sql: by_hand[engine](sql)},
                within(1.2),
                answer=parity_of,
            )
    spark.stop()


SCRIPT = """
import sys, polars as pl
scan = pl.scan_csv if sys.argv[1].endswith("csv") else pl.scan_parquet
rates = scan(sys.argv[1]).group_by("g").agg(pl.col("y").mean(), pl.col("s").sum()).collect()["y"]
print(rates.min() / rates.max())
"""


def python(*words: object) -> bytes:
    return subprocess.run([sys.executable, *map(str, words)], capture_output=True, check=True).stdout


def command_line(folder: Path) -> Iterator[Case]:
    # As pip does when it installs a wheel.
    for package in (fins, _fins_command):
        compileall.compile_dir(Path(package.__file__).parent, quiet=1)
    audit = Path(sys.executable).with_name("fins"), "audit", "--group=g", "--selected=y", "--scores=s"
    for path in (folder / "large.csv", folder / "large.parquet"):
        yield Case(
            f"fins audit, 10M rows of {path.suffix[1:]}",
            lambda path=path: loads(python(*audit, path, "--format=json"))["measures"]["parity"]["value"],
            {"a Polars script": lambda path=path: float(python("-c", SCRIPT, path))},
            within(1.2),
        )
    importing = {"importing Polars": lambda: python("-c", "import polars")}
    yield Case(
        "fins audit, 1,000 rows of csv",
        lambda: python(*audit, folder / "small.csv"),
        importing,
        within(2),
        answer=lambda _: 0,
    )


def cases() -> Iterator[Case]:
    yield from lottery()
    yield from impact()
    yield from streams()
    with TemporaryDirectory() as name:
        folder, large = Path(name), table(10 * M)
        large.write_csv(folder / "large.csv")
        large.write_parquet(folder / "large.parquet")
        large.head(1000).write_csv(folder / "small.csv")
        del large
        yield from command_line(folder)
        yield from engines(folder / "large.parquet")
