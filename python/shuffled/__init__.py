"""MapReduce jobs in Python, run by the shuffled binary on this machine or on a cluster.

Start with `read`, which returns a `Dataset`. docs/guide/python.md is the manual.
"""

from typing import TYPE_CHECKING

from ._counters import count

if TYPE_CHECKING:
    from ._dataset import Dataset, Grouped, read
    from ._job import Job, JobError, Result
else:

    def __getattr__(name: str) -> object:
        # Each worker imports this package too, and starts faster without the modules that only a client needs.
        if name not in __all__:
            raise AttributeError(f"module 'shuffled' has no attribute {name!r}")
        from . import _dataset, _job

        return getattr(_dataset if hasattr(_dataset, name) else _job, name)

    def __dir__() -> list[str]:
        return __all__


__all__ = ["Dataset", "Grouped", "Job", "JobError", "Result", "count", "read"]
