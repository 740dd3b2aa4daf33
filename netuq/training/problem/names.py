"""The one place that says what a name in a problem means.

The model's own ID comes first, then a parameter that the problem declares, then `time`, `pi` and the other
constants, and last the descriptive name of a species.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TypeVar

from netuq.errors import InputError
from netuq.model.base import Model
from netuq.model.kinetic.model import KineticModel
from netuq.model.maths import Formula
from netuq.model.parameters import Parameter
from netuq.model.readouts import formula_with_features

_Found = TypeVar("_Found")


class Vocabulary:
    """A model's names, each looked up once. A miss is slow, since its error looks for similar names.

    `own` are the problem's parameters that the model lacks, and `with_prior` whatever has a prior.
    """

    def __init__(self, model: Model, own: Collection[str], with_prior: Collection[str]) -> None:
        self._model = model
        self._parameters: dict[str, Parameter | None] = {}
        self._readouts: dict[str, str | None] = {}
        ids = model.ids if isinstance(model, KineticModel) else frozenset(model.species_ids)
        for name in own:
            if name in ids or (name not in model.species_names and name in self):
                raise InputError(f"{name} belongs to the model. Give it a value with model.set().")
        self._parameters |= dict.fromkeys(own)
        self._readouts |= dict.fromkeys(own)
        self._declared = ids.union(own, with_prior)

    def __contains__(self, name: str) -> bool:
        """Whether the name means a part of the model."""
        return bool(self.parameter(name) or self.readout(name))

    def parameter(self, name: str) -> Parameter | None:
        """The model's parameter of that name, if there is one."""
        return _look_up(self._model.parameter, name, self._parameters)

    def readout(self, name: str) -> str | None:
        """The ID under which a run reports that name, if it can."""
        return _look_up(self._model.readout, name, self._readouts)

    def formula(self, text: str, with_features: bool = False) -> Formula:
        """The formula of some text. A feature stands in it as a symbol, under its own text."""
        # A species' ID or name, such as Nkx2-5, need not be a word that a formula could hold.
        if not text.isidentifier() and self.readout(text):
            return text
        formula, features = formula_with_features(self._model, text, self._declared)
        if features and not with_features:
            raise InputError(
                f"{features[0]} is a feature of a curve. It can be predicted, as a readout, but not fitted."
            )
        return formula


def _look_up(find: Callable[[str], _Found], name: str, found: dict[str, _Found | None]) -> _Found | None:
    if name not in found:
        try:
            found[name] = find(name)
        except InputError:
            found[name] = None
    return found[name]
