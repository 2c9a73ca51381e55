import pytest
from playwright.sync_api import sync_playwright

import mtsanalyze
from benchmarks import tools
from mtsanalyze import Measurement, Replica


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tools.system_program("chromium", "chromium"), args=quiet)


@pytest.fixture(scope="module")
def pages(corpus, saved, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    mtsanalyze.analyze(
        corpus / "formats/8.4-rows-query", html=folder / "hostile.html", replica=Replica(measured=[Measurement(1, 3)])
    )
    mtsanalyze.analyze(corpus / "formats/8.0-circular", html=folder / "fleet.html")
    mtsanalyze.report(saved / "after", html=folder / "report.html")
    mtsanalyze.compare(saved / "before", saved / "after", html=folder / "comparison.html")
    return folder


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
@pytest.mark.parametrize("name", ["report", "hostile", "fleet", "comparison"])
def test_pages_are_quiet_offline_and_fit(browser, pages, name, width, scheme):
    page, heard, url = (
        browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme),
        [],
        (pages / f"{name}.html").as_uri(),
    )
    for event in "console", "pageerror", "dialog", "request":
        page.on(event, lambda happened: heard.append(getattr(happened, "url", happened)))
    page.goto(url)
    assert heard == [url]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".chart:visible").count() == page.locator(".chart").count() / 2 > 0
    assert (page.evaluate("getComputedStyle(document.body).color") == "rgb(26, 33, 43)") == (scheme == "light")


def test_hostile_names_are_text(browser, pages, corpus):
    page = browser.new_page()
    page.goto((pages / "hostile.html").as_uri())
    names = {
        name
        for tables in mtsanalyze.transactions(corpus / "formats/8.4-rows-query").to_arrow()["tables"].to_pylist()
        for name in tables
    }
    marked_up = {name for name in names if "<" in name and "\n" not in name}
    assert marked_up
    assert marked_up <= set(page.locator("td").all_text_contents())
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)


def test_the_answer_is_on_the_first_screen_and_tables_sort(browser, pages):
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto((pages / "report.html").as_uri())
    for text in "Run 9 workers", "START REPLICA SQL_THREAD", "A hot row in shop.invoice_numbers":
        assert page.get_by_text(text).first.bounding_box()["y"] < 700
    table = page.locator("section", has_text="Busiest and most serializing").locator("table")
    table.get_by_role("button", name="Transactions").click()
    counts = [int(text.replace(",", "")) for text in table.locator("td:nth-child(2)").all_text_contents()]
    assert counts == sorted(counts, reverse=True)
