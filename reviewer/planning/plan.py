"""The plan: which roles read which chunks with which providers. The same inputs always give the same plan."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from reviewer.config.model import Config
from reviewer.context.regions import Regions
from reviewer.context.rules import Rulebook
from reviewer.domain.change import Subject
from reviewer.domain.digests import digest
from reviewer.domain.findings import RANK
from reviewer.domain.options import Options, Strategy, Tier
from reviewer.domain.result import Reliance, Result, RoleSelection
from reviewer.llm.model import Kind, Pool, Provider
from reviewer.llm.spec import VENDORS
from reviewer.planning.chunks import Chunk, pack
from reviewer.planning.ledger import Ledger
from reviewer.planning.passages import Passage, passages_of
from reviewer.planning.reliance import Rereading
from reviewer.planning.roles import select_roles
from reviewer.planning.tier import assess, file_tier

QUORUM: dict[Tier, int] = {"low": 1, "medium": 1, "high": 2, "critical": 2}
SEATS: dict[Tier, int] = {"low": 1, "medium": 1, "high": 2, "critical": 3}
RACERS = 3
SMALL_PUSH_TOKENS = 600
SMALL_PUSH_SHARE = 0.1

Desk = tuple[str, ...]
"""The roles that one call answers for: one, but for a small push."""


@dataclass(frozen=True)
class Seats:
    """The answers wanted for one desk and chunk, and who can give them, in order of preference."""

    count: int
    candidates: tuple[Provider, ...]


@dataclass(frozen=True)
class Assignment:
    chunk: Chunk
    desks: Mapping[Desk, Seats]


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
    reliance: Reliance | None
    exposed: frozenset[str]
    """The files that are read again because a guard or a lesson is gone."""
    lessons: dict[str, tuple[str, ...]]
    settings: str
    rediscover: bool
    assignments: tuple[Assignment, ...]
    rule_warnings: tuple[str, ...] = ()

    @property
    def attainable(self) -> int:
        return _attainable(self.quorum, self.pool, self.strategy)

    @property
    def outline(self) -> str:
        readers = f"{', '.join(self.roles.selected)} on {', '.join(provider.name for provider in self.panel)}"
        return (
            f"{self.tier} risk: {readers if self.panel else 'analyzers alone'}; chunks to read: {len(self.assignments)}"
        )


def make_plan(
    subject: Subject, config: Config, options: Options, pool: Pool, previous: Result, regions: Regions
) -> Plan:
    change = subject.change
    if options.dry_run and not pool.providers and not pool.analyzers_only:
        pool = as_if_keyed(pool)
    rules = Rulebook(subject.base, config, subject.lessons)
    risk = assess(change, config, options.risk_tier, rules.rule_file_test())
    tier, reasons = risk.tier, tuple(risk.reasons)
    if options.least_tier and RANK[options.least_tier] > RANK[tier]:
        tier, reasons = options.least_tier, (f"raised to {options.least_tier} on request", *reasons)
    if "secured" in config.trust5.required:
        options = replace(options, extra_roles=(*options.extra_roles, "security-scanner"))
    roles = select_roles(change, tier, config, options, subject.head)
    quorum = 0 if pool.analyzers_only else QUORUM[tier]
    panel = pool.first(RACERS if options.strategy == "fastest" else SEATS[tier])

    passages = passages_of(change)
    settings = _settings_digest(config, options, pool)
    still_valid = previous.state.settings == settings and RANK[tier] <= RANK[previous.risk_tier]
    names = {provider.name for provider in pool.providers}
    rereading = Rereading(subject, regions, passages, previous)
    ledger = Ledger.carried(passages, previous.state.readings if still_valid else (), names).without(rereading.stale)

    to_do = ledger.without(ledger.readers) if options.rediscover else ledger
    needed = _attainable(quorum, pool, options.strategy)
    assignments = _assign(passages, to_do, roles.selected, pool, len(panel), needed, config)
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
        reliance=rereading.record if quorum and not options.dry_run else None,
        exposed=frozenset(passage.file.path for passage in rereading.exposed),
        lessons=rereading.lessons_after({file.path for each in assignments for file in each.chunk.files}),
        settings=settings,
        rediscover=options.rediscover,
        assignments=assignments,
        rule_warnings=rules.warnings([file.path for file in assignment.chunk.files] for assignment in assignments),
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


def _assign(
    passages: Sequence[Passage],
    ledger: Ledger,
    roles: Sequence[str],
    pool: Pool,
    seats: int,
    needed: int,
    config: Config,
) -> tuple[Assignment, ...]:
    alike = defaultdict(list)
    for passage in passages:
        alike[ledger.readers[passage.id]].append(passage)
    assignments = []
    for group in alike.values():
        wanted: dict[Desk, Seats] = {
            (role,): Seats(seats - len(done), tuple(p for p in pool.providers if p.name not in done))
            for role in roles
            if len(done := ledger.providers(group[0], role)) < needed
        }
        if not ledger.readers[group[0].id] and _is_small_push(group, passages):
            wanted = {tuple(roles): seats for seats in wanted.values()}
        if wanted:
            assignments += [Assignment(chunk, wanted) for chunk in pack(group, config)]
    return tuple(sorted(assignments, key=lambda a: -max(RANK[file_tier(file, config)] for file in a.chunk.files)))


def _is_small_push(new: Sequence[Passage], passages: Sequence[Passage]) -> bool:
    """Whether so little is new that one call can read it for all roles.

    A call for each would be nearly all instructions.
    """
    return len(new) <= SMALL_PUSH_SHARE * len(passages) and Chunk(tuple(new)).tokens <= SMALL_PUSH_TOKENS


def _settings_digest(config: Config, options: Options, pool: Pool) -> str:
    """A digest of the settings that shape the prompts.

    Roles and providers are left out: the ledger tracks them one by one, so adding one costs only its own calls.
    """
    asked = config.model_dump_json(
        include={"roles", "instructions", "rules", "language", "design"}, exclude_defaults=True
    )
    return digest(asked, options.strategy, *(pool.requested if pool.exact else ()))
