"""Numba's decorators as netuq uses them, with a disk cache that follows every file a kernel is made from."""

import gc
import hashlib
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler import Compiler

from netuq.caches import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (netuq[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_HELPER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}


class _Compiler(Compiler):  # type: ignore[misc]
    """Compiles without collecting garbage, which would walk Numba's many objects again and again."""

    def compile_extra(self, function: Any) -> Any:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_enabled:
                gc.enable()


def kernel(function: Function) -> Function:
    """Compile a function that releases the GIL, and cache it on disk."""
    return _cached(function)


def allocating_kernel(function: Function) -> Function:
    """A `kernel` that makes arrays. If its first caller counted no references, a plain one could not."""
    return _cached(function, _nrt=True)


def inlined(function: Function) -> Function:
    """Compile a helper of kernels. It counts no references, so it must not allocate an array."""
    return cast(Function, numba.njit(function, forceinline=True, **_HELPER))


def subroutine(function: Function) -> Function:
    """As `inlined`, for a helper that is too large to copy into each caller."""
    return cast(Function, numba.njit(function, **_HELPER))


def _cached(function: Function, **options: bool) -> Function:
    # Numba watches only a kernel's own file, so after an upgrade it would run old helpers from its cache.
    # It names the cache's files after the function.
    function.__qualname__ += f"_{_sources_hash(Path(function.__code__.co_filename))}"
    jit = partial(numba.njit, function, nogil=True, error_model="numpy", pipeline_class=_Compiler, **options)
    # Files beside the package would outlive it, and Python would then take their folder for netuq.
    chosen = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = chosen or str(cache_folder() / "solvers")
    try:
        return cast(Function, jit(cache=True))
    except RuntimeError:
        # Numba found no folder that it can write to. That should cost only time.
        return cast(Function, jit())
    finally:
        numba.config.CACHE_DIR = chosen


@cache
def _sources_hash(file: Path) -> str:
    """Of a file, and of all netuq's modules that importing it imports."""
    files = [file]
    for known in files:
        files += [other for other in _source(known)[1] if other not in files]
    return hashlib.sha256(b"".join(_source(known)[0] for known in files)).hexdigest()[:12]


@cache
def _source(file: Path) -> tuple[bytes, list[Path]]:
    """A file's text, and the files that it imports."""
    text, imported = file.read_bytes(), []
    for module, names in _IMPORT.findall(text):
        place = _ROOT.joinpath(*module.decode().split("."))
        # A name in a package is one of its modules, or comes from its __init__.py.
        inside = ["__init__", *re.findall(r"\w+", names.decode())]
        members = [place / name for name in inside] if place.is_dir() else [place]
        imported += [member.with_suffix(".py") for member in members]
    return text, list(dict.fromkeys(filter(Path.is_file, imported)))
