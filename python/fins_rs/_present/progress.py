"""A progress bar on standard error, for work that turns out to be long."""

import sys
import time

_QUIET_SECONDS = 0.5
_LOG_SECONDS = 5.0


class Progress:
    """Draws on a terminal. Elsewhere it is silent, or with `log` writes a line now and then."""

    def __init__(self, title: str, *, log: bool = False) -> None:
        self._title, self._drawn = title, False
        self._terminal = sys.stderr is not None and sys.stderr.isatty()
        wait = _QUIET_SECONDS if self._terminal else _LOG_SECONDS if log else float("inf")
        self._due = time.monotonic() + wait

    def __enter__(self) -> "Progress":
        return self

    def show(self, share: float) -> None:
        if time.monotonic() < self._due:
            return
        if self._terminal:
            sys.stderr.write(f"\r{self._title} [{'#' * round(30 * share):.<30}] {share:4.0%}")
        else:
            sys.stderr.write(f"{self._title}: {share:.0%}\n")
        sys.stderr.flush()
        self._due = time.monotonic() + (0.1 if self._terminal else _LOG_SECONDS)
        self._drawn = self._terminal

    def __exit__(self, *_: object) -> None:
        if self._drawn:
            sys.stderr.write(f"\r{' ' * (len(self._title) + 40)}\r")
