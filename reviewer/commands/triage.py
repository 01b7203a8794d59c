"""`reviewer triage`: other bots' review comments in, classed findings out."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from reviewer.errors import UsageError

MAX_MEGABYTES = 32


def triage(
    file: Annotated[
        str, Argument(metavar="FILE", help="Review comments and reviews as GitHub's REST API lists them; - is stdin.")
    ],
    mode: Annotated[
        Literal["collect", "enforce"], Option(case_sensitive=False, help="`collect` holds every medium at DEFER.")
    ] = "collect",
    format: Annotated[Literal["json", "text"], Option(case_sensitive=False)] = "json",
) -> None:
    """Turn review bots' comments into merged findings, each FIX, SKIP or DEFER."""
    from reviewer import config
    from reviewer.triage import exchange

    source = "stdin" if file == "-" else file
    findings = exchange.findings_in(exchange.parse(_read(file, source), source), config.Triage(mode=mode))
    print(exchange.as_json(findings) if format == "json" else exchange.as_text(findings))


def _read(file: str, source: str) -> bytes:
    limit = MAX_MEGABYTES << 20
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise UsageError(f"cannot read {source}: {error.strerror}. Give a JSON file, or - for stdin.") from error
    if len(data) > limit:
        raise UsageError(f"{source} is larger than {MAX_MEGABYTES} MB. Triage one pull request at a time.")
    return data
