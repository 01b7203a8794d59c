"""The money, tokens and time that one repair has left, over all its conversations and reviews."""

import time
from dataclasses import replace

from reviewer.config import Config
from reviewer.options import Options
from reviewer.providers.model import Pool, Tokens
from reviewer.providers.prices import cost, price_of
from reviewer.repair.order import Order
from reviewer.repair.stops import Stop
from reviewer.result import Usage


class Allowance:
    def __init__(self, order: Order, config: Config, pool: Pool) -> None:
        self.usage = Usage()
        self._order, self._config, self._pool = order, config, pool
        self._deadline = time.monotonic() + order.timeout_minutes * 60
        self._dollars, self._tokens = order.max_cost, config.max_tokens

    def seconds(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise Stop(f"the deadline of {self._order.timeout_minutes:g} minutes was reached; raise --timeout-minutes")
        return left

    def limits(self, options: Options) -> tuple[Config, Options]:
        """Settings under which a session or a review can spend no more than is left."""
        options = replace(options, max_cost=max(self._dollars, 0), timeout_minutes=self.seconds() / 60)
        return self._config.but(max_tokens=max(self._tokens, 0)), options

    def charge(self, usage: Usage) -> None:
        self.usage += usage
        if usage.cost_usd != "unknown":
            self._dollars -= usage.cost_usd
            return
        # Nothing says how much of it went to a priced model, so both caps are charged with all of it.
        tokens = Tokens(usage.input_tokens, usage.output_tokens)
        prices = ((provider, price_of(provider, self._config.prices)) for provider in self._pool.providers)
        self._dollars -= max((cost(provider, price, tokens) for provider, price in prices if price), default=0)
        self._tokens -= tokens.input + tokens.output

    def spent(self) -> Stop:
        """The stop for a session that met a limit."""
        self.seconds()
        return Stop(
            f"the budget is spent (${self._order.max_cost:g}, or {self._config.max_tokens:,} tokens for models "
            "with no known price); raise --max-cost, or max_tokens in the configuration"
        )
