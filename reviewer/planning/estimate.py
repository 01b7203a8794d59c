"""What discovery, a round of look-ups and the editor should cost. Challenges and verifications come on top."""

from collections.abc import Iterable

from reviewer.config.model import Config
from reviewer.domain.options import Options
from reviewer.domain.result import PlanSummary, Usage
from reviewer.llm.model import Prompt, Provider, Tokens
from reviewer.llm.prices import EXPECTED_OUTPUT, assumed_price, price_of, usage_of
from reviewer.llm.prompts import prompt_tokens
from reviewer.planning.plan import Plan

OVER_CAP = "The estimate is over the cap: the riskiest files are read first, and the rest may go unread."


def summarise(plan: Plan, calls: Iterable[tuple[Prompt, Provider]], config: Config, options: Options) -> PlanSummary:
    """The plan with its estimated cost and warnings. The estimate takes no credit for the vendors' caches."""
    priced = unpriced = Usage()
    for prompt, provider in calls:
        tokens = Tokens(prompt_tokens(prompt), EXPECTED_OUTPUT)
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
    warnings += filter(None, (assumed_price(provider, config.prices) for provider in plan.panel))
    if over_budget:
        warnings.append(OVER_CAP)
    return PlanSummary(
        providers=tuple(provider.name for provider in plan.panel),
        standby=tuple(provider.name for provider in plan.pool.providers if provider not in plan.panel),
        chunks=plan.chunks,
        estimate=priced + unpriced,
        over_budget=over_budget,
        max_cost=options.max_cost,
        max_tokens=config.max_tokens,
        timeout_minutes=options.timeout_minutes,
        warnings=tuple(warnings),
    )
