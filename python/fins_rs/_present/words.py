"""Numbers and labels as people read them."""

import math
from collections.abc import Sequence
from typing import Any

FOUR_FIFTHS = 0.8

TIES = {"first": "earlier rows won", "include": "all of them were selected", "exclude": "none of them was selected"}


def printable(text: str) -> str:
    """Control characters are spelt out, so that a label cannot steer a terminal or break a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def label(value: Any) -> str:
    if isinstance(value, tuple):
        return " / ".join(map(label, value))
    if value is None:
        return "(no label)"
    text = printable(str(value))
    return text if text and text == text.strip() else f'"{text}"'


def labels(values: Sequence[Any], most: int = 8) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(label, values[:most])) + more


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if abs(value) < 1e16 and (value == round(value) or abs(value) >= 1e4) else f"{value:.4g}"


def ratio(value: float) -> str:
    """Three decimals, or as many more as keep it on its own side of 0.8 and of 1."""
    if math.isnan(value):
        return "undefined"
    for digits in range(3, 18):
        text = f"{value:.{digits}f}"
        if all((float(text) < mark) == (value < mark) for mark in (FOUR_FIFTHS, 1)):
            break
    return text


def percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{share:.1%}" if share == 0 or share >= 0.001 else f"{100 * share:.2g}%"


def p_value(p: float) -> str:
    if math.isnan(p):
        return "-"
    text = f"{p:.3f}" if p >= 0.01 else f"{p:.2g}"
    return f"{p:.5f}" if float(text) == 0.05 else text


def interval(lower: float, upper: float, closed: bool) -> str:
    digits = next((d for d in range(6, 17) if f"{lower:.{d}g}" != f"{upper:.{d}g}" or lower == upper), 17)
    return f"{'[' if closed else '('}{lower:.{digits}g}, {upper:.{digits}g}]"
