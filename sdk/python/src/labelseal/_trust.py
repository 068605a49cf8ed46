"""A trust file, as in docs/trust-format.md."""

from typing import final

from . import _json
from ._bundle import EnrolledKey, read_bundle
from ._roots import read_published, read_roots
from ._shape import must, record, text

MAX_FILE_BYTES = 128 * 2**20
# More than the most roots and signatures need. Parsing millions of values would take long, and much memory.
_MAX_PUNCTUATION = 2**18


@final
class Trust:
    """A trust file that a pin vouches for. To keep up with revocations, use a `TrustWatcher`."""

    def __init__(self, file: bytes | str, pin: str, kept: "Trust | None" = None) -> None:
        """Raises InvalidError if any check fails.

        Pass the one in use as `kept`, so that an older file cannot undo a revocation.
        """
        data = file.encode(errors="surrogatepass") if isinstance(file, str) else file
        must(len(data) <= MAX_FILE_BYTES, "a trust file may have 128 MiB")
        must(sum(map(data.count, b"{[,")) <= _MAX_PUNCTUATION, "a trust file has too many roots or signatures")
        members = record(_json.parse(_json.decode_file(data)), "a trust file", "format", "roots", "bundle")
        must(members["format"] == "labelseal-trust/1", "a trust file's format must be labelseal-trust/1")
        self._roots = read_roots(members["roots"], read_pin(pin))
        self._bundle = read_bundle(read_published(members["bundle"], self._roots[-1]), self._roots)
        must(kept is None or self._may_replace(kept), "the trust file is older than the kept one, or a fork of it")

    @property
    def expires(self) -> float:
        """The second since 1970 from which it trusts nobody."""
        return min(self._bundle.expires, self._roots[-1].expires)

    def _key(self, kid: bytes) -> EnrolledKey | None:
        return self._bundle.keys.get(kid)

    def _revokes(self, key: EnrolledKey, seal_id: bytes | None, revision: str | None) -> bool:
        targets = ("key", key.id), ("claim", seal_id), ("revision", f"{key.name}@{revision or ''}")
        return not self._bundle.revoked.isdisjoint(targets)

    def _revokes_delegate(self, kid: bytes, delegation_id: bytes) -> bool:
        return not self._bundle.revoked.isdisjoint([("key", kid), ("claim", delegation_id)])

    def _may_replace(self, kept: "Trust") -> bool:
        chain, kept_chain = [root.digest for root in self._roots], [root.digest for root in kept._roots]
        if chain[: len(kept_chain)] != kept_chain:
            return False
        new, old = self._bundle, kept._bundle
        if len(chain) > len(kept_chain) or new.digest == old.digest:
            return True
        return new.version > old.version and old.revoked <= new.revoked


def read_pin(pin: str) -> bytes:
    return _json.from_hex(text(pin, "the pin").lstrip("\ufeff").strip(), "the pin", 32)
