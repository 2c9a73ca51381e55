"""What a server is sent. `tests/services/test_live.py` compares the option files with the real client's."""

import socket
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mtsanalyze import Login, MtsError
from mtsanalyze.logs.live import option_files
from mtsanalyze.logs.live.account import account_of
from tests.conftest import cli

PASSWORD = b"token-123"
PROTOCOL_41_WITH_PLUGINS = 0x200 | 0x8000 | 0x80000


@pytest.fixture(autouse=True)
def no_other_files(monkeypatch, tmp_path):
    monkeypatch.setattr(option_files, "SYSTEM_FILES", [str(tmp_path / "system.cnf")])
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("LIBMYSQL_ENABLE_CLEARTEXT_PLUGIN", raising=False)


def ask_for_cleartext(listener, plugin=b"mysql_clear_password"):
    """A server without TLS that asks as PAM does, and then refuses. Gives all that it was sent."""
    low, high = PROTOCOL_41_WITH_PLUGINS & 0xFFFF, PROTOCOL_41_WITH_PLUGINS >> 16
    greeting = b"\x0a8.4.2\0" + struct.pack("<I8sxHBHHB10x", 1, b"a" * 8, low, 45, 2, high, 21)
    greeting += b"b" * 12 + b"\0mysql_native_password\0"
    received = b""
    with listener.accept()[0] as client:
        for at, packet in enumerate((greeting, b"\xfe" + plugin + b"\0", b"\xff\x15\x04#28000no")):
            client.sendall(len(packet).to_bytes(3, "little") + bytes([2 * at]) + packet)
            if not (reply := client.recv(4096)):
                break
            received += reply
    return received


@pytest.mark.parametrize(
    ("options", "line", "words", "is_sent"),
    [
        ([], "", "--enable-cleartext-plugin", False),
        ([], "enable-cleartext-plugin=0", "--enable-cleartext-plugin", False),
        (["--enable-cleartext-plugin"], "", "refuses the login", True),
        ([], "enable-cleartext-plugin", "refuses the login", True),
        (["--enable-cleartext-plugin", "--ssl-mode", "REQUIRED"], "", "--ssl-mode", False),
        (["--enable-cleartext-plugin"], "ssl", "--ssl-mode", False),
    ],
)
def test_the_password_goes_in_clear_text_only_when_allowed(options, line, words, is_sent):
    Path(".my.cnf").write_text(f"[client]\npassword={PASSWORD.decode()}\n{line}\n")
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(60)
        received = pool.submit(ask_for_cleartext, listener)
        cli("inspect", f"mysql://dba@127.0.0.1:{listener.getsockname()[1]}", *options).refused(words)
        assert (PASSWORD in received.result()) == is_sent


def test_later_files_win_and_one_that_anyone_may_write_is_ignored():
    Path("system.cnf").write_text("[client]\nuser=system\nport=3307\n")
    Path(".my.cnf").write_text("[client]\nuser=own\n")
    account = account_of("mysql://127.0.0.1", Login())
    assert (account.user, account.port) == ("own", 3307)
    assert account_of("mysql://127.0.0.1", Login(defaults_file=".my.cnf")).port == 3306
    Path(".my.cnf").chmod(0o666)
    assert account_of("mysql://127.0.0.1", Login()).user == "system"


@pytest.mark.parametrize(
    ("lines", "mode"),
    [
        ("", "PREFERRED"),
        ("ssl-ca=ca.pem", "VERIFY_CA"),
        ("ssl-ca=ca.pem\nssl-mode=required", "REQUIRED"),
        ("ssl=0", "DISABLED"),
        ("ssl\nskip-ssl", "DISABLED"),
        ("skip-ssl\nssl", "REQUIRED"),
        ("ssl-verify-server-cert # as MariaDB has it", "VERIFY_IDENTITY"),
    ],
)
def test_tls_modes(lines, mode):
    Path(".my.cnf").write_text(f"[client]\n{lines}\n")
    assert account_of("mysql://127.0.0.1", Login()).ssl_mode == mode


def test_a_login_path_that_is_missing_or_damaged():
    with pytest.raises(MtsError, match="no login path eu"):
        account_of("mysql://127.0.0.1", Login(login_path="eu"))
    Path(".mylogin.cnf").write_bytes(bytes(range(50)))
    with pytest.raises(MtsError, match="damaged"):
        account_of("mysql://127.0.0.1", Login())


@pytest.mark.parametrize(("plugin", "remedy"), [(b"parsec", "Use an account with"), (b"client_ed25519", "[live]")])
def test_a_login_that_cannot_be_spoken_is_not_a_lost_connection(plugin, remedy, monkeypatch):
    monkeypatch.setitem(sys.modules, "nacl", None)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        pool.submit(ask_for_cleartext, listener, plugin)
        cli("inspect", f"mysql://dba@127.0.0.1:{listener.getsockname()[1]}").refused(remedy)


def test_mariadbs_own_group_is_read():
    Path("my.cnf").write_text("[mariadb-client]\nuser = maria\n")
    assert account_of("mysql://127.0.0.1", Login(defaults_file="my.cnf")).user == "maria"
