import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from benchmarks import quality
from reviewer.change.git import Git
from reviewer.domain.result import Usage
from tests.support.github_scenes import CLEAN, LAST, MEAN, PURGE, reporting, reviewer
from tests.support.models import Status, finding
from tests.support.repos import Repo

pytestmark = pytest.mark.slow

PRICES = "prices:\n  a: {input: 1000, output: 0}\n"
PADDING = "".join(f"\n\ndef other{n}():\n    return {n}\n" for n in range(5))
GREETING = finding(path="greet.py", line=2, evidence='return "Hello, " + name')


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Two fixes and one clean commit. The settings came last."""
    repo = Repo(tmp_path_factory.mktemp("history"))
    private = {"private/mean.py": "def mean(values):\n    return 'classified'\n"}
    repo.commit({"mean.py": MEAN.planted["mean.py"] + PADDING} | LAST.planted | private, "feat: start")
    proof = {"tests/test_mean.py": "def test_giveaway():\n    mean([])\n", "CHANGES.md": "giveaway\n"}
    repo.commit({"mean.py": MEAN.fixed["mean.py"] + PADDING} | proof, "fix: giveaway on an empty list")
    repo.commit(LAST.fixed, "Fix the index")
    repo.commit(CLEAN, "feat: greet")
    repo.commit({".github/reviewer.yml": PRICES + "never_send: [private/]\n"}, "chore: settings")
    return repo


@pytest.fixture
def measure(history, models, monkeypatch, capsys):
    def measure(*flags):
        monkeypatch.setattr(sys, "argv", ["quality", str(history.path), "--models", models.spec("a"), *flags])
        code = quality.run(quality.parse())
        return code, " ".join(capsys.readouterr().out.split())

    return measure


def chosen(repo, seed=0, bugs=10):
    cases = quality.choose(list(quality.history(Git(repo.path), 100)), bugs, 10, 150, seed)
    return [commit.subject for commit in cases]


def test_it_scores_catches_misses_and_cost_and_leaves_the_repository_alone(history, models, measure):
    def files():
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in history.path.rglob("*")}

    before, models.respond = files(), reviewer(MEAN)
    code, said = measure("--max-cost", "100")
    assert code == 0
    assert "Bugs caught: 1 of 2" in said
    assert "Bugs blocked: 1 of 2" in said
    assert "False blocks: 0 of 1" in said
    assert f"high mean.py:2 {MEAN.title}" in said
    assert f"${sum(call.usage.input for call in models.calls) / 1000:.2f} for 3 reviews" in said
    assert files() == before


def test_no_prompt_gives_the_answer_away_or_holds_what_must_not_be_sent(models, measure):
    measure("--max-cost", "100", "--clean", "0")
    prompts = "\n".join(call.text for call in models.calls)
    assert f"+    {MEAN.line}" in prompts
    assert f"-    {MEAN.mended}" in prompts
    assert not [word for word in ("giveaway", "Fix the index", "classified") if word in prompts]


def test_a_case_holds_neither_the_tests_of_its_fix_nor_older_settings(history, tmp_path):
    origin = Git(history.path)
    (fix,) = [commit for commit in quality.history(origin, 100) if "giveaway" in commit.subject]
    git = Git(tmp_path)
    base, head = quality.prepare(origin, fix, "block_on: low\n", tmp_path).split("..")
    assert git.text("diff", "--name-only", base, head) == "mean.py"
    assert "test_mean" not in git.text("ls-tree", "-r", base)
    assert git.text("show", f"{base}:.github/reviewer.yml") == "block_on: low"


def test_a_block_on_a_clean_commit_is_false_and_a_finding_elsewhere_is_no_catch(models, measure):
    elsewhere = finding(path="mean.py", line=22, evidence="return 4")
    about = {"Hello": GREETING, MEAN.line: elsewhere, LAST.line: LAST.report()}
    models.respond = lambda call: reporting(*(said for code, said in about.items() if code in call.text))(call)
    _, said = measure("--max-cost", "100")
    assert "False blocks: 1 of 1" in said
    assert "Bugs caught: 1 of 2" in said
    assert "Bugs blocked: 0 of 2" in said


def test_the_cap_holds_over_all_cases_and_a_case_cut_short_is_not_scored(models, measure):
    measure("--max-cost", "100", "--bugs", "1", "--clean", "0")
    cap = sum(call.usage.input for call in models.calls) / 1000 * 1.8
    models.calls.clear()
    code, said = measure("--max-cost", str(cap))
    assert 0 < sum(call.usage.input for call in models.calls) / 1000 <= cap
    assert code == 3
    assert "Stopped after 2 of 3 cases: the cap" in said
    assert "False blocks: no case Not scored: 1 degraded" in said


def test_a_dead_provider_stops_the_run_and_is_no_miss(models, measure):
    models.respond = lambda call: Status(401)
    code, said = measure("--max-cost", "100")
    assert code == 3
    assert "Stopped after 1 of 3 cases: no model answers. Bugs caught: no case" in said


def test_cases_leave_out_cosmetic_fixes_large_commits_and_those_fixed_next(repo):
    repo.commit({"start.py": "a = 1\n"})
    repo.commit(PURGE.planted, "feat: purge")
    repo.commit({}, "feat: nothing")
    repo.commit(PURGE.fixed, "Fixing the purge")
    repo.commit({"start.py": "a = 2\n"}, "fix: typo")
    repo.commit({"tests/test_a.py": "a = 2\n"}, "fix: flake")
    repo.commit({"big.py": "a = 1\n" * 151}, "feat: big")
    repo.commit({"sp ace/caf\u00e9.py": "a = 1\n"}, "Add a prefix")
    assert chosen(repo) == ["Fixing the purge", "Add a prefix"]


def test_the_seed_decides_the_sample(history):
    assert chosen(history, seed=1, bugs=1) == chosen(history, seed=1, bugs=1)
    assert len({chosen(history, seed, bugs=1)[0] for seed in range(6)}) == 2


def test_the_interval_is_wilsons():
    said = quality.summary(Counter({"caught": 8, "missed": 2, "passed": 10}), Usage())
    assert "8 of 10 (80%; 95% interval 49% to 94%)" in said
    assert "0 of 10 (0%; 95% interval 0% to 28%)" in said


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "ANTHROPIC_API_KEY"),
        (("--models", "compatible:b@http://127.0.0.1:9"), "price of compatible:b is unknown"),
        (("--config", "absent.yml"), "cannot be read"),
        (("--max-lines", "0"), "no commit makes a case"),
    ],
)
def test_bad_usage_gets_one_line(history, flags, cause):
    command = [sys.executable, Path(quality.__file__), history.path, *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr
