"""The registered GitHub App: its key, and the tokens that it has been given."""

import math
import secrets
import time
from dataclasses import dataclass
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.github.wire import Refusal

_LEVELS = {"none": 0, "read": 1, "write": 2}


@cache
def _key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def pem(key) -> str:
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    ).decode()


def _covers(held: dict[str, str], permission: str, level: str) -> bool:
    return _LEVELS[held.get(permission, "none")] >= _LEVELS[level]


@dataclass
class Grant:
    """What one installation token may do."""

    token: str
    repositories: list[str]
    permissions: dict[str, str]
    expires: float

    def reaches(self, repository: str) -> bool:
        return repository in self.repositories

    def allows(self, need: str) -> bool:
        """`need` is like `contents:write`. Every token can read metadata."""
        return _covers({"metadata": "read"} | self.permissions, *need.split(":"))


class OwnersGrant(Grant):
    """A personal token: every repository, and every permission."""

    def reaches(self, repository: str) -> bool:
        return True

    def allows(self, need: str) -> bool:
        return True


class App:
    id = 4242
    slug = "countersign"
    login = "countersign[bot]"

    def __init__(self) -> None:
        self.key = pem(_key())
        self.permissions = {
            **dict.fromkeys(("contents", "pull_requests", "issues"), "write"),
            **dict.fromkeys(("checks", "statuses", "actions", "metadata"), "read"),
        }
        self.token_lifetime = 3600
        self.grants: list[Grant] = []
        self.owners_grant = OwnersGrant(f"ghp_{secrets.token_hex(18)}", [], {}, math.inf)

    def verify(self, token: str) -> None:
        """Accepts only a JWT that this App signed and that ends within ten minutes."""
        try:
            claims = jwt.decode(
                token,
                _key().public_key(),
                algorithms=["RS256"],
                issuer=str(self.id),
                options={"require": ["iat", "exp"]},
            )
        except jwt.InvalidTokenError:
            raise Refusal(401, "A JSON web token could not be decoded") from None
        if claims["exp"] > time.time() + 600:
            raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")

    def mint(self, repositories: list[str], permissions: dict[str, str]) -> Grant:
        if not all(_covers(self.permissions, *wanted) for wanted in permissions.items()):
            raise Refusal(422, "The permissions requested are not granted to this installation.")
        token = f"ghs_{self.id}_" + ".".join(secrets.token_urlsafe(40) for _ in range(3))
        grant = Grant(token, repositories, permissions, time.time() + self.token_lifetime)
        self.grants.append(grant)
        return grant

    def grant(self, token: str) -> Grant:
        for grant in (self.owners_grant, *self.grants):
            if grant.token == token and grant.expires > time.time():
                return grant
        raise Refusal(401, "Bad credentials")
