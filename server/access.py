"""Who may do what: bearer tokens and their roles, for gRPC and the page alike."""

import hashlib
import hmac
from collections.abc import Mapping
from enum import IntEnum

from shapestream.common.errors import BadInput, Forbidden, Unauthenticated


class Role(IntEnum):
    """Each role may do all that the ones below it may."""

    READ = 1
    """Recognize, detect, search and list."""
    WRITE = 2
    """Also enroll, learn and remove."""


class Access:
    """With no tokens, everything is allowed to everyone."""

    def __init__(self, tokens: Mapping[str, Role] | None = None) -> None:
        tokens = tokens or {}
        if not all(token and all("!" <= letter <= "~" for letter in token) for token in tokens):
            raise BadInput("a token is one or more ASCII letters, digits or signs, with no spaces")
        self._roles = [(_digest(token), role) for token, role in tokens.items()]

    @property
    def is_open(self) -> bool:
        return not self._roles

    def check(self, authorization: str | None, needed: Role = Role.READ) -> Role:
        """The caller's role, from an Authorization header. Raises unless it reaches `needed`."""
        if self.is_open:
            return Role.WRITE
        scheme, _, token = (authorization or "").strip().partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise Unauthenticated("this server needs a token")
        given = _digest(token.strip())
        roles = [role for known, role in self._roles if hmac.compare_digest(known, given)]
        if not roles:
            raise Unauthenticated("this server does not know that token")
        if roles[0] < needed:
            raise Forbidden("this token is read-only, and cannot change the catalog")
        return roles[0]


def _digest(token: str) -> bytes:
    """Of one length whatever the token's, so that a comparison's time tells nothing."""
    return hashlib.sha256(token.encode(errors="replace")).digest()
