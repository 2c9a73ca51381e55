from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

import mtsanalyze
from benchmarks import tools
from mtsanalyze import Measurement, Replica
from mtsanalyze.records.writers import Writer

LONG = "販売管理." + "x" * 64


# The pairs of labels in one chart whose boxes overlap by more than their padding.
OVERPRINTED = """[...document.querySelectorAll(".chart svg")].flatMap((chart) => {
  const labels = [...chart.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
  const overlap = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
  return labels.flatMap(([one, a], at) =>
    labels.slice(0, at).filter(([, b]) => overlap(a, b)).map(([two]) => [one, two]));
})"""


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
    mtsanalyze.lag(corpus / "lag/table-scan/replica", max_lag=1, html=folder / "lag.html")
    summary = mtsanalyze.load(saved / "after").summary
    stream = summary.streams[0]
    writer = Writer(1, LONG, "update", statement=f"UPDATE {LONG} SET " + "n=?," * 200, tags={"route": "/" + "r" * 99})
    cause = replace(stream.causes[0], table=LONG, tables=[LONG], writers=[writer])
    tables = [replace(stream.tables[0], table=LONG)]
    stream = replace(stream, name=LONG, causes=[cause], tables=tables, histogram={0: 99, 1: 1})
    mtsanalyze.report(replace(summary, streams=[stream]), html=folder / "long.html")
    return folder


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
@pytest.mark.parametrize("name", ["report", "hostile", "fleet", "comparison", "long", "lag"])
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
    assert page.evaluate(OVERPRINTED) == []
    page.close()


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
    for text in (
        "The risk depends",
        "workers: they should",
        "Are we at risk?",
        "Deal with a hot row",
        "--replica-log",
        "SET PERSIST replica_parallel_workers",
    ):
        assert page.get_by_text(text).first.bounding_box()["y"] < 700
    table = page.locator("section", has_text="Busiest and most serializing").locator("table")
    table.get_by_role("button", name="Transactions").click()
    counts = [int(text.replace(",", "")) for text in table.locator("td:nth-child(2)").all_text_contents()]
    assert counts == sorted(counts, reverse=True)


def test_buttons_copy_a_card_and_the_steps(browser, pages, saved):
    page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
    page.goto((pages / "report.html").as_uri())

    def copied(button):
        button.click()
        page.get_by_role("button", name="Copied").first.wait_for()
        return page.evaluate("navigator.clipboard.readText()")

    card = copied(page.get_by_role("button", name="Copy as Markdown").first)
    assert card.startswith("## Replication: A hot row in shop.invoice\\_numbers (c5d76)\n\n")
    page.reload()
    steps = mtsanalyze.load(saved / "after").summary.streams[0].steps
    assert copied(page.locator("#stream-1-setup button")) == "".join(f"{step.sql};\n" for step in steps if step.sql)

    page.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    page.get_by_role("button", name="Copy as Markdown").first.click()
    assert page.evaluate("getSelection().toString()").strip() == card.strip()


def test_print_is_light_has_every_step_and_fits_the_paper(browser, pages):
    page = browser.new_page(viewport={"width": 718, "height": 1000}, color_scheme="dark")  # A4, less its margins
    page.goto((pages / "long.html").as_uri())
    page.evaluate("document.querySelector('details.how').open = false")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".card .steps:visible").count() == page.locator(".card .steps").count() > 0
    assert page.locator("button.copy:visible").count() == 0
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(26, 33, 43)"
    assert page.evaluate("document.documentElement.scrollWidth") <= 718
