"""Nobody sees a patient without signing in, and a viewer changes nothing."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from browsing import PASSWORD, Client, page_of, signed_in, words
from paci.archive import accounts, rows, tables
from paci.errors import InvalidInput, ServiceError
from paci.web import Page, throttle
from paci.web.acting import ACTIONS
from paci.web.app import ROUTERS
from support import export

OPEN = {"/sign-in", "/setup/wrong", "/demo/wrong", "/health"}


@pytest.fixture
def served(new_clinic):
    clinic = new_clinic()
    clinic.put_series("Secret7", "OD", [30, 45])
    clinic.put("Secret7.txt", export(copy=3))
    clinic.ingest()
    with page_of(clinic) as page:
        yield clinic, page


def every_route(clinic, viewer):
    values = {
        "handle": viewer.patient_address("Secret7").removeprefix("/patients/"),
        "file_id": clinic.column("SELECT file_id FROM file_status WHERE state = 'held'")[0],
        "token": "wrong",
        "eye": "OD",
        "kind": "html",
        "audit_id": 1,
    }
    return {
        (method, route.path_format.format(**values, action=action))
        for router in ROUTERS
        for route in router.routes
        for method in route.methods
        for action in ACTIONS
    }


def test_every_route_signed_out_and_as_a_viewer(served):
    clinic, page = served
    viewer, stranger, before = signed_in(clinic, page, "viewer"), Client(page), clinic.views()
    routes = every_route(clinic, viewer)
    assert len(routes) > 30
    for method, address in routes:
        answer = stranger.request(method, address)
        assert "Secret7" not in answer.text
        if address not in OPEN:
            assert answer.status_code == 303, address
            assert answer.headers["location"].startswith("/sign-in")
    for method, address in routes:
        if address.startswith("/do/"):
            assert "viewer cannot" in viewer.submit(address).text, address
        elif method == "GET" and address not in OPEN:
            answer = viewer.get(address)
            assert (answer.status_code, answer.headers["cache-control"]) == (200, "no-store"), (
                address
            )
            assert 'action="/do/' not in answer.text
    assert clinic.views() == before
    assert stranger.get("/docs").status_code == stranger.get("/openapi.json").status_code == 404


def test_forms_need_their_token_and_their_own_site(served):
    clinic, page = served
    client = signed_in(clinic, page, "clinician")
    fields = {"patient_id": "Secret7", "name": "Changed"}
    assert client.post("/do/enter", data=fields).status_code == 403
    assert client.post("/do/enter", data=fields | {"csrf": "é"}).status_code == 403
    for header in (
        {"origin": "http://other.test"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
    ):
        assert Client(page, headers=header).sign_in("clinician").status_code == 403
    assert client.get("/", headers={"host": "other.test"}).status_code == 400
    assert client.post("/sign-in", content=b"a" * 20_000, headers={"cookie": ""}).status_code == 413
    assert clinic.column("SELECT name FROM patient_list") == [None]
    for elsewhere in ("//other.test", "https://other.test", "/\\other.test"):
        assert client.get("/sign-in", params={"then": elsewhere}).headers["location"] == "/"


def test_guessing_is_slowed_even_for_the_right_password(served):
    clinic, page = served
    signed_in(clinic, page, "viewer")
    client = Client(page)
    assert [client.sign_in("Viewer", "guess").status_code for _ in range(5)] == [403] * 5
    assert client.sign_in("viewer").status_code == 429
    assert words(client.sign_in("nobody")) == words(Client(page).sign_in("nobody else"))
    assert clinic.column("SELECT password_hash FROM accounts")[0].startswith("$argon2id$")


def test_each_wait_doubles(monkeypatch):
    now, slow = [0.0], throttle.Throttle(free=1)
    monkeypatch.setattr(throttle, "monotonic", lambda: now[0])
    waits = []
    for _ in range(10):
        assert slow.wait_seconds("key") == 0
        waits.append(slow.wait_seconds("key"))
        now[0] += waits[-1]
    assert waits == [2, 4, 8, 16, 32, 64, 128, 256, 300, 300]


def test_sessions_end(served):
    clinic, page = served
    client = signed_in(clinic, page, "clinician")

    def age(column, **span):
        with clinic.archive.write() as connection:
            connection.execute(
                tables.sessions.update().values({column: rows.now() - timedelta(**span)})
            )

    age("used_at", minutes=29)
    (used,) = clinic.column("SELECT used_at FROM sessions")
    assert client.get("/changes", headers={"x-paci": "refresh"}).is_success
    assert clinic.column("SELECT used_at FROM sessions") == [used]  # an open tab is no use
    assert client.get("/").is_success
    assert clinic.column("SELECT used_at FROM sessions") > [used]
    for end in (
        lambda: age("used_at", minutes=31),
        lambda: age("began_at", hours=13),
        lambda: client.submit("/sign-out"),
        lambda: accounts.set_password(clinic.archive, "x", "clinician", PASSWORD),
        lambda: accounts.set_role(clinic.archive, "x", "clinician", "viewer"),
        lambda: accounts.remove(clinic.archive, "x", "clinician"),
    ):
        assert client.sign_in("clinician").status_code == 303
        end()
        assert client.get("/").status_code == 303


def test_the_setup_link_dies_with_any_first_account(served):
    clinic, page = served
    link, client = page.setup_link(), Client(page)
    form = {"name": "first", "password": "short", "again": "short"}
    assert "12 to 1024 characters" in client.post(link, data=form).text
    clinic.run("user", "add", "Ada", "--role", "clinician", input=f"{PASSWORD}\n")
    assert (
        client.post(link, data=form | dict.fromkeys(["password", "again"], PASSWORD)).status_code
        == 404
    )
    assert page.setup_link() is None
    assert clinic.json("user", "list") == [{"name": "ada", "role": "clinician"}]
    assert client.sign_in("ADA").status_code == 303


def test_beyond_loopback_needs_tls_or_a_proxy(new_clinic):
    clinic = new_clinic()
    with pytest.raises(InvalidInput, match="needs TLS"):
        clinic.configure("[page]\nhost = '0.0.0.0'")
    clinic.configure("[page]\nproxy = '127.0.0.1'\nurl = 'https://paci.test'")
    accounts.add(clinic.archive, "x", "ada", "viewer", PASSWORD)
    forwarded = {"host": "paci.test", "x-forwarded-for": "192.0.2.7"}
    with page_of(clinic) as page:
        assert "needs TLS" in Client(page, headers=forwarded).sign_in("ada").text
        answer = Client(page, headers=forwarded | {"x-forwarded-proto": "https"}).sign_in("ada")
        assert {"Secure", "HttpOnly"} <= set(answer.headers["set-cookie"].split("; "))


def test_tls(new_clinic):
    clinic, key, now = new_clinic(), ed25519.Ed25519PrivateKey.generate(), datetime.now(UTC)
    clinic.configure("[page]\ncertificate = 'paci.pem'\nurl = 'https://paci.test'")
    with pytest.raises(ServiceError, match="certificate and key cannot be used"):
        Page(clinic.archive, 0)
    name = x509.Name.from_rfc4514_string("CN=paci.test")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, None)
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (clinic.home / "paci.pem").write_bytes(secret + certificate.public_bytes(pem))
    trust = ssl.create_default_context(cadata=certificate.public_bytes(pem).decode())
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    with page_of(clinic) as page:
        client = Client(page, base_url=f"https://127.0.0.1:{page.port}", verify=trust)
        assert client.get("/health").text == "ok\n"
