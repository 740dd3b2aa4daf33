"""`uq.gate_regression`: which gates matter, as in Table 1 of Cao et al."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Option, analysis
from netuq.errors import InputError, listed, require_count
from netuq.model.parameters import owner_of
from netuq.model.variation import sample_count
from netuq.results import Result
from netuq.sampling.designs import Floats
from netuq.uq.data_errors import require_rate
from netuq.uq.gates.study import GateAnalysis, GateStudy
from netuq.uq.gates.switches import (
    AmongOption,
    ands_left_out,
    left_out_lines,
    logic_network,
    required_switches,
)
from netuq.uq.options import ScoredNetwork, VaryOptions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# Below this share of its variance, what is left of a column or a response is rounding.
_ROUNDING = 1e-10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GateRegression(Result):
    """`table` has a row per gate, the largest effect first. `study` holds the samples behind it.

    An effect is the mean change in accuracy when the gate is switched. `selected` and `stepwise_effect` are
    those of the stepwise model; all other columns are those of the full one, which explains `r_squared`.
    """

    study: GateStudy
    table: pd.DataFrame
    r_squared: float
    false_discovery_rate: float

    def summary(self) -> str:
        return "\n".join(
            [self._effects_summary(), *left_out_lines(self.study.assay.model, self.study.design.names)]
        )

    def _effects_summary(self) -> str:
        table = self.table
        if not self.study.sd:
            return (
                f"Accuracy is constant at {self.study.mean:.1%} in every sample, so no switch has an effect."
            )
        largest = listed((f"{name} {effect:+.1%}" for name, effect in table["effect"].head(6).items()))
        return (
            f"Accuracy regressed on {len(table)} switches, over {self.study.samples:,} samples "
            f"(R² {self.r_squared:.2f}).\n"
            f"The largest effects of a switch: {largest}.\n"
            f"At this number of samples, {table['significant'].sum()} are significant at a false "
            f"discovery rate of {self.false_discovery_rate:g}, and stepwise selection keeps "
            f"{table['selected'].sum()}."
        )

    def finding(self) -> str:
        if not self.study.sd:
            return self.summary()
        effects = 100 * self.table["effect"][self.table["significant"]]
        lines = [f"{len(effects)} of {len(self.table)} gates change accuracy significantly when switched."]
        for label, part in (("harmful", effects[effects < 0]), ("helpful", effects[effects > 0])):
            if len(part):
                largest = listed(f"{gate} {effect:+.1f}" for gate, effect in part.head(3).items())
                lines.append(f"  Most {label}, in percentage points: {largest}")
        return "\n".join(lines)

    def methods(self) -> str:
        return (
            f"{self.study.methods()} Accuracy was regressed on the switches by least squares. The t-tests "
            f"were corrected for a false discovery rate of {self.false_discovery_rate:g} [Benjamini], and "
            "gates were selected stepwise by AIC, in both directions from the full model."
        )

    def headline(self) -> dict[str, Any]:
        return {
            "samples": self.study.samples,
            "failed": self.study.failed,
            "r_squared": self.r_squared,
            "effects": self.table["effect"].to_dict(),
            "left_out": ands_left_out(self.study.assay.model, self.study.design.names),
            "significant": self.table.index[self.table["significant"]].tolist(),
            "selected": self.table.index[self.table["selected"]].tolist(),
        }

    def problems(self) -> list[str]:
        return self.study.problems()

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"gates": self.table}

    def plot(self) -> Figure:
        """Each gate's effect, with its 95% interval."""
        from netuq.plots.gates import regression_figure

        return regression_figure(self.table, self.study.samples, self.false_discovery_rate)


@dataclass(kw_only=True)
class GateRegressionAnalysis(VaryOptions, ScoredNetwork[GateRegression]):
    """Regress accuracy on random switches of gates, over 10,000 samples by default.

    The model is accuracy = b0 + sum(effect_g * switch_g), by least squares. A stepwise search by AIC, in both
    directions from the full model, selects gates. Any effect becomes significant with enough samples, so read
    the effects first.
    """

    among: AmongOption = "and"
    probability: Annotated[float, Option("The probability of each switch.")] = 0.5
    false_discovery_rate: Annotated[
        float, Option("The rate for which the t-tests are corrected (Benjamini and Hochberg 1995).")
    ] = 0.05

    def prepare(self) -> Callable[[], GateRegression]:
        names = required_switches(self.network, self.among)
        rate = require_rate("false_discovery_rate", self.false_discovery_rate)
        if require_rate("probability", self.probability) in (0, 1):
            raise InputError("A regression needs switches that vary, so the probability cannot be 0 or 1.")
        count = sample_count(self.samples, 10_000)
        require_count(f"For {len(names)} gates, samples", count, least=len(names) + 2)
        options = self.options_for(GateAnalysis)
        options.update(and_to_or=self.probability, or_to_and=self.probability)
        sample = GateAnalysis(self.network, self.experiments, **options).prepare()
        return lambda: _regression(sample(), names, rate)


gate_regression = analysis(GateRegressionAnalysis, "gate_regression")


class _Fit(NamedTuple):
    effects: Floats
    inverse: Floats
    residual: float


def _regression(study: GateStudy, names: list[str], rate: float) -> GateRegression:
    import pandas as pd
    from scipy import stats

    products, gates = _cross_products(study, names), logic_network(study.assay.model).all_gates
    if np.linalg.matrix_rank(products[:-1, :-1], hermitian=True) < len(names):
        raise InputError(f"{study.samples:,} samples do not tell these {len(names)} gates apart. Draw more.")
    full, freedom = _fit(products, np.ones(len(names), dtype=bool)), study.samples - len(names) - 1
    errors = np.sqrt(np.diag(full.inverse) * full.residual / freedom)
    selected, stepwise = np.zeros(len(names), dtype=bool), np.full(len(names), np.nan)
    t = p = adjusted = np.full(len(names), np.nan)
    if study.sd:
        t, selected = full.effects / errors, _stepwise(products, study.samples)
        p = 2 * stats.t.sf(np.abs(t), freedom)
        adjusted, stepwise[selected] = stats.false_discovery_control(p), _fit(products, selected).effects
    half = stats.t.ppf(0.975, freedom) * errors
    columns = {
        "kind": [gates[owner_of(name)].kind for name in names],
        "effect": full.effects,
        "standard_error": errors,
        "low": full.effects - half,
        "high": full.effects + half,
        "t": t,
        "p": p,
        "p_adjusted": adjusted,
        "significant": adjusted <= rate,
        "selected": selected,
        "stepwise_effect": stepwise,
        "inert": [gates[owner_of(name)].inert for name in names],
    }
    table = pd.DataFrame(columns, index=pd.Index(map(owner_of, names), name="gate"))
    explained = 1 - full.residual / products[-1, -1] if study.sd else np.nan
    return GateRegression(
        provenance=study.provenance,
        study=study,
        table=table.sort_values("effect", key=abs, ascending=False, kind="stable"),
        r_squared=float(explained),
        false_discovery_rate=rate,
    )


def _cross_products(study: GateStudy, names: list[str]) -> Floats:
    """The centred cross products of the switches and then accuracy: all that least squares needs."""
    rows = [study.design.names.index(name) for name in names]
    products, sums = np.zeros((len(names) + 1,) * 2), np.zeros(len(names) + 1)
    for place, block in study.design.blocks():
        columns = np.vstack([block[rows], study.correct[place] / study.total - study.mean])
        products += columns @ columns.T
        sums += columns.sum(axis=1)
    return products - np.outer(sums, sums) / study.samples


def _fit(products: Floats, chosen: NDArray[np.bool_]) -> _Fit:
    inverse, moments = np.linalg.inv(products[:-1, :-1][np.ix_(chosen, chosen)]), products[:-1, -1][chosen]
    effects = inverse @ moments
    return _Fit(
        effects, np.asarray(inverse), max(products[-1, -1] - effects @ moments, _ROUNDING * products[-1, -1])
    )


def _stepwise(products: Floats, samples: int) -> NDArray[np.bool_]:
    """Drop or add the one term that lowers AIC = n ln(RSS) + 2k the most, until none does."""
    chosen = np.ones(len(products) - 1, dtype=bool)
    while True:
        fit, links = _fit(products, chosen), products[:-1, :-1][np.ix_(~chosen, chosen)]
        residuals = np.empty(len(chosen))
        residuals[chosen] = fit.residual + fit.effects**2 / np.diag(fit.inverse)
        unexplained = np.diag(products)[:-1][~chosen] - ((links @ fit.inverse) * links).sum(axis=1)
        residuals[~chosen] = (
            fit.residual - (products[:-1, -1][~chosen] - links @ fit.effects) ** 2 / unexplained
        )
        floored = np.maximum(residuals, _ROUNDING * products[-1, -1])
        change = samples * np.log(floored / fit.residual) + np.where(chosen, -2, 2)
        if change.min() > -1e-6:
            return chosen
        chosen[change.argmin()] ^= True
