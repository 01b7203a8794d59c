"""Keeps credentials from the project's commands."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from reviewer.privacy.masking import Masker

_SECRET_NAME = re.compile(
    r"TOKEN(?!IZ)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|CONNECTION_?STRING|AUTHORIZATION"
    r"|KEYS?(?:_|$)|AUTH(?:_|$)|(?:^|_)(?:PASS|PAT|DSN|JWT|CREDS|BEARER|SESSION)(?:_|$)|_PWD$",
    re.IGNORECASE,
)
SHORTEST_COPY = 16
"""A shorter secret, such as `postgres`, may stand elsewhere by chance."""
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]{0,200}:[^/\s@]{1,500}@")
# These lead to a credential, to the user's repository or, like GITHUB_ENV, into the job's later steps.
_WAYS_OUT = (
    *("GITHUB_", "ACTIONS_", "INPUT_", "GH_", "GIT_", "SSH_", "GPG_", "REVIEWER_"),
    *("AWS_", "AZURE_", "KUBECONFIG", "NETRC", "OLDPWD", "PWD"),
)


@dataclass(frozen=True)
class Environment:
    given: Mapping[str, str] = field(repr=False)
    known: Collection[str] = field(repr=False)
    """Credentials that this run itself uses, whatever their variables are called."""

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        """The values to mask. A path is where a secret is kept, and masking it would only garble the output."""
        named = (value for name, value in self.given.items() if self._is_secret(name, value))
        return *self.known, *(value for value in named if not value.startswith("/"))

    def keeping(self, names: Collection[str]) -> dict[str, str]:
        """The harmless variables, and those with these names."""
        return {name: value for name, value in self.given.items() if name in names or self._is_harmless(name, value)}

    def _is_harmless(self, name: str, value: str) -> bool:
        is_copy = len(value) >= SHORTEST_COPY and value in self.secrets
        return not (name.upper().startswith(_WAYS_OUT) or self._is_secret(name, value) or is_copy)

    def _is_secret(self, name: str, value: str) -> bool:
        return bool(
            _SECRET_NAME.search(name)
            or _PASSWORD_IN_URL.search(value)
            or value.strip() in self.known
            or Masker(self.known)(value) != value
        )
