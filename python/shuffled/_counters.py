"""The counters of a job's own functions."""

import operator

# The counts of the task that this process is running, by group and name.
counts: dict[tuple[str, str], int] = {}


def count(name: str, n: int = 1, *, group: str = "python") -> None:
    """Add to one of the job's counters, from within a function. Only the attempts whose results are used count."""
    key = str(group), str(name)
    counts[key] = counts.get(key, 0) + operator.index(n)
