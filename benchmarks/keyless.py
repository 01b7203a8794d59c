"""Reviews the recent commits of local repositories with no model, and lists what a person should judge.

python benchmarks/keyless.py REPOSITORY... [--commits 30] [--skip 0] [--span 1] [--findings]
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def commits(repository: Path, count: int, skip: int) -> list[str]:
    """The newest commits that have exactly one parent."""
    command = ["git", "rev-list", "--min-parents=1", "--max-parents=1", f"-{count}", f"--skip={skip}", "HEAD"]
    return subprocess.run(command, cwd=repository, capture_output=True, text=True, check=True).stdout.split()


def review(repository: Path, commit: str, span: int) -> dict[str, Any] | str:
    """The result, or the last line of the error if there is none."""
    arguments = ["review", f"{commit}~{span}..{commit}", "--models", "none", "--format", "json"]
    done = subprocess.run(
        [sys.executable, "-I", "-m", "reviewer", *arguments], cwd=repository, capture_output=True, text=True
    )
    if done.stdout and "Traceback" not in done.stderr:
        return dict(json.loads(done.stdout))
    return f"exit {done.returncode}: {done.stderr.strip().splitlines()[-1:]}"


def remarks(result: dict[str, Any], everything: bool) -> Iterator[str]:
    yield from (f"degraded: {reason}" for reason in result["receipt"]["degraded_reasons"])
    if everything:
        yield f"tier {result['riskTier']}: {'; '.join(result['riskReasons'])[:200]}"
    for finding in result["findings"]:
        if finding["blocking"] or everything:
            label = "BLOCK" if finding["blocking"] else "note"
            place, code = f"{finding['path']}:{finding['line']}", finding["evidence"].strip()[:120]
            yield f"{label} {finding['severity']} {place} {finding['title']} {code!r}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=30, help="from each repository")
    parser.add_argument("--skip", type=int, default=0, help="newest commits to pass over, for a fresh sample")
    parser.add_argument("--span", type=int, default=1, help="commits in each change, as on a branch")
    parser.add_argument("--findings", action="store_true", help="also list tiers and findings that do not block")
    arguments = parser.parse_args()
    gates, tiers, severities = Counter[str](), Counter[str](), Counter[str]()
    for repository in arguments.repositories:
        for commit in commits(repository, arguments.commits, arguments.skip)[:: arguments.span]:
            result = review(repository, commit, arguments.span)
            if isinstance(result, str):
                gates["crashed"] += 1
                lines = [f"CRASH {result}"]
            else:
                gates[result["receipt"]["gate_status"]] += 1
                tiers[result["riskTier"]] += 1
                severities.update(finding["severity"] for finding in result["findings"])
                lines = list(remarks(result, arguments.findings))
            for line in lines:
                print(repository, commit[:10], line, flush=True)
    print(json.dumps({"commits": gates.total(), "gates": gates, "tiers": tiers, "findings": severities}))
    return 1 if gates["crashed"] else 0


if __name__ == "__main__":
    sys.exit(main())
