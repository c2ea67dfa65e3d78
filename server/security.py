"""A server's tokens and certificate, and where they allow it to listen."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from shapestream.common.addresses import is_loopback
from shapestream.common.errors import BadInput
from shapestream.common.tokens import token_text
from shapestream.server.access import Access, Role

_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Security:
    access: Access = field(default_factory=Access)
    grpc_tls: grpc.ServerCredentials | None = None
    http_tls: ssl.SSLContext | None = None
    plaintext: bool = False
    """Whether something else encrypts what travels beyond loopback."""

    @classmethod
    def load(
        cls, tokens: Path | None, certificate: Path | None, key: Path | None, plaintext: bool
    ) -> "Security":
        access = Access(read_tokens(tokens) if tokens else None)
        if not (certificate or key):
            return cls(access, plaintext=plaintext)
        if not (certificate and key):
            raise BadInput("TLS needs both --tls-cert and --tls-key")
        pair = key.read_bytes(), certificate.read_bytes()
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(certificate, key, password="")
        except ssl.SSLError as error:
            raise BadInput(
                f"{certificate} and {key} are not a PEM certificate and its unencrypted key"
            ) from error
        return cls(access, grpc.ssl_server_credentials([pair]), context)

    def check(self, host: str) -> None:
        if is_loopback(host):
            return
        if self.access.is_open:
            raise BadInput(f"{host} is not a loopback address, so the server needs --tokens FILE")
        if not (self.grpc_tls or self.plaintext):
            raise BadInput(
                f"{host} is not a loopback address, and tokens would travel unencrypted; give"
                " --tls-cert and --tls-key, or --plaintext behind a proxy that encrypts"
            )


def read_tokens(path: Path) -> dict[str, Role]:
    """Lines of `read TOKEN` or `write TOKEN`. No message quotes one."""
    tokens: dict[str, Role] = {}
    for number, line in enumerate(token_text(path).splitlines(), 1):
        words = line.split()
        if not words or words[0].startswith("#"):
            continue
        where = f"{path}, line {number}"
        if len(words) != 2 or words[0].upper() not in Role.__members__:
            raise BadInput(f"{where}: expected `read TOKEN` or `write TOKEN`")
        role, token = Role[words[0].upper()], words[1]
        if len(token) < _SHORTEST_TOKEN:
            raise BadInput(f"{where}: a token has at least {_SHORTEST_TOKEN} characters")
        if tokens.setdefault(token, role) != role:
            raise BadInput(f"{where}: this token already has the other role")
    if not tokens:
        raise BadInput(f"{path} holds no token")
    return tokens
