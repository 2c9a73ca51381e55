import pytest

from mtsanalyze.mysql import fingerprint
from mtsanalyze.mysql.dba_tools import tool_of

COPY = (
    "INSERT LOW_PRIORITY IGNORE INTO `shop`.`__orders_new` (`id`) SELECT `id` FROM `shop`.`orders` FORCE INDEX"
    "(`PRIMARY`) WHERE ((`id` >= '1')) AND ((`id` <= '9')) LOCK IN SHARE MODE /*pt-online-schema-change 7 copy nibble*/"
)
CHECKSUM = (
    "REPLACE INTO `dba`.`sums` (db, tbl, chunk, chunk_index, lower_boundary, upper_boundary, this_cnt, this_crc) "
    "SELECT 'shop', 'orders', '1', NULL, NULL, NULL, COUNT(*), '0' FROM `shop`.`orders` /*checksum table*/"
)
PURGE = "DELETE FROM `shop`.`orders` WHERE (((`id` >= '1'))) AND (((`id` <= '100'))) AND (id<=4000) LIMIT 100"


@pytest.mark.parametrize(
    ("table", "statement", "others", "expected"),
    [
        ("shop.__orders_new", COPY, [], ("pt-online-schema-change", "shop.orders", True)),
        ("shop._orders_new", "", [], ("pt-online-schema-change", "shop.orders", False)),
        ("shop._orders_new", "", ["shop._orders_chkpnt"], ("Spirit", "shop.orders", True)),
        ("shop._orders_gho", "", [], ("gh-ost", "shop.orders", True)),
        ("dba.sums", CHECKSUM, [], ("pt-table-checksum", "shop.orders", True)),
        ("percona.checksums", "", [], ("pt-table-checksum", "percona.checksums", True)),
        ("shop.orders", PURGE, [], ("pt-archiver", "shop.orders", True)),
        ("shop.orders", "DELETE FROM `shop`.`orders` WHERE (`id` >= 1 AND `id` <= 100)", [], None),
        ("shop.checksums", "", [], None),
        ("shop.orders_new", "", [], None),
    ],
)
def test_a_tool_is_known_by_its_tables_and_statements(table, statement, others, expected):
    use = tool_of(table, fingerprint.read(statement.encode()).statement, others)
    assert (use and (use.tool.name, use.table, use.certain)) == expected
