"""Audit whether a selected subset treats groups fairly.

>>> import fins_rs as fins
>>> fins.parity(["a", "a", "b", "b"], [1, 1, 1, 0]).value
0.5
"""

from ._audit import audit
from ._chart import MEASURES, MeasureInfo, recommend
from ._core import InputError, __version__
from ._measures import (
    balance,
    calibrated_balance,
    calibrated_parity,
    conditioned_balance,
    conditioned_parity,
    parity,
    qualified_balance,
    qualified_parity,
    relevance_parity,
    score_balance,
    score_parity,
)
from ._pool import Pool
from ._results.batch import Batch
from ._results.measure import Measure
from ._results.report import Report
from ._strata import audit_parts, audit_within
from ._threads import set_threads
