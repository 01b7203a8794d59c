"""The focused verification: is the finding gone? The panel also reads whatever has changed since phase 05."""

from reviewer.consensus.locator import Locator
from reviewer.domain.findings import Finding
from reviewer.domain.result import Result
from reviewer.repair.checklist import frozen
from reviewer.repair.job import Job
from reviewer.repair.phases.review import PANEL, described
from reviewer.repair.stops import Stop
from reviewer.tracking.follow import awaits_verification


def verify(job: Job, reviewed: Result) -> Finding | None:
    """The task's finding as it stands now, if it is still open."""
    shop, finding = job.shop, job.task.finding
    with shop.concealed_work() as subject:
        checklist = (frozen(finding, Locator(subject)),) if finding and shop.has_model else ()
    if finding and not shop.has_model:
        shop.records.say("No model verified the finding: the tests are the only evidence.")
    if not checklist and reviewed.receipt.head_sha == shop.worktree.tree:
        return None
    # What phase 05 read is not read again, but all of it is new to the checklist.
    state = reviewed.state.but(diff="", unweighed=tuple(reviewed.state.seen))
    with shop.work() as source:
        result = shop.crew.review(source, PANEL, previous=reviewed.but(findings=checklist, state=state))
    ours = next((each for each in result.findings if checklist and each.id == checklist[0].id), None)
    shop.records.items("Verification of the frozen checklist", described([ours] if ours else []))
    if ours and awaits_verification(ours):
        raise Stop(" ".join(["the verification gave no verdict.", *result.receipt.notes]))
    if blockers := [each for each in result.findings if each.blocking and each is not ours]:
        shop.records.items("New since the review", described(blockers))
        raise Stop(f"the repair brings a blocking finding ({blockers[0].title}); it needs a human review")
    return ours if ours and ours.is_open else None
