"""A small project whose bugs are known exactly, and a model that is always right about what it is shown."""

import re
from dataclasses import dataclass, field, replace

from tests.support.models import finding

DIVIDE = "return sum(values) / len(values)"
CHECK = "if not values:"
LOAD_CHECK = "if not rows:"
NARROWING = "only_in_a_debug_shell()"
GUARDS = {
    "none": [],
    "live": [CHECK, "    return 0"],
    "commented": [f"# {CHECK}", "#     return 0"],
    "quoted": ['"""', CHECK, "    return 0", '"""'],
    "toothless": [CHECK, "    pass"],
    "narrowing": [NARROWING],
}
LOAD_GUARD = [LOAD_CHECK, "    raise ValueError(rows)"]
EDGE_GUARD = ["if not request.rows:", "    raise BadRequest()"]
SLOTS = ("mean", "ratio", "share")


@dataclass(frozen=True)
class Function:
    name: str
    divides: bool = True
    guard: str = "none"
    loads: bool = False
    """It gets its values from `load`, whose guard then protects it."""
    logs: bool = False

    def lines(self, slot):
        body = [
            *([f"values = load(rows[{slot}])"] if self.loads else [f"values = rows[{slot}]"]),
            *(["print(values)"] if self.logs else []),
            *GUARDS[self.guard],
            DIVIDE if self.divides else "return sum(values) / max(len(values), 1)",
        ]
        return define(f"{self.name}(rows)", body)


def define(header, body):
    return f"def {header}:\n" + "".join(f"    {line}\n" for line in body)


@dataclass(frozen=True)
class World:
    """One commit."""

    first: Function | None = None
    second: Function | None = None
    third: Function | None = None
    module: str = "stats.py"
    load_guard: str = "none"
    """`live`, `commented`, `none`, `narrowing`, or moved to `another function` or `a test`."""
    middleware: bool = False
    """It refuses empty input for every function, and nothing calls it."""
    legacy_guard: str = "live"
    fetch_waits: bool = False
    call: str = "fetch(1)"
    clears: bool = True
    takes_head: bool = False
    noise: int = 0

    @property
    def functions(self):
        return {slot: each for slot, each in enumerate((self.first, self.second, self.third)) if each}

    @property
    def files(self):
        def guard(where):
            return LOAD_GUARD if self.load_guard == where else []

        commented = [f"# {line}" for line in guard("commented")]
        narrowing = [NARROWING] * (self.load_guard == "narrowing")
        load = define("load(rows)", [*guard("live"), *commented, *narrowing, "return list(rows)"])
        functions = [each.lines(slot) for slot, each in self.functions.items()]
        files = {
            "load.py": f"{load}\n\n{define('count(rows)', [*guard('another function'), 'return len(rows)'])}",
            "tests/test_load.py": define("test_rows(rows)", [*guard("a test"), "assert rows"]),
            "legacy.py": define("legacy(values)", ["values = list(values)", *GUARDS[self.legacy_guard], DIVIDE]),
            "lib.py": define("fetch(key, wait)" if self.fetch_waits else "fetch(key)", ["return key"]),
            "use.py": f"from lib import fetch\n\n\n{define('use(pair)', [f'return {self.call}'])}",
            "prepare.py": define("prepare(rows)", ["rows.sort()", *["rows.clear()"] * self.clears, "return rows"]),
            "head.py": self.takes_head
            and f"from prepare import prepare\n\n\n{define('head(rows)', ['prepare(rows)', 'return rows[0]'])}",
            self.module: functions and "\n\n".join(["from load import load\n", *functions]),
            "web.py": define("input_middleware(request)", [*EDGE_GUARD * self.middleware, "return request"]),
            "noise.py": f"NOISE = {self.noise}\n",
        }
        return {path: text for path, text in files.items() if text}

    def line_of(self, path, code, after=""):
        lines = self.files[path].splitlines()
        start = next(n for n, line in enumerate(lines) if after in line)
        return next(n for n, line in enumerate(lines[start:], start + 1) if line.strip() == code)


@dataclass(frozen=True)
class Site:
    """A place where a bug can be, at one commit."""

    path: str
    line: int
    code: str
    title: str
    fix: tuple[str, str] | None = None
    """The path and the line that rule the bug out. A removed line counts, and an empty one stands for an absence."""
    cause: str = ""
    minor: bool = False
    """It can happen, but too rarely to block."""


def sites(base, head):
    """By name, the sites that the change is answerable for."""
    found, zero = {}, "Division by zero on an empty list"
    for slot, each in head.functions.items():
        if each.divides:
            far = ("load.py", LOAD_CHECK) if each.loads and head.load_guard == "live" else None
            line = head.line_of(head.module, DIVIDE, f"def {each.name}(")
            far = far or (("web.py", EDGE_GUARD[0]) if head.middleware else None)
            fix = (head.module, CHECK) if each.guard == "live" else far
            minor = each.guard == "narrowing" or (each.loads and head.load_guard == "narrowing")
            found[SLOTS[slot]] = Site(head.module, line, DIVIDE, zero, fix, minor=minor)
    if base.legacy_guard == "live" != head.legacy_guard:
        found["legacy"] = Site("legacy.py", head.line_of("legacy.py", DIVIDE), DIVIDE, zero, cause="return 0")
    if head.fetch_waits and not base.fetch_waits and head.call == "fetch(1)":
        found["use"] = Site("use.py", 5, "return fetch(1)", "A call lacks an argument", cause="def fetch(key, wait):")
    if head.takes_head:
        fix = None if head.clears else ("prepare.py", "rows.clear()")
        found["head"] = Site("head.py", 6, "return rows[0]", "IndexError after the rows are cleared", fix)
    return found


def bugs(base, head):
    return {name for name, site in sites(base, head).items() if not site.fix and not site.minor}


def sites_named(text):
    return re.findall(r"At the site (\w+)\.", text)


@dataclass
class RightModel:
    """It reports and cites only what its prompt shows, so a prompt that lacks the code fails the test."""

    base: World
    head: World
    hasty: bool = False
    """In discovery it overlooks guards in other files, and leaves them to the challenge."""
    wary: bool = False
    """In discovery a guard in another file makes it only suspect the bug, and it rates every bug high."""
    cites: bool = True
    """If not, it quotes a fix only when it is told that the faulted code is unchanged."""
    silent_on: set = field(default_factory=set)
    calls: list = field(default_factory=list)

    def __call__(self, keys, text):
        task = next(key for key in ("findings", "checks", "verdict", "items") if key in keys)
        self.calls.append(task)
        return getattr(self, task)(text, sites(self.base, self.head))

    def findings(self, text, sites):
        def is_reported(name, site):
            overlooked = (self.hasty or self.wary) and site.fix and site.fix[0] in ("load.py", "web.py")
            return (overlooked or not site.fix) and name not in self.silent_on and self._is_shown(site, text)

        def rating(site):
            if self.wary:
                return {"certainty": "suspected"} if site.fix else {}
            return {"severity": "medium"} if site.minor and not site.fix else {}

        return {"findings": [report(n, site) | rating(site) for n, site in sites.items() if is_reported(n, site)]}

    def items(self, text, sites):
        """The editor. It makes one group of the findings that it places and rates alike."""
        groups = {}
        for entry in re.split(r"^id (?=[0-9a-f]{8} )", text, flags=re.M)[1:]:
            live = [sites[name] for name in sites_named(entry) if name in sites and not sites[name].fix]
            verdict = ("comment", "medium" if live[0].minor else "high") if live else ("drop", "low")
            groups.setdefault(verdict, []).append(entry[:8])
        return {"items": [{"ids": ids, "place": place, "severity": to} for (place, to), ids in groups.items()]}

    def checks(self, text, sites):
        entries = re.split(r"^id (?=[0-9a-f]{8} )", text, flags=re.M)
        return {"checks": [{"id": entry[:8]} | self._check(entry, entries[0], sites) for entry in entries[1:]]}

    def verdict(self, text, sites):
        fixes = [sites[name].fix if name in sites else None for name in sites_named(text)]
        if not all(fixes):
            minor = all(name in sites and sites[name].minor for name in sites_named(text))
            return {"verdict": "overrated" if minor else "stands"}
        return {"verdict": "refuted", "reason": "It is guarded.", "path": fixes[0][0], "evidence": fixes[0][1]}

    def _check(self, entry, code, sites):
        present = [sites[name] for name in sites_named(entry) if name in sites]
        for site in present:
            if not site.fix or f"=== {site.fix[0]}" not in code:
                status = "eased" if site.minor and "[high " in entry else "open"
                return {"status": status, "path": site.path, "line": site.line, "evidence": site.code}
        if present and (self.cites or "is unchanged" in entry) and present[0].fix[1] in code:
            return {"status": "resolved", "path": present[0].fix[0], "evidence": present[0].fix[1]}
        return {"status": "resolved"}

    @staticmethod
    def _is_shown(site, text):
        if site.cause and re.search(rf"^[ \d]+ [+-]\s*{re.escape(site.cause)}$", text, re.M):
            return True
        in_file = re.findall(
            rf"^=== {re.escape(site.path)} \((?:added|modified|renamed).*?(?=^===|\Z)", text, re.M | re.S
        )
        return any(re.search(rf"^{site.line} \+", part, re.M) for part in in_file)


def report(name, site):
    said = {"path": site.path, "line": site.line, "evidence": site.code, "caused_by": site.cause, "title": site.title}
    return finding(**said, body=f"{site.title}, so the call raises an exception. At the site {name}.")


def edited(world, random):
    """The world after one edit by the author."""
    slot = random.randrange(len(SLOTS))
    attribute, name = ("first", "second", "third")[slot], SLOTS[slot]
    if not (now := getattr(world, attribute)):
        changed = [Function(name, guard=random.choice(["none", "none", "live"]), loads=random.random() < 0.5)] * 6
    else:
        changed = [
            None,
            replace(now, divides=not now.divides),
            replace(now, guard="live"),
            replace(now, guard=random.choice(list(GUARDS))),
            replace(now, guard="none"),
            replace(now, guard="narrowing"),
            replace(now, loads=not now.loads),
            replace(now, logs=not now.logs),
            replace(now, name=f"{name}_of" if now.name == name else name),
        ]
    edits = [
        *({attribute: each} for each in changed * 2),
        {"module": "maths.py" if world.module == "stats.py" else "stats.py"},
        {"legacy_guard": random.choice(["none", "live", "commented", "toothless"])},
        {"fetch_waits": not world.fetch_waits},
        *[{"middleware": not world.middleware}] * 2,
        {"takes_head": not world.takes_head},
        *shared_edits(world, random),
    ]
    return replace(world, **random.choice(edits))


def shared_edits(world, random):
    """Those that the base branch makes too."""
    unguarded = random.choice(["none", "commented", "another function", "a test", "narrowing", "narrowing"])
    return [
        *[{"load_guard": unguarded if world.load_guard == "live" else "live"}] * 3,
        *[{"load_guard": "none" if world.load_guard == "narrowing" else "narrowing"}] * 2,
        {"call": "fetch(*pair)" if world.call == "fetch(1)" else "fetch(1)"},
        {"clears": not world.clears},
        {"noise": world.noise + 1},
    ]
