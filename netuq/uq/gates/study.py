"""`uq.gates` and `uq.gate_combinations`: how validation accuracy depends on the choice of AND or OR."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from netuq import limits
from netuq.analysis import Export, Option, analysis
from netuq.engines.ensemble import Ensemble
from netuq.errors import listed
from netuq.model.logic.gates import SWITCHES
from netuq.model.parameters import Kind, kind_of, owner_of
from netuq.model.variation import sample_count
from netuq.sampling.designs import PAGE, SAMPLINGS, Floats, Sampling
from netuq.uq.accuracy.plans import Plan
from netuq.uq.accuracy.result import AccuracyStudy
from netuq.uq.gates.switches import (
    AmongOption,
    GateOptions,
    ands_left_out,
    left_out_lines,
    logic_network,
    required_switches,
    switch_distributions,
    switch_methods,
    switches_among,
)
from netuq.uq.layouts import FactorialDesign
from netuq.uq.options import ScoredNetwork, method_named
from netuq.validation.assay import Assay, varies
from netuq.validation.cautions import posterior_cautions

if TYPE_CHECKING:
    import pandas as pd

_BEST = 20


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GateStudy(AccuracyStudy):
    """Validation repeated over switched networks. `model(sample)` gives one of them, ready to save."""

    @property
    def sd(self) -> float:
        """The standard deviation of accuracy."""
        return super().sd * (math.sqrt(1 - 1 / self.samples) if self._exhaustive else 1)

    def switched(self, sample: int) -> list[str]:
        """The gates that are switched in one sample."""
        pairs = zip(self.design.names, self.draws(int(sample), int(sample) + 1).values[0], strict=True)
        return [owner_of(name) for name, value in pairs if value and kind_of(name) == Kind.SWITCH]

    @cached_property
    def best(self) -> pd.DataFrame:
        """The most accurate distinct networks, with the fewest switches first among equals."""
        import pandas as pd

        return pd.DataFrame(self._best, columns=["sample", "correct", "accuracy", "switches", "switched"])

    def summary(self) -> str:
        lines = [super().summary()]
        if self.samples > 1:
            _, correct, _, _, switched = self._best[0]
            names = listed(switched.split("; "), 12) if switched else "no gate"
            lines.append(f"The best sample predicts {correct} of {self.total}, with {names} switched.")
        return "\n".join(lines + left_out_lines(self.assay.model, self.design.names))

    def headline(self) -> dict[str, Any]:
        return super().headline() | {"left_out": ands_left_out(self.assay.model, self.design.names)}

    def tables(self) -> dict[str, pd.DataFrame]:
        return super().tables() | {"best": self.best}

    @property
    def _exhaustive(self) -> bool:
        return isinstance(self.design, FactorialDesign)

    @cached_property
    def _best(self) -> list[tuple[Any, ...]]:
        rows = [at for at, name in enumerate(self.design.names) if kind_of(name) == Kind.SWITCH]
        gates = np.array([owner_of(self.design.names[at]) for at in rows], dtype=object)
        least = self.quantile(1 - _BEST / self.samples)
        # The first sample of each distinct network. The keys sort best first.
        found: dict[tuple[int, int, tuple[bool, ...]], int] = {}
        for start in range(0, self.samples, PAGE):
            correct = self.correct[start : start + PAGE]
            chosen = np.flatnonzero(correct / self.total >= least)
            if not len(chosen):
                continue
            on = self.design.block(start, start + len(correct))[rows][:, chosen].T.astype(bool)
            for at in np.lexsort((on.sum(axis=1), -correct[chosen]))[: 4 * _BEST]:
                key = self.total - int(correct[chosen[at]]), int(on[at].sum()), tuple(on[at].tolist())
                found.setdefault(key, start + int(chosen[at]))
            found = dict(sorted(found.items())[:_BEST])
        best = []
        for (wrong, count, mask), sample in found.items():
            right = self.total - wrong
            best.append((sample, right, right / self.total, count, "; ".join(gates[list(mask)])))
        return best

    def _error_of(self, sums: Floats) -> Floats:
        return np.zeros(sums.shape[:-1]) if self._exhaustive else super()._error_of(sums)


def _save_best(study: GateStudy, path: Path) -> None:
    study.model(study.best["sample"].iloc[0]).save(path)


_SAVE_MODEL = Option("Save the most accurate network, in the format of the suffix.", metavar="FILE")
_EXPORTS = {"save_model": Export(_SAVE_MODEL, _save_best)}


@dataclass(kw_only=True)
class GateAnalysis(GateOptions, ScoredNetwork[GateStudy]):
    """Validate the network with gates switched at random (Cao et al. 2020, doi:10.1098/rsta.2019.0336).

    A probability that is left out is 0, unless both are and `switch` is empty: then both are 0.5. Parameters
    from `vary` are drawn before the gates are switched. There are 10,000 samples by default, or one if
    nothing is random.
    """

    exports = _EXPORTS

    switch: Annotated[Sequence[str], Option("A gate that is always switched.", metavar="GATE")] = ()
    method: Annotated[Sampling, Option("How to sample.")] = "monte-carlo"

    def prepare(self) -> Callable[[], GateStudy]:
        network = logic_network(self.network)
        chances = self.chances(neither=0.0 if self.switch else 0.5)
        switches = switch_distributions(network, chances, self.among, self.switch)
        is_random = varies(self.vary) or any(switch.a < 1 for switch in switches.values())
        count = sample_count(self.samples, 10_000 if is_random else 1)
        method = method_named(self.method, SAMPLINGS)
        design = self.joint_design(network, switches, self.threshold_parameter(network), count, method)
        parts = [f"{SWITCHES[kind]}, p = {p:g}" for kind, p in chances.items() if p]
        if self.switch:
            parts.append(f"{listed(map(owner_of, switches_among(network, self.switch)), 4)} switched")
        title = "; ".join(filter(None, [*parts, self.varied])) or "No gate switched"
        procedure = ["Validation was repeated with gates switched [Cao].", *switch_methods(switches)]
        procedure += self.sampling_methods(design)
        assay = Assay(network, self.experiments, self, design.names)
        ensemble = Ensemble(assay.job, design, self.engine)
        plan = Plan(title, procedure, assay, ensemble, cautions=tuple(posterior_cautions(self.vary)))
        return partial(plan.run, GateStudy, self.running)


@dataclass(kw_only=True)
class GateCombinationAnalysis(ScoredNetwork[GateStudy]):
    """Validate the network for every combination of switches.

    This is the exact distribution that `gates` samples at probability 0.5. Inert gates are left out.
    """

    exports = _EXPORTS

    among: AmongOption = "and"

    def prepare(self) -> Callable[[], GateStudy]:
        names = tuple(required_switches(self.network, self.among))
        most, remedy = (
            limits.SAMPLES.bit_length() - 1,
            "Name fewer with `among`, or sample them with `uq gates`.",
        )
        limits.require_within("The number of gates to combine", len(names), most, remedy)
        assay, design = Assay(self.network, self.experiments, self, names), FactorialDesign(names)
        procedure = [
            f"Validation was repeated for all {len(design):,} combinations of switching these gates between "
            f"AND and OR: {', '.join(map(owner_of, names))}."
        ]
        ensemble = Ensemble(assay.job, design, self.engine)
        plan = Plan(f"All combinations of {len(names)} gates", procedure, assay, ensemble)
        return partial(plan.run, GateStudy, self.running)


gates = analysis(GateAnalysis, "gates")
gate_combinations = analysis(GateCombinationAnalysis, "gate_combinations")
