"""From a token, a password or a session's secret to a caller. Guessing is slowed."""

import hmac
from collections import deque

from pydantic import SecretStr

from platestream_serve.db import locks
from platestream_serve.db.database import Database
from platestream_serve.site import audit, sessions, tokens, users
from platestream_serve.site.permissions import ADMIN, Caller
from platestream_serve.site.rate_limits import RateLimit, RateLimited
from platestream_serve.site.tokens import digest_of
from platestream_shared.errors import Unavailable

WRONG_TOKENS_A_MINUTE, WRONG_PASSWORDS_A_MINUTE = 30, 10


class Authenticator:
    def __init__(self, database: Database, admin_token: str) -> None:
        self.database = database
        self._admin = digest_of(admin_token)
        self._setup_code = digest_of(tokens.setup_code(admin_token))
        self._token_guesses = RateLimit(WRONG_TOKENS_A_MINUTE, seconds=60)
        self._password_guesses = RateLimit(WRONG_PASSWORDS_A_MINUTE, seconds=60)
        self._proven: deque[tuple[str, str]] = deque(maxlen=1000)

    def is_admin(self, token: str) -> bool:
        return hmac.compare_digest(digest_of(token), self._admin)

    def by_token(self, token: str, address: str) -> Caller | None:
        """Only the admin token is known without asking the database."""
        attempt = address, digest_of(token)
        # Someone guessing behind the same proxy must not lock out those who are already in.
        if self._token_guesses.is_reached(address) and attempt not in self._proven:
            raise RateLimited("too many wrong tokens")
        try:
            caller = ADMIN if self.is_admin(token) else self._by_issued_token(token)
        except Unavailable:
            self._token_guesses.spend(address)
            raise
        if caller is None:
            self._token_guesses.spend(address)
        elif attempt not in self._proven:
            self._proven.append(attempt)
        return caller

    def by_password(self, name: str, password: SecretStr, address: str) -> Caller | None:
        # Spent beforehand, or many guesses at once would all be tried.
        attempt = address, users.key_of(name)
        if not self._token_guesses.spend(address):
            raise RateLimited("too many wrong passwords: wait a minute")
        if not self._password_guesses.spend(*attempt):
            self._token_guesses.refund(address)  # one user's mistakes must not lock out the others
            raise RateLimited("too many wrong passwords: wait a minute")
        if caller := users.by_password(self.database, name, password):
            self._password_guesses.refund(*attempt)
            self._token_guesses.refund(address)
        return caller

    def by_session(self, secret: str) -> Caller | None:
        with self.database.reading() as connection:
            return sessions.caller_of(connection, secret, self._admin)

    def allows_setup(self, code: str, address: str) -> bool:
        """The code that the first start prints, or the admin token."""
        if hmac.compare_digest(digest_of(code), self._setup_code):
            return True
        return self.by_token(code, address) == ADMIN

    def sign_in(self, caller: Caller, client: str) -> str:
        """Returns the new session's secret."""
        with self.database.writing(locks.USERS) as connection:
            audit.record(connection, caller.name, "log in")
            return sessions.begin(connection, caller, client, self._admin)

    def sign_out(self, secret: str) -> None:
        if (caller := self.by_session(secret)) and caller.session_id:
            with self.database.writing(locks.USERS) as connection:
                sessions.end(connection, caller.session_id, caller.user_id)

    def _by_issued_token(self, token: str) -> Caller | None:
        with self.database.reading() as connection:
            return tokens.caller_of(connection, token)
