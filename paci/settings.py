"""The archive's folder, and the optional paci.toml in it."""

import os
import re
import tomllib
from contextlib import suppress
from datetime import time
from ipaddress import IPv4Address, ip_address
from pathlib import Path
from typing import Annotated, Literal, Self

import platformdirs
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyAddress,
    IPvAnyNetwork,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from paci.errors import InvalidInput
from paci.spelling import DateOrder, parse_eye

FILE_NAME = "paci.toml"
DEFAULT_LAYOUTS = (
    "{patient}/{date}_{eye}*",
    "{patient}/{date}/{eye}*",
    "{patient}/{eye}/{date}*",
    "{patient}_{date}_{eye}*",
    "{patient}/{date}*",
)
IDENTITY_FIELDS = ("patient", "eye", "date", "birth_date")


def _time_of_day(stated: object) -> object:
    if not isinstance(stated, str | time):  # a bare 2 would be taken for seconds
        raise ValueError('write a time such as "02:00"')
    return stated.zfill(5) if isinstance(stated, str) else stated


_TimeOfDay = Annotated[time, BeforeValidator(_time_of_day)]
_Days = Annotated[int, Field(gt=0, le=3650)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Source(_Section):
    """A folder of exports, and how to tell who, which eye and when from what is in it."""

    path: Path
    device: str | None = None
    cso_true_eye: Literal["OD", "OS"] | None = None
    date_order: DateOrder | None = None
    layouts: tuple[str, ...] = DEFAULT_LAYOUTS
    paziente_pattern: re.Pattern[str] | None = None
    esame_pattern: re.Pattern[str] | None = None

    @field_validator("cso_true_eye", mode="before")
    @classmethod
    def _any_spelling(cls, eye: object) -> object:
        return parse_eye(eye) if isinstance(eye, str) else eye

    @field_validator("layouts")
    @classmethod
    def _known_fields(cls, layouts: tuple[str, ...]) -> tuple[str, ...]:
        for layout in layouts:
            _check_fields(re.findall(r"\{(.*?)\}", layout), layout)
        return layouts

    @field_validator("paziente_pattern", "esame_pattern")
    @classmethod
    def _known_groups(cls, pattern: re.Pattern[str] | None) -> re.Pattern[str] | None:
        if pattern:
            _check_fields(list(pattern.groupindex), pattern.pattern)
        return pattern


def _check_fields(names: list[str], text: str) -> None:
    if not names or len(set(names)) < len(names) or not set(names) <= set(IDENTITY_FIELDS):
        raise ValueError(f"{text!r} must name some of {', '.join(IDENTITY_FIELDS)}, each once")


class FollowUp(_Section):
    """Days from an eye's last visit to its next."""

    progressing_days: _Days = 30
    possible_days: _Days = 60
    not_assessable_days: _Days = 60
    child_under: PositiveInt = 18
    child_days: _Days = 91
    adult_days: _Days = 182
    older_from: PositiveInt = 30
    older_days: _Days = 365


class Service(_Section):
    settle_seconds: PositiveFloat = 15.0  # how long an unreadable file may be still arriving
    silent_days: PositiveInt = 7
    prefect_api_url: str | None = None
    prefect_auth: str | None = None


class Schedule(_Section):
    """Times are the machine's local time."""

    sweep_seconds: PositiveFloat = 60.0
    backup_at: _TimeOfDay = time(2, 0)
    verify_at: _TimeOfDay = time(3, 0)
    digest_at: _TimeOfDay = time(7, 0)
    backup_folder: Path = Path("backups")
    backups_kept: PositiveInt = 14
    digest_folder: Path = Path("digests")


class Page(_Section):
    """Beyond loopback it needs TLS: its own, or that of a `proxy` at the given address."""

    host: IPvAnyAddress = IPv4Address("127.0.0.1")
    port: Annotated[int, Field(ge=0, le=65535)] | None = None
    url: Annotated[str, Field(pattern=r"^https://[^/\s]+/?$")] | None = None  # what users type
    certificate: Path | None = None
    key: Path | None = None
    proxy: IPvAnyNetwork | None = None
    idle_minutes: PositiveFloat = 30
    session_hours: PositiveFloat = 12

    @model_validator(mode="after")
    def _encrypted_beyond_loopback(self) -> Self:
        if not (self.host.is_loopback or self.certificate or self.proxy):
            raise ValueError(
                "listening beyond loopback needs TLS: set certificate and key, or proxy"
            )
        if bool(self.certificate or self.proxy) != bool(self.url):
            raise ValueError(
                "url, such as https://paci.example.org, goes with certificate or proxy"
            )
        return self


class Mail(_Section):
    host: str
    port: PositiveInt = 587
    sender: str
    to: tuple[str, ...] = Field(min_length=1)
    username: str | None = None
    password: str | None = None
    starttls: bool = True
    details: bool = False


class Settings(_Section):
    home: Path
    database_url: str | None = None
    source: tuple[Source, ...] = ()
    follow_up: FollowUp = FollowUp()
    service: Service = Service()
    schedule: Schedule = Schedule()
    page: Page = Page()
    mail: Mail | None = None

    def source_at(self, folder: Path) -> Source:
        """The configured source that holds a folder, or else the folder with default rules."""
        folder = folder.resolve()
        holders = [source for source in self.source if folder.is_relative_to(source.path)]
        return max(holders, key=lambda source: source.path, default=Source(path=folder))


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ip_address(host or "").is_loopback
    return False


def load_settings(home: Path | None = None) -> Settings:
    chosen = home or os.environ.get("PACI_HOME") or platformdirs.user_data_path("paci", False)
    home = Path(chosen).expanduser().resolve()
    file = home / FILE_NAME
    try:
        stated = tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}
        if "home" in stated or isinstance(stated.get("source"), dict):
            raise InvalidInput("write each source as [[source]], and the folder as --home")
        if relative := re.fullmatch(r"sqlite:///(.+)", str(stated.get("database_url"))):
            stated["database_url"] = f"sqlite:///{home / relative[1]}"
        if url := os.environ.get("PACI_DATABASE_URL"):
            stated["database_url"] = url
        settings = Settings.model_validate(stated | {"home": home})
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
        raise InvalidInput(f"{file}: {'; '.join(faults)}") from None
    except ValueError as error:
        raise InvalidInput(f"{file} cannot be read: {error}") from None
    sources = tuple(
        source.model_copy(update={"path": (home / source.path.expanduser()).resolve()})
        for source in settings.source
    )
    if len({source.path for source in sources}) < len(sources):
        raise InvalidInput(f"{file}: two sources have the same path")
    return settings.model_copy(update={"source": sources})
