"""Fills the missing cells of a table, and shows why.

result = cellfill.fill(frame)
result.table  # the same kind of table, with its missing cells filled
result.fills  # each missing cell's value, confidence and evidence
"""

from typing import TYPE_CHECKING, Any

from ._calls import CheckError, Error, UsageError, core
from ._filling import Model, evaluate, fill, profile, undo
from ._lake import Lake
from ._options import Options
from ._pool import PooledEstimates, pool
from ._results import Profile, Result, Summary
from ._unattended import Checks

if TYPE_CHECKING:
    from ._imputer import Imputer as Imputer

__version__: str = core.version
__all__ = [
    "CheckError",
    "Checks",
    "Error",
    "Lake",
    "Model",
    "Options",
    "PooledEstimates",
    "Profile",
    "Result",
    "Summary",
    "UsageError",
    "evaluate",
    "fill",
    "pool",
    "profile",
    "undo",
]


def __getattr__(name: str) -> Any:
    if name != "Imputer":
        raise AttributeError(f"module 'cellfill' has no attribute {name!r}")
    from ._imputer import Imputer  # It needs scikit-learn, which is slow to import.

    return Imputer
