"""The page on a real socket, a client that fills in its forms, and a browser."""

import html
import re
import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
from playwright.sync_api import sync_playwright

from paci.archive import accounts
from paci.web import Page
from support import unavailable

PASSWORD = "correct horse battery"
_NO_CALLING_OUT = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
]


@contextmanager
def page_of(clinic):
    """With no service behind it."""
    with Page(clinic.archive, 0) as page:
        page.start(SimpleNamespace(is_well=True, recent_runs=list))
        yield page


class Client(httpx.Client):
    def __init__(self, page, **options):
        options = {"base_url": f"http://127.0.0.1:{page.port}", **options}
        super().__init__(trust_env=False, timeout=30, **options)

    def sign_in(self, name, password=PASSWORD):
        return self.post("/sign-in", data={"name": name, "password": password})

    def submit(self, address, files=None, **fields):
        token = re.search(r'name="csrf" value="(\w+)"', self.get("/account").text)[1]
        return self.post(address, data={"csrf": token, **fields}, files=files)

    def search(self, words):
        return self.get(self.submit("/search", words=words).headers["location"])

    def patient_address(self, patient_id):
        return re.search(r'href="(/patients/[\w-]+)', self.search(patient_id).text)[1]


def signed_in(clinic, page, role):
    accounts.add(clinic.archive, "tester", role, role, PASSWORD)
    client = Client(page)
    assert client.sign_in(role).status_code == 303
    return client


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


@contextmanager
def browser_tab():
    """It fails on any error in the console, such as a refusal by the page's own policy."""
    if not (chromium := shutil.which("chromium")):
        unavailable("Chromium is not installed, so the browser tests did not run")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_NO_CALLING_OUT)
        tab, errors = browser.new_page(viewport={"width": 1280, "height": 800}), []
        tab.on("pageerror", errors.append)
        tab.on("console", lambda x: "Failed to load" in x.text or errors.append(x.text))
        yield tab
        browser.close()
        assert [error for error in errors if "[DOM]" not in str(error)] == []
