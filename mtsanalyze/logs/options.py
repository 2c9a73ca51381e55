"""How logs are to be read."""

import os
from dataclasses import dataclass
from functools import cached_property

from mtsanalyze.logs.keyring import Keyring, load_keyring


@dataclass(frozen=True)
class Input:
    keyring: str | os.PathLike[str] | None = None
    skip_damaged: bool = False
    verify_checksums: bool = True

    @cached_property
    def keys(self) -> Keyring | None:
        """Read once, so that the keys travel to Spark's tasks and the file need not."""
        return None if self.keyring is None else load_keyring(os.fspath(self.keyring))
