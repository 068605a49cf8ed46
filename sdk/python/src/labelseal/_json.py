"""JSON as docs/trust-format.md defines it."""

import base64
import codecs
import json
import re
from datetime import UTC, datetime
from typing import NoReturn

from ._shape import InvalidError, must, text

_TIME = re.compile(r"\d{4}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:[0-5]\d)", re.ASCII)


def parse(source: bytes | str) -> object:
    """Refuses a repeated name: json.loads would let "taints":[] replace "taints":["web"]."""
    try:
        decoded = source if isinstance(source, str) else source.decode()
        value: object = json.loads(decoded, object_pairs_hook=_without_repeats, parse_constant=_refuse)
        json.dumps(value, ensure_ascii=False).encode()  # Fails on half of a surrogate pair.
    except (ValueError, RecursionError):
        # The cause is dropped, because it holds the input, which may be a private key.
        raise InvalidError("expected JSON, in UTF-8 and with no repeated name") from None
    return value


def decode_file(data: bytes) -> str:
    """Reads UTF-8, or UTF-16 after its byte-order mark, as PowerShell writes it."""
    is_wide = data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members = dict(pairs)
    must(len(members) == len(pairs), "a name is repeated")
    return members


def _refuse(constant: str) -> NoReturn:
    raise InvalidError(f"{constant} is not JSON")


def time(value: object, what: str) -> float:
    """Reads an RFC 3339 time as seconds since 1970."""
    moment = optional_time(value, what)
    if moment is None:
        raise InvalidError(f"{what} is missing")
    return moment


def optional_time(value: object, what: str) -> float | None:
    if value is None:
        return None
    try:
        must(_TIME.fullmatch(text(value, what)), what)
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        raise InvalidError(f"{what} must be an RFC 3339 time") from None
    return None if moment == datetime.min.replace(tzinfo=UTC) else moment.timestamp()


def from_hex(value: object, what: str, size: int) -> bytes:
    digits = text(value, what)
    must(re.fullmatch(f"[0-9A-Fa-f]{{{2 * size}}}", digits), f"{what} must be {2 * size} hexadecimal digits")
    return bytes.fromhex(digits)


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def from_base64url(value: object, what: str) -> bytes:
    encoded = text(value, what)
    try:
        data = base64.urlsafe_b64decode(encoded + "==")
        must(base64url(data) == encoded, what)  # The decoder skips what it cannot read.
    except ValueError:
        raise InvalidError(f"{what} must be base64url, with no padding") from None
    return data
