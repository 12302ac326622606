"""Audit whether a selected subset treats groups fairly.

>>> import fins_rs as fins
>>> fins.parity(["a", "a", "b", "b"], [1, 1, 1, 0]).value
0.5
"""

from ._audit import audit
from ._chart import MEASURES, MeasureInfo, recommend
from ._core import InputError, __version__
from ._evidence.impact import AdverseImpact, Impact, adverse_impact
from ._evidence.ll144 import BiasAudit, ll144
from ._evidence.lottery import Chance
from ._individual.audit import lipschitz_audit, statistical_distance
from ._individual.result import LipschitzAudit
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
from ._streams.tally import Tally
from ._threads import set_threads

__all__ = [
    "MEASURES",
    "AdverseImpact",
    "Batch",
    "BiasAudit",
    "Chance",
    "Impact",
    "InputError",
    "LipschitzAudit",
    "Measure",
    "MeasureInfo",
    "Pool",
    "Report",
    "Tally",
    "__version__",
    "adverse_impact",
    "audit",
    "audit_parts",
    "audit_within",
    "balance",
    "calibrated_balance",
    "calibrated_parity",
    "conditioned_balance",
    "conditioned_parity",
    "lipschitz_audit",
    "ll144",
    "parity",
    "qualified_balance",
    "qualified_parity",
    "recommend",
    "relevance_parity",
    "score_balance",
    "score_parity",
    "set_threads",
    "statistical_distance",
]
