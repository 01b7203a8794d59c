"""Tells a finding that was never real from one that an earlier commit of the same run has mended too."""

from reviewer.repair.job import Job
from reviewer.repair.phases import green
from reviewer.repair.phases.red import NewTests
from reviewer.repair.stops import Rejected


def mended_earlier(job: Job, tests: NewTests) -> bool:
    """If the passing tests fail on the code that the run started from, they are accepted as the finding's proof."""
    shop = job.shop
    if shop.worktree.commit == shop.start or not tests.names:
        return False
    shop.records.say("The same tests, on the code from before this run's first commit:")
    unfixed = shop.store.with_tests_of(tests.tree, shop.start)
    if not set(tests.names) & set(shop.suite.run(unfixed, tests.files).having("failed")):
        return False
    try:
        green.accept(job, tests.tree, tests)
    except Rejected:
        return False
    shop.records.say("They fail there, so an earlier commit of this run mended this finding too.")
    return True
