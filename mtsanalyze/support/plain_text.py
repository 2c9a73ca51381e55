"""Makes text from a log safe to show."""

import re

# Control characters, line separators, what reorders text, and what is not a character at all.
_CONTROL = "\x00-\x1f"
_OTHER_UNSAFE = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
# CI runners obey `::error::` at the start of a line, where wrapping may put any word, and `##[error]` anywhere in one.
_LINE_COMMAND = r"(?<!\S):(?=:)"
_INLINE_COMMAND = r"#(?=#(?:vso|teamcity)?\[)"

_UNSAFE = re.compile(f"[{_CONTROL}{_OTHER_UNSAFE}]")
_COMMAND = re.compile(f"{_LINE_COMMAND}|{_INLINE_COMMAND}")
_UNSAFE_IN_JSON = re.compile(f"[{_OTHER_UNSAFE}]|{_INLINE_COMMAND}")


def plain(text: str) -> str:
    """Puts a backslash escape for whatever a terminal or a CI runner would act on."""
    text = _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    return _COMMAND.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def plain_json(document: str) -> str:
    """Does the same for JSON, with JSON's own escapes, so that a parser still gets the exact text."""
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", document)
