"""The units of time and of concentration that an SBML model declares, spelled as tables spell them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import libsbml

from netuq.model.units import MOLARITIES, TIMES, DeclaredUnits

# Each family of units, by the exponents of its SBML kinds.
_FAMILIES = ({"second": 1}, TIMES), ({"mole": 1, "litre": -1}, MOLARITIES)


class _Factor(NamedTuple):
    kind: str
    size: float
    exponent: float


def declared_units(model: Any) -> DeclaredUnits:
    """What the author stated. Level 2's default second and mole do not count, since they are never seen."""
    if model.getLevel() >= 3:
        time, substance, volume = model.getTimeUnits(), model.getSubstanceUnits(), model.getVolumeUnits()
    else:
        time, substance, volume = "time", "substance", "volume" if _factors(model, "volume") else "litre"
    volumes = {
        each.getId(): _factors(model, each.getUnits() or volume) for each in model.getListOfCompartments()
    }
    symbols = {each.getId(): _factors(model, each.getUnits()) for each in model.getListOfParameters()}
    for species in model.getListOfSpecies():
        factors = _factors(model, species.getSubstanceUnits() or substance)
        if not species.getHasOnlySubstanceUnits():
            factors += [each._replace(exponent=-each.exponent) for each in volumes[species.getCompartment()]]
        symbols[species.getId()] = factors
    names = {symbol: name for symbol, factors in symbols.items() if (name := _name(factors))}
    return DeclaredUnits(_name(_factors(model, time)), names)


def _factors(model: Any, unit: str) -> list[_Factor]:
    if unit in ("second", "mole", "litre"):
        return [_Factor(unit, 1.0, 1.0)]
    if not unit or (definition := model.getUnitDefinition(unit)) is None:
        return []
    return [
        _Factor(
            libsbml.UnitKind_toString(each.getKind()),
            each.getMultiplier() * 10.0 ** min(each.getScale(), 300),
            each.getExponentAsDouble(),
        )
        for each in definition.getListOfUnits()
    ]


def _name(factors: list[_Factor]) -> str:
    """A usual unit of time or of concentration, or the empty text."""
    for exponents, sizes in _FAMILIES:
        kinds = sorted((each.kind, each.exponent) for each in factors)
        if kinds == sorted(exponents.items()) and all(each.size > 0 for each in factors):
            size = math.prod(each.size if each.exponent > 0 else 1 / each.size for each in factors)
            return next((name for name, known in sizes.items() if math.isclose(size, known)), "")
    return ""
