"""Ranks pairs of a perturbation and a readout, whose outcome is an increase, a decrease or no change."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np

from netuq.analysis import Option, analysis
from netuq.errors import InputError, require_count
from netuq.model.base import Model
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.experiments import OUTCOMES, Experiment, Experiments
from netuq.model.labels import species_labels
from netuq.model.outputs import own_species
from netuq.model.parameters import Kind, kind_of, name_list, owner_of
from netuq.model.perturbations import Perturbation, effective
from netuq.model.readouts import readout_name
from netuq.model.variation import Vary
from netuq.options import LongAnalysis, ModelInput, UntilOption, VaryOption
from netuq.runtime.blocks import Arrays
from netuq.sampling.designs import Floats
from netuq.screens.runs import Part
from netuq.screens.screen import Screen, ScreenOptions
from netuq.screens.targets import Targeting
from netuq.training.outcomes.forecasts import fitted_to_model
from netuq.training.outcomes.outcomes import Outcomes
from netuq.training.outcomes.reports import INHIBITION, STIMULATION, Reports
from netuq.training.posterior.posterior import Posterior
from netuq.training.suggest.information import outcome_gain
from netuq.training.suggest.ranking import RankingOptions, Suggestions, require_uncertain
from netuq.validation.conventions import RULES

_LIKELIHOOD = ("rule", "threshold", "until", "protocol", "alpha", "beta", "width")
_Done = list[tuple[Condition, Condition, str]]
# Carries a likelihood where nothing has been measured.
_NO_DATA = Experiments((Experiment("", "", Condition(), Condition(), "", "no change"),))
_Forecast = Callable[[Floats, Floats], Floats]


@dataclass(kw_only=True)
class KnockdownOptions(Targeting):
    """The candidates, and the likelihood of an outcome. The defaults are those of any training."""

    vary: VaryOption = None
    experiments: Annotated[
        Experiments | None, Option("Mark the pairs that these experiments hold.", metavar="EXPERIMENTS")
    ] = None
    background: Annotated[
        ConditionLike, Option("A condition of every run. Default: the usual control of the experiments.")
    ] = None
    rule: Annotated[str | None, Option("What counts as a change.", metavar="|".join(RULES))] = None
    threshold: Annotated[float | None, Option("The threshold of the rule.")] = None
    until: UntilOption = None
    protocol: Annotated[str | None, Option("Where a perturbed run starts.", metavar="fresh|continued")] = None
    alpha: Annotated[float | None, Option("How often no change is reported as one.", metavar="A")] = None
    beta: Annotated[float | None, Option("How often a real change is missed.", metavar="B")] = None
    width: Annotated[float | None, Option("How soft the threshold is.", metavar="W")] = None


@dataclass
class KnockdownRanking(KnockdownOptions, RankingOptions, LongAnalysis[Suggestions]):
    """Rank each pair of a target and a readout. The perturbations are those of `knockdowns`.

    With `narrow_under`, the prediction to `narrow` is the change that this condition makes.
    """

    model: ModelInput

    def prepare(self) -> Callable[[], Suggestions]:
        model, samples = self.model, 1000 if self.samples is None else self.samples
        if self.vary is None or self.vary == {}:
            raise InputError(
                "Say what is uncertain: give a posterior, or vary, as in --vary 'w=uniform(0.8,1)'."
            )
        require_count("samples", samples, least=2)
        changes = {name: value for name in _LIKELIHOOD if (value := getattr(self, name)) is not None}
        outcomes = _outcomes(self.vary, self.experiments, changes)
        done = [] if outcomes.experiments is _NO_DATA else outcomes.assay(model).resolved
        if model.resolve(self.narrow_under) and not self.narrow:
            raise InputError("narrow_under is the condition of a prediction. Name its readout with narrow.")
        species = own_species(model)
        named = name_list("readouts", species if self.readouts is None else self.readouts)
        readouts = list(dict.fromkeys(readout_name(model, name) for name in named))
        options = ScreenOptions(
            readouts=[*readouts, self.narrow] if self.narrow else readouts,
            background=_usual_background(done) if self.background is None else self.background,
            until=outcomes.until,
            protocol=outcomes.protocol,
            vary=self.vary,
            samples=samples,
            seed=self.seed,
            engine=self.engine,
        )
        screen = Screen(model, options, self.running)
        chosen = screen.intervention(self).on(species if self.targets is None else self.targets)
        screen.require_room(len(chosen))
        screen.prepare([Perturbation(), *chosen.values()])
        return partial(self._rank, screen, chosen, readouts, outcomes, done)

    def _rank(
        self,
        screen: Screen,
        chosen: dict[str, Perturbation],
        readouts: list[str],
        outcomes: Outcomes,
        done: _Done,
    ) -> Suggestions:
        import pandas as pd

        control, intervention = _control(screen), screen.intervention(self)
        narrow, prediction = self._prediction(screen, control)
        raises = intervention.factor > 1 or bool(intervention.clamp)
        forecast, rates = self._forecast(outcomes, readouts[0], STIMULATION if raises else INHIBITION)
        summarise = partial(_gains, forecast, control[: len(readouts)], prediction)
        parts = list(screen.summaries(list(chosen.values()), summarise))
        found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        chances = zip(
            (f"p_{outcome.replace(' ', '_')}" for outcome in OUTCOMES), found.pop("chances").T, strict=True
        )
        record = screen.record(intervention=intervention.name, **outcomes.settings())
        effect = partial(_effect, self.model, intervention.varied)
        known = {(effect(before), effect(after), readout) for before, after, readout in done}
        base, pairs = effect(screen.background), {"target": np.repeat(list(chosen), len(readouts))}
        treatments = [
            None if each.scaled else effect(screen.background + each.condition) for each in chosen.values()
        ]
        measured = [(base, treatment, readout) in known for treatment in treatments for readout in readouts]
        failed, provenance = found.pop("failed"), record["provenance"]
        table = pd.DataFrame(pairs | {"readout": readouts * len(chosen)} | found | dict(chances))
        return Suggestions(
            provenance=replace(provenance, conventions=provenance.conventions | {"interval": None}),
            candidates=table.assign(measured=measured, failed=failed),
            samples=record["samples"],
            prediction=narrow,
            labels=species_labels(self.model),
            cautions=record["cautions"],
            procedure=(f"The draws were of {record['varied']}.", intervention.method, rates),
        )

    def _forecast(self, outcomes: Outcomes, readout: str, direction: str) -> tuple[_Forecast, str]:
        """The probability of each report from a pair of levels, and a sentence on where it comes from.

        All draws share one likelihood, so that a gain is knowledge of the model, and not of the error rates.
        """
        vary = self.vary
        trained = vary.problem.outcomes if isinstance(vary, Posterior) else None
        if outcomes.experiments is _NO_DATA:
            reports = Reports(outcomes.with_rows([replace(_NO_DATA[0], readout=readout)]), self.model)
            values, source = reports.nominal, ""
        elif trained and trained.settings() == outcomes.settings():
            assert isinstance(vary, Posterior)
            reports = vary.problem.reports
            values = np.median(vary.values[:, len(vary.problem.stated) :], axis=0)
            source = "the medians of the training"
        else:
            reports = Reports(outcomes, self.model)
            values, source = fitted_to_model(reports, self.engine), "fitted to the experiments"
        if not (source and reports.kinds):
            source = "alpha {:g} and beta {:g}".format(*outcomes.given_rates)
        return partial(reports.of_new_experiment, direction, values), f"The error rates were {source}."

    def _prediction(self, screen: Screen, control: Floats) -> tuple[str | None, Floats | None]:
        """What is to be narrowed: in words, and in each draw."""
        if not self.narrow:
            return None, None
        at = screen.readouts.index(readout_name(self.model, self.narrow))
        name, prediction = self.narrow, control[at]
        if under := self.model.resolve(self.narrow_under):
            name = f"the change in {name} under {under}"
            prediction = screen.levels([Perturbation(under)])[0, at] - prediction
        require_uncertain(name, prediction[None])
        return name, prediction


def _outcomes(vary: Vary, experiments: Experiments | None, changes: dict[str, Any]) -> Outcomes:
    trained = vary.problem.outcomes if isinstance(vary, Posterior) else None
    if trained is None:
        return Outcomes(experiments or _NO_DATA, **changes)
    if changes.get("rule") not in (None, trained.conventions.rule):
        # A threshold belongs to its rule.
        changes = {"threshold": None, **changes}
    return replace(trained, experiments=experiments or trained.experiments, **changes)


def _usual_background(done: _Done) -> Condition | None:
    knocked_down = (
        control
        for control, treatment, _ in done
        if any(kind_of(name) in (Kind.YMAX, Kind.CLAMP) for name, _ in {*treatment} - {*control})
    )
    return next((control for control, _ in Counter(knocked_down).most_common(1)), None)


def _control(screen: Screen) -> Floats:
    """A screen continues its control too, but an outcome is compared with where the control ended."""
    levels = screen.reference().levels
    if screen.continued:
        unperturbed = Part(0, [Perturbation()])
        (levels,) = replace(screen.runs, continued=False).run(_levels, unperturbed)["levels"]
    return levels


def _levels(levels: Floats, _: slice) -> Arrays:
    return {"levels": levels}


def _gains(
    forecast: _Forecast, control: Floats, prediction: Floats | None, levels: Floats, _: slice
) -> Arrays:
    found = [outcome_gain(forecast(control, each[: len(control)]), prediction) for each in levels]
    return {name: np.concatenate([each[name] for each in found]) for name in found[0]}


def _effect(model: Model, varied: Collection[str], condition: Condition) -> frozenset[object]:
    """The assignments that change something, so that two spellings of one experiment are equal.

    A table may also empty the target of a knockdown at the start, which is the same experiment.
    """
    given = dict(condition)
    return frozenset(
        (name, value)
        for name, value in effective(model, Condition(tuple(given.items())), varied)
        if not (kind_of(name) == Kind.Y0 and value == 0 == given.get(Kind.YMAX.of(owner_of(name))))
    )


suggest_knockdowns = analysis(KnockdownRanking, "suggest_knockdowns")
