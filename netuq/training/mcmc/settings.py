"""The options of sampling, and the sampler that they choose."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any

from netuq.analysis import Option
from netuq.engines.choice import ENGINES
from netuq.errors import InputError, require_choice, require_count
from netuq.options import EngineOption, SeedOption
from netuq.training.mcmc.componentwise import Componentwise
from netuq.training.mcmc.convergence import ESS_WANTED
from netuq.training.mcmc.mixture_sampler import MixtureMetropolis
from netuq.training.mcmc.samplers import AdaptiveMetropolis, Metropolis, ParallelTempering, Sampler
from netuq.training.problem.problem import Problem

SAMPLERS: dict[str, Any] = {
    kind.name: kind
    for kind in (MixtureMetropolis, AdaptiveMetropolis, Metropolis, ParallelTempering, Componentwise)
}
STARTS = ("optima", "prior", "median", "nominal")


@dataclass(kw_only=True)
class Sampling:
    """How a posterior is sampled."""

    sampler: Annotated[
        str | Sampler | None,
        Option(
            "Default: componentwise for gates or for outcomes alone, adaptive if steps, warmup or start "
            "is given, and otherwise mixture.",
            metavar="|".join(SAMPLERS),
        ),
    ] = None
    step: Annotated[
        float | Mapping[str, float] | None,
        Option("The step of the sampler metropolis: one number, or one by name for each. Default: 0.2."),
    ] = None
    temperatures: Annotated[
        int | None, Option("The temperatures of the samplers tempering and componentwise. Default: 16.")
    ] = None
    chains: Annotated[
        int | None, Option("How many chains. Default: 16, but 4 on libRoadRunner or with temperatures.")
    ] = None
    steps: Annotated[
        int | None, Option("The steps of each chain, with its warm-up. Default: until it converges.")
    ] = None
    warmup: Annotated[int | None, Option("The steps of each chain to discard.")] = None
    thin: Annotated[
        int | None, Option("Keep every so many steps. Default: keep up to 2,000 draws of each chain.")
    ] = None
    ess: Annotated[int, Option("The effective sample size to reach.")] = ESS_WANTED
    budget: Annotated[
        int | None, Option("Without steps, the most proposals to make. The default takes some minutes.")
    ] = None
    start: Annotated[
        str | Mapping[str, float] | None,
        Option("Where chains start: at one of these, or at some values by name.", metavar="|".join(STARTS)),
    ] = None
    tolerance: Annotated[
        float | None, Option("The loosest relative tolerance of the compiled solver. It tightens as needed.")
    ] = None
    seed: SeedOption = None
    engine: EngineOption = "auto"

    def check_sampling(self, problem: Problem) -> None:
        """Refuse options that are wrong, or wrong for this problem."""
        for name in ("chains", "steps", "thin", "ess", "budget", "warmup"):
            if (count := getattr(self, name)) is not None:
                require_count(name, count, least=0 if name == "warmup" else 1)
        require_choice("engine", self.engine, ENGINES)
        if not (
            self.tolerance is None or (isinstance(self.tolerance, float) and 1e-12 <= self.tolerance <= 1e-2)
        ):
            raise InputError(f"The tolerance must lie between 1e-12 and 0.01, not {self.tolerance}.")
        if not problem.names:
            raise InputError(f"{problem.name} has no parameter to estimate. Give at least one a prior.")
        if isinstance(self.start, Mapping):
            for name in self.start:
                require_choice("estimated parameter", name, problem.names)
        elif self.start is not None:
            require_choice("start", self.start, STARTS)
        if self.start == "optima" and problem.prior.switch.any():
            raise InputError(
                "An optimiser cannot switch gates, so chains cannot start at optima. Leave start out."
            )
        self.sampler_for(problem)

    def sampler_for(self, problem: Problem) -> Sampler:
        """The sampler that was asked for, or else the one that suits the problem."""
        binary, sampler = problem.prior.switch.any(), self.sampler
        own = {name: value for name in ("step", "temperatures") if (value := getattr(self, name)) is not None}
        if sampler is None:
            sampler = self._usual_sampler(problem).name
        if not isinstance(sampler, Sampler):
            require_choice("sampler", sampler, list(SAMPLERS))
            taken = {field.name for field in fields(SAMPLERS[sampler])}
            sampler = SAMPLERS[sampler](**{name: own.pop(name) for name in taken & own.keys()})
        if "step" in own:
            raise InputError("--step is the fixed step of --sampler metropolis. The others find their own.")
        if own:
            raise InputError("Only the samplers named tempering and componentwise take `temperatures`.")
        if binary and not isinstance(sampler, Componentwise):
            raise InputError(
                "Only the sampler 'componentwise' switches gates. Use it, or leave the sampler out."
            )
        return sampler

    def _usual_sampler(self, problem: Problem) -> type[Sampler]:
        if problem.prior.switch.any() or (problem.outcomes and not problem.data):
            return Componentwise
        if self.temperatures is not None:
            return ParallelTempering
        # The mixture finds its own starts, and its own lengths for learning and for sampling.
        if self.steps is None and self.warmup is None and self.start in (None, "optima"):
            return MixtureMetropolis
        return AdaptiveMetropolis
