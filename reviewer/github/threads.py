"""Review threads, which only GraphQL knows of."""

from collections.abc import Iterator, Mapping

from pydantic import AliasPath, Field

from reviewer.domain.values import Value
from reviewer.github.api import MAX_PAGES
from reviewer.github.client import Client

THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { id isResolved isOutdated comments(first: 1) { nodes { databaseId } } }
      }
    }
  }
}"""
RESOLVE = "mutation($threadId: ID!) { resolveReviewThread(input: {threadId: $threadId}) { thread { id } } }"
UNRESOLVE = "mutation($threadId: ID!) { unresolveReviewThread(input: {threadId: $threadId}) { thread { id } } }"
LISTING = ("repository", "pullRequest", "reviewThreads")


class Thread(Value):
    id: str
    resolved: bool = Field(default=False, validation_alias="isResolved")
    outdated: bool = Field(default=False, validation_alias="isOutdated")
    first_comment: int = Field(default=0, validation_alias=AliasPath("comments", "nodes", 0, "databaseId"))


class ThreadListing(Value):
    threads: tuple[Thread, ...] = Field(validation_alias=AliasPath(*LISTING, "nodes"))
    more: bool = Field(default=False, validation_alias=AliasPath(*LISTING, "pageInfo", "hasNextPage"))
    cursor: str | None = Field(default=None, validation_alias=AliasPath(*LISTING, "pageInfo", "endCursor"))


def threads(client: Client, number: int) -> Iterator[Thread]:
    owner, name = client.repository.split("/")
    cursor = None
    for _ in range(MAX_PAGES):
        page = client.api.graphql(THREADS, ThreadListing, owner=owner, name=name, number=number, after=cursor)
        yield from page.threads
        if not page.more:
            return
        cursor = page.cursor


def set_resolved(client: Client, number: int, wanted: Mapping[int, bool]) -> None:
    """`wanted` is by the id of each thread's first comment."""
    for thread in threads(client, number):
        if thread.first_comment in wanted and wanted[thread.first_comment] != thread.resolved:
            client.api.graphql(UNRESOLVE if thread.resolved else RESOLVE, Value, threadId=thread.id)
