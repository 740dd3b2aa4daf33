"""`revise`: which single change of a network do the outcomes of experiments call for?"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, ClassVar

import pandas as pd

from netuq import limits
from netuq.analysis import Export, Option, analysis
from netuq.errors import InputError, joined, require_choice
from netuq.files import PathLike
from netuq.formats.tables.candidates import load_candidates
from netuq.model.base import Model
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.revisions import (
    DELETION,
    EDGE,
    KINDS,
    REACTANT,
    SWITCH,
    WEIGHT,
    Revision,
    additions,
    deletions,
    switches,
)
from netuq.model.parameters import Names, name_list
from netuq.options import EngineOption, ExperimentsInput, LongAnalysis
from netuq.results import result_suffix
from netuq.training.outcomes.outcomes import Outcomes
from netuq.training.revising.evidence import weigh
from netuq.training.revising.ranking import RevisionRanking
from netuq.validation.assay import Assay
from netuq.validation.conventions import Scoring
from netuq.validation.switching import switchable
from netuq.validation.trials import free_revisions


def _ranks(text: str) -> list[int]:
    parts = text.replace(",", " ").split()
    if not (parts and all(part.isdecimal() and int(part) for part in parts)):
        raise InputError(f"--ranks takes whole numbers from 1, as in --ranks 1,4, not '{text}'.")
    return list(map(int, parts))


def _check_model_file(_: Any, path: Path, ranks: str = "1") -> None:
    _ranks(ranks)
    if path.suffix.lower() not in (".xlsx", ".xml", ".sbml"):
        raise InputError(f"--revised writes a workbook or SBML, so {path} must end in .xlsx or .xml.")


def _save_suggestions(ranking: RevisionRanking, path: Path) -> None:
    from netuq.training.suggest.suggest import suggest

    suggest(ranking).save(path)


def _check_result_file(_: Any, path: Path) -> None:
    result_suffix(path)


@dataclass
class RevisionAnalysis(Scoring, LongAnalysis[RevisionRanking]):
    """Rank single revisions of a network by how much more probable each makes the observed outcomes.

    A revision is a new edge of either sign, a further reactant of an AND, a deletion or a switch. What the
    experiments set themselves is neither deleted nor switched.
    """

    network: Annotated[Model, Option("A logic network.", metavar="MODEL")]
    experiments: ExperimentsInput
    _: KW_ONLY
    candidates: Annotated[
        PathLike | pd.DataFrame | None,
        Option(
            "The edges to try: SIF, or a table of source, target, sign and prior. Default: all pairs.",
            metavar="FILE",
        ),
    ] = None
    kinds: Annotated[
        Names | None,
        Option(
            "Which revisions to try. Default: all four kinds, or with candidates only edges and reactants.",
            flag="--kind",
            metavar="|".join(KINDS),
        ),
    ] = None
    weight: Annotated[float, Option("The weight of a new reaction.", metavar="W")] = WEIGHT
    alpha: Annotated[
        float | None, Option("How often no change is reported as one. Default: learnt.", metavar="A")
    ] = None
    beta: Annotated[
        float | None, Option("How often a real change is missed. Default: learnt.", metavar="B")
    ] = None
    width: Annotated[float | None, Option("How soft the threshold is. Default: learnt.", metavar="W")] = None
    engine: EngineOption = "auto"

    exports: ClassVar[Mapping[str, Export]] = {
        "revised": Export(
            Option("Save the revised network as .xlsx or SBML, with its changes marked.", metavar="FILE"),
            lambda ranking, path, ranks="1": ranking.model(*_ranks(ranks)).save(path),
            _check_model_file,
            {"ranks": Option("The ranks of the revisions to save. Default: 1.", metavar="1,4")},
        ),
        "suggest": Export(
            Option("Save the experiments that would best tell the rival revisions apart.", metavar="FILE"),
            _save_suggestions,
            _check_result_file,
        ),
    }

    def prepare(self) -> Callable[[], RevisionRanking]:
        network = self.network
        if not isinstance(network, LogicNetwork):
            raise InputError("Only a logic network can be revised. Give one from netuq.load.")
        if not (isinstance(self.weight, Real) and 0 < self.weight <= 1):
            raise InputError(f"The weight of a new reaction is above 0 and at most 1, not {self.weight!r}.")
        names = "rule", "threshold", "until", "protocol", "alpha", "beta", "width"
        outcomes = Outcomes(self.experiments, **{name: getattr(self, name) for name in names})
        assay = outcomes.assay(network)
        return partial(self._rank, network, outcomes, assay, self._revisions(network, assay))

    def _revisions(self, network: LogicNetwork, assay: Assay) -> list[Revision]:
        default = KINDS if self.candidates is None else (EDGE, REACTANT)
        kinds = [kind.lower() for kind in name_list("kinds", default if self.kinds is None else self.kinds)]
        for kind in kinds:
            require_choice("kind of revision", kind, KINDS)
        found = deletions(network) if DELETION in kinds else []
        if SWITCH in kinds:
            found += switches(
                gate for gate in switchable(network, network.all_gates.values()) if not gate.inert
            )
        if self.candidates is not None:
            found += additions(network, load_candidates(self.candidates), kinds, self.weight)
        elif EDGE in kinds or REACTANT in kinds:
            places = {EDGE: len(network.species), REACTANT: len(network.reactions)}
            remedy = "Give a list of candidates, or fewer kinds."
            count = 2 * len(network.species) * sum(size for kind, size in places.items() if kind in kinds)
            limits.require_within("The number of revisions", count, limits.SCREENED, remedy)
            found += additions(network, None, kinds, self.weight)
        if not (found := free_revisions(network, assay, found)):
            raise InputError(
                f"There is no {joined(kinds, 'or')} to try: the network has each already, offers none, or "
                "the experiments set it themselves."
            )
        return found

    def _rank(
        self, network: LogicNetwork, outcomes: Outcomes, assay: Assay, revisions: list[Revision]
    ) -> RevisionRanking:
        weighed = weigh(network, outcomes, revisions, self.engine, self.running)
        return RevisionRanking(
            provenance=assay.provenance(weighed.engine, alpha=self.alpha, beta=self.beta, width=self.width),
            network=network,
            outcomes=outcomes,
            tried=tuple(revisions),
            weighed=weighed,
        )


revise = analysis(RevisionAnalysis, "revise")
