"""The process that runs the `fins` command.

It lies outside `fins_rs` because importing any part of that loads NumPy, and these settings must come first.
"""

import gc
import os
import sys
from contextlib import suppress


def run() -> None:
    # The command makes few cycles and soon ends, so looking for them would only slow its imports.
    gc.disable()
    # It does no linear algebra, so these threads would be started for nothing.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from fins_rs.cli import main

    status = main()
    # Every file is closed by now, and taking the libraries apart would add a twentieth to a large audit.
    with suppress(OSError):
        sys.stderr.flush()
        sys.stdout.flush()
    os._exit(status)
