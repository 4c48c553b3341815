"""Runs a Dataset: writes its job file and its functions to a temporary folder, and gives that to the binary."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Mapping
from typing import Any

from . import _options, _requirements
from ._job import Job, JobError, Result, call, too_large
from ._options import listed
from ._steps import ROW_FUNCTIONS, Compiler, Node

VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
FILE_SUFFIX = re.compile(r"(?i)\.(txt|csv|tsv|jsonl|ndjson|parquet)(\.(gz|zst|bz2|xz|lz4|snappy|deflate))?$")


def write(node: Node, output: str, options: Mapping[str, Any], detach: bool) -> Result | Job:
    nodes = cluster_nodes(options) if node.has(*ROW_FUNCTIONS, "map_groups") else []
    job = start(node, output, options, nodes, detach=detach)
    return job if detach else job.wait()


def collect(node: Node, max_size: int | str, options: Mapping[str, Any]) -> list[Any]:
    from ._values import loads

    limit, nodes, cluster = (parse_size(max_size), cluster_nodes(options), _options.flags(options, _options.CLUSTER_FLAGS))
    with tempfile.TemporaryDirectory(prefix="shuffled-") as folder:
        output = os.path.join(folder, "result")
        if options.get("cluster"):
            # The result waits on the node with the most room, and comes through the cluster's port.
            holders = [node for node in nodes if node.get("collect_dir")]
            if not holders:
                raise JobError("no node of the cluster is ready to hold the result of collect()")
            holder = max(holders, key=lambda node: node["scratch_free_bytes"])
            output = f"node://{holder['name']}{holder['collect_dir']}/{os.urandom(8).hex()}"
        result = start(node, output, options, nodes, max_bytes=int(limit), detach=False).wait()
        try:
            if result.status["steps"][-1]["counters"].get("BYTES_WRITTEN", 0) > limit:
                raise too_large(int(limit))
            text = call(["fs", *cluster, "-cat", f"{output}/part-*"]) if result.files else ""
        finally:
            if options.get("cluster"):
                call(["fs", *cluster, "-rm", "-r", output])
    rows: list[Any] = loads("[" + text[:-1].replace("\n", ",") + "]")
    return rows


def parse_size(size: int | str) -> float:
    match = re.fullmatch(r"(?i)(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", str(size))
    if not match:
        raise ValueError(f"max_size takes a number of bytes, or a size such as '64MiB', not {size!r}")
    return float(match[1]) * float(1024 if match[3] else 1000) ** " kmgt".index((match[2] or " ").lower())


def cluster_nodes(options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the nodes that can take tasks, or none if the job runs on this machine."""
    if not options.get("cluster"):
        return []
    nodes = json.loads(call(["nodes", "--json", *_options.flags(options, _options.CLUSTER_FLAGS)]))["nodes"]
    return [node for node in nodes if node["state"] == "alive" and node["platform"]]


def check_versions(nodes: list[dict[str, Any]]) -> None:
    for node in nodes:
        if VERSION not in (has := node.get("pythons", [])):
            raise JobError(
                f"the node {node['name']} has {'Python ' + ' and '.join(has) if has else 'no Python'} on its PATH, "
                f"but the job's functions need Python {VERSION}, which pickled them: "
                f"install python{VERSION} on the node and restart it, or start the job with a version that all nodes have"
            )


def start(
    node: Node, output: str, options: Mapping[str, Any], nodes: list[dict[str, Any]], *, detach: bool, max_bytes: int | None = None
) -> Job:
    """Start a job. With `max_bytes`, its result is for collect, and the job is stopped once that is larger."""
    is_local, collects = not options.get("cluster"), max_bytes is not None
    for name in ("id",) if is_local else ("memory", "slots"):
        if options.get(name) is not None:
            raise ValueError(f"{name}= applies only to a job that runs {'on a cluster' if is_local else 'on this machine'}")
    interpreter: dict[str, Any] = {"version": VERSION, "path": sys.executable if is_local else ""}
    if node.has(*ROW_FUNCTIONS, "map_groups"):
        requirements, are_installed = _requirements.find(options.get("requirements"), node.has("map_batches"), is_local)
        interpreter["installed" if is_local and are_installed else "requirements"] = requirements
        check_versions([] if "PATH" in options.get("env", {}) else nodes)

    suffix, partition_by = (FILE_SUFFIX.search(output), listed(options.get("partition_by")))
    format = "jsonl" if collects else options.get("format")
    if suffix and not format:
        format = {"txt": "text", "ndjson": "jsonl"}.get(suffix[1].lower(), suffix[1].lower())
    compiler = Compiler(interpreter, skips=bool(options.get("skip_bad_records")))
    compiler.finish(node, format, collects=collects, copies=bool(partition_by or options.get("types")))
    if collects:
        compiler.steps[-1]["python"]["max-bytes"] = max_bytes
    if options.get("types"):
        compiler.steps[-1]["types"] = [f"{column}={name}" for column, name in options["types"].items()]
    script = os.path.basename(getattr(sys.modules["__main__"], "__file__", None) or "python")
    description = {"name": script.removesuffix(".py"), "steps": compiler.steps, "partition-by": partition_by}

    is_file = bool(suffix) and not partition_by and not os.path.isdir(output)
    flags = [f"--output-file={output}" if is_file else f"--output={output}", *_options.flags(options, _options.FLAGS)]
    flags += [f"--file={os.fspath(path)}" for path in listed(options.get("files"))]
    flags += [f"--depends-on={os.fspath(path)}" for path in listed(options.get("depends_on"))]
    flags += [f"--env={name}={value}" for name, value in options.get("env", {}).items()]
    flags += [
        f"--define={name}={str(value).lower() if isinstance(value, bool) else value}" for name, value in options.get("settings", {}).items()
    ]
    with tempfile.TemporaryDirectory(prefix="shuffled-") as folder:
        description["files"] = pack(folder, compiler, options)
        with open(os.path.join(folder, "job.yaml"), "w", encoding="utf-8") as file:
            json.dump(description, file, ensure_ascii=False)
        try:
            job = Job.start(["run" if is_local else "submit", file.name, *flags], options, detach)
        except JobError as error:  # The user has never seen the job file.
            error.args = (error.args[0].removeprefix(f"{file.name}:1: "),)
            raise
    if max_bytes is not None:
        job._limits[compiler.steps[-1]["name"]] = max_bytes
    return job


def pack(folder: str, compiler: Compiler, options: Mapping[str, Any]) -> list[str]:
    """Write the folders that the job ships, and return their names."""
    if not compiler.functions:
        return []
    from pickle import PicklingError

    from . import _shipping

    for name, functions in compiler.functions.items():
        try:
            _shipping.pack_functions(os.path.join(folder, name), functions, options.get("modules", ()))
        except PicklingError as error:
            raise JobError(str(error)) from error.__cause__
        if options.get("cache"):
            keys = next(s["python"] for s in compiler.steps if name in s.get("python", {}).values())
            keys["digests"] = {"functions": _shipping.digest_functions(os.path.join(folder, name), functions)}
            if compiler.interpreter["path"]:
                keys["digests"]["packages"] = _shipping.digest_packages()
    _shipping.pack_runtime(os.path.join(folder, _shipping.RUNTIME))
    return [*compiler.functions, _shipping.RUNTIME]
