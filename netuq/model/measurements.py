"""Quantitative data: what was measured, when, and how it follows from a model."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from netuq.errors import InputError, require_choice, unknown
from netuq.model.maths import Formula, apply, to_infix

if TYPE_CHECKING:
    import pandas as pd

TRANSFORMATIONS = ("lin", "log", "log10")
NOISE_DISTRIBUTIONS = ("normal", "laplace")
# Names, each with a number or with the name of a parameter that stands in for it.
Overrides = tuple[tuple[str, float | str], ...]
TIME_UNIT, UNIT = "time unit", "unit"
# The topic for the unit of a column that sets a parameter is this and the parameter's name.
UNIT_OF = "unit of "
_BATCH = re.compile(
    r"(.+?)(?:\s[(\[][^(\[]*[)\]])?[\s._,-]+[(\[]?(batch|gel|blot|membrane|plate|exp|experiment|run)"
    r"(?:[\s._#-]*(\d+[a-z]?)|[\s._-]*((?-i:[A-Z]))|[\s._-]+([a-z]))[)\]]?",
    re.IGNORECASE,
)


def split_batch(name: str) -> tuple[str, str]:
    """`pERK gel1` as `pERK` and `gel1`. The batch is empty if the name has none."""
    match = _BATCH.fullmatch(name)
    return (match[1], f"{match[2]}{match[3] or match[4] or match[5]}".lower()) if match else (name, "")


@dataclass(frozen=True)
class Observable:
    """What an instrument reads: a `formula` of the model's variables, such as `scale * softlog(K4)`.

    `noise` is a number or a formula: the standard deviation, or the scale of a `laplace` distribution.
    A `transformation` of `log` or `log10` applies to the formula and to the measured value, before the noise.
    """

    formula: Formula
    noise: Formula | None = None
    transformation: str = "lin"
    distribution: str = "normal"

    def __post_init__(self) -> None:
        require_choice("transformation", self.transformation, TRANSFORMATIONS)
        require_choice("noise distribution", self.distribution, NOISE_DISTRIBUTIONS)

    @property
    def transformed(self) -> Formula:
        """The formula on the scale on which the noise acts."""
        return self.formula if self.transformation == "lin" else apply(self.transformation, self.formula)

    def label(self, name: str) -> str:
        """What to call its transformed values in a figure: the formula, if that is short, or else `name`."""
        formula = to_infix(self.transformed)
        if len(formula) <= 22 and name in formula:
            return formula
        return name if self.transformation == "lin" else f"{self.transformation}({name})"


@dataclass(frozen=True)
class Measurement:
    """One value of an observable. An infinite `time` means the steady state.

    The run starts from the steady state of the condition `preequilibration`, if that is named. `sd` replaces
    the observable's noise, and `overrides` replace names in its formulas, for this measurement alone.
    `context` is what else its table said, such as `("unit", "nM")`. Measurements that are joined agree in it.
    If `censored` is `<` or `>`, the value is a limit, and the reading is known only to lie beyond it.
    `batch` names the gel or plate on which it was read.
    """

    observable: str
    time: float
    value: float
    condition: str = ""
    preequilibration: str = ""
    sd: float | None = None
    overrides: Overrides = ()
    place: str = field(default="", compare=False)
    context: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    censored: str = ""
    batch: str = ""

    def __post_init__(self) -> None:
        if self.censored not in ("", "<", ">"):
            raise InputError(f"censored must be '<', '>' or empty, not {self.censored!r:.40}.")
        if not self.time >= 0:
            raise InputError(f"A time must be 0 or later, not {self.time:g}. A run starts at 0.")
        if not math.isfinite(self.value):
            raise InputError(f"A measured value must be finite, not {self.value:g}.")
        if self.sd is not None and not 0 < self.sd < math.inf:
            raise InputError(f"A standard deviation must be above 0, not {self.sd:g}.")


@dataclass(frozen=True, repr=False)
class Measurements:
    """Measurements in order. Replicates are rows that differ only in their value."""

    rows: tuple[Measurement, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", tuple(self.rows))

    def __iter__(self) -> Iterator[Measurement]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __add__(self, more: Measurements) -> Measurements:
        joined = Measurements(self.rows + more.rows)
        joined.require_comparable()
        return joined

    def __repr__(self) -> str:
        return f"<Measurements: {len(self)} of {', '.join(self.observables) or 'nothing'}>"

    @property
    def observables(self) -> tuple[str, ...]:
        """The names of what was measured, in order of appearance."""
        return tuple(dict.fromkeys(row.observable for row in self))

    @property
    def time_unit(self) -> str:
        """The unit of time that the tables state, or the empty text."""
        return next((text for row in self for topic, text in row.context if topic == TIME_UNIT), "")

    def unit(self, observable: str) -> str:
        """The unit that the tables state for an observable, or the empty text."""
        own = (row for row in self if row.observable == observable)
        return next((text for row in own for topic, text in row.context if topic == UNIT), "")

    def require_comparable(self) -> None:
        """Refuse two units of time, two units of an observable, or two contexts of a time course."""
        first: dict[tuple[str, ...], tuple[str, Measurement]] = {}
        for row in self:
            for topic, text in row.context:
                if topic == TIME_UNIT or topic.startswith(UNIT_OF):
                    scope: tuple[str, ...] = ()
                elif topic == UNIT:
                    scope = (row.observable,)
                else:
                    scope = (row.observable, row.condition, row.preequilibration)
                earlier_text, earlier = first.setdefault((topic, *scope), (text, row))
                if text.casefold() != earlier_text.casefold():
                    raise _conflict(topic, earlier, earlier_text, row, text)

    def only(self, observables: str | Iterable[str]) -> Measurements:
        """The measurements of these observables."""
        wanted = [observables] if isinstance(observables, str) else list(observables)
        respelled = self.spelled_as(wanted)
        names = {name: {name, split_batch(name)[0]} for name in respelled.observables}
        for name in set(wanted).difference(*names.values()):
            raise unknown("observable", name, self.observables)
        return Measurements(tuple(row for row in respelled if names[row.observable].intersection(wanted)))

    def spelled_as(self, names: Collection[str]) -> Measurements:
        """The same, with the spelling of `names` for an observable that differs from one in case only."""
        measured, spelling = self.observables, {}
        for name in set(measured).difference(names):
            alike = {known for known in names if known.casefold() == name.casefold()}.difference(measured)
            if len(alike) == 1:
                spelling[name] = alike.pop()
        rows = (replace(row, observable=spelling.get(row.observable, row.observable)) for row in self)
        if not spelling:
            return self
        respelled = Measurements(tuple(rows))
        respelled.require_comparable()
        return respelled

    def to_frame(self) -> pd.DataFrame:
        """The long table, without the columns that no row fills."""
        import pandas as pd

        details = ("condition", "preequilibration", "sd", "censored", "batch")
        optional = [name for name in details if any(getattr(row, name) for row in self)]
        columns = ["observable", "time", "value", *optional]
        return pd.DataFrame({name: [getattr(row, name) for row in self] for name in columns})


def _conflict(topic: str, first: Measurement, first_text: str, second: Measurement, text: str) -> InputError:
    if topic == TIME_UNIT:
        subject, remedy = "The unit of time", "Give all times in one unit, that of the model."
    elif topic == UNIT:
        subject, remedy = f"The unit of {second.observable}", "Give all values of an observable in one unit."
    elif topic.startswith(UNIT_OF):
        subject, remedy = f"The {topic}", "Give all its values in one unit, that of the model."
    else:
        subject = f"For {second.observable}, the column '{topic}'"
        remedy = "Tell the experiments apart in a column 'condition', or head that column 'notes'."
    return InputError(
        f"{subject} is '{first_text}' in {first.place or 'the earlier measurements'}, "
        f"but '{text}' in {second.place or 'the later ones'}. {remedy}"
    )
