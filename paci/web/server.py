"""The page's server, on a thread of the service."""

import secrets
import socket
import ssl
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from paci.archive import accounts
from paci.archive.database import Archive
from paci.errors import ServiceError

if TYPE_CHECKING:
    from paci.web.site import Watched

DEFAULT_PORT = 8420
_STOP_SECONDS = 3


class Page:
    """Takes its port at once, so that a clash shows before anything slow has started."""

    def __init__(self, archive: Archive, port: int | None = None) -> None:
        self._archive, settings = archive, archive.settings.page
        self._tls = self._tls_files()
        self._socket = self._listen(settings.port if port is None else port)
        # Or each answer's second packet waits 40 ms for the first's acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        host = f"[{settings.host}]" if settings.host.version == 6 else settings.host
        self.address = (settings.url or f"http://{host}:{self.port}").rstrip("/")
        self._thread: threading.Thread | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._thread:
            self._server.should_exit = True
            self._thread.join(_STOP_SECONDS)
        self._socket.close()

    def start(self, service: "Watched") -> None:
        import uvicorn

        from paci.web.app import make_app
        from paci.web.site import Site

        self._site = Site(self._archive, service, self.port)
        proxy = self._archive.settings.page.proxy
        config = uvicorn.Config(
            make_app(self._site),
            log_config=None,
            log_level="critical",
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            proxy_headers=proxy is not None,
            forwarded_allow_ips=str(proxy),
            ssl_certfile=self._tls[0],
            ssl_keyfile=self._tls[1],
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[self._socket]], daemon=True)
        self._thread.start()

    def setup_link(self) -> str | None:
        """While there is no account, a link that makes the first."""
        if accounts.list_accounts(self._archive):
            return None
        self._site.setup_token = secrets.token_urlsafe()
        return f"{self.address}/setup/{self._site.setup_token}"

    def demo_link(self) -> str:
        """A link that signs straight in, for an archive of simulated patients alone."""
        accounts.add(self._archive, "paci", "demo", "clinician", secrets.token_urlsafe())
        self._site.demo_token = secrets.token_urlsafe()
        return f"{self.address}/demo/{self._site.demo_token}"

    def _listen(self, port: int | None) -> socket.socket:
        if port is None:
            with suppress(ServiceError):
                return self._listen(DEFAULT_PORT)
        host = self._archive.settings.page.host
        family = socket.AF_INET6 if host.version == 6 else socket.AF_INET
        try:
            return socket.create_server((str(host), port or 0), family=family)
        except OSError as error:
            raise ServiceError(f"cannot listen on port {port}: {error.strerror}") from None

    def _tls_files(self) -> tuple[str | None, str | None]:
        home, page = self._archive.settings.home, self._archive.settings.page
        certificate, key = (str(home / x) if x else None for x in (page.certificate, page.key))
        try:
            if certificate:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, "")
        except OSError as error:
            raise ServiceError(f"the page's certificate and key cannot be used: {error}") from None
        return certificate, key
