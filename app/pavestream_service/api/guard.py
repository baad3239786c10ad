"""What every request must pass before a route sees it.

A page in the user's browser can reach a server on loopback. It cannot hide its Origin, cannot send our
content types without asking first, and after DNS rebinding still sends its own name as Host.

A proxy on the same machine reaches it too, and brings the whole network with it. Without keys, it is refused.
"""

import functools
import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pavestream_service.api import problems
from pavestream_service.errors import BusyError, ForbiddenError, ServiceError, TooLargeError
from pavestream_service.settings import MAX_BODY_BYTES, MAX_HELD_BYTES, MIB

_TOO_LARGE = f"A body holds at most {MAX_BODY_BYTES // MIB} MiB. Send several, or use `pavestream ingest`."
_PROXIED = (
    "This request looks like a proxy's, and the server has no API key, so it serves only its own machine. "
    "Start it with PAVESTREAM_WRITE_KEYS or --key-file."
)
_OF_PROXIES = frozenset(
    {b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto", b"x-real-ip"}
)


class Guard:
    """ASGI middleware that refuses other sites' pages and unguarded proxies, and bounds the bodies held in memory."""

    def __init__(self, app: ASGIApp, allowed_hosts: Iterable[str], has_keys: bool) -> None:
        self._app, self._has_keys = app, has_keys
        self._allowed_hosts = frozenset({"localhost", *(host.lower() for host in allowed_hosts)})
        self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._check(dict(scope.get("headers", ())), scope.get("http_version"))
        except ServiceError as error:
            return await problems.response(error)(scope, receive, send)
        size = 0

        async def receive_within_limits() -> Message:
            nonlocal size
            message = await receive()
            more = len(message.get("body", b""))
            size += more
            self._held += more
            if size > MAX_BODY_BYTES:
                raise TooLargeError(_TOO_LARGE)
            if self._held > MAX_HELD_BYTES and size > MIB:  # small requests, such as queries, still pass
                raise BusyError("The server has too many large bodies in hand. Try again shortly.")
            return message

        try:
            await self._app(scope, receive_within_limits, send)
        finally:
            self._held -= size

    def _check(self, headers: dict[bytes, bytes], version: str | None) -> None:
        host = headers.get(b"host", b"localhost").decode("latin-1").lower()
        name, remote = _read_host(host)
        if remote is None and name not in self._allowed_hosts:  # an IP address cannot be rebound
            raise ForbiddenError(f"The server does not answer to {host[:200]!r}. See --allowed-host.")
        plain_nginx = version == "1.0" and headers.get(b"connection") == b"close"  # which adds no other header
        if not self._has_keys and (plain_nginx or remote or not _OF_PROXIES.isdisjoint(headers)):
            raise ForbiddenError(_PROXIED)
        origin = headers.get(b"origin")
        foreign = origin is not None and origin.decode("latin-1").lower().partition("://")[2] != host
        # An image or a script tag sends no Origin.
        embedded = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
        if foreign or (embedded and headers.get(b"sec-fetch-dest") != b"document"):
            raise ForbiddenError("Web pages of other sites may not use this server.")
        if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            raise TooLargeError(_TOO_LARGE)


@functools.lru_cache(maxsize=64)
def _read_host(host: str) -> tuple[str | None, bool | None]:
    """The name in a Host header, if it has a usable one. If that is an IP address, whether it leads off loopback."""
    name = None
    try:
        name = urlsplit(f"//{host}").hostname or ""
        address = ipaddress.ip_address(name)
    except ValueError:
        return name, None
    return name, not (address.is_loopback or address.is_unspecified)
