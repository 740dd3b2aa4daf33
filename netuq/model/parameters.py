"""Parameters, their names in Netflux's notation, and the values that they may take."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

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


REACTION_KINDS = ("w", "n", "EC50")
SPECIES_KINDS = ("ymax", "tau", "y0")
LOGIC_RANGES = {
    "w": Range(0, 1),
    "n": Range(0, open=True),
    "EC50": Range(0, 1, open=True),
    "ymax": Range(0),
    "tau": Range(0, open=True),
    "y0": Range(0),
    "clamp": Range(0),
    "switch": Range(0, 1, binary=True),
}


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
