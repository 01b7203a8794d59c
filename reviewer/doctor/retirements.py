"""Hosted models that their vendors have shut down, or will. The dates are from the vendors' SDKs, December 2026."""

import re
from datetime import date

from reviewer.doctor.check import Diagnosis
from reviewer.llm.model import Provider
from reviewer.llm.vendors import VENDORS

_SHUTDOWNS = {
    date(2026, 10, 23): ("gpt-3.5-turbo", "gpt-4", "gpt-4-turbo", "gpt-4.1-nano", "o1", "o3-mini", "o4-mini"),
    date(2026, 12, 11): ("gpt-5", "gpt-5-mini", "gpt-5-nano", "o3"),
    date(2027, 1, 14): ("gpt-4.1", "gpt-4.1-mini", "gpt-4o", "gpt-4o-mini"),
    date(2027, 1, 22): ("claude-opus-4-5",),
    date(2027, 4, 1): ("gpt-5.1", "gpt-5.4-nano"),
}
_UNLISTED = re.compile(r"claude-(3-.+|sonnet-4(-0|-5)?)")


def retirement(provider: Provider, today: date) -> Diagnosis | None:
    if provider.kind not in VENDORS:
        return None  # A compatible server names and retires its own models.
    model = provider.undated_model
    cure = f"name a current model, such as {provider.kind}:{VENDORS[provider.kind].models[0]}"
    if _UNLISTED.fullmatch(model):
        return Diagnosis("warn", provider.name, f"its vendor no longer lists it; {cure}")
    day = next((day for day, models in _SHUTDOWNS.items() if model in models), None)
    if day is None:
        return None
    if day <= today:
        return Diagnosis("fail", provider.name, f"it was shut down on {day}; {cure}")
    return Diagnosis("warn", provider.name, f"it will be shut down on {day}; {cure}")
