"""Reads where a statement comes from in its comments: the tags of sqlcommenter and marginalia, or a caller's label.

A comment may also name a request or a person. So a tag is kept only if its name is that of a place in the code, and its
value looks like such a place too.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import unquote

Tags = tuple[tuple[str, str], ...]

_LONGEST = 200
_LONGEST_WORD = 24
_HIDDEN = "?"

_SQLCOMMENTER = re.compile(r"([\w%.-]+)='((?:[^'\\]|\\.)*+)'(?:, ?|\Z)")
_MARGINALIA = re.compile(r"[\w.-]+:")
_NEXT_MARGINALIA = re.compile(r"[,;\s]\s*(?=[\w.-]+[:=](?!:))")  # A value may hold commas and colons.

_IDENTIFIER = re.compile(r"[A-Za-z]+(?:[0-9]{1,3}[A-Za-z]*)?")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_BETWEEN_IDENTIFIERS = re.compile(r"::|(?<=Controller)@|[ ._#/\\<>$?!-]")
_SOURCE_LINE = re.compile(
    r"(?P<place>[\w./\\-]+\.(?:py|rb|rake|erb|haml|slim|jbuilder|php|[cm]?[jt]sx?|go|java|kt|scala|cs|rs|exs?|p[lm])"
    r"(?::[0-9]{1,6})?|[0-9]{1,5})(?P<method>:in [`'][\w:#.?!=<>() ]+')?(?![^:])",
    re.ASCII,
)
_VERSION = re.compile(r"(?<=[A-Za-z]):v?[0-9]{1,3}(?:\.[0-9]{1,3}){0,3}\Z")

# A method with its class, as PHP, Ruby and Java write it. A bare word could be a person's name.
_CALLER = re.compile(r"[A-Z][\w\\]*(?:(?:::|->|#)[A-Za-z_]\w*)+|(?:[a-z]\w*\.){2,}[A-Z][\w$]*\.[a-z]\w*", re.ASCII)

_HTTP_METHOD = re.compile(r"(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) |")
# These stand for a value in the routes of Django, Flask, Spring, Laravel, Rails and Express.
_PLACEHOLDER = re.compile(r"\(\?P<\w+>[^()]*\)|<(?:\w+:)?\w+>|\{\w+\??\}|\(\.:format\)|(?<=/)[:*][a-z][A-Za-z_]*")
_QUERY_STRING = re.compile(r"(?:(?<!/)\?|\?(?!/|\Z)|[#;]).*", re.DOTALL)  # A step that is hidden begins none.
_ROUTE_PREFIX = re.compile(r"|api|admin|internal|rest|v[0-9]{1,2}")
_ROUTE_ACTION = re.compile(
    r"|new|create|add|edit|update|delete|destroy|remove|show|list|search|confirm|cancel|submit|save|import|export"
)


def tags_of(comments: Iterable[str]) -> Tags:
    return kept_of(pair for comment in comments for pair in _pairs(comment.strip()))


def kept_of(pairs: Iterable[tuple[str, str]]) -> Tags:
    """Returns what may be shown of these tags, sorted by name."""
    tags = {}
    for name, value in pairs:
        if name in _KEPT and len(value) <= _LONGEST and (shown := _KEPT[name](value)):
            tags[name] = shown
    return tuple(sorted(tags.items()))


def _pairs(comment: str) -> Iterator[tuple[str, str]]:
    first_word = comment.partition(" ")[0]  # MediaWiki puts the user's name or address after it.
    if _CALLER.fullmatch(first_word):
        yield "caller", first_word
        return
    if _MARGINALIA.match(comment):
        for pair in _NEXT_MARGINALIA.split(comment):
            name, _, value = pair.partition(":")
            yield name, value
        return
    at = 0
    while pair_found := _SQLCOMMENTER.match(comment, at):
        at = pair_found.end()
        yield pair_found[1], unquote(pair_found[2].replace("\\'", "'"))


def _is_code(text: str) -> bool:
    """Code is named in words. An id has many digits, and a token changes case every letter or two."""
    identifiers = list(filter(None, _BETWEEN_IDENTIFIERS.split(text)))
    for identifier in identifiers:
        words = _WORD.findall(identifier)
        short = sum(len(word) <= 2 for word in words)
        is_random = short >= 3 and 2 * short > len(words)
        if is_random or not _IDENTIFIER.fullmatch(identifier) or max(map(len, words)) > _LONGEST_WORD:
            return False
    return bool(identifiers)


def _name(value: str) -> str | None:
    """A question mark may only end it, as it ends some of Ruby's methods."""
    is_one_name = " " not in value and "?" not in value[:-1] and not value.startswith("/")
    return value if is_one_name and _is_code(value) else None


def _title(value: str) -> str | None:
    """An application's name may have spaces."""
    return value if _name(value.replace(" ", "_")) else None


def _task(value: str) -> str | None:
    """Rake's namespaces are divided by one colon."""
    return value if _name(value.replace(":", "_")) else None


def _caller(value: str) -> str | None:
    return value if _CALLER.fullmatch(value) and _name(value) else None


def _framework(value: str) -> str | None:
    return value if _name(_VERSION.sub("", value)) else None


def _source_line(value: str) -> str | None:
    found = _SOURCE_LINE.match(value)
    return found[0] if found else None


def _route(value: str) -> str | None:
    """A route with placeholders is code. Any other may be a request's own path, whose later steps are often values."""
    method = _HTTP_METHOD.match(value)
    assert method
    path = value[method.end() :]
    if "/" not in path:
        return value if _name(path) else None
    fixed, placeholders = _PLACEHOLDER.subn("", path)
    if placeholders and _name(f"route/{fixed.strip('^$?')}"):
        return value
    steps = []
    has_resource = False
    for step in _QUERY_STRING.sub("", path).strip("^$").split("/"):
        if has_resource:
            steps.append(step if _ROUTE_ACTION.fullmatch(step) else _HIDDEN)
        else:
            steps.append(step if not step or _name(step) else _HIDDEN)
            has_resource = not _ROUTE_PREFIX.fullmatch(step)
    return method[0] + "/".join(steps)


# Each tag that is kept, with the function that returns what may be shown of its value.
_KEPT: dict[str, Callable[[str], str | None]] = {
    "action": _name,
    "app": _title,
    "app_name": _title,
    "application": _title,
    "caller": _caller,
    "controller": _name,
    "endpoint": _route,
    "feature_category": _name,
    "file": _source_line,
    "framework": _framework,
    "function": _name,
    "job": _name,
    "job_class": _name,
    "line": _source_line,
    "namespaced_controller": _name,
    "route": _route,
    "service": _title,
    "source_location": _source_line,
    "task": _task,
}
