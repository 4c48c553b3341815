"""What a job takes from its cache, as a script is edited from run to run."""

import json
from pathlib import Path

from conftest import Script

JOB = """
import json, os, shuffled

def total(key, rows):
{reducer}
    yield {{"word": key, "n": sum(row["n"] for row in rows) * factor}}

def words(line):
    with open("weight") as file:
        weight = int(file.read()) * int(os.environ["WEIGHT"])
    for word in line.split():
        yield {{"word": word, "n": weight * {mapper}}}

result = shuffled.read("in").flat_map(words).group_by("word").map_groups(total).write(
    "out.jsonl", cache="cache", overwrite=True, files=["weight"]
)
with open("out.jsonl") as file:
    print(json.dumps([result.counters["TOTAL_LAUNCHED_MAPS"], {{row["word"]: row["n"] for row in map(json.loads, file)}}]))
"""


def test_only_what_has_changed_runs_again(script: Script) -> None:
    def run(reducer: str = "    factor = 1", mapper: int = 1, weight: str = "1") -> object:
        return json.loads(script(JOB.format(reducer=reducer, mapper=mapper), WEIGHT=weight).stdout)

    Path("in").mkdir()
    Path("in/b.txt").write_text("x y\n")
    Path("in/c.txt").write_text("x\n")
    Path("weight").write_text("1")
    # The job has two steps, and each has a map for each file.
    assert run() == [4, {"x": 2, "y": 1}]
    assert run() == [0, {"x": 2, "y": 1}]
    assert run(reducer="    factor = 5\n    factor *= 2") == [0, {"x": 20, "y": 10}]
    Path("in/a.txt").write_text("y y\n")
    assert run() == [2, {"x": 2, "y": 3}]
    assert run(mapper=2) == [6, {"x": 4, "y": 6}]
    assert run(weight="3") == [6, {"x": 6, "y": 9}]
    Path("weight").write_text("4")
    assert run() == [6, {"x": 8, "y": 12}]


def test_another_version_of_a_package_is_a_miss(script: Script) -> None:
    source = """
import sys
sys.path.append("site-packages")
import shuffled
result = shuffled.read("in.txt").map(lambda line: line).write("out.txt", cache="cache", overwrite=True, requirements=["thing"])
print(result.counters["CACHED_MAPS"])
"""
    Path("in.txt").write_text("x\n")
    info = Path("site-packages/thing-1.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: thing\nVersion: 1\n")
    assert [script(source).stdout for _ in range(2)] == ["0\n", "1\n"]
    (info.rename("site-packages/thing-2.dist-info") / "METADATA").write_text("Name: thing\nVersion: 2\n")
    assert script(source).stdout == "0\n"
