"""Compiles a Dataset to the steps of a job file. jobs/table/python.go explains the keys of a `python` step."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ._job import JobError
from ._options import listed

Step = dict[str, Any]
ROW_FUNCTIONS = "map", "filter", "flat_map", "map_batches"
# These leave the columns of their rows as they are.
KEEP_COLUMNS = "filter", "sort", "distinct", "shuffle"


class Node(NamedTuple):
    """One method of a Dataset, and the nodes whose rows it takes."""

    kind: str
    inputs: tuple["Node", ...]
    keys: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.inputs[0]}.{self.kind}()" if self.inputs else f"read({', '.join(map(repr, self.keys['paths']))})"

    def has(self, *kinds: str) -> bool:
        return self.kind in kinds or any(node.has(*kinds) for node in self.inputs)

    def as_text(self) -> list[str]:
        return [*listed(self.keys.get("as_text")), *(name for node in self.inputs for name in node.as_text())]


# The functions that one step runs, as _worker.Functions reads them: each with its method's name and its batch size.
Functions = list[tuple[str, Any, int]]


class Source(NamedTuple):
    """Rows that a step can read."""

    inputs: list[dict[str, Any]]
    # The rows are typed JSON. If not, they have the format of the user's files.
    is_typed: bool = False
    # The step that writes them, if that is a `python` step which further work can be fused into.
    fusable: Step | None = None
    # The functions that have made them, even if a step has since reordered them.
    made_by: Functions | None = None

    def described(self, node: Node) -> dict[str, Any]:
        """Return what a step must know of these rows, which the node has given."""
        return {"typed": True} if self.is_typed else present({"as-text": node.as_text()})


class Compiler:
    """Collects the steps of one job, and the functions to ship by their folder."""

    def __init__(self, interpreter: Mapping[str, Any], skips: bool) -> None:
        self.interpreter, self.skips = interpreter, skips
        self.steps: list[Step] = []
        self.functions: dict[str, Functions] = {}
        self.keeps_types = False

    def finish(self, node: Node, format: str | None, *, collects: bool = False, copies: bool = False) -> None:
        """Compile a whole job. With `copies`, it ends with a copy, which can write folders and take Parquet's types."""
        self.keeps_types = collects or node.has(*ROW_FUNCTIONS, "map_groups") or (bool(node.as_text()) and format in ("jsonl", "parquet"))
        source = self.compile(node, [])
        if self.keeps_types:
            self.lines_as_records(source, ["line"] if copies or format in ("csv", "tsv", "parquet") else [])
            last = source.fusable or self.python(source, "result", node).fusable or {}
            source = Source([{"from": last["name"]}])
            last["python"]["keeps"] = "all" if collects else "parquet" if format == "parquet" else ""
            copies = copies or format in ("csv", "tsv", "parquet")
            if not copies:
                del last["output-format"]
        if copies or not self.steps:
            self.add(source, "write", {"job": "copy", "python": {"input": {"typed": True}} if self.keeps_types else None})
        if format:
            self.steps[-1]["output-format"] = format

    def add(self, source: Source, name: str, keys: Step) -> Step:
        step = {"name": f"{len(self.steps) + 1}-{name}", "inputs": source.inputs, **present(keys)}
        self.steps.append(step)
        return step

    def python(self, source: Source, name: str, node: Node, **keys: Any) -> Source:
        keys = present({"interpreter": self.interpreter, "input": source.described(node), **keys})
        step = self.add(source, name, {"job": "python", "output-format": "jsonl", "python": {"keeps": "all", **keys}})
        return Source([{"from": step["name"]}], True, step)

    def compile(self, node: Node, expects: list[str]) -> Source:
        """Add the steps of a node. `expects` lists the columns that later steps will ask of its rows."""
        if node.kind == "read":
            keys = {name.replace("_", "-"): value for name, value in node.keys.items() if name not in ("paths", "as_text")}
            return Source([{"path": path, **present(keys)} for path in node.keys["paths"]])
        if node.kind == "join":
            return self.join(node)
        needs = [*node.keys.get("by", ()), *node.keys.get("per", ()), *node.keys.get("order_by", ())]
        needs += [column for text in node.keys.get("agg", ()) if (column := text.partition(":")[2])]
        needs = [column_of(key) for key in needs]
        source = self.compile(node.inputs[0], needs + expects if node.kind in KEEP_COLUMNS else needs)
        if node.kind in ROW_FUNCTIONS:
            return self.row_function(source, node, expects if node.kind == "filter" else [])
        self.lines_as_records(source, needs)
        if node.kind == "map_groups":
            source = self.python(source, node.kind, node, by=node.keys["by"], **{"order-by": node.keys["order_by"]})
            self.ship(source, "reduce").append((node.kind, node.keys["function"], 0))
            return source
        if node.kind == "group":
            check_result_columns(node, expects)
        if node.kind == "group" and self.keeps_types:
            grouped = self.python(source, node.kind, node, by=node.keys["by"], agg=self.count_early(source, node), group=True)
            return grouped._replace(fusable=None)
        step = self.add(source, node.kind, {"job": node.kind, **node.keys})
        return Source([{"from": step["name"]}], source.is_typed, made_by=self.functions_of(source) or source.made_by)

    def functions_of(self, source: Source) -> Functions | None:
        keys = source.fusable["python"] if source.fusable else {}
        return self.functions.get(keys.get("map") or keys.get("reduce") or "")

    def ship(self, source: Source, side: str) -> Functions:
        assert source.fusable
        folder = source.fusable["python"][side] = f"python-{side}-{len(self.steps)}"
        return self.functions.setdefault(folder, [])

    def row_function(self, source: Source, node: Node, expects: list[str]) -> Source:
        functions, size = self.functions_of(source), node.keys.get("size", 0)
        # A reducer can neither skip a row nor try a batch's rows one by one, so those need a step of their own.
        # A batch with a bad row is run again row by row, and no other function must see its rows twice.
        if not functions or (functions[0][0] == "map_groups" and (self.skips or size)) or (self.skips and (size or functions[0][2])):
            source = self.python(source, node.kind, node, expects=expects)
            functions = self.ship(source, "map")
        functions.append((node.kind, node.keys["function"], size))
        if size and source.fusable:
            source.fusable["python"]["batch-rows"] = max(size, source.fusable["python"].get("batch-rows", 0))
        return source

    def lines_as_records(self, source: Source, columns: list[str]) -> None:
        """Give the strings that functions return the column `line`, which lines of a file have, if a step asks for it."""
        if "line" in columns and (functions := self.functions_of(source) or source.made_by):
            functions.append(("lines_as_records", None, 0))

    def count_early(self, source: Source, node: Node) -> list[str]:
        """Return a group's aggregates. If they only count, the step before it counts, and it adds up those counts."""
        by: list[str] = node.keys["by"]
        agg: list[str] = node.keys["agg"]
        keys, match = source.fusable["python"] if source.fusable else {}, re.fullmatch(r"(?:(\w+)=)?count", ",".join(agg))
        if "map" not in keys or not match or len(by) != 1 or (name := match[1] or "count").lower() == by[0].lower() or by[0].isdigit():
            return agg
        keys.update({"by": by, "count-as": name})
        return [f"{name}=sum:{name}"]

    def join(self, node: Node) -> Source:
        sides: list[Source] = []
        described: dict[str, Any] = {}
        for i, side in enumerate(node.inputs):
            columns = [key.split("=", 1)[-i] for key in node.keys["on"]]
            source = self.compile(side, columns)
            self.lines_as_records(source, columns)
            keys = described[("input", "with")[i]] = source.described(side)
            if self.keeps_types and not source.is_typed and may_be_parquet(side):
                source = self.python(source, "read", side, **{"only-parquet": True})
                del self.steps[-1]["output-format"]
                keys["typed"] = True
            sides.append(source)
        inputs = sides[0].inputs + [{**keys, "name": "with"} for keys in sides[1].inputs]
        typed = {"output-format": "jsonl", "python": described} if self.keeps_types else {}
        step = self.add(Source(inputs), "join", {"job": "join", **node.keys, **typed})
        return Source([{"from": step["name"]}], self.keeps_types)


def check_result_columns(group: Node, expects: list[str]) -> None:
    """Refuse a column that the result of a group will lack. The binary could tell only once the group has run."""
    columns = list(group.keys["by"])
    for text in group.keys["agg"]:
        named = re.match("([^:=]*)=", text)
        columns.append(named[1] if named else column_of(text).replace(":", "_", 1))
    known = [re.sub("[ _-]", "", column.lower()) for column in columns]
    # A column that is given by its number has a name that only the input tells.
    if not any(re.search(r"(^|_)\d+$", column) for column in columns):
        for name in expects:
            bare = re.sub("[ _-]", "", name.lower())
            if not name.isdigit() and not any(bare == column or bare.startswith(column + ".") for column in known):
                raise JobError(f"the result of agg() has no column {name!r}: its columns are {', '.join(map(repr, columns))}")


def column_of(key: str) -> str:
    """Return a sort's key without what it says of the order."""
    return re.sub("(?i)(:(asc|desc|text|number))+$", "", key)


def may_be_parquet(node: Node) -> bool:
    if node.inputs:
        return may_be_parquet(node.inputs[0])
    if node.keys["format"]:
        return bool(node.keys["format"] == "parquet")
    return not all(re.search(r"(?i)\.(csv|tsv|jsonl|ndjson|txt)(\.\w+)?$", path) for path in node.keys["paths"])


def present(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in keys.items() if value is not None and value != []}
