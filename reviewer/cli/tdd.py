"""`reviewer tdd`"""

from functools import partial
from typing import Annotated

from typer import Argument

from reviewer.cli import repair_flags as flags
from reviewer.cli.flags import MaxCost, Models, Providers, items, progress
from reviewer.domain.options import DEFAULT_MAX_COST


def tdd(
    requirement: Annotated[str, Argument(metavar="REQUIREMENT", show_default=False)],
    test_command: flags.TestCommand = "",
    build_command: flags.BuildCommand = "",
    setup_command: flags.SetupCommand = "",
    junit: flags.Junit = "",
    allow: flags.Allow = None,
    update_tests: flags.UpdateTests = None,
    models: Models = "",
    providers: Providers = "",
    fixer_command: flags.FixerCommand = "",
    fixer_env: flags.FixerEnv = None,
    pass_env: flags.PassEnv = None,
    uncommitted: flags.Uncommitted = False,
    command_timeout: flags.CommandTimeout = flags.DEFAULT_COMMAND_TIMEOUT,
    max_cost: MaxCost = DEFAULT_MAX_COST,
    timeout_minutes: flags.TimeoutMinutes = flags.DEFAULT_TIMEOUT_MINUTES,
) -> None:
    """Build a requirement test first, in a scratch worktree. The result is a branch and a patch.

    Exits 0 when it is built, 1 when it stopped or left something for a person, and 2 on bad usage.
    """
    from reviewer.repair.launch import perform
    from reviewer.repair.local import build
    from reviewer.repair.request import RepairRequest

    request = RepairRequest(
        test_command=test_command,
        build_command=build_command,
        setup_command=setup_command.strip(),
        junit=junit,
        allow=flags.globs("--allow", allow),
        update_tests=flags.globs("--update-tests", update_tests),
        fixer_command=fixer_command.strip(),
        passed=items(pass_env),
        passed_to_fixer=items(fixer_env),
        command_timeout=command_timeout,
        max_cost=max_cost,
        timeout_minutes=timeout_minutes,
    )
    perform(request, models, providers, progress, partial(build, requirement=requirement, uncommitted=uncommitted))
