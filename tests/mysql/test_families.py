import uuid

import pytest

from mtsanalyze.mysql.families import families

TENANTS = ("acme", "globex", "initech", "hooli", "umbrella")


@pytest.mark.parametrize(
    ("tables", "family"),
    [
        ([f"tenant_{n}.orders" for n in (1, 20, 300)], "tenant_*.orders"),
        ([f"blogs.wp_{n}_options" for n in (2, 3, 44)], "blogs.wp_*_options"),
        ([f"shop{n}.s3_files" for n in range(3)], "shop*.s3_files"),
        ([f"db_{n // 4}.events_{n:04}" for n in range(16)], "db_*.events_*"),
        ([f"t_{uuid.UUID(int=7**45 * n % 2**128)}.orders" for n in (1, 2, 3)], "t_*.orders"),
        (["t_9f86d081.orders", "t_a665a459.orders", "t_03ac6742.orders"], "t_*.orders"),
        ([f"{name}.orders" for name in TENANTS], "*.orders"),
        ([f"app_{name}.orders" for name in TENANTS], "app_*.orders"),
        (["tenant_*.orders", "tenant_7.orders"], "tenant_*.orders"),
        (["app_*.orders", "app_acme.orders"], "app_*.orders"),
        (["*.orders", "acme.orders"], "*.orders"),
    ],
)
def test_tables_of_one_shape_have_one_name(tables, family):
    assert families([*tables, "crm.notes"]) == dict.fromkeys(tables, family) | {"crm.notes": "crm.notes"}


@pytest.mark.parametrize(
    "tables",
    [
        ["crm.address1", "crm.address2"],
        ["shop.users", "blog.users", "wiki.users"],
        ["shop.order_items", "shop.cart_items", "shop.menu_items"],
        ["tenant_1.orders", "tenant_2.carts", "tenant_3.users"],
        ["a", "b", "c", "d", "e", ""],
    ],
)
def test_other_tables_keep_their_own(tables):
    assert families(tables) == {table: table for table in tables}
