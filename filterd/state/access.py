"""Who may use the console: the postmaster's password, users' signed links, and sessions.

Only hashes of the password and of the sessions' tokens are stored. Reading changes nothing.
"""

import hashlib
import hmac
import secrets
import time
import unicodedata

from itsdangerous import BadData, URLSafeSerializer

from filterd.config import Config
from filterd.errors import FilterdError
from filterd.state.database import Schema
from filterd.state.link import Link
from filterd.users import SITE

SCHEMA = Schema(
    "console",
    1,
    (
        "CREATE TABLE console_secrets (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE console_sessions (hash TEXT PRIMARY KEY, owner TEXT NOT NULL,"
        " expires DOUBLE PRECISION NOT NULL)",
    ),
    ("secure_delete = on",),
)
POSTMASTER = SITE  # in place of a user
SHORTEST_PASSWORD, LONGEST_PASSWORD = 10, 1000
SESSION_SECONDS = 12 * 3600

_WAIT_SECONDS = 5
_MOST_SESSIONS = 20  # of one user
_SCRYPT_COST = (1 << 15, 8, 3)  # N, r and p: 32 MiB
_INSERT = "INSERT INTO console_secrets VALUES (?, ?) ON CONFLICT (name) DO "
_REPLACE = _INSERT + "UPDATE SET value = excluded.value"


class Access:
    """Its calls block."""

    def __init__(self, config: Config) -> None:
        self._link = Link(config, SCHEMA, _WAIT_SECONDS)

    def close(self) -> None:
        self._link.close()

    def secrets(self) -> dict[str, str]:
        with self._link.reading() as database:
            return dict(database.run("SELECT name, value FROM console_secrets") if database else ())

    def take_over(self, given: dict[str, str]) -> None:
        """Those that are there already stand."""
        with self._link.writing() as database:
            database.run_many(_INSERT + "NOTHING", given.items())

    @property
    def has_password(self) -> bool:
        return "password" in self.secrets()

    def set_password(self, password: str, is_first: bool = False) -> None:
        """It ends the postmaster's sessions."""
        if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
            raise FilterdError(
                f"a password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters"
            )
        hashed = _hashed(password, secrets.token_hex(16), *_SCRYPT_COST)
        with self._link.writing() as database, database.transaction():
            if is_first and self.has_password:
                raise FilterdError("a password has been set already")
            database.run(_REPLACE, "password", hashed)
            database.run("DELETE FROM console_sessions WHERE owner = ?", POSTMASTER)

    def is_password(self, password: str) -> bool:
        if not (stored := self.secrets().get("password")):
            return False
        _, *cost, salt, _ = stored.split("$")
        return hmac.compare_digest(_hashed(password, salt, *map(int, cost)), stored)

    def link_token(self, user: str, days: float) -> str:
        if "link key" not in self.secrets():
            self.take_over({"link key": secrets.token_hex(32)})
        return _signer(self.secrets()["link key"]).dumps([user, round(time.time() + days * 86_400)])

    def user_of_link(self, token: str) -> str | None:
        """None if it is forged or has expired."""
        try:
            key = self.secrets()["link key"]
            user, expires = _signer(key).loads(token.encode(errors="replace"))
        except (BadData, KeyError):
            return None
        return str(user) if user and time.time() < expires else None

    def start_session(self, owner: str) -> str:
        """Gives its token."""
        token, now = secrets.token_urlsafe(32), time.time()
        with self._link.writing() as database, database.transaction():
            database.run(
                "DELETE FROM console_sessions WHERE expires < ? OR (owner = ? AND hash NOT IN"
                " (SELECT hash FROM console_sessions WHERE owner = ?"
                " ORDER BY expires DESC LIMIT ?))",
                *(now, owner, owner, _MOST_SESSIONS - 1),
            )
            insert = "INSERT INTO console_sessions VALUES (?, ?, ?)"
            database.run(insert, _digest(token), owner, now + SESSION_SECONDS)
        return token

    def owner_of_session(self, token: str) -> str | None:
        select = "SELECT owner FROM console_sessions WHERE hash = ? AND expires > ?"
        with self._link.reading() as database:
            rows = database.run(select, _digest(token), time.time()) if database else []
        return rows[0][0] if rows else None

    def end_session(self, token: str) -> None:
        with self._link.writing() as database:
            database.run("DELETE FROM console_sessions WHERE hash = ?", _digest(token))

    def revoke_all(self) -> None:
        """Every session and link so far. The key is replaced, or `restore` would bring it back."""
        with self._link.writing() as database, database.transaction():
            database.run("DELETE FROM console_sessions")
            database.run(_REPLACE, "link key", secrets.token_hex(32))


def _signer(key: str) -> URLSafeSerializer:
    return URLSafeSerializer(key, "link", signer_kwargs={"digest_method": hashlib.sha256})


def _hashed(password: str, salt: str, n: int, r: int, p: int) -> str:
    typed = unicodedata.normalize("NFKC", password).encode(errors="replace")
    key = hashlib.scrypt(typed, salt=salt.encode(), n=n, r=r, p=p, maxmem=256 * n * r, dklen=32)
    return f"scrypt${n}${r}${p}${salt}${key.hex()}"


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
