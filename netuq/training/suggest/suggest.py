"""`suggest`: which experiment would tell the most?"""

from inspect import signature
from typing import Any

from netuq.errors import InputError, listed
from netuq.model.base import Model
from netuq.model.logic.network import LogicNetwork
from netuq.training.posterior.posterior import Posterior
from netuq.training.suggest.knockdowns import KnockdownOptions, suggest_knockdowns
from netuq.training.suggest.measurements import suggest_measurements
from netuq.training.suggest.ranking import RankingOptions, Suggestions

_SHARED = RankingOptions.__annotations__.keys()
_OF_KNOCKDOWNS = {*signature(suggest_knockdowns).parameters, *KnockdownOptions.__annotations__} - _SHARED
_OF_MEASUREMENTS = signature(suggest_measurements).parameters.keys() - _SHARED


def suggest(source: Posterior | Model, **options: Any) -> Suggestions:
    """Rank candidate experiments by their expected information gain, or by how they `narrow` a prediction.

    - `suggest(posterior)` of a kinetic model ranks observables, `times`, `signals` and `conditions`.
      `suggest_measurements` describes the options.
    - `suggest(posterior)` of a logic network, or `suggest(model, vary=...)` over draws or distributions,
      ranks pairs of a knockdown and a readout. `suggest_knockdowns` describes the options.

    An option that belongs to one kind of candidate chooses that kind, for any posterior.
    """
    options = {name: one for name, one in options.items() if one is not None}
    pairs, readings = (sorted(options.keys() & own) for own in (_OF_KNOCKDOWNS, _OF_MEASUREMENTS))
    if pairs and readings:
        raise InputError(
            f"Give options for knockdowns ({listed(pairs)}) or for readings ({listed(readings)}), not both."
        )
    if isinstance(source, Model) and not readings:
        return suggest_knockdowns(source, **options)
    if not isinstance(source, Posterior):
        wanted = (
            f"With {listed(readings)}, give a posterior"
            if readings
            else "Give a model with vary, or a posterior"
        )
        raise InputError(f"{wanted} from netuq.train or netuq.load_posterior, not {source!r:.80}.")
    if "vary" in options:
        raise InputError("A posterior says what is uncertain. Leave out vary, or give a model with it.")
    if pairs or (isinstance(source.problem.model, LogicNetwork) and not readings):
        return suggest_knockdowns(source.problem.model, vary=source, **options)
    return suggest_measurements(source, **options)
