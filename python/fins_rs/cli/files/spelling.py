"""When two pieces of text count as the same."""

import unicodedata


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b").strip()


def fold(text: str) -> str:
    return tidy(text).casefold()
