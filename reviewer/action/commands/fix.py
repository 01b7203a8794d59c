"""`/reviewer fix`: hands findings to the repair workflow, or says why no repair will start."""

import re
from collections.abc import Iterator

from reviewer.action.run import ActionRun
from reviewer.action.state.model import PullState
from reviewer.change.fetch import branch_tip, fetched_source
from reviewer.domain.errors import ReviewerError
from reviewer.domain.paths import is_workflow
from reviewer.github.payloads import Comment, LineComment, PullRequest

COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
REPAIRS = re.compile(r"\breviewer\s+fix\b|\boutputs\.command\b")
EXACT_FILTER = "startsWith(github.event.comment.body, '/reviewer fix')"
"""The example's condition. A workflow's expressions cannot allow for the spaces and politeness that the parser does."""

NOTHING_TO_FIX = (
    "No repair was started: no open finding is classed FIX. To choose findings of any class, write `/reviewer fix ID`."
)
NO_WORKFLOW = (
    "No repair was started: the default branch has no workflow that runs `reviewer fix`. Add Quorum Review's "
    "`examples/fix.yml` to `.github/workflows/`, or run `reviewer fix --pr {number}` in a clone."
)
NOT_IN_THREADS = (
    "No repair was started: the repair workflow does not listen to threads. Update it from Quorum Review's "
    "`examples/fix.yml`, or write `/reviewer fix` in the conversation."
)
NOT_AS_TYPED = "No repair was started: the repair workflow needs a line that starts with exactly `/reviewer fix`."


def start_repair(run: ActionRun, pull: PullRequest, state: PullState, comment: Comment, ids: tuple[str, ...]) -> str:
    """Sets the outputs that a repair workflow reads. Returns why no repair will start, or nothing if one will."""
    # With no review of this head stored, the repair makes its own.
    known = state.reviewed and state.is_current(pull)
    if not ids and known and not any(each.is_open and each.triage == "FIX" for each in state.findings.values()):
        return NOTHING_TO_FIX
    # Set even if no workflow is found, since one that repairs through a script of its own cannot be recognised.
    run.runner.output(command="fix", **({"fix_findings": ",".join(ids)} if ids else {}))
    try:
        workflows = [text for text in _workflows(run, pull) if REPAIRS.search(text)]
    except ReviewerError as error:
        run.runner.log(f"could not look for the repair workflow: {run.mask(str(error))}")
        return ""
    if not workflows:
        return NO_WORKFLOW.format(number=pull.number)
    if isinstance(comment, LineComment) and not any("pull_request_review_comment" in text for text in workflows):
        return NOT_IN_THREADS
    if all(EXACT_FILTER in text for text in workflows) and "\n/reviewer fix" not in f"\n{comment.body.lower()}":
        return NOT_AS_TYPED
    return ""


def _workflows(run: ActionRun, pull: PullRequest) -> Iterator[str]:
    """The text of the default branch's workflows, without their comment lines."""
    url, token = run.runner.git_url, run.inputs.token
    branch = (pull.base.repo.default_branch if pull.base.repo else "") or pull.base.ref
    tip = branch_tip(url, token, branch) or pull.base.sha
    with fetched_source(url, token, base_sha=tip, head_sha=tip, merge_base_sha=tip, commits=()) as source:
        for path in filter(is_workflow, source.base.paths()):
            yield COMMENT_LINE.sub("", source.base.read(path) or "")
