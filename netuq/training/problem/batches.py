"""A scale and an offset for each batch of an observable, such as each gel of a Western blot.

The observable's formula becomes `scale_pERK * (formula) + offset_pERK`, and each measurement replaces those
two names by the ones of its batch, such as `scale_pERK_gel1`.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from statistics import median

from netuq.errors import InputError, listed, require_choice, unknown
from netuq.model.base import Model
from netuq.model.kinetic.model import KineticModel
from netuq.model.maths import Formula, apply, evaluate, symbols
from netuq.model.measurements import Measurement, Measurements, Observable, split_batch
from netuq.sampling.distributions import Distribution

SCALE, OFFSET = "scale", "offset"
_PARTS = {"scale": (SCALE,), "offset": (OFFSET,), "scale and offset": (SCALE, OFFSET), "none": ()}
# The standard deviation of a scale's natural logarithm. The model's own unit may be far from the data's.
_SCALE_SPREAD = 5.0
# That spread covers a model whose levels lie within this factor of 1.
_ORDINARY_LEVELS = 1e3


class Batches:
    """What a problem's `batches` say: which observables take a scale, an offset, both or none."""

    def __init__(self, stated: Mapping[str, str]) -> None:
        self._parts: dict[str, tuple[str, ...]] = {}
        for observable, text in stated.items():
            words = sorted(set(re.findall(r"\w+", str(text).lower())) - {"and"}, reverse=True)
            require_choice(f"treatment of the batches of {observable}:", " and ".join(words), list(_PARTS))
            self._parts[observable] = _PARTS[" and ".join(words)]

    def formula(self, observable: str, formula: Formula) -> Formula:
        """The formula with the observable's scale and offset."""
        for part in self._parts.get(observable, ()):
            formula = apply("*" if part == SCALE else "+", part_name(part, observable), formula)
        return formula

    def assigned(self, data: Measurements) -> Measurements:
        """The measurements, each with the names of its batch's scale and offset."""
        if not self._parts:
            return data
        for observable in self._parts if data else ():
            if observable not in data.observables:
                raise unknown("observable in batches:", observable, data.observables)
        labelled = {row.observable for row in data if row.batch and self._parts.get(row.observable)}
        rows = []
        for row in data:
            if row.observable in labelled and not row.batch:
                raise InputError(
                    f"{row.place or 'A measurement'} names no batch for {row.observable}, as others do. "
                    "Give every one its batch, in a column 'batch'."
                )
            own = {shared: name for _, shared, name in self._names(row) if name != shared}
            rows.append(replace(row, overrides=tuple((dict(row.overrides) | own).items())))
        return Measurements(tuple(rows))

    def priors(
        self,
        model: Model,
        data: Measurements,
        stated: Mapping[str, str | Distribution],
        unscaled: Mapping[str, Observable],
    ) -> dict[str, str | Distribution]:
        """The stated priors, and one for each scale and offset. `scale_pERK` stands for all its batches."""
        sizes: dict[tuple[str, str, str, str], float] = {}
        for row in data:
            for names in self._names(row):
                key = (row.observable, *names)
                sizes[key] = max(sizes.get(key, 0.0), abs(row.value))
        families = {shared for _, _, shared, name in sizes if name != shared}
        priors = {name: prior for name, prior in stated.items() if name not in families}
        for (observable, part, shared, name), size in sizes.items():
            if name not in priors:
                priors[name] = stated.get(shared) or _default(part, size or 1.0, model, unscaled[observable])
        return priors

    def names(self, data: Measurements) -> set[str]:
        """Every name that the scales and offsets take."""
        return {name for row in data for _, *names in self._names(row) for name in names}

    def unstated(self, data: Measurements) -> list[str]:
        """A caution for each observable whose batches the problem says nothing about.

        It is an error if they would be pooled as replicates.
        """
        found: dict[str, dict[tuple[str, str], dict[str, None]]] = {}
        for row in data:
            if row.batch and row.observable not in self._parts:
                runs = found.setdefault(row.observable, {})
                runs.setdefault((row.preequilibration, row.condition), {})[row.batch] = None
        cautions = []
        for observable, runs in found.items():
            batches = dict.fromkeys(batch for run in runs.values() for batch in run)
            text = (
                f"{observable} was measured in the batches {listed(batches)}. Add 'batches: {{{observable}: "
                "scale}' to the problem to estimate a scale for each. In place of 'scale', write 'scale and "
                "offset' if each has a background too, or 'none' if their values can be pooled as they are."
            )
            if any(len(run) > 1 for run in runs.values()):
                raise InputError(text)
            if len(batches) > 1:
                cautions.append(text)
        return cautions

    def _names(self, row: Measurement) -> Iterator[tuple[str, str, str]]:
        """Each part, with its name in the formula and its name for this row's batch."""
        for part in self._parts.get(row.observable, ()):
            yield part, part_name(part, row.observable), part_name(part, row.observable, row.batch.casefold())


def with_named_batches(data: Measurements, is_known: Callable[[str], bool]) -> Measurements:
    """`pERK gel1` becomes the batch `gel1` of `pERK`, unless it is known as an observable of its own."""
    split = {name: split_batch(name) for name in data.observables}
    split = {name: parts for name, parts in split.items() if parts[1] and not is_known(name)}
    if not split:
        return data
    rows = []
    for row in data:
        observable, batch = split.get(row.observable, (row.observable, ""))
        rows.append(replace(row, observable=observable, batch=f"{row.batch} {batch}".strip()))
    return Measurements(tuple(rows))


def part_name(*words: str) -> str:
    """The name of a scale or an offset, from its part, its observable and any batch."""
    return "_".join(re.sub(r"\W", "_", word) for word in words if word)


def _default(part: str, size: float, model: Model, reading: Observable) -> Distribution:
    """A wide prior around the batch's largest value. Below a logarithm, an offset may not be negative."""
    if part == SCALE:
        shift = math.log(_typical_level(model, reading.formula))
        # The level is only a guess, so the prior still reaches the scale that a level of 1 would need.
        spread = max(_SCALE_SPREAD, abs(shift) / 2)
        return Distribution("lognormal", round(math.log(size) - shift, 2), round(spread, 2))
    return Distribution("normal" if reading.transformation == "lin" else "uniform", 0.0, size)


def _typical_level(model: Model, formula: Formula) -> float:
    """The size of a formula in a model that counts molecules, or moles. It is 1 in any ordinary model.

    What starts low is taken to reach the median of the species' initial values.
    """
    if not isinstance(model, KineticModel):
        return 1.0
    starts, definitions = model.initial_values, model.equations.definitions()
    changing = [name for name in model.species_ids or model.variables if name not in definitions]
    usual = median([starts[name] for name in changing if starts[name] > 0] or [1.0])
    values = starts | {name: max(starts[name], usual) for name in changing}
    for name, definition in definitions.items():
        values[name] = float(evaluate(definition, values))
    level = abs(float(evaluate(formula, dict.fromkeys(symbols(formula), 1.0) | values)))
    is_extreme = 0 < level < 1 / _ORDINARY_LEVELS or _ORDINARY_LEVELS < level < math.inf
    return level if is_extreme else 1.0
