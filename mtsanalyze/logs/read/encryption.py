"""Undoes MySQL's binlog_encryption, with the data file of component_keyring_file (JSON) or of the keyring_file plugin.

    header of 512 bytes: magic 4, version 1; 01, length 1, key id; 02, encrypted password 32; 03, IV 16

The keyring's key decrypts the password (AES-256-CBC). The password's SHA-512 gives the key and nonce of the rest
(AES-256-CTR), which is an ordinary log.

The plugin's file has a version line, records, `EOF` and a digest. A record has five 8-byte sizes (of itself, the key
id, the type, the user and the key), then those four, padded to 8 bytes. The key is XORed with a fixed text.
"""

import hashlib
import itertools
import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from mtsanalyze.binlog.events.header import MAGIC
from mtsanalyze.logs.read.pipes import ByteStream
from mtsanalyze.support import files
from mtsanalyze.support.errors import MtsError, missing_extra

ENCRYPTED_MAGIC = b"\xfdbin"
HEADER_LENGTH = 512
_PLUGIN_MARK = b"Keyring file version:"
_PLUGIN_HEADER_LENGTH = 24
_PLUGIN_MASK = b"*305=Ljt0*!@$Hnm(*-9-w;:"
_SIZES = struct.Struct("<5Q")


@dataclass(frozen=True)
class Keyring:
    path: str
    keys: dict[str, bytes] = field(repr=False)


class NoKeyring(MtsError):
    """A log is encrypted, and no keyring was given."""


def decrypt(source: ByteStream, label: str, keyring: Keyring | None) -> Iterator[bytes]:
    if keyring is None:
        raise NoKeyring(
            f"{label} is encrypted. Pass the server's keyring file with --keyring, or fetch a plain copy with "
            "`mysqlbinlog --read-from-remote-server --raw`."
        )
    try:
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
    except ImportError:
        raise missing_extra(f"{label} is encrypted, and decrypting it", "encrypted") from None
    head = source.read(HEADER_LENGTH)
    if len(head) < HEADER_LENGTH:  # the server has only just created it
        return iter([MAGIC])
    id_end = 7 + head[6]
    key_id = head[7:id_end].decode("ascii", "backslashreplace")
    if (head[4], head[5], head[id_end], head[id_end + 33]) != (1, 1, 2, 3):
        raise MtsError(f"{label} has an encryption header of an unknown kind at offset 4. Copy it again.")
    if len(keyring.keys.get(key_id, b"")) != 32:
        raise MtsError(f"{label} needs the key {key_id}, which {keyring.path} lacks. Give its own server's keyring.")
    encrypted_password = head[id_end + 1 : id_end + 33]
    iv = head[id_end + 34 : id_end + 50]
    password = Cipher(algorithms.AES(keyring.keys[key_id]), modes.CBC(iv)).decryptor().update(encrypted_password)
    digest = hashlib.sha512(password).digest()
    decryptor = Cipher(algorithms.AES(digest[:32]), modes.CTR(digest[32:40] + bytes(8))).decryptor()
    if not MAGIC.startswith(decryptor.update(source.read(len(MAGIC)))):
        raise MtsError(f"the key {key_id} in {keyring.path} does not decrypt {label}. Give its own server's keyring.")
    return itertools.chain([MAGIC], map(decryptor.update, source.chunks()))


def load_keyring(path: str) -> Keyring:
    content = files.read_small(path, "the keyring")
    try:
        return Keyring(path, _plugin_keys(content) if content.startswith(_PLUGIN_MARK) else _component_keys(content))
    except (ValueError, KeyError, TypeError, RecursionError, struct.error):
        # Not the parser's own message, which might quote a key.
        raise MtsError(
            f"{path} is not a keyring. Give the data file of component_keyring_file or of the keyring_file plugin."
        ) from None


def _component_keys(content: bytes) -> dict[str, bytes]:
    elements = json.loads(files.to_text(content))["elements"]
    return {element["data_id"]: bytes.fromhex(element["data"]) for element in elements}


def _plugin_keys(content: bytes) -> dict[str, bytes]:
    keys = {}
    at = _PLUGIN_HEADER_LENGTH
    while not content.startswith(b"EOF", at):
        size, id_size, type_size, user_size, key_size = _SIZES.unpack_from(content, at)
        id_at = at + _SIZES.size
        key_at = id_at + id_size + type_size + user_size
        if not key_at + key_size <= at + size <= len(content):
            raise ValueError
        masked = zip(content[key_at : key_at + key_size], itertools.cycle(_PLUGIN_MASK))
        key_id = content[id_at : id_at + id_size].decode("utf-8", "replace")
        keys[key_id] = bytes(byte ^ mask for byte, mask in masked)
        at += size
    return keys
