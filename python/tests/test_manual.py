"""Runs the examples of docs/guide/python.md.

A block after "Save this as `NAME`:" becomes that file. The other blocks of Python run in one session, and a block of text
after one of them is what it must print.
"""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

PAGE = Path(__file__).parents[2] / "docs/guide/python.md"
BLOCK = re.compile(r"(?:as `(?P<name>[^`]+)`:\n\n)?```(?P<language>\w+)\n(?P<code>.*?)```\n(?:\n```text\n(?P<prints>.*?)```)?", re.DOTALL)


def test_the_examples(cluster: str, capsys: pytest.CaptureFixture[str], tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    session: dict[str, Any] = {"__name__": "__main__"}
    page = PAGE.read_text().replace("10.0.0.5:7440", cluster).replace("/shared/", f"{tmp_path}/").replace("/opt/jobs/", f"{tmp_path}/")
    blocks = list(BLOCK.finditer(page))
    assert {block["language"] for block in blocks} == {"text", "jsonl", "python", "crontab"}
    for block in blocks:
        if block["name"]:
            Path(block["name"]).parent.mkdir(exist_ok=True, parents=True)
            Path(block["name"]).write_text(block["code"])
        elif block["language"] == "crontab":
            run_cron_line(block["code"], tmp_path)
        elif "airflow" in block["code"]:
            run_airflow_task(block["code"], monkeypatch)
        else:
            exec(block["code"], session)
            assert capsys.readouterr().out == (block["prints"] or ""), block["code"]


def run_cron_line(line: str, folder: Path) -> None:
    """Run the command twice, as after a lost connection. The second run must attach to the first."""
    command = line.split(None, 5)[5].replace(f"{folder}/venv/bin/python", sys.executable)
    command = re.sub(r"\$\(date .*?\)", "2026-01-31", command)
    first, second = (subprocess.run(command, shell=True, capture_output=True, text=True, check=True) for _ in range(2))
    assert "Attached" not in first.stderr
    assert "Attached" in second.stderr
    assert Path("reports/2026-01-31.csv").read_text() == "page,count\n/,2\n/pricing,1\n"


def run_airflow_task(code: str, monkeypatch: pytest.MonkeyPatch) -> None:
    """Run the body of the task, without Airflow."""
    monkeypatch.syspath_prepend(os.getcwd())
    os.rename("clicks/2026-01-31.jsonl", "clicks/2026-02-01.jsonl")
    Path("task.py").write_text("def task():\n" + code[code.index("        from daily") : code.index("\n\n    report()")])
    assert runpy.run_path("task.py", {"ds": "2026-02-01"})["task"]() == [os.path.abspath("reports/2026-02-01.csv")]
