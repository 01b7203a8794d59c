"""The measures. Each gives rows of the table, and refuses a run that did not do the work."""

from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

from benchmarks.speed.peer import PeerGitHub, peer_review
from benchmarks.speed.project import commit, edits, open_pull, spread
from benchmarks.speed.runs import Unsound, hosted, installed_megabytes, review
from reviewer.config.model import BUILT_IN_ROLES, CONFIG_PATH
from reviewer.llm.model import Provider, Tokens
from reviewer.llm.prices import cost, price_of
from reviewer.llm.spec import VENDORS
from tests.support.github_scenes import MEAN

LATENCY = 2.0
FIVE_ROLES = "bug-hunter,security-scanner,test-gap,dependency-reviewer,refactor-reviewer"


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
    yield Row("GitHub API calls for it", str(calls), "at most 15", calls <= 15, str(peer_calls))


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
    for measure, files, local in (
        ("Discovery by the whole panel, ten files, no cache primed", 10, True),
        ("The same for 50 files on hosted models, whose caches are primed", 50, False),
    ):
        with _pull(files, 200) as (github, pull):
            run = review(setup.python, github, pull.event(), local=local, **panel)
        starts = [call.started for call in run.calls]
        trips = 1 + (max(starts) - min(starts)) / LATENCY
        said = f"{trips:.2f} round trips of {LATENCY:g} s for {len(starts)} calls"
        yield Row(measure, said, "at most 1.3", trips <= 1.3) if local else Row(measure, said)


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


def follow_up(setup):
    short = {f"shop/rule{n}.py": f"def exceeds{n}(total, limit):\n    return total > limit\n" for n in range(50)}
    with hosted(200) as (github, base):
        share, said = _pushed_again(setup, github, base, edits(spread(50, 200)))
        yield Row("Input tokens for a one-line push to 50 files", said, "under 10%", share < 0.1)
        # Each call repeats its instructions, so the share grows as the first review shrinks.
        yield Row("The same where each file is two lines long", _pushed_again(setup, github, base, short)[1])


def _pushed_again(setup, github, base, files):
    pull, path = open_pull(github, base, files), next(iter(files))
    first = review(setup.python, github, pull.event())
    commit(github, pull.branch, {path: files[path].replace("total > limit", "total >= limit")}, pull.head)
    second = review(setup.python, github, pull.synchronize())
    if not all("total >= limit" in call.text for call in second.calls):
        raise Unsound("the follow-up review did not read the new line")
    share = second.input_tokens / first.input_tokens
    return share, f"{share:.1%} of the first review's ({second.input_tokens:,} of {first.input_tokens:,})"


def cache(setup):
    with hosted(200) as (github, base):
        for kind, vendor in VENDORS.items():
            provider = Provider(kind, vendor.models[0], "")
            panel = {"models": provider.name, "risk_tier": "medium"}
            one, five = (
                review(setup.python, github, open_pull(github, base, edits(spread(50, 200))).event(), **panel, roles=r)
                for r in ("bug-hunter", FIVE_ROLES)
            )
            if len(five.calls) != 5 * len(one.calls):
                raise Unsound("five roles did not make five times the calls of one")
            ratio = _input_cost(five, provider) / _input_cost(one, provider)
            said = f"{ratio:.2f} times one role's, which is {one.input_tokens:,} tokens"
            yield Row(f"Input cost of five roles on 50 files, `{provider.name}`", said, "at most twice", ratio <= 2)


MEASURES = {
    measure.__name__.replace("_", "-"): measure
    for measure in (overhead, size, coverage, rounds, scale, context, follow_up, cache)
}


@contextmanager
def _pull(files, among):
    with hosted(among) as (github, base):
        yield github, open_pull(github, base, edits(spread(files, among)))


def _typical(runs, figure):
    return median(getattr(run, figure) for run in runs)


def _times(*runs):
    return f"{_typical(runs, 'wall'):.2f} s ({_typical(runs, 'cpu'):.2f} s CPU, {_typical(runs, 'peak'):.0f} MB)"


def _input_cost(run, provider):
    """From what the server counted, not from what the run says of itself."""
    used = (call.usage for call in run.calls)
    tokens = (Tokens(each.input, cache_read=each.cache_read, cache_write=each.cache_write) for each in used)
    return sum(cost(provider, price_of(provider, {}), each) for each in tokens)
