"""Holds what the scanner tells the model about each key of a write set, besides its hash."""

import msgspec


class KeyLabel(msgspec.Struct, frozen=True, omit_defaults=True):
    cause: str  # of a conflict on it
    table: str
    index: str = ""  # empty if the table's keys are unknown, and the whole row stands in
    parent: str = ""  # that a foreign key refers to
    of_parent: bool = False  # a foreign key refers to its table
    latent: bool = False  # the source would hash it only if its table had a primary key
    surrogate: bool = False  # a primary key that the log lacks; the whole row stands in for it
    fresh: bool = False  # an inserted row's surrogate key, which no earlier row can have had
    cascades: bool = False  # deleting its row deletes or changes the rows that refer to it
    deleted: bool = False  # such a row is deleted
    # Of the log as it was written, which --alter does not change:
    fell_back: bool = False  # a write to its table got COMMIT_ORDER's timestamp
    added: bool = False  # the source did not hash it

    def to_text(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def from_text(cls, text: str) -> "KeyLabel":
        return msgspec.json.decode(text, type=cls)
