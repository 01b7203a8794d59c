"""Validates a change to the reviewer's own configuration, which takes effect only once it is merged."""

from reviewer.config.file import ConfigError, load_config
from reviewer.config.model import CONFIG_PATH
from reviewer.domain.change import Subject, split_lines
from reviewer.domain.errors import UsageError
from reviewer.domain.findings import Claim

NAME = "configuration"


def changes_configuration(subject: Subject) -> bool:
    return any(file.path.startswith(CONFIG_PATH.removesuffix("ml")) for file in subject.change.files)


def check(subject: Subject) -> list[Claim]:
    """A blocker if the head's configuration is invalid: once merged, it would stop every review."""
    try:
        load_config(subject.head)
    except UsageError as error:
        lines = split_lines(subject.head.read(CONFIG_PATH) or "")
        line = error.line if isinstance(error, ConfigError) else 1
        evidence = "".join(lines[line - 1 : line])
        return [
            Claim(
                source="analyzer",
                role=NAME,
                path=CONFIG_PATH,
                line=line,
                end_line=line,
                severity="high",
                category="correctness",
                title="The new reviewer configuration is invalid",
                body=f"{error}\n\nOnce merged, it would stop every review.",
                evidence=evidence,
                confidence=1,
                topic="config",
                rule="invalid-configuration",
                placed=bool(evidence),
            )
        ]
    return []
