import pytest

from reviewer.action.linked_issues import closing_issues, named_in
from reviewer.domain.issues import LinkedIssue
from reviewer.github.api import Api
from reviewer.github.client import Client
from reviewer.github.clock import Clock
from tests.support.github import TOKEN, Fault
from tests.support.github_state import REPOSITORY

REFUSED = Fault(200, b'{"errors": [{"type": "FORBIDDEN", "message": "Resource not accessible by integration"}]}')


@pytest.fixture
def closed_by(github):
    """The issues that a pull request with this description closes."""
    client = Client(Api(github.url, f"{github.url}/graphql", TOKEN, Clock(sleep=lambda seconds: None)), REPOSITORY)

    def read(description, earlier=(), **fields):
        number = github.open_pull({"a.py": "1\n"}, {"a.py": "2\n"}, body=description, **fields).number
        pull = client.pull(number)
        github.requests.clear()
        return closing_issues(client, pull, earlier)

    return read


@pytest.mark.parametrize(
    ("description", "names"),
    [
        ("Closes #12.", ["#12"]),
        ("FIXES: #1, resolved #2\r\nand close GH-3, closes #1", ["#1", "#2", "#3"]),
        ("- **Fixes** #4", ["#4"]),
        ("Fixes Acme/Shop#5 and fixes other/place#5", ["#5", "other/place#5"]),
        ("Resolves https://github.com/acme/shop/issues/6", ["#6"]),
        ("Closes [the export](https://github.com/acme/shop/issues/6), fixes:#7, fixes&nbsp;#8", ["#6", "#7", "#8"]),
        ("<!-- Closes #123 --> Closes #1\n\n<details>\nFixes #2 <code>fixes #3</code>\n</details>", ["#1", "#2"]),
        ('fixes [#1](https://github.com/a/b/issues/1)\n\n<li>Fix <a href="https://github.com/a/b">#2</a></li>', []),
        ("See #7. It prefixes #8. Fixes\n\n#9", []),
        ("<!-- Closes #123 -->\n`fixes #1`\n```\nfixes #2\n```", []),
    ],
)
def test_closing_keywords(description, names):
    assert named_in(description, REPOSITORY) == names


def test_one_request_reads_them(github, closed_by):
    github.open_issue("Export as CSV.", title="Export")
    assert closed_by("Closes #10000") == (LinkedIssue("#10000", "Export", "Export as CSV."),)
    assert len(github.requests) == 1


@pytest.mark.parametrize("fault", [REFUSED, Fault(403), Fault(502), Fault(200, b'{"data": {}}')])
def test_the_keywords_stand_in_for_graphql(github, closed_by, fault):
    github.open_issue("Export as CSV.", title="Export")
    github.on("POST", "/graphql", fault, times=None)
    assert closed_by("Closes #10000") == (LinkedIssue("#10000", "Export", "Export as CSV."),)


def test_an_issue_that_the_description_closes_is_read_though_graphql_does_not_list_it(github, closed_by):
    github.open_issue("Export as CSV.")
    issues = closed_by("Closes [the export](https://github.com/acme/shop/issues/10000)")
    assert [issue.body for issue in issues] == ["Export as CSV."]


def test_a_passing_fault_keeps_an_issue_that_was_linked_in_the_sidebar(github, closed_by):
    github.open_issue("Export as CSV.")
    github.on("POST", "/graphql", Fault(502), times=None)
    assert [issue.body for issue in closed_by("", earlier=["#10000"])] == ["Export as CSV."]


def test_another_repositorys_issue_is_never_read(closed_by):
    foreign = {"number": 5, "title": "Private", "body": "Private", "repository": {"nameWithOwner": "acme/vault"}}
    issues = closed_by("Closes acme/vault#5", linked=[foreign, None])
    assert issues == (LinkedIssue("acme/vault#5", unread="it is in another repository"),)


@pytest.mark.parametrize("graphql", [lambda: None, REFUSED])
@pytest.mark.parametrize("number", [1, 404])
def test_what_is_no_issue_is_said_to_be_unread(github, closed_by, graphql, number):
    github.on("POST", "/graphql", graphql)
    (issue,) = closed_by(f"Closes #{number}")
    assert "issues: read" in issue.unread


def test_an_issue_that_was_moved_to_another_repository_is_not_read(github, closed_by):
    github.open_issue("Private")["repository_url"] = f"{github.url}/repos/acme/vault"
    github.on("POST", "/graphql", REFUSED)
    assert [issue.body for issue in closed_by("Closes #10000")] == [""]


def test_issues_past_the_limit_are_named_and_not_read(github, closed_by):
    numbers = [github.open_issue("Text")["number"] for _ in range(4)]
    issues = closed_by(", ".join(f"closes #{number}" for number in numbers))
    assert [issue.unread for issue in issues] == ["", "", "", "a review reads at most 3 issues"]
