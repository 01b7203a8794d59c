"""`reviewer doctor`."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from reviewer.cli.flags import Models, Providers


def doctor(
    models: Models = "",
    providers: Providers = "",
    offline: Annotated[bool, typer.Option("--offline", help="Call no model.")] = False,
) -> None:
    """Check the configuration, the workflows, the keys and the models."""
    raise typer.Exit(1 if print_checks(models, providers, offline=offline) else 0)


def print_checks(models: str | None, providers: str, *, offline: bool) -> int:
    """Returns how many failed."""
    from reviewer.doctor.run import run_checks
    from reviewer.report.escaping import one_line

    counts: Counter[str] = Counter()
    for check in run_checks(Path.cwd(), models, providers, offline=offline, now=datetime.now(UTC)):
        counts[check.level] += 1
        print(f"{check.level:<4}  {one_line(f'{check.subject}: {check.text}')}", flush=True)
    print(f"\n{counts['fail']} failed, {counts['warn']} to look at, {counts['ok']} ok.")
    return counts["fail"]
