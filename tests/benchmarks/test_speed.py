"""The benchmark's counts, which do not depend on the machine. Nothing here judges a time."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.speed.project import PACKAGE_SIZE, Module, edits, open_pull, spread
from benchmarks.speed.rows import MEASURES, Setup
from benchmarks.speed.runs import STOPWATCH, Unsound, hosted, review
from reviewer.context.syntax import parses

pytestmark = pytest.mark.slow

SETUP = Setup(sys.executable, peer=None, repeats=1)


@pytest.mark.parametrize("changed", [False, True])
def test_the_generated_source_parses_in_each_language(changed):
    modules = [Module(package * PACKAGE_SIZE) for package in range(5)]
    assert {module.ending for module in modules} == {"py", "ts", "go"}
    assert all(parses(module.path, module.text(changed=changed)) for module in modules)


def test_the_stopwatch_sees_the_memory_and_exit_code_of_its_command(tmp_path):
    program = "held = b'x' * 60_000_000; raise SystemExit(7)"
    done = subprocess.run([sys.executable, STOPWATCH, tmp_path / "figures", sys.executable, "-c", program])
    assert done.returncode == 7
    assert 60e6 < float((tmp_path / "figures").read_text().split()[2]) < 100e6


def test_a_run_that_did_not_review_gives_no_figure():
    with hosted(20) as (github, base), pytest.raises(Unsound, match="expected a review"):
        review(sys.executable, github, open_pull(github, base, edits(spread(2, 20))).event(), models="none")


def test_ten_files_cost_at_most_seventeen_api_calls():
    times, calls = MEASURES["overhead"](SETUP)
    assert times.met is None
    assert calls.met


def test_only_a_changed_chunk_is_read_again():
    assert [row.met for row in MEASURES["reuse"](SETUP)] == [True, True]


def test_the_command_prints_a_table_whose_counted_targets_are_met():
    command = [sys.executable, "-m", "benchmarks.speed", "coverage"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("| yes |")) == (0, 2), done.stdout + done.stderr
