"""The `fins` command. Exit status: 0 done, 1 a value fails --fail-below, 2 bad input."""

import os
import shlex
import sys

from .._errors import InputError
from .._present.words import printable
from . import parser


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    options = parser.build().parse_args(words)
    options.command_line = shlex.join(["fins", *words])
    try:
        status: int = options.run(options)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, as `head` does; Python must not try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except (InputError, ModuleNotFoundError, MemoryError) as error:
        message = parser.in_option_terms(str(error)) or "not enough memory"
    print(f"fins: error: {printable(message)}", file=sys.stderr)
    return 2
