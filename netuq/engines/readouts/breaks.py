"""Where the curves of a job may jump, bend or stir, as far as that is known before it runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from netuq.engines.job import Job, Run
from netuq.errors import InputError
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork
from netuq.model.maths import COMPARISONS, TIME, Apply, Formula, evaluate, parts, substitute, symbols
from netuq.model.maths.breakpoints import landmarks
from netuq.model.signals import Dosing, Parameterised

# A network responds within these multiples of its tau, and may be exactly still before and after.
_RESPONSE_TAUS = (4, 16, 64)


class Breaks:
    """The breaks of some runs up to `until`. They spare the search for jumps, and show what it could miss.

    `timing` has the positions of the varied parameters that move a break. `watched` are formulas of the
    state that change where an event fires or a rate switches.
    """

    def __init__(self, job: Job, runs: list[Run], curves: list[Formula], until: float) -> None:
        self._job, self._until, model = job, until, job.model
        self._variables: set[str] = set(getattr(model, "variables", model.species_ids))
        self._values: dict[str, float] = {}
        self.watched: list[Formula] = []
        formulas = list(curves)
        if isinstance(model, KineticModel):
            self._variables.update(model.reactions)
            formulas += self._add_model(model)
        signals = {signal for run in runs for signal in (run.stated or run.condition).signals.values()}
        formulas += [signal.formula for signal in signals if isinstance(signal, Parameterised)]
        self._plain = [signal for signal in signals if not isinstance(signal, Parameterised | Dosing)]
        self._doses = [
            Dosing(tuple(dose._replace(amount=0.0) for dose in signal.doses))
            for signal in signals
            if isinstance(signal, Dosing)
        ]
        terms = dict.fromkeys(term for formula in formulas for term in self._terms_of_time(formula))
        self._moments = [moment for term in terms for moment in _moments(term)]
        self._terms = [term for term in terms if not _is_moment(term)]
        used = {name for moment in self._moments for name in symbols(moment)}
        used.update(name for doses in self._doses for name in doses.parameters)
        self.timing = [at for at, name in enumerate(job.varied) if name in used]
        used.update(name for term in self._terms for name in symbols(term))
        settings = {
            tuple(pair for pair in run.condition.constants.items() if pair[0] in used) for run in runs
        }
        self._settings = [self._values | dict(setting) for setting in settings]

    def of(self, samples: np.ndarray) -> tuple[set[float], set[float]]:
        """The breaks of these samples, and other times at which something happens."""
        until = self._until
        breaks = {time for signal in self._plain for time in signal.breakpoints(until)}
        others = {time for signal in self._plain for time in signal.stops(until)}
        names = [self._job.varied[at] for at in self.timing]
        for setting in self._settings:
            for column in {tuple(column) for column in samples[self.timing].T.tolist()}:
                breaks.update(self._scheduled(setting | dict(zip(names, column, strict=True))))
            first = dict(zip(self._job.varied, samples[:, 0].tolist(), strict=True))
            for term in self._terms:
                with suppress(InputError):
                    found = landmarks(substitute(term, setting | first), until)
                    breaks.update(found.breakpoints)
                    others.update(found.stops)
        breaks = {time for time in breaks if 0 < time < until}
        if isinstance(model := self._job.model, LogicNetwork):
            tau = float(np.median(list(model.free_taus.values()) or [1.0]))
            others.update(time + tau * count for time in (0.0, *breaks) for count in _RESPONSE_TAUS)
        return breaks, {time for time in others if time < until}

    def _scheduled(self, values: Mapping[str, float]) -> Iterator[float]:
        # A sample that describes no dose fails in its run.
        with suppress(InputError):
            yield from (float(evaluate(moment, values)) for moment in self._moments)
            for doses in self._doses:
                yield from doses.given(values).breakpoints(self._until)

    def _add_model(self, model: KineticModel) -> list[Formula]:
        """Take a model's values and what to watch in it. Returns its formulas."""
        equations, self._values = model.equations, model.initial_values
        triggers = [event.trigger for event in equations.events]
        formulas = [*triggers, *equations.definitions().values(), *dict(equations.rate_rules).values()]
        # A dose's counter shows when it is given. Its clock would also show the one after the last.
        stated = self._job.stated_model
        own = {event.id for event in (stated if isinstance(stated, KineticModel) else model).equations.events}
        of_doses = [event.trigger for event in equations.events if event.id not in own]
        tests = [
            part
            for formula in formulas
            if formula not in of_doses
            for part in parts(formula)
            if isinstance(part, Apply) and part.operator in COMPARISONS and TIME in parts(part)
        ]
        # The trigger of a repeated event is false again at once, but its counter stays changed.
        changed = [name for trigger in triggers for name in symbols(trigger) if name in self._variables]
        readable = [test for test in tests if model.ids.issuperset(symbols(test))]
        self.watched = list(dict.fromkeys([*changed, *readable]))
        for event in equations.events:
            if event.delay is not None:
                formulas += [
                    Apply(">=", (TIME, Apply("+", (moment, event.delay))))
                    for moment in _moments(event.trigger)
                ]
        return formulas

    def _terms_of_time(self, formula: Formula) -> Iterator[Formula]:
        """The largest parts of a formula that depend on the time and on constants alone."""
        if isinstance(formula, Apply) and formula.arguments and TIME in parts(formula):
            if self._variables.isdisjoint(symbols(formula)):
                yield formula
            else:
                for argument in formula.arguments:
                    yield from self._terms_of_time(argument)


def _is_moment(formula: Formula) -> bool:
    """Whether it uses the time only in comparisons with something else, so that its breaks need no search."""
    if not isinstance(formula, Apply):
        return True
    if formula.operator in COMPARISONS and TIME in formula.arguments:
        return all(side == TIME or TIME not in parts(side) for side in formula.arguments)
    return formula != TIME and all(map(_is_moment, formula.arguments))


def _moments(formula: Formula) -> list[Formula]:
    """What a formula compares the time with."""
    return [
        side
        for part in parts(formula)
        if isinstance(part, Apply) and part.operator in COMPARISONS and TIME in part.arguments
        for side in part.arguments
        if TIME not in parts(side)
    ]
