"""Shorthand for reading a test repository's change."""

from reviewer.change.local import local_source
from reviewer.config.model import Config


def change_of(repo, *arguments, cwd=None, staged=False, **config):
    with local_source(cwd or repo.path, arguments, staged=staged) as source:
        return source.subject(Config(**config)).change


def files_of(repo, *arguments, **options):
    return change_of(repo, *arguments, **options).by_path


def texts(file, kind="+"):
    return [line.text for line in file.lines(kind)]


def numbered(label, count=20):
    return "".join(f"{label} {number}\n" for number in range(1, count + 1))


def tripwire(directory):
    """A program, and the file that exists once it has run."""
    program, ran = directory / "tripwire", directory / "ran"
    program.write_text(f"#!/bin/sh\ntouch '{ran}'\n")
    program.chmod(0o755)
    return program, ran
