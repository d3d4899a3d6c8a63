"""Accounts for the page."""

import sys
from typing import Annotated, Literal

import typer

from paci.cli.common import By, Format, Home, open_archive, who
from paci.cli.printing import say, show

app = typer.Typer(help="Manage the accounts that can sign in to the page.", no_args_is_help=True)
Role = Literal["viewer", "clinician"]


def _new_password() -> str:
    """Never an argument, which other users of the machine could read."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")


@app.command()
def add(
    name: str,
    role: Annotated[Role, typer.Option(help="A viewer cannot change anything.")] = "viewer",
    by: By = None,
    home: Home = None,
) -> None:
    """Add an account. The password is asked for, or read from standard input."""
    from paci.archive import accounts

    with open_archive(home) as archive:
        accounts.add(archive, who(by), name, role, _new_password())
    say(f"Added {name} as a {role}.")


@app.command("list")
def list_(how: Format = "table", home: Home = None) -> None:
    """List the accounts."""
    from paci.archive import accounts

    with open_archive(home) as archive:
        found = accounts.list_accounts(archive)
    show([account._asdict() for account in found], how)
    if not found:
        say(f"The archive in {archive.settings.home} has no account yet.")


@app.command()
def password(name: str, by: By = None, home: Home = None) -> None:
    """Set an account's password, and end its sessions."""
    from paci.archive import accounts

    with open_archive(home) as archive:
        accounts.set_password(archive, who(by), name, _new_password())
    say(f"Set the password of {name}.")


@app.command()
def role(name: str, role: Role, by: By = None, home: Home = None) -> None:
    """Make an account a viewer or a clinician."""
    from paci.archive import accounts

    with open_archive(home) as archive:
        accounts.set_role(archive, who(by), name, role)
    say(f"{name} is now a {role}.")


@app.command()
def remove(name: str, by: By = None, home: Home = None) -> None:
    """Remove an account. The audit keeps its name."""
    from paci.archive import accounts

    with open_archive(home) as archive:
        accounts.remove(archive, who(by), name)
    say(f"Removed {name}.")
