"""The cap on threads."""

import os

from . import _core
from ._errors import whole_number


def set_threads(n: int | None) -> None:
    """Caps the threads of each call; None allows one per core. Results do not depend on it."""
    _core.set_threads(0 if n is None else min(whole_number("the number of threads", n, least=1), 1 << 16))


if _given := os.environ.get("FINS_THREADS", "").strip():
    set_threads(whole_number("FINS_THREADS", int(_given) if _given.isdecimal() else _given, least=1))
