"""From the type of an option to what a study file may say for it."""

from __future__ import annotations

import os
import types
from collections import abc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)

from netuq import limits
from netuq.analysis import Keyword, derives, keywords, members_of
from netuq.errors import InputError, Problems, require_choice
from netuq.formats.yaml import Section
from netuq.model.signals import Signal, parse_signal
from netuq.results import Result
from netuq.sampling.distributions import Distribution
from netuq.sampling.draws import HasDraws
from netuq.training.mcmc.samplers import Sampler
from netuq.training.mcmc.settings import SAMPLERS

_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_LISTS = (list, set, frozenset, abc.Iterable, abc.Collection, abc.Sequence)
_CONFIG = ConfigDict(coerce_numbers_to_str=True)


@dataclass(frozen=True)
class Reference:
    """Stands for the result of an earlier analysis, or for the model that it `fitted`."""

    name: str
    fitted: bool = False


class Context(NamedTuple):
    """The folder to which paths are relative, and the type of each earlier result."""

    folder: Path
    earlier: Mapping[str, type]

    def path(self, text: str) -> Path:
        """A path as the study file means it."""
        if "\0" in text or max(map(len, Path(text).parts), default=0) > 250:
            raise InputError(f"{text!r:.80} cannot be the name of a file.")
        return self.folder / (Path.home() / text[2:] if text.startswith("~/") else text)

    def supplying(self, wanted: type) -> list[str]:
        """The earlier analyses whose results are of that type."""
        return [name for name, kind in self.earlier.items() if supplies(kind, wanted)]


def supplies(kind: type, wanted: type) -> bool:
    """Whether a result of one type can stand where another is wanted."""
    if wanted is HasDraws:
        return hasattr(kind, "draws") and not callable(kind.draws)
    return issubclass(kind, wanted)


def checked_options(
    section: Section, wanted: Mapping[str, Keyword], context: Context, problems: Problems
) -> dict[str, Any]:
    """Those of a section's values that are `wanted`, as their function takes them."""
    options = {}
    for key, keyword in wanted.items():
        try:
            with problems.at(section.place(key)):
                if key in section:
                    options[key] = _checked(key, section[key], keyword, context)
                elif keyword.required:
                    raise InputError(f"'{key}' is missing.")
        except _InnerFaultsError as faults:
            problems.messages += faults.args
    return options


class _InnerFaultsError(Exception):
    """Faults within an option, which name their own lines."""


def _checked(key: str, value: object, keyword: Keyword, context: Context) -> Any:
    """A value of the file as the function takes it. A path becomes a `Path`, and a result a `Reference`."""
    form = _form_of(keyword, context)
    if form is None:
        raise InputError(f"{key} can be given only from Python.")
    try:
        return TypeAdapter(form.type, config=_CONFIG).validate_python(value)
    except ValidationError as error:
        for fault in error.errors():
            if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
                raise InputError(f"{key}: {cause}") from None
        given = "nothing" if value is None else f"{value!r:.80}"
        raise InputError(f"{key} takes {form.words}, and was given {given}.") from None


class _Form(NamedTuple):
    """A type that pydantic checks, and the words for it."""

    type: Any
    words: str


class _Span(BaseModel, extra="forbid", allow_inf_nan=False):
    start: float = Field(0.0, alias="from")
    to: float
    points: int = Field(101, ge=2, le=limits.STUDY_VALUES)


def _spread(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    span = _Span.model_validate(value)
    # Rounded, so that 0.1 to 0.9 holds 0.3 and not its neighbour.
    return [float(f"{number:.14g}") for number in np.linspace(span.start, span.to, span.points)]


_NUMBERS = _Form(
    Annotated[list[float], BeforeValidator(_spread)], "a list of numbers, or {from: 0, to: 10, points: 101}"
)


def _form_of(keyword: Keyword, context: Context) -> _Form | None:
    if keyword.option.nested:
        options = _options(keyword.option.nested(), context)
        return _Form(types.GenericAlias(dict, (str, options.type)), "names, each with its options")
    return _union(keyword.types, context)


def _union(members: tuple[Any, ...], context: Context) -> _Form | None:
    """What YAML can say of a union. Text stands for the path, distribution or signal beside it."""
    origins = {get_origin(member) or member for member in members}
    if origins & {os.PathLike, Path, Distribution}:
        members = tuple(member for member in members if member is not str)
    if str in origins:
        members = tuple(member for member in members if member is not Signal)
    forms = [form for member in members if (form := _form(member, context))]
    # A name of an earlier analysis wins over a file of that name.
    forms.sort(key=lambda form: "earlier" not in form.words)
    if not forms:
        return None
    union = reduce(or_, [form.type for form in forms])
    if type(None) in members:
        union |= None
    return _Form(union, " or ".join(dict.fromkeys(form.words for form in forms)))


def _form(hint: Any, context: Context) -> _Form | None:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint in _WORDS:
        return _Form(
            hint if hint in (bool, str) else Annotated[hint, BeforeValidator(_no_truth)], _WORDS[hint]
        )
    if hint in (Any, object):
        return _Form(Any, "any value")
    if origin is Literal:
        return _Form(hint, " or ".join(map(str, arguments)))
    if origin in (os.PathLike, Path):
        return _text(lambda text: _existing_file(context.path(text)), "a file")
    if hint is Distribution:
        return _text(lambda text: Distribution.parse(text) and text, "a distribution such as uniform(0.8, 1)")
    if hint is Sampler:
        return _sampler(context)
    if hint is Signal:
        return _text(parse_signal, "a signal such as pulse(1, 2)")
    if hint is HasDraws or derives(hint, Result):
        return _reference(hint, context.supplying(hint))
    if origin in (dict, abc.Mapping):
        keys, values = (_union(members_of(argument), context) for argument in arguments)
        return keys and values and _Form(dict[keys.type, values.type], f"names, each with {values.words}")  # type: ignore[name-defined]
    if origin is tuple and arguments[-1] is not Ellipsis:
        parts = [_union(members_of(argument), context) for argument in arguments]
        fixed = types.GenericAlias(tuple, tuple(part.type for part in parts if part))
        return _Form(fixed, f"a list of {len(parts)} values") if all(parts) else None
    if origin is tuple or origin in _LISTS:
        item = _NUMBERS if arguments[0] is float else _list(_union(members_of(arguments[0]), context))
        return (
            _Form(Annotated[item.type, AfterValidator(tuple)], item.words)
            if item and origin is tuple
            else item
        )
    return None


def _options(wanted: Mapping[str, Keyword], context: Context) -> _Form:
    def check(value: Any) -> dict[str, Any]:
        if not isinstance(value, Section | None):
            raise ValueError
        section, problems = value or Section(""), Problems()
        section.refuse_unknown(wanted, "key", problems)
        options = checked_options(section, wanted, context, problems)
        if problems.messages:
            raise _InnerFaultsError(*problems.messages)
        return options

    return _Form(Annotated[Any, AfterValidator(check)], "its options")


def _sampler(context: Context) -> _Form:
    def make(given: dict[str, Any]) -> Sampler:
        ((name, settings),) = given.items()
        require_choice("sampler", name, list(SAMPLERS))
        form = _options(keywords(SAMPLERS[name]), context)
        sampler: Sampler = SAMPLERS[name](**TypeAdapter(form.type).validate_python(settings))
        return sampler

    return _Form(
        Annotated[dict[str, Any], AfterValidator(make)], "a sampler such as {metropolis: {step: 0.2}}"
    )


def _list(item: _Form | None) -> _Form | None:
    def as_list(value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    if item is None:
        return None
    items: Any = types.GenericAlias(list, item.type)
    return _Form(Annotated[items, BeforeValidator(as_list)], f"a list, each item {item.words}")


def _no_truth(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError
    return value


def _text(convert: Callable[[str], object], words: str) -> _Form:
    return _Form(Annotated[str, AfterValidator(convert)], words)


def _reference(wanted: type, names: list[str]) -> _Form:
    def refer(name: str) -> Reference:
        if name not in names:
            raise ValueError
        return Reference(name)

    what = "training" if wanted is HasDraws else "analysis"
    return _text(
        refer, f"the name of an earlier {what} ({', '.join(names[:12]) or 'there is none that suits'})"
    )


def _existing_file(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"There is no file {str(path)[:300]}. Paths are relative to the study file.")
    return path
