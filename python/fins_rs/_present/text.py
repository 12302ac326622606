"""Sets a document as plain text."""

import textwrap
import unicodedata

from .document import Document, Table
from .words import printable

_WIDTH = 100


def as_text(document: Document) -> str:
    blocks = [f"{printable(document.title)}\n{_paragraph(document.lead)}"]
    blocks += [_bullets(heading, sentences) for heading, sentences in document.findings.items() if sentences]
    blocks += [_table(table) for table in document.tables]
    endings = ("Left out", document.left_out), ("Notes", document.notes)
    return "\n\n".join(blocks + [_bullets(heading, sentences) for heading, sentences in endings if sentences])


def _paragraph(text: str, first: str = "", later: str = "") -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _bullets(heading: str, sentences: list[str]) -> str:
    return "\n".join([printable(heading), *(_paragraph(sentence, "- ", "  ") for sentence in sentences)])


def _width(text: str) -> int:
    """Terminal columns: East Asian characters take two, and combining marks none."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _table(table: Table) -> str:
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])

    def pad(cell: str, width: int, align: str) -> str:
        space = " " * (width - _width(cell))
        return cell + space if align == "l" else space + cell

    lines = ["  ".join(map(pad, row, widths, table.align)).rstrip() for row in rows]
    return "\n".join([printable(table.title), *lines, *([_paragraph(table.note)] if table.note else [])])
