"""Running jobs, each in a process of its own, so that a crash or a hang loses only that one."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]

_OPTIONAL = "PIL|astropy|av|imagecodecs|matplotlib|netpbmfile|platformdirs|rich|skimage|tifffile|typer"
_NOT_COLLECTED, _NONE_CHOSEN = (2, 4), 5  # pytest's exit codes
_LINES = 150


class Job(NamedTuple):
    """A command. One that times something runs `alone`; the others mostly compile, and run side by side."""

    name: str
    command: list[str]
    alone: bool = False
    environment: tuple[tuple[str, str], ...] = ()
    may_be_empty: bool = False

    def is_in(self, part: str) -> bool:
        return f"{self.name}/".startswith(f"{part}/")


class Outcome(NamedTuple):
    name: str
    verdict: str
    seconds: float
    output: str

    @property
    def failed(self) -> bool:
        return self.verdict.isupper()

    @property
    def summary(self) -> str:
        return f"{self.name:<48} {self.seconds:4.0f} s  {self.verdict}"


def run_stage(jobs: list[Job], seconds: float) -> Iterator[Outcome]:
    """Run `jobs` within `seconds`. One that runs alone may use half of what is left, unless it is the last."""
    end = time.monotonic() + seconds
    for alone, group in groupby(jobs, lambda job: job.alone):
        with ThreadPoolExecutor(1 if alone else max(1, (os.cpu_count() or 1) - 2)) as pool:
            yield from pool.map(
                lambda job: _run(job, (end - time.monotonic()) / (2 if job.alone and job != jobs[-1] else 1)), group
            )


def _run(job: Job, seconds: float) -> Outcome:
    start, environment = time.monotonic(), os.environ | {"PYTHONUNBUFFERED": "1"} | dict(job.environment)
    try:
        process = subprocess.Popen(
            job.command,
            cwd=ROOT,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        return Outcome(job.name, "FAILED", 0, str(error))
    try:
        output = process.communicate(timeout=max(seconds, 0))[0]
        verdict = "FAILED" if process.returncode else "done"
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        output, verdict = process.communicate()[0], "OUT OF TIME"
    if process.returncode in _NOT_COLLECTED and (absent := re.search(f"No module named '({_OPTIONAL})'", output)):
        output, verdict = "", f"skipped: needs {absent[1]}"
    if process.returncode == _NONE_CHOSEN and job.may_be_empty:
        output, verdict = "", "skipped: has no quick test"
    return Outcome(job.name, verdict, time.monotonic() - start, "\n".join(output.rstrip().splitlines()[-_LINES:]))
