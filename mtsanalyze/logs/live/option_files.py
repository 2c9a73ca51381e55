"""The client's option files are found and read as the `mysql` client does."""

import glob
import os
import re
import stat
from collections.abc import Iterator

from mtsanalyze.records.settings import Login
from mtsanalyze.support import files
from mtsanalyze.support.errors import MtsError, missing_extra

Option = tuple[str, str | None]  # None where there is no `=`

SYSTEM_FILES = ("/etc/my.cnf", "/etc/mysql/my.cnf")
_GROUPS = ("client", "client-server", "client-mariadb", "mariadb-client", "mysql", "mtsanalyze")
_MOST_INCLUDES = 10  # deep
_LARGEST = 1 << 20
_ESCAPES = {"\\b": "\b", "\\n": "\n", "\\r": "\r", "\\t": "\t", "\\s": " ", "\\\\": "\\", '\\"': '"', "\\'": "'"}
_LOGIN_KEY = slice(4, 24)


def options(login: Login) -> list[Option]:
    """They come in order, and a later one overrides an earlier."""
    groups = [*_GROUPS, *filter(None, [login.login_path and login.login_path.lower()])]
    if suffix := os.environ.get("MYSQL_GROUP_SUFFIX"):
        groups += [group + suffix.lower() for group in groups]
    entries = [entry for path in _paths(login) for entry in _entries(_text(path), _MOST_INCLUDES)]
    # The client reads the login file even with --defaults-file. Here a file that is named wins, unless a path is too.
    if login.login_path or not login.defaults_file:
        entries += _entries(_login_file(), depth=0)
    if login.login_path and all(group != login.login_path.lower() for group, _ in entries):
        raise MtsError(f"there is no login path {login.login_path}. `mysql_config_editor print --all` lists them.")
    return [option for group, option in entries if group in groups]


def _paths(login: Login) -> list[str]:
    if login.defaults_file:
        return [os.fspath(login.defaults_file)]
    paths = list(SYSTEM_FILES)
    if home := os.environ.get("MYSQL_HOME"):
        paths.append(os.path.join(home, "my.cnf"))
    paths.append(os.path.expanduser("~/.my.cnf"))
    return list(filter(_is_usable, paths))


def _is_usable(path: str) -> bool:
    """The client ignores a file that anyone may write."""
    return os.path.isfile(path) and os.access(path, os.R_OK) and not os.stat(path).st_mode & stat.S_IWOTH


def _text(path: str) -> str:
    return files.to_text(files.read_small(path, "the option file", _LARGEST))


def _entries(text: str, depth: int) -> Iterator[tuple[str, Option]]:
    group = ""
    for line in map(str.strip, text.split("\n")):
        if line.startswith("["):
            group = line[1:].partition("]")[0].strip().lower()
        elif line.startswith("!"):
            for included in _included(line) if depth else ():
                yield from _entries(_text(included), depth - 1)
        elif line and not line.startswith(("#", ";")):
            name, equals, value = _without_comment(line).partition("=")
            name = name.strip().lower().replace("-", "_").removeprefix("loose_")
            yield group, (name, _unquoted(value.strip()) if equals else None)


def _included(line: str) -> list[str]:
    directive = re.match(r"!include(dir)?\s+(.+)", line)
    if not directive:
        return []
    pattern = glob.escape(directive[2])
    if directive[1]:
        pattern += "/*.cnf"
    return list(filter(_is_usable, sorted(glob.glob(pattern))))


def _without_comment(line: str) -> str:
    quote = ""
    is_escaped = False
    for at, letter in enumerate(line):
        if letter in "'\"" and not is_escaped and quote in ("", letter):
            quote = "" if quote else letter
        if letter == "#" and not quote:
            return line[:at]
        is_escaped = bool(quote) and letter == "\\" and not is_escaped
    return line


def _unquoted(value: str) -> str:
    if len(value) > 1 and value[0] in "'\"" and value[-1] == value[0]:
        value = value[1:-1]
    return re.sub(r"\\.", lambda escape: _ESCAPES.get(escape[0], escape[0]), value)


def _login_file() -> str:
    """mysql_config_editor writes 4 unused bytes, a key of 20, and lines under AES-128-ECB, each with its length."""
    path = os.environ.get("MYSQL_TEST_LOGIN_FILE") or os.path.expanduser("~/.mylogin.cnf")
    if not _is_usable(path):
        return ""
    try:
        from cryptography.hazmat.primitives import ciphers
    except ImportError:
        raise missing_extra("reading a live server", "live") from None
    content = files.read_small(path, "the login file", _LARGEST)
    key = bytearray(16)
    for at, byte in enumerate(content[_LOGIN_KEY]):
        key[at % len(key)] ^= byte
    cipher = ciphers.Cipher(ciphers.algorithms.AES(bytes(key)), ciphers.modes.ECB())
    text = b""
    at = _LOGIN_KEY.stop
    while at < len(content):
        end = at + 4 + int.from_bytes(content[at : at + 4], "little")
        padded = cipher.decryptor().update(content[at + 4 : end])
        if not padded or end > len(content):
            raise MtsError(f"{path} is damaged. Write it again with mysql_config_editor, or give --defaults-file.")
        text += padded[: -padded[-1]]
        at = end
    return files.to_text(text)
