"""No literal leaves, and statements that differ only in their values become one."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtsanalyze.mysql import fingerprint
from mtsanalyze.mysql.query_tags import kept_of, tags_of
from mtsanalyze.records.redaction import cleaned
from mtsanalyze.records.writers import Write
from tests.mysql import spellings

SECRET = "zq"
SECRET_DIGITS = "77"
# Besides quotes and comment marks: characters whose second byte is a backslash or a backtick in some character set.
PIECES = [
    *"'\"`\\#\n (),;$?\0",
    "/*",
    "*/",
    "/*!",
    "-- ",
    "/*route='zq'*/",
    "/*job:zq*/",
    *"表ソ功乗〜チé",
    SECRET_DIGITS,
]
SHAPES = [
    "UPDATE t SET a = {}, `b` = {} WHERE id IN ({}, {}) AND c LIKE {} /*route='%2Fx'*/",
    "/*job:Mail*/ INSERT INTO `t` (a, b) VALUES ({}, {}), ({}, f({})) ON DUPLICATE KEY UPDATE a={}",
    "DELETE FROM `チ` WHERE a={} OR `チ`={} /*!80000 AND b = {} */ -- it's\nAND c BETWEEN {} AND {}",
    "UPDATE /*+ SET_VAR(a = {}) */ t SET `表` = CASE {} WHEN {} THEN {} END # don't\n LIMIT {}",
]
NUMBERS = ["77", "-77", "7.77", ".77", "77e77", "1E-77", "0x77", "0x77ab77", "x'77'", "b'77'", "_binary 0x77", "1.e+77"]


@st.composite
def statements(draw):
    """As a client would send them, in any character set and with or without NO_BACKSLASH_ESCAPES."""
    codec = draw(st.sampled_from(["utf-8", "shift_jis", "gbk", "big5", "gb18030", "cp1252"]))
    has_escapes = draw(st.booleans())

    def literal():
        if draw(st.integers(0, 3)) == 0:
            return draw(st.sampled_from(NUMBERS))
        pieces = draw(st.lists(st.sampled_from([*PIECES, *[SECRET] * 8]), max_size=6))
        value = "".join(pieces).encode(codec, "ignore").decode(codec)
        quote = draw(st.sampled_from("'\""))
        if has_escapes:
            value = value.replace("\\", "\\\\")
        value = value.replace(quote, draw(st.sampled_from(["\\", quote])) + quote if has_escapes else 2 * quote)
        return draw(st.sampled_from(["", "", "N", "_utf8mb4", "_binary ", "DATE "])) + quote + value + quote

    return draw(st.sampled_from(SHAPES)).format(*(literal() for _ in range(5))).encode(codec, "replace")


def shows_a_literal(text):
    return SECRET in text or re.search(r"7", text)


@settings(max_examples=400)
@given(statements())
def test_no_literal_leaves_wherever_the_text_is_cut(text):
    whole = fingerprint.read(text)
    assert whole.statement.startswith(("UPDATE", "INSERT", "DELETE"))
    assert not shows_a_literal(whole.statement + str(tags_of(whole.comments)))
    for cut in range(0, len(text), 3):
        assert not shows_a_literal(fingerprint.read(text[:cut]).statement)
        long = fingerprint.read(text[:cut], end=text[cut:])
        assert not shows_a_literal(long.statement + str(tags_of(long.comments)))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("UPDATE t1 SET n = n + 1\n  WHERE id = -5;", "UPDATE t1 SET n = n + ? WHERE id = ?"),
        (
            "UPDATE `a 1` SET b='it''s', c=NULL, d=TRUE WHERE e IS NULL",
            "UPDATE `a 1` SET b=?, c=?, d=? WHERE e IS NULL",
        ),
        (
            "DELETE FROM t WHERE a IN (1,2, 'x') OR (a,b) in ((1,2),(3,4))",
            "DELETE FROM t WHERE a IN (...) OR (a,b) in (...)",
        ),
        ("DELETE FROM t WHERE a IN (SELECT 1)", "DELETE FROM t WHERE a IN (SELECT ?)"),
        ("INSERT INTO t VALUES (1, NOW()),(2, _utf8mb4'(')", "INSERT INTO t VALUES (...)"),
        (
            "INSERT t (value) VALUE(1) ON DUPLICATE KEY UPDATE a=VALUES(a)",
            "INSERT t (value) VALUE (...) ON DUPLICATE KEY UPDATE a=VALUES(a)",
        ),
        ("UPDATE t SET a = CASE WHEN id=1 THEN 2 WHEN id=3 THEN 4 END", "UPDATE t SET a = CASE WHEN id=? THEN ? END"),
        ("/* who */ UPDATE t SET a = '/* no */', b = a--1 -- why", "UPDATE t SET a = ?, b = a-?"),
        ("""UPDATE 订单 SET j = '{\\"a\\": 1}', b = x'ff'""", "UPDATE 订单 SET j = ?, b = ?"),
    ],
)
def test_what_stays(text, wanted):
    assert fingerprint.read(text.encode())[:2] == (wanted, False)


def test_text_that_modes_read_differently_is_cut_and_keeps_its_tags():
    read = fingerprint.read(rb"UPDATE t SET a = 1, b = 'O\'Neil', c = 2 /*job:Mail*/ /* more */;")
    assert (read.statement, read.is_cut, tags_of(read.comments)) == (
        "UPDATE t SET a = ?, b =",
        True,
        (("job", "Mail"),),
    )
    assert fingerprint.read(b"UPDATE t SET a = 'cut short /*job:Mail*/").comments == ()
    assert fingerprint.read(b"INSERT INTO t VALUES (1,2),(3,", end=b"").statement == "INSERT INTO t VALUES (...)"


@pytest.mark.parametrize(
    ("comment", "wanted"),
    [
        ("action='it\\'s',route='%2Fusers',traceparent='00-5b-01'", {"route": "/users"}),
        (
            " controller:Admin::Orders,line:a.rb:7:in `block in y',pid:5,user:ann ",
            {"controller": "Admin::Orders", "line": "a.rb:7:in `block in y'"},
        ),
        ("route='/v2/orders/123/ann@example.com/9f1c-aa?page=2'", {"route": "/v2/orders/?/?/?"}),
        ("route='^polls/(?P<id>[0-9]+)/$'", {"route": "^polls/(?P<id>[0-9]+)/$"}),
        ("the route='is' not a tag", {}),
    ],
)
def test_tags(comment, wanted):
    assert dict(tags_of([comment])) == wanted


@pytest.mark.parametrize(
    "pair",
    [
        r"action='App\Http\OrdersController@store'",
        "application='My Shop'",
        "controller='api/v2/line_items'",
        "endpoint='GET /api/:version/projects/:id/jobs'",
        "endpoint='Projects::IssuesController#show'",
        "file='/srv/app/db/20240101_add_index.py'",
        "framework='django:4.2.1'",
        "function='<lambda>'",
        "job='Aws::S3UploadJob'",
        "job='shop.tasks.send_mail'",
        "route='/users/{id}/posts/{post}'",
        "route='/api/checkout/confirm'",
        "route='polls/<int:question_id>/vote/'",
        "route='oauth2-login'",
        "service='billing-worker'",
        "task='db:migrate'",
    ],
)
def test_the_name_of_code_is_kept_whole(pair):
    name, _, value = pair.partition("=")
    assert tags_of([pair]) == ((name, value.strip("'")),)


@pytest.mark.parametrize("name", ["app", "controller", "file", "framework", "job", "line", "route", "task"])
def test_a_value_is_kept_under_no_name(name):
    values = ["alice@example.com", "kQzXwPaB", "9f1caa07", "af3e9b", "import-4711", "123456789", "x=alice", "/s?alice"]
    values += ["/users/alice.smith/profile", "/reset/alicetoken", "/alice@example.com", "/users/alice/{id}4711"]
    for value in values:
        kept = tags_of([f"{name}='{value}'"]) + tags_of([f"{name}:{value}"])
        allowed = {"/s", "/users/?/?", "/reset/?", "/?"} if name == "route" else set()
        assert {shown for _, shown in kept} <= allowed
        assert kept_of(kept[:1]) == kept[:1]


@pytest.mark.parametrize("other", [",user-id:ann", ",user.id:ann", ",user_id=ann", ";user:ann", " user:ann", ", u:ann"])
def test_a_dropped_tag_does_not_stick_to_a_kept_one(other):
    assert tags_of([f"controller:users{other}"]) == (("controller", "users"),)


def test_what_format_2_saved_is_cleaned():
    saved = Write("update", (), "UPDATE t [h?literal?", (("app", "shop,user_id=ann"), ("route", "/reset/token")))
    assert cleaned(saved) == Write("update", (), "UPDATE t ...", (("route", "/reset/?"),))


@pytest.mark.parametrize("shape", spellings.SHAPES)
def test_a_statement_that_is_cut_begins_its_own_digest(shape):
    whole = fingerprint.digest(fingerprint.read(spellings.spelt(shape, 1, 0).encode()).statement)
    for seed in range(4):
        text = spellings.spelt(shape, 400, seed).encode()
        read = fingerprint.read(text[:2048], end=text[-1024:])
        assert fingerprint.begins(fingerprint.digest(read.statement + fingerprint.CUT), whole)


@pytest.mark.parametrize(
    ("comment", "wanted"),
    [
        (" SiteStatsUpdate::doUpdate ", "SiteStatsUpdate::doUpdate"),
        (r" MediaWiki\Storage\PageUpdater::doModify Alice Smith ", r"MediaWiki\Storage\PageUpdater::doModify"),
        (" Job::__construct 192.0.2.7 ", "Job::__construct"),
        ("Orders::Checkout#call", "Orders::Checkout#call"),
        ("com.shop.OrderDao.save", "com.shop.OrderDao.save"),
        *((value, None) for value in ("Alice", "alice.smith", "User::id4711", "Token::kQzXwPaB", "Mail::a@b.org")),
    ],
)
def test_a_callers_label_is_kept_only_if_it_names_code(comment, wanted):
    assert dict(tags_of([comment])).get("caller") == wanted
