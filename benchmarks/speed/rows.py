"""The measures. Each gives rows of the table, and refuses a run that did not do the work."""

from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import median

from benchmarks.speed.peer import PeerGitHub, peer_review
from benchmarks.speed.project import commit, edits, open_pull, spread
from benchmarks.speed.runs import Unsound, hosted, installed_megabytes, review
from reviewer.config.model import BUILT_IN_ROLES, CONFIG_PATH
from tests.support.github_scenes import MEAN

LATENCY = 2.0


@dataclass(frozen=True)
class Setup:
    python: str
    peer: str | None
    repeats: int


@dataclass(frozen=True)
class Row:
    measure: str
    ours: str
    target: str = ""
    met: bool | None = None
    """None where there is no target, or no peer to compare with."""
    peer: str = ""


def overhead(setup):
    ours, theirs = [], []
    files = edits(spread(9, 200)) | MEAN.planted
    with hosted(200, PeerGitHub) as (github, base):
        for turn in range(setup.repeats):
            # A commit of its own each time, or the statuses of the last turn would be found on it.
            pull = open_pull(github, base, files | {MEAN.path: f"{files[MEAN.path]}# Turn {turn}\n"})
            ours.append(review(setup.python, github, pull.event(), ends=("blocked",)))
            if ours[-1].reached(spread(9, 200)) != 9 or len(pull.threads) != 1:
                raise Unsound("the ten-file review missed a file or its comment")
            if setup.peer:
                theirs.append(peer_review(setup.peer, github, open_pull(github, base, files)))
    wall, cpu = (theirs and _typical(theirs, clock) / _typical(ours, clock) for clock in ("wall", "cpu"))
    yield Row(
        "Own overhead: ten files, one finding, instant model",
        _times(*ours) + (f"; 1/{wall:.1f} of the peer's time, 1/{cpu:.1f} of its CPU" if theirs else ""),
        "at most 1/7 of the peer's time",
        wall >= 7 if theirs else None,
        _times(*theirs) if theirs else "",
    )
    calls, peer_calls = (max((len(run.finished.requests) for run in runs), default="") for runs in (ours, theirs))
    yield Row("GitHub API calls for it", str(calls), "at most 17", calls <= 17, str(peer_calls))


def size(setup):
    ours, theirs = installed_megabytes(setup.python), setup.peer and installed_megabytes(setup.peer)
    peer = f"{theirs:.0f} MB" if theirs else ""
    yield Row("Installed size, analyzers included", f"{ours:.0f} MB", "at most 200 MB", ours <= 200, peer)


def coverage(setup):
    modules = spread(320, 4000)
    with hosted(4000, PeerGitHub) as (github, base):
        few = review(setup.python, github, open_pull(github, base, edits(modules[:10])).event())
        many = review(setup.python, github, open_pull(github, base, edits(modules)).event())
        theirs = setup.peer and peer_review(setup.peer, github, open_pull(github, base, edits(modules)))
    read = many.reached(modules)
    peer = f"{theirs.reached(modules)} reach the model" if theirs else ""
    yield Row("320 changed files, default settings", f"{read} reach the model", "all", read == 320, peer)
    calls, fewest = len(many.finished.requests), len(few.finished.requests)
    peer = str(len(theirs.finished.requests)) if theirs else ""
    yield Row("GitHub API calls for it", f"{calls}, against {fewest} for ten files", "no growth", calls <= fewest, peer)


def rounds(setup):
    panel = {"risk_tier": "critical", "roles": ",".join(BUILT_IN_ROLES), "latency": LATENCY}
    with _pull(50, 200) as (github, pull):
        run = review(setup.python, github, pull.event(), **panel)
    starts = [call.started for call in run.calls]
    trips = 1 + (max(starts) - min(starts)) / LATENCY
    said = f"{trips:.2f} round trips of {LATENCY:g} s for {len(starts)} calls"
    yield Row("Discovery by the whole panel, 50 files", said, "at most 1.3", trips <= 1.3)


def scale(setup):
    modules = spread(3200, 4000)
    with hosted(4000) as (github, base):
        small, large = (
            review(setup.python, github, open_pull(github, base, edits(some)).event(), max_cost=1000)
            for some in (spread(320, 4000), modules)
        )
    ratio, read = large.wall / small.wall, large.reached(modules)
    yield Row("320 changed files, instant model", _times(small))
    yield Row(
        "3,200 changed files, with `max_cost` raised",
        f"{_times(large)}; {ratio:.1f} times as long, {large.cpu / small.cpu:.1f} times the CPU; {read:,} read",
        "at most 10 times as long, under 500 MB, all read",
        ratio <= 10 and large.peak < 500 and read == 3200,
    )


def context(setup):
    modules = spread(10, 50_000)
    with hosted(50_000) as (github, base):
        full = review(setup.python, github, open_pull(github, base, edits(modules)).event())
        base = commit(github, "main", {CONFIG_PATH: "context_tokens: 0\n"}, base)
        bare = review(setup.python, github, open_pull(github, base, edits(modules)).event())
    if not all(module.neighbour.path in full.calls[0].text for module in modules):
        raise Unsound("a definition that the change calls is missing from the context")
    wall = full.wall - bare.wall
    said = f"{wall:.2f} s ({full.cpu - bare.cpu:.2f} s CPU)"
    yield Row("Context for ten files in a 50,000-file repository", said, "under 5 s", wall < 5)
    yield Row("That whole run, with its fetch", _times(full))


def reuse(setup):
    modules = spread(320, 4000)
    files, path = edits(modules), modules[160].path
    with hosted(4000) as (github, base):
        pull = open_pull(github, base, files)
        first = review(setup.python, github, pull.event())
        idle = [review(setup.python, github, pull.event(), calls=False)]
        for how in ("merge", "rebase"):
            base = commit(github, "main", {f"unrelated/{how}.txt": "Nothing uses this.\n"}, base)
            commit(github, pull.branch, files, base, merged=pull.head if how == "merge" else None)
            idle.append(review(setup.python, github, pull.synchronize(), calls=False))
        commit(github, pull.branch, {path: files[path].replace("total > limit", "total >= limit")}, pull.head)
        pushed = review(setup.python, github, pull.synchronize())
    calls = sum(len(run.calls) for run in idle)
    yield Row("Model calls for a re-run, a merge of unrelated code and a rebase", str(calls), "none", calls == 0)
    if not any("total >= limit" in call.text for call in pushed.calls):
        raise Unsound("the follow-up review did not read the new line")
    chunks, again = (sum(call.role == "bug-hunter" for call in run.calls) for run in (first, pushed))
    said = f"{again} of {chunks}; {pushed.input_tokens / first.input_tokens:.0%} of the first review's tokens"
    yield Row("Chunks that the lead reads after a one-line push to 320 files", said, "one", again == 1)


def blockers(setup):
    bugs = [replace(MEAN, path=f"shop/mean{n}.py", name=f"mean{n}", line=f"{MEAN.line} + {n}.0") for n in range(400)]
    files = {path: text for bug in bugs for path, text in bug.planted.items()}
    with hosted(200) as (github, base):
        pull = open_pull(github, base, files)
        review(setup.python, github, pull.event(), bugs=bugs, ends=("blocked",))
        commit(github, pull.branch, bugs[0].fixed, pull.head)
        pushed = review(setup.python, github, pull.synchronize(), bugs=(), ends=("blocked",))
    if sum(each["blocking"] for each in pushed.finished.result["findings"]) != len(bugs) - 1:
        raise Unsound("the push did not leave all blockers but one open")
    yield Row("A push to 400 open blockers", _times(pushed), "under 8 s CPU", pushed.cpu < 8)


MEASURES = {
    measure.__name__.replace("_", "-"): measure
    for measure in (overhead, size, coverage, rounds, scale, context, reuse, blockers)
}


@contextmanager
def _pull(files, among):
    with hosted(among) as (github, base):
        yield github, open_pull(github, base, edits(spread(files, among)))


def _typical(runs, figure):
    return median(getattr(run, figure) for run in runs)


def _times(*runs):
    return f"{_typical(runs, 'wall'):.2f} s ({_typical(runs, 'cpu'):.2f} s CPU, {_typical(runs, 'peak'):.0f} MB)"
