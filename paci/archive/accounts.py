"""Who may use the page, and their sessions. Only hashes of passwords and tokens are stored."""

import secrets
import threading
import unicodedata
from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Literal, NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, select

from paci.archive import audit, rows
from paci.archive import tables as t
from paci.archive.database import Archive
from paci.archive.packing import sha256
from paci.errors import InvalidInput

Role = Literal["viewer", "clinician"]

PASSWORD_CHARACTERS = range(12, 1025)
_MOST_NAME_CHARACTERS = 64
_NOTE_USE_AFTER = timedelta(seconds=30)
_HASHER = PasswordHasher()
_HASHING = threading.Lock()  # each hash takes 64 MB


class Account(NamedTuple):
    name: str
    role: Role


def account_name(typed: str) -> str:
    """Names are the same in any letter case."""
    return " ".join(unicodedata.normalize("NFC", typed).casefold().split())


def list_accounts(archive: Archive) -> list[Account]:
    query = select(t.accounts.c.name, t.accounts.c.role).order_by(t.accounts.c.name)
    with archive.read() as connection:
        return [Account(*row) for row in connection.execute(query)]


def add(archive: Archive, by: str, name: str, role: Role, password: str) -> None:
    name = account_name(name)
    if not (name and name.isprintable() and len(name) <= _MOST_NAME_CHARACTERS):
        raise InvalidInput(f"a name needs 1 to {_MOST_NAME_CHARACTERS} printable characters")
    row = {"name": name, "role": role, "password_hash": _hashed(password)}
    with archive.write() as connection:
        if rows.lookup(connection, t.accounts.c.name, [name]):
            raise InvalidInput(f"there already is an account called {name!r}")
        rows.insert(connection, t.accounts, [row])
        audit.record(connection, by, f"add account {name} as {role}", [])


def set_password(archive: Archive, by: str, name: str, password: str) -> None:
    password_hash = _hashed(password)
    with archive.write() as connection:
        name = _sign_out_everywhere(connection, name)
        rows.update(connection, t.accounts, [{"name": name, "password_hash": password_hash}])
        audit.record(connection, by, f"set the password of {name}", [])


def set_role(archive: Archive, by: str, name: str, role: Role) -> None:
    with archive.write() as connection:
        name = _sign_out_everywhere(connection, name)
        rows.update(connection, t.accounts, [{"name": name, "role": role}])
        audit.record(connection, by, f"make {name} a {role}", [])


def remove(archive: Archive, by: str, name: str) -> None:
    with archive.write() as connection:
        name = _sign_out_everywhere(connection, name)
        rows.delete(connection, t.accounts.c.name, [name])
        audit.record(connection, by, f"remove account {name}", [])


def is_password(archive: Archive, name: str, password: str) -> bool:
    """As slow for an unknown name as for a known one."""
    with archive.read() as connection:
        found = rows.lookup(connection, t.accounts.c.name, [account_name(name)])
    stored = found[0]["password_hash"] if found else _nobodys_hash()
    with _HASHING, suppress(VerificationError):
        return _HASHER.verify(stored, unicodedata.normalize("NFKC", password))
    return False


def begin_session(archive: Archive, name: str) -> str:
    """Returns its token."""
    token, now = secrets.token_urlsafe(), rows.now()
    session = {"name": account_name(name), "began_at": now, "used_at": now}
    oldest = now - timedelta(hours=archive.settings.page.session_hours)
    with archive.write() as connection:
        connection.execute(t.sessions.delete().where(t.sessions.c.began_at < oldest))
        rows.insert(connection, t.sessions, [{"token_sha256": sha256(token.encode()), **session}])
    return token


def session_account(archive: Archive, token: str, *, is_use: bool) -> Account | None:
    """Whose a live session is. Only a request that `is_use` keeps it from going idle."""
    s, limits, now = t.sessions.c, archive.settings.page, rows.now()
    query = (
        select(t.sessions, t.accounts.c.role)
        .join(t.accounts, t.accounts.c.name == s.name)
        .where(s.token_sha256 == sha256(token.encode()))
        .where(s.began_at > now - timedelta(hours=limits.session_hours))
        .where(s.used_at > now - timedelta(minutes=limits.idle_minutes))
    )
    with archive.read() as connection:
        found = connection.execute(query).first()
    if found and is_use and now - found.used_at > _NOTE_USE_AFTER:
        with archive.write() as connection:
            rows.update(connection, t.sessions, [{"token_sha256": found[0], "used_at": now}])
    return Account(found.name, found.role) if found else None


def end_session(archive: Archive, token: str) -> None:
    with archive.write() as connection:
        rows.delete(connection, t.sessions.c.token_sha256, [sha256(token.encode())])


def _sign_out_everywhere(connection: Connection, typed: str) -> str:
    """Returns the account's name."""
    if not rows.lookup(connection, t.accounts.c.name, [name := account_name(typed)]):
        raise InvalidInput(f"no account is called {name!r}: see paci user list")
    rows.delete(connection, t.sessions.c.name, [name])
    return name


def _hashed(password: str) -> str:
    if len(password) not in (limits := PASSWORD_CHARACTERS):
        raise InvalidInput(f"a password needs {limits[0]} to {limits[-1]} characters")
    with _HASHING:
        return _HASHER.hash(unicodedata.normalize("NFKC", password))


@cache
def _nobodys_hash() -> str:
    return _hashed(secrets.token_urlsafe())
