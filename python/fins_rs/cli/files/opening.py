"""Opens a file or standard input as the kind of table that its first bytes show."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO

from ..._errors import InputError
from .delimited import Delimited
from .parquet import Parquet
from .source import Source
from .workbook import Workbook


def open_source(options: Namespace, wanted: Sequence[str], numbers: set[int], stack: ExitStack) -> Source:
    """`numbers` says which of the wanted columns hold numbers. `stack` closes what is opened."""
    file: IO[bytes] = sys.stdin.buffer if options.file == "-" else stack.enter_context(open(options.file, "rb"))
    if options.file == "-" or not file.seekable():
        stream, file = file, stack.enter_context(TemporaryFile())
        shutil.copyfileobj(stream, file)
        file.seek(0)
    magic = file.read(4)
    file.seek(0)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return Workbook(file, wanted, options.sheet, numbers)
    if magic.startswith(b"\x1f\x8b"):
        raise InputError("the file is compressed; unpack it into standard input: gunzip -c FILE | fins ... -")
    return Parquet(file, wanted) if magic == b"PAR1" else Delimited(file, wanted, options.encoding, stack)
