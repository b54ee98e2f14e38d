"""Where a server listens, and whose requests it answers."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from diffjax.errors import SettingsError


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    token: str = ""
    allowed_hosts: tuple[str, ...] = ()

    @classmethod
    def of(cls, host: str, token: str = "", allowed_hosts: str = "") -> "Access":
        """Makes up a token where other machines could connect, and none is given."""
        if not all("!" <= character <= "~" for character in token):
            raise SettingsError("A token holds ASCII letters, digits and signs, and no space.")
        names = tuple(filter(None, (_name_in(name.strip()) for name in allowed_hosts.split(","))))
        needs_token = not _is_loopback(host)
        return cls(host, token or (secrets.token_urlsafe(24) if needs_token else ""), names)

    def knows_host(self, header: str) -> bool:
        """Another site could point a name of its own at this machine, and then read the answers."""
        name = _name_in(header)
        if _is_loopback(name) or name in self.allowed_hosts:
            return True
        is_ours = _address(name) or name in (self.host.lower(), socket.gethostname().lower())
        return bool(name and is_ours) and not _is_loopback(self.host)

    def knows_origin(self, origin: str, host: str) -> bool:
        """Only this server's own page, which a proxy may show under an allowed name."""
        place = origin.partition("://")[2].lower()
        return place == host.lower() or _name_in(place) in self.allowed_hosts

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


def _name_in(place: str) -> str:
    """Of NAME:PORT, in lower case."""
    try:
        return urlsplit(f"//{place}").hostname or ""
    except ValueError:
        return ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"
