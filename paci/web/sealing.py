"""Text sealed for an address, so that no history, proxy or log holds a patient's id or name."""

import base64
import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from paci.archive import rows
from paci.archive.database import Archive


class Sealer:
    """The same text always gives the same seal, so a bookmark lasts."""

    def __init__(self, archive: Archive) -> None:
        with archive.write() as connection:
            key = rows.get_property(connection, "page_key") or secrets.token_hex(64)
            rows.set_property(connection, "page_key", key)
        self._cipher = AESSIV(bytes.fromhex(key))

    def seal(self, purpose: str, text: str) -> str:
        sealed = self._cipher.encrypt(text.encode(), [purpose.encode()])
        return base64.urlsafe_b64encode(sealed).decode().rstrip("=")

    def unseal(self, purpose: str, sealed: str) -> str | None:
        try:
            content = base64.urlsafe_b64decode(f"{sealed}==")
            return self._cipher.decrypt(content, [purpose.encode()]).decode()
        except (InvalidTag, ValueError):
            return None
