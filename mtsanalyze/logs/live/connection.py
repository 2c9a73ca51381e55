"""This logs in through PyMySQL, and says what to do about each refusal."""

import contextlib
import functools
import socket
import ssl
from collections.abc import Iterator
from typing import Any

from mtsanalyze.logs.live.account import Account
from mtsanalyze.mysql import statements
from mtsanalyze.support.errors import MtsError, missing_extra

READS_LOGS = "REPLICATION SLAVE, REPLICATION CLIENT"

_DENIED = (1044, 1142, 1143, 1227, 1370)
_LOST = (1053, 1152, 1158, 1159, 1160, 1161, 1317, 1927, 2003, 2006, 2013)
# It has too many connections, for all or for this account; it is in offline mode; or it is not ready yet.
_BUSY = (1040, 1047, 1135, 1203, 1226, 3032, 3168)
_LOGIN = (1045, 1698, 1130)
_TLS = (2026, 3159)
_TOO_SLOW = (1969, 3024)
_NO_BINARY_LOG = 1381
_CANNOT_DUMP = 1236
_UNKNOWN_PLUGIN = 2059

_CLEARTEXT_PLUGINS = ("mysql_clear_password", "dialog")

_PACKET_HEADER = 4
_GREETING_PROTOCOL = b"\x0a"
_CAPABILITIES_AT = 13  # in the greeting, after the server's version
_CLIENT_SSL = 0x800


class ConnectionLost(MtsError):
    """Trying again may help. Its arguments are the problem and the remedy."""

    def __str__(self) -> str:
        return f"{self.args[0]}. {self.args[1]}."


class Silence(ConnectionLost):
    """The server sent nothing within the timeout."""


class CannotDump(MtsError):
    """The server cannot send its log from the place that was asked for."""


class Denied(MtsError):
    """The account lacks a privilege."""


class TooSlow(MtsError):
    """A query ran into the session's limit on time."""


def refusal(account: Account, code: int, message: str) -> MtsError:
    said = f"{account.label} says: {_one_line(message)}."
    # The protocol has one code for every reason that a dump cannot begin, and only the server's words tell them apart.
    dump_reason = message.lower() if code == _CANNOT_DUMP else ""
    if code in _DENIED or "replication slave privilege" in dump_reason:
        return Denied(said)
    if code in _TOO_SLOW:
        return TooSlow(said)
    if code in _LOGIN:
        return MtsError(
            f"{account.label} refuses the login of {account.user} (error {code}). "
            "Check the user and its REPLICATION SLAVE privilege, and give the password in MYSQL_PWD, "
            "an option file or with --password."
        )
    if code == _NO_BINARY_LOG or "not open" in dump_reason:
        return MtsError(f"{account.label} has binary logging turned off. Start it with --log-bin, or read its source.")
    if code in _TLS:
        return MtsError(f"{said} Check --ssl-mode and --ssl-ca.")
    if "purged" in dump_reason or "could not find first" in dump_reason:
        return CannotDump(
            f"{account.label} has purged the log that was asked for, or never had it. "
            "Begin at one that SHOW BINARY LOGS lists, or read a backup of it."
        )
    if code in _LOST:
        return lost(account, message)
    if code in _BUSY:
        return ConnectionLost(said.removesuffix("."), "Try again later")
    if code == _UNKNOWN_PLUGIN:
        return MtsError(
            f"cannot log in to {account.label} as {account.user}: {_one_line(message)}. "
            "Use an account with caching_sha2_password, mysql_native_password or ed25519."
        )
    return (CannotDump if code == _CANNOT_DUMP else MtsError)(f"{said} See its error log.")


def lost(account: Account, why: str) -> ConnectionLost:
    return ConnectionLost(f"no connection to {account.label}: {_one_line(why)}", "Check the address, and that it runs")


def silence(account: Account) -> Silence:
    problem = f"{account.label} went silent, and timed out after {account.timeout:g} s"
    return Silence(problem, "Check the network, or raise --timeout")


def _one_line(message: str) -> str:
    return " ".join(message.split())[:300].rstrip(".")


class _CleartextAsked(Exception):
    pass


class _NoCleartext:
    """Left alone, PyMySQL gives the password to any server that asks for it."""

    def __init__(self, _client: object) -> None:
        pass

    def authenticate(self, _packet: object) -> None:
        raise _CleartextAsked


class Connection:
    """The socket is ours, and PyMySQL logs in and runs queries on it: it has no public way to ask for a dump."""

    def __init__(self, account: Account) -> None:
        try:
            import pymysql
        except ImportError:
            raise missing_extra("reading a live server", "live") from None
        self.account = account
        context = None if account.ssl_mode == "DISABLED" else account.ssl_context()
        with self._refusals(), contextlib.ExitStack() as on_failure:
            plain = on_failure.enter_context(socket.create_connection((account.host, account.port), account.timeout))
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if account.ssl_mode == "PREFERRED" and _lacks_tls(plain):
                context = None
            self._client: Any = pymysql.connect(
                host=account.host,
                port=account.port,
                user=account.user,
                password=account.password.encode("utf-8", "surrogateescape"),
                read_timeout=account.timeout,
                write_timeout=account.timeout,
                cursorclass=pymysql.cursors.DictCursor,
                autocommit=None,
                program_name="mtsanalyze",
                ssl=context,
                ssl_disabled=context is None,
                defer_connect=True,
                auth_plugin_map={} if account.allows_cleartext else dict.fromkeys(_CLEARTEXT_PLUGINS, _NoCleartext),
            )
            self._client.connect(plain)
            on_failure.pop_all()
        self._socket = context.wrapped if context else plain

    def close(self) -> None:
        if self._client.open:
            self._client.close()

    @property
    def server_version(self) -> str:
        return str(self._client.server_version).removeprefix("5.5.5-")

    @functools.cached_property
    def _current_user(self) -> str:
        return str(self.query("SELECT CURRENT_USER() AS account")[0]["account"])

    def grant(self, privileges: str, on: str = "*.*") -> str | None:
        """Write the statement that gives them to this account, unless its name is not safe to paste."""
        user, _, host = self._current_user.rpartition("@")
        try:
            return f"GRANT {privileges} ON {on} TO {statements.quoted(user)}@{statements.quoted(host)}"
        except statements.UnsafeSql:
            return None

    def how_to_get(self, privileges: str) -> str:
        grant = self.grant(privileges)
        return f"Run {grant}." if grant else f"Grant this account {privileges}."

    def query(self, statement: str) -> list[dict[str, Any]]:
        with self._refusals(), self._client.cursor() as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall())

    def variables(self, *names: str) -> dict[str, str]:
        """A variable that this version lacks is left out."""
        rows = self.query(f"SHOW GLOBAL VARIABLES WHERE Variable_name IN ({', '.join(map(repr, names))})")
        return {row["Variable_name"]: row["Value"] for row in rows}

    def command(self, code: int, payload: bytes) -> socket.socket:
        """The reply is left on the socket."""
        body = bytes([code]) + payload
        with self._refusals():
            self._socket.sendall(len(body).to_bytes(3, "little") + b"\0" + body)
        return self._socket

    @contextlib.contextmanager
    def _refusals(self) -> Iterator[None]:
        import pymysql

        try:
            yield
        except _CleartextAsked:
            raise MtsError(
                f"{self.account.label} asks for the password in clear text, as PAM, LDAP and IAM logins do. "
                "If you expect that, add --enable-cleartext-plugin, best with --ssl-mode VERIFY_IDENTITY."
            ) from None
        except Exception as problem:
            causes = (problem, problem.__context__)  # PyMySQL wraps the socket's errors
            if any(isinstance(cause, TimeoutError) for cause in causes):
                raise silence(self.account) from None
            for cause in causes:
                if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
                    raise refusal(self.account, _TLS[0], str(cause)) from None
            if isinstance(problem, pymysql.MySQLError) and problem.args and isinstance(problem.args[0], int):
                raise refusal(self.account, problem.args[0], str(problem.args[-1])) from None
            if isinstance(problem, RuntimeError) and "package is required" in str(problem):
                raise missing_extra(f"the login of {self.account.user}", "live") from None
            # PyMySQL trips in many ways over a port that is not a MySQL server's.
            raise lost(self.account, str(problem)) from None


def _lacks_tls(connection: socket.socket) -> bool:
    """The server's greeting tells, and stays there for PyMySQL to read."""
    greeting = connection.recv(1 << 10, socket.MSG_PEEK)[_PACKET_HEADER:]
    after_version = greeting.partition(b"\0")[2]
    capabilities = after_version[_CAPABILITIES_AT : _CAPABILITIES_AT + 2]
    if not greeting.startswith(_GREETING_PROTOCOL) or len(capabilities) < 2:
        return False
    return not int.from_bytes(capabilities, "little") & _CLIENT_SSL
