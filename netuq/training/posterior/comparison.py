"""`compare`: which model predicts the data best, and how do the posteriors differ?"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any

from netuq.analysis import Option, analysis
from netuq.errors import InputError, joined, listed, located
from netuq.options import EngineOption, LongAnalysis
from netuq.results import Provenance, Result
from netuq.training.posterior.directions import STIFF_BELOW
from netuq.training.posterior.figures import marginals
from netuq.training.posterior.pointwise import (
    LeaveOneOut,
    difference_in_data,
    leave_one_out,
    matching_order,
    observations,
)
from netuq.training.posterior.posterior import Posterior

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# A model is worse if it is behind by this many standard errors, and by this much. The error of a smaller
# difference is itself unsure.
_ERRORS, _LEAST_DIFFERENCE = 2, 4
_RankOption = Annotated[bool, Option("Rank the models, which needs the same data in each.")]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PosteriorComparison(Result):
    """Posteriors by name. Where they were ranked, `scores` has the leave-one-out scores of each."""

    posteriors: Mapping[str, Posterior]
    scores: Mapping[str, LeaveOneOut]

    @cached_property
    def pointwise(self) -> pd.DataFrame:
        """A row per observation, and a column per posterior: its log predictive density given the rest."""
        import pandas as pd

        if not self.scores:
            raise InputError("These posteriors were not ranked. Use netuq.compare().")
        columns = {}
        for name, posterior in self.posteriors.items():
            order, names = matching_order(posterior.problem), observations(posterior.problem)
            columns[name] = self.scores[name].elpd[order]
        return pd.DataFrame(columns, pd.Index([names[at] for at in order], name="observation"))

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """A row per posterior, the best first.

        `elpd_loo` is the sum of `pointwise`, and `difference` that less the best one's. Each has its standard
        error. `p_loo` is the effective number of parameters, and `unreliable` counts the observations whose
        Pareto k is too high. A model is `worse` if the difference is clear.
        """
        import pandas as pd

        points, root = self.pointwise, math.sqrt(len(self.pointwise))
        differences = points.sub(points[points.sum().idxmax()], axis="index")
        columns = {
            "elpd_loo": points.sum(),
            "se": root * points.std(ddof=0),
            "difference": differences.sum(),
            "difference_se": root * differences.std(ddof=0),
            "p_loo": {name: score.effective_parameters.sum() for name, score in self.scores.items()},
            "unreliable": {name: score.unreliable.sum() for name, score in self.scores.items()},
        }
        table = pd.DataFrame(columns).rename_axis("name")
        table["worse"] = -table["difference"] > (_ERRORS * table["difference_se"]).clip(_LEAST_DIFFERENCE)
        return table.sort_values("elpd_loo", ascending=False, kind="stable")

    def summary(self) -> str:
        if not self.scores:
            return str(self._overview.to_string(float_format="{:.4g}".format))
        table = self.ranking.drop(columns="worse").rename_axis(None).to_string(float_format="{:.1f}".format)
        return "\n".join([*self._verdict(), table])

    def finding(self) -> str:
        lines = [*self._verdict(), "How many combinations of the parameters each training fixes:"]
        for name, posterior in self.posteriors.items():
            count = len(posterior.stiff_directions()) if posterior.converged else "not known"
            lines.append(f"  {name}: {count}, from {posterior.problem.evidence}")
        return "\n".join(lines)

    def methods(self) -> str:
        text = (
            "Posteriors were compared by their marginals, and by the principal multiplicative deviations of "
            "their log parameters [Grabowski]."
        )
        if not self.scores:
            return text
        draws = joined(
            [f"{count:,}" for count in sorted({score.draws for score in self.scores.values()})], "or"
        )
        return (
            "Models were ranked by their expected log predictive density under leave-one-out "
            f"cross-validation, by Pareto-smoothed importance sampling of {draws} draws [PSIS]. {text}"
        )

    def headline(self) -> dict[str, Any]:
        ranking = self.ranking.reset_index().to_dict("records") if self.scores else None
        return {"ranking": ranking, "posteriors": self._overview.to_dict("index")}

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        ranked = {"ranking": self.ranking, "pointwise": self.pointwise} if self.scores else {}
        parameters = {name: posterior.table for name, posterior in self.posteriors.items()}
        return ranked | {
            "posteriors": self._overview,
            "parameters": pd.concat(parameters, names=["posterior"]),
            "deviations": pd.concat(self._deviations(), names=["posterior"]),
        }

    def problems(self) -> list[str]:
        found = []
        for name, posterior in self.posteriors.items():
            found += [f"{name}: {sentence}" for sentence in posterior.problems()]
        for name, score in self.scores.items():
            names = observations(self.posteriors[name].problem)
            if unsure := [names[at] for at in score.unreliable.nonzero()[0]]:
                largest = score.pareto_k[score.unreliable].max()
                found.append(
                    f"{name}: the posterior depends so much on {len(unsure)} of {len(names)} observations "
                    f"that its elpd_loo may be too high (Pareto k up to {largest:.2f}): "
                    f"{listed(unsure, 3)}."
                )
            if score.failed:
                found.append(
                    f"{name}: elpd_loo leaves out {score.failed} draws that could not be simulated again."
                )
        return found

    def plot(self) -> Figure:
        """The ranking. Without one, each parameter's marginal under each posterior, over its prior."""
        from netuq.plots.posterior import ranking_figure

        return ranking_figure(self.ranking) if self.scores else marginals(self.posteriors)

    def figures(self) -> dict[str, Figure]:
        from netuq.plots.directions import deviations_figure

        ranked = {"ranking": self.plot()} if self.scores else {}
        deviations = deviations_figure(self._deviations(), STIFF_BELOW)
        return ranked | {"marginals": marginals(self.posteriors), "deviations": deviations}

    def _verdict(self) -> list[str]:
        if len(self.scores) < 2:
            return []
        if unfinished := [name for name, posterior in self.posteriors.items() if not posterior.converged]:
            return [
                f"The training of {joined(unfinished)} has not converged, so this order is not a verdict."
            ]
        best, *close = self.ranking.index[~self.ranking["worse"]]
        if close:
            return [f"{best} predicts the data best, but the data cannot tell it from {joined(close, 'or')}."]
        second = self.ranking.iloc[1]
        return [
            f"{best} predicts the data best. It is ahead of {second.name} by {-second['difference']:.1f} "
            f"log units, with a standard error of {second['difference_se']:.1f}."
        ]

    @cached_property
    def _overview(self) -> pd.DataFrame:
        import pandas as pd

        rows = {
            name: {
                "measurements": len(posterior.problem.data),
                "stiff_directions": len(posterior.stiff_directions()) if posterior.converged else None,
                "min_ess": posterior.ess.min(),
                "max_rhat": posterior.rhat.max(),
            }
            for name, posterior in self.posteriors.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("posterior")

    def _deviations(self) -> dict[str, pd.DataFrame]:
        return {
            name: posterior.stiff_directions().tables()["deviations"]
            for name, posterior in self.posteriors.items()
        }


@dataclass
class ComparisonAnalysis(LongAnalysis[PosteriorComparison]):
    """Compare the marginals and stiff directions of posteriors, whose data may differ."""

    posteriors: Annotated[
        Mapping[str, Posterior] | Iterable[Posterior],
        Option("Posteriors by name. One without a name takes its problem's.", metavar="POSTERIOR..."),
    ]
    _: KW_ONLY
    rank: _RankOption = False
    engine: EngineOption = "auto"

    def prepare(self) -> Callable[[], PosteriorComparison]:
        posteriors = _by_name(self.posteriors)
        problems = {name: posterior.problem for name, posterior in posteriors.items()}
        fault = difference_in_data(problems)
        if not any(map(observations, problems.values())):
            fault = "these have none"
        if self.rank and fault:
            raise InputError(
                f"Models can be ranked only on the same data, but {fault}. Train each on the same data, or "
                "compare only their parameters with --no-rank (rank=False)."
            )
        return partial(self._compare, posteriors)

    def _compare(self, posteriors: dict[str, Posterior]) -> PosteriorComparison:
        scores = {}
        for name, posterior in posteriors.items() if self.rank else ():
            with located(name):
                scores[name] = leave_one_out(posterior, self.engine, self.running)
        return PosteriorComparison(provenance=Provenance(), posteriors=posteriors, scores=scores)


@dataclass(kw_only=True)
class RankingAnalysis(ComparisonAnalysis):
    """Rank models that were trained on the same data, by how well each predicts an observation left out.

    The score is the expected log predictive density (elpd), by Pareto-smoothed importance sampling.
    """

    rank: _RankOption = True


def _by_name(posteriors: Mapping[str, Posterior] | Iterable[Posterior]) -> dict[str, Posterior]:
    given = posteriors.values() if isinstance(posteriors, Mapping) else posteriors
    members = list(given) if isinstance(given, Iterable) else []
    if not all(isinstance(each, Posterior) for each in members):
        raise InputError(
            "Only posteriors can be compared. Read a saved posterior with netuq.load_posterior(). "
            "To compare best fits, look at their `aic` or `bic`."
        )
    names = list(posteriors) if isinstance(posteriors, Mapping) else [each.problem.name for each in members]
    if not members or len(set(names)) < len(members):
        raise InputError("Give posteriors with a name each, as in {'K4': first, 'K2 and K4': second}.")
    return dict(zip(names, members, strict=True))


compare_posteriors = analysis(ComparisonAnalysis, "compare_posteriors")
compare = analysis(RankingAnalysis, "compare")
