"""Measured runs of the Action against the loopback GitHub and models."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.project import commit, project
from tests.support.github import FakeGitHub
from tests.support.github_action import ENTRYPOINT, Action, Finished
from tests.support.github_scenes import MEAN, reviewer
from tests.support.models import FakeModels

STOPWATCH = Path(__file__).with_name("stopwatch.py")


class Unsound(Exception):
    """A run did not do the work that it was to be timed on."""


@dataclass(frozen=True)
class Run:
    finished: Finished
    calls: list
    wall: float
    cpu: float
    peak: float
    """Megabytes of the largest single process."""

    def reached(self, modules):
        """How many of the modules had their added lines in a prompt's diff. Context has no plus sign."""
        added = re.compile(r'^\d+ \+.*"(\w+) is over its limit', re.MULTILINE)
        return len({module.name for module in modules} & {n for call in self.calls for n in added.findall(call.text)})

    @property
    def input_tokens(self):
        return sum(call.usage.input for call in self.calls)


def timed(github, models, command, event, env, /, **inputs):
    with tempfile.TemporaryDirectory() as directory:
        figures, first = Path(directory, "figures"), len(models.calls)
        action = Action(github, directory, env, **inputs)
        action.command = [sys.executable, "-I", "-S", STOPWATCH, figures, *command]
        finished = action.start(event).wait(timeout=900)
        wall, cpu, peak = map(float, figures.read_text().split())
    return Run(finished, models.calls[first:], wall, cpu, peak / 1e6)


def review(python, github, event, *, ends=("passed",), latency=0.0, bugs=(MEAN,), calls=True, **inputs):
    """With three vendors' keys, whose caches start cold. The `bugs` are reported where they are planted."""
    with FakeModels(reviewer(*bugs), latency) as models:
        run = timed(github, models, [python, "-I", ENTRYPOINT], event, models.env, **inputs)
    if run.finished.gate not in ends or (calls and not run.calls) or models.invalid:
        raise Unsound(f"expected a review that ends {' or '.join(ends)}, and got:\n{run.finished.log[-2000:]}")
    return run


@contextmanager
def hosted(size, server=FakeGitHub):
    """A GitHub whose main branch holds a project of so many files, and that branch's commit."""
    with tempfile.TemporaryDirectory() as directory, server(Path(directory), enterprise=True) as github:
        yield github, commit(github, "main", project(size))


def installed_megabytes(python):
    """The files of the interpreter's virtual environment, programs and bytecode included."""
    asked = subprocess.run([python, "-I", "-c", "import sys; print(sys.prefix)"], capture_output=True, check=True)
    files = (Path(root, name) for root, _, names in os.walk(os.fsdecode(asked.stdout.strip())) for name in names)
    return sum(file.lstat().st_size for file in files) / 1e6
