"""`train`: the posterior of a problem, or of a model and its experiments, with any rows held out."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd

from netuq.analysis import Export, Option, analysis
from netuq.errors import InputError, listed
from netuq.files import PathLike
from netuq.formats.tables.candidates import load_candidates
from netuq.model.base import Model
from netuq.model.experiments import Experiments
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.revisions import Revision
from netuq.model.parameters import Kind
from netuq.model.variation import distributions_of
from netuq.options import ExperimentsInput, LongAnalysis, ModelInput
from netuq.runtime.blocks import block_generator, choose_seed
from netuq.sampling.distributions import Distribution
from netuq.training.candidates import candidate_revisions, searched
from netuq.training.mcmc.convergence import ESS_WANTED
from netuq.training.mcmc.settings import Sampling
from netuq.training.mcmc.trainer import sample_posterior
from netuq.training.outcomes.edges import with_edges
from netuq.training.outcomes.folds import Split, splits
from netuq.training.outcomes.forecasts import HeldOut, forecast
from netuq.training.outcomes.outcomes import Outcomes
from netuq.training.posterior.fitted_models import (
    BEST_MODEL_EXPORT,
    EXPORT_OPTIONS,
    require_condition,
    require_no_ensemble,
)
from netuq.training.posterior.posterior import Posterior
from netuq.training.problem.problem import Problem
from netuq.validation.conventions import Scoring
from netuq.validation.switching import switchable

_OF_OUTCOMES = [field.name for field in fields(Outcomes)[1:]]
# A fold yields only means of probabilities, for which this suffices (Vehtari et al. 2021).
_FOLD_ESS = 400


def _require_ensemble_folder(training: Training, path: Path, condition: str | None = None) -> None:
    require_no_ensemble(path)
    require_condition(training, condition)


@dataclass(kw_only=True)
class Training(Scoring, Sampling, LongAnalysis[Posterior]):
    """The options of training, and its work."""

    vary: Annotated[
        Mapping[str, str | Distribution] | None,
        Option("With a model: the priors, as in 'w=uniform(0.8, 1)'.", metavar="NAME=DISTRIBUTION"),
    ] = None
    gates: Annotated[
        float | None, Option("With a model: the prior probability that each gate is switched.", metavar="P")
    ] = None
    edges: Annotated[
        float | None,
        Option(
            "With a model: also look for missing edges, of which you expect about so many. "
            "Default with candidates: 1.",
            metavar="N",
        ),
    ] = None
    candidates: Annotated[
        PathLike | pd.DataFrame | None,
        Option("The edges that may be missing, as SIF or a table. Default: any.", metavar="FILE"),
    ] = None
    alpha: Annotated[
        float | None, Option("Fix how often no change is reported as one. Default: learnt.", metavar="A")
    ] = None
    beta: Annotated[
        float | None, Option("Fix how often a real change is missed. Default: learnt.", metavar="B")
    ] = None
    width: Annotated[
        float | None, Option("Fix the threshold, and how soft it is. Default: learnt.", metavar="W")
    ] = None
    folds: Annotated[
        int | None,
        Option("Also predict each outcome from a posterior that never saw its perturbation.", metavar="K"),
    ] = None
    hold_out: Annotated[
        str | Sequence[str] | None,
        Option("The groups to score. Without folds, the posterior is trained without them.", metavar="GROUP"),
    ] = None

    @property
    def _searches(self) -> bool:
        return self.edges is not None or self.candidates is not None

    def _problem_of(self, model: Model, experiments: Experiments) -> Problem:
        if not (self.vary or self.gates or self._searches):
            raise InputError(
                "Say what to train: vary={'w': 'uniform(0.8, 1)'} (--vary 'w=uniform(0.8,1)'), "
                "gates=0.1 (--gates 0.1), edges=1 (--edges 1), or several of these."
            )
        if self.vary and not isinstance(self.vary, Mapping):
            raise InputError("The priors in `vary` must be distributions. For more data, use train_again().")
        priors = distributions_of(model, self.vary) if self.vary else {}
        if gates := self.gates:
            if not (isinstance(gates, float) and 0 < gates < 1):
                raise InputError(
                    f"gates is a prior probability, so it must be from 0 to below 1, not {gates!r}."
                )
            if not isinstance(model, LogicNetwork):
                raise InputError(f"{model.name} is a kinetic model, which has no gates. Leave `gates` out.")
            chosen = switchable(model, model.gates.values())
            switches = {Kind.SWITCH.of(gate.name): Distribution("bernoulli", gates) for gate in chosen}
            priors |= switches | priors
        likelihood = {name: getattr(self, name) for name in _OF_OUTCOMES}
        return Problem(model, outcomes=Outcomes(experiments, **likelihood), priors=priors)

    def _work_on(self, problem: Problem) -> Callable[[], Posterior]:
        revisions = []
        if self._searches:
            listed_edges = None if self.candidates is None else load_candidates(self.candidates)
            revisions = candidate_revisions(problem, listed_edges, 1 if self.edges is None else self.edges)
        self.check_sampling(with_edges(problem, revisions[:1]) if revisions else problem)
        seed = choose_seed(self.seed)
        if self.folds is None and not self.hold_out:
            return lambda: self._sampled(problem, revisions, seed).assessed()
        if not problem.outcomes:
            raise InputError(
                "Only experiments with qualitative outcomes can be held out, and there are none."
            )
        groups = [self.hold_out] if isinstance(self.hold_out, str) else self.hold_out or ()
        parts = splits(problem.assay, self.folds, groups, seed)
        return partial(self._with_held_out, problem, revisions, parts, seed)

    def _sampled(
        self, problem: Problem, revisions: list[Revision], seed: int, whole: bool = False
    ) -> Posterior:
        problem, cautions = searched(problem, revisions, self.engine, self.running)
        posterior = sample_posterior(problem, self, seed, self.running, whole=whole)
        if not revisions:
            return posterior
        search = {"edges expected": self.edges or 1, "ways to add an edge": len(revisions)}
        provenance = replace(posterior.provenance, conventions={**posterior.provenance.conventions, **search})
        return replace(posterior, provenance=provenance, cautions=(*posterior.cautions, *cautions))

    def _with_held_out(
        self, problem: Problem, revisions: list[Revision], parts: list[Split], seed: int
    ) -> Posterior:
        assert problem.outcomes
        tables, cautions = [], []
        training = replace(self, ess=_FOLD_ESS) if self.folds and self.ess == ESS_WANTED else self
        problems = [_training_part(problem, split, self.folds) for split in parts]
        for fold, (split, part) in enumerate(zip(parts, problems, strict=True), start=1):
            own_seed = int(block_generator(seed, fold).integers(2**32)) if self.folds else seed
            posterior = training._sampled(part, revisions, own_seed, whole=True)
            table = forecast(posterior.problem, posterior.values, problem.outcomes, self.engine, self.running)
            tables.append(table.assign(fold=fold, fold_rhat=posterior.rhat.max())[split.held_out])
            if self.folds:
                cautions += [f"Fold {fold}: {sentence}" for sentence in posterior.cautions]
        if self.folds:
            posterior = self._sampled(problem, revisions, seed)
        if dropped := np.any([~(split.training | split.held_out) for split in parts], axis=0).sum():
            cautions.append(
                f"{dropped} rows of other groups share a knockdown with held-out rows, and were left out of "
                "the training that predicts those."
            )
        held_out = HeldOut(pd.concat(tables).sort_index(), self.folds)
        return replace(posterior, held_out=held_out, cautions=(*posterior.cautions, *cautions)).assessed()


@dataclass
class ProblemTraining(Training):
    """Sample the posterior of a problem, or of a model and its qualitative experiments.

    It runs until every R-hat is below 1.01 and every effective sample size reaches `ess`, and says so if it
    cannot. Save the posterior as FILE.nc.
    """

    exports: ClassVar[Mapping[str, Export]] = {
        "best_model": BEST_MODEL_EXPORT,
        "ensemble": Export(
            Option("Save 100 draws as SBML.", metavar="DIR"),
            Posterior.save_models,
            _require_ensemble_folder,
            EXPORT_OPTIONS,
        ),
    }

    problem: Annotated[
        Problem | Model, Option("A problem or, with experiments, a model.", metavar="PROBLEM|MODEL")
    ]
    experiments: Annotated[
        Experiments | None, Option("Train a model on these qualitative outcomes.", metavar="EXPERIMENTS")
    ] = None

    def prepare(self) -> Callable[[], Posterior]:
        if isinstance(self.problem, Model) and self.experiments is not None:
            return self._work_on(self._problem_of(self.problem, self.experiments))
        if not isinstance(self.problem, Problem):
            raise InputError(
                "train needs a problem from netuq.load_problem(), or a model and then its experiments from "
                "netuq.load_experiments()."
            )
        of_a_model = ("experiments", "vary", "gates", "edges", *_OF_OUTCOMES)
        given = [name for name in of_a_model if getattr(self, name) != getattr(type(self), name)]
        if given := given + ([] if self.candidates is None else ["candidates"]):
            raise InputError(
                f"A problem has its own data and priors, so it takes no {listed(given)}. Give them with a "
                "model and its experiments (netuq train MODEL --experiments EXPERIMENTS)."
            )
        return self._work_on(self.problem)


@dataclass
class OutcomeTraining(Training):
    """`train` for a model and its experiments, in the form that a study file calls."""

    model: ModelInput
    experiments: ExperimentsInput

    def prepare(self) -> Callable[[], Posterior]:
        return self._work_on(self._problem_of(self.model, self.experiments))


def _training_part(problem: Problem, split: Split, folds: int | None) -> Problem:
    assert problem.outcomes
    rows = [row for row, kept in zip(problem.outcomes.experiments, split.training, strict=True) if kept]
    if folds:
        # What a fold leaves of a group may all equal its controls, which a group of its own may not.
        with suppress(InputError):
            return problem.replace(outcomes=problem.outcomes.with_rows(rows))
        rows = [replace(row, group="training") for row in rows]
    return problem.replace(outcomes=problem.outcomes.with_rows(rows))


train = analysis(ProblemTraining, "train")
train_outcomes = analysis(OutcomeTraining, "train_outcomes")
