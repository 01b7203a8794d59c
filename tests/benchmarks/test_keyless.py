import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

RUNNER = Path(__file__).parents[2] / "benchmarks" / "keyless.py"


def test_blocks_and_crashes_are_counted_and_shown(repo):
    repo.commit({"a.py": "a = 1\n"})
    repo.commit({"a.py": "a = missing\n", ".github/reviewer.yml": "ignore: [\n"})
    repo.commit({"a.py": "a = 2\n"})
    done = subprocess.run([sys.executable, RUNNER, repo.path], capture_output=True, text=True)
    assert json.loads(done.stdout.splitlines()[-1])["gates"] == {"blocked": 1, "crashed": 1}
    assert "BLOCK high a.py:1 Undefined name `missing`" in done.stdout
    assert done.returncode == 1
