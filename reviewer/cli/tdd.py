"""`reviewer tdd`: builds a requirement, test first."""

from functools import partial
from typing import Annotated

from typer import Argument

from reviewer.cli.flags import progress
from reviewer.cli.repair_flags import with_repair_flags
from reviewer.repair.request import RepairRequest


@with_repair_flags
def tdd(
    requirement: Annotated[str, Argument(metavar="REQUIREMENT", show_default=False)],
    request: RepairRequest,
) -> None:
    """Build a requirement test first, in a scratch worktree. The result is a branch and a patch.

    Exits 0 when it is built, 1 when it stopped or left something for a person, 2 on bad usage, and 3 if
    git or GitHub failed.
    """
    from reviewer.repair.launch import perform
    from reviewer.repair.local import build

    perform(request, progress, partial(build, requirement=requirement))
