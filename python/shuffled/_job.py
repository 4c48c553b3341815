"""Follows a running job, through the statuses that the binary prints, and turns its end into a Result or a JobError."""

from __future__ import annotations

import json
import linecache
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from . import _binary, _options

Status = dict[str, Any]
# How often the progress line is drawn, in seconds: in a terminal or a notebook, and in a log.
LIVE_INTERVAL, LOG_INTERVAL = 0.25, 10


class JobError(Exception):
    """A job was refused, failed or was cancelled. Its output is as it was before.

    If a function raised an exception, `traceback` is the function's own, and `file`, `line` and `text` give the record.
    For `map_groups`, `key` gives the group. What is not known is None.
    """

    __module__ = "shuffled"

    def __init__(self, message: str, status: Status | None = None) -> None:
        super().__init__(message)
        failure = (status or {}).get("failure", {})
        self.status = status
        self.traceback: str | None = with_source(failure["log"]) if "log" in failure else None
        self.file: str | None = failure.get("file")
        self.line: int | None = failure.get("line")
        if not self.line and (named := re.search(f"{re.escape(str(self.file))}, line ([0-9]+): ", message)):
            self.line = int(named[1])  # For a record that cannot be read, only the message has it.
        self.text: str | None = failure.get("text")
        self.key: str | None = failure.get("key")

    def __str__(self) -> str:
        message = str(self.args[0])
        return f"{message.split(chr(10) + '  | ')[0]}\n\n{self.traceback.rstrip()}" if self.traceback else message


def too_large(limit: int) -> JobError:
    return JobError(f"the result has more than collect()'s max_size of {limit} bytes: raise that, or use write()")


def with_source(traceback: str) -> str:
    """Add the lines of source that a worker could not read, since the script or the notebook is only here."""

    def add(frame: re.Match[str]) -> str:
        source = linecache.getline(frame[1], int(frame[2])).strip()
        return f"{frame[0]}    {source}\n" if source else frame[0]

    return re.sub(r'(?m)^  File "(.*)", line (\d+), in .*\n(?!    )', add, traceback)


class Result(NamedTuple):
    """What a job that has succeeded wrote and counted."""

    id: str
    files: list[str]
    counters: dict[str, int]
    """The engine's counters, such as MAP_INPUT_RECORDS, and those of `shuffled.count` in its default group."""
    user_counters: dict[str, dict[str, int]]
    """All counters of `shuffled.count`, by group."""
    status: Status
    """All that `shuffled status --json` shows."""

    def __repr__(self) -> str:
        return f"<shuffled.Result of the job {self.id}: {len(self.files)} file(s) at {self.status['output']}>"


def call(arguments: list[str]) -> str:
    """Run a command of the binary, and return what it prints."""
    done = subprocess.run([_binary.find(), *arguments], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode != 0:
        raise JobError(done.stderr.decode(errors="replace").strip().removeprefix("shuffled: "))
    return done.stdout.decode(errors="surrogateescape")


class Command:
    """A command that follows a job: `run`, `submit` or `wait`. A thread reads the statuses that it prints."""

    def __init__(self, arguments: list[str], detach: bool = False) -> None:
        self.status: Status = {}
        self.messages = ""
        self.started, self.ended = threading.Event(), threading.Event()
        self.stderr = tempfile.TemporaryFile()  # noqa: SIM115
        # In a session of its own, a detached job is not cancelled by a Ctrl-C that was meant for something else.
        command = [_binary.find(), *arguments, "--quiet", "--statuses"]
        self.process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=self.stderr, start_new_session=detach
        )
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        try:
            with self.process, self.stderr:
                for line in self.process.stdout or ():
                    self.status = json.loads(line)
                    self.started.set()
                self.process.wait()
                self.stderr.seek(0)
                self.messages = self.stderr.read().decode(errors="replace")
        finally:
            self.ended.set()
            self.started.set()

    def interrupt(self) -> None:
        """Do what Ctrl-C does, and wait until the job has been cancelled."""
        self.process.send_signal(signal.SIGINT)
        self.ended.wait()

    def error(self) -> JobError:
        message = self.status.get("error") or self.messages.strip().removeprefix("shuffled: ")
        return JobError(message or f"the shuffled binary ended with the status {self.process.returncode}", self.status or None)


class Job:
    """A job that has started. `write(detach=True)` returns one."""

    def __init__(self, id: str, options: Mapping[str, Any], command: Command | None) -> None:
        self.id = id
        self._options, self._command = options, command
        self._cluster = _options.flags(options, _options.CLUSTER_FLAGS)
        # The most bytes that a step may write, by its name.
        self._limits: dict[str, int] = {}

    def __repr__(self) -> str:
        return f"<shuffled.Job {self.id}>"

    @classmethod
    def start(cls, arguments: list[str], options: Mapping[str, Any], detach: bool) -> Job:
        """Start a job. Once this returns, the job needs none of the files that it ships."""
        if detach and options.get("cluster"):
            return cls(call([*arguments, "--detach"]).strip(), options, None)
        command = Command(arguments, detach)
        try:
            command.started.wait()
        except KeyboardInterrupt:
            command.interrupt()
            raise
        if not command.status:
            raise command.error()
        return cls(command.status["id"], options, command)

    def status(self) -> Status:
        """Return what `shuffled status --json` shows. Its "state" is queued, running, succeeded, failed or cancelled."""
        status: Status = self._command.status if self._command else json.loads(call(["status", self.id, "--json", *self._cluster]))
        return status

    def cancel(self) -> None:
        """Stop the job, and leave its output as it was. A job that has committed its output goes on to succeed."""
        if self._command:
            self._command.interrupt()
        else:
            call(["cancel", self.id, *self._cluster])

    def wait(self) -> Result:
        """Wait for the job's end, and return its result or raise a JobError. Ctrl-C cancels the job."""
        command = self._command or Command(["wait", self.id, *self._cluster, *_options.flags(self._options, ["logs"])])
        progress = Progress()
        try:
            while not command.ended.wait(LIVE_INTERVAL):
                if self._options.get("progress", True) and command.status:
                    progress.show(command.status)
                self._check_limits(command)
        except KeyboardInterrupt:
            self.cancel()
            command.ended.wait()
            raise
        finally:
            progress.erase()
        # The messages are the warnings and, if the user has asked for them, the logs. The error comes last.
        print(
            re.split(r"(?m)^shuffled: ", command.messages)[0] if command.process.returncode else command.messages, end="", file=sys.stderr
        )
        status = command.status
        if status.get("state") != "succeeded":
            raise command.error()
        own = status["user_counters"] or {}
        return Result(self.id, self._files(status["output"]), {**own.get("python", {}), **status["counters"]}, own, status)

    def _check_limits(self, command: Command) -> None:
        for step in command.status.get("steps") or ():
            limit = self._limits.get(step["name"])
            if limit is not None and (step.get("counters") or {}).get("BYTES_WRITTEN", 0) > limit:
                self.cancel()
                if command.status.get("state") != "succeeded":  # Otherwise collect has a result to remove.
                    raise too_large(limit)

    def _files(self, output: str) -> list[str]:
        if "://" in output:
            lines = call(["fs", *self._cluster, "-ls", "-R", output]).splitlines()
            paths = [line.split(None, 7)[7] for line in lines if line.startswith("-")]
        elif os.path.isdir(output):
            paths = [os.path.join(folder, name) for folder, _, names in os.walk(output) for name in names]
        else:
            paths = [output]
        return sorted(path for path in paths if path == output or not os.path.basename(path).startswith(("_", ".")))


class Progress:
    """One line on standard error, which is drawn over in a terminal or a notebook, and repeated now and then in a log."""

    def __init__(self) -> None:
        self.is_live = "ipykernel" in sys.modules or (sys.stderr.isatty() and os.environ.get("TERM") != "dumb")
        self.width, self.shown = 0, time.monotonic()

    def show(self, status: Status) -> None:
        steps = status["steps"] or []
        line = status["state"]
        for number, step in enumerate(steps, 1):
            if step["state"] == "running":
                done = step["map_progress"]
                if step["reduces"]["total"]:
                    done = (done + (step["copy_progress"] + step["reduce_progress"]) / 2) / 2
                line = f"step {number} of {len(steps)}, {step['name']:.20} {'█' * int(20 * done):░<20} {int(100 * done)}%"
        line = f"waiting: {status['waiting'].removeprefix('waiting ')}" if status.get("waiting") else line
        if self.is_live:
            line = line[:79]
            print("\r" + line.ljust(self.width), end="", file=sys.stderr, flush=True)
            self.width = len(line)
        elif time.monotonic() - self.shown >= LOG_INTERVAL:
            print(f"{status['id']}: {line}", file=sys.stderr, flush=True)
            self.shown = time.monotonic()

    def erase(self) -> None:
        if self.width:
            print("\r" + " " * self.width + "\r", end="", file=sys.stderr, flush=True)
