"""Rows as they travel between Python and Go.

Rows arrive as JSON, in which internal/data/format/typed spells the types that JSON lacks. They leave as pickles of built-in
types, which internal/exec/python/pickle.go turns into that JSON.
"""

import json
import pickle
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import IO, Any

MARK = "\ufdd0"
MICROSECOND = timedelta(microseconds=1)
TIMEDELTA_BIAS = 10**20
NOT_A_TIME = -(2**63)  # NumPy's NaT, as an integer


def loads(text: str) -> Any:
    """Parse typed JSON."""
    has_decimals = "E+00000" in text or "E-00000" in text
    value = json.loads(text, parse_float=_number) if has_decimals else json.loads(text)
    return _revive(value) if MARK in text else value


def _number(text: str) -> float | Decimal:
    return Decimal(text) if "E+00000" in text or "E-00000" in text else float(text)


def _uuid(text: str) -> object:
    import uuid

    return uuid.UUID(text)


_SCALARS: dict[str, Callable[[str], object]] = {
    MARK + "date": date.fromisoformat,
    MARK + "datetime": lambda text: datetime.fromisoformat(text.replace("Z", "+00:00")),
    MARK + "time": time.fromisoformat,
    MARK + "timedelta": lambda text: (int(text) - TIMEDELTA_BIAS) * MICROSECOND,
    MARK + "bytes": bytes.fromhex,
    MARK + "uuid": _uuid,
    MARK + "decimal": Decimal,
    MARK + "key": loads,
}
_COLLECTIONS: dict[str, Callable[[list[Any]], object]] = {MARK + "tuple:": tuple, MARK + "set:": set, MARK + "frozenset:": frozenset}


def _revive(value: Any) -> Any:
    kind = type(value)
    if kind is str and value.startswith(MARK):
        if value.startswith(MARK, 1):  # A user's string that starts with the mark has been given a second one.
            return value[1:]
        tag, colon, text = value.partition(":")
        return _SCALARS[tag](text) if colon and tag in _SCALARS else value
    if kind is dict:
        return {_revive(name) if MARK in name else name: _revive(member) for name, member in value.items()}
    if kind is list:
        items = [_revive(item) for item in value]
        if value and type(value[0]) is str and value[0] in _COLLECTIONS:
            return _COLLECTIONS[value[0]](items[1:])
        return items
    return value


def _same(value: object) -> object:
    """Stands in a pickle for its argument."""
    return value


def _tagged(text: str) -> str:
    """Stands in a pickle for a value that JSON lacks, given as its type's name, a colon and its text."""
    return MARK + text


class RowPickler(pickle.Pickler):
    """Writes a pickle for each row that `dump` is given."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, protocol=3)
        self.fast = True  # No memo: Go reads each value where it stands.

    def reducer_override(self, obj: Any) -> Any:
        """Called for every object that is not of a built-in type."""
        if obj is _same or obj is _tagged or obj is Decimal or obj is set or obj is frozenset or obj is bytearray:
            return NotImplemented
        if isinstance(obj, Decimal):
            return (Decimal, (str(obj),)) if obj.is_finite() else (_tagged, (f"decimal:{obj}",))
        text = _spelling(obj)
        return (_tagged, (text,)) if text else (_same, (_built_in(obj),))


_BASES: tuple[Any, ...] = int, float, bytes, list, tuple, set, frozenset


def _spelling(value: Any) -> str | None:
    if isinstance(value, datetime):
        if value.utcoffset() is None:
            return f"datetime:{datetime.isoformat(value, timespec='microseconds')}"
        return f"datetime:{datetime.isoformat(value.astimezone(timezone.utc), timespec='microseconds')[:-6]}Z"
    if isinstance(value, date):
        return f"date:{value.isoformat()}"
    if isinstance(value, time):
        return f"time:{value.isoformat('microseconds')}"
    if isinstance(value, timedelta):
        return f"timedelta:{value // MICROSECOND + TIMEDELTA_BIAS:021}"
    return f"uuid:{value}" if type(value).__module__ == "uuid" else None


def _built_in(value: Any) -> object:
    if isinstance(value, str):
        return str.__str__(value)  # str() gives the name of an enum's member, and not its value.
    if isinstance(value, Mapping):
        return dict(value)
    for base in _BASES:
        if isinstance(value, base):
            return base(value)
    kind = type(value)
    if kind.__module__ == "numpy" and hasattr(value, "tolist"):
        if value.dtype.kind in "Mm" and value.dtype.name.endswith(("ns]", "ps]", "fs]", "as]")):  # tolist() would give integers.
            exact, value = value, value.astype(value.dtype.name[:-3] + "us]")
            if ((exact != value) & (value.astype("int64") != NOT_A_TIME)).any():
                raise ValueError(f"{exact!r:.100} has nanoseconds, which Python's times lack: round it, or return it as a str")
        return value.tolist()
    raise TypeError(
        f"a row cannot hold a value of the type {kind.__qualname__}: "
        "return dicts, lists, tuples, sets, strings, bytes, numbers, dates, times, decimals and UUIDs"
    )
