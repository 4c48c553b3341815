"""The tests run the real binary: $SHUFFLED_BINARY, or else the one on the PATH. `make test-python` builds it."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cloudpickle
import pytest

PACKAGE_ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(PACKAGE_ROOT))

from shuffled import _binary

Script = Callable[..., "subprocess.CompletedProcess[str]"]


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHUFFLED_BINARY", os.path.abspath(_binary.find()))
        patch.setenv("SHUFFLED_SECRET_FILE", str(tmp_path_factory.mktemp("config") / "secret"))
        patch.setenv("PYTHONPATH", str(PACKAGE_ROOT))
        yield


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, request: pytest.FixtureRequest) -> None:
    """Each test has a folder of its own, and its functions are pickled by value, as a script's are."""
    monkeypatch.chdir(tmp_path)
    cloudpickle.register_pickle_by_value(request.module)


@pytest.fixture
def script() -> Script:
    """Runs source code as job.py, in a new Python."""

    def run(source: str, **env: str) -> "subprocess.CompletedProcess[str]":
        Path("job.py").write_text(source)
        done = subprocess.run([sys.executable, "job.py"], env={**os.environ, **env}, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done

    return run


def wait_until(condition: Callable[[], Any]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start_node(folder: Path, path: str) -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [_binary.find(), "start-node", "--name=a", f"--bind={address}", f"--data-dir={folder}", "--slots=2", "--log-level=error"]
    # The node can import nothing of the tests' own, nor the package.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def is_ready() -> bool:
        assert node.poll() is None
        listed = subprocess.run([command[0], "nodes", "--json", f"--cluster={address}"], capture_output=True, check=False)
        return listed.returncode == 0 and any(node["slots"] for node in json.loads(listed.stdout)["nodes"])

    with subprocess.Popen(command, env={**env, "PATH": path}, cwd=folder) as node:
        try:
            wait_until(is_ready)
            yield address
        finally:
            node.kill()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory: pytest.TempPathFactory, environment: None) -> Iterator[str]:
    """A node whose Python has no third-party package."""
    folder = tmp_path_factory.mktemp("bin")
    name = f"python3.{sys.version_info.minor}"
    (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    (folder / name).chmod(0o755)
    yield from start_node(tmp_path_factory.mktemp("node"), str(folder))


@pytest.fixture
def old_cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """A node that has only Python 3.6."""
    folder = tmp_path_factory.mktemp("bin")
    (folder / "python3.6").symlink_to(sys.executable)
    yield from start_node(tmp_path_factory.mktemp("node"), str(folder))


def jsonl(name: str, rows: list[Any]) -> str:
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def lines(name: str, rows: Any) -> str:
    Path(name).write_text("".join(f"{row}\n" for row in rows))
    return name
