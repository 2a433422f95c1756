"""Which servers may have the API key that the environment holds."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from seamline.errors import InputError
from seamline.services.redaction import NO_KEY

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def _origin(url: str) -> str:
    parts = urlsplit(url.strip().lower())
    host = parts.netloc.rpartition("@")[2].removesuffix(":443" if parts.scheme == "https" else ":80")
    return f"{parts.scheme}://{host}"


@dataclass(frozen=True)
class ApiKey:
    """Only the environment can entrust the key to another server, since a recipe may be someone else's."""

    variable: str
    url_variable: str
    vendor_url: str

    def _read(self) -> str:
        """One that no header can hold is refused here, because the HTTP library's error would quote it."""
        key = os.environ.get(self.variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.variable} holds characters that no key has. Copy it again.")
        return key

    def _withheld_from(self, address: str | None) -> bool:
        if not (address and self._read()) or urlsplit(address).hostname in _THIS_MACHINE:
            return False
        return _origin(address) not in map(_origin, (self.vendor_url, os.environ.get(self.url_variable, "")))

    def for_server(self, address: str | None) -> str:
        """Empty where no key is set, and a placeholder where this server may not have it."""
        return NO_KEY if self._withheld_from(address) else self._read()

    def advice(self, address: str | None) -> str:
        """What to add to a server's refusal."""
        if not self._withheld_from(address):
            return ""
        return (
            f"Seamline sent a placeholder, not your {self.variable}. "
            f"If that key is meant for this server, set {self.url_variable} to the server's address."
        )
