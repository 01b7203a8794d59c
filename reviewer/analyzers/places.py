"""Where code lives changes what a rule's hit means."""

import re

from reviewer.domain.paths import is_docs, is_test

_FIXTURES = re.compile(r"(?:^|/)_{0,2}(?:fixtures?|test[_-]?data|test[_-]?cases|snapshots?|corpus)_{0,2}/", re.I)
_EXAMPLES = re.compile(r"(?:^|/)_?(?:examples?|samples?|demos?|docs?|docs_src)/|\.(?:example|sample)\b", re.I)
_TEMPLATES = re.compile(r"(?:^|/)[\w.-]{0,40}templates?/|\{\{|\{%", re.I)
# Wider than the tier's idea of a test: here a wrong guess only softens a finding, where there it shrinks the panel.
_TESTS = re.compile(r"^t/|(?:^|/)(?:testing|testutils?|spec|mocks?)/", re.I)


def is_fixture(path: str) -> bool:
    """Input to a program or a test, which is often broken or unfinished on purpose."""
    in_test_data = _in_tests(path) and not {"data", "cases", "resources", "inputs"}.isdisjoint(path.split("/")[:-1])
    return in_test_data or bool(_FIXTURES.search(path) or _TEMPLATES.search(path))


def is_example(path: str) -> bool:
    return is_docs(path) or _EXAMPLES.search(path) is not None


def is_sample(path: str) -> bool:
    """A test, fixture, example or manual: nothing that runs in production."""
    return _in_tests(path) or is_example(path) or _FIXTURES.search(path) is not None


def _in_tests(path: str) -> bool:
    return is_test(path) or _TESTS.search(path) is not None
