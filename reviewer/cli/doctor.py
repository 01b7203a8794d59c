"""`reviewer doctor`."""

import os
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from reviewer.cli.flags import Models, PolicyFile, Providers


def doctor(
    models: Models = "",
    providers: Providers = "",
    policy: PolicyFile = None,
    offline: Annotated[bool, typer.Option("--offline", help="Call no model.")] = False,
) -> None:
    """Show the settings in force, and check the workflows, the keys and the models."""
    raise typer.Exit(1 if print_checks(models, providers, policy, offline=offline) else 0)


def print_checks(models: str, providers: str, policy_file: Path | None, *, offline: bool) -> int:
    """Returns how many failed."""
    from reviewer.config.policy import read_policy
    from reviewer.onboarding.doctor import run_checks
    from reviewer.report.escaping import one_line

    counts: Counter[str] = Counter()
    policy = read_policy(policy_file, os.environ)
    for check in run_checks(Path.cwd(), models, providers, offline=offline, now=datetime.now(UTC), policy=policy):
        counts[check.level] += 1
        print(f"{check.level:<4}  {one_line(f'{check.subject}: {check.text}')}", flush=True)
    print(f"\n{counts['fail']} failed, {counts['warn']} to look at, {counts['ok']} ok.")
    return counts["fail"]
