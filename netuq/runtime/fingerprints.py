"""Hashes that tell whether some work would be the same again: of values, of files, and of netuq itself."""

from __future__ import annotations

import hashlib
import types
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from netuq.errors import InputError

_ATOMS = frozenset({str, int, float, bool, complex, bytes, range, type(None)})


@cache
def source_hash() -> str:
    """The hash of netuq's code, which can change while its version number stays."""
    package = Path(__file__).parents[1]
    files = sorted(package.rglob("*.py"), key=lambda file: file.relative_to(package).parts)
    return hashlib.sha256(b"".join(file.read_bytes().replace(b"\r", b"") for file in files)).hexdigest()


def file_hash(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def fingerprint(value: object) -> str:
    """A hash of what a value holds, the same in every process.

    A pickle would not do: it varies with the order of sets, with which strings are shared, and with the
    cached properties that have been used.
    """
    # Each value is kept beside its hash, so that its id is not used again.
    known: dict[int, tuple[object, str]] = {}
    # No recursion, because formulas nest deeply.
    pending: list[tuple[object, Iterator[object], list[str]]] = [(None, iter([value]), [])]
    while True:
        owner, parts, texts = pending[-1]
        for part in parts:
            if type(part) in _ATOMS:
                texts.append(repr(part))
            elif id(part) in known:
                texts.append(known[id(part)][1])
            else:
                known[id(part)] = part, f"cycle {len(pending)}"
                pending.append((part, iter(_parts(part)), [type(part).__qualname__]))
                break
        else:
            digest = hashlib.sha256("\0".join(texts).encode()).hexdigest()
            pending.pop()
            if not pending:
                return digest
            known[id(owner)] = owner, digest
            pending[-1][2].append(digest)


def _parts(value: Any) -> Sequence[object]:
    if isinstance(value, tuple | list):
        return value
    if type(value) is dict:
        return [*value, *value.values()]
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        content = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return str(value.dtype), value.shape, content.digest()
    if isinstance(value, type | types.ModuleType):
        return (repr(value),)
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(function := getattr(value, "py_func", value), types.FunctionType):
        return _function_parts(function)
    return _object_parts(value)


def _function_parts(function: types.FunctionType) -> Sequence[object]:
    code = function.__code__
    held = [cell.cell_contents for cell in function.__closure__ or ()]
    if function.__module__.partition(".")[0] == "netuq" or "site-packages" in code.co_filename:
        return function.__module__, function.__qualname__, code.co_firstlineno, function.__defaults__, held
    # No version number stands for a user's own function.
    used = [function.__globals__.get(name) for name in code.co_names]
    return code, function.__defaults__, function.__kwdefaults__, held, used


def _object_parts(value: Any) -> Sequence[object]:
    """What pickle would store of an object, without what is incidental."""
    if isinstance(value, np.ufunc):
        return (value.__name__,)
    reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return (reduced,)
    maker, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    if type(state) is dict:
        skipped = _incidental(value.__class__)
        state = {name: state[name] for name in sorted(state, key=str) if name not in skipped}
    return getattr(maker, "__qualname__", maker), arguments, state, list(items or ()), list(pairs or ())


@cache
def _incidental(kind: type) -> frozenset[str]:
    """Cached properties, and the `origin` of a table's row, which only messages use."""
    names = {name for name in dir(kind) if isinstance(getattr(kind, name, None), cached_property)}
    origin = getattr(kind, "__dataclass_fields__", {}).get("origin")
    return frozenset(names | {"origin"} if origin and not origin.compare else names)
