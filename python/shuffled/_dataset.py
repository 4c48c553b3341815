"""The description of a job, method by method. _steps.py turns it into a job file, and _run.py runs that."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from . import _options, _run
from ._job import Job, Result
from ._options import Columns, Format, Path, ReadOptions, RunOptions, WriteOptions, listed
from ._steps import Node

if TYPE_CHECKING:
    from typing_extensions import Unpack


def read(paths: Path | Sequence[Path], *, format: Format | None = None, **options: Unpack[ReadOptions]) -> Dataset:
    """Return the rows of files, folders, globs or URLs: a `str` for each line, or a `dict` for each record.

    A file's suffix gives its format, unless `format` does. Nothing is read before `write` or `collect`.
    """
    _options.check("read", options, ReadOptions)
    if not (named := listed(paths)):
        raise ValueError("read() needs at least one path")
    return Dataset(Node("read", (), {"paths": [_options.absolute(path) for path in named], "format": format, **options}))


class Dataset:
    """Rows that a job will compute. Each method returns a new Dataset, and `write` or `collect` runs the job.

    In place of a function, a method takes a class with `__call__`, which each worker builds once.
    """

    def __init__(self, node: Node) -> None:
        self._node = node

    def __repr__(self) -> str:
        return f"<shuffled.Dataset {self._node}>"

    def _then(self, kind: str, **keys: Any) -> Dataset:
        if "function" in keys and not callable(keys["function"]):
            raise TypeError(f"{kind}() takes a function or a class, not {keys['function']!r:.100}")
        return Dataset(Node(kind, (self._node,), keys))

    def map(self, function: Callable[[Any], object] | type) -> Dataset:
        """Replace each row by what the function returns."""
        return self._then("map", function=function)

    def filter(self, function: Callable[[Any], object] | type) -> Dataset:
        """Keep the rows for which the function returns a true value."""
        return self._then("filter", function=function)

    def flat_map(self, function: Callable[[Any], Iterable[object]] | type) -> Dataset:
        """Replace each row by all that the function yields."""
        return self._then("flat_map", function=function)

    def map_batches(self, function: Callable[[Any], object] | type, *, batch_size: int = 1024) -> Dataset:
        """Give the function a `pyarrow.RecordBatch` of up to `batch_size` rows. It returns a batch, a table or a dict of columns."""
        if batch_size < 1:
            raise ValueError("batch_size must be at least 1")
        return self._then("map_batches", function=function, size=batch_size)

    def group_by(self, *columns: str, order_by: Columns | None = None) -> Grouped:
        """Group the rows by some columns. `order_by` orders each group's rows, by keys such as "time" or "score:desc"."""
        return Grouped(self, flattened(columns), listed(order_by))

    def sort(self, *by: str, per: Columns | None = None, limit: int | None = None) -> Dataset:
        """Order the rows by keys such as "date" or "amount:desc". `limit` keeps the first rows, of each group with `per`."""
        return self._then("sort", by=flattened(by), per=listed(per), limit=limit)

    def distinct(self, *by: str, keep: Literal["first", "last"] | None = None, near: float | None = None) -> Dataset:
        """Keep one row for each value of some columns, or of the whole row. `near` removes similar texts too."""
        return self._then("distinct", by=flattened(by), keep=keep, near=near)

    def join(self, other: Dataset, on: Columns, *, how: Literal["inner", "left", "right", "full", "semi", "anti"] = "inner") -> Dataset:
        """Join with the rows of another Dataset, on keys such as "id" or "customer=id"."""
        if not isinstance(other, Dataset):
            raise TypeError(f"join() takes a Dataset, such as shuffled.read(path), not {other!r:.100}")
        return Dataset(Node("join", (self._node, other._node), {"on": listed(on), "how": how}))

    def shuffle(self, *, seed: int | None = None, limit: int | None = None) -> Dataset:
        """Put the rows in a random order, which the seed decides. `limit` keeps a sample of that many."""
        return self._then("shuffle", seed=seed, limit=limit)

    @overload
    def write(self, path: Path, *, detach: Literal[False] = False, **options: Unpack[WriteOptions]) -> Result: ...
    @overload
    def write(self, path: Path, *, detach: Literal[True], **options: Unpack[WriteOptions]) -> Job: ...
    def write(self, path: Path, *, detach: bool = False, **options: Unpack[WriteOptions]) -> Result | Job:
        """Run the job, and write its rows to a folder, or to one file if the path ends in a format's suffix.

        With `detach`, return as soon as the job has started.
        """
        _options.check("write", options, WriteOptions)
        return _run.write(self._node, _options.absolute(path), options, detach)

    def collect(self, *, max_size: int | str = "64MiB", **options: Unpack[RunOptions]) -> list[Any]:
        """Run the job, and return its rows. A result of more than `max_size`, measured as JSON, is refused."""
        _options.check("collect", options, RunOptions)
        return _run.collect(self._node, max_size, options)


class Grouped:
    """The groups of a Dataset, to be finished with `agg` or `map_groups`."""

    def __init__(self, dataset: Dataset, by: list[str], order_by: list[str]) -> None:
        self._dataset, self._by, self._order_by = dataset, by, order_by

    def agg(self, *aggregates: str, **named: str) -> Dataset:
        """Return a row for each group, with aggregates such as "count" or "sum:amount". A keyword names its column."""
        agg = flattened(aggregates) + [f"{name}={aggregate}" for name, aggregate in named.items()]
        # Only first and last depend on the order, and they take the rows as they come.
        is_ordered = self._order_by and any(text.rpartition("=")[2].lower().startswith(("first:", "last:")) for text in agg)
        if not agg and not self._by:
            raise ValueError("agg() needs an aggregate, or a column to group by")
        return (self._dataset.sort(*self._order_by) if is_ordered else self._dataset)._then("group", by=self._by, agg=agg)

    def map_groups(self, function: Callable[[Any, Iterator[Any]], Iterable[object]] | type) -> Dataset:
        """Call `function(key, rows)` for each group, and take the rows that it yields.

        `rows` is an iterator, so a group may be larger than memory. With several columns, the key is a tuple.
        """
        return self._dataset._then("map_groups", function=function, by=self._by, order_by=self._order_by)


def flattened(columns: Iterable[Columns]) -> list[str]:
    names = [name for some in columns for name in ([some] if callable(some) else listed(some))]
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"a column is given by its name, not as {name!r:.100}: compute it with map() first")
    return names
