"""Whether every pull request gets its status. One status may be served by several workflows."""

from collections.abc import Iterator, Sequence

from reviewer.doctor.check import Diagnosis, Level
from reviewer.doctor.jobs import PULL_EVENTS, ActionStep

_DEFAULT_TYPES = ("opened", "synchronize", "reopened")
_NEEDED_TYPES: dict[str, tuple[Level, str]] = {
    "opened": ("fail", "a new pull request is not reviewed"),
    "synchronize": ("fail", "a push is not reviewed"),
    "reopened": ("warn", "a reopened pull request waits for its next push"),
    "ready_for_review": ("warn", "a draft that is marked ready waits for its next push"),
    "edited": ("warn", "a pull request keeps its status when its base branch is changed"),
}


def trigger_problems(status: str, uses: Sequence[ActionStep], *, queued: bool) -> Iterator[Diagnosis]:
    """`queued` says that the repository has a merge queue."""
    subject = f"status {status}"
    events = {event for use in uses for event in use.events}
    if "workflow_call" in events:
        yield Diagnosis(
            "warn", subject, "it is set by a reusable workflow, whose callers are not checked; check them by hand"
        )
        return
    pulls = [(use, event, use.workflow.on[event]) for use in uses for event in sorted(use.events & PULL_EVENTS)]
    if not pulls:
        yield Diagnosis("fail", subject, "no pull request starts a review; add `pull_request` under `on`")
        return

    types = {kind for _, _, trigger in pulls for kind in trigger.types or _DEFAULT_TYPES}
    for kind, (level, consequence) in _NEEDED_TYPES.items():
        if kind not in types:
            yield Diagnosis(
                level, subject, f"{consequence}; set `types: [{', '.join(_NEEDED_TYPES)}]` under {pulls[0][1]}"
            )
    for use, event, trigger in pulls:
        if trigger.paths or trigger.paths_ignore:
            cure = f"remove the filter from {event}, and use `ignore` in the configuration"
            yield use.fail(f"a pull request that the path filter skips waits for its status for ever; {cure}")
        if trigger.branches or trigger.branches_ignore:
            yield use.warn("the branch filter leaves other base branches with no status; do not require it on those")
        if event == "pull_request_target":
            yield use.warn(f"GitHub blocks {event} in public repositories by default; allow it in the Actions policy")
    if "issue_comment" not in events:
        yield Diagnosis("warn", subject, "nobody can override or dismiss by comment; add `issue_comment` under `on`")
    if queued and "merge_group" not in events:
        yield Diagnosis("fail", subject, "the merge queue would wait for it for ever; add `merge_group` under `on`")
