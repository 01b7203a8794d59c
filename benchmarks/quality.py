"""Measures review quality on your own history, with your own models. It spends money, up to --max-cost.

    python benchmarks/quality.py REPOSITORY [--bugs 10] [--clean 10] [--max-cost 10] [--models ...] [--list]

Bugs are put back by reversing fix commits, and mixed with commits that no later fix touched. Each case is reviewed in a
scratch repository that holds two commits with neutral messages. REPOSITORY is only read. See benchmarks/README.md.
"""

import argparse
import math
import os
import random
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from reviewer.change.git import Git, scratch_repository
from reviewer.change.local import local_source
from reviewer.cli.local import review_locally
from reviewer.config.file import load_config, parse_config
from reviewer.config.model import CONFIG_PATH, Config
from reviewer.domain.errors import ReviewerError, UsageError
from reviewer.domain.findings import Claim, Finding
from reviewer.domain.options import Options, Strategy, Tier
from reviewer.domain.paths import is_code, is_test
from reviewer.domain.result import Result, Usage
from reviewer.llm.model import Pool
from reviewer.llm.pool import resolve_pool
from reviewer.llm.prices import price_of
from reviewer.report.escaping import one_line
from reviewer.verdict.shortfall import NO_MODEL

FIX = re.compile(r"\b(?:(?:bug|hot)?fix(?:e[sd]|ing)?|bug|regression|revert)\b", re.IGNORECASE)
NOT_BEHAVIOUR = re.compile(
    r"\b(?:typos?|spelling|docs?|docstrings?|documentation|comments?|lint\w*|style|typing|type hints?|annotations?"
    r"|mypy|tests?|ci|build|chore|deprecat\w+|revert)\b",
    re.IGNORECASE,
)
MOST_FILES = 5
NEAR = 2
"""A finding this many lines from a reversed one still counts as on it."""
NEUTRAL = {"user.name": "Author", "user.email": "author@example.invalid"}

Place = tuple[str, str, int]
"""A path, a side and a line."""


@dataclass(frozen=True)
class Commit:
    sha: str
    subject: str
    sources: dict[str, int]
    """Changed lines by source file. Tests are not among them."""

    @property
    def is_fix(self) -> bool:
        return bool(FIX.search(self.subject))

    def __str__(self) -> str:
        return f"{self.sha[:10]} {one_line(self.subject)[:90]}"


def history(git: Git, depth: int) -> Iterator[Commit]:
    """The newest commits that have exactly one parent, newest first."""
    options = ("--min-parents=1", "--max-parents=1", "--no-renames", "--no-show-signature", "--no-relative")
    log = git.text("log", f"-{depth}", *options, "--numstat", "-z", "--format=%x00%x00%H %s", "HEAD", "--")
    for entry in re.split("\0{2,}", log)[1:]:
        heading, *rows = entry.split("\0")
        sha, _, subject = heading.partition(" ")
        counts = (row.removeprefix("\n").split("\t", 2) for row in rows if row)
        sources = {p: int(a) + int(r) for a, r, p in counts if a != "-" and is_code(p) and not is_test(p)}
        yield Commit(sha, subject, sources)


def choose(commits: Sequence[Commit], bugs: int, clean: int, most_lines: int, seed: int) -> list[Commit]:
    """The kinds take turns, so that a run which the cap cuts short still has both."""
    fixes, others = [], []
    for index, commit in enumerate(commits):
        if not 0 < sum(commit.sources.values()) <= most_lines or len(commit.sources) > MOST_FILES:
            continue
        if commit.is_fix and not NOT_BEHAVIOUR.search(commit.subject):
            fixes.append(commit)
        elif not commit.is_fix and not _fixed_next(commit, commits[:index]):
            others.append(commit)
    chance = random.Random(seed)
    chance.shuffle(fixes)
    chance.shuffle(others)
    return [commit for pair in zip_longest(fixes[:bugs], others[:clean]) for commit in pair if commit]


def _fixed_next(commit: Commit, later: Sequence[Commit]) -> bool:
    """Whether the next change to one of its files was a fix, which suggests that it was not clean."""
    touching = ((other for other in reversed(later) if path in other.sources) for path in commit.sources)
    return any(other.is_fix for others in touching for other in islice(others, 1))


def prepare(origin: Git, commit: Commit, settings: str, directory: Path) -> str:
    """Makes the case in `directory`, and gives its range.

    A bug's head is the fix's parent, and its base is that with the fix's source files alone. So the tests and the
    change log that came with the fix are on neither side. Both sides get today's settings, `never_send` among them.
    """
    git = scratch_repository(directory, origin.text("rev-parse", "--show-object-format")).with_config(NEUTRAL)
    before, after = origin.text("rev-parse", f"{commit.sha}^^{{tree}}", f"{commit.sha}^{{tree}}").split()
    trees = origin.run("pack-objects", "--quiet", "--revs", "--stdout", stdin=f"{before}\n{after}\n".encode())
    git.run("index-pack", "--stdin", stdin=trees)
    blob = git.text("hash-object", "-w", "--stdin", stdin=settings.encode())
    configured = f"100644 {blob}\t{CONFIG_PATH}\0".encode()

    def amended(tree: str, *entries: bytes) -> str:
        git.run("read-tree", tree)
        git.run("update-index", "-z", "--index-info", stdin=b"".join([*entries, configured]))
        return git.text("write-tree")

    if commit.is_fix:
        rows = git.run("diff-tree", "-r", "-z", before, after, "--", *commit.sources).split(b"\0")[:-1]
        # Each `:OLD_MODE MODE OLD_ID ID STATUS` is followed by its path. Mode 0 removes a file.
        fix = (b"%s %s\t%s\0" % (*row.split()[1:4:2], path) for row, path in zip(rows[::2], rows[1::2], strict=True))
        old, new = amended(before, *fix), amended(before)
    else:
        old, new = amended(before), amended(after)
    base = git.text("commit-tree", old, "-m", "chore: start")
    head = git.text("commit-tree", new, "-p", base, "-m", "chore: update")
    git.run("update-ref", "HEAD", head)
    return f"{base}..{head}"


def changed_lines(directory: Path, span: str) -> set[Place]:
    """The added and the removed lines, and the places where the removed ones were."""
    with local_source(directory, [span]) as source:
        files = source.subject(Config()).change.files
    added = {(file.path, "head", line.new) for file in files for kind in "+-" for line in file.lines(kind)}
    return added | {(file.path, "base", line.old) for file in files for line in file.lines("-")}


def lands(claim: Claim, changed: set[Place]) -> bool:
    """Any change can be said to lack a test or to be too complex, so neither counts."""
    is_fault = claim.is_open and claim.placed and claim.category != "complexity" and claim.role != "test-gap"
    lines = range(claim.line - NEAR, claim.end_line + NEAR + 1)
    return is_fault and (claim.tie == "cause" or any((claim.path, claim.side, line) in changed for line in lines))


def judge(commit: Commit, result: Result, changed: set[Place]) -> tuple[str, list[Finding]]:
    """The outcome, and the findings behind it."""
    if result.receipt.degraded_reasons:
        return "degraded", []
    if not result.coverage.read:
        return "skipped by rule", []
    if not commit.is_fix:
        blocking = [finding for finding in result.findings if finding.blocking]
        return "false block" if blocking else "passed", blocking
    hits = [f for f in result.findings if f.is_open and any(lands(claim, changed) for claim in f.members)]
    return "caught and blocked" if any(hit.blocking for hit in hits) else "caught" if hits else "missed", hits


def share(count: int, total: int) -> str:
    """With Wilson's 95% interval, since a score from ten cases says less than it seems to."""
    if not total:
        return "no case"
    z2 = 1.96**2
    middle, spread = count + z2 / 2, math.sqrt(z2 * (count * (total - count) / total + z2 / 4))
    low, high = abs(middle - spread) / (total + z2), (middle + spread) / (total + z2)
    return f"{count} of {total} ({count / total:.0%}; 95% interval {low:.0%} to {high:.0%})"


def summary(outcomes: Counter[str], usage: Usage) -> str:
    blocked = outcomes["caught and blocked"]
    bugs, clean = blocked + outcomes["caught"] + outcomes["missed"], outcomes["false block"] + outcomes["passed"]
    return f"""
Bugs caught:   {share(blocked + outcomes["caught"], bugs)}
Bugs blocked:  {share(blocked, bugs)}
False blocks:  {share(outcomes["false block"], clean)}
Not scored:    {outcomes["degraded"]} degraded, {outcomes["skipped by rule"]} skipped by rule
Cost:          ${usage.cost_usd:.2f} for {outcomes.total()} reviews, {usage.calls} calls, \
{usage.input_tokens:,} input and {usage.output_tokens:,} output tokens"""


def measure(origin: Git, cases: Sequence[Commit], settings: str, pool: Pool, options: Options) -> int:
    outcomes, usage, stop = Counter[str](), Usage(), ""
    for commit in cases:
        left = max(0.0, options.max_cost - float(usage.cost_usd))
        with TemporaryDirectory(prefix="quality-") as name:
            span = prepare(origin, commit, settings, Path(name))
            result = review_locally(Path(name), [span], replace(options, max_cost=left), pool)
            outcome, findings = judge(commit, result, changed_lines(Path(name), span))
        outcomes[outcome] += 1
        usage += result.usage
        receipt = result.receipt
        print(f"{outcome:<19}{commit}", flush=True)
        for detail in (*(f"{f.severity} {f.path}:{f.line} {f.title}" for f in findings), *receipt.degraded_reasons):
            print(f"{'':<21}{one_line(detail)}")
        if any("max_cost" in reason for reason in receipt.degraded_reasons):
            stop = f"the cap of ${options.max_cost:g} is reached"
        elif receipt.failed_providers and not receipt.usable_providers:
            stop = "no model answers"
        if stop:
            print(f"Stopped after {outcomes.total()} of {len(cases)} cases: {stop}.")
            break
    print(summary(outcomes, usage))
    return 3 if stop else 0


def priced_pool(models: str, providers: str, config: Config) -> Pool:
    pool = resolve_pool(models, providers, os.environ)
    if not (pool.providers or pool.analyzers_only):
        raise UsageError("; ".join(f"{name}: {why}" for name, why in pool.unavailable.items()) or NO_MODEL)
    for provider in pool.providers:
        if not price_of(provider, config.prices):
            cure = "set it under `prices` in a --config file, as 0 for a local model"
            raise UsageError(f"the price of {provider.name} is unknown, so --max-cost could not hold; {cure}")
    return pool


def read_settings(repository: Path, file: Path | None) -> str:
    with local_source(repository, ["HEAD..HEAD"]) as source:
        if file is None:
            # It refuses a file that is there but cannot be read, which must not pass for none.
            load_config(source.base)
            return source.base.read(CONFIG_PATH) or ""
    try:
        return file.read_bytes().decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(f"{file} cannot be read ({error.strerror}); give --config a reviewer.yml") from None


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    for flag, default, meaning in (
        ("--bugs", 10, "fixes to reverse"),
        ("--clean", 10, "other commits to mix in"),
        ("--history", 1000, "newest commits to choose from"),
        ("--max-lines", 150, "most changed lines of source in a case"),
        ("--seed", 0, "another seed gives another sample"),
        ("--max-cost", 10.0, "US dollars for all cases together"),
    ):
        parser.add_argument(flag, type=type(default), default=default, help=f"{meaning} ({default:g})")
    parser.add_argument("--list", action="store_true", help="show the cases and review nothing")
    parser.add_argument("--config", type=Path, help=f"in place of the {CONFIG_PATH} at HEAD")
    parser.add_argument("--models", default=os.environ.get("REVIEWER_MODELS", ""), help="as for `reviewer review`")
    parser.add_argument("--providers", default="", help="as for `reviewer review`")
    parser.add_argument("--risk-tier", choices=get_args(Tier))
    parser.add_argument("--strategy", choices=get_args(Strategy), default="consensus")
    asked = parser.parse_args()
    if not all(0 <= n < math.inf for n in (asked.bugs, asked.clean, asked.history, asked.max_lines, asked.max_cost)):
        parser.error("counts and --max-cost must be 0 or more")
    return asked


def run(asked: argparse.Namespace) -> int:
    origin, settings = Git(asked.repository), read_settings(asked.repository, asked.config)
    if origin.run("config", "--get-regexp", r"^remote\..*\.promisor$", ok=(0, 1)):
        raise UsageError("reading a partial clone's history would fetch into it; use a full clone")
    cases = choose(list(history(origin, asked.history)), asked.bugs, asked.clean, asked.max_lines, asked.seed)
    if not cases:
        raise UsageError("no commit makes a case; raise --history or --max-lines, or deepen a shallow clone")
    if asked.list:
        print("\n".join(f"{'bug' if commit.is_fix else 'clean':<6}{commit}" for commit in cases))
        return 0
    pool = priced_pool(asked.models, asked.providers, parse_config(settings))
    options = Options(risk_tier=asked.risk_tier, strategy=asked.strategy, max_cost=asked.max_cost)
    return measure(origin, cases, settings, pool, options)


if __name__ == "__main__":
    try:
        sys.exit(run(parse()))
    except ReviewerError as error:
        print(f"quality: {one_line(str(error))}", file=sys.stderr)
        sys.exit(2)
