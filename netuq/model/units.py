"""The units that a kinetic model declares, and the refusal of measurements that state others."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from netuq.errors import InputError
from netuq.model.measurements import TIME_UNIT, UNIT, UNIT_OF, Measurements

# In seconds, and in moles per litre.
TIMES = {"ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0, "week": 604800.0}
MOLARITIES = {"M": 1.0, "mM": 1e-3, "uM": 1e-6, "nM": 1e-9, "pM": 1e-12, "fM": 1e-15}


@dataclass(frozen=True)
class DeclaredUnits:
    """The unit of time and those of some `symbols`, each one of `TIMES` or `MOLARITIES`."""

    time: str = ""
    symbols: Mapping[str, str] = field(default_factory=dict)

    def require_agreement(self, data: Measurements, converted: Collection[str]) -> None:
        """Refuse a table's unit that is a multiple of the model's. Formulas have `converted` some values."""
        for row in data:
            for topic, stated in row.context:
                if topic == TIME_UNIT:
                    subject, declared = "time", self.time
                elif topic.startswith(UNIT_OF):
                    subject = topic.removeprefix(UNIT_OF)
                    declared = self.symbols.get(subject, "")
                elif topic == UNIT and row.observable not in converted:
                    subject, declared = row.observable, self.symbols.get(row.observable, "")
                else:
                    continue
                if (factor := _factor(stated, declared)) != 1:
                    raise InputError(
                        f"The unit of {subject} is '{stated}' in {row.place or 'the measurements'}, but the "
                        f"model declares '{declared}'. Multiply those numbers by {factor:.12g} and state "
                        f"'{declared}'. If the model's declaration is wrong, leave the unit out of the table."
                    )


def _factor(stated: str, declared: str) -> float:
    """What turns a number in the stated unit into one in the declared, or 1 if that is not known."""
    for family in (TIMES, MOLARITIES):
        sizes = {name.casefold(): size for name, size in family.items()}
        if declared in family and stated.casefold() in sizes:
            return sizes[stated.casefold()] / family[declared]
    return 1.0
