"""Several posteriors side by side, as when more variables have been measured."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from netuq.errors import InputError
from netuq.results import Provenance, Result
from netuq.training.posterior.directions import STIFF_BELOW
from netuq.training.posterior.figures import marginals
from netuq.training.posterior.posterior import Posterior

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Result):
    """Posteriors by name."""

    posteriors: Mapping[str, Posterior]

    def summary(self) -> str:
        return str(self.tables()["posteriors"].to_string(float_format="{:.4g}".format))

    def headline(self) -> dict[str, Any]:
        return {"posteriors": self.tables()["posteriors"].to_dict("index")}

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        rows = {
            name: {"measurements": len(one.problem.data), "stiff_directions": _stiff_count(one)}
            | {"min_ess": one.ess.min(), "max_rhat": one.rhat.max()}
            for name, one in self.posteriors.items()
        }
        parameters = {name: one.table for name, one in self.posteriors.items()}
        return {
            "posteriors": pd.DataFrame.from_dict(rows, orient="index").rename_axis("posterior"),
            "parameters": pd.concat(parameters, names=["posterior"]),
            "deviations": pd.concat(self._deviations(), names=["posterior"]),
        }

    def problems(self) -> list[str]:
        return [f"{name}: {sentence}" for name, one in self.posteriors.items() for sentence in one.problems()]

    def plot(self) -> Figure:
        """Each parameter's marginal under each posterior, over its prior."""
        return marginals(self.posteriors)

    def figures(self) -> dict[str, Figure]:
        from netuq.plots.directions import deviations_figure

        return {"marginals": self.plot(), "deviations": deviations_figure(self._deviations(), STIFF_BELOW)}

    def _deviations(self) -> dict[str, pd.DataFrame]:
        return {name: one.stiff_directions().tables()["deviations"] for name, one in self.posteriors.items()}


def _stiff_count(posterior: Posterior) -> int | None:
    return len(posterior.stiff_directions()) if posterior.converged else None


def compare_posteriors(posteriors: Mapping[str, Posterior] | Iterable[Posterior]) -> Comparison:
    """Compare marginals and stiff directions. A posterior without a name takes its problem's."""
    given = posteriors.values() if isinstance(posteriors, Mapping) else posteriors
    members = list(given) if isinstance(given, Iterable) else []
    if not all(isinstance(one, Posterior) for one in members):
        raise InputError("Only posteriors can be compared. Read a saved one with netuq.load_posterior().")
    names = list(posteriors) if isinstance(posteriors, Mapping) else [one.problem.name for one in members]
    if not members or len(set(names)) < len(members):
        raise InputError("Give posteriors with a name each, as in {'K4': first, 'K2 and K4': second}.")
    return Comparison(provenance=Provenance(), posteriors=dict(zip(names, members, strict=True)))
