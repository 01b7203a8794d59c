"""`reviewer merge`: findings from any tools in, consensus out."""

import json
from pathlib import Path
from typing import Annotated

import typer

from reviewer.domain.named_file import read_named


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
    content = read_named(Path(file), source, "give a JSON list of findings, or - for stdin")
    print(json.dumps({"merged": merged(parse(content, source))}))
