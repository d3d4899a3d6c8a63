"""A clinic's day, in Chromium, on the real service."""

import httpx
import pytest
from playwright.sync_api import expect

from browsing import PASSWORD, browser_tab
from paci.archive import importing
from running import Running
from support import Clinic, day, export

NAME = '<img src=x onerror="alert(1)"> & <b>Zoë</b>'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def day_at_the_clinic(tmp_path_factory):
    clinic = Clinic(tmp_path_factory.mktemp("browser"))
    clinic.put_series("KC17", "OD", [30, 40, 50])
    clinic.put("stray.txt", export(copy=3))
    clinic.ingest()
    escaped = NAME.replace('"', '""')
    clinic.correct(importing.import_list, f'id,name\nKC17,"{escaped}"'.encode(), None)
    with browser_tab() as tab, Running(clinic) as service:
        addresses = []
        tab.on("request", lambda request: addresses.append(request.url))
        tab.goto(link := service.logged_address("link"))
        tab.get_by_label("Name").fill("Dr Ada")
        tab.get_by_label("New password").fill(PASSWORD)
        tab.get_by_label("The same again").fill(PASSWORD)
        tab.get_by_role("button", name="Create").click()
        expect(tab.get_by_role("heading", name="Worklist")).to_be_visible()
        assert httpx.get(link, trust_env=False).status_code == 404
        yield clinic, tab
        home = service.logged_address("page")
        asked = [address for address in addresses if not address.startswith("data:")]
        assert all(address.startswith(home) for address in asked)
        assert not [x for x in asked + service.log if "KC17" in x or "onerror" in x]
    clinic.close()


def test_sign_in_and_dismiss_a_flag(day_at_the_clinic):
    clinic, tab = day_at_the_clinic
    tab.get_by_role("button", name="Sign out").click()
    tab.get_by_label("Name", exact=True).fill("dr ada")
    tab.get_by_label("Password").fill("not the password")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("alert")).to_contain_text("wrong")
    tab.get_by_label("Password").fill(PASSWORD)
    tab.keyboard.press("Enter")

    tab.get_by_role("link", name="KC17").first.click()
    expect(tab.get_by_role("heading", level=1)).to_have_text(NAME)
    eye = tab.get_by_role("region", name="Right eye")
    expect(eye).to_contain_text("Progressing")
    assert eye.get_by_alt_text("Axial change map").evaluate("x => x.decode().then(() => x.width)")
    eye.get_by_label("Your note").fill("lens warpage")
    tab.keyboard.press("Enter")  # chooses no verdict
    eye.get_by_role("button", name="Dismiss").click()
    expect(eye).to_contain_text("Flag dismissed by a clinician: lens warpage")
    assert clinic.rows(
        "SELECT made_by, action FROM audit WHERE action IN ('confirm', 'dismiss')"
    ) == [("dr ada", "dismiss")]
    tab.get_by_role("button", name="Undo").click()
    expect(eye).to_contain_text("Confirms the change")


def test_assign_a_held_file(day_at_the_clinic):
    clinic, tab = day_at_the_clinic
    tab.get_by_role("link", name="Files").click()
    tab.get_by_role("link", name="stray.txt").click()
    expect(tab.get_by_alt_text("Axial map")).to_be_visible()
    tab.get_by_label("Patient id").fill("kc17")
    tab.get_by_label("Eye").select_option("OS")
    tab.get_by_label("Date of the scan").fill(str(day(0)))
    tab.get_by_role("button", name="Assign").click()
    expect(tab.get_by_role("alert")).to_contain_text("write it exactly")
    tab.get_by_label("Patient id").fill("KC17")
    tab.get_by_role("button", name="Assign").click()
    expect(tab.get_by_text("No file needs attention")).to_be_visible()
    assert clinic.statuses("KC17", "OS") == ["baseline"]


def test_a_dropped_file_appears_with_no_reload(day_at_the_clinic):
    clinic, tab = day_at_the_clinic
    tab.get_by_role("link", name="Worklist").click()
    expect(tab.get_by_role("link", name="KC17").first).to_be_visible()
    clinic.put_series("New1", "OS", [30, 45])
    expect(tab.get_by_role("row", name="New1").first).to_contain_text("Possible progression")


def test_the_service_page_lists_flow_runs(day_at_the_clinic):
    _, tab = day_at_the_clinic
    tab.get_by_role("link", name="Service").click()
    expect(tab.locator("#runs")).to_contain_text("sweep")
    expect(tab.locator("#checks")).to_contain_text("running")
