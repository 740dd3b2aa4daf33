"""`train` as users call it: on a problem, or on a model and its experiments, with any rows held out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, Unpack, cast

import numpy as np

from netuq.errors import InputError, listed
from netuq.model.base import Model
from netuq.model.experiments import Experiments
from netuq.model.logic.network import LogicNetwork
from netuq.model.variation import distributions_of
from netuq.runtime.blocks import RunOptions, block_generator, choose_seed, resumable
from netuq.sampling.distributions import Distribution
from netuq.training.mcmc import trainer
from netuq.training.mcmc.samplers import Sampler
from netuq.training.outcomes.folds import Split, splits
from netuq.training.outcomes.forecasts import HeldOut, forecast
from netuq.training.outcomes.outcomes import Outcomes
from netuq.training.posterior.posterior import Posterior
from netuq.training.problem.problem import Problem
from netuq.validation.conventions import ScoringOptions


class TrainingOptions(ScoringOptions, RunOptions, total=False):
    """The options of `train`, which explains them."""

    vary: Mapping[str, str | Distribution] | None
    gates: float | None
    alpha: float
    beta: float
    width: float
    folds: int | None
    hold_out: str | Sequence[str] | None
    sampler: str | Sampler | None
    chains: int | None
    steps: int | None
    warmup: int | None
    thin: int | None
    ess: int
    budget: int | None
    start: str | Mapping[str, float] | None
    tolerance: float | None
    seed: int | None


_OF_OUTCOMES = [one.name for one in fields(Outcomes)[1:]]


@resumable
def train(
    problem: Problem | Model, experiments: Experiments | None = None, **options: Unpack[TrainingOptions]
) -> Posterior:
    """Sample a posterior: `train(problem)`, or `train(network, experiments, vary=..., gates=0.1, folds=5)`.

    It runs until every R-hat is below 1.01 and every effective sample size reaches `ess` (1,000).

    With a model and experiments:

    - `vary`: the priors, as in `{"w": "uniform(0.8, 1)"}`.
    - `gates`: the prior probability that each gate is switched. `vary` may give some gates their own.
    - `rule`, `threshold`, `until`, `protocol`, `alpha`, `beta`, `width`: the likelihood, as in `Outcomes`.

    With those, or with a problem that has outcomes:

    - `folds`: also predict each row from a posterior that never saw its perturbation, by cross-validation.
    - `hold_out`: the groups to score. All other rows stay in training, unless they share a held-out
      knockdown. Without `folds`, the posterior is trained without these groups.

    Always:

    - `sampler`: `adaptive`, `metropolis`, `tempering`, `componentwise`, or an object such as
      `Metropolis(step=0.2)`. By default `componentwise` for gates or for outcomes alone, and else `adaptive`.
    - `chains`: by default 16 on a compiled engine, and 4 on libRoadRunner or with several temperatures.
    - `steps`: take exactly so many in each chain, the `warmup` among them, whether or not that converges.
    - `thin`: keep every so many steps. By default up to 2,000 draws of each chain are kept.
    - `budget`: without `steps`, the most proposals to make in all. The default takes some minutes, and the
      result says if it did not suffice.
    - `start`: `prior` (a draw for each chain, though with measurements one chain tries the nominal values),
      `median`, `nominal`, or some values by name.
    - `tolerance`: the loosest relative one that the compiled kinetic solver may use. It tightens as needed.
    """
    rest: dict[str, Any] = dict(options)
    own = {name: rest.pop(name) for name in ("vary", "gates", *_OF_OUTCOMES) if name in rest}
    folds, hold_out = rest.pop("folds", None), rest.pop("hold_out", None)
    if isinstance(problem, Model):
        problem = _problem(problem, experiments, **own)
    elif given := [name for name, value in {"experiments": experiments, **own}.items() if value is not None]:
        raise InputError(
            f"A problem has its own data and priors, so it takes no {listed(given)}. Give them with a model."
        )
    if folds is None and not hold_out:
        return trainer.train(problem, **rest)
    return _with_held_out(problem, folds, [hold_out] if isinstance(hold_out, str) else hold_out or (), rest)


def train_outcomes(model: Model, experiments: Experiments, **options: Unpack[TrainingOptions]) -> Posterior:
    """`train` for a model and its experiments, in the form that a study file calls."""
    return train(model, experiments, **options)


def _problem(
    model: Model,
    experiments: Experiments | None,
    vary: Mapping[str, str | Distribution] | None = None,
    gates: float | None = None,
    **likelihood: Any,
) -> Problem:
    if experiments is None:
        raise InputError(
            "train needs a problem from netuq.load_problem(), or a model and then its experiments from "
            "netuq.load_experiments()."
        )
    if not (vary or gates):
        raise InputError(
            "Say what to train: vary={'w': 'uniform(0.8, 1)'} (--vary 'w=uniform(0.8,1)'), "
            "gates=0.1 (--gates 0.1), or both."
        )
    if vary and not isinstance(vary, Mapping):
        raise InputError("The priors in `vary` must be distributions. For more data, use train_again().")
    priors = distributions_of(model, vary) if vary else {}
    if gates:
        if not (isinstance(gates, float) and 0 < gates < 1):
            raise InputError(f"gates is a prior probability, so it must be from 0 to below 1, not {gates!r}.")
        if not isinstance(model, LogicNetwork):
            raise InputError(f"{model.name} is a kinetic model, which has no gates. Leave `gates` out.")
        switches = dict.fromkeys(
            (f"switch({gate})" for gate in model.gates), Distribution("bernoulli", gates)
        )
        priors |= switches | priors
    return Problem(model, outcomes=Outcomes(experiments, **likelihood), priors=priors)


def _with_held_out(
    problem: Problem, folds: int | None, groups: Sequence[str], options: dict[str, Any]
) -> Posterior:
    import pandas as pd

    if not (isinstance(problem, Problem) and problem.outcomes):
        raise InputError("Only experiments with qualitative outcomes can be held out, and there are none.")
    seed = choose_seed(options.pop("seed", None))
    parts = splits(problem.assay, folds, groups, seed)
    where = cast(RunOptions, {name: options[name] for name in RunOptions.__annotations__ if name in options})
    problems, tables, cautions = [_training_part(problem, split, folds) for split in parts], [], []
    for fold, (split, part) in enumerate(zip(parts, problems, strict=True), start=1):
        own_seed = int(block_generator(seed, fold).integers(2**32)) if folds else seed
        posterior = trainer.train(part, seed=own_seed, **options)
        table = forecast(
            problem.model, problem.outcomes, posterior.draws, options.get("engine", "auto"), where
        )
        tables.append(table.assign(fold=fold, fold_rhat=posterior.rhat.max())[split.held_out])
        cautions += [f"Fold {fold}: {sentence}" for sentence in posterior.cautions if folds]
    if folds:
        posterior = trainer.train(problem, seed=seed, **options)
    if dropped := np.any([~(split.training | split.held_out) for split in parts], axis=0).sum():
        cautions.append(
            f"{dropped} rows of other groups share a knockdown with held-out rows, and were left out of the "
            "training that predicts those."
        )
    held_out = HeldOut(pd.concat(tables).sort_index(), folds)
    return replace(posterior, held_out=held_out, cautions=(*posterior.cautions, *cautions))


def _training_part(problem: Problem, split: Split, folds: int | None) -> Problem:
    assert problem.outcomes
    rows = [row for row, kept in zip(problem.outcomes.experiments, split.training, strict=True) if kept]
    if folds:
        # What a fold leaves of a group may all equal its controls, which a group of its own may not.
        rows = [replace(row, group="training") for row in rows]
    return problem.replace(outcomes=problem.outcomes.with_rows(rows))
