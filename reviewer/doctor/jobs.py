"""The job around a review step: its token, name, runner, time limit and concurrency."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from reviewer.doctor.check import Diagnosis
from reviewer.doctor.workflow_file import Concurrency, Step, Workflow, WorkflowJob
from reviewer.domain.options import DEFAULT_STATUS_NAME, DEFAULT_TIMEOUT_MINUTES

PULL_EVENTS = frozenset({"pull_request", "pull_request_target"})
_THREAD_EVENTS = frozenset({"pull_request_review", "pull_request_review_comment"})
_OWN_TOKEN = re.compile(r"(\$\{\{ *(github\.token|secrets\.github_token) *\}\})?", re.IGNORECASE)
_ACCESS = {"read": 1, "write": 2}
_PULL_HEAD = re.compile(r"pull_request\.(head|merge_commit_sha)|head_ref|refs/pull/")


@dataclass(frozen=True)
class ActionStep:
    """A step that runs this Action."""

    path: str
    workflow: Workflow
    job_id: str
    job: WorkflowJob
    step: Step

    @property
    def place(self) -> str:
        return f"{self.path}, job {self.job_id}"

    @property
    def status_name(self) -> str:
        return self.step.input("status_name") or DEFAULT_STATUS_NAME

    @property
    def events(self) -> frozenset[str]:
        return frozenset(self.workflow.on)

    def fail(self, text: str) -> Diagnosis:
        return Diagnosis("fail", self.place, text)

    def warn(self, text: str) -> Diagnosis:
        return Diagnosis("warn", self.place, text)


def job_problems(use: ActionStep) -> Iterator[Diagnosis]:
    job = use.job
    yield from _permissions(use)
    for concurrency in filter(None, (use.workflow.concurrency, job.concurrency)):
        yield from _concurrency(use, concurrency)
    if (job.name or use.job_id).strip().casefold() == use.status_name.casefold():
        yield use.fail("the job has the status's name, so a failed job outlasts an override; rename the job")
    if isinstance(job.runs_on, str) and job.runs_on.lower().startswith(("windows", "macos")):
        yield use.fail("a container action runs only on Linux; set `runs-on: ubuntu-latest`")
    deadline = _number(use.step.input("timeout_minutes") or str(DEFAULT_TIMEOUT_MINUTES))
    if (limit := _number(job.timeout_minutes)) and deadline and limit <= deadline:
        yield use.warn(f"the job is stopped before the review's deadline; raise `timeout-minutes` above {deadline:g}")
    checkouts = (step for step in job.steps if step.uses.lower().startswith("actions/checkout@"))
    if use.events - {"pull_request", "merge_group"} and any(_PULL_HEAD.search(s.input("ref")) for s in checkouts):
        yield use.warn("it checks out the pull request where there are secrets; remove that step, a review needs none")


def _number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text) else None


def _permissions(use: ActionStep) -> Iterator[Diagnosis]:
    if not _OWN_TOKEN.fullmatch(use.step.input("github_token")):
        return  # An App's or a person's token has its rights set elsewhere.
    comments = "read" if use.events == {"merge_group"} else "write"
    needed = {"contents": "read", "pull-requests": comments, "statuses": "write"}
    # A job's block replaces the workflow's; it does not add to it.
    granted = use.workflow.permissions if use.job.permissions is None else use.job.permissions
    if granted is None:
        yield use.warn(f"the token has the repository's defaults, often read-only; set `permissions: {_flow(needed)}`")
    elif granted == "write-all":
        yield use.warn(f"the token may write everything; set `permissions: {_flow(needed)}`")
    else:
        held = granted if isinstance(granted, dict) else dict.fromkeys(needed, granted.removesuffix("-all"))
        lacking = {name: need for name, need in needed.items() if _ACCESS.get(held.get(name, ""), 0) < _ACCESS[need]}
        if lacking:
            block = "workflow" if use.job.permissions is None else "job"
            yield use.fail(f"the token cannot do its work; add {_flow(lacking)} to the {block}'s `permissions`")


def _flow(permissions: dict[str, str]) -> str:
    return "{" + ", ".join(f"{name}: {access}" for name, access in permissions.items()) + "}"


def _concurrency(use: ActionStep, concurrency: Concurrency) -> Iterator[Diagnosis]:
    """Goes by the contexts that the group names. Even with no cancelling, a newer run replaces a waiting one."""
    contexts = " ".join(re.findall(r"github\.[\w.]+", concurrency.group.lower()))
    per_pull = r"pull_request\.(number|id|head|node_id)|event\.number|head_ref|run_id|run_number"
    if "pull_request_target" not in use.events:
        per_pull += r"|\.(ref|ref_name|sha)\b"  # Under pull_request_target these are the default branch's.
    if use.events & PULL_EVENTS and not re.search(per_pull, contexts):
        cure = "add ${{ github.event.pull_request.number }} to it"
        yield use.fail(f"all pull requests share one concurrency group and cancel each other's reviews; {cure}")
    elif use.events & (_THREAD_EVENTS | {"issue_comment"}) and not re.search(
        r"\.comment\b|run_id|run_number", contexts
    ):
        reviews = use.events & PULL_EVENTS and "event_name" not in contexts
        shared = reviews and ("issue.number" in contexts or use.events & _THREAD_EVENTS)
        cure = "add ${{ github.event.comment.id }} to the concurrency group"
        if shared and concurrency.cancel.lower() == "true":
            yield use.fail(f"a comment cancels a running review; {cure}")
        else:
            yield use.warn(f"a comment can cancel {'a waiting review' if shared else 'a command'}; {cure}")
