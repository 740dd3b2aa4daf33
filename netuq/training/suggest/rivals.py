"""The rival revisions of a network, as draws between which an experiment can decide."""

from itertools import compress
from typing import Any

import numpy as np

from netuq.errors import InputError, require_count
from netuq.model.conditions import ConditionLike
from netuq.model.logic.revisions import REACTANT, Revision
from netuq.model.parameters import REACTION_KINDS, kind_of
from netuq.sampling.draws import Draws
from netuq.training.outcomes.edges import with_indicators
from netuq.training.revising.ranking import RevisionRanking
from netuq.training.suggest.knockdowns import KnockdownRanking
from netuq.validation.trials import Trial, trial_network

_DRAWS = 200


def between_rivals(ranking: RevisionRanking, options: dict[str, Any]) -> KnockdownRanking:
    """Each draw is one revision, or the unrevised network, as often as its probability says."""
    if "vary" in options:
        raise InputError("The rival revisions are what is uncertain. Leave out vary.")
    count = options.get("samples", _DRAWS)
    require_count("samples", count, least=2)
    shares = np.cumsum([ranking.unrevised, *ranking.table["probability"]])
    ranks = np.searchsorted(shares / shares[-1], (np.arange(count) + 0.5) / count)
    rivals = np.unique(ranks[ranks > 0])
    if len(set(ranks)) < 2:
        raise InputError("One revision, or the unrevised network, has no rival left to be told apart from.")
    revisions = [ranking.revisions[rank - 1] for rank in rivals]
    network, names, values = _trial(ranking, revisions, options.get("background"))
    columns = np.column_stack([[network.parameter(name).value for name in names], values])
    # Errors are by batches of consecutive draws, so those must not be sorted.
    drawn = np.random.default_rng(0).permutation(np.searchsorted(rivals, ranks, side="right"))
    settings: dict[str, Any] = ranking.outcomes.settings() | {"experiments": ranking.outcomes.experiments}
    if options.get("rule") not in (None, settings["rule"]):
        # A threshold belongs to its rule.
        settings["threshold"] = None
    return KnockdownRanking(network, vary=Draws(names, columns.T[drawn]), **settings | options)


def _trial(ranking: RevisionRanking, revisions: list[Revision], background: ConditionLike) -> Trial:
    """A condition on a reaction would miss a copy, so that reaction takes a further reactant itself."""
    network, rows = ranking.network, ranking.outcomes.experiments
    conditions = {each for row in rows for each in (row.control, row.treatment)}
    names = {name for each in (background, *conditions) for name, _ in network.resolve(each)}
    assigned = {network.parameter(name).index for name in names if kind_of(name) in REACTION_KINDS}
    in_place = np.array([each.kind == REACTANT and each.reaction in assigned for each in revisions])
    if in_place.any() and network.dialect != "netflux":
        raise InputError(
            f"A condition sets a reaction that a rival changes, which the {network.dialect} dialect cannot "
            "combine. Give that value to the network itself."
        )
    network, clamps = with_indicators(network, list(compress(revisions, in_place)))
    trial = trial_network(network, list(compress(revisions, ~in_place)))
    nominal = [trial.network.parameter(name).value for name in trial.names]
    values = np.tile(np.array(nominal, dtype=float)[:, None], len(revisions))
    values[:, ~in_place] = trial.values
    return Trial(
        trial.network, (*trial.names, *clamps), np.vstack([values, np.eye(len(revisions))[in_place]])
    )
