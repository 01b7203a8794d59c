"""Runs the product in a process of its own, forked from one that has already imported it.

Imports are most of a short run's time. A test of start-up itself needs a new interpreter, and starts one.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.forks", "tests.support.preloaded"])


def _run(script, arguments, cwd, env, streams):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    for number, (name, path) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
        setattr(sys, name, os.fdopen(number, "w" if number else "r", 1, "utf-8", "backslashreplace", closefd=False))
    sys.argv = [script, *arguments]
    runpy.run_path(script, run_name="__main__")


class Forked:
    """The part of `subprocess.Popen` that tests use.

    With `merged`, standard error joins standard output. With `output`, standard output goes to that file.
    """

    def __init__(self, script, arguments, cwd, env, stdin="", merged=False, output=None):
        self._directory = tempfile.TemporaryDirectory()
        source, self._out, self._err = (Path(self._directory.name, name) for name in ("in", "out", "err"))
        self._out = output or self._out
        for path, text in ((source, stdin), (self._out, ""), (self._err, "")):
            path.write_text(text)
        streams = source, self._out, self._out if merged else self._err
        self._process = _CONTEXT.Process(target=_run, args=(str(script), arguments, cwd, env, streams))
        self._process.start()

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, signal):
        os.kill(self._process.pid, signal)

    def terminate(self):
        self._process.terminate()

    def communicate(self, timeout):
        with self._directory:
            self._process.join(timeout)
            if self.returncode is None:
                self._process.kill()
                raise subprocess.TimeoutExpired(self._process.name, timeout)
            return self._out.read_text(), self._err.read_text()
