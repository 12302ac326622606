"""Writes a result as a table, JSON, CSV or HTML."""

import csv
import io
import json
import math
import os
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._errors import InputError
from .._present.document import Result
from .._present.text import as_text
from .._present.words import printable
from .._results.batch import Batch
from .._results.report import Report

_ENDINGS = {".json": "json", ".csv": "csv", ".html": "html", ".htm": "html"}
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def check_targets(options: Namespace, inputs: Sequence[str]) -> None:
    """Before any work is done: no output may be an input, or the other output."""
    targets = [path for path in (options.output, getattr(options, "save_tally", None)) if path]
    if len({os.path.realpath(path) for path in targets}) < len(targets):
        raise InputError("--output and --save-tally name the same file")
    if options.output and not options.format and Path(options.output).suffix.lower() in (".xlsx", ".pdf", ".parquet"):
        raise InputError(f"cannot write {options.output}; the formats are table, json, csv and html")
    for target in map(Path, targets):
        if target.is_dir() or not target.parent.is_dir():
            raise InputError(
                f"cannot write {target}: {'it is a folder' if target.is_dir() else 'its folder does not exist'}"
            )
        for source in inputs if target.is_file() else ():
            with suppress(OSError):
                if os.path.samestat(target.stat(), os.fstat(0) if source == "-" else os.stat(source)):
                    raise InputError(f"{target} is the input; write to another file")


def save(path: str, text: str) -> None:
    """A reader sees the old file or the whole new one, never a part."""
    target = Path(path)
    if target.exists() and not target.is_file():
        # A pipe or a device cannot be replaced.
        target.write_bytes(text.encode())
        return
    target = target.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def write(result: Result, options: Namespace, reading: dict[str, Any]) -> None:
    """`reading` says how many rows were read and left out, with `notes` in words."""
    form = options.format or _ENDINGS.get(Path(options.output or "").suffix.lower(), "table")
    if form == "json":
        text = json.dumps(result.to_dict() | {"input": reading}, indent=2, allow_nan=False) + "\n"
    elif form == "csv":
        text = _as_csv(result)
        for note in [*reading["notes"], *result._document(False).left_out]:
            print(f"fins: {printable(note)}", file=sys.stderr)
    else:
        lottery = {"chance": not options.no_chance} if isinstance(result, Report | Batch) else {}
        document = result._document(form == "html", **lottery)
        document.left_out[:0] = reading["notes"]
        document.settings = {"command": options.command_line, **document.settings}
        if form == "html":
            from .._present.html import as_page

            text = as_page(document)
        else:
            text = as_text(document) + "\n"
    if options.output:
        # The byte-order mark tells Excel that the file is UTF-8.
        save(options.output, "\ufeff" * (form == "csv" and not text.isascii()) + text)
    else:
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.buffer.write(text.encode(encoding, "backslashreplace"))


def _as_csv(result: Result) -> str:
    tables = [result._columns()]
    if isinstance(result, Report):
        tables += [marginal._columns() for marginal in result._marginals.values()]
    buffer, header = io.StringIO(), list(tables[0])
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_cell, header))
    for table in tables:
        # An attribute audited alone spans every label of the others.
        columns = [table.get(name, ["(all)"] * len(next(iter(table.values())))) for name in header]
        writer.writerows(zip(*(map(_cell, c if isinstance(c, list) else c.tolist()) for c in columns), strict=True))
    return buffer.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, int | float) or value is None:
        return "" if isinstance(value, float) and math.isnan(value) else value
    text = printable(str(value))
    # A spreadsheet would run text that starts like a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text) else text
