"""Runs the Action for an event as a runner would, against the loopback GitHub."""

import io
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from reviewer.action import main
from reviewer.github.clock import Clock
from tests.support.forks import Forked
from tests.support.github import TOKEN

ENTRYPOINT = Path(__file__).parents[2] / "entrypoint.py"
NEW_INTERPRETER = (sys.executable, "-I", ENTRYPOINT)


@dataclass
class Finished:
    code: int
    log: str
    outputs: dict
    job_summary: str
    result: dict | None
    requests: list
    """The API requests made while it ran; git's are left out."""
    sleeps: list
    """The seconds that an in-process run waited for GitHub. No real time passes."""

    @property
    def gate(self):
        return self.outputs.get("gate_status")

    @property
    def writes(self):
        return [request for request in self.requests if request.is_write]


class Action:
    """Keywords are inputs, here for every run and in each method for one. `env` is the step's own."""

    command = None
    """What `start` runs, such as `NEW_INTERPRETER`. With none, it runs the entrypoint in a fork."""

    def __init__(self, github, directory, env=None, **inputs):
        self.github, self.directory, self.env, self.inputs = github, Path(directory), env or {}, inputs
        self.workspace = self.directory / "workspace"
        self.workspace.mkdir(parents=True, exist_ok=True)

    def run(self, event, **inputs):
        """In this process, which is several times faster than `spawn`. Main thread only."""
        job, log = _Job(self, event, inputs), io.StringIO()

        def sleep(seconds):
            job.sleeps.append(seconds)
            self.github.now += timedelta(seconds=seconds)

        with redirect_stdout(log):
            code = main(job.env, Clock(now=lambda: self.github.now, sleep=sleep))
        return job.finished(code, log.getvalue())

    def spawn(self, event, **inputs):
        """In a process of its own. Safe inside a hook, which is how to make two runs race."""
        return self.start(event, **inputs).wait()

    def start(self, event, **inputs):
        """Returns at once, with `.process` to signal and `.wait()`."""
        job = _Job(self, event, inputs)
        if self.command is None:
            job.process = Forked(ENTRYPOINT, [], self.workspace, job.env, merged=True)
            return job
        job.process = subprocess.Popen(
            self.command, cwd=self.workspace, env=job.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        return job


class _Job:
    def __init__(self, action, event, inputs):
        self.action, self.sleeps, self.process = action, [], None
        self.first_request = len(action.github.requests)
        self.temp = Path(tempfile.mkdtemp(dir=action.directory, prefix="job-"))
        files = {name: self.temp / name for name in ("GITHUB_EVENT_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for name, path in files.items():
            path.write_text(json.dumps(event.payload) if name == "GITHUB_EVENT_PATH" else "")
        inputs = {"github_token": TOKEN} | action.inputs | inputs
        self.env = {
            **os.environ,
            **action.github.env,
            **{name: str(path) for name, path in files.items()},
            "GITHUB_EVENT_NAME": event.name,
            "GITHUB_WORKSPACE": str(action.workspace),
            "GITHUB_RUN_ID": "77",
            **{f"INPUT_{name.upper()}": str(value) for name, value in inputs.items()},
            **action.env,
        }

    def wait(self, timeout=120):
        log, _ = self.process.communicate(timeout=timeout)
        return self.finished(self.process.returncode, log)

    def finished(self, code, log):
        written = re.findall(r"^(\w+)<<(\w+)\n(.*?)\n\2$", (self.temp / "GITHUB_OUTPUT").read_text(), re.M | re.S)
        outputs = {name: value for name, _, value in written}
        file = outputs.get("result_file")
        result = json.loads((self.action.workspace / file).read_bytes()) if file else None
        requests = [each for each in self.action.github.requests[self.first_request :] if not each.is_git]
        job_summary = (self.temp / "GITHUB_STEP_SUMMARY").read_text()
        return Finished(code, log, outputs, job_summary, result, requests, self.sleeps)
