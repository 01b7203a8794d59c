"""02: the existing tests pass. It runs before any model is called, and an old failure is never RED."""

from reviewer.repair.job import Workshop
from reviewer.repair.records import Record
from reviewer.repair.stops import Stop

EXIT_CODES_ONLY = (
    "The test command wrote no JUnit XML, so only exit codes and output are judged: a test that was lost or skipped "
    "goes unseen, and a failure is told from an error by its words alone."
)


def establish(shop: Workshop) -> None:
    worktree, suite = shop.worktree, shop.suite
    shop.begin(Record.BASELINE)
    if command := shop.order.setup_command:
        if (ran := shop.runner.run(command)).code != 0:
            raise Stop(f"the setup command {ran.ending}; {_reproduce(shop, command)}")
        worktree.keep([path for path in worktree.untracked(ignored=True) if not path.endswith("__pycache__/")])
    trial = suite.run(worktree.tree)
    if trial.problem:
        command = suite.command((), "junit.xml") if trial.built else trial.ran.command
        slow = ", or raise --command-timeout" if trial.ran.code is None else ""
        raise Stop(f"the baseline is red, as {trial.problem}; {_reproduce(shop, command)}{slow}")
    suite.known = trial.cases
    # An agent that runs the tests leaves the same litter, which is no edit of its own.
    worktree.ignore(worktree.untracked())
    shop.records.say("The baseline is green.")
    if trial.cases is None:
        shop.records.say(EXIT_CODES_ONLY)
        shop.progress("no JUnit XML was written, so only exit codes are judged, which is weaker")


def _reproduce(shop: Workshop, command: str) -> str:
    return f"reproduce it with `{command}` in a clean checkout of {shop.start[:7]} and mend that first"
