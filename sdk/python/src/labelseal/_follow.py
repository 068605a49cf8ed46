"""Follows a file that may be replaced: a key, or a delegation."""

import os
import re
import stat
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from ._cose import MAX_SIGNED_BYTES
from ._keys import StrPath
from ._shape import InvalidError, must

_T = TypeVar("_T")

_REWRITE_SECONDS = 2  # How long a copy over the file may take.


class Followed(Generic[_T]):
    def __init__(self, path: StrPath, parse: Callable[[bytes], _T]) -> None:
        self._is_pipe = not stat.S_ISREG(_stat_unquoted(os.fspath(path)).st_mode)
        self._path, self._parser = Path(path).absolute(), parse
        self._name = str(self._path)
        data = self._read()
        # While the file has the stamp that comes first, it need not be read.
        self._last: tuple[object, bytes, _T] = None, data, self._parse(data)

    def current(self) -> _T:
        """Returns the same object for as long as the file is unchanged."""
        last_stamp, last_data, last = self._last
        if self._is_pipe:
            return last
        info = os.stat(self._name)  # noqa: PTH116  # Each seal does this, and a Path is slower.
        stamp = info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns
        if stamp == last_stamp:
            return last
        # Within one tick of the file system's clock, a second change could leave the same stamp.
        is_settled = time.time() - max(info.st_mtime, info.st_ctime) >= _REWRITE_SECONDS
        data = self._read()
        try:
            value = last if data == last_data else self._parse(data)
        except InvalidError:
            if abs(time.time() - self._path.stat().st_mtime) >= _REWRITE_SECONDS:
                raise
            return last
        self._last = stamp if is_settled else None, data, value
        return value

    def _read(self) -> bytes:
        with self._path.open("rb") as file:
            return file.read(MAX_SIGNED_BYTES + 1)

    def _parse(self, data: bytes) -> _T:
        try:
            return self._parser(data)
        except InvalidError as error:
            raise InvalidError(f"{self._path}: {error}") from None


def _stat_unquoted(path: str) -> os.stat_result:
    """The system's error would quote a key that was given in place of its path."""
    is_key = '"kty"' in path or "PRIVATE KEY-----" in path
    must(not is_key, "this is a key, where the path of its file belongs: use parse_key")
    try:
        return Path(path).stat()
    except OSError as error:
        if not _may_be_encoded_key(path):
            raise
        number, cause = error.errno, error.strerror
    # Raised out here, so that the first error is not its context.
    raise OSError(number, f"the key's path is not shown, since it may be the key itself: {cause}")


def _may_be_encoded_key(path: str) -> bool:
    """A seed has 64 digits in hexadecimal, and 43 in base64. Any other form of a key is longer."""
    is_base64 = any(run != run.lower() for run in re.findall(r"[A-Za-z0-9+/_-]{40,}", path))
    return not re.search(r"\.[A-Za-z0-9]{1,8}\Z", path) and bool(is_base64 or re.search("[0-9a-fA-F]{64}", path))
