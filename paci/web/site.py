"""What every route works with: the site, who is asking, and the ways to answer."""

import secrets
import threading
from typing import Annotated, Any, Protocol

from fastapi import Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, Response
from jinja2 import PackageLoader
from starlette.datastructures import FormData

from paci.archive import accounts, health, queries
from paci.archive.database import Archive
from paci.archive.packing import sha256
from paci.archive.vocabulary import DIAGNOSES
from paci.formats import MAX_FILE_BYTES
from paci.progression.history import FLAGS, HEALING_DAYS, LENSES
from paci.reports.html import environment
from paci.web.sealing import Sealer
from paci.web.throttle import Throttle

# The page's script sends this header with what it asks for itself: "form" or "refresh".
SCRIPT_HEADER = "x-paci"
_MOST_BYTES = {None: 16_000, "viewer": 16_000, "clinician": MAX_FILE_BYTES}  # of a form, by role


class Watched(Protocol):
    """The service, as far as the page knows it."""

    @property
    def is_well(self) -> bool: ...

    def recent_runs(self) -> list[health.Run] | None: ...


class Site:
    def __init__(self, archive: Archive, service: Watched, port: int) -> None:
        self.archive, self.service, self.sealer = archive, service, Sealer(archive)
        self.cookie = f"paci-{port}"  # cookies ignore ports, and a demo may run beside a clinic
        self.guesses_by_name, self.guesses_by_address = Throttle(free=5), Throttle(free=20)
        self.setup_token: str | None = None
        self.demo_token: str | None = None
        self.setting_up = threading.Lock()
        self.templates = environment(PackageLoader("paci.web"))
        self.templates.filters["local_time"] = health.local_time
        self.templates.globals.update(
            patient_address=self.patient_address,
            FLAGS=FLAGS,
            TREATMENTS=HEALING_DAYS,
            LENSES=LENSES,
            DIAGNOSES=DIAGNOSES,
        )

    def patient_address(self, patient_id: str) -> str:
        return f"/patients/{self.sealer.seal('patient', patient_id)}"


class Caller:
    """One request, and whoever made it."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.site: Site = request.app.state.site
        self.archive = self.site.archive
        self.token = request.cookies.get(self.site.cookie, "")
        self.account: accounts.Account | None = None
        self.form = FormData()
        self.mark = ""  # of the archive's last change before this request

    @property
    def name(self) -> str:
        assert self.account
        return self.account.name

    @property
    def csrf_token(self) -> str:
        return sha256(f"form {self.token}".encode())

    @property
    def is_script(self) -> bool:
        return SCRIPT_HEADER in self.request.headers

    def __getitem__(self, field: str) -> str:
        """A field of the form, or "" if it has none."""
        value = self.form.get(field, "")
        if not isinstance(value, str) or "\0" in value:
            raise HTTPException(400, f"The field {field} must be text.")
        return value

    def page(self, template: str, status: int = 200, **content: Any) -> Response:
        said = self.request.cookies.get(f"{self.site.cookie}-said", "")
        undo, _, message = (self.site.sealer.unseal(self.token, said) or "").partition(" ")
        frame: dict[str, Any] = {
            "account": self.account,
            "may_act": self.account and self.account.role == "clinician",
            "csrf_token": self.csrf_token,
            "here": self.request.url.path,
            "message": message,
            "undo": undo,
            "mark": self.mark,
        }
        if self.account:
            with self.archive.read() as connection:
                frame["unsettled"] = queries.unsettled_count(connection)
        text = self.site.templates.get_template(template).render(frame | content)
        response = HTMLResponse(text, status)
        if said:
            response.delete_cookie(f"{self.site.cookie}-said")
        return response

    def go_to(self, address: str, message: str = "", undo: int | None = None) -> Response:
        """The next page shows the message once."""
        response = Response(None, 204 if self.is_script else 303, {"location": address})
        if message:
            said = self.site.sealer.seal(self.token, f"{undo or ''} {message[:600]}")
            self._set_cookie(response, f"{self.site.cookie}-said", said)
        return response

    def sign_in(self, name: str, address: str = "/", message: str = "") -> Response:
        self.token = accounts.begin_session(self.archive, name)
        response = self.go_to(address, message)
        self._set_cookie(response, self.site.cookie, self.token)
        return response

    def _set_cookie(self, response: Response, name: str, value: str) -> None:
        secure = self.request.url.scheme == "https"
        response.set_cookie(name, value, httponly=True, samesite="lax", secure=secure)


def is_token(given: str, expected: str | None) -> bool:
    return expected is not None and secrets.compare_digest(given.encode(), expected.encode())


def _identified(request: Request) -> Caller:
    caller = request.state.caller = Caller(request)
    is_use = request.headers.get(SCRIPT_HEADER) != "refresh"
    if caller.token:
        caller.account = accounts.session_account(caller.archive, caller.token, is_use=is_use)
    if caller.account:
        with caller.archive.read() as connection:
            caller.mark = queries.change_mark(connection)
    return caller


async def _anyone(caller: Annotated[Caller, Depends(_identified)]) -> Caller:
    request = caller.request
    if request.method == "POST":
        most = _MOST_BYTES[caller.account.role if caller.account else None]
        if "transfer-encoding" in request.headers:
            raise HTTPException(411, "A form must state its length.")
        if int(request.headers.get("content-length", 0)) > most:
            raise HTTPException(413, f"The form is over the limit of {most:,} bytes.")
        caller.form = await request.form(max_files=1, max_fields=20)
    return caller


async def _signed_in(caller: Annotated[Caller, Depends(_identified)]) -> Caller:
    if not caller.account:
        raise HTTPException(401, "Your session has ended. Sign in again.")
    await _anyone(caller)
    if caller.request.method == "POST" and not is_token(caller["csrf"], caller.csrf_token):
        raise HTTPException(403, "The form has expired. Load the page again.")
    return caller


async def _clinician(caller: Annotated[Caller, Depends(_signed_in)]) -> Caller:
    if not caller.account or caller.account.role != "clinician":
        raise HTTPException(403, "A viewer cannot change anything. Ask a clinician.")
    return caller


Anyone = Annotated[Caller, Depends(_anyone)]
SignedIn = Annotated[Caller, Depends(_signed_in)]
Clinician = Annotated[Caller, Depends(_clinician)]
