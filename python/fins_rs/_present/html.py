"""Sets a document as HTML. It is built as a tree, so users' text can only ever be text."""

import base64
import json
from importlib.resources import files
from xml.etree.ElementTree import Element, SubElement, tostring

from .._core import __version__
from .document import Chart, Document, Table, json_value
from .words import printable


def as_fragment(document: Document) -> str:
    root = Element("div")
    _fill(root, document, "h3", "h4")
    return tostring(root, "unicode", method="html")


def as_page(document: Document) -> str:
    page = Element("html", lang="en")
    head = SubElement(page, "head")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy"}, content=policy)
    _add(head, "title", document.title)
    SubElement(head, "style").text = files(__package__).joinpath("page.css").read_text("utf-8")
    main = SubElement(SubElement(page, "body"), "main")
    _fill(main, document, "h1", "h2")

    _add(main, "h2", "To repeat this audit")
    settings = json_value(document.settings) | {"fins_rs version": __version__}
    rows = [
        (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in settings.items()
    ]
    _table(main, Table("", ("setting", "value"), "ll", rows))
    # With only ASCII in it, the page survives whatever encoding it is saved in.
    return f"<!DOCTYPE html>\n{tostring(page, 'us-ascii', method='html').decode('ascii')}\n"


def _add(parent: Element, tag: str, text: str, **attributes: str) -> Element:
    element = SubElement(parent, tag, attributes)
    element.text = printable(text)
    return element


def _fill(root: Element, document: Document, title_tag: str, heading_tag: str) -> None:
    def bullets(heading: str, sentences: list[str]) -> None:
        if sentences:
            _add(root, heading_tag, heading)
            items = SubElement(root, "ul")
            for sentence in sentences:
                _add(items, "li", sentence)

    _add(root, title_tag, document.title)
    _add(root, "p", document.lead)
    for heading, sentences in document.findings.items():
        bullets(heading, sentences)
    if document.charts:
        _add(root, heading_tag, "Charts")
    for chart in document.charts:
        _chart(root, chart)
    if title_tag == "h1":
        _add(root, heading_tag, "Tables")
    for table in document.tables:
        _table(root, table)
    bullets("Left out", document.left_out or (["Nothing."] if title_tag == "h1" else []))
    bullets("Notes", document.notes)


def _chart(root: Element, chart: Chart) -> None:
    from .plots import as_svg

    source = "data:image/svg+xml;base64," + base64.b64encode(as_svg(chart.draw)).decode("ascii")
    figure = SubElement(root, "figure")
    _add(figure, "figcaption", chart.description)
    SubElement(figure, "img", src=source, alt=printable(chart.description))


def _table(root: Element, table: Table) -> None:
    element = SubElement(SubElement(root, "section"), "table")
    if table.title:
        _add(element, "caption", table.title)
    styles = ["text-align:" + {"l": "left", "r": "right"}[align] for align in table.align]
    for section, tag, rows in (("thead", "th", [table.header]), ("tbody", "td", table.rows)):
        body = SubElement(element, section)
        for row in rows:
            line = SubElement(body, "tr")
            for cell, style in zip(row, styles, strict=True):
                _add(line, tag, cell, style=style)
    if table.note:
        _add(root, "p", table.note, **{"class": "note"})
