"""This repository as the thing under test."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INJECTION = {
    ".github/workflows/a.yml": (
        "on: issues\njobs:\n  a:\n    runs-on: x\n    steps:\n      - run: echo ${{ github.event.issue.title }}\n"
    )
}
LEAK = {"settings.py": 'TOKEN = "' + "ghp" + "_" + "u8Jq3ZxT1mWc7RbN5vKe9LdH2sYf6GaP0oXi" + '"\n'}


def run(*command, cwd=ROOT, **options):
    return subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=900, **options)


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
