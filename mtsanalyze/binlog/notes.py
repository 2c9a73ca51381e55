"""Collects what reading one log has to report besides its transactions."""

from dataclasses import dataclass, field

from mtsanalyze.support.errors import DamagedLogError

_MOST_LISTED = 20


@dataclass
class Notes:
    file: str  # as messages name it
    skip_damaged: bool = False
    not_read: int = 0  # the bytes that the stream leaves out after the format description
    size: int = 0
    closed: bool = False  # it ends with a Rotate or a Stop event
    cut_at: int | None = None
    source_version: str = ""  # from the last format description: in a relay log, the source's
    damage: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def damaged(self, offset: int, problem: str) -> None:
        """Raises, unless damage is to be skipped."""
        if not self.skip_damaged:
            raise DamagedLogError(self.file, offset, problem)
        self.damage.append(f"{self.file} is damaged at offset {offset}: {problem}.")

    def left_out(self, start: int, end: int | None) -> None:
        """Says what the last damage cost."""
        self.damage[-1] += f" Left out: offsets {start} to {'the end' if end is None else end}."

    @property
    def warnings(self) -> list[str]:
        found = self.damage[:_MOST_LISTED]
        if len(self.damage) > _MOST_LISTED:
            found.append(f"{self.file} is damaged in {len(self.damage) - _MOST_LISTED} more places, also left out.")
        if self.cut_at is not None:
            found.append(
                f"{self.file} ends inside a transaction or an event that begins at offset {self.cut_at}: it is still "
                "being written, or was cut short. Everything before that counts."
            )
        return found + self.remarks
