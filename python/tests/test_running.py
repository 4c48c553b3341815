"""Running a job: here and on a cluster, waited for or detached, and within its memory."""

import importlib.metadata
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from conftest import Script, lines, wait_until

import shuffled
from shuffled import _binary, _requirements


@pytest.fixture(params=["here", "on a cluster"])
def where(request: pytest.FixtureRequest) -> str | None:
    return None if request.param == "here" else str(request.getfixturevalue("cluster"))


def test_collect_refuses_a_large_result(where: str | None) -> None:
    rows = shuffled.read(lines("in.txt", range(300))).map(int)
    assert rows.collect(cluster=where, max_size="2KiB") == list(range(300))
    with pytest.raises(shuffled.JobError, match="more than collect.*1000 bytes"):
        rows.collect(cluster=where, max_size=1000)
    if where:
        (node,) = json.loads(subprocess.check_output([_binary.find(), "nodes", "--json", "--cluster", where]))["nodes"]
        assert os.listdir(node["collect_dir"]) == []


def test_a_detached_job_can_be_waited_for_or_cancelled(where: str | None, tmp_path: Path) -> None:
    def when_allowed(line: str) -> str:
        while not (tmp_path / line).exists():
            time.sleep(0.01)
        return line

    job = shuffled.read(lines("in.txt", ["go"])).map(when_allowed).write("out", cluster=where, detach=True)
    assert job.status()["state"] in ("queued", "running")
    Path("go").touch()
    assert [Path(file).read_text() for file in job.wait().files] == ["go\n"]

    job = shuffled.read(lines("in.txt", ["never"])).map(when_allowed).write("other", cluster=where, detach=True)
    job.cancel()
    with pytest.raises(shuffled.JobError, match="cancelled"):
        job.wait()
    assert job.status()["state"] == "cancelled"


ENDLESS = """
import os, signal, sys, time, shuffled
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts its background commands with SIGINT ignored.
started = os.path.abspath("started")
def hang(line):
    with open(started, "w") as file:
        file.write(str(os.getpid()))
    time.sleep(600)
if sys.argv[2] == "notebook":
    sys.modules["ipykernel"] = sys
shuffled.read("in.txt").map(hang).write("out", cluster=sys.argv[1])
"""


def is_running(pid: str) -> bool:
    return subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True, check=False).stdout.strip()[:1] not in ("", "Z")


def test_progress_shows_and_an_interrupt_cancels(where: str | None) -> None:
    """The job that runs here has a terminal, and the other stands in a notebook. Only Python gets the signal, as in a notebook."""
    lines("in.txt", "a")
    ours, theirs = os.pipe() if where else os.openpty()
    command = [sys.executable, "-c", ENDLESS, where or "", "notebook" if where else "terminal"]
    with subprocess.Popen(command, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as client, open(ours, "rb", 0) as screen:
        os.close(theirs)
        shown = b""
        while b"\rstep 1 of 1, 1-map" not in shown:
            shown += (more := screen.read(1000))
            assert more, shown
        wait_until(lambda: Path("started").exists() and Path("started").read_text())
        client.send_signal(signal.SIGINT)
        assert client.wait(60) == -signal.SIGINT
    assert not os.path.exists("out")
    wait_until(lambda: not is_running(Path("started").read_text()))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_one_key_far_larger_than_the_memory() -> None:
    with open("in.jsonl", "w") as file:
        file.writelines(f'{{"key":"hot","i":{i * 7919 % 200_000},"text":"{"x" * 1000}"}}\n' for i in range(200_000))

    def measure(key: str, rows: Iterator[Any]) -> Iterator[Any]:
        in_order = sum(row["i"] == i for i, row in enumerate(rows))
        pid, peaks = str(os.getpid()), list[int]()
        for _ in "python", "worker", "run":
            status = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
            pid, peaks = status["PPid"], [*peaks, int(status["VmHWM"]) >> 10]
        yield in_order, peaks

    grouped = shuffled.read("in.jsonl").group_by("key", order_by="i").map_groups(measure)
    ((in_order, peaks),) = grouped.collect(memory="64MiB", slots=1)
    os.remove("in.jsonl")
    assert in_order == 200_000
    assert sum(peaks) <= 64 + 96


def test_requirements_come_from_the_script_and_are_pinned_to_what_is_installed(monkeypatch: pytest.MonkeyPatch) -> None:
    block = ["# /// script", "# dependencies = [", '#   "shuffled[arrow] @ file:///wheel", "pytest>=1",', "# ]", "# ///"]
    monkeypatch.setattr(sys.modules["__main__"], "__file__", lines("job.py", block), raising=False)
    pinned = ["pytest>=1", f"pytest=={pytest.__version__}"]
    found, has_all = _requirements.find(None, needs_arrow=False, is_local=False)
    assert (found[:2], has_all) == (pinned, True)
    assert f"pluggy=={importlib.metadata.version('pluggy')}" in found  # pytest depends on it
    assert _requirements.find(lines("r.txt", ["# all", "pytest<1  # old"]), needs_arrow=False, is_local=True) == (["pytest<1"], False)
    assert _requirements.find([], needs_arrow=True, is_local=False)[0][0] == "pyarrow"


CACHED = """
import shuffled
def total(key, rows):
    yield key, sum(row["n"] for row in rows) + ADDED
rows = shuffled.read("in").map(lambda line: {"k": "a", "n": int(line) * FACTOR}).group_by("k").map_groups(total)
result = rows.write("out.jsonl", overwrite=True, cache="cache", settings={"split.size": "4B"})
print(open("out.jsonl").read().strip(), [step["counters"]["TOTAL_LAUNCHED_MAPS"] > 0 for step in result.status["steps"]])
"""


def test_a_cache_keeps_the_work_of_the_functions_that_have_not_changed(script: Script) -> None:
    def run(factor: int, added: int) -> str:
        return str(script(CACHED.replace("FACTOR", str(factor)).replace("ADDED", str(added))).stdout.strip())

    os.mkdir("in")
    lines("in/a.txt", [100, 200])
    os.utime("in/a.txt", (1e9, 1e9))
    assert run(1, 0) == '["a",300] [True, True]'
    assert run(1, 5) == '["a",305] [False, False]'
    assert run(2, 5) == '["a",605] [True, True]'


def test_collect_stops_a_job_whose_result_would_never_end(where: str | None) -> None:
    endless = shuffled.read(lines("in.txt", "a")).flat_map(itertools.repeat)
    with pytest.raises(shuffled.JobError, match="more than collect"):
        endless.collect(cluster=where, max_size=1000)


def test_collect_stops_a_job_whose_small_parts_add_up() -> None:
    def stall_at_the_end(line: str) -> str:
        if line == "2999":
            threading.Event().wait()
        return line

    with pytest.raises(shuffled.JobError, match="more than collect"):
        shuffled.read(lines("in.txt", range(3000))).map(stall_at_the_end).collect(max_size=6000, slots=2, settings={"split.size": "2KiB"})
