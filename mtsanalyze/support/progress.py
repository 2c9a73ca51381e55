"""Long work tells its caller how far it is through this."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, stage: str, done: int = 0, total: int | None = None) -> None:
        """`done` and `total` are bytes."""


def silent(stage: str, done: int = 0, total: int | None = None) -> None:
    pass
