"""`suggest`: which experiment would tell the most?"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Annotated, Any

from netuq.analysis import Option, analysis
from netuq.errors import InputError, listed
from netuq.model.base import Model
from netuq.model.logic.network import LogicNetwork
from netuq.options import LongAnalysis
from netuq.training.posterior.posterior import Posterior
from netuq.training.revising.ranking import RevisionRanking
from netuq.training.suggest.knockdowns import KnockdownOptions, KnockdownRanking
from netuq.training.suggest.measurements import MeasurementRanking, ReadingOptions
from netuq.training.suggest.ranking import RankingOptions, Suggestions
from netuq.training.suggest.rivals import between_rivals


@dataclass
class SuggestionAnalysis(KnockdownOptions, ReadingOptions, RankingOptions, LongAnalysis[Suggestions]):
    """Rank the next experiment by its expected information gain, or by how it would narrow a prediction.

    For a network, the candidates are pairs of a knockdown and a readout. For the posterior of a kinetic model
    they are observables, times, signals and conditions. An option that belongs to one kind of candidate
    chooses that kind, for any posterior.
    """

    source: Annotated[
        Posterior | Model | RevisionRanking,
        Option("A posterior, a model with `vary`, or what `revise` returns.", metavar="POSTERIOR|MODEL"),
    ]

    def prepare(self) -> Callable[[], Suggestions]:
        source, pairs, readings = self.source, self._given(KnockdownOptions), self._given(ReadingOptions)
        shared = self._given(RankingOptions) | self._given(LongAnalysis)
        if pairs and readings:
            raise InputError(
                f"Give options for knockdowns ({listed(sorted(pairs))}) or for readings "
                f"({listed(sorted(readings))}), not both."
            )
        if isinstance(source, RevisionRanking) and not readings:
            return between_rivals(source, pairs | shared).prepare()
        if isinstance(source, Model) and not readings:
            return KnockdownRanking(source, **pairs, **shared).prepare()
        if not isinstance(source, Posterior):
            wanted = "Give a model with vary, or a posterior"
            if readings:
                wanted = f"With {listed(sorted(readings))}, give a posterior"
            raise InputError(f"{wanted} from netuq.train or netuq.load_posterior, not {source!r:.80}.")
        if "vary" in pairs:
            raise InputError("A posterior says what is uncertain. Leave out vary, or give a model with it.")
        if pairs or (isinstance(source.problem.model, LogicNetwork) and not readings):
            return KnockdownRanking(source.problem.model, vary=source, **pairs, **shared).prepare()
        return MeasurementRanking(source, **readings, **shared).prepare()

    def _given(self, options: Any) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(options)}
        return {name: value for name, value in values.items() if value is not None}


suggest = analysis(SuggestionAnalysis, "suggest")
