"""A failure names its cause, and leaves no output."""

import linecache
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

import pytest
from conftest import jsonl, lines

import shuffled

ONCE = {"map.attempts": 1, "reduce.attempts": 1}


def failure(rows: shuffled.Dataset, **options: Any) -> shuffled.JobError:
    with pytest.raises(shuffled.JobError) as caught:
        rows.write("out", **{"settings": ONCE, **options})
    assert not os.path.exists("out")
    return caught.value


def invert(row: dict[str, int]) -> Iterator[float]:
    shuffled.count("tried")
    yield row["n"]
    yield 1 / row["n"]


def test_an_exception_has_the_traceback_and_the_record() -> None:
    files = (jsonl("a.jsonl", [{"n": 1}] * 10), jsonl("b.jsonl", [{"n": n} for n in range(-5000, 9)]), jsonl("c.jsonl", [{"n": 1}]))
    error = failure(shuffled.read(files).filter(bool).flat_map(invert))
    assert (error.file, error.line, error.text) == (os.path.abspath("b.jsonl"), 5001, '{"n": 0}')
    assert error.traceback and error.traceback.count("File ") == 1
    for part in ("in invert", 'yield 1 / row["n"]', "ZeroDivisionError", "b.jsonl, line 5001"):
        assert part in str(error)


def test_a_notebooks_cell_is_shown_in_the_traceback(monkeypatch: pytest.MonkeyPatch) -> None:
    source, cell = ("def parse(line):\n    return int(line)\n", dict[str, Any](__name__="__main__"))
    monkeypatch.setitem(linecache.cache, "<cell-1>", (len(source), None, source.splitlines(keepends=True), "<cell-1>"))
    exec(compile(source, "<cell-1>", "exec"), cell)
    error = failure(shuffled.read(lines("in.txt", ["1", "x"])).map(cell["parse"]))
    assert 'File "<cell-1>", line 2, in parse\n    return int(line)\n' in str(error)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda line: next(iter(line[1:])), "StopIteration"),
        (lambda line: line if line[1:] else sys.exit(0), "SystemExit"),
        (lambda line: {"v": line[1:] or object()}, "a row cannot hold a value of the type object"),
        (lambda line: line if line[1:] else os._exit(3), "exit status 3"),
    ],
)
def test_no_way_of_stopping_loses_rows_in_silence(function: Any, message: str) -> None:
    error = failure(shuffled.read(lines("in.txt", ["aa"] * 20 + ["b", "cc"])).map(function), settings={"map.attempts": 2})
    assert message in str(error)
    assert (error.line, error.text) == (21, "b")


@pytest.mark.parametrize("row", [{"word": "a"}, "word"])
def test_flat_map_refuses_one_row_in_place_of_rows(row: Any) -> None:
    error = failure(shuffled.read(lines("in.txt", ["a"])).flat_map(lambda _: row), settings={"map.attempts": 1})
    assert "flat_map needs a function that yields rows" in str(error)
    assert error.line == 1


def test_a_record_that_cannot_be_read_has_its_line() -> None:
    assert failure(shuffled.read(lines("in.jsonl", ["{}", "broken"])).map(len)).line == 2


def test_an_exception_in_a_group_names_its_key_and_its_row() -> None:
    rows = shuffled.read(jsonl("in.jsonl", [{"k": k, "n": n} for k, n in [("a", 1), ("b", 1), ("b", 0), ("b", 2)]]))
    error = failure(rows.group_by("k").map_groups(lambda _, group: [1 / row["n"] for row in group]))
    assert (error.key, error.text) == ("'b'", "{'k': 'b', 'n': 0}")
    assert "yields rows" in str(failure(rows.group_by("k").map_groups(lambda key, _: {"k": key})))


def test_an_exception_in_a_batch_is_traced_to_its_row() -> None:
    rows = shuffled.read(lines("in.txt", ["1", "2", "x", "4"])).map_batches(lambda batch: {"n": batch["line"].cast("int64")})
    assert failure(rows).line == 3


def test_skip_bad_records_tolerates_so_many_and_keeps_nothing_of_them() -> None:
    rows = shuffled.read(lines("in.jsonl", ['{"n":1}', '{"n":2}', '{"n":0}', "{", '{"n":4}', '{"n":0}'])).flat_map(invert)
    result = rows.write("out.jsonl", skip_bad_records=3)
    assert shuffled.read("out.jsonl").collect() == [1, 1.0, 2, 0.5, 4, 0.25]
    assert (result.counters["SKIPPED_RECORDS"], result.counters["tried"]) == (3, 3)
    error = failure(rows, skip_bad_records=2)
    assert error.line == 6
    assert "in invert" in str(error)
    assert "more than the 2" in str(error)


def test_a_wrong_column_is_named_before_any_map_runs() -> None:
    rows = shuffled.read(lines("in.csv", ["user,time", "a,1"]))
    for wrong in (rows.group_by("user", order_by="tmie").map_groups(lambda _, group: group), rows.filter(bool).group_by().agg("sum:tmie")):
        error = failure(wrong)
        assert 'no column "tmie": did you mean "time"?' in str(error)
        assert error.status and error.status["counters"]["TOTAL_LAUNCHED_MAPS"] == 0
    error = failure(rows.group_by("user").agg("count", "max:time:number").sort("Max Time", "cnt:desc"))
    assert (str(error), error.status) == ("the result of agg() has no column 'cnt': its columns are 'user', 'count', 'max_time'", None)
    assert 'no column "wrod"' in str(failure(rows.map(lambda row: {"word": row["user"]}).group_by("wrod").agg("count")))


def test_a_function_that_cannot_be_pickled_is_named_with_its_variable() -> None:
    lock = threading.Lock()

    def guarded(line: str) -> bool:
        return lock.locked()

    error = failure(shuffled.read(lines("in.txt", "a")).map(str).filter(guarded))
    assert error.status is None
    assert "guarded" in str(error)
    assert "it uses `lock`" in str(error)


def test_a_node_with_another_python_is_named_before_the_job_is_submitted(old_cluster: str) -> None:
    rows = shuffled.read(lines("in.txt", "a")).map(str)
    message = f"the node a has Python 3.6 on its PATH, but the job's functions need Python 3.{sys.version_info.minor}"
    error = failure(rows, cluster=old_cluster)
    assert message in str(error)
    assert error.status is None
    # The client cannot judge a PATH that the job sets, so the plan task does.
    assert "the node a has no Python on its PATH" in str(failure(rows, cluster=old_cluster, env={"PATH": "/nonexistent"}))


def test_mistakes_in_the_request() -> None:
    assert "missing.txt" in str(failure(shuffled.read("missing.txt").map(str)))
    rows: Any = shuffled.read("in.txt")
    with pytest.raises(TypeError, match="unexpected keyword argument 'overwirte'"):
        rows.write("out", overwirte=True)
    with pytest.raises(TypeError, match="compute it with map"):
        rows.sort(len)


@pytest.mark.parametrize("with_batches", [False, True])
def test_a_function_that_remembers_rows_sees_each_once_beside_a_bad_one(with_batches: bool) -> None:
    class Unseen:
        def __init__(self) -> None:
            self.seen: set[str] = set()

        def __call__(self, line: str) -> bool:
            is_new = line not in self.seen
            self.seen.add(line)
            return is_new

    rows = shuffled.read(lines("in.txt", [*range(100), "bad"])).filter(Unseen)
    rows = rows.map_batches(lambda batch: {"n": batch["line"].cast("int64")}) if with_batches else rows.map(lambda line: {"n": int(line)})
    assert rows.collect(skip_bad_records=1) == [{"n": n} for n in range(100)]


def test_a_forked_child_does_not_hide_the_end_of_its_parent() -> None:
    def fork_and_end(_: str) -> None:
        if os.fork() == 0:
            threading.Event().wait()
        os._exit(3)

    assert "exit status 3" in str(failure(shuffled.read(lines("in.txt", "a")).map(fork_and_end)))


def test_rows_that_would_not_be_read_back_from_text_are_refused() -> None:
    one = shuffled.read(lines("in.txt", "a"))
    assert "has a line break" in str(failure(one.flat_map(lambda _: ["a\nb", "c"])))
    assert 'give format="jsonl"' in str(failure(one.flat_map(lambda _: ["a", {"b": 1}])))


def test_a_skipped_row_leaves_no_keys_in_a_count() -> None:
    words = shuffled.read(lines("in.txt", ["1 2"] * 50 + ["1 x", "2"])).flat_map(str.split).map(lambda word: {"n": str(int(word))})
    assert words.group_by("n").agg("count").collect(skip_bad_records=1) == [{"n": "1", "count": 50}, {"n": "2", "count": 51}]
