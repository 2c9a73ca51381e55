"""Customers of a django-oscar shop, who log in, browse, fill baskets and order: shop.py PORT prepare|run

Each request is one transaction, as under ATOMIC_REQUESTS, which Oscar recommends. No page is rendered.
"""

import contextlib
import multiprocessing
import random
import sys
import warnings
from decimal import Decimal
from typing import Any

import django
import oscar
import pymysql
from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection, transaction
from django.http import HttpRequest
from oscar import defaults

CLIENTS = 8
VISITS = 60  # of each client
CUSTOMERS = 400
PRODUCTS = 200


def configure(port: str) -> None:
    pymysql.install_as_MySQLdb()
    database = {"ENGINE": "django.db.backends.mysql", "NAME": "shop", "USER": "root", "HOST": "127.0.0.1", "PORT": port}
    settings.configure(
        **{name: value for name, value in vars(defaults).items() if name.isupper()},
        SECRET_KEY="benchmark",
        SITE_ID=1,
        INSTALLED_APPS=[*oscar.INSTALLED_APPS, "sorl.thumbnail"],
        DATABASES={"default": database},
        HAYSTACK_CONNECTIONS={"default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}},
    )
    warnings.filterwarnings("ignore", module="haystack")  # there is no search index to update
    django.setup()


def prepare() -> None:
    from django.contrib.auth.models import User
    from oscar.test.factories import create_product

    settings.MIGRATION_MODULES = {app.label: None for app in django.apps.apps.get_app_configs()}  # which take minutes
    call_command("migrate", run_syncdb=True, verbosity=0)
    User.objects.bulk_create(User(username=f"customer{number}") for number in range(CUSTOMERS))
    for number in range(PRODUCTS):
        create_product(title=f"Product {number}", price=Decimal(5 + number % 40), num_in_stock=10**6)


def visit(luck: random.Random, customer: Any, products: list[Any]) -> None:
    from django.contrib.auth import login
    from django.contrib.sessions.backends.db import SessionStore
    from oscar.apps.basket.models import Basket
    from oscar.apps.basket.signals import basket_addition
    from oscar.apps.catalogue.signals import product_viewed
    from oscar.apps.customer.receivers import receive_product_view
    from oscar.apps.partner.strategy import Default
    from oscar.test.factories import create_order

    product_viewed.disconnect(receive_product_view)  # it only sets a cookie
    request = HttpRequest()
    request.session = SessionStore()
    with transaction.atomic():
        login(request, customer)
    request.session.save()
    viewed = [products[int(len(products) * luck.random() ** 2)] for _ in range(luck.randint(1, 5))]
    for product in viewed:
        with transaction.atomic():
            product_viewed.send(sender=None, product=product, user=customer, request=request)
    if luck.random() < 0.5:
        basket = Basket.objects.create(owner=customer)
        basket.strategy = Default()
        for product in viewed[:2]:
            with transaction.atomic():
                basket.add_product(product)
                basket_addition.send(sender=None, product=product, user=customer, request=request)
        if luck.random() < 0.6:
            with transaction.atomic():
                create_order(basket=basket, user=customer)


def client(number: int) -> None:
    from django.contrib.auth.models import User
    from oscar.apps.catalogue.models import Product

    luck = random.Random(number)
    customers, products = list(User.objects.all())[number::CLIENTS], list(Product.objects.all())
    for _ in range(VISITS):
        with contextlib.suppress(OperationalError):  # a customer who meets a deadlock leaves
            visit(luck, luck.choice(customers), products)


if __name__ == "__main__":
    configure(sys.argv[1])
    if sys.argv[2] == "prepare":
        prepare()
    else:
        connection.close()
        with multiprocessing.get_context("fork").Pool(CLIENTS) as pool:
            pool.map(client, range(CLIENTS))
