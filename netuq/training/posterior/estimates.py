"""What a posterior and a best fit share: a problem, and sets of values for its parameters."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from netuq.errors import require_count
from netuq.model.base import Model
from netuq.model.conditions import ConditionLike
from netuq.model.variation import Training
from netuq.results import Result
from netuq.sampling.draws import Draws
from netuq.training.posterior.fitted_models import fitted_model
from netuq.training.posterior.protocols import as_trained
from netuq.training.problem.problem import Problem


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimates(Result):
    """Values of a problem's parameters, on which predictions and exported models rest."""

    problem: Problem

    @property
    @abstractmethod
    def values(self) -> NDArray[np.float64]:
        """A row per draw, and a column per estimated parameter, on the natural scale."""

    @property
    @abstractmethod
    def converged(self) -> bool:
        """Whether the search for these values came to its end."""

    @abstractmethod
    def origin(self, row: int) -> str:
        """How that row of `values` was found, for the note of an exported model."""

    @property
    def best(self) -> int:
        """The row of `values` that fits best."""
        return 0

    @cached_property
    def draws(self) -> Draws:
        """The draws of the model's own parameters, for any study that takes distributions."""
        own = [at for at, name in enumerate(self.problem.names) if self.problem.model_parameter(name)]
        return Draws(tuple(self.problem.names[at] for at in own), self.values[:, own])

    @property
    def has_one_protocol(self) -> bool:
        """Whether all measurements share their condition and pre-equilibration."""
        return len({(row.preequilibration, row.condition) for row in self.problem.data}) <= 1

    def as_trained(self, condition: ConditionLike, replaced: Collection[str]) -> Training:
        """What a study with `vary=posterior` runs: the draws, under the training's signals and condition."""
        return as_trained(self.problem, self.values, condition, replaced)

    def thinned(self, count: int) -> NDArray[np.float64]:
        """At most `count` rows of `values`, evenly spread."""
        return self.values[self.spread_rows(count)]

    def spread_rows(self, count: int) -> NDArray[np.intp]:
        """The positions of the rows that `thinned` gives."""
        require_count("The number of draws", count)
        total = len(self.values)
        return np.linspace(0, total, min(count, total), endpoint=False).astype(np.intp)

    def best_model(self, *, condition: ConditionLike = None, preequilibration: ConditionLike = None) -> Model:
        """The model at the `best` draw, with a note of how it was fitted.

        It is under the problem's signals, and under `condition`, or the one that all measurements share.
        With several conditions, one must be named. If it was pre-equilibrated, the model starts from
        that steady state, or from that of `preequilibration`.
        The medians of the parameters are no substitute: in a sloppy model they need not fit the data.
        """
        return self._model(self.best, condition, preequilibration)

    def _model(self, row: int, condition: ConditionLike, preequilibration: ConditionLike) -> Model:
        problem, made = self.problem, self.provenance
        values = dict(zip(problem.names, self.values[row].tolist(), strict=True))
        experiments = problem.outcomes.experiments if problem.outcomes else ()
        readouts = dict.fromkeys([*problem.data.observables, *(each.readout for each in experiments)])
        estimates = (
            f"{each.name} = {values[each.name]:.8g}, prior {each.prior}" for each in problem.estimated
        )
        note = [
            f"Fitted by netuq {made.versions['netuq']} to the problem {problem.name}: {problem.evidence} "
            f"of {', '.join(readouts) or 'nothing'} ({made}).",
            self.origin(row),
            f"Estimated: {'; '.join(estimates)}.",
            *(f"Caution: {sentence}" for sentence in self.problems()),
        ]
        return fitted_model(problem, values, condition, preequilibration, note)
