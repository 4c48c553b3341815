"""The Python process of a worker. internal/exec/python/session.go is the other end, and describes the frames."""

import functools
import gc
import io
import json
import os
import pickle
import struct
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from operator import length_hint
from typing import IO, Any

from ._counters import counts
from ._values import RowPickler, loads

HEADER = struct.Struct("<cI")
FRAME_BYTES = 1 << 16
# A task that counts sends its keys so many at a time, unless together they have more characters than this.
KEYS_PER_FRAME, KEY_CHARACTERS = 4096, 1 << 20

NO_ROW: Any = object()

Rows = Iterator[Any]
Task = dict[str, Any]


class Channel(io.RawIOBase):
    """The pipes to Go. As a file, it sends what is written to it as pickles."""

    def __init__(self) -> None:
        self.requests, self.replies = os.fdopen(3, "rb"), os.fdopen(4, "wb")
        os.set_inheritable(3, False)
        os.set_inheritable(4, False)
        os.register_at_fork(after_in_child=self.release)
        self.pickles = io.BufferedWriter(self, FRAME_BYTES)

    def release(self) -> None:
        """Let go of the pipes in a forked child. Go learns of this process's end only when no child holds them either."""
        null = os.open(os.devnull, os.O_RDWR)
        os.dup2(null, 3, inheritable=False)
        os.dup2(null, 4, inheritable=False)
        os.close(null)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        some = data[:FRAME_BYTES]  # The buffer above sends the rest again.
        self.send(b"D", some)
        return len(some)

    def send(self, kind: bytes, payload: bytes) -> None:
        self.replies.write(HEADER.pack(kind, len(payload)))
        self.replies.write(payload)

    def send_keys(self, keys: bytes) -> None:
        self.send(b"K", keys)

    def ready(self) -> None:
        self.pickles.flush()
        self.send(b"R", b"")
        self.replies.flush()

    def receive(self) -> tuple[bytes, str]:
        header = self.requests.read(HEADER.size)
        if len(header) < HEADER.size:
            os._exit(0)  # The worker has ended.
        kind, size = HEADER.unpack(header)
        return kind, self.requests.read(size).decode(errors="surrogateescape")

    def frames(self) -> Iterator[tuple[bytes, str]]:
        """Yield the frames of a task, up to its end."""
        while True:
            self.ready()
            kind, text = self.receive()
            if kind == b"E":
                return
            yield kind, text

    def report(self, error: BaseException, row: int = -1, key: str = "", text: str = "") -> None:
        """Send an exception. Unless Go skips the row, it ends this process."""
        message, trace = describe(error)
        self.send(b"X", json.dumps({"message": message, "traceback": trace, "row": row, "key": key, "text": text}).encode())
        self.replies.flush()


def describe(error: BaseException) -> tuple[str, str]:
    """Return an exception's last line, and its traceback without this package's frames."""
    import re
    import traceback

    summary = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = summary
    while link:
        link.stack[:] = [frame for frame in link.stack if os.path.dirname(frame.filename) != os.path.dirname(__file__)]
        link = link.__cause__ or link.__context__
    shipped = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    trace = re.sub(re.escape(shipped) + "/[^/]+/", "", "".join(summary.format()))
    return "".join(summary.format_exception_only()).strip()[:2000], trace if len(trace) < 8000 else f"{trace[:4000]}\n...\n{trace[-4000:]}"


class Functions:
    """The functions of one step, in the order in which a row passes them."""

    def __init__(self, folder: str) -> None:
        sys.path.insert(1, folder)
        with open(os.path.join(folder, "functions.pickle"), "rb") as file:
            operations, variables = FunctionUnpickler(file).load()
        for owner, name, value in variables:  # What the script has set in its own modules
            setattr(owner, name, value)
        self.operations = [(kind, build(function), size) for kind, function, size in operations]
        self.has_batches = any(kind == "map_batches" for kind, _, _ in self.operations)

    def apply(self, rows: Rows, first: int = 0) -> Rows:
        for kind, function, size in self.operations[first:]:
            rows = apply(kind, function, size, rows)
        return rows


def write(rows: Rows, task: Task, pickles: IO[bytes], send_keys: Callable[[bytes], object]) -> None:
    dump, keys = RowPickler(pickles).dump, list[str]()
    while take(islice(rows, KEYS_PER_FRAME) if task["count_as"] else rows, task, dump, keys):
        write_keys(keys, task, dump, send_keys)
        keys.clear()


def take(rows: Rows, task: Task, dump: Callable[[Any], None], keys: list[str]) -> bool:
    """Dump the rows or, in a task that counts, gather their keys and report whether there was a row.

    Each row is taken before the next is made, since a generator may yield one dict again and again.
    """
    column, name, row = task["count_by"], task["count_as"], NO_ROW
    if not name:
        deque(map(dump, rows), 0)
        return False
    for row in rows:
        try:
            key = row[column]
        except (LookupError, TypeError):
            dump({other: value for other, value in row.items() if other != name} if isinstance(row, dict) else {})
            continue
        if type(key) is str:
            keys.append(key)
        else:
            dump({column: key})
    return row is not NO_ROW


def write_keys(keys: list[str], task: Task, dump: Callable[[Any], None], send_keys: Callable[[bytes], object]) -> None:
    text = "\0".join(keys) + "\0"
    if text.count("\0") == len(keys) and len(text) <= KEY_CHARACTERS:
        send_keys(text.encode(errors="surrogatepass"))
    else:
        for key in keys:
            dump({task["count_by"]: key})


class FunctionUnpickler(pickle.Unpickler):
    """Reads what _shipping.FunctionPickler wrote."""

    def persistent_load(self, pid: list[Any]) -> Any:
        if len(pid) == 2:  # The pickle's memo gives one list for all references to a set, which so stays one set.
            pid.append(pid[0](pid[1]))
        return pid[2]


def build(function: Any) -> Any:
    """Build a class, or a partial of one, that the job has given in place of a function. Built-in classes, such as int, are conversions."""
    target = function.func if isinstance(function, functools.partial) else function
    if isinstance(target, type) and any("__call__" in vars(base) for base in target.__mro__):
        return function()
    return function


def with_cache(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    """Stands in a pickle for a function under functools.lru_cache."""
    return functools.lru_cache(**parameters)(function)


def apply(kind: str, function: Any, size: int, rows: Rows) -> Rows:
    # The built-in map and filter would take a function's StopIteration for the end of the rows.
    if kind == "map":
        return (function(row) for row in rows)
    if kind == "filter":
        return (row for row in rows if function(row))
    if kind == "flat_map":
        return chain.from_iterable(call_for_rows(function, rows))
    if kind == "lines_as_records":
        return (as_record(row) for row in rows)
    return map_batches(function, size, rows)


def call_for_rows(function: Any, rows: Rows) -> Iterator[Iterable[Any]]:
    for row in rows:
        made = function(row)
        if made is None or isinstance(made, (dict, str, bytes)):  # Iterating one row would give its keys or its characters.
            raise TypeError(f"flat_map needs a function that yields rows, or returns a list of them, but got {made!r:.100}")
        yield made


def as_record(row: Any) -> Any:
    return {"line": row} if isinstance(row, str) else row


def map_batches(function: Any, size: int, rows: Rows) -> Rows:
    import pyarrow

    while batch := [dict(as_record(row)) for row in islice(rows, size)]:
        # RecordBatch.from_pylist would take its columns from the first row alone.
        result = function(pyarrow.RecordBatch.from_struct_array(pyarrow.array(batch)))
        if not isinstance(result, pyarrow.RecordBatch):
            result = pyarrow.table(result)
        yield from result.to_pylist()


def decode(kind: bytes, text: str) -> list[Any]:
    rows: list[Any] = text.split("\n") if kind == b"L" else loads("[" + text.replace("\n", ",") + "]")
    return rows


def run_maps(channel: Channel, functions: Functions, task: Task) -> None:
    for kind, text in channel.frames():
        if functions.has_batches:
            map_whole_batch(channel, functions, task, kind, text)
            continue
        try:
            batch = decode(kind, text)
        except Exception:
            map_with_rollback(channel, functions, task, [decode_line(kind, line) for line in text.split("\n")])
            continue
        if task["skips"]:
            map_with_rollback(channel, functions, task, batch)
            continue
        rows = iter(batch)
        try:
            write(functions.apply(rows), task, channel.pickles, channel.send_keys)
        except BaseException as error:
            channel.report(error, len(batch) - length_hint(rows) - 1)


def decode_line(kind: bytes, line: str) -> Any:
    """Return a line's row, or the exception that decoding it raises."""
    try:
        return decode(kind, line)[0]
    except Exception as error:
        return error


def map_with_rollback(channel: Channel, functions: Functions, task: Task, batch: list[Any]) -> None:
    """Map a batch so that a row which fails leaves no output and no counts. Each row is taken once, since a function may remember it."""
    pickles, keys, numbered = io.BytesIO(), list[str](), enumerate(batch)
    position, size, taken, counted = -1, 0, 0, dict(counts)

    def rows() -> Rows:
        # When the functions ask for a row, all that they have made of the row before it has been taken.
        nonlocal position, size, taken, counted
        for position, row in numbered:
            size, taken, counted = pickles.tell(), len(keys), counts.copy()
            if isinstance(row, Exception):
                raise row
            yield row

    while True:
        try:
            take(functions.apply(rows()), task, RowPickler(pickles).dump, keys)
            break
        except BaseException as error:
            pickles.truncate(pickles.seek(size))
            del keys[taken:]
            counts.clear()
            counts.update(counted)
            channel.report(error, position)
            if not task["skips"]:
                return
    channel.pickles.write(pickles.getbuffer())
    for start in range(0, len(keys), KEYS_PER_FRAME):
        write_keys(keys[start : start + KEYS_PER_FRAME], task, RowPickler(channel.pickles).dump, channel.send_keys)


def map_whole_batch(channel: Channel, functions: Functions, task: Task, kind: bytes, text: str) -> None:
    """Map a batch so that a row which fails leaves no output and no counts. If the batch fails, its rows are tried one by one."""

    def attempt(text: str) -> BaseException | None:
        before, pickles, keys = dict(counts), io.BytesIO(), list[bytes]()
        try:
            write(functions.apply(iter(decode(kind, text))), task, pickles, keys.append)
        except BaseException as error:
            counts.clear()
            counts.update(before)
            return error
        channel.pickles.write(pickles.getbuffer())
        for frame in keys:
            channel.send_keys(frame)
        return None

    whole = attempt(text)
    if whole is None:
        return
    lines, found = text.split("\n"), False
    for i, line in enumerate(lines):
        error = attempt(line) if len(lines) > 1 else whole
        if error is not None:
            found = True
            channel.report(error, i)
            if not task["skips"]:
                return
    if not found:  # No one row is to blame.
        channel.report(whole)


class Groups:
    """Streams the groups of a reducer, and remembers the row that was last taken."""

    def __init__(self, channel: Channel, paths: list[list[str]]) -> None:
        self.channel, self.paths = channel, paths
        self.pieces = self._pieces()
        self.key: Any = None
        self.piece: list[Any] = []
        self.rows: Rows = iter(self.piece)
        self.goes_on = False

    def _pieces(self) -> Iterator[Rows]:
        """Yield the rows of a group, as far as one frame holds them."""
        for kind, text in self.channel.frames():
            try:
                pieces = loads(text)
            except Exception as error:  # The function, which may be asking for its next row, must not catch this.
                self.channel.report(error)
                raise
            for self.piece in pieces:
                self.rows, self.goes_on = (iter(self.piece), kind == b"H" and self.piece is pieces[-1])
                yield self.rows

    def _rest(self) -> Iterator[Rows]:
        while self.goes_on:
            yield next(self.pieces)

    def map(self, function: Callable[[Any, Rows], Iterable[Any]]) -> Rows:
        for rows in self.pieces:
            first = self.piece[0]
            self.key = find(first, self.paths[0]) if len(self.paths) == 1 else tuple(find(first, path) for path in self.paths)
            rest = self._rest() if self.goes_on else None
            made = function(self.key, chain(rows, chain.from_iterable(rest)) if rest else rows)
            if made is None or isinstance(made, (dict, str)):
                raise TypeError(f"map_groups needs a function that yields rows, or returns a list of them, but got {made!r:.100}")
            yield from made
            if rest:
                deque(rest, 0)

    def last_row(self) -> str:
        taken = len(self.piece) - length_hint(self.rows)
        return repr(self.piece[taken - 1]) if taken else ""


def find(row: Any, path: list[str]) -> Any:
    for name in path:
        row = row.get(name) if isinstance(row, dict) else None
    return row


def run_groups(channel: Channel, functions: Functions, task: Task) -> None:
    groups = Groups(channel, task["keys"])
    try:
        write(functions.apply(groups.map(functions.operations[0][1]), first=1), task, channel.pickles, channel.send_keys)
    except BaseException as error:
        channel.report(error, key=repr(groups.key)[:1000], text=groups.last_row()[:1000])


def serve() -> None:
    """Run tasks until the worker ends."""
    channel, loaded = Channel(), dict[str, Functions]()
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    gc.set_threshold(50_000)  # A batch is thousands of new dicts, which the collector would go through again and again.
    while True:
        task = json.loads(channel.receive()[1])
        try:
            os.chdir(task["dir"])
            if task["functions"] not in loaded:
                loaded[task["functions"]] = Functions(os.path.realpath(task["functions"]))
            counts.clear()  # What a class counts as it is built would depend on the number of workers.
            run = run_maps if task["keys"] is None else run_groups
            run(channel, loaded[task["functions"]], task)
        except BaseException as error:
            channel.report(error)
        by_group: dict[str, dict[str, int]] = {}
        for (group, name), n in counts.items():
            by_group.setdefault(group, {})[name] = n
        channel.send(b"C", json.dumps(by_group).encode())
        channel.ready()
