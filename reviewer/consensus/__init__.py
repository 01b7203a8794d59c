"""From reviewers' claims to a checklist of findings."""
