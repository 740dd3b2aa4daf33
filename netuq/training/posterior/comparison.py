"""Several posteriors side by side, as when more variables have been measured."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from netuq.analysis import Analysis, Option, analysis
from netuq.errors import InputError
from netuq.results import Provenance, Result
from netuq.training.posterior.directions import STIFF_BELOW
from netuq.training.posterior.figures import marginals
from netuq.training.posterior.posterior import Posterior

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PosteriorComparison(Result):
    """Posteriors by name."""

    posteriors: Mapping[str, Posterior]

    def summary(self) -> str:
        return str(self.tables()["posteriors"].to_string(float_format="{:.4g}".format))

    def finding(self) -> str:
        lines = ["How many combinations of the parameters each training fixes:"]
        for name, posterior in self.posteriors.items():
            count = len(posterior.stiff_directions()) if posterior.converged else "not known"
            lines.append(f"  {name}: {count}, from {len(posterior.problem.data)} measurements")
        return "\n".join(lines)

    def methods(self) -> str:
        return (
            "Posteriors were compared by their marginals, and by the principal multiplicative deviations of "
            "their log parameters [Grabowski]."
        )

    def headline(self) -> dict[str, Any]:
        return {"posteriors": self.tables()["posteriors"].to_dict("index")}

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        rows = {
            name: {"measurements": len(each.problem.data), "stiff_directions": _stiff_count(each)}
            | {"min_ess": each.ess.min(), "max_rhat": each.rhat.max()}
            for name, each in self.posteriors.items()
        }
        parameters = {name: each.table for name, each in self.posteriors.items()}
        return {
            "posteriors": pd.DataFrame.from_dict(rows, orient="index").rename_axis("posterior"),
            "parameters": pd.concat(parameters, names=["posterior"]),
            "deviations": pd.concat(self._deviations(), names=["posterior"]),
        }

    def problems(self) -> list[str]:
        return [
            f"{name}: {sentence}" for name, each in self.posteriors.items() for sentence in each.problems()
        ]

    def plot(self) -> Figure:
        """Each parameter's marginal under each posterior, over its prior."""
        return marginals(self.posteriors)

    def figures(self) -> dict[str, Figure]:
        from netuq.plots.directions import deviations_figure

        return {"marginals": self.plot(), "deviations": deviations_figure(self._deviations(), STIFF_BELOW)}

    def _deviations(self) -> dict[str, pd.DataFrame]:
        return {
            name: each.stiff_directions().tables()["deviations"] for name, each in self.posteriors.items()
        }


def _stiff_count(posterior: Posterior) -> int | None:
    return len(posterior.stiff_directions()) if posterior.converged else None


@dataclass
class ComparisonAnalysis(Analysis[PosteriorComparison]):
    """Compare the marginals and the stiff directions of several posteriors."""

    posteriors: Annotated[
        Mapping[str, Posterior] | Iterable[Posterior],
        Option("Posteriors by name. One without a name takes its problem's.", metavar="POSTERIOR..."),
    ]

    def prepare(self) -> Callable[[], PosteriorComparison]:
        return partial(PosteriorComparison, provenance=Provenance(), posteriors=_by_name(self.posteriors))


def _by_name(posteriors: Mapping[str, Posterior] | Iterable[Posterior]) -> dict[str, Posterior]:
    given = posteriors.values() if isinstance(posteriors, Mapping) else posteriors
    members = list(given) if isinstance(given, Iterable) else []
    if not all(isinstance(each, Posterior) for each in members):
        raise InputError("Only posteriors can be compared. Read a saved each with netuq.load_posterior().")
    names = list(posteriors) if isinstance(posteriors, Mapping) else [each.problem.name for each in members]
    if not members or len(set(names)) < len(members):
        raise InputError("Give posteriors with a name each, as in {'K4': first, 'K2 and K4': second}.")
    return dict(zip(names, members, strict=True))


compare_posteriors = analysis(ComparisonAnalysis, "compare_posteriors")
