"""Where a trust file is published: a path, or a URL."""

import base64
import http.client
import io
import ipaddress
import socket
import time
import urllib.request
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes, urljoin, urlsplit

from ._shape import InvalidError, must
from ._trust import MAX_FILE_BYTES

_MAX_REDIRECTS = 5
# Many hosts derive an ETag from size and time, so a renewed file can have the tag of the old one.
_ETAG_SECONDS = 600


class Origin:
    def __init__(self, location: str, timeout: float) -> None:
        self._location = _secure(location.strip()) if "://" in location else Path(location).absolute()
        self._timeout = timeout
        self._etag, self._body, self._tagged = "", b"", 0.0

    def forget(self) -> None:
        """Makes the next read fetch the whole file."""
        self._etag = ""

    def read(self) -> bytes:
        if isinstance(self._location, Path):
            with self._location.open("rb") as file:
                return file.read(MAX_FILE_BYTES + 1)
        url, deadline = self._location, time.monotonic() + self._timeout
        etag = self._etag if 0 <= time.time() - self._tagged < _ETAG_SECONDS else ""
        for _ in range(_MAX_REDIRECTS + 1):
            with _get(url, etag, deadline) as response:
                if response.status == 200:
                    self._body = response.read(MAX_FILE_BYTES + 1)
                    self._etag, self._tagged = response.headers.get("ETag", ""), time.time()
                if response.status == 200 or (response.status == 304 and etag):
                    return self._body
                if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
                    raise OSError(f"the trust file's URL gave the HTTP status {response.status}")
                was, url = urlsplit(url).scheme, _secure(urljoin(url, response.headers["Location"]))
            must(was == "http" or urlsplit(url).scheme == "https", "the trust file's URL redirects away from HTTPS")
        raise OSError(f"the trust file's URL has more than {_MAX_REDIRECTS} redirects")


def _get(url: str, etag: str, deadline: float) -> http.client.HTTPResponse:
    address = urlsplit(url)
    headers = {"Cache-Control": "no-cache"} | ({"If-None-Match": etag} if etag else {})
    if address.username is not None:
        login = unquote_to_bytes(f"{address.username}:{address.password or ''}")
        headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler({} if _is_loopback(address.hostname or "") else None))
    opener.add_handler(urllib.request.UnknownHandler())  # It refuses a proxy of another kind.
    opener.add_handler(_Handler(deadline))
    bare = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
    try:
        response: http.client.HTTPResponse = opener.open(
            urllib.request.Request(bare, headers=headers), timeout=_seconds_left(deadline)
        )
    except http.client.InvalidURL:
        raise InvalidError("the trust file's URL is malformed") from None  # The cause quotes its query.
    return response


class _Handler(urllib.request.AbstractHTTPHandler):
    """urllib's time-out holds for each read alone, so a server that drips its answer would never meet it."""

    http_request = https_request = urllib.request.AbstractHTTPHandler.do_request_

    def __init__(self, deadline: float) -> None:
        super().__init__()
        self._deadline = deadline

    def http_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        deadline = self._deadline

        class Response(http.client.HTTPResponse):
            def __init__(self, sock: socket.socket, *more: Any, **named: Any) -> None:
                super().__init__(sock, *more, **named)
                self.fp = io.BufferedReader(_TimedReader(sock, self.fp, deadline))

        def connect(host: str, **named: Any) -> http.client.HTTPConnection:
            kind = http.client.HTTPSConnection if request.type == "https" else http.client.HTTPConnection
            connection = kind(host, **named)
            connection.response_class = Response
            return connection

        return self.do_open(connect, request)

    https_open = http_open


class _TimedReader(io.RawIOBase):
    def __init__(self, sock: socket.socket, file: io.BufferedReader, deadline: float) -> None:
        self._sock, self._raw, self._deadline = sock, file.detach(), deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._sock.settimeout(_seconds_left(self._deadline))
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


def _seconds_left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError("the trust file did not arrive in time")
    return left


def _secure(url: str) -> str:
    address = urlsplit(url)
    is_secure = address.scheme == "https" or (address.scheme == "http" and _is_loopback(address.hostname or ""))
    must(is_secure, "a trust file's URL must be HTTPS; plain HTTP is for loopback only")
    return url


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
