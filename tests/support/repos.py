"""Real git repositories for tests, and the command run inside them."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.forks import Forked

MAIN = Path(__file__).parents[2] / "reviewer/__main__.py"
CONFIG = "[core]\nrepositoryformatversion = 0\nfilemode = true\nbare = false\n"


def run_reviewer(*arguments, cwd=None, env=None, stdin=None):
    """In a new interpreter if `env` holds a setting that Python reads at start-up, and otherwise in a fork."""
    arguments, whole = list(map(str, arguments)), {**os.environ, **(env or {})}
    if any(name.startswith(("PYTHON", "LC_", "LANG")) for name in env or ()):
        command = [sys.executable, "-I", "-m", "reviewer", *arguments]
        return subprocess.run(command, cwd=cwd, env=whole, input=stdin, capture_output=True, text=True, timeout=180)
    process = Forked(MAIN, arguments, cwd or Path.cwd(), whole, stdin or "")
    out, err = process.communicate(timeout=180)
    return subprocess.CompletedProcess(arguments, process.returncode, out, err)


def files_under(directory):
    found = (f"{parent}/{name}" for parent, _, names in os.walk(directory) for name in names)
    return {file.removeprefix(f"{directory}/"): Path(file).read_bytes() for file in found}


class Repo:
    _starts = {}
    """The files of a new repository after its first commits, by what was committed. Most tests start alike."""

    def __init__(self, path: Path):
        self.path = path
        self.env = {}
        if (path / ".git").exists():
            return
        # What `git init -b main` writes. Here and below, a file spares each test a process.
        for directory in ("objects/info", "objects/pack", "refs/heads", "refs/tags"):
            (path / ".git" / directory).mkdir(parents=True, exist_ok=True)
        self.write({".git/HEAD": "ref: refs/heads/main\n", ".git/config": CONFIG})

    def git(self, *arguments):
        env = os.environ | self.env if self.env else None
        done = subprocess.run(["git", *map(str, arguments)], cwd=self.path, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="replace").strip()

    def write(self, files):
        """Path to text or bytes; None deletes the file."""
        for name, content in files.items():
            file = self.path / name
            if content is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files=None, message="chore: change"):
        return self._build((None, files or {}, message))

    def propose(self, base, head, message="feat: change", branch="feature"):
        """Commits `base` on main and `head` on a new branch, and stays there."""
        return self._build((None, base or {}, "chore: start"), (branch, head or {}, message))

    def _build(self, *commits):
        """Each commit is a branch to start or None, the files to write, and a message."""
        git = self.path / ".git"
        is_new = git.is_dir() and not (git / "index").exists() and list(self.path.iterdir()) == [git]
        settings = {name: os.environ[name] for name in os.environ if name.startswith("GIT_")} | self.env
        start = repr((commits, settings, files_under(self.path))) if is_new else None
        if start in self._starts:
            self.write(self._starts[start])
            return self.tip()
        for branch, files, message in commits:
            if branch:
                self.git("checkout", "-q", "-b", branch)
            self.write(files)
            self.git("add", "-A")
            self.git("commit", "-q", "--allow-empty", "-m", message)
        if is_new and len(start) < 10_000:
            self._starts[start] = files_under(self.path)
        return self.tip()

    def tip(self, ref="HEAD"):
        file = self.path / ".git" / ref
        if not file.is_file():
            return self.git("rev-parse", ref)
        target = file.read_text().strip()
        return self.tip(target.removeprefix("ref: ")) if target.startswith("ref: ") else target

    def reviewer(self, *arguments, env=None):
        return run_reviewer(*arguments, cwd=self.path, env=env)

    def review(self, *arguments, env=None):
        """The exit code and JSON result of `reviewer review`."""
        done = self.reviewer("review", *arguments, "--format", "json", env=env)
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)
