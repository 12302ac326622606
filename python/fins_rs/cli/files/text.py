"""A text file as UTF-8 with line feeds, whatever it was saved as."""

import codecs
import io
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import IO, cast

from ..._errors import InputError, require


class TextFile:
    """Read `file` from its present position, and pass what is read through `as_utf8`."""

    def __init__(self, file: IO[bytes], encoding: str | None, stack: ExitStack) -> None:
        head = file.read(1 << 16)
        # Digits, separators and line ends each bring a zero byte in UTF-16.
        wide = head.count(0) > len(head) // 16
        old_mac = b"\r" in head.replace(b"\r\n", b"")[:-1]
        #: None while all that has been read is ASCII, which tells no encodings apart.
        self._encoding: str | None = None
        if encoding or wide or old_mac:
            with _decoding():
                encoding = encoding or _detect(head if wide else head + file.read(), wide)
                file.seek(0)
                copy = stack.enter_context(TemporaryFile("w+", encoding="utf-8", newline=""))
                shutil.copyfileobj(stack.enter_context(io.TextIOWrapper(file, encoding)), copy)
            copy.flush()
            file, self._encoding = cast("IO[bytes]", copy.buffer), "utf-8"
        file.seek(0)
        file.seek(len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0)
        self.file = file

    def as_utf8(self, lines: bytes) -> bytes:
        with _decoding():
            if self._encoding is None and not lines.isascii():
                self._encoding = _detect(lines, wide=False)
            return lines if self._encoding in (None, "utf-8") else lines.decode(self._encoding or "").encode()


def _detect(sample: bytes, wide: bool) -> str:
    candidates = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"] if wide else ["utf_8", "cp1252"]
    from_bytes = require("charset_normalizer", "cli").from_bytes
    matches = from_bytes(sample, cp_isolation=candidates, threshold=9, preemptive_behaviour=False)
    found = [name for match in matches for name in match.could_be_from_charset]
    if not found:
        raise LookupError("it is not UTF-8, UTF-16 or Windows-1252")
    return "utf-8" if "utf_8" in found else str(found[0])


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (LookupError, UnicodeError) as error:
        raise InputError(f"cannot read the file as text ({error}); give its --encoding") from None
