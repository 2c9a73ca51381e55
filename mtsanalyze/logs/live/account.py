"""The URL, the options, an option file and the environment say who logs in where, and with what TLS."""

import os
import socket
import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from mtsanalyze.logs.live import option_files
from mtsanalyze.records.settings import SSL_MODES, Login, check_choice
from mtsanalyze.support.errors import MtsError, reason

SCHEME = "mysql://"
_AUTHORITIES = {"ssl_ca", "ssl_capath"}
_TRUE = ("on", "true", "1")
_SWITCHES = ("ssl", "ssl_verify_server_cert", "enable_cleartext_plugin")
_SWITCHED_OFF = {f"{prefix}_{name}": name for prefix in ("skip", "disable") for name in _SWITCHES}
_TLS_VERSIONS = {"tlsv1.2": ssl.TLSVersion.TLSv1_2, "tlsv1.3": ssl.TLSVersion.TLSv1_3}


class TlsContext(ssl.SSLContext):
    """This keeps the socket that it wraps for PyMySQL, since a dump is read from that socket directly."""

    wrapped: socket.socket

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        wrapped = super().wrap_socket(*arguments, **options)
        self.wrapped = wrapped
        return wrapped


@dataclass(frozen=True)
class Account:
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    tls: dict[str, str]
    timeout: float
    allows_cleartext: bool = False

    @property
    def label(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{SCHEME}{host}:{self.port}"

    @property
    def ssl_mode(self) -> str:
        default = "VERIFY_CA" if self.tls.keys() & _AUTHORITIES else "PREFERRED"
        return self.tls.get("ssl_mode", default).upper()

    def ssl_context(self) -> TlsContext:
        context = TlsContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = self.ssl_mode == "VERIFY_IDENTITY"
        try:
            if not self.ssl_mode.startswith("VERIFY"):
                context.verify_mode = ssl.CERT_NONE
            elif self.tls.keys() & _AUTHORITIES:
                context.load_verify_locations(self.tls.get("ssl_ca"), self.tls.get("ssl_capath"))
            else:
                context.load_default_certs()
            if "ssl_crl" in self.tls and self.ssl_mode.startswith("VERIFY"):
                context.load_verify_locations(self.tls["ssl_crl"])
                context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
            if "ssl_cipher" in self.tls:
                context.set_ciphers(self.tls["ssl_cipher"])
            if "ssl_cert" in self.tls:
                context.load_cert_chain(self.tls["ssl_cert"], self.tls.get("ssl_key"), password=lambda: "")
        except OSError as problem:
            raise MtsError(
                f"cannot load the TLS files: {reason(problem)}. Check --ssl-ca, --ssl-cert and --ssl-key."
            ) from None
        if "tls_version" in self.tls:
            context.minimum_version, context.maximum_version = _tls_versions(self.tls["tls_version"])
        return context


def _tls_versions(listed: str) -> tuple[ssl.TLSVersion, ssl.TLSVersion]:
    names = listed.lower().replace(" ", "").split(",")
    versions = [version for name, version in _TLS_VERSIONS.items() if name in names]
    if not versions:
        raise MtsError(f"tls-version in the option file cannot be {listed}. Give TLSv1.2, TLSv1.3 or both.")
    return versions[0], versions[-1]


def is_server(path: str) -> bool:
    return path.lower().startswith(SCHEME)


def account_of(url: str, login: Login) -> Account:
    # No message repeats the URL, which may hold a password.
    if ":" in url[len(SCHEME) :].rpartition("@")[0]:
        raise MtsError(
            "a password in the URL shows in the process list. Set MYSQL_PWD, or use --defaults-file or --password."
        )
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.path.strip("/") or parts.query:
            raise ValueError
        options = _from_files(login)
        port = parts.port or int(options.get("port") or os.environ.get("MYSQL_TCP_PORT") or 3306)
    except ValueError:
        raise MtsError("a server's address cannot be read. Give it as mysql://user@host:port.") from None
    options |= {name: str(value) for name, value in vars(login).items() if value is not None}
    user = unquote(parts.username or "") or options.get("user") or os.environ.get("USER", "root")
    tls = {name: value for name, value in options.items() if name.startswith(("ssl_", "tls_"))}
    password = options.get("password", os.environ.get("MYSQL_PWD", ""))
    cleartext = options.get("enable_cleartext_plugin", "").lower() in _TRUE
    if os.environ.get("LIBMYSQL_ENABLE_CLEARTEXT_PLUGIN", "").startswith(("1", "Y", "y")):
        cleartext = True
    account = Account(parts.hostname, port, user, password, tls, login.timeout, cleartext)
    check_choice("ssl-mode", account.ssl_mode, SSL_MODES)
    return account


def _from_files(login: Login) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, value in option_files.options(login):
        if name in _SWITCHES:
            found[name] = "on" if (value or "on").lower() in _TRUE else "off"
        elif name in _SWITCHED_OFF:
            found[_SWITCHED_OFF[name]] = "off"
        elif value is not None:
            found[name] = value
    # MariaDB's client, and MySQL's before 8.0, have switches in place of modes.
    if found.get("ssl") == "off":
        found.setdefault("ssl_mode", "DISABLED")
    elif found.get("ssl_verify_server_cert") == "on":
        found.setdefault("ssl_mode", "VERIFY_IDENTITY")
    elif found.get("ssl") == "on" and not found.keys() & _AUTHORITIES:
        found.setdefault("ssl_mode", "REQUIRED")
    return found
