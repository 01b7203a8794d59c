"""Measures review quality on your own history, with your own models. It spends money, up to --max-cost.

    python benchmarks/quality.py REPOSITORY [--bugs 10] [--merged 10] [--max-cost 10] [--models ...] [--list]

A bug is a commit that wrote the lines which a later fix changed. Bugs are mixed with merged commits that no fix points
at. Each case is reviewed in a scratch repository with no later history. REPOSITORY is only read. See README.md here.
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
from typing import Literal, NamedTuple, get_args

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
from reviewer.report.outline import line_comments
from reviewer.verdict.shortfall import NO_MODEL

FIX = re.compile(r"\b(?:(?:bug|hot)?fix(?:e[sd]|ing)?|bug|regression|revert)\b", re.IGNORECASE)
NOT_BEHAVIOUR = re.compile(
    r"\b(?:typos?|spelling|docs?|docstrings?|documentation|comments?|lint\w*|style|typing|type hints?|annotations?"
    r"|mypy|tests?|ci|build|chore|deprecat\w+|revert)\b",
    re.IGNORECASE,
)
NOT_LOGIC = re.compile(r"\W*$|\s*(?:#|//|/?\*|import\b|from \S+ import\b)")
"""Blank lines, brackets, comments and imports, which a fix changes in passing."""
MOST_FIX_LINES = 60
"""A larger fix rewrites too much for its lines to point at one mistake."""
NEAR = 2
"""A finding this many lines from a blamed one still counts as on it."""
NEUTRAL = {"user.name": "Author", "user.email": "author@example.invalid"}

Outcome = Literal["bug: line comment", "bug: summary only", "bug: missed", "merged: passed", "merged: blocked"]


@dataclass(frozen=True)
class Commit:
    sha: str
    subject: str
    sources: dict[str, int]
    """Changed lines by source file. Tests are not among them."""
    size: int
    """Changed lines in all files."""

    @property
    def fixes_behaviour(self) -> bool:
        return bool(FIX.search(self.subject)) and not NOT_BEHAVIOUR.search(self.subject)

    def __str__(self) -> str:
        return f"{self.sha[:10]} {one_line(self.subject)[:90]}"


class BlamedLine(NamedTuple):
    """A line that a fix changed, at its place in the commit that wrote it."""

    sha: str
    path: str
    line: int


@dataclass(frozen=True)
class Case:
    commit: Commit
    fix: Commit | None = None
    """None for a merged commit with no known bug."""
    lines: tuple[BlamedLine, ...] = ()

    def __str__(self) -> str:
        return f"{self.commit} ({self.commit.size} lines)" + (f", fixed by {self.fix}" if self.fix else "")


def history(git: Git, depth: int) -> Iterator[Commit]:
    """The newest commits that have exactly one parent, newest first."""
    options = ("--min-parents=1", "--max-parents=1", "--no-renames", "--no-show-signature", "--no-relative")
    log = git.text("log", f"-{depth}", *options, "--numstat", "-z", "--format=%x00%x00%H %s", "HEAD", "--")
    for entry in re.split("\0{2,}", log)[1:]:
        heading, *rows = entry.split("\0")
        sha, _, subject = heading.partition(" ")
        counts = (row.removeprefix("\n").split("\t", 2) for row in rows if row)
        sizes = {path: int(added) + int(removed) for added, removed, path in counts if added != "-"}
        sources = {path: size for path, size in sizes.items() if is_code(path) and not is_test(path)}
        yield Commit(sha, subject, sources, sum(sizes.values()))


def blame(git: Git, fix: Commit) -> Iterator[BlamedLine]:
    """Who wrote the lines that a fix changed or removed. Blame looks past reindented and moved code."""
    for path in fix.sources:
        diff = git.text("diff-tree", "-p", "-U0", "-w", f"{fix.sha}^", fix.sha, "--", path)
        hunks = re.findall(r"^@@ -(\d+)(?:,(\d+))? ", diff, re.MULTILINE)
        if ranges := [f"-L{start},+{count or 1}" for start, count in hunks if count != "0"]:
            options = ("--line-porcelain", "--no-textconv", "--ignore-revs-file=", "-w", "-M", "-C", *ranges)
            blamed = git.with_config({"core.quotePath": "false"}).text("blame", *options, f"{fix.sha}^", "--", path)
            entries = re.findall(r"^(\w{40,}) (\d+) \d+(?:.*\n)+?filename (.*)\n\t(.*)", blamed, re.MULTILINE)
            yield from (BlamedLine(sha, name, int(n)) for sha, n, name, text in entries if not NOT_LOGIC.match(text))


def all_cases(git: Git, commits: Sequence[Commit]) -> Iterator[Case]:
    """A commit is a bug if it wrote most of what a small fix changed, and merged if no fix points at it at all."""
    blamed = [(fix, list(blame(git, fix))) for fix in reversed(commits) if fix.fixes_behaviour]
    suspects = {line.sha for _, lines in blamed for line in lines}
    causes: dict[str, tuple[Commit, tuple[BlamedLine, ...]]] = {}
    for fix, lines in blamed:
        for sha, count in Counter(line.sha for line in lines).most_common(1):
            if 2 * count > len(lines) and sum(fix.sources.values()) <= MOST_FIX_LINES:
                causes.setdefault(sha, (fix, tuple(line for line in lines if line.sha == sha)))
    for index, commit in enumerate(commits):
        if commit.sha in causes:
            yield Case(commit, *causes[commit.sha])
        elif commit.sources and commit.sha not in suspects and not _fixed_next(commit, commits[:index]):
            yield Case(commit)


def _fixed_next(commit: Commit, later: Sequence[Commit]) -> bool:
    """Whether the next change to one of its files was a fix. Blame misses a fix that only adds lines."""
    touching = ((other for other in reversed(later) if path in other.sources) for path in commit.sources)
    return any(FIX.search(other.subject) for others in touching for other in islice(others, 1))


def choose(cases: Sequence[Case], bugs: int, merged: int, sizes: range, seed: int) -> list[Case]:
    """The kinds take turns, so that a run which the cap cuts short still has both."""
    fitting = [case for case in cases if case.commit.size in sizes]
    random.Random(seed).shuffle(fitting)
    pairs = zip_longest([c for c in fitting if c.fix][:bugs], [c for c in fitting if not c.fix][:merged])
    return [case for pair in pairs for case in pair if case]


def prepare(origin: Git, commit: Commit, settings: str, directory: Path) -> str:
    """Copies the commit and its parent to `directory`, both with today's settings, and gives their range."""
    git = scratch_repository(directory, origin.text("rev-parse", "--show-object-format")).with_config(NEUTRAL)
    before, after = origin.text("rev-parse", f"{commit.sha}^^{{tree}}", f"{commit.sha}^{{tree}}").split()
    trees = origin.run("pack-objects", "--quiet", "--revs", "--stdout", stdin=f"{before}\n{after}\n".encode())
    git.run("index-pack", "--stdin", stdin=trees)
    blob = git.text("hash-object", "-w", "--stdin", stdin=settings.encode())

    def configured(tree: str) -> str:
        git.run("read-tree", tree)
        git.run("update-index", "--add", "--cacheinfo", f"100644,{blob},{CONFIG_PATH}")
        return git.text("write-tree")

    base = git.text("commit-tree", configured(before), "-m", "chore: start")
    head = git.text("commit-tree", configured(after), "-p", base, stdin=commit.subject.encode())
    git.run("update-ref", "HEAD", head)
    return f"{base}..{head}"


def lands(claim: Claim, lines: Sequence[BlamedLine]) -> bool:
    """Any change can be said to lack a test or to be too complex, so neither counts."""
    is_fault = claim.is_open and claim.placed and claim.category != "complexity" and claim.role != "test-gap"
    near = range(claim.line - NEAR, claim.end_line + NEAR + 1)
    return is_fault and claim.side == "head" and any(at.path == claim.path and at.line in near for at in lines)


def repeats(comments: Sequence[Finding]) -> int:
    """How many comments have an earlier one's title or lines. One point in other words elsewhere takes a reader."""

    def same(one: Finding, other: Finding) -> bool:
        overlap = one.line <= other.end_line and other.line <= one.end_line
        titles = {" ".join(re.findall(r"\w+", each.title.casefold())) for each in (one, other)}
        return len(titles) == 1 or ((one.path, one.side) == (other.path, other.side) and overlap)

    return sum(any(same(comment, earlier) for earlier in comments[:n]) for n, comment in enumerate(comments))


class Score(NamedTuple):
    outcome: Outcome
    comments: Sequence[Finding]
    blockers: Sequence[Finding]
    """Those on the bug; on a merged commit, all."""
    hits: Sequence[Finding] = ()


def score(case: Case, result: Result) -> Score:
    comments = [group.lead for group in line_comments(result)]
    standing = [finding for finding in result.findings if finding.is_open]
    if not case.fix:
        blockers = [finding for finding in standing if finding.blocking]
        return Score("merged: blocked" if blockers else "merged: passed", comments, blockers)
    hits = [f for f in standing if f.placement != "drop" and any(lands(claim, case.lines) for claim in f.members)]
    # A group's one comment names the places of all its members.
    commented = {comment.group or comment.id for comment in comments} & {hit.group or hit.id for hit in hits}
    outcome: Outcome = "bug: line comment" if commented else "bug: summary only" if hits else "bug: missed"
    return Score(outcome, comments, [hit for hit in hits if hit.blocking], hits)


def share(count: int, total: int) -> str:
    """With Wilson's 95% interval, since a score from ten cases says less than it seems to."""
    if not total:
        return "no case"
    z2 = 1.96**2
    middle, spread = count + z2 / 2, math.sqrt(z2 * (count * (total - count) / total + z2 / 4))
    low, high = abs(middle - spread) / (total + z2), (middle + spread) / (total + z2)
    return f"{count} of {total} ({count / total:.0%}; 95% interval {low:.0%} to {high:.0%})"


def mean(values: Sequence[int]) -> str:
    return f"{sum(values) / len(values):,.1f}" if values else "no case"


def described(finding: Finding) -> str:
    return one_line(f"{finding.severity} {finding.path}:{finding.line} {finding.title}")


def summary(scores: dict[str, Score], unscored: Counter[str], usage: Usage) -> str:
    """`scores` is by the name of the case."""
    bugs = [each for each in scores.values() if each.outcome.startswith("bug")]
    merged = {name: each for name, each in scores.items() if each.outcome.startswith("merged")}
    reviews = len(scores) + unscored.total()
    blocks = [f"  {name}: {described(finding)}" for name, each in merged.items() for finding in each.blockers]
    lines = [
        f"Bugs found:      {share(sum(bool(each.hits) for each in bugs), len(bugs))}",
        f"Bugs on a line:  {share(sum(each.outcome == 'bug: line comment' for each in bugs), len(bugs))}",
        f"Bugs blocked:    {share(sum(bool(each.blockers) for each in bugs), len(bugs))}",
        f"Merged, blocked: {share(sum(bool(each.blockers) for each in merged.values()), len(merged))}",
        f"Line comments per change: {mean([len(each.comments) for each in scores.values()])};"
        f" on merged commits: {mean([len(each.comments) for each in merged.values()])}",
        f"Repeats:         {sum(repeats(each.comments) for each in scores.values())}",
        f"Not scored:      {unscored['degraded']} degraded, {unscored['skipped by rule']} skipped by rule",
        f"Input tokens:    {usage.input_tokens:,}, or {usage.input_tokens // max(1, reviews):,} per change",
        f"Cost:            ${usage.cost_usd:.2f} for {reviews} reviews, {usage.calls} calls",
        *(["", "Judge these blocks, since a merged commit may hold a real bug:", *blocks] if blocks else []),
    ]
    return "\n".join(["", *lines])


def measure(origin: Git, cases: Sequence[Case], settings: str, pool: Pool, options: Options) -> int:
    scores: dict[str, Score] = {}
    unscored, usage, stop = Counter[str](), Usage(), ""
    for number, case in enumerate(cases, 1):
        left = max(0.0, options.max_cost - float(usage.cost_usd))
        with TemporaryDirectory(prefix="quality-") as name:
            span = prepare(origin, case.commit, settings, Path(name))
            result = review_locally(Path(name), [span], replace(options, max_cost=left), pool)
        usage += result.usage
        receipt = result.receipt
        if receipt.degraded_reasons or not result.coverage.read:
            outcome, details = "degraded" if receipt.degraded_reasons else "skipped by rule", receipt.degraded_reasons
            unscored[outcome] += 1
        else:
            scored = scores[case.commit.sha[:10]] = score(case, result)
            outcome = scored.outcome
            details = (
                *(f"on the bug: {described(finding)}" for finding in scored.hits),
                *(f"comment: {described(finding)}" for finding in scored.comments),
            )
        print(f"{outcome:<19}{case}", *(f"{'':<21}{one_line(detail)}" for detail in details), sep="\n", flush=True)
        if any("max_cost" in reason for reason in receipt.degraded_reasons):
            stop = f"the cap of ${options.max_cost:g} is reached"
        elif receipt.failed_providers and not receipt.usable_providers:
            stop = "no model answers"
        if stop:
            print(f"Stopped after {number} of {len(cases)} cases: {stop}.")
            break
    print(summary(scores, unscored, usage))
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
    for flags, default, meaning in (
        ("--bugs", 10, "commits that introduced a bug"),
        ("--merged --clean", 10, "commits with no known bug"),
        ("--history", 1000, "newest commits to choose from"),
        ("--min-lines", 30, "fewest changed lines in a case"),
        ("--max-lines", 600, "most changed lines in a case"),
        ("--seed", 0, "another seed gives another sample"),
        ("--max-cost", 10.0, "US dollars for all cases together"),
    ):
        parser.add_argument(*flags.split(), type=type(default), default=default, help=f"{meaning} ({default:g})")
    parser.add_argument("--list", action="store_true", help="show the cases and review nothing")
    parser.add_argument("--config", type=Path, help=f"in place of the {CONFIG_PATH} at HEAD")
    parser.add_argument("--models", default=os.environ.get("REVIEWER_MODELS", ""), help="as for `reviewer review`")
    parser.add_argument("--providers", default="", help="as for `reviewer review`")
    parser.add_argument("--risk-tier", choices=get_args(Tier))
    parser.add_argument("--strategy", choices=get_args(Strategy), default="consensus")
    asked = parser.parse_args()
    if not all(0 <= n < math.inf for n in (asked.bugs, asked.merged, asked.history, asked.max_lines, asked.max_cost)):
        parser.error("counts and --max-cost must be 0 or more")
    return asked


def run(asked: argparse.Namespace) -> int:
    origin, settings = Git(asked.repository), read_settings(asked.repository, asked.config)
    if origin.run("config", "--get-regexp", r"^remote\..*\.promisor$", ok=(0, 1)):
        raise UsageError("reading a partial clone's history would fetch into it; use a full clone")
    found = list(all_cases(origin, list(history(origin, asked.history))))
    cases = choose(found, asked.bugs, asked.merged, range(asked.min_lines, asked.max_lines + 1), asked.seed)
    if not cases:
        raise UsageError("no commit makes a case; raise --history, widen the line limits, or deepen a shallow clone")
    if asked.list:
        print("\n".join(f"{'bug' if case.fix else 'merged':<7}{case}" for case in cases))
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
