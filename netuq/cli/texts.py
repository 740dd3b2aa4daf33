"""From the type of an option to its form on the command line, and from its texts to its value."""

import os
from collections import abc
from collections.abc import Sequence
from typing import Any, Literal, get_args, get_origin

import click

from netuq.analysis import Keyword, members_of
from netuq.errors import InputError
from netuq.model.conditions import Condition
from netuq.options import name_and_value

_LISTS = (list, tuple, abc.Iterable, abc.Collection, abc.Sequence)
_MAPPINGS = (dict, abc.Mapping)


def option_for(name: str, keyword: Keyword) -> click.Option:
    """The command-line option of a keyword. Unless it is given, its value is None or empty."""
    flag, text = _flag(name, keyword), keyword.option.help
    if bool in keyword.types:
        flags = flag if keyword.default is False else f"{flag}/--no-{flag[2:]}"
        return click.Option([flags, name], is_flag=True, default=None, help=text)
    repeatable = bool(keyword.option.parse or _first(keyword.types, _LISTS + _MAPPINGS))
    if repeatable:
        text += " Repeatable."
    if isinstance(keyword.default, str | int | float):
        text += f" Default: {keyword.default}."
    metavar = keyword.option.metavar or _metavar(keyword.types)
    return click.Option(
        [*flag.split(), name], multiple=repeatable, required=keyword.required, metavar=metavar, help=text
    )


def value_of(name: str, keyword: Keyword, given: str | bool | tuple[str, ...]) -> Any:
    """What the library takes for the text of an option, or for the texts of a repeated one."""
    flag, kinds = _flag(name, keyword), keyword.types
    if not isinstance(given, tuple):
        return given if isinstance(given, bool) else _scalar(flag, kinds, given)
    if keyword.option.parse:
        return keyword.option.parse(given)
    if Condition in kinds:
        return ";".join(given)
    if items := _first(kinds, _LISTS):
        return [_scalar(flag, members_of(get_args(items)[0]), text) for text in given]
    if len(given) == 1 and "=" not in given[0] and {str, int, float} & set(kinds):
        return _scalar(flag, kinds, given[0])
    metavar = keyword.option.metavar or ""
    form = metavar if "=" in metavar else "NAME=VALUE"
    pairs = [name_and_value(flag, text, form) for text in given]
    return _mapping(flag, members_of(get_args(_first(kinds, _MAPPINGS))[1]), pairs)


def _flag(name: str, keyword: Keyword) -> str:
    return keyword.option.flag or f"--{name.replace('_', '-')}"


def _mapping(flag: str, kinds: tuple[Any, ...], pairs: Sequence[tuple[str, str]]) -> dict[str, Any]:
    """Where a name may have a list of values, it has one for each time that it is given."""
    values: dict[str, Any] = {}
    for name, text in pairs:
        if items := _first(kinds, _LISTS):
            values.setdefault(name, []).append(_scalar(flag, members_of(get_args(items)[0]), text))
        elif name in values:
            raise InputError(f"{flag} gives {name} twice. Keep one.")
        else:
            values[name] = _scalar(flag, kinds, text)
    return values


def _scalar(flag: str, kinds: tuple[Any, ...], text: str) -> Any:
    if str in kinds or not {int, float} & set(kinds):
        return text
    kind, words = (float, "a number") if float in kinds else (int, "a whole number")
    try:
        # As in a study file, 1e5 is a whole number.
        if kind is int and "e" in text.lower() and float(text).is_integer():
            return int(float(text))
        return kind(text)
    except ValueError:
        raise InputError(f"{flag} needs {words} where it has '{text}'.") from None


def _first(kinds: tuple[Any, ...], origins: tuple[Any, ...]) -> Any:
    return next((kind for kind in kinds if get_origin(kind) in origins), None)


def _metavar(kinds: tuple[Any, ...]) -> str:
    if choices := _first(kinds, (Literal,)):
        return "|".join(get_args(choices))
    if items := _first(kinds, _LISTS):
        return _metavar(members_of(get_args(items)[0]))
    if _first(kinds, _MAPPINGS) and float not in kinds:
        return "NAME=VALUE"
    if _first(kinds, (os.PathLike,)):
        return "FILE"
    return "NAME" if str in kinds else "X" if float in kinds else "N"
