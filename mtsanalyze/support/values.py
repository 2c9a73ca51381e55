"""Turns text as people type it into values. Each function raises ValueError with what it expects."""

import math
import re
from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from mtsanalyze.support.errors import MtsError

T = TypeVar("T")

_SIZE_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_TIME_UNITS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}
_NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)"


def parsed(parse: Callable[[str], T], text: str, origin: str, secret: bool = False) -> T:
    try:
        return parse(text)
    except ValueError as expected:
        shown = "that" if secret else repr(text[:80])
        raise MtsError(f"{origin} cannot be {shown}. Give {expected}.") from None


def _number(text: str, suffix: str, expected: str) -> tuple[float, str]:
    found = re.fullmatch(rf"{_NUMBER}\s*({suffix})", text.strip().lower())
    if not found or not math.isfinite(float(found[1])):
        raise ValueError(expected)
    return float(found[1]), found[2]


def whole(text: str) -> int:
    if not re.fullmatch(r"[-+]?\d{1,19}|\d{1,3}([,_]\d{3}){1,5}", text.strip()):
        raise ValueError("a whole number")
    return int(re.sub("[,_]", "", text))


def wholes(text: str) -> list[int]:
    try:
        return [whole(part) for part in re.split(r"\s*,\s*|\s+", text.strip().strip(","))]
    except ValueError:
        raise ValueError("whole numbers, such as 1,2,4") from None


def percent(text: str) -> float:
    """setuptools refuses a lone % in setup.cfg, so people double it there."""
    return _number(text, "%{0,2}", "a percentage, such as 10 or 10%")[0]


def factor(text: str) -> float:
    return _number(text, "x?", "a number, such as 4 or 2.5x")[0]


def seconds(text: str) -> float:
    number, unit = _number(text, "|".join(_TIME_UNITS), "seconds, such as 30, 1.5s or 2m")
    return number * _TIME_UNITS[unit]


def size(text: str) -> int:
    number, unit = _number(text, "[kmg]?(?:i?b)?(?:/s)?", "bytes, such as 16777216 or 16M")
    return int(number * _SIZE_UNITS.get(unit[:1], 1))


def flag(text: str) -> bool:
    answer = text.strip().lower()
    if answer not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("true or false")
    return answer in ("true", "yes", "on", "1")


def moment(text: str) -> datetime:
    """Reads ISO 8601, or mysqlbinlog's own `261225  3:21:07`."""
    text = " ".join(text.split())
    text = re.sub(r" ?UTC$", "Z", text)
    text = re.sub(r"^#?(\d\d)(\d\d)(\d\d) ", r"20\1-\2-\3 ", text)
    text = re.sub(r" (\d):", r" 0\1:", text)
    try:
        found = datetime.fromisoformat(text)
        found.timestamp()
    except (ValueError, OverflowError, OSError):
        raise ValueError("a time, such as '2026-03-01 14:05:00' (local) or 2026-03-01T14:05:00Z") from None
    return found


def rate(text: str) -> float:
    return _number(text, "/s|tps", "a rate, such as 1200/s")[0]


def pace(text: str) -> float:
    return _number(re.sub(r"(?<=\d)[,_](?=\d{3})", "", text), "(?:/s)?", "rows a second, such as 2500")[0]


def setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise ValueError("NAME=VALUE")
    return name.strip(), value


def choice(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if keyword(text) not in choices:
            raise ValueError(f"one of: {', '.join(choices)}")
        return keyword(text)

    return parse


def keyword(text: str) -> str:
    return text.strip().lower().replace("_", "-")


def path(text: str) -> str:
    if not text:
        raise ValueError("a path")
    return text


def version(text: str) -> str:
    if not re.fullmatch(r"\d{1,2}\.\d{1,2}(\.\d{1,3})?", text.strip()):
        raise ValueError("a server version, such as 8.4 or 8.0.33")
    return text.strip()
