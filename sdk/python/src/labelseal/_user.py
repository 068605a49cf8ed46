"""The person whom a run serves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

Token: TypeAlias = str | Callable[[], str]
"""A function is called for each request, and so can renew a JWT."""


@dataclass(frozen=True)
class User:
    """Whom a conversation serves. It is fixed at the start, and a later run must give the same one."""

    name: str
    groups: Sequence[str] = ()
    """Each without "group:"."""
    token: Token | None = field(default=None, repr=False, compare=False)
    """The user's JWT, for a `serve` that has --oidc-issuer."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name or isinstance(self.groups, str):
            raise ValueError("a user has a name, which is text, and their groups are a list")
        if self.token is not None and (self.groups or not self.token):
            raise ValueError("a user's token cannot be empty, and it alone gives their groups")
