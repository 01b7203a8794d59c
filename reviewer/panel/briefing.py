"""Discovery prompts: first what every role shares, byte for byte, then the role."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from reviewer.config.model import BUILT_IN_ROLES, Config
from reviewer.context import exhibits
from reviewer.context.design import DesignContext, design_context
from reviewer.context.surroundings import Surroundings
from reviewer.domain.change import FileChange, Subject, split_lines
from reviewer.domain.findings import Claim
from reviewer.domain.plural import first_few
from reviewer.domain.templating import render
from reviewer.llm.model import Prompt
from reviewer.llm.prompts import fence, prompt
from reviewer.panel.answers import Findings
from reviewer.panel.code_reader import MOST_REQUESTS
from reviewer.planning.chunks import Chunk
from reviewer.planning.plan import Desk, Plan, Seats

MOST_KNOWN = 40
MOST_COMMITS = 30
MOST_OTHER_FILES = 60
INVESTIGATOR = "bug-hunter"
"""The role that is invited to look code up."""
DESIGN_WORDS = re.compile(r"design|baseline|palette|guardrail|type (?:scale|hierarchy)|\btokens?\b", re.IGNORECASE)
SPRING_MARKS = ("org.springframework", "jakarta.persistence", "javax.persistence")


@dataclass
class Briefing:
    subject: Subject
    config: Config
    surroundings: Surroundings
    known: Sequence[Claim]
    """What analyzers, tools and earlier runs have already reported."""
    plan: Plan
    described: str = ""
    """What an earlier run said that the change does."""
    _shared: dict[tuple[Chunk, bool], str] = field(default_factory=dict)

    @cached_property
    def design(self) -> DesignContext:
        return design_context(self.subject, self.config)

    @cached_property
    def follow_up(self) -> bool:
        return sum(len(assignment.chunk.passages) for assignment in self.plan.assignments) < len(self.plan.passages)

    @cached_property
    def files(self) -> list[FileChange]:
        """The diff that the panel reads in this run."""
        return [file for assignment in self.plan.assignments for file in assignment.chunk.files]

    def calls(self) -> Iterator[tuple[Prompt, Seats]]:
        """The calls to expect: each desk's, one round of look-ups, and the editor's, which reads about as much."""
        for assignment in self.plan.assignments:
            for desk, seats in assignment.desks.items():
                yield from [(self.prompt(assignment.chunk, desk), seats)] * (2 if INVESTIGATOR in desk else 1)
        if self.config.editor and self.plan.assignments:
            first = self.plan.assignments[0]
            yield self.prompt(first.chunk, next(iter(first.desks))), Seats(1, self.plan.pool.providers)

    def prompt(self, chunk: Chunk, desk: Desk, *, earlier: Sequence[Claim] = (), bare: bool = False) -> Prompt:
        """`earlier` is what this reader builds on; `bare` leaves the context out, for a model that ran out of room."""
        if (chunk, bare) not in self._shared:
            self._shared[chunk, bare] = self._change(chunk, bare)
        request = render(
            "prompts/role.j2",
            roles=desk,
            built_in=BUILT_IN_ROLES,
            team=self.config.roles,
            spring="refactor-reviewer" in desk and self._uses_spring(chunk),
            design=self._design_extracts() if "frontend-reviewer" in desk else "",
            earlier=fence(exhibits.statements(earlier)) if earlier else "",
            looks=INVESTIGATOR in desk,
            most_requests=MOST_REQUESTS,
            language=self.config.language,
            **self._description_task(chunk, desk),
        )
        system = render("prompts/discovery.j2", language=self.config.language)
        return prompt(Findings, system, self._shared[chunk, bare], request)

    def describes(self, chunk: Chunk, desk: Desk) -> bool:
        """Whether this is the desk that also says what the change does, so that doing so costs no further call."""
        first = self.plan.assignments[0]
        # A push alone cannot be described as if it were the whole change.
        knows_the_whole = bool(self.described) or not self.follow_up
        return knows_the_whole and chunk.passages[0] == first.chunk.passages[0] and desk == next(iter(first.desks))

    def baseline_of(self, claim: Claim, desk: Desk) -> str:
        """The path of the design document that a claim rests on, if its reviewer was shown one and appeals to it."""
        paths = [extract.path for extract in self.design.extracts if not extract.supplemental]
        text = f"{claim.topic} {claim.title} {claim.body}"
        if "frontend-reviewer" not in desk or not paths or claim.category == "security":
            return ""
        return next((path for path in paths if path in text), paths[0] if DESIGN_WORDS.search(text) else "")

    def known_in(self, chunk: Chunk) -> list[Claim]:
        paths = {file.path for file in chunk.files}
        return [claim for claim in self.known if claim.path in paths][:MOST_KNOWN]

    def _change(self, chunk: Chunk, bare: bool) -> str:
        paths = [file.path for file in chunk.files]
        # A small follow-up push gets context in proportion, or it would cost as much as the first review.
        tokens = (
            min(self.config.context_tokens, 600 + 4 * chunk.tokens) if self.follow_up else self.config.context_tokens
        )
        snippets = () if bare else self.surroundings.for_chunk(chunk.files, tokens)
        context = "\n".join(exhibits.listing(s.path, s.line, split_lines(s.text), s.why) for s in snippets)
        rules = exhibits.rules(self.surroundings.rules_for(paths))
        intent = exhibits.intent(self.subject.change, commits=3 if self.follow_up else MOST_COMMITS)
        known = self.known_in(chunk)
        reported = "\n".join(
            dict.fromkeys(exhibits.label(f"{c.path}:{c.line} [{c.severity}] {c.title}") for c in known)
        )
        return render(
            "prompts/change.j2",
            rules=rules and fence(rules),
            intent=intent and fence(intent),
            context=context and fence(context),
            known=reported and fence(reported),
            diff=fence(exhibits.diff(chunk.files)),
            other_files=len(self.subject.change.reviewable) - len(paths),
            follow_up=self.follow_up,
        )

    def _description_task(self, chunk: Chunk, desk: Desk) -> dict[str, object]:
        if not self.describes(chunk, desk):
            return {"describes": False}
        shown = {file.path for file in chunk.files}
        others = [exhibits.label(file.path) for file in self.subject.change.reviewable if file.path not in shown]
        return {
            "describes": True,
            "described": fence(self.described) if self.follow_up else "",
            "elsewhere": fence(first_few(others, MOST_OTHER_FILES)) if others else "",
        }

    def _design_extracts(self) -> str:
        text = "\n".join(
            f"=== {exhibits.label(e.path)} ({'supplemental' if e.supplemental else 'baseline'})\n{e.text}"
            for e in self.design.extracts
        )
        return text and fence(text)

    def _uses_spring(self, chunk: Chunk) -> bool:
        sources = (self.subject.head.read(f.path) or "" for f in chunk.files if f.path.endswith((".java", ".kt")))
        return any(mark in source for source in sources for mark in SPRING_MARKS)
