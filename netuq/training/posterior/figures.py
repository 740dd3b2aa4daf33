"""Chooses what the figures of a posterior's draws show."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from netuq.errors import require_choice
from netuq.sampling.metropolis import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from netuq.training.posterior.draws import PosteriorDraws


def marginals(posteriors: Mapping[str, PosteriorDraws]) -> Figure:
    """A panel per parameter, with the prior and the scale of the first posterior that has it."""
    from netuq.plots.posterior import Marginal, marginals_figure

    panels: dict[str, Marginal] = {}
    for title, posterior in posteriors.items():
        for parameter, values in zip(posterior.problem.estimated, posterior.values.T, strict=True):
            panel = Marginal(parameter.prior, parameter.log, {}, posterior.problem.rule_of(parameter.name))
            panels.setdefault(parameter.name, panel).draws[title] = values
    return marginals_figure(panels, list(posteriors))


def traces(posterior: PosteriorDraws, names: Iterable[str] | None) -> Figure:
    """Each chain's path, for these parameters or for those that mixed worst."""
    from netuq.plots.posterior import traces_figure

    columns = _columns(posterior, names, -posterior.rhat, 12)
    return traces_figure({**columns, "log-likelihood": posterior.log_likelihood})


def pairs(posterior: PosteriorDraws, names: Iterable[str] | None) -> Figure:
    """Draws of each pair of these parameters, or of those that are most correlated with another."""
    from netuq.plots.posterior import pairs_figure

    with np.errstate(all="ignore"):
        correlations = np.atleast_2d(np.corrcoef(np.concatenate(posterior.samples).T))
    strongest = np.abs(correlations - np.eye(len(correlations))).max(axis=0)
    columns = _columns(posterior, names, -strongest, 9)
    return pairs_figure({label: draws.ravel() for label, draws in columns.items()})


def _columns(
    posterior: PosteriorDraws, names: Iterable[str] | None, ranks: Floats, most: int
) -> dict[str, Floats]:
    """The samples of the named parameters, or of the `most` with the lowest ranks, by label."""
    estimated, known = posterior.problem.estimated, posterior.problem.names
    usual = [known[at] for at in sorted(np.argsort(ranks)[:most])]
    chosen = [names] if isinstance(names, str) else list(names or usual)
    for name in chosen:
        require_choice("estimated parameter", name, known)
    return {estimated[at].label: posterior.samples[:, :, at] for at in map(known.index, chosen)}
