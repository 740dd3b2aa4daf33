"""Parameters, their names in Netflux's notation, and the values that they may take."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from netuq.errors import InputError

Names = str | Sequence[str]

_CALL = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL)


@dataclass(frozen=True)
class Range:
    """The finite values from `low` to `high`. An open range leaves out both ends."""

    low: float = -math.inf
    high: float = math.inf
    open: bool = False
    binary: bool = False

    def __contains__(self, value: float) -> bool:
        if self.binary:
            return value in (0, 1)
        inside = self.low < value < self.high if self.open else self.low <= value <= self.high
        return inside and math.isfinite(value)

    def __str__(self) -> str:
        if self.binary:
            return "0 or 1"
        if math.isinf(self.low):
            return "a finite number"
        if math.isinf(self.high):
            return f"{'above' if self.open else 'at least'} {self.low:g}"
        ends = "between {:g} and {:g}, exclusive" if self.open else "from {:g} to {:g}"
        return ends.format(self.low, self.high)

    def require(self, name: str, value: float) -> None:
        """Refuse a value outside this range."""
        if value not in self:
            raise InputError(f"{name} must be {self}, not {value:g}.")


class Kind(StrEnum):
    """The kinds of parameter, each spelled as in a name such as `ymax(Akt)`."""

    W = "w"
    N = "n"
    EC50 = "EC50"
    YMAX = "ymax"
    TAU = "tau"
    Y0 = "y0"
    CLAMP = "clamp"
    SWITCH = "switch"
    # The dose of a drug that acts on a species.
    COMPETITIVE_AGONIST = "competitive_agonist"
    COMPETITIVE_ANTAGONIST = "competitive_antagonist"
    NONCOMPETITIVE_AGONIST = "noncompetitive_agonist"
    NONCOMPETITIVE_ANTAGONIST = "noncompetitive_antagonist"
    # Only in a kinetic model, where the name is the bare ID.
    PARAMETER = "parameter"
    SIZE = "size"

    def __repr__(self) -> str:
        return repr(self.value)

    def of(self, owner: str) -> str:
        """The name of this parameter of a species, a reaction or a gate."""
        return f"{self}({owner})"


COMPETITIVE_KINDS = (Kind.COMPETITIVE_AGONIST, Kind.COMPETITIVE_ANTAGONIST)
ANTAGONIST_KINDS = (Kind.COMPETITIVE_ANTAGONIST, Kind.NONCOMPETITIVE_ANTAGONIST)
DRUG_KINDS = (*COMPETITIVE_KINDS, Kind.NONCOMPETITIVE_AGONIST, Kind.NONCOMPETITIVE_ANTAGONIST)
# The kinds that a logic network has. A new one starts here.
LOGIC_RANGES: dict[str, Range] = {
    Kind.W: Range(0, 1),
    Kind.N: Range(0, open=True),
    Kind.EC50: Range(0, 1, open=True),
    Kind.YMAX: Range(0),
    Kind.TAU: Range(0, open=True),
    Kind.Y0: Range(0),
    Kind.CLAMP: Range(0),
    Kind.SWITCH: Range(0, 1, binary=True),
    **dict.fromkeys(DRUG_KINDS, Range(0, 1)),
}
REACTION_KINDS = (Kind.W, Kind.N, Kind.EC50)
# Every species has these. A clamp is optional.
SPECIES_KINDS = (Kind.YMAX, Kind.TAU, Kind.Y0)
SPECIES_KINDS_AND_CLAMP = (*SPECIES_KINDS, Kind.CLAMP)
# The constants of a species' equation.
EQUATION_KINDS = (Kind.YMAX, Kind.TAU)
# What sets the level of a species, in a kinetic model too.
LEVEL_KINDS = (Kind.Y0, Kind.CLAMP)


@dataclass(frozen=True)
class Parameter:
    """One settable number of a model.

    `name` is the same however the user spelled it. `index` is the position of the species or reaction that
    it belongs to. `value` is the model's own, and NaN for the clamp of a free species.
    """

    name: str
    kind: str
    index: int
    value: float
    range: Range = Range()
    module: str = ""


def split_name(name: str) -> tuple[str, str] | None:
    """`w(r5)` as `w` and `r5`, or None for a name of another form."""
    match = _CALL.fullmatch(name)
    return None if match is None else (match[1], match[2].strip())


def kind_of(name: str) -> str:
    """The `w` of a `Parameter.name` such as `w(r5)`. It is empty for a bare ID."""
    kind, bracket, _ = name.partition("(")
    return kind if bracket else ""


def owner_of(name: str) -> str:
    """The `r5` of a `Parameter.name` such as `w(r5)`. A bare ID is its own owner."""
    _, bracket, rest = name.partition("(")
    return rest.removesuffix(")") if bracket else name


def name_list(what: str, names: Names) -> list[str]:
    """One name or several as a list, which may not be empty."""
    found = [names] if isinstance(names, str) or not hasattr(names, "__iter__") else list(names)
    if not found:
        raise InputError(f"The list of {what} is empty. Leave it out to take every species.")
    return [str(name).strip() for name in found]
