"""Code and claims as models are shown them: with their paths and line numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from reviewer.context.rules import TeamRule
from reviewer.context.spans import Snippet
from reviewer.domain.change import Change, FileChange, Line, split_lines
from reviewer.domain.findings import Claim

LONGEST_CONTEXT_LINE = 400
LONGEST_DESCRIPTION = 4000


def label(text: str) -> str:
    """A path or a note on one line, so that it cannot pose as the heading of another file."""
    return text if text.isprintable() else repr(text)


def diff(files: Iterable[FileChange]) -> str:
    files = list(files)
    rows = list(dict.fromkeys(label(line) for file in files for line in file.legend))
    for file in files:
        status = "unchanged, to be reviewed whole" if file.status == "whole" else file.status
        kind = {"text": "", "lockfile": "; a lockfile"}.get(file.kind, f"; a {file.kind}")
        rows += [f"=== {label(file.path)} ({status}{kind})", *(f"note: {label(e)}" for e in file.events)]
        for hunk in file.shown:
            rows += [f"@@ {label(hunk.heading)}".rstrip(), *map(_diff_row, hunk.lines)]
    return "\n".join(rows)


def listing(path: str, first_line: int, lines: Sequence[str], why: str = "") -> str:
    heading = f"=== {label(path)}" + (f" ({label(why)})" if why else "")
    return "\n".join([heading, *(f"{number}  {shortened(line)}" for number, line in enumerate(lines, first_line))])


def snippets(found: Iterable[Snippet]) -> str:
    """As listings. Parts of one file that are shown for one reason share a heading."""
    listings = []
    for (path, why), group in groupby(found, lambda each: (each.path, each.why)):
        first, *others = (listing(path, each.line, split_lines(each.text), why) for each in group)
        listings += [first, *("…\n" + other.partition("\n")[2] for other in others)]
    return "\n".join(listings)


def shortened(text: str, limit: int = LONGEST_CONTEXT_LINE) -> str:
    return text if len(text) <= limit else f"{text[:limit]} [{len(text) - limit} more characters not shown]"


def without_content(file: FileChange) -> str:
    """A changed file that is not shown, and what happened to it."""
    return f"{file.path} ({', '.join([file.status, *file.events])})"


def intent(change: Change, commits: int = 5) -> str:
    """What the author says of the change: its title, its description and the subjects of its last commits."""
    parts = [
        change.title and f"Title: {shortened(change.title)}",
        change.description and f"Description:\n{shortened(change.description, LONGEST_DESCRIPTION)}",
        *("Commit: " + shortened(message.partition("\n")[0], 200) for message in change.commits[-commits:]),
    ]
    return "\n".join(filter(None, parts))


def rules(team_rules: Iterable[TeamRule]) -> str:
    return "\n\n".join(f"=== {label(rule.source)}\n{rule.text}" for rule in team_rules)


def citable_rules(team_rules: Iterable[TeamRule]) -> str:
    """Each with the id by which an answer can name it."""
    return rules(dict.fromkeys(replace(rule, source=f"{rule.source} [{rule.id}]") for rule in team_rules))


def heading(claim: Claim) -> str:
    place = f"{label(claim.path)}:{claim.line}" + (" (removed code)" if claim.side == "base" else "")
    return f"[{claim.severity} {claim.category}] {place}: {label(claim.title)}"


def statement(claim: Claim) -> str:
    """A claim without its author, so that no name lends it weight."""
    parts = [heading(claim), claim.body]
    parts += [f"Quoted code:\n{claim.evidence}"] if claim.evidence else []
    parts += [f"Caused by:\n{claim.caused_by}"] if claim.caused_by else []
    return "\n".join(part for part in parts if part)


def statements(claims: Iterable[Claim]) -> str:
    return "\n\n".join(dict.fromkeys(map(statement, claims)))


def _diff_row(line: Line) -> str:
    number = " " * len(str(line.new)) if line.kind == "-" else str(line.new)
    return f"{number} {line.kind}{line.text}"
