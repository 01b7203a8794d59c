"""A strict GitHub on loopback: git over HTTP, the API, a log of requests, and faults on demand.

with FakeGitHub(tmp_path / "hub") as github:
    pull = github.open_pull({"app.py": "old\\n"}, {"app.py": "new\\n"})
    run = Action(github, tmp_path, models="none").run(pull.event())      # tests.support.github_action
"""

import json
import os
import subprocess
import threading
from base64 import b64decode
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support import github_issues  # noqa: F401 - it adds its routes
from tests.support.github_api import ROUTES, Rejection, Token, demand
from tests.support.github_state import REPOSITORY, Hub
from tests.support.loopback import Loopback
from tests.support.repos import files_under

TOKEN = "loopback-" + "workflow-token"


@dataclass(frozen=True)
class Fault:
    """Given instead of the real reply; with `after`, once the request has taken effect."""

    status: int | None = 502
    """None resets the connection."""
    body: bytes = b'{"message": "Scripted failure"}'
    headers: dict = field(default_factory=dict)
    after: bool = False
    hang: bool = False
    """Say nothing until the server closes."""


@dataclass
class Request:
    method: str
    path: str
    """Without the API's prefix or the query."""
    query: dict
    body: object
    token: Token | None
    template: str = ""
    status: int | None = None
    reply: object = None

    @property
    def is_git(self):
        return self.path.startswith(f"/{REPOSITORY}.git/")

    @property
    def is_write(self):
        reads = self.method == "GET" or self.is_git
        return not reads and (self.path != "/graphql" or self.body["query"].lstrip().startswith("mutation"))

    def matches(self, method, ending):
        return self.method == method and (self.path.endswith(ending) or self.template.endswith(ending))


def _http_backend(cgi, content, root):
    env = os.environ | cgi | {"GIT_PROJECT_ROOT": str(root)}
    return subprocess.run(["git", "http-backend"], env=env, input=content, capture_output=True).stdout


def _contents(git):
    """What a fetch can depend on: the refs, the settings and the names of the objects."""
    files = [file.read_bytes() for name in ("HEAD", "config", "packed-refs") if (file := git / name).exists()]
    objects = (name for _, _, names in os.walk(git / "objects") for name in names)
    return *files, frozenset(files_under(git / "refs").items()), frozenset(objects)


class FakeGitHub(Hub, Loopback):
    _served = {}
    """Git's answers to reads, by the request and all that the repository held. Most tests ask the same."""

    def __init__(self, path, enterprise=False):
        super().__init__(path)
        self.requests = []
        self.tokens = {TOKEN: Token()}
        self.page_size = 100
        self.intercept = lambda request: None
        """Called before each request, outside any lock. It may act on the repository, and may return a Fault."""
        self._prefixes = ("/api/v3", "/api") if enterprise else ("", "")
        self._lock = threading.RLock()

    @property
    def env(self):
        return {
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_API_URL": self.url + self._prefixes[0],
            "GITHUB_GRAPHQL_URL": f"{self.url}{self._prefixes[1]}/graphql",
            "GITHUB_REPOSITORY": REPOSITORY,
        }

    def token(self, login="github-actions[bot]", writes=Token.writes):
        """A new token: an App's for a login that ends in [bot], else a person's. `writes=()` is a fork's."""
        self.tokens[value := f"{TOKEN}-{len(self.tokens)}"] = Token(login, tuple(writes))
        return value

    def on(self, method, ending, answer, times=1, skip=0):
        """Meets matching requests with a Fault, or calls a function just before them. `times=None` is for ever."""
        earlier, seen = self.intercept, []

        def intercept(request):
            if request.matches(method, ending):
                seen.append(request)
                if len(seen) > skip and (times is None or len(seen) <= skip + times):
                    fault = answer if isinstance(answer, Fault) else answer()
                    return fault if isinstance(fault, Fault) else earlier(request)
            return earlier(request)

        self.intercept = intercept

    def heal(self):
        self.intercept = lambda request: None

    def serve(self, method, target, headers, content):
        request = self._request(method, target, headers, content)
        self.requests.append(request)
        fault = self.intercept(request)
        if fault is None or fault.after:
            with self._lock:
                reply = self._git(request, headers, content) if request.is_git else self._api(request)
        if fault:
            gone = (fault.hang and self._closed.wait()) or fault.status is None
            reply = None if gone else (fault.status, fault.headers, fault.body)
        request.status = reply and reply[0]
        return reply

    def _request(self, method, target, headers, content):
        url = urlsplit(target)
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        secret = b64decode(secret).decode().partition(":")[2] if scheme == "Basic" else secret
        request = Request(method, url.path, dict(parse_qsl(url.query)), None, self.tokens.get(secret))
        if not request.is_git:
            prefix = self._prefixes[url.path.endswith("/graphql")]
            request.path = url.path.removeprefix(prefix) if url.path.startswith(prefix) else f"/outside{url.path}"
            request.body = json.loads(content) if content else None
            routes = (each for each in ROUTES if each[0] == method and each[2].fullmatch(request.path))
            request.template = next((template for _, template, *_ in routes), "")
        return request

    def _api(self, request):
        headers = {}
        try:
            demand(request.token, "Bad credentials", 401)
            demand(request.template, "Not Found", 404)
            *_, pattern, writes, handler = next(r for r in ROUTES if r[:2] == (request.method, request.template))
            demand(writes in (None, *request.token.writes), "Resource not accessible by integration", 403)
            reply = handler(self, request, *map(unquote, pattern.fullmatch(request.path).groups()))
        except Rejection as rejection:
            errors = {"errors": [rejection.message]} if rejection.status == 422 else {}
            return rejection.status, {}, json.dumps({"message": rejection.message} | errors).encode()
        if isinstance(reply, list):
            size, page = min(int(request.query.get("per_page", 30)), self.page_size), int(request.query.get("page", 1))
            if page * size < len(reply):
                query = urlencode(request.query | {"page": page + 1})
                headers["link"] = f'<{self.env["GITHUB_API_URL"]}{request.path}?{query}>; rel="next"'
            reply = reply[(page - 1) * size : page * size]
        if reply is None:
            return 204, {}, b""
        body = json.dumps(reply).encode()
        request.reply = json.loads(body)
        created = request.method == "POST" and not request.path.endswith(("/reviews", "/graphql"))
        return 201 if created else 200, headers, body

    def _git(self, request, headers, content):
        if request.token is None:
            return 401, {"www-authenticate": 'Basic realm="GitHub"'}, b""
        pushing = "git-receive-pack" in (request.query.get("service"), request.path.rpartition("/")[2])
        if pushing and "contents" not in request.token.writes:
            return 403, {}, b""
        cgi = {
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": headers.get("git-protocol", ""),
            "PATH_INFO": request.path.removeprefix(f"/{REPOSITORY}.git"),
            "QUERY_STRING": urlencode(request.query),
            "REQUEST_METHOD": request.method,
            "REMOTE_USER": request.token.login,
            "CONTENT_TYPE": headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": headers.get("content-encoding", ""),
        }
        # The first answer of protocol 2 lists capabilities and no refs, so one serves every repository.
        greeting = request.method == "GET" and cgi["GIT_PROTOCOL"] == "version=2"
        held = () if greeting else _contents(self.repo.path / ".git")
        asked = (request.path, cgi["QUERY_STRING"], cgi["GIT_PROTOCOL"], content, held)
        answer = self._served.get(asked) or _http_backend(cgi, content, self.repo.path)
        if not pushing and len(answer) < 100_000:
            self._served[asked] = answer
        head, _, body = answer.partition(b"\r\n\r\n")
        fields = dict(line.lower().split(": ", 1) for line in head.decode().split("\r\n"))
        return int(fields.pop("status", "200")[:3]), fields, body
