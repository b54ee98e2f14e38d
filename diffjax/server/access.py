"""Where a server listens, and whose requests it answers."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from diffjax.errors import SettingsError

_DEFAULT_PORTS = {"http": 80, "https": 443}


class Place(NamedTuple):
    name: str = ""
    port: int | None = None

    @classmethod
    def of(cls, text: str) -> "Place":
        """From NAME or NAME:PORT. Anything else has no name."""
        try:
            parts = urlsplit(f"//{text}")
            return cls(parts.hostname or "", parts.port) if parts.netloc == text else cls()
        except ValueError:
            return cls()


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    token: str = ""
    allowed_hosts: tuple[Place, ...] = ()

    @classmethod
    def of(
        cls, host: str, token: str = "", allowed_hosts: str = "", shows_files: bool = False
    ) -> "Access":
        """Makes up a token, unless a server that shows no files has only this machine to answer."""
        if not all("!" <= character <= "~" for character in token):
            raise SettingsError("A token holds ASCII letters, digits and signs, and no space.")
        places = tuple(map(Place.of, allowed_hosts.replace(",", " ").split()))
        if not all(place.name for place in places):
            raise SettingsError(f"--allowed_hosts={allowed_hosts} must list NAME or NAME:PORT.")
        needs_token = shows_files or places or not _is_loopback(host)
        return cls(host, token or (secrets.token_urlsafe(24) if needs_token else ""), places)

    def knows_host(self, header: str) -> bool:
        """Another site could point a name of its own at this machine, and then read the answers."""
        name = Place.of(header).name
        if _is_loopback(name) or any(name == place.name for place in self.allowed_hosts):
            return True
        is_ours = _address(name) or name in (self.host.lower(), socket.gethostname().lower())
        return bool(name and is_ours) and not _is_loopback(self.host)

    def knows_origin(self, origin: str, host: str) -> bool:
        """Only this server's own page, which a proxy may show under an allowed name and port."""
        scheme, _, rest = origin.partition("://")
        name, port = Place.of(rest)
        ports = {own.port for own in (Place.of(host), *self.allowed_hosts) if own.name == name}
        if ports == {None}:
            return port is None
        return (port or _DEFAULT_PORTS.get(scheme)) in ports - {None}

    def accepts(self, token: str) -> bool:
        return not self.token or secrets.compare_digest(token.encode(), self.token.encode())

    def listen(self, port: int) -> socket.socket:
        try:
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            listener = socket.create_server((self.host, port), family=family, backlog=2048)
        except (OSError, OverflowError) as error:
            raise SettingsError(
                f"Cannot listen on --host={self.host} --port={port}: {error}. Choose another; "
                "--port=0 takes a free one."
            ) from None
        # Otherwise each answer's body waits 40 ms for the receipt of its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def url(self, port: int) -> str:
        """What to open in a browser."""
        address = _address(self.host)
        is_any = not self.host or (address and address.is_unspecified)
        name = socket.gethostname() if is_any else self.host
        query = f"?token={quote(self.token, safe='')}" if self.token else ""
        return f"http://{f'[{name}]' if ':' in name else name}:{port}/{query}"


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"
