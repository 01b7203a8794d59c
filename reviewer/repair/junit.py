"""JUnit XML, as pytest, Node, Jest, Vitest, Maven and Gradle each write it."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from glob import glob
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

MOST_BYTES = 64 * 1024 * 1024
Stamps = Mapping[Path, tuple[int, int]]


@dataclass(frozen=True)
class Case:
    outcome: Literal["passed", "skipped", "failed", "error"]
    """`error` is a test that never got to run: its file did not load, or its set-up failed."""
    detail: str = ""

    @property
    def is_bad(self) -> bool:
        return self.outcome in ("failed", "error")


def stamps(root: Path, pattern: str | None) -> Stamps:
    """The files that may be reports. Comparing two of these tells which a run has written."""
    found = {}
    for path in _matching(root, pattern) if pattern else _xml_files(root):
        with suppress(OSError):
            if path.is_file():
                found[path] = path.stat().st_ino, path.stat().st_ctime_ns
    return found


def read_cases(files: Iterable[Path]) -> dict[str, Case] | None:
    """By name. None if no file is a report."""
    roots = [root for file in sorted(files) if (root := _report(file)) is not None]
    cases: dict[str, Case] = {}
    seen: Counter[str] = Counter()
    for name, case in (each for root in roots for each in _cases(root)):
        seen[name] += 1
        cases[name if seen[name] == 1 else f"{name} ({seen[name]})"] = case
    return cases if roots else None


def _matching(root: Path, pattern: str) -> Iterator[Path]:
    for name in glob(pattern.replace("\\", "/"), root_dir=root, recursive=True):  # noqa: PTH207 - it may be absolute
        yield from _xml_files(root / name) if (root / name).is_dir() else [root / name]


def _xml_files(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        folders[:] = (name for name in folders if name != "node_modules")
        yield from (Path(folder, name) for name in files if name.endswith(".xml"))


def _report(file: Path) -> Element | None:
    try:
        root = fromstring(file.read_bytes()) if file.stat().st_size <= MOST_BYTES else None
    except (OSError, ParseError, ValueError, LookupError):
        return None
    return root if root is not None and root.tag in ("testsuites", "testsuite") else None


def _cases(root: Element) -> Iterator[tuple[str, Case]]:
    pending: list[tuple[Element, tuple[str, ...]]] = [(root, ())]
    for element, above in pending:
        if element.tag == "testcase":
            parts = (*above, element.get("classname", ""), element.get("name", ""))
            yield " > ".join(dict.fromkeys(part.strip() for part in parts if part.strip())), _case(element)
        elif element.tag in ("testsuites", "testsuite"):
            name = element.get("name", "") if element.tag == "testsuite" else ""
            pending += ((child, (*above, name)) for child in element)


def _case(element: Element) -> Case:
    problem = next((child for child in element if child.tag in ("failure", "error")), None)
    # Node reports a failing `todo` as both, and does not count it.
    if element.find("skipped") is not None:
        return Case("skipped")
    if problem is None:
        return Case("passed")
    name = element.get("name", "")
    # Node and Vitest report a file that does not load as a failed test with the file's name.
    is_file = name.endswith((".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")) and (
        name.startswith("/") or name == element.get("classname")
    )
    # Maven calls any exception an error, also the bug's own, and names its type. pytest's errors have none.
    threw = problem.tag == "failure" or bool(name and name != "initializationError" and problem.get("type"))
    return Case("failed" if threw and not is_file else "error", _detail(problem))


def _detail(problem: Element) -> str:
    """What went wrong. pytest also lists the test's source, in which any stated reason could be found."""
    lines = (problem.text or "").strip().split("\n")
    if said := [line for line in lines if line.startswith("E  ")]:
        lines = [*said, lines[-1]]
    return "\n".join(filter(None, [problem.get("type"), problem.get("message"), *lines[:60]]))
