"""What discovery should cost. Challenges and verifications come on top, and only where there are findings."""

import json
from collections.abc import Iterable

from reviewer.config import Config, Price
from reviewer.options import Options
from reviewer.planning.plan import Plan, Seats
from reviewer.providers.model import Prompt, Provider, Tokens
from reviewer.providers.prices import cost, price_of
from reviewer.result import PlanSummary, Usage
from reviewer.tokens import estimate_tokens

EXPECTED_OUTPUT = 1500
"""An assumption for one answer, reasoning included; also the least that a call is worth making with."""


def prompt_tokens(prompt: Prompt) -> int:
    texts = (prompt.system, prompt.shared, json.dumps(prompt.schema), *(turn.text for turn in prompt.turns))
    return sum(map(estimate_tokens, texts))


def usage_of(provider: Provider, price: Price | None, tokens: Tokens) -> Usage:
    return Usage(
        calls=1,
        input_tokens=tokens.input,
        cached_tokens=tokens.cache_read,
        output_tokens=tokens.output,
        cost_usd=cost(provider, price, tokens) if price else "unknown",
    )


def summarise(plan: Plan, calls: Iterable[tuple[Prompt, Seats]], config: Config, options: Options) -> PlanSummary:
    """The estimate takes no credit for the vendors' caches."""
    priced = unpriced = Usage()
    for prompt, seats in calls:
        tokens = Tokens(prompt_tokens(prompt), EXPECTED_OUTPUT)
        for provider in seats.candidates[: seats.count]:
            if price := price_of(provider, config.prices):
                priced += usage_of(provider, price, tokens)
            else:
                unpriced += usage_of(provider, None, tokens)
    over_dollars = priced.cost_usd != "unknown" and priced.cost_usd > options.max_cost
    over_budget = over_dollars or unpriced.input_tokens + unpriced.output_tokens > config.max_tokens
    warnings = [
        f"The price of {provider.name} is unknown, so max_tokens caps it instead of max_cost; `prices` can set one."
        for provider in plan.panel
        if not price_of(provider, config.prices)
    ]
    if over_budget:
        warnings.append("The estimate is over the cap: the riskiest files are read first, and the rest may go unread.")
    return PlanSummary(
        providers=tuple(provider.name for provider in plan.panel),
        standby=tuple(provider.name for provider in plan.pool.providers if provider not in plan.panel),
        chunks=len(plan.assignments),
        estimate=priced + unpriced,
        over_budget=over_budget,
        max_cost=options.max_cost,
        max_tokens=config.max_tokens,
        timeout_minutes=options.timeout_minutes,
        warnings=tuple(warnings),
    )
