import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks import quality
from reviewer.change.git import Git
from tests.support.github_scenes import CLEAN, LAST, MEAN, reporting, reviewer
from tests.support.models import Status, finding
from tests.support.repos import Repo

pytestmark = pytest.mark.slow

PRICES = "prices:\n  a: {input: 1000, output: 0}\n"
PADDING = "".join(f"\n\ndef other{n}():\n    return {n}\n" for n in range(5))
GREETING = finding(path="greet.py", line=2, evidence='return "Hello, " + name')


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Two bugs with their fixes, and one merged commit. The settings came last."""
    repo = Repo(tmp_path_factory.mktemp("history"))
    repo.commit({"private/mean.py": "def mean(values):\n    return 'classified'\n"}, "feat: start")
    repo.commit({"mean.py": MEAN.planted["mean.py"] + PADDING}, "feat: mean")
    repo.commit(LAST.planted, "feat: last")
    proof = {"tests/test_mean.py": "def test_giveaway():\n    mean([])\n", "CHANGES.md": "giveaway\n" * 30}
    repo.commit({"mean.py": MEAN.fixed["mean.py"] + PADDING} | proof, "fix: giveaway on an empty list")
    repo.commit(LAST.fixed | {"notes.md": "Long.\n" * 30}, "Fix the index")
    repo.commit(CLEAN, "feat: greet")
    repo.commit({".github/reviewer.yml": PRICES + "never_send: [private/]\n"}, "chore: settings")
    return repo


@pytest.fixture
def measure(history, models, monkeypatch, capsys):
    def measure(*flags):
        sizes = ("--min-lines", "1", "--max-lines", "25")
        monkeypatch.setattr(sys, "argv", ["quality", str(history.path), "--models", models.spec("a"), *sizes, *flags])
        code = quality.run(quality.parse())
        return code, " ".join(capsys.readouterr().out.split())

    return measure


def cases(repo):
    git = Git(repo.path)
    return list(quality.all_cases(git, list(quality.history(git, 100))))


def test_it_scores_bugs_comments_and_tokens_and_leaves_the_repository_alone(history, models, measure):
    def files():
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in history.path.rglob("*")}

    before, models.respond = files(), reviewer(MEAN)
    code, said = measure("--max-cost", "100")
    tokens = sum(call.usage.input for call in models.calls)
    assert code == 0
    assert all(f"Bugs {how}: 1 of 2" in said for how in ("found", "on a line", "blocked"))
    assert "Merged, blocked: 0 of 1" in said
    assert "Line comments per change: 0.3; on merged commits: 0.0 Repeats: 0" in said
    assert f"on the bug: high mean.py:2 {MEAN.title}" in said
    assert f"Input tokens: {tokens:,}" in said
    assert f"${tokens / 1000:.2f} for 3 reviews" in said
    assert files() == before


def test_no_prompt_gives_the_answer_away_or_holds_what_must_not_be_sent(models, measure):
    measure("--max-cost", "100", "--clean", "0")
    prompts = "\n".join(call.text for call in models.calls)
    assert f"+    {MEAN.line}" in prompts
    assert not [word for word in (MEAN.mended, "giveaway", "Fix the index", "classified") if word in prompts]


def test_a_block_on_a_merged_commit_is_listed_and_a_finding_elsewhere_is_not_the_bug(models, measure):
    elsewhere = finding(path="mean.py", line=22, evidence="return 4")
    about = {"Hello": GREETING, MEAN.line: elsewhere, LAST.line: LAST.report()}
    models.respond = lambda call: reporting(*(said for code, said in about.items() if code in call.text))(call)
    _, said = measure("--max-cost", "100")
    assert "Merged, blocked: 1 of 1" in said
    assert "high greet.py:2" in said.partition("Judge these blocks")[2]
    assert "Bugs found: 1 of 2" in said


def test_the_cap_holds_over_all_cases_and_a_case_cut_short_is_not_scored(models, measure):
    measure("--max-cost", "100", "--bugs", "1", "--merged", "0")
    cap = sum(call.usage.input for call in models.calls) / 1000 * 1.8
    models.calls.clear()
    code, said = measure("--max-cost", str(cap))
    assert 0 < sum(call.usage.input for call in models.calls) / 1000 <= cap
    assert code == 3
    assert "Stopped after 2 of 3 cases: the cap" in said
    assert "Merged, blocked: no case" in said
    assert "Not scored: 1 degraded" in said


def test_a_dead_provider_stops_the_run_and_is_no_miss(models, measure):
    models.respond = lambda call: Status(401)
    code, said = measure("--max-cost", "100")
    assert code == 3
    assert "Stopped after 1 of 3 cases: no model answers. Bugs found: no case" in said


def test_a_bug_is_the_commit_that_wrote_the_fixed_line_at_its_place_then(repo):
    repo.commit({"start.py": "a = 1\n"})
    repo.commit({"caf\u00e9 a.py": "# Why\ndef f(rows):\n  return rows[1]\n"}, "feat: first")
    repo.commit({"caf\u00e9 a.py": "x = 1\n# Why not\ndef f(rows):\n    return rows[1]\n"}, "Reindent")
    repo.commit({"caf\u00e9 a.py": "x = 1\n# Because\ndef f(rows):\n    return rows[0]\n"}, "Fixing the row")
    repo.commit({"other.py": "a = 1\n"}, "Add a prefix")
    repo.commit({"start.py": "a = 2\n"}, "fix: typo")
    (bug,) = [case for case in cases(repo) if case.fix]
    assert (bug.commit.subject, bug.fix.subject) == ("feat: first", "Fixing the row")
    assert [(each.path, each.line) for each in bug.lines] == [("caf\u00e9 a.py", 3)]
    assert [c.commit.subject for c in cases(repo) if not c.fix] == ["fix: typo", "Add a prefix", "Fixing the row"]


def test_the_seed_decides_the_sample(history):
    found = cases(history)
    assert quality.choose(found, 1, 0, range(99), 1) == quality.choose(found, 1, 0, range(99), 1)
    assert len({quality.choose(found, 1, 0, range(99), seed)[0].commit.sha for seed in range(9)}) == 2


def test_a_repeat_has_an_earlier_comments_title_or_lines():
    def comment(path, line, title):
        return SimpleNamespace(path=path, side="head", line=line, end_line=line + 1, title=title)

    first = comment("a.py", 1, "No await")
    assert quality.repeats([first, comment("b.py", 9, "no `await`."), comment("a.py", 2, "Lost promise")]) == 2
    assert quality.repeats([first, comment("b.py", 1, "Lost promise"), comment("a.py", 3, "Off by one")]) == 0


def test_the_interval_is_wilsons():
    assert quality.share(8, 10) == "8 of 10 (80%; 95% interval 49% to 94%)"
    assert quality.share(0, 10) == "0 of 10 (0%; 95% interval 0% to 28%)"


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
