"""The roles that the review itself relies on, and how a role is named to people."""

LEAD = "bug-hunter"
"""It reads the whole of every change."""
SECURITY = "security-scanner"

_ABBREVIATIONS = {"ci": "CI", "cd": "CD", "api": "API", "ui": "UI", "sql": "SQL"}


def role_label(role: str) -> str:
    """A role's display name: "Frontend Reviewer" for `frontend-reviewer`."""
    words = (_ABBREVIATIONS.get(word, word.capitalize()) for word in role.split("-"))
    return " ".join(words).replace("CI CD", "CI/CD")
