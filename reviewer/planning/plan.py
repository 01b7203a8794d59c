"""The plan: which roles read which chunks with which providers. The same inputs always give the same plan."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from reviewer.config.model import Config
from reviewer.context.rules import Rulebook
from reviewer.domain.change import Subject
from reviewer.domain.digests import digest
from reviewer.domain.findings import RANK
from reviewer.domain.options import Options, Strategy, Tier
from reviewer.domain.result import Result, RoleSelection
from reviewer.domain.roles import LEAD
from reviewer.domain.state import Reading
from reviewer.llm.model import Kind, Pool, Provider
from reviewer.llm.spec import VENDORS
from reviewer.planning.chunks import Chunk, pack
from reviewer.planning.ledger import Ledger, ReadingKey, standing
from reviewer.planning.passages import MARK_LENGTH, Passage
from reviewer.planning.push import Pushes
from reviewer.planning.roles import select_roles
from reviewer.planning.tier import assess

QUORUM: dict[Tier, int] = {"low": 1, "medium": 1, "high": 2, "critical": 2}
SEATS: dict[Tier, int] = {"low": 1, "medium": 1, "high": 2, "critical": 3}
RACERS = 3


@dataclass(frozen=True)
class ReadingTask:
    """A chunk for one role to read."""

    chunk: Chunk
    role: str
    seats: int
    """How many answers are wanted."""
    candidates: tuple[Provider, ...]
    """Who can give them, in order of preference."""


@dataclass(frozen=True)
class Plan:
    tier: Tier
    reasons: tuple[str, ...]
    roles: RoleSelection
    strategy: Strategy
    pool: Pool
    panel: tuple[Provider, ...]
    quorum: int
    passages: tuple[Passage, ...]
    ledger: Ledger
    """What needs no reading again."""
    pushes: Pushes
    read_before: frozenset[tuple[str, str]]
    """Each role with the files that it has read in an earlier run."""
    read_again: frozenset[str]
    """The files of the chunks whose earlier reading by the lead has lapsed."""
    rules: tuple[str, ...]
    """The ids of the rules and lessons in force for the change."""
    settings: str
    rediscover: bool
    assignments: tuple[ReadingTask, ...]
    rule_warnings: tuple[str, ...] = ()

    @property
    def attainable(self) -> int:
        return _attainable(self.quorum, self.pool, self.strategy)

    @property
    def chunks(self) -> int:
        """The most that any one role reads in this run."""
        return max(Counter(assignment.role for assignment in self.assignments).values(), default=0)

    @property
    def outline(self) -> str:
        readers = f"{', '.join(self.roles.selected)} on {', '.join(provider.name for provider in self.panel)}"
        return f"{self.tier} risk: {readers if self.panel else 'analyzers alone'}; chunks to read: {self.chunks}"


def make_plan(
    subject: Subject,
    passages: tuple[Passage, ...],
    pushes: Pushes,
    config: Config,
    options: Options,
    pool: Pool,
    previous: Result,
    key: ReadingKey,
) -> Plan:
    change = subject.change
    if options.dry_run and not pool.providers and not pool.analyzers_only:
        pool = as_if_keyed(pool)
    rules = Rulebook(subject.base, config, subject.lessons)
    risk = assess(change, config, options.risk_tier, rules.rule_file_test(), subject.head)
    tier, reasons = risk.tier, tuple(risk.reasons)
    if options.least_tier and RANK[options.least_tier] > RANK[tier]:
        tier, reasons = options.least_tier, (f"raised to {options.least_tier} on request", *reasons)
    if "secured" in config.trust5.required:
        options = replace(options, extra_roles=(*options.extra_roles, "security-scanner"))
    roles = select_roles(change, tier, config, options, subject.head)
    quorum = 0 if pool.analyzers_only else QUORUM[tier]
    panel = pool.first(RACERS if options.strategy == "fastest" else SEATS[tier])

    chunks = pack(passages, config)
    in_force = tuple(sorted(rule.id for rule in rules.for_paths([file.path for file in change.files]) if rule.id))
    settings = _settings_digest(config, options, pool)
    same_terms = previous.state.settings == settings and RANK[tier] <= RANK[previous.risk_tier]
    names = {provider.name for provider in pool.providers}
    stored = [reading for reading in previous.state.readings if same_terms and reading.provider in names]
    # The lead is told not to miss what may be in another chunk, so a file that leaves the change ends all its readings.
    stored = [reading for reading in stored if reading.role != LEAD or not pushes.last.left]
    ledger = Ledger(tuple(standing(stored, chunks, key)))

    to_do, needed = Ledger() if options.rediscover else ledger, _attainable(quorum, pool, options.strategy)
    assignments = [
        ReadingTask(chunk, role, len(panel) - len(done), tuple(p for p in pool.providers if p.name not in done))
        for role in roles.selected
        for chunk, done in (_lead_chunks(chunks, to_do) if role == LEAD else _new_chunks(role, passages, to_do, config))
        if len(done) < needed
    ]
    position = {passage.id: number for number, chunk in enumerate(chunks) for passage in chunk.passages}
    assignments.sort(key=lambda assignment: position[assignment.chunk.ids[0]])
    read_before = _files_read(previous.state.readings, passages, pushes)
    lapsed = (chunk for chunk, done in _lead_chunks(chunks, ledger) if not done and same_terms)
    return Plan(
        tier=tier,
        reasons=reasons,
        roles=roles,
        strategy=options.strategy,
        pool=pool,
        panel=panel,
        quorum=quorum,
        passages=passages,
        ledger=ledger,
        pushes=pushes,
        read_before=read_before,
        read_again=frozenset(path for chunk in lapsed for path in chunk.paths if (LEAD, path) in read_before),
        rules=in_force,
        settings=settings,
        rediscover=options.rediscover,
        assignments=tuple(assignments),
        rule_warnings=rules.warnings(chunk.paths for chunk in chunks),
    )


def as_if_keyed(pool: Pool) -> Pool:
    """The pool as it would be with its keys set, so that a cost can be estimated before a key is bought."""
    vendor = VENDORS["anthropic"]
    wanted = pool.unavailable or dict.fromkeys(
        (f"anthropic:{model}" for model in vendor.models), f"no key is set, so this assumes {vendor.key_names[0]}"
    )
    named = (name.partition(":") for name in wanted)
    providers = (Provider(kind, model, "") for name, _, model in named for kind in get_args(Kind) if kind == name)
    reserves = pool.reserves if pool.unavailable else 1
    return replace(pool, providers=tuple(providers), unavailable=wanted, reserves=reserves)


def _attainable(quorum: int, pool: Pool, strategy: Strategy) -> int:
    """As much of the quorum as this pool and strategy can give. Short of it, the review runs and is degraded."""
    return min(quorum, len(pool.providers), 1 if strategy == "fastest" else quorum)


def _lead_chunks(chunks: Sequence[Chunk], ledger: Ledger) -> list[tuple[Chunk, frozenset[str]]]:
    """Every chunk of the change, with the providers on which the lead has read all of it."""
    return [(chunk, frozenset.intersection(*(ledger.providers(p, LEAD) for p in chunk.passages))) for chunk in chunks]


def _new_chunks(
    role: str, passages: Sequence[Passage], ledger: Ledger, config: Config
) -> list[tuple[Chunk, frozenset[str]]]:
    """The passages in chunks that the same providers have read for this role, so that new ones are read alone."""
    alike = defaultdict(list)
    for passage in passages:
        alike[ledger.providers(passage, role)].append(passage)
    return [(chunk, done) for done, group in alike.items() for chunk in pack(group, config)]


def _files_read(readings: Sequence[Reading], passages: Sequence[Passage], pushes: Pushes) -> frozenset[tuple[str, str]]:
    """Pairs of a role and a file. A file that has just joined the change may be a renamed one, so it counts too."""
    marks = {(reading.role, passage[:MARK_LENGTH]) for reading in readings for passage in reading.passages}
    files = {passage.file.path: passage.id[:MARK_LENGTH] for passage in passages}
    renamed = pushes.last.joined if pushes.last.left else set()
    return frozenset(
        (role, path)
        for role in {reading.role for reading in readings}
        for path, mark in files.items()
        if (role, mark) in marks or path in renamed
    )


def _settings_digest(config: Config, options: Options, pool: Pool) -> str:
    """A digest of the settings that shape the prompts.

    Roles and providers are left out: the ledger tracks them one by one, so adding one costs only its own calls.
    """
    asked = config.model_dump_json(
        include={"roles", "instructions", "rules", "language", "design"}, exclude_defaults=True
    )
    return digest(asked, options.strategy, *(pool.requested if pool.exact else ()))
