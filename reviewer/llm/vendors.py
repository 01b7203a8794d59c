"""The hosted vendors: where they answer, what their keys are called, and which of their models run by default."""

from dataclasses import dataclass

from reviewer.llm.model import Kind


@dataclass(frozen=True)
class Vendor:
    alias: str
    key_names: tuple[str, ...]
    url_name: str
    """The variable with which the vendor's own SDK is pointed elsewhere."""
    url: str
    models: tuple[str, str, str]
    """The default, a second opinion for when this is the only key, and a stand-by for when there are one or two."""


VENDORS: dict[Kind, Vendor] = {
    "anthropic": Vendor(
        "claude",
        ("ANTHROPIC_API_KEY",),
        "ANTHROPIC_BASE_URL",
        "https://api.anthropic.com",
        ("claude-sonnet-5-6", "claude-opus-5-5", "claude-sonnet-5-5"),
    ),
    "openai": Vendor(
        "codex",
        ("OPENAI_API_KEY",),
        "OPENAI_BASE_URL",
        "https://api.openai.com/v1",
        ("gpt-6.2-sol", "gpt-6.1-terra", "gpt-6.1-sol"),
    ),
    "gemini": Vendor(
        "gemini",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "GOOGLE_GEMINI_BASE_URL",
        "https://generativelanguage.googleapis.com",
        ("gemini-4-neon", "gemini-4-hydrogen", "gemini-4-argon"),
    ),
}
