"""The HTML page, printed by the browser that nbconvert's webpdf uses.

Not by that exporter itself: its page loads scripts from a CDN and runs those of the notebook, and
it can't use a Chromium that the system has.
"""

from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

from ..errors import AgentError
from ..settings import load_settings
from ..web.chromium import programs

_MEND = (
    'Run `pip install "nbconvert[webpdf]"` and `playwright install chromium`, or export to .html '
    "and print that."
)


def check_printer() -> None:
    if not find_spec("playwright"):
        raise AgentError(f"A PDF needs Playwright, which isn't installed. {_MEND}")


def to_pdf(html: str) -> bytes:
    # Playwright refuses a thread whose event loop is running, as a kernel's is.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(_print, html, programs(load_settings().chromium)).result()


def _print(html: str, candidates: list[str | None]) -> bytes:
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright:
        for program in candidates:
            try:
                browser = playwright.chromium.launch(executable_path=program)
                break
            except Error:
                continue
        else:
            raise AgentError(f"A PDF needs Chromium, and none would start. {_MEND}")
        try:
            page = browser.new_page(offline=True, viewport={"width": 720, "height": 1000})
            page.set_content(html)
            page.wait_for_selector("body.drawn", state="attached")
            margin = "15mm"
            return page.pdf(
                format="A4",
                print_background=True,
                margin={"top": margin, "right": margin, "bottom": margin, "left": margin},
            )
        except Error as error:
            raise AgentError(f"Chromium couldn't print the page: {error.message}") from None
        finally:
            browser.close()
