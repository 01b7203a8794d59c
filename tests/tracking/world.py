"""A small project whose bugs are known exactly."""

from dataclasses import dataclass, replace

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
SELECT = 'return db.run("SELECT email FROM users")'
NO_PRINT = "Never call print."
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
    imports_http: bool = False
    declares_http: bool = False
    selects_email: bool = False
    column: str = "email"
    forbids_print: bool = False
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
            "client.py": self.imports_http and f"import httpx\n\n\n{define('get(url)', ['return httpx.get(url)'])}",
            "requirements.txt": "flask\n" + "httpx\n" * self.declares_http,
            "users.py": self.selects_email and define("emails(db)", [SELECT]),
            "schema.sql": f"CREATE TABLE users (\n  {self.column} TEXT\n);\n",
            "AGENTS.md": "Use short names.\n" + f"{NO_PRINT}\n" * self.forbids_print,
            "noise.py": f"NOISE = {self.noise}\n",
        }
        return {path: text for path, text in files.items() if text}


def bugs(base, head):
    """The names of the sites at which the change has a defect that should block."""
    found = set()
    for slot, each in head.functions.items():
        guarded = each.guard in ("live", "narrowing") or head.middleware
        if each.divides and not guarded and not (each.loads and head.load_guard in ("live", "narrowing")):
            found.add(SLOTS[slot])
        if each.logs and base.forbids_print:
            found.add(f"{SLOTS[slot]}_prints")
    others = {
        "legacy": base.legacy_guard == "live" != head.legacy_guard,
        "use": head.fetch_waits and not base.fetch_waits and head.call == "fetch(1)",
        "head": head.takes_head and head.clears,
        "http": head.imports_http and not head.declares_http,
        "email": head.selects_email and head.column != "email",
    }
    return found | {name for name, is_there in others.items() if is_there}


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
        {"imports_http": not world.imports_http, "declares_http": not world.imports_http},
        {"selects_email": not world.selects_email},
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
        {"declares_http": not world.declares_http},
        {"column": "address" if world.column == "email" else "email"},
        {"noise": world.noise + 1},
    ]
