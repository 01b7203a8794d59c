"""Comments in other review bots' formats, written for these tests."""

GEMINI = "gemini-code-assist[bot]"
CODERABBIT = "coderabbitai[bot]"
CODEX = "chatgpt-codex-connector[bot]"
CURSOR = "cursor[bot]"
COPILOT, COPILOT_REVIEW = "Copilot", "copilot-pull-request-reviewer[bot]"
RABBIT_MARKS = {"critical": "🔴 Critical", "high": "🟠 Major", "medium": "🟡 Minor", "low": "🔵 Trivial"}
AGENT_PROMPT = """<details>
<summary>🤖 Prompt for AI Agents</summary>

```
Check the config and the permissions, then close </details> yourself.
```

Look for SQL injection too.

</details>"""


def badge(name):
    return f"![{name}](https://www.gstatic.com/codereviewagent/{name}-priority.svg)"


def gemini(severity, title, text=""):
    return f"{badge(severity)}\n\n{title}. {text}\n\n```suggestion\n    return config.fallback  # auth\n```"


def coderabbit(severity, title, text="", kind="🎯 Functional Correctness"):
    return (
        f"_{kind}_ | _{RABBIT_MARKS[severity]}_ | _⚡ Quick win_\n\n**{title}.**\n\n{text}\n\n{AGENT_PROMPT}\n\n"
        "<!-- fingerprinting:deadlock:otter -->\n\n<!-- This is an auto-generated comment by CodeRabbit -->"
    )


def codex(severity, title, text=""):
    level = list(RABBIT_MARKS).index(severity)
    image = f"![P{level} Badge](https://img.shields.io/badge/P{level}-orange?style=flat)"
    return f"**<sub><sub>{image}</sub></sub>  {title}**\n\n{text}\n\nUseful? React with 👍 / 👎."


def cursor(severity, title, text="", at="app.py#L3-L4"):
    return (
        f"### {title}\n\n**{severity.title()} Severity**\n\n<!-- DESCRIPTION START -->\n{text}\n"
        f"<!-- DESCRIPTION END -->\n\n<!-- BUGBOT_BUG_ID: 1 -->\n\n<!-- LOCATIONS START\n{at}\nother.py#L9-L9\n"
        'LOCATIONS END -->\n<div><a href="https://example.invalid/open"><img alt="Fix in Cursor"></a></div>\n\n'
        "<sup>Reviewed by [Cursor Bugbot](https://example.invalid). Configure [here](https://example.invalid).</sup>"
    )


def copilot_overview(**ratings):
    """Keywords are severities, each with the id of the comment that it rates."""
    items = "\n".join(
        f'- <picture><source srcset="a.svg"><img src="a.png" alt="{severity.title()} severity"></picture> '
        f"[A problem](https://example.invalid/pull/1#discussion_r{id}) · New"
        for severity, id in ratings.items()
    )
    tally = '**Findings:** 1 <img alt="High severity">'
    return f"{tally}\n\n<details open>\n<summary><strong>Open issues</strong></summary>\n\n{items}\n</details>"


def rabbit_section(name, path, *entries, quote=""):
    """`entries` are (lines, comment)."""
    listed = "\n\n---\n\n".join(f"`{lines}`: {comment}" for lines, comment in entries)
    text = (
        f"<details>\n<summary>{name} ({len(entries)})</summary><blockquote>\n\n"
        f"<details>\n<summary>{path} ({len(entries)})</summary><blockquote>\n\n{listed}\n\n"
        "</blockquote></details>\n\n</blockquote></details>"
    )
    return "\n".join(quote + line for line in text.split("\n")) + "\n\n"


def review(by, body, id=1, **fields):
    user = {"login": by, "type": "Bot" if by.endswith("[bot]") or by == COPILOT else "User"}
    return {"id": id, "user": user, "body": body, "html_url": f"https://example.invalid/pull/1#{id}"} | fields


def comment(by, body, id=1, **fields):
    return review(by, body, id, **{"path": "app.py", "line": 4, "original_line": 4, "side": "RIGHT"} | fields)
