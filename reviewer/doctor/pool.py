"""What can be told about a pool of models without calling one."""

from collections.abc import Iterator
from datetime import date

from reviewer.config.model import CONFIG_PATH, Config
from reviewer.doctor.check import Diagnosis
from reviewer.doctor.retirements import retirement
from reviewer.llm.model import Pool
from reviewer.llm.prices import price_of


def check_pool(pool: Pool, config: Config, today: date) -> Iterator[Diagnosis]:
    if pool.analyzers_only:
        yield Diagnosis("ok", "models", "none, so the analyzers review alone")
        return
    for name, obstacle in pool.unavailable.items():
        yield Diagnosis("fail", name, obstacle)
    if pool.providers:
        yield Diagnosis(
            "ok", "models", " ".join((", ".join(model.name for model in pool.providers) + ".", *pool.notes))
        )
    elif not pool.unavailable:
        cure = "give an Anthropic, OpenAI or Gemini API key, or set models to none for the analyzers alone"
        yield Diagnosis("fail", "models", f"there is no key and no model, so every review is degraded; {cure}")
    if len(pool.providers) == 1 and not pool.unavailable:
        cure = f"add a second to {'providers' if pool.exact else 'models'}"
        yield Diagnosis("warn", "models", f"with one provider, every high or critical change is degraded; {cure}")
    for provider in pool.providers:
        if retired := retirement(provider, today):
            yield retired
        elif price_of(provider, config.prices) is None:
            cure = f"add it under `prices` in {CONFIG_PATH}"
            yield Diagnosis("warn", provider.name, f"its price is unknown, so max_cost cannot cap it; {cure}")
