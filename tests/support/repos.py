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


class Repo:
    def __init__(self, path: Path):
        self.path = path
        if (path / ".git").exists():
            return
        # What `git init -b main` writes. Here and below, a file spares each test a process.
        for directory in ("objects/info", "objects/pack", "refs/heads", "refs/tags"):
            (path / ".git" / directory).mkdir(parents=True, exist_ok=True)
        self.write({".git/HEAD": "ref: refs/heads/main\n", ".git/config": CONFIG})

    def git(self, *arguments):
        done = subprocess.run(["git", *map(str, arguments)], cwd=self.path, capture_output=True)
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
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        head = (self.path / ".git/HEAD").read_text().strip()
        return (self.path / ".git" / head[5:]).read_text().strip() if head.startswith("ref: ") else head

    def propose(self, base, head, message="feat: change"):
        """Commits `base` on main and `head` on the branch `feature`, and stays there."""
        self.commit(base, "chore: start")
        self.git("checkout", "-q", "-b", "feature")
        return self.commit(head, message)

    def reviewer(self, *arguments, env=None):
        return run_reviewer(*arguments, cwd=self.path, env=env)

    def review(self, *arguments, env=None):
        """The exit code and JSON result of `reviewer review`."""
        done = self.reviewer("review", *arguments, "--format", "json", env=env)
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)
