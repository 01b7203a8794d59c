"""What a server turned out to need: each thing that it objects to is asked for in a plainer way, or left out."""

from dataclasses import dataclass, replace
from typing import Literal

from reviewer.domain.options import Effort
from reviewer.llm.failures import Objection, Subject
from reviewer.llm.model import Prompt
from reviewer.llm.prompts import prompt_tokens

LEAST_OUTPUT = 1024
"""No call is worth making with a smaller cap."""

_CAP_FIELDS = ("max_completion_tokens", "max_tokens")
_LESS_EFFORT: dict[Effort, Effort] = {"max": "xhigh", "xhigh": "high"}


@dataclass(frozen=True)
class Dialect:
    chat: bool = False
    """The protocol is Chat Completions, whose cap is optional and has two names."""
    form: Literal["json_schema", "json_object", "text"] = "json_schema"
    """How much of the answer's form the server enforces. The prompt shows the schema where that is not all."""
    stream: bool = True
    system_role: bool = True
    cache_marks: bool = True
    takes_reasoning: bool = True
    """It accepts its own reasoning back. A gateway that spreads calls over several accounts may not."""
    refused_efforts: frozenset[Effort] = frozenset()
    cap_fields: tuple[str, ...] = _CAP_FIELDS
    """Both at first: Ollama reads only the older name, and OpenAI's reasoning models refuse it."""
    most_output: int | None = None
    window: int | None = None
    """A limit on the prompt and the output cap together: the context, or the tokens allowed in a minute."""
    scale: float = 1.0
    """The server's count of a prompt's tokens over ours, which is an estimate."""

    def fitted(self, prompt: Prompt) -> Prompt:
        """The prompt without the reasoning, effort or output cap that the server has refused."""
        if not self.takes_reasoning:
            prompt = replace(prompt, turns=tuple(replace(turn, verbatim=()) for turn in prompt.turns))
        effort = prompt.effort
        while effort in self.refused_efforts:
            effort = _LESS_EFFORT.get(effort)
        cap = min(prompt.max_output_tokens, self.most_output or prompt.max_output_tokens)
        if self.window:
            cap = min(cap, max(LEAST_OUTPUT, self.window - self._size(prompt)))
        return replace(prompt, effort=effort, max_output_tokens=cap)

    def plainer(self, objection: Objection, sent: Prompt) -> "Dialect | None":
        """What to try next, or None if nothing that the server named can be made plainer."""
        # The round before was accepted, so the reasoning that was added since is the likeliest cause.
        if any(turn.verbatim for turn in sent.turns):
            return replace(self, takes_reasoning=False)
        return next(filter(None, (self._without(subject, objection, sent) for subject in objection.about)), None)

    def _without(self, subject: Subject, objection: Objection, sent: Prompt) -> "Dialect | None":
        match subject:
            case "effort" if sent.effort:
                return replace(self, refused_efforts=self.refused_efforts | {sent.effort})
            case "form" if self.form != "text":
                return replace(self, form="json_object" if self.chat and self.form == "json_schema" else "text")
            case "cache" if self.cache_marks and not self.chat:
                return replace(self, cache_marks=False)
            case "stream" if self.stream and not self.chat:
                return replace(self, stream=False)
            case "system role" if self.system_role and self.chat:
                return replace(self, system_role=False)
            case "max_tokens" | "max_completion_tokens" if self.chat and subject in self.cap_fields:
                return replace(self, cap_fields=tuple(name for name in self.cap_fields if name != subject))
            case "output" | "window" if self.cap_fields:
                return self._with_less_output(subject, objection, sent)
        return None

    def _size(self, prompt: Prompt) -> int:
        """The prompt's tokens as the server would count them, with a margin."""
        return round(prompt_tokens(prompt) * self.scale * 1.05) + 100

    def _with_less_output(self, subject: Subject, objection: Objection, sent: Prompt) -> "Dialect | None":
        """With the room that the server says there is, or else with half of the cap that it refused."""
        cap, limit = sent.max_output_tokens, objection.limit
        if subject == "output":
            room = limit if limit and limit < cap else cap // 2
            smaller = replace(self, most_output=room)
        else:
            counted = (objection.requested or 0) - cap
            smaller = replace(self, scale=counted / prompt_tokens(sent)) if counted > 0 else self
            size = smaller._size(sent)
            room = limit - size if limit and limit - size < cap else cap // 2
            smaller = replace(smaller, window=size + room)
        if room >= LEAST_OUTPUT:
            return smaller
        # Without a cap, a server answers in whatever room is really left.
        return replace(self, cap_fields=()) if self.chat else None
