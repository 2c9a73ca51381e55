"""An address with a password is never repeated, whatever it is given to."""

import sys

import pytest

import mtsanalyze
from mtsanalyze.cli.command import OPTIONS
from mtsanalyze.support.errors import MtsError, without_passwords
from tests.conftest import SAMPLES, cli

ADDRESSES = ["mysql://root:ZQ@127.0.0.1", "root:ZQ@127.0.0.1", "mysql:/root:a/ZQ,b'\\ ZQ#=@ZQ@127.0.0.1:1"]


def error_of(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["mtsanalyze", *map(str, arguments)])
    ran = cli(*arguments)
    assert ran.code == 2, ran.err
    return ran.out + ran.err


@pytest.mark.parametrize("address", ADDRESSES)
def test_as_a_command_a_path_or_any_option(monkeypatch, address):
    assert "ZQ" not in error_of(monkeypatch, address)
    for command in "inspect", "report", "gate", "lag":
        assert "ZQ" not in error_of(monkeypatch, command, address)
    for option in ("--schema", "--keyring", "--alter", "--replica-status", "--temp-dir"):
        assert ":***" in error_of(monkeypatch, "transactions", SAMPLES / "after", option, address)
    for option in OPTIONS["transactions"]:
        assert "ZQ" not in error_of(monkeypatch, "transactions", "absent", f"--{option.name}={address}")


@pytest.mark.parametrize("address", [*ADDRESSES[:2], "mysq://root:ZQ", "host/db?password=ZQ"])
def test_in_the_library(address):
    with pytest.raises(MtsError) as caught:
        mtsanalyze.inspect(SAMPLES / "after", input=mtsanalyze.Input(schema=address))
    assert "ZQ" not in str(caught.value)


def test_an_address_without_one_stays():
    message = "mysql://me@host:3306, sc://host:port, spark://host:7077 or log.1:4: Access denied for 'me'@'host'"
    assert without_passwords(message) == message
