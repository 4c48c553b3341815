"""The keyword arguments of read, write and collect, and the flags that they stand for."""

import os
import types
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

Path: TypeAlias = "str | os.PathLike[str]"
Columns: TypeAlias = str | Sequence[str]
Format: TypeAlias = Literal["text", "csv", "tsv", "jsonl", "parquet"]


class ReadOptions(TypedDict, total=False):
    """How `read` reads its files. All but `as_text` are the flags of those names."""

    separator: str
    quote: str
    escape: str
    header: bool
    nulls: Sequence[str]
    delimiter: str
    encoding: str
    skip_lines: int
    recursive: bool
    as_text: Columns


class RunOptions(TypedDict, total=False):
    """Where and how `write` and `collect` run a job. None is the same as leaving an option out."""

    cluster: str | None
    secret_file: "Path | None"
    requirements: "Path | Sequence[str] | None"
    modules: Sequence[types.ModuleType]
    files: Sequence[Path]
    env: Mapping[str, str]
    settings: Mapping[str, object]
    cache: "Path | None"
    depends_on: "Path | Sequence[Path]"
    skip_bad_records: int
    skip_bad_files: int
    reducers: int | None
    memory: str | None
    task_memory: str | None
    slots: int | None
    name: str | None
    progress: bool
    logs: bool


class WriteOptions(RunOptions, total=False):
    """What `write` takes besides. All but `id` and `format` describe the output, as the flags of those names do."""

    id: str | None
    format: Format | None
    overwrite: bool
    compress: str | None
    partition_by: "Columns | None"
    overwrite_partitions: bool
    part_rows: int | None
    part_size: str | None
    types: Mapping[str, str]


CLUSTER_FLAGS = "cluster", "secret_file"
FLAGS = (
    *CLUSTER_FLAGS,
    *("cache", "skip_bad_records", "skip_bad_files", "reducers", "memory", "task_memory", "slots", "name", "logs", "id"),
    *("overwrite", "compress", "overwrite_partitions", "part_rows", "part_size"),
)


def check(method: str, options: Mapping[str, object], known: Any) -> None:
    """Refuse a keyword that the TypedDict lacks, as Python would for an ordinary parameter."""
    for name in options.keys() - known.__optional_keys__:
        raise TypeError(f"{method}() got an unexpected keyword argument {name!r}")


def flags(options: Mapping[str, Any], names: Sequence[str]) -> list[str]:
    given = ((name.replace("_", "-"), options.get(name)) for name in names)
    return [
        f"--{name}" if value is True else f"--{name}={value}" for name, value in given if value not in (None, "") and value is not False
    ]


def listed(value: Any) -> list[Any]:
    """Return a list of what the user has given: one name or path, several, or None."""
    return [] if value is None else [value] if isinstance(value, (str, os.PathLike)) else list(value)


def absolute(path: Path) -> str:
    text = os.path.expanduser(path)
    if not text:
        raise ValueError("a path is empty")
    return text if "://" in text else os.path.abspath(text)
