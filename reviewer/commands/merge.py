"""`reviewer merge`: findings from any tools in, consensus out."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from reviewer.errors import UsageError

MAX_MEGABYTES = 32


def merge(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="A JSON list of {id, reviewer, text, path?, line?, end_line?, severity?}; - is stdin."
        ),
    ],
) -> None:
    """Group findings from any tools by the problem they describe."""
    from reviewer.consensus.exchange import merged, parse

    source = "stdin" if file == "-" else file
    print(json.dumps({"merged": merged(parse(_read(file, source), source))}))


def _read(file: str, source: str) -> bytes:
    limit = MAX_MEGABYTES << 20
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise UsageError(
            f"cannot read {source}: {error.strerror}. Give a JSON file of findings, or - for stdin."
        ) from error
    if len(data) > limit:
        raise UsageError(f"{source} is larger than {MAX_MEGABYTES} MB. Merge one pull request at a time.")
    return data
