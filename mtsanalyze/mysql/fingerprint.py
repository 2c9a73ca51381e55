"""Takes the literals and comments out of a statement.

The log does not reliably give a statement's sql_mode and character set, and both decide where a string ends. So only
text that reads the same under all of them is kept: at the first place that does not, the fingerprint is cut.
"""

import functools
import re
from typing import NamedTuple

CUT = " ..."  # ends a statement whose rest is left out

_LONGEST = 1000

_TOKEN = re.compile(
    r"""
    (?=[^A-Za-z_ ,()=])  # for speed: most characters begin none of these
    (?:
        (?P<number> (?<![\w$]) \.?[0-9][\w.]* (?: (?<=[eE])[-+][0-9]+ )? )
        # A backslash before the quote may be an escape, a plain backslash, or the second byte of a character.
      | (?P<string> '[^']*+(?<!\\)' | "[^"]*+(?<!\\)" )
        # A backtick can be a second byte too, and what then seems to be a name never looks like one.
      | (?P<name> `\w[\w$ -]*+` )
        # The server looks for strings in hints, and in the versioned comments that it runs.
      | (?P<comment> /\*(?!M?[!+]).*?\*/ | /\*(?:(?!/\*|--)[^'"`\#])*?\*/ | (?:\#|--(?=[\x00-\x20\x7f]|\Z))[^\n]* )
        # Under MariaDB's sql_mode=MSSQL a bracket begins a name, which may hold a quote.
      | (?P<unclear> ['"`\[\\\ufffd] | /\* | (?<![\w$])\$ )
    )
    """,
    re.VERBOSE | re.DOTALL,
)
# All that follows an unclear place, as a server in its default mode reads it, if it ends outside strings and comments.
_WHOLE = re.compile(
    r"""(?: [^'"`/]++ | '(?:[^'\\]++|\\.)*+' | "(?:[^"\\]++|\\.)*+" | `[^`]*+` | /\*.*?\*/ | /(?!\*) )*+""",
    re.VERBOSE | re.DOTALL,
)
_MOST_LAST_COMMENTS = 4

_LIST = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\))*+\)"
# In this order. Statements that differ only in their values, or in how many they have, become one.
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"\b(?:[xbn]|_\w+ ?)\?", "?"),
        (r"(?<!\bIS )(?<!\bNOT )(?<![`.])\b(?:NULL|TRUE|FALSE)\b(?!`)", "?"),
        (r"\?(?: ?\?)+", "?"),
        (r"((?:[=<>(,*/+-]|\b(?:THEN|ELSE|WHEN|BETWEEN|AND)) ?)[-+] ?\?", r"\1?"),
        (rf"(?<!`)\b(IN) ?(?![( ]*(?:SELECT|WITH|TABLE)\b)(?:{_LIST}|\(.*)", r"\1 (...)"),
        (
            rf"^((?:INSERT|REPLACE)\b.*?\bVALUES?) ?(?=\(|ROW)(?:(?:ROW ?)?{_LIST}(?: ?, ?)?)*+(?:(?:ROW ?)?\(.*)?",
            r"\1 (...)",
        ),
        (r"\?(?: ?, ?\?){3,}(?: ?,$)?", "?, (...)"),
    )
]
# A term with a value in it, repeated: a chain of conditions, the arms of a CASE, or SELECTs that stand for rows.
_CHAIN = re.compile(
    r"""
    (?<![\w`.]) (?=(?P<head> [(`\w][^?]{0,200}+ \? )) (?P<term> (?P=head) .{0,400}? )
    (?P<link> \ ?(?:\b(?:OR|AND|UNION(?:\ ALL)?)\b|,)\ ? | \ (?=WHEN\b) ) (?P=term) (?:(?P=link)(?P=term))*+ (?!\w)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MORE = "(...)"  # stands for the rest of a chain
_LEFT_OUT = re.compile(r"(?:\b(?:OR|AND|UNION(?: ALL)?)|,) ?\(\.\.\.\)", re.IGNORECASE)
_WORD = re.compile(r"[\w$]+|[^\s`()]")
_MORE_VALUES = re.compile(r"(?<=\?)(?:,\?)+")


class Reading(NamedTuple):
    statement: str
    is_cut: bool
    comments: tuple[str, ...]  # what stands between /* and */


def read(text: bytes, end: bytes | None = None) -> Reading:
    """If the statement is long, `text` is its beginning and `end` its last bytes."""
    sql = text.decode("utf-8", "replace")
    parts = []
    comments = []
    at = 0
    stop = len(sql)
    for token in _TOKEN.finditer(sql):
        kind = token.lastgroup
        if kind == "unclear":
            stop = token.start()
            break
        if kind == "name":
            continue
        parts.append(sql[at : token.start()])
        parts.append(" " if kind == "comment" else "?")
        at = token.end()
        if kind == "comment" and token[0].startswith("/*"):
            comments.append(token[0][2:-2])
    parts.append(sql[at:stop])
    if end is not None:
        comments += _last_comments(end.decode("utf-8", "replace"))
    elif stop < len(sql) and _WHOLE.fullmatch(sql, stop):
        comments += _last_comments(sql[stop:])
    is_cut = end is not None or stop < len(sql)
    statement = _normalized("".join(parts), is_cut)
    return Reading(statement[:_LONGEST].rstrip(), is_cut or len(statement) > _LONGEST, tuple(comments))


@functools.lru_cache(maxsize=4096)
def digest(statement: str) -> str:
    """Fingerprints that differ only in spaces, case, quotes, brackets or the lengths of their lists have one digest."""
    cut = CUT if statement.endswith(CUT) else ""
    short = _LEFT_OUT.sub("", _normalized(statement.removesuffix(CUT), bool(cut)))
    words = " ".join(_WORD.findall(short.lower().replace("!=", "<>")))
    # A chain whose terms are spaced unevenly shows only now.
    return _MORE_VALUES.sub("", _LEFT_OUT.sub("", _with_short_chains(words, bool(cut))).replace(" ", "")) + cut


def begins(one: str, other: str) -> bool:
    """Say whether one digest is the other, or was cut from it."""
    return other.startswith(one.removesuffix(CUT)) if one.endswith(CUT) else one == other


def _last_comments(end: str) -> list[str]:
    """A statement cannot end inside a string, so a `*/` at its end closes a comment, whatever came before."""
    found: list[str] = []
    end = end.rstrip("; \t\r\n")
    while end.endswith("*/") and len(found) < _MOST_LAST_COMMENTS:
        before, opener, comment = end[:-2].rpartition("/*")
        if not opener or "*/" in comment:
            break
        found.insert(0, comment)
        end = before.rstrip()
    return found


@functools.lru_cache(maxsize=4096)
def _normalized(stripped: str, is_cut: bool) -> str:
    statement = " ".join(stripped.split()).rstrip("; ")
    for pattern, replacement in _REWRITES:
        statement = pattern.sub(replacement, statement)
    return _with_short_chains(statement, is_cut)


def _with_short_chains(statement: str, is_cut: bool) -> str:
    at = 0
    while chain := _CHAIN.search(statement, at):
        more = chain["link"] + _MORE if chain["link"].strip() else ""
        rest = statement[chain.end() :]
        if is_cut and len(rest) < 2 * len(chain["term"]):  # it ends inside one more term
            return statement[: chain.end("term")] + more
        statement = statement[: chain.end("term")] + more + rest
        at = chain.start() + 1
    return statement
