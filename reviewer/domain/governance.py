"""Whose settings a review ran under, and whether its gate is enforced."""

from typing import Literal

from reviewer.domain.values import Value

Mode = Literal["enforce", "observe"]
POLICY_VARIABLE = "REVIEWER_POLICY"
"""Holds the policy's text where neither the input nor the flag is given."""


class Governance(Value):
    mode: Mode = "enforce"
    """Under `observe` the status and the exit code pass, whatever `gate_status` is."""
    policy: str = ""
    """The organisation's policy, by name and digest. Empty if there is none."""
    rules: tuple[str, ...] = ()
    """The `when` rules that applied, each with what it set."""
    ignored: tuple[str, ...] = ()
    """The settings and labels that had no effect, each with the reason."""
