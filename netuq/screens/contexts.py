"""The contexts in which a screen is run, and the times at which it is read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from netuq.engines.job import STEADY
from netuq.errors import InputError, counted, listed, located, require_choice
from netuq.model.base import Model
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind, Range, kind_of
from netuq.validation.conventions import Conventions, Scoring

# The context that adds nothing to the background.
BASELINE = "baseline"
_STATED_ASSIGNMENTS = 6


class Reading(NamedTuple):
    """One context at one time."""

    context: str
    time: float


@dataclass(frozen=True)
class Readings:
    """Each context at each time, nested in that order. `backgrounds` has the whole condition of each context.

    Tables have a column for the context if the user `named` them, and one for the time if there are several.
    `about` says what several contexts have in common, and `stated` is the background in short.
    """

    backgrounds: Mapping[str, Condition]
    times: tuple[float, ...]
    named: bool
    about: str = ""
    stated: str = ""

    def __len__(self) -> int:
        return len(self.backgrounds) * len(self.times)

    @property
    def each(self) -> list[Reading]:
        """All of them, in order."""
        return [Reading(context, time) for context in self.backgrounds for time in self.times]

    @property
    def levels(self) -> dict[str, Sequence[object]]:
        """What tells the readings apart in a table, by the name of the column."""
        levels: dict[str, Sequence[object]] = {"context": list(self.backgrounds)} if self.named else {}
        return levels | ({"time": self.times} if len(self.times) > 1 else {})

    def find(self, context: str | None, time: float | None) -> Reading:
        """The reading with that context and time. Either may be left out if there is only one."""
        if context is None and len(self.backgrounds) > 1:
            raise InputError(f"Choose a context with at(context=...): {listed(self.backgrounds)}.")
        if context is not None:
            require_choice("context", context := str(context).strip(), list(self.backgrounds))
        if (time is None and len(self.times) > 1) or time not in (None, *self.times):
            raise InputError(f"Choose a time with at(time=...): {listed(f'{at:g}' for at in self.times)}.")
        return Reading(context or next(iter(self.backgrounds)), time or self.times[0])

    def only(self, reading: Reading) -> Readings:
        """Just that one."""
        backgrounds = {reading.context: self.backgrounds[reading.context]}
        return replace(self, backgrounds=backgrounds, times=(reading.time,), named=False)

    def label(self, reading: Reading) -> str:
        """A short name, for an axis or a list."""
        parts = [reading.context] if len(self.backgrounds) > 1 or len(self.times) == 1 else []
        return ", ".join([*parts, f"time {reading.time:g}"] if len(self.times) > 1 else parts)

    def __str__(self) -> str:
        name, *others = self.backgrounds
        if others:
            where = f"in {counted(len(self.backgrounds), 'context')}{self.about}"
        elif name != BASELINE:
            where = f"in the context {name}"
        else:
            where = f"under {self.stated}" if self.stated else "with the model's own inputs"
        if len(self.times) > 1:
            return f"{where}, at {len(self.times)} times from {self.times[0]:g} to {self.times[-1]:g}"
        return f"{where}, at {'the steady state' if self.times[0] == STEADY else f'time {self.times[0]:g}'}"


def readings_of(
    model: Model,
    given: ConditionLike,
    contexts: Mapping[str, Condition],
    times: tuple[float, ...],
    each_input: float | None,
) -> Readings:
    """Each context on top of the background or, if there is none, the background alone."""
    background = model.resolve(given)
    stated = _in_short(model, given)
    each = {name: _readable(model, background + added) for name, added in contexts.items()}
    about = "" if each_input is None else f" (each input in turn at {each_input:g})"
    about += f" on top of {stated}" if stated else ""
    return Readings(each or {BASELINE: _readable(model, background)}, times, bool(contexts), about, stated)


def _in_short(model: Model, given: ConditionLike) -> str:
    """A condition for a title: by the names that the model's file gives it, or by its first assignments."""
    if isinstance(given, str) and any("=" not in part for part in given.split(";") if part.strip()):
        return given
    each = [str(Condition((pair,))) for pair in _readable(model, model.resolve(given))]
    hidden = len(each) - _STATED_ASSIGNMENTS
    return "; ".join(each) if hidden < 2 else f"{'; '.join(each[:-hidden])} and {hidden:,} more"


def _readable(model: Model, condition: Condition) -> Condition:
    """The condition with an input's weight named by its species, as w(Stretch) says more than w(r1)."""

    def spelled(name: str) -> str:
        if isinstance(model, LogicNetwork) and kind_of(name) == Kind.W:
            by_species = Kind.W.of(model.species_of(model.parameter(name)))
            # A species may have no input reaction, or several.
            with suppress(InputError):
                return by_species if model.parameter(by_species).name == name else name
        return name

    return Condition(tuple((spelled(name), value) for name, value in model.resolve(condition)))


def parse_contexts(texts: Sequence[str]) -> dict[str, ConditionLike]:
    """The contexts of texts such as `stretched: w(Stretch)=0.7`. One without a name is called by its text."""
    contexts: dict[str, ConditionLike] = {}
    for text in texts:
        name, colon, condition = (part.strip() for part in text.partition(":"))
        # A signal and the name of a gate hold colons too, but within brackets.
        if not colon or name.count("(") > name.count(")"):
            name, condition = text.strip(), text
        elif not name:
            raise InputError(f"--context takes 'NAME: CONDITION', as in 'PE: w(PE)=0.1', and not '{text}'.")
        if name in contexts:
            raise InputError(f"--context gives {name} twice. Keep one.")
        contexts[name] = condition
    return contexts


def contexts_of(
    model: Model, named: Mapping[str, ConditionLike] | None, each_input: float | None
) -> dict[str, Condition]:
    """What each context adds to the background. It is empty if none was asked for."""
    contexts = {} if each_input is None else _each_input(model, each_input)
    if named is not None and not (isinstance(named, Mapping) and named):
        raise InputError("contexts maps names to conditions, as in {'stretched': 'w(Stretch)=0.7'}.")
    for key, condition in (named or {}).items():
        if not (name := str(key).strip()) or name in contexts:
            raise InputError(f"Each context needs a name of its own, and '{name}' is empty or taken.")
        with located(f"Context {name}"):
            contexts[name] = model.resolve(condition)
    return contexts


def _each_input(model: Model, weight: float) -> dict[str, Condition]:
    Range(0, 1).require("each_input", weight)
    if not isinstance(model, LogicNetwork) or not any(reaction.is_input for reaction in model.reactions):
        raise InputError(f"{model.name} has no input reactions to take in turn. Name its contexts instead.")
    contexts = {BASELINE: Condition()}
    for at, reaction in enumerate(model.reactions):
        if reaction.is_input:
            raised = model.resolve({model.parameter_at(Kind.W, at).name: weight})
            # A gene at one level is above all the lower ones too.
            levels = model.levels_beside(reaction.product)
            for level in levels[levels.index(reaction.product) :]:
                if any(model.reactions[other].is_input for other in model.producers[level]):
                    contexts[level] = contexts.get(level, Condition()) + raised
    return contexts


def times_of(until: float | Sequence[float] | None, protocol: str) -> tuple[float, ...]:
    """The times at which runs are read, in order."""
    given = list(until) if isinstance(until, Iterable) and not isinstance(until, str) else [until]
    if not given:
        raise InputError("The list of times is empty. Leave `until` out for the steady state.")
    return tuple(sorted({Conventions.of(Scoring(until=time, protocol=protocol)).time for time in given}))
