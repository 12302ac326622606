"""A progress bar on standard error, for work that turns out to be long."""

import sys
import time

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 5.0


class Progress:
    """Draws on a terminal. Elsewhere it is silent, or with `log` writes a line now and then."""

    def __init__(self, title: str, *, log: bool = False) -> None:
        self._title, self._log, self._drawn = title, log, False
        self._shown = time.monotonic()
        self._wait = _QUIET_SECONDS

    def __enter__(self) -> "Progress":
        return self

    def show(self, share: float) -> None:
        waited = time.monotonic() - self._shown
        if waited < self._wait:
            return
        if sys.stderr is not None and sys.stderr.isatty():
            sys.stderr.write(f"\r{self._title} [{'#' * round(30 * share):.<30}] {share:4.0%}")
            self._drawn, self._wait = True, _REDRAW_SECONDS
        elif self._log and waited >= _LOG_SECONDS:
            sys.stderr.write(f"{self._title}: {share:.0%}\n")
        else:
            return
        sys.stderr.flush()
        self._shown = time.monotonic()

    def __exit__(self, *_: object) -> None:
        if self._drawn:
            sys.stderr.write(f"\r{' ' * (len(self._title) + 40)}\r")
