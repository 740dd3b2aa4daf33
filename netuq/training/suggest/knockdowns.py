"""Ranks pairs of a perturbation and a readout, whose outcome is an increase, a decrease or no change."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from netuq.errors import InputError, require_count
from netuq.model.base import Model
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.experiments import OUTCOMES, Experiment, Experiments
from netuq.model.labels import species_labels
from netuq.model.parameters import Names, name_list
from netuq.model.perturbations import Perturbation
from netuq.model.variation import Vary
from netuq.runtime.blocks import Arrays, resumable
from netuq.sampling.designs import Floats
from netuq.screens.screen import Screen
from netuq.training.outcomes.outcomes import Outcomes
from netuq.training.posterior.posterior import Posterior
from netuq.training.suggest.information import outcome_gain
from netuq.training.suggest.ranking import RankingOptions, Suggestions, require_uncertain

_LIKELIHOOD = ("rule", "threshold", "until", "protocol", "alpha", "beta", "width")
# Carries a likelihood where nothing has been measured.
_NO_DATA = Experiments((Experiment("", "", Condition(), Condition(), "", "no change"),))


class KnockdownOptions(RankingOptions, total=False):
    """The likelihood of an outcome, as `Outcomes` describes it. The defaults are those of the training."""

    rule: str | None
    threshold: float | None
    until: float | None
    protocol: str | None
    alpha: float | None
    beta: float | None
    width: float | None


@resumable
def suggest_knockdowns(
    model: Model,
    *,
    vary: Vary | None = None,
    experiments: Experiments | None = None,
    targets: Names | None = None,
    scale: float | None = None,
    clamp: float | None = None,
    background: ConditionLike = None,
    **options: Unpack[KnockdownOptions],
) -> Suggestions:
    """Rank each pair of one of the `targets` and one of the `readouts`, over 1,000 `samples` of `vary`.

    The perturbations are those of `knockdowns`. `experiments`, by default those of the training, mark the
    pairs that are measured already, and the commonest control of their knockdowns is the default
    `background`.
    With `narrow_under`, the prediction to `narrow` is the change that this condition makes.
    """
    import pandas as pd

    if vary is None or vary == {}:
        raise InputError("Say what is uncertain: give a posterior, or vary, as in --vary 'w=uniform(0.8,1)'.")
    rest: Any = {name: one for name, one in options.items() if one is not None}
    require_count("samples", rest.get("samples", 2), least=2)
    outcomes = _outcomes(vary, experiments, {name: rest.pop(name) for name in _LIKELIHOOD if name in rest})
    done = [] if outcomes.experiments is _NO_DATA else outcomes.assay(model).resolved
    if background is None:
        background = _usual_background(done)
    narrow, under = rest.pop("narrow", None), model.resolve(rest.pop("narrow_under", None))
    if under and not narrow:
        raise InputError("narrow_under is the condition of a prediction. Name its readout with narrow.")
    named = name_list("readouts", rest.pop("readouts", model.species_ids))
    readouts = list(dict.fromkeys(map(model.readout, named)))
    timing = {"until": outcomes.until, "protocol": outcomes.protocol, "background": background}
    read = {"readouts": [*readouts, narrow] if narrow else readouts, "vary": vary, "samples": 1000}
    screen = Screen(model, read | timing | rest)
    intervention = screen.intervention(scale, clamp)
    chosen = intervention.on(targets)
    screen.require_room(len(chosen))
    control = screen.begin([Perturbation(), *chosen.values()]).levels
    prediction = None
    if narrow:
        at = screen.readouts.index(model.readout(narrow))
        prediction = screen.levels([Perturbation(under)])[0, at] - control[at] if under else control[at]
        narrow = f"the change in {narrow} under {under}" if under else narrow
        require_uncertain(narrow, prediction[None])
    summarise = partial(_gains, outcomes, control[: len(readouts)], prediction)
    parts = list(screen.summaries(list(chosen.values()), summarise))
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    chances = {
        f"p_{one.replace(' ', '_')}": p for one, p in zip(OUTCOMES, found.pop("chances").T, strict=True)
    }
    record = screen.record(intervention=intervention.name, **outcomes.settings())
    effect = partial(_effect, model, intervention.varied)
    known = {(effect(before), effect(after), readout) for before, after, readout in done}
    base, pairs = effect(screen.background), {"target": np.repeat(list(chosen), len(readouts))}
    treatments = [
        None if one.scaled else effect(screen.background + one.condition) for one in chosen.values()
    ]
    measured = [(base, treatment, readout) in known for treatment in treatments for readout in readouts]
    failed = found.pop("failed")
    table = pd.DataFrame(pairs | {"readout": readouts * len(chosen)} | found | chances)
    provenance = record["provenance"]
    return Suggestions(
        provenance=replace(provenance, conventions=provenance.conventions | {"interval": None}),
        candidates=table.assign(measured=measured, failed=failed),
        samples=record["samples"],
        prediction=narrow,
        labels=species_labels(model),
        cautions=record["cautions"],
    )


def _outcomes(vary: Vary, experiments: Experiments | None, changes: dict[str, Any]) -> Outcomes:
    trained = vary.problem.outcomes if isinstance(vary, Posterior) else None
    if trained is None:
        return Outcomes(experiments or _NO_DATA, **changes)
    if changes.get("rule") not in (None, trained.conventions.rule):
        # A threshold belongs to its rule.
        changes = {"threshold": None, **changes}
    return replace(trained, experiments=experiments or trained.experiments, **changes)


def _usual_background(done: list[tuple[Condition, Condition, str]]) -> Condition | None:
    knocked_down = (
        control
        for control, treatment, _ in done
        if any(name.startswith(("ymax(", "clamp(")) for name, _ in {*treatment} - {*control})
    )
    return next((control for control, _ in Counter(knocked_down).most_common(1)), None)


def _gains(
    outcomes: Outcomes, control: Floats, prediction: Floats | None, levels: Floats, _: slice
) -> Arrays:
    found = [outcome_gain(outcomes.probabilities(control, one[: len(control)]), prediction) for one in levels]
    return {name: np.concatenate([one[name] for one in found]) for name in found[0]}


def _effect(model: Model, varied: Collection[str], condition: Condition) -> frozenset[object]:
    """The assignments that change something, so that two spellings of one experiment are equal.

    A knockdown also empties its target at the start, which a table need not say.
    """
    given = dict(condition)
    return frozenset(
        (name, value)
        for name, value in given.items()
        if (name in varied or value != model.parameter(name).value)
        and not (name.startswith("y0(") and value == 0 == given.get(f"ymax({name[3:]}"))
    )
