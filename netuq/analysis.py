"""How an analysis is declared. Its function, its command and its study entry all follow from that."""

from __future__ import annotations

import inspect
import textwrap
import types
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import (
    Annotated,
    Any,
    ClassVar,
    Generic,
    NamedTuple,
    ParamSpec,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from netuq.results import Result

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome", bound=Result, covariant=True)


@dataclass(frozen=True)
class Option:
    """Stands beside a field's type, as in `Annotated[int, Option("How many samples to draw.")]`.

    The rest is for the command line: a `flag` other than the field's name, a name for the value, and a way to
    `parse` the texts of a repeated option where the type does not say how. Where the value is a mapping of
    labels to sets of options, `nested` gives those options, so that a study file can check them.
    """

    help: str
    flag: str | None = None
    metavar: str | None = None
    parse: Callable[[Sequence[str]], Any] | None = None
    nested: Callable[[], Mapping[str, Keyword]] | None = None


class Export(NamedTuple):
    """A further file that a command can `save` from its result. `check` sees the analysis before the work.

    Both take the path, and by name the text of each of the further `options` that was given.
    """

    option: Option
    save: Callable[..., object]
    check: Callable[..., None] | None = None
    options: Mapping[str, Option] = {}


@dataclass
class Analysis(ABC, Generic[Outcome]):
    """The fields of a subclass are the inputs and options of an analysis, and its docstring is the help."""

    # By the name of the command's option.
    exports: ClassVar[Mapping[str, Export]] = {}
    # Whether the command prints the main table as CSV, when no file is asked for.
    prints_table: ClassVar[bool] = False

    @abstractmethod
    def prepare(self) -> Callable[[], Outcome]:
        """Check the input, simulate nothing, and return the work that is left to do."""

    def run(self) -> Outcome:
        """Check the input, and do the work."""
        return self.prepare()()


class Keyword(NamedTuple):
    """A parameter of a function or a field of an analysis, with the `types` of its union."""

    types: tuple[Any, ...]
    default: Any = inspect.Parameter.empty
    positional: bool = False
    option: Option = Option("")

    @property
    def required(self) -> bool:
        """Whether it has no default."""
        return self.default is inspect.Parameter.empty

    def classes(self, base: type) -> list[type]:
        """Those of its types that derive from a class."""
        return [kind for kind in self.types if derives(kind, base)]


def analysis(declaration: Callable[Arguments, Analysis[Outcome]], name: str) -> Callable[Arguments, Outcome]:
    """The public function of an analysis. Editors and `help()` show the fields as its keywords."""

    def function(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Outcome:
        return declaration(*args, **kwargs).run()

    hints, parameters = get_type_hints(declaration), inspect.signature(declaration).parameters
    options = keywords(declaration)
    shown = [parameters[key].replace(annotation=hints[key]) for key in options]
    explained = [
        textwrap.fill(f"- `{key}`: {keyword.option.help}", 100, subsequent_indent="  ")
        for key, keyword in options.items()
    ]
    function.__name__ = function.__qualname__ = name
    function.__module__ = declaration.__module__
    function.__doc__ = "\n".join([inspect.cleandoc(declaration.__doc__ or ""), "", *explained])
    signature = inspect.Signature(shown, return_annotation=result_type(declaration))
    vars(function).update(__signature__=signature, declaration=declaration)
    return function


@cache
def keywords(function: Callable[..., Any]) -> dict[str, Keyword]:
    """What a function or a dataclass takes: the positional first, and a class's own before its bases'."""
    hints, found = get_type_hints(function, include_extras=True), {}
    parameters = inspect.signature(function).parameters
    declared = [key for base in getattr(function, "__mro__", ()) for key in inspect.get_annotations(base)]
    positional = [key for key, parameter in parameters.items() if parameter.kind != parameter.KEYWORD_ONLY]
    for key in filter(parameters.__contains__, dict.fromkeys([*positional, *declared, *parameters])):
        hint, option = hints[key], Option("")
        if get_origin(hint) is Annotated:
            hint, *_, option = get_args(hint)
        found[key] = Keyword(members_of(hint), parameters[key].default, key in positional, option)
    return found


def result_type(declaration: Any) -> type[Result]:
    """What the work of an analysis gives."""
    result: type[Result] = get_args(get_type_hints(declaration.prepare)["return"])[-1]
    return result


def members_of(hint: Any) -> tuple[Any, ...]:
    """The types of a union, or the one type."""
    return get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)


def derives(hint: Any, base: type) -> bool:
    """Whether an annotation is a class with that base."""
    return isinstance(hint, type) and base in hint.__mro__
