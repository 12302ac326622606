"""Audits inside Spark, DuckDB and lazy Polars.

The engine groups the rows by label and class, and only that count table comes back. It is then
audited in memory like any other count table, so the formulas and most errors are the same.
"""

from .summary import summarize

__all__ = ["summarize"]
