"""Orders names by the numbers in them."""

import re

_DIGITS = re.compile(r"(\d+)")


def natural(text: str) -> list[str]:
    """Gives a sort key that puts db2 before db10."""
    parts = _DIGITS.split(text)
    parts[1::2] = [digits.zfill(20) for digits in parts[1::2]]
    return parts
