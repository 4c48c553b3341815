"""What a job's functions get, and what becomes of what they return."""

import functools
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from conftest import Script, jsonl, lines

import shuffled

SMALL_SPLITS = {"split.size": "2KiB"}


def test_word_count_fuses_its_functions_and_counts_early() -> None:
    text = [f"the W{i % 7} w{i % 3} THE" for i in range(500)]
    words = shuffled.read(lines("in.txt", text)).map(str.lower).flat_map(str.split).filter(lambda word: word != "w6")
    result = words.map(lambda word: {"word": word}).group_by("word").agg("count").write("counts", settings=SMALL_SPLITS)
    expected = Counter(word for line in text for word in line.lower().split() if word != "w6")
    assert shuffled.read("counts").collect() == [{"word": word, "count": n} for word, n in sorted(expected.items())]
    assert [step["name"] for step in result.status["steps"]] == ["1-map", "2-group", "3-result"]
    assert result.status["steps"][0]["counters"]["REDUCE_OUTPUT_RECORDS"] == len(expected)


def test_counting_early_tells_keys_apart_as_the_group_job_does() -> None:
    rows = [{"k": 1}, {"k": True}, {"k": 1.0}, {"k": "1"}, {"k": None}, {}, {"k": [1]}, {"k": 1, "n": 9}, {"n": 5}, {"k": "\0"}, {"k": ""}]
    grouped = shuffled.read(jsonl("in.jsonl", rows)).map(dict).group_by("k").agg(n="count").collect()
    assert repr([(row["k"], row["n"]) for row in grouped]) == "[(1, 3), ('', 1), ('\\x00', 1), ('1', 1), (True, 1), ([1], 1), (None, 3)]"


def test_a_generator_may_yield_one_dict_again_and_again() -> None:
    def repeat(row: dict[str, int]) -> Iterator[dict[str, int]]:
        for row["i"] in range(3):
            yield row

    assert shuffled.read(jsonl("in.jsonl", [{}])).flat_map(repeat).collect() == [{"i": 0}, {"i": 1}, {"i": 2}]


def test_groups_are_streamed_in_order_and_may_be_left_unread() -> None:
    rows: list[Any] = [{"user": {"id": i % 3 if i < 9000 else i}, "kind": "a", "time": (i * 7919) % 10007} for i in range(9100)]

    def summarize(key: tuple[int, str], group: Iterator[Any]) -> Iterator[Any]:
        yield (key, [next(group)["time"]] if key[0] == 1 else [row["time"] for row in group])

    grouped = shuffled.read(jsonl("in.jsonl", rows)).group_by("user.id", "kind", order_by="time:desc")
    times: dict[Any, list[Any]] = {}
    for row in sorted(rows, key=lambda row: -row["time"]):
        times.setdefault(row["user"]["id"], []).append(row["time"])
    expected = [((user, "a"), times[user][: 1 if user == 1 else None]) for user in sorted(times)]
    assert grouped.map_groups(summarize).filter(bool).collect(reducers=2) == expected


def test_first_and_last_follow_order_by() -> None:
    rows = shuffled.read(lines("in.csv", ["k,t,v", "a,10,late", "a,9,early"]))
    assert rows.group_by("k", order_by="t").agg("first:v", "count").collect() == [{"k": "a", "first_v": "early", "count": 2}]


def test_a_worker_starts_one_python_and_builds_a_class_once() -> None:
    class Model:
        def __init__(self) -> None:
            self.identity = os.urandom(8).hex()

        def __call__(self, line: str) -> dict[str, Any]:
            return {"model": self.identity, "pid": os.getpid()}

    models = shuffled.read(lines("in.txt", range(2000))).map(Model)
    found = models.group_by("model").map_groups(lambda _, rows: [[row["pid"] == os.getpid() for row in rows]])
    assert found.collect(slots=1, settings=SMALL_SPLITS) == [[True] * 2000]


def test_a_class_with_arguments_and_a_function_with_a_cache() -> None:
    @functools.cache
    def fibonacci(n: int) -> int:
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    class Scaled:
        def __init__(self, factor: int) -> None:
            self.factor = factor

        def __call__(self, line: str) -> int:
            return self.factor * fibonacci(int(line))

    assert shuffled.read(lines("in.txt", [80])).map(functools.partial(Scaled, 10)).collect() == [234167283484676850]


def test_steps_without_functions_start_no_python(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("sys.executable", "/nonexistent")
    rows = shuffled.read(lines("in.txt", "bab"))
    assert rows.group_by("line").agg("count").sort("count:desc").collect() == [{"line": "b", "count": 2}, {"line": "a", "count": 1}]
    assert Path(rows.distinct().write("out.txt").files[0]).read_text() == "b\na\n"


def test_map_batches_takes_and_gives_arrow() -> None:
    class Double:
        def __call__(self, batch: Any) -> Any:
            import pyarrow.compute

            return {"n": pyarrow.compute.multiply(batch["n"], 2), "late": batch["late"], "size": [batch.num_rows] * batch.num_rows}

    rows = shuffled.read(jsonl("in.jsonl", [{"n": 1}, {"n": 2, "late": "x"}, {"n": 3, "late": "y"}]))
    assert rows.map_batches(Double, batch_size=2).map_batches(lambda batch: batch, batch_size=2).collect() == [
        {"n": 2, "late": None, "size": 2},
        {"n": 4, "late": "x", "size": 2},
        {"n": 6, "late": "y", "size": 1},
    ]


def test_prints_counters_side_files_and_variables(capsys: pytest.CaptureFixture[str]) -> None:
    def look(line: str) -> str:
        print("printed", line)
        os.system("echo from a child")
        shuffled.count("seen")
        shuffled.count("letters", len(line), group="sizes")
        return line + Path("side.txt").read_text().strip() + os.environ["MARK"]

    rows = shuffled.read(lines("in.txt", ["a", "bc"])).map(look)
    result = rows.write("out", files=[lines("side.txt", "-")], env={"MARK": "!"}, logs=True)
    assert [Path(file).read_text() for file in result.files] == ["a-!\nbc-!\n"]
    assert (result.counters["seen"], result.counters["MAP_INPUT_RECORDS"], result.user_counters["sizes"]) == (2, 2, {"letters": 3})
    log = capsys.readouterr().err
    assert "printed bc" in log
    assert "from a child" in log


SHIPPING = """
import hashlib, pathlib, shuffled, helper, unused
from shuffled import _run

STOP = {"a", "an", "the", "of", "to"}

class Mapper:
    def __call__(self, line):
        from package.inner import SUFFIX
        return helper.shout(line) + SUFFIX if line not in STOP and line not in {"x", "y", "z"} else ""

def pack(folder, *rest, pack=_run.pack):
    names = pack(folder, *rest)
    for path in sorted(pathlib.Path(folder, names[0]).rglob("*.*")):
        print(path.relative_to(folder), hashlib.sha256(path.read_bytes()).hexdigest())
    return names

_run.pack = pack
print(shuffled.read("in.txt").map(Mapper).collect(cluster=CLUSTER))
"""


def test_a_script_ships_the_modules_that_it_imports_and_always_the_same_bytes(script: Script, cluster: str) -> None:
    lines("in.txt", ["the", "end"])
    os.mkdir("package")
    lines("helper.py", ["import json, deeper", "def shout(text): return deeper.upper(text)"])
    lines("deeper.py", ["upper = str.upper"])
    lines("package/inner.py", ["from .values import SUFFIX"])
    lines("package/values.py", ["SUFFIX = '!'"])
    for name in "unused.py", "package/unused.py", "package/__init__.py":
        lines(name, [])
    here = script(SHIPPING.replace("CLUSTER", "None"), PYTHONHASHSEED="1").stdout
    assert script(SHIPPING.replace("CLUSTER", repr(cluster)), PYTHONHASHSEED="2").stdout == here
    *shipped, result = here.splitlines()
    assert result == "['', 'END!']"
    assert [line.split()[0].removeprefix("python-map-1/") for line in shipped] == [
        *("deeper.py", "functions.pickle", "helper.py", "package/__init__.py", "package/inner.py", "package/values.py")
    ]


CONFIG = """
import threading, typing
THRESHOLD, NAMES, LOCK, MISSING, connection = 1, [], threading.Lock(), object(), None

class Limits:
    most = 1

def show(line, missing=MISSING):
    return [THRESHOLD, NAMES, Limits.most, missing is MISSING]

if typing.TYPE_CHECKING:
    import private
if __name__ == "__main__":
    import private
"""

SETTING = """
import importlib.util, pathlib, shuffled, config

def attempt(function):
    try:
        print(shuffled.read("in.txt").map(function).collect(cluster=CLUSTER))
    except shuffled.JobError as error:
        print(error)

config.THRESHOLD = 5
config.NAMES.append("a")
config.Limits.most = 7
attempt(config.show)
attempt(lambda _: [config.THRESHOLD, importlib.util.find_spec("private")])
config.connection = config.LOCK
attempt(config.show)
config.connection = None
source = pathlib.Path("config.py")
source.write_text(source.read_text().replace("[THRESHOLD,", "[-THRESHOLD,"))
attempt(config.show)
"""


def test_what_a_script_has_set_in_its_modules_is_shipped_or_refused(script: Script, cluster: str) -> None:
    lines("in.txt", "a")
    lines("config.py", [CONFIG])
    lines("private.py", [])
    shown, used, unpicklable, edited = script(SETTING.replace("CLUSTER", repr(cluster))).stdout.splitlines()
    assert (shown, used) == ("[[5, ['a'], 7, True]]", "[[5, None]]")
    assert "has set config.connection to a value that cannot be pickled" in unpicklable
    assert "config.show has changed" in edited
