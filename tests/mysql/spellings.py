"""Statements, each written in many ways that a server takes for the same."""

import random
import re

# A part in braces is repeated, and joined by what follows its bar. N is a number, and S is a string.
SHAPES = [
    "UPDATE t SET n = n + N WHERE id = N",
    "UPDATE t SET n = n - N WHERE id = N",
    "UPDATE t SET n = N WHERE id = N",
    "UPDATE t SET m = N WHERE id = N",
    "UPDATE t SET n = N WHERE id >= N",
    "UPDATE t SET n = N , note = S WHERE id = N AND note IS NOT NULL",
    "UPDATE t SET n = N , note = S WHERE id = N AND note IS NULL",
    "UPDATE t SET n = N WHERE id IN ( { N | , } )",
    "UPDATE t SET n = N WHERE id NOT IN ( { N | , } )",
    "UPDATE t SET n = N WHERE note IN ( { UNHEX ( S ) | , } ) AND m < N",
    "UPDATE t SET n = N WHERE ( id , m ) IN ( { ( N , S ) | , } )",
    "UPDATE t SET n = N WHERE id IN ( SELECT id FROM u WHERE m IN ( { N | , } ) )",
    "UPDATE t SET note = S WHERE { id = N | OR }",
    "UPDATE t SET note = S WHERE { ( id = N AND note = S ) | OR }",
    "UPDATE t SET note = S WHERE m > N AND ( { note LIKE S | OR } ) LIMIT 10",
    "UPDATE t SET n = CASE id { WHEN N THEN S | } END WHERE id IN ( { N | , } )",
    "UPDATE t SET n = CASE { WHEN ( t . id = N ) THEN N | } ELSE NULL END WHERE m <> N",
    "UPDATE t SET n = FIELD ( id , { N | , } ) WHERE m BETWEEN N AND N",
    "DELETE FROM t WHERE { id <> N | AND }",
    "DELETE FROM t WHERE { ( id BETWEEN N AND N ) | OR }",
    "DELETE FROM t WHERE { id = N AND m = N | OR }",
    "INSERT INTO t ( id , note ) VALUES { ( N , S ) | , }",
    "INSERT INTO t ( id , n ) VALUES { ( N , N ) | , }",
    "INSERT INTO t ( id , n ) VALUES { ( N , ABS ( N ) ) | , } ON DUPLICATE KEY UPDATE n = VALUES ( n )",
    "REPLACE INTO t ( id , n ) VALUES { ( N , N ) | , }",
    "INSERT INTO t ( id , n ) { SELECT N , N | UNION ALL }",
]
_VALUES = {"N": ["1", "20", "4.5", "0x1F", "1e3"], "S": ["'a'", "''", "'it''s'", "'a, b) OR ('", '"b"']}
_GAPS = [" ", " ", "  ", "\n", "\t", "\r\n  ", " /* why */ "]


def spelt(shape, length, seed):
    """Its lists have so many items. The seed chooses its values, spaces, comments, backticks and keywords' case."""
    draw = random.Random(seed)
    words = re.sub(r"\{(.*?)\|(.*?)\}", lambda part: part[2].join([part[1]] * length), shape).split()
    case = draw.choice([str.upper, str.lower, str.title])
    quote = draw.choice(["", "`"])
    text = ""
    for before, word in zip(["", *words], words, strict=False):
        needs_gap = before.isalnum() and word.isalnum()
        if "." not in (before, word) and (needs_gap or draw.random() < 0.5):
            text += draw.choice(_GAPS)
        if word in _VALUES:
            text += draw.choice(_VALUES[word])
        else:
            text += quote + word + quote if word.islower() else case(word)
    return text
