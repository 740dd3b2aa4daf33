"""How a simulated change becomes an increase, a decrease or no change."""

import math
import statistics
from dataclasses import dataclass
from numbers import Real
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Option
from netuq.engines.job import STEADY
from netuq.errors import InputError, require_choice
from netuq.model.base import Model
from netuq.model.experiments import OUTCOMES
from netuq.model.parameters import Parameter, Range
from netuq.options import ProtocolOption, UntilOption
from netuq.sampling.designs import Floats

# In arrays, a call is its position here.
CALLS = (*OUTCOMES, "undetermined")
UNDETERMINED = CALLS.index("undetermined")
PROTOCOLS = ("fresh", "continued")
_DEFAULT_THRESHOLDS = {"absolute": 0.05, "relative": 0.001, "fold": 2.0}
RULES = tuple(_DEFAULT_THRESHOLDS)
_CHANGES = {
    "absolute": "at least {:g}",
    "relative": "more than {:g} times its control",
    "fold": "more than {:g}-fold",
}
# In compiled code, a rule is its position there.
ABSOLUTE, RELATIVE, FOLD = range(len(RULES))
# The ratio of two levels closer than this says more about the solver than about the network.
RESOLUTION = 1e-6
# A change below these may be the solver's own error, so it has no sign: at a steady state, and at a time.
NOISE, COURSE_NOISE = 1e-6, 1e-5
# Under the relative rule a lower control counts as this.
LEAST_CONTROL = 1e-3

RULES_EXPLAINED = (
    "absolute (the change is at least the threshold, by default 0.05), "
    "relative (the change over the control is above the threshold, by default 0.001) or "
    "fold (the ratio is above the threshold or below its inverse, by default 2)"
)


@dataclass(kw_only=True)
class Scoring:
    """The options of whatever scores experiments."""

    rule: Annotated[
        str | None,
        Option(
            f"What counts as a change: {RULES_EXPLAINED}. Default: absolute, but a Netflux sheet needs it.",
            metavar="|".join(RULES),
        ),
    ] = None
    threshold: Annotated[float | None, Option("The threshold of the rule.")] = None
    until: UntilOption = None
    protocol: ProtocolOption = "fresh"


@dataclass(frozen=True)
class Conventions:
    """The rule and its threshold, the time of the reading (None for the steady state), and the protocol."""

    rule: str
    threshold: float
    until: float | None
    protocol: str

    @classmethod
    def of(cls, options: Scoring) -> "Conventions":
        """The conventions that some options ask for, with defaults for the rest."""
        rule = options.rule or "absolute"
        require_choice("rule", rule, RULES)
        threshold, until = options.threshold, options.until
        for name, value in (("threshold", threshold), ("until", until)):
            if not isinstance(value, Real | None):
                raise InputError(f"{name} must be a number, not {value!r}.")
        protocol = options.protocol
        require_choice("protocol", protocol, PROTOCOLS)
        if until is not None and not 0 < until < math.inf:
            raise InputError(f"until must be a time above 0, not {until}. Leave it out for the steady state.")
        conventions = cls(
            rule, _DEFAULT_THRESHOLDS[rule] if threshold is None else threshold, until, protocol
        )
        conventions._threshold_range.require(f"The threshold of the {rule} rule", conventions.threshold)
        return conventions

    @property
    def time(self) -> float:
        """When runs are read."""
        return STEADY if self.until is None else float(self.until)

    @property
    def method(self) -> str:
        """These conventions, as sentences of a paper's methods."""
        when = "the steady state" if self.until is None else f"time {self.until:g}"
        start = "where its control ended" if self.protocol == "continued" else "from the initial state"
        change = _CHANGES[self.rule].format(self.threshold)
        return (
            f"A readout counted as changed if it moved by {change}, at {when}. Treated runs started {start}."
        )

    @property
    def _threshold_range(self) -> Range:
        return Range(float(self.rule == "fold"), open=True)

    def threshold_parameter(self, model: Model) -> Parameter:
        """The threshold as something that a study can vary. A model's own `threshold` keeps that name."""
        name = "threshold(rule)" if "threshold" in getattr(model, "ids", ()) else "threshold"
        return Parameter(name, "threshold", 0, self.threshold, self._threshold_range)

    def calls(
        self, values: Floats, rows: NDArray[np.intp], thresholds: Floats | None = None, unit: float = 1.0
    ) -> NDArray[np.int8]:
        """Each experiment's position in `CALLS`, with a column per sample. NaN is undetermined.

        `rows` holds the rows of `values` of the controls, and then those of the treatments. The floors of the
        relative and fold rules are multiplied by `unit`.
        """
        from netuq.validation.kernels import classify

        count = values.shape[1]
        limits = np.full(count, self.threshold if thresholds is None else thresholds, dtype=float)
        calls = np.empty((rows.shape[1], count), dtype=np.int8)
        rule, floors = RULES.index(self.rule), (LEAST_CONTROL * unit, RESOLUTION * unit)
        classify(np.ascontiguousarray(values), np.ascontiguousarray(rows), rule, limits, *floors, calls)
        return calls


def unit_of(model: Model) -> float:
    """What counts as a level of 1. It is less in a kinetic model whose amounts are small, as in mol/l."""
    initial = getattr(model, "initial_values", {})
    present = [level for species in model.species_ids if (level := abs(initial.get(species, 0.0))) > 0]
    return min(1.0, statistics.median(present)) if present else 1.0
