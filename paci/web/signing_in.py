"""Signing in and out, the first account, and one's own password."""

import math
import re

from fastapi import APIRouter, HTTPException, Response

from paci.archive import accounts
from paci.errors import InvalidInput
from paci.web.site import Anyone, Caller, SignedIn, is_token

router = APIRouter()


def own_address(address: str) -> str:
    """What a form asks to go to next, unless that is another site."""
    return address if re.fullmatch(r"(/[\w-]+)+(\?[\w=&-]*)?", address, re.ASCII) else "/"


@router.get("/sign-in")
def sign_in_form(caller: Anyone, then: str = "/") -> Response:
    if caller.account:
        return caller.go_to(own_address(then))
    has_accounts = bool(accounts.list_accounts(caller.archive))
    return caller.page("sign_in.html", then=own_address(then), has_accounts=has_accounts)


@router.post("/sign-in")
def sign_in(caller: Anyone) -> Response:
    _check_password(caller, caller["name"], caller["password"])
    return caller.sign_in(caller["name"], own_address(caller["then"]))


@router.post("/sign-out")
def sign_out(caller: SignedIn) -> Response:
    accounts.end_session(caller.archive, caller.token)
    return caller.go_to("/sign-in")


@router.get("/setup/{token}")
def setup_form(caller: Anyone, token: str) -> Response:
    _check_setup_link(caller, token)
    return caller.page("setup.html", shortest=accounts.PASSWORD_CHARACTERS[0])


@router.post("/setup/{token}")
def set_up(caller: Anyone, token: str) -> Response:
    with caller.site.setting_up:
        _check_setup_link(caller, token)
        accounts.add(
            caller.archive, "setup link", caller["name"], "clinician", _new_password(caller)
        )
        caller.site.setup_token = None
    return caller.sign_in(
        caller["name"], "/", "Your account is ready. Add others with paci user add."
    )


@router.get("/demo/{token}")
def enter_demo(caller: Anyone, token: str) -> Response:
    if not is_token(token, caller.site.demo_token):
        raise HTTPException(404, "That demo has ended.")
    return caller.sign_in("demo")


@router.get("/account")
def account(caller: SignedIn) -> Response:
    return caller.page("account.html", shortest=accounts.PASSWORD_CHARACTERS[0])


@router.post("/account")
def change_password(caller: SignedIn) -> Response:
    _check_password(caller, caller.name, caller["current"])
    accounts.set_password(caller.archive, caller.name, caller.name, _new_password(caller))
    return caller.sign_in(caller.name, "/", "Your password is changed.")


def _check_password(caller: Caller, name: str, password: str) -> None:
    site, client = caller.site, caller.request.client
    throttles = {
        site.guesses_by_address: client.host if client else "",
        site.guesses_by_name: accounts.account_name(name),
    }
    for throttle, key in throttles.items():
        if seconds := math.ceil(throttle.wait_seconds(key)):
            raise HTTPException(429, f"Too many tries. Wait {seconds} s, and try again.")
    if not accounts.is_password(caller.archive, name, password):
        raise HTTPException(403, "The name or the password is wrong.")
    for throttle, key in throttles.items():
        throttle.forgive(key)


def _check_setup_link(caller: Caller, token: str) -> None:
    if not is_token(token, caller.site.setup_token) or accounts.list_accounts(caller.archive):
        raise HTTPException(404, "That link has been used, or is from an earlier start.")


def _new_password(caller: Caller) -> str:
    if caller["password"] != caller["again"]:
        raise InvalidInput("the two passwords differ")
    return caller["password"]
