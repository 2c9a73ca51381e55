"""The README's picture: the top of the example report."""

from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import tools

HERE = Path(__file__).resolve().parent

if __name__ == "__main__":
    with sync_playwright() as playwright:
        program = tools.system_program("chromium", "chromium")
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1080, "height": 1265})
        page.goto((HERE / "report.html").as_uri())
        page.screenshot(path=HERE / "report.png")
