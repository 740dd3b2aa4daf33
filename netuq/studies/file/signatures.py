"""Reads the parameters of a function, and their types, from its annotations."""

from __future__ import annotations

import ast
import inspect
import sys
import types
import typing
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, get_args, get_origin

import numpy as np

from netuq.files import PathLike


class Slot(NamedTuple):
    """A parameter: the types of its union, and how it is passed."""

    types: tuple[Any, ...]
    required: bool
    kind: Any = inspect.Parameter.KEYWORD_ONLY

    def classes(self, base: type) -> list[type]:
        """Those of its types that derive from a class."""
        return [one for one in self.types if derives(one, base)]


@cache
def slots(function: Callable[..., Any]) -> dict[str, Slot]:
    """Each parameter of a function, with those of its `**options: Unpack[...]`."""
    hints, found = hints_of(function), {}
    for name, parameter in inspect.signature(function).parameters.items():
        hint = hints.get(name, Any)
        if parameter.kind is not parameter.VAR_KEYWORD:
            found[name] = Slot(members_of(hint), parameter.default is parameter.empty, parameter.kind)
        elif get_origin(hint) is typing.Unpack:
            found |= keys_of(get_args(hint)[0])
    return found


def keys_of(options: Any) -> dict[str, Slot]:
    """The keys of a TypedDict."""
    return {
        key: Slot(members_of(one), key in options.__required_keys__) for key, one in hints_of(options).items()
    }


def hints_of(owner: Any) -> dict[str, Any]:
    """The annotations of a function or class, also those whose names are imported only for type checkers."""
    names = {"pd": import_module("pandas"), "PathLike": PathLike} | _checking_imports(owner.__module__)
    # What ArrayLike is made of is private to NumPy, and changes between its versions.
    return typing.get_type_hints(owner, localns=names | {"ArrayLike": np.ndarray})


@cache
def _checking_imports(module: str) -> dict[str, Any]:
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    names: dict[str, Any] = {}
    for statement in (one for block in tree.body if isinstance(block, ast.If) for one in block.body):
        if isinstance(statement, ast.ImportFrom) and statement.module:
            source = import_module(statement.module)
            names |= {one.asname or one.name: getattr(source, one.name) for one in statement.names}
        elif isinstance(statement, ast.Import):
            names |= {one.asname or one.name: import_module(one.name) for one in statement.names}
    # An alias may itself be text.
    return {name: typing.ForwardRef(one) if isinstance(one, str) else one for name, one in names.items()}


def members_of(hint: Any) -> tuple[Any, ...]:
    """The types of a union, or the one type."""
    return get_args(hint) if get_origin(hint) in (typing.Union, types.UnionType) else (hint,)


def derives(hint: Any, base: type) -> bool:
    """Whether an annotation is a class with that base."""
    return isinstance(hint, type) and base in hint.__mro__
