"""These errors are not our fault. Each message is one line: the problem, then the remedy."""

import re
import sys
from enum import IntEnum

# These are `user:PASSWORD@host`, `scheme://user:PASSWORD` without its host, and `?password=PASSWORD`.
_PASSWORD = re.compile(
    r"""
    (?P<user> (?<![^\s'"=/]) [\w.%+-]*+ : (?!//) ) \S+ (?=@)
  | (?P<url> \w:// [\w.%+-]*+ : ) (?![0-9]+\b|port\b) [^\s@]++ (?!@)
  | (?P<parameter> [?&;] (?:password|pwd|token) = ) [^\s&;]+
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LOGIN = re.compile(r"([\w.%+-]*+:)(?!//)(.+)@", re.DOTALL)


def without_passwords(message: str) -> str:
    """A mistyped address is taken for a path or a value, which a message then repeats.

    The command line tells where a password ends that has a space in it, or that the message shows only in part.
    """
    for login in filter(None, map(_LOGIN.search, sys.argv[1:])):
        user, password = login.groups()
        first, *others = re.split(re.escape(user), message, flags=re.IGNORECASE)
        for rest in others:
            shown = max(_shared_length(rest, password), _shared_length(rest, repr(password)[1:-1]))
            first += f"{user}***{rest[shown:]}" if shown else user + rest
        message = first
    return _PASSWORD.sub(lambda found: f"{found[found.lastgroup or 0]}***", message)


def _shared_length(text: str, beginning: str) -> int:
    """Some options change the case of their values."""
    lengths = range(len(beginning), -1, -1)
    return next(length for length in lengths if text[:length].lower() == beginning[:length].lower())


class ExitCode(IntEnum):
    OK = 0
    REGRESSION = 1
    BAD_INPUT = 2
    INTERNAL = 3
    INTERRUPTED = 130


class MtsError(Exception):
    """The input or the usage is bad, or a prerequisite is missing."""

    def __str__(self) -> str:
        return without_passwords(super().__str__())


class TaskFault(Exception):
    """A fault of ours has ended a Spark task."""


class DamagedLogError(MtsError):
    """A log's bytes are wrong before its end."""

    def __init__(self, file: str, offset: int, problem: str) -> None:
        super().__init__(file, offset, problem)
        self.file = file
        self.offset = offset
        self.problem = problem

    def __str__(self) -> str:
        return (
            f"{self.file} is damaged at offset {self.offset}: {self.problem}. "
            "Copy it again, or pass --skip-damaged to leave that part out."
        )


class NewerFormatError(MtsError):
    """A later mtsanalyze wrote the file. Unlike a damaged one, it must never be overwritten."""


class ArchivedObjectError(PermissionError):
    """An object in an archive tier, such as Glacier, is listed, but cannot be read until it is restored."""


def reason(problem: OSError) -> str:
    """Returns the system's own words, without the errno and the path that our messages give already."""
    text = problem.strerror or str(problem) or type(problem).__name__
    return " ".join(text.split()).rstrip(".")


def missing_extra(need: str, extra: str) -> MtsError:
    return MtsError(f"{need} needs packages that are not installed. Run `pip install '.[{extra}]'` in the checkout.")
