"""Cuts SQL into the words that the server sees: no comments, but the text of the versioned ones that it runs."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mtsanalyze.mysql.schema.dialect import Dialect
from mtsanalyze.mysql.schema.tables import TableName

_END = ";"
_DELIMITER = re.compile(r"DELIMITER[ \t]+(\S+)", re.IGNORECASE)


class BadSql(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(line, problem)
        self.line = line
        self.problem = problem


class Token(NamedTuple):
    text: str
    keyword: str  # the text in upper case; empty if it was quoted
    line: int


class Words:
    """These tokens are read from the left."""

    def __init__(self, tokens: Sequence[Token], line: int = 1) -> None:
        self._tokens = tokens
        self._at = 0
        self.line = tokens[0].line if tokens else line

    @property
    def rest(self) -> Sequence[Token]:
        return self._tokens[self._at :]

    def __bool__(self) -> bool:
        return self._at < len(self._tokens)

    def peek(self, ahead: int = 0) -> str:
        """Returns a keyword or punctuation mark in upper case, or no text for a quoted name and past the end."""
        at = self._at + ahead
        return self._tokens[at].keyword if at < len(self._tokens) else ""

    def take(self, *phrase: str) -> bool:
        for ahead, word in enumerate(phrase):
            if self.peek(ahead) != word:
                return False
        self._at += len(phrase)
        return True

    def take_any(self, *words: str) -> bool:
        return self.peek() in words and self.take(self.peek())

    def name(self) -> str:
        if not self or self.peek() in ("(", ")", ",", ".", "="):
            raise BadSql(self._line_here(), "a name is missing")
        self._at += 1
        return self._tokens[self._at - 1].text

    def table_name(self, database: str) -> TableName:
        name = self.name()
        return (name, self.name()) if self.take(".") else (database, name)

    def skip(self) -> None:
        """Passes over one word, or all that stands in parentheses."""
        if self.peek() == "(":
            self.group()
        else:
            self._at += 1

    def skip_to(self, *words: str) -> None:
        while self and self.peek() not in words:
            self.skip()

    def until(self, *words: str) -> "Words":
        """Returns what stands before the first of these outside parentheses."""
        start = self._at
        self.skip_to(*words)
        return Words(self._tokens[start : self._at], self._line_here())

    def group(self) -> "Words":
        """Returns what stands in the parentheses that come next."""
        line = self._line_here()
        if not self.take("("):
            raise BadSql(line, "a list in parentheses is missing")
        start = self._at
        depth = 1
        for at in range(start, len(self._tokens)):
            if self._tokens[at].keyword == "(":
                depth += 1
            elif self._tokens[at].keyword == ")":
                depth -= 1
            if depth == 0:
                self._at = at + 1
                return Words(self._tokens[start:at], line)
        raise BadSql(line, "a parenthesis is not closed")

    def items(self, separator: str = ",") -> list["Words"]:
        """Returns the rest, divided at each separator outside parentheses."""
        found = [self.until(separator)]
        while self.take(separator):
            found.append(self.until(separator))
        return found

    def _line_here(self) -> int:
        return self._tokens[min(self._at, len(self._tokens) - 1)].line if self._tokens else self.line


def statements(sql: str, dialect: Dialect, backslash_escapes: bool = True) -> Iterator[Words]:
    """They end at the delimiter, or before CREATE TABLE or ALTER TABLE, since pasted statements have none."""
    tokens: list[Token] = []
    delimiter = _END
    in_versioned_comment = False
    line = 1
    at = 0
    while found := _token_pattern(delimiter, backslash_escapes).match(sql, at):
        kind = found.lastgroup
        text = found[0]
        if not tokens and (command := _DELIMITER.match(sql, at)):
            delimiter = command[1]
            text = command[0]
        elif kind == "end":
            if tokens:
                yield Words(tokens)
            tokens = []
        elif kind == "versioned" and dialect.runs_comment(int(found["number"] or 0), for_mariadb="M" in text):
            in_versioned_comment = True
        elif kind == "versioned" and sql.find("*/", at) >= 0:
            text = sql[at : sql.index("*/", at) + 2]
        elif text == "*/" and in_versioned_comment:
            in_versioned_comment = False
        elif kind in ("unclosed", "versioned"):
            raise BadSql(line, "a quote or comment is not closed")
        elif kind == "quoted":
            tokens.append(Token(text[1:-1].replace(2 * text[0], text[0]), "", line))
        elif kind == "word":
            tokens.append(Token(text, text.upper(), line))
            if delimiter == _END and _begins_another_table(tokens):
                yield Words(tokens[:-2])
                tokens = tokens[-2:]
        line += text.count("\n")
        at += len(text)
    if tokens:
        yield Words(tokens)


def _begins_another_table(tokens: list[Token]) -> bool:
    if len(tokens) < 3 or tokens[-1].keyword != "TABLE":
        return False
    return tokens[-2].keyword in ("CREATE", "ALTER") and tokens[-3].keyword != "SHOW"


@functools.lru_cache(8)
def _token_pattern(delimiter: str, backslash_escapes: bool) -> re.Pattern[str]:
    end = re.escape(delimiter)
    strings = r"""'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.|"")*+" """.strip()
    if not backslash_escapes:
        strings = r"""'(?:[^']|'')*+'|"(?:[^"]|"")*+" """.strip()
    kinds = {
        "end": end,
        "versioned": r"/\*M?!(?P<number>[0-9]{5,6})?",
        "blank": r"\s+|/\*.*?\*/|(?:#|--(?=\s|$))[^\n]*",
        "quoted": rf"`(?:[^`]|``)*+`|{strings}",
        "unclosed": r"""['"`]|/\*""",
        "word": rf"(?:(?!{end})(?:[\w$]|[^\x00-\x7f\s]))++|\*/|.",
    }
    return re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items()), re.DOTALL)
