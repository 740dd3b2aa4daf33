"""`uq.gates` and `uq.gate_combinations`: how validation accuracy depends on the choice of AND or OR."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from netuq import limits
from netuq.errors import InputError, listed
from netuq.model.base import Model
from netuq.model.experiments import Experiments
from netuq.model.logic.gates import SWITCHES
from netuq.model.variation import Vary, sample_count
from netuq.runtime.blocks import resumable
from netuq.sampling.designs import PAGE, SAMPLINGS, Floats, Sampling
from netuq.uq.accuracy.plans import Plan, described, method_named
from netuq.uq.accuracy.result import AccuracyStudy
from netuq.uq.gates.switches import (
    Among,
    ands_left_out,
    gate_chances,
    gate_of,
    joint_design,
    left_out_lines,
    logic_network,
    switch_distributions,
    switches_among,
)
from netuq.uq.layouts import FactorialDesign
from netuq.validation.assay import Assay, StudyOptions, split_options, varies
from netuq.validation.cautions import posterior_cautions
from netuq.validation.conventions import ScoringOptions

if TYPE_CHECKING:
    import pandas as pd

_BEST = 20


@resumable
def gates(
    network: Model,
    experiments: Experiments,
    *,
    and_to_or: float | None = None,
    or_to_and: float | None = None,
    among: Among = "all",
    switch: Sequence[str] = (),
    vary: Vary | None = None,
    method: Sampling = "monte-carlo",
    samples: int | None = None,
    seed: int | None = None,
    **options: Unpack[StudyOptions],
) -> GateStudy:
    """Validate the network with gates switched at random (Cao et al. 2020, doi:10.1098/rsta.2019.0336).

    Each AND gate becomes an OR with probability `and_to_or`, and each OR an AND with `or_to_and`. One that is
    left out is 0, unless both are and `switch` is empty: then both are 0.5. `among` names the gates that may
    switch, and `switch` those that always do. Parameters from `vary` (distributions or a posterior) are drawn
    before the gates are switched. There are 10,000 samples by default, or one if nothing is random.

    `all` are the gates of Cao et al. `every` adds each AND that stands beside other reactions, as `Akt:r12`.
    """
    scoring, running = split_options(options)
    plan = gate_plan(
        network,
        experiments,
        scoring,
        and_to_or=and_to_or,
        or_to_and=or_to_and,
        among=among,
        switch=switch,
        vary=vary,
        method=method,
        samples=samples,
        seed=seed,
    )
    return plan.run(GateStudy, running)


def gate_plan(
    network: Model,
    experiments: Experiments,
    scoring: ScoringOptions,
    *,
    and_to_or: float | None = None,
    or_to_and: float | None = None,
    among: Among = "all",
    switch: Sequence[str] = (),
    vary: Vary | None = None,
    method: str = "monte-carlo",
    samples: int | None = None,
    seed: int | None = None,
) -> Plan:
    """Check the options of `gates`, and make the study ready to run."""
    network = logic_network(network)
    chances = gate_chances(and_to_or, or_to_and, neither=0.0 if switch else 0.5)
    switches = switch_distributions(network, chances, among, switch)
    count = sample_count(
        samples, 10_000 if varies(vary) or any(one.a < 1 for one in switches.values()) else 1
    )
    design = joint_design(
        network, switches, vary, scoring, samples=count, seed=seed, method=method_named(method, SAMPLINGS)
    )
    parts = [f"{name}, p = {p:g}" for name, p in zip(SWITCHES.values(), chances.values(), strict=True) if p]
    parts += [
        f"{listed(map(gate_of, switches_among(network, switch)), 4)} switched" if switch else "",
        described(vary),
    ]
    title = "; ".join(filter(None, parts)) or "No gate switched"
    assay, engine = Assay(network, experiments, scoring, design.names), scoring.get("engine", "auto")
    return Plan(title, assay, design, engine, cautions=tuple(posterior_cautions(vary)))


@resumable
def gate_combinations(
    network: Model, experiments: Experiments, *, among: Among = "and", **options: Unpack[StudyOptions]
) -> GateStudy:
    """Validate the network for every combination of switches of the `and`, `or`, `all` or named gates.

    This is the exact distribution that `gates` samples at probability 0.5. Inert gates are left out.
    """
    scoring, running = split_options(options)
    names = tuple(switches_among(logic_network(network), among))
    if not names:
        raise InputError(f"The network has no gate to switch among {among!r}.")
    remedy = "Name fewer with `among`, or sample them with `uq gates`."
    limits.require_within(
        "The number of gates to combine", len(names), limits.SAMPLES.bit_length() - 1, remedy
    )
    assay, title = Assay(network, experiments, scoring, names), f"All combinations of {len(names)} gates"
    return Plan(title, assay, FactorialDesign(names), scoring.get("engine", "auto")).run(GateStudy, running)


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
        return [gate_of(name) for name, value in pairs if value and name.startswith("switch(")]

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
        rows = [at for at, name in enumerate(self.design.names) if name.startswith("switch(")]
        gates = np.array([gate_of(self.design.names[at]) for at in rows], dtype=object)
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
        return [
            (
                sample,
                self.total - wrong,
                (self.total - wrong) / self.total,
                count,
                "; ".join(gates[list(mask)]),
            )
            for (wrong, count, mask), sample in found.items()
        ]

    def _error_of(self, sums: Floats) -> Floats:
        return np.zeros(sums.shape[:-1]) if self._exhaustive else super()._error_of(sums)
