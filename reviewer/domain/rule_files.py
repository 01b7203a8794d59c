"""The names of the files that give the panel its rules."""

import re
from typing import Literal, NamedTuple

RuleFormat = Literal["plain", "with imports", "on request", "coderabbit", "greptile", "gemini settings"]
"""`on request` is Markdown that applies by itself only where its front matter says so."""

_RULE_FILES: tuple[tuple[str, RuleFormat], ...] = (
    (r"\.coderabbit\.ya?ml", "coderabbit"),
    (r"\.github/instructions/.+\.instructions\.md|\.cursor/rules/.+\.mdc?", "on request"),
    (r"\.claude/rules/.+\.md", "with imports"),
    (r"\.(?:coderabbit/instructions|devin/rules|windsurf/rules)/.+\.md|\.clinerules/[^/]+\.(?:md|txt)", "plain"),
    (r"\.greptile/(?:config|files)\.json|greptile\.json", "greptile"),
    (r"AGENTS\.md|(?:\.claude/)?CLAUDE\.md|GEMINI\.md", "with imports"),
    (r"REVIEW\.md|\.cursor/BUGBOT\.md|\.gemini/styleguide\.md|\.greptile/rules\.md", "plain"),
    (r"\.github/copilot-instructions\.md|\.(?:cursor|windsurf|cline)rules", "plain"),
    (r"\.gemini/config\.yaml", "gemini settings"),
)
"""Files that give the panel its rules, for the directory that they stand in. The more specific come first."""
_RULE_FILE = re.compile(rf"(?:^|(?<=/))(?:{'|'.join(f'({pattern})' for pattern, _ in _RULE_FILES)})\Z")


class RuleFile(NamedTuple):
    directory: str
    """The one that it is for, with its last `/`; empty for the root."""
    form: RuleFormat
    order: int


def rule_file(path: str) -> RuleFile | None:
    """What a path holds, if its name is one that a known tool reads rules from."""
    if not (found := _RULE_FILE.search(path)) or not found.lastindex:
        return None
    return RuleFile(path[: found.start()], _RULE_FILES[found.lastindex - 1][1], found.lastindex)


def is_rules(path: str) -> bool:
    return rule_file(path) is not None
