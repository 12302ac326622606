"""The errors that the Python side raises."""

from collections.abc import Iterable
from importlib import import_module
from itertools import islice
from typing import Any

from ._core import InputError

__all__ = ["InputError", "UnknownName", "listing", "require", "unknown", "whole_number"]


class UnknownName(InputError, KeyError):
    """Also a KeyError, so that results behave as mappings."""

    __str__ = InputError.__str__


def listing(values: Iterable[object], most: int = 20) -> str:
    shown = [repr(value) for value in islice(values, most + 1)]
    return ", ".join(shown if len(shown) <= most else [*shown[:most], "..."]) or "none"


def unknown(what: str, name: object, known: Iterable[object]) -> UnknownName:
    return UnknownName(f"{what} {name!r}; the known ones are {listing(known, 50)}")


def whole_number(name: str, value: Any, least: int = 0) -> int:
    try:
        number: int = value.__index__()
    except (AttributeError, TypeError):
        number = least - 1
    if number < least or isinstance(value, bool):
        raise InputError(f"{name} is {value!r}, but must be a whole number of {least} or more")
    return number


def require(module: str, extra: str | None = None) -> Any:
    """Imports an optional dependency, or says how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        if (error.name or "").partition(".")[0] != package:
            raise
        target = f'"fins_rs[{extra}]"' if extra else package
        raise ModuleNotFoundError(f"this needs {package}: pip install {target}", name=package) from None
