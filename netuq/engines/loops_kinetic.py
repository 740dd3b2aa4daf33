"""The loops of a kinetic model. A nudge scales whole reactions, so that every conserved total stays so."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq.engines.job import Job
from netuq.engines.loops import Loops, Screen, shares
from netuq.model.conditions import Condition
from netuq.model.equations import in_order
from netuq.model.kinetic import KineticModel
from netuq.model.maths import Formula, apply, evaluate, symbols

Floats = NDArray[np.float64]
_TRIAL_STATES = 64
_ALIKE = 1e-6
# A share of the typical level, at which no rate is likely to vanish.
_LEVEL = 0.4321
# A loop starts at rest if its rates are below this share of what they become after this relative push.
_AT_REST, _PUSH = 0.1, 1e-3
_DIFFERENCE = 1e-6


class KineticLoops(Loops):
    """Every loop of several variables, and each variable whose rate can rise with its own level."""

    def __init__(self, model: KineticModel) -> None:
        self.model, equations = model, model.equations
        amounts = equations.amount_rates()
        sizes = {pool.id: pool.compartment for pool in equations.species if not pool.is_amount}
        self._rates: dict[str, Formula] = {
            name: apply("/", rate, sizes[name]) if name in sizes else rate for name, rate in amounts.items()
        } | dict(equations.rate_rules)
        self._definitions = equations.definitions()
        graph = nx.DiGraph(
            (source, name)
            for name, formula in (self._definitions | self._rates).items()
            for source in symbols(formula)
        )
        present = [model.initial_values[name] for name in self._rates if model.initial_values[name] > 0]
        self._typical = float(np.median(present)) if present else 1.0
        self.unit = min(1.0, self._typical)
        cycles = (
            sorted(members & self._rates.keys())
            for members in nx.strongly_connected_components(graph)
            if len(members) > 1 or any(graph.has_edge(name, name) for name in members)
        )
        self._loops = [loop for loop in cycles if len(loop) > 1 or self._promotes_itself(loop[0], graph)]
        self.states = tuple(sorted(name for loop in self._loops for name in loop))

    def nudged(self, size: float) -> tuple[KineticModel, dict[str, float]]:
        model, nudge = self._with_nudge
        factors = {
            model.parameter(name).name: 1 + size * share for name, share in shares(self.states).items()
        }
        computed = {model.parameter(name).name for name in self.states if name in self._computed}
        kept = factors.keys() - (computed - dict(model.changes).keys())
        initial = {name: factors[name] * self.model.parameter(name).value for name in kept}
        values = dict(model.changes) | initial | {nudge: size}
        return replace(model, changes=tuple(sorted(values.items()))), factors

    def screen(self, job: Job) -> Screen:
        return partial(self._may_tie, job.varied, list({run.condition: None for run in job.runs}))

    def _may_tie(
        self, varied: tuple[str, ...], conditions: list[Condition], samples: Floats
    ) -> NDArray[np.bool_]:
        start = self._initial_values(varied, conditions, samples)
        # Four trial states: the start; the start pushed; all variables at one level; only the loops' so.
        trials, level, pushes = dict(start), self._typical * _LEVEL, shares(self.states)
        for name in self._rates:
            if name in pushes:
                levels = start[name], start[name] * (1 + _PUSH * pushes[name]), level, level
            else:
                levels = start[name], start[name], level, start[name]
            trials[name] = np.stack(np.broadcast_arrays(np.zeros((1, 1)), *levels)[1:])
        rates, shape = self._rates_at(trials, self.states), (len(conditions), samples.shape[1])
        picked = np.zeros(shape, dtype=bool)
        for loop in self._loops:
            # Variables with the very same rate law, such as two that bind each other, cannot drift apart.
            distinct = {self._rates[name]: name for name in loop}.values()
            table = np.stack([np.broadcast_to(rates[name], (4, *shape)) for name in distinct])
            with np.errstate(invalid="ignore"):
                unpushed, pushed = np.abs(table[:, :2]).max(axis=0)
                ordered = np.sort(table[:, 2:], axis=0)
                picked |= (np.diff(ordered, axis=0) <= _ALIKE * np.abs(ordered[1:])).any(axis=(0, 1))
            resting = ~picked & (unpushed < _AT_REST * pushed)
            if resting.any():
                at_rest = {name: np.broadcast_to(value, shape)[resting] for name, value in start.items()}
                picked[resting] = self._is_unstable(loop, at_rest)
        return np.asarray(picked.any(axis=0))

    def _is_unstable(self, loop: list[str], values: dict[str, Floats]) -> NDArray[np.bool_]:
        """Whether a small relative push would grow, for each case. What is absent gets none."""
        levels = np.stack([values[name] for name in loop])
        pushed = levels[:, None] * (1 + _DIFFERENCE * np.eye(len(loop), len(loop) + 1))[:, :, None]
        rates = self._rates_at(values | dict(zip(loop, pushed, strict=True)), tuple(loop))
        table = np.stack([np.broadcast_to(rates[name], pushed.shape[1:]) for name in loop])
        with np.errstate(all="ignore"):
            jacobians = (table[:, :-1] - table[:, -1:]) / (_DIFFERENCE * levels[:, None])
        eigenvalues = np.linalg.eigvals(np.nan_to_num(jacobians, posinf=0, neginf=0).transpose(2, 0, 1))
        # A conserved total has the eigenvalue 0, to within the error of the differences.
        return np.asarray(eigenvalues.real.max(axis=1) > _DIFFERENCE * np.abs(eigenvalues).max(axis=1))

    def _initial_values(
        self, varied: tuple[str, ...], conditions: list[Condition], samples: Floats
    ) -> dict[str, Floats]:
        """Each symbol's value at time 0, with an axis for the conditions and one for the samples."""
        model = self.model
        values = {name: np.asarray(value) for name, value in model.initial_values.items()}
        given = {model.target(name).symbol: row[None] for name, row in zip(varied, samples, strict=True)}
        assigned = [
            {model.target(name).symbol: value for name, value in condition.constants.items()}
            for condition in conditions
        ]
        changed = {model.target(name).symbol for name, _ in model.changes}
        for name in given.keys() | {name for constants in assigned for name in constants}:
            column = np.array([[constants.get(name, np.nan)] for constants in assigned])
            values[name] = np.where(np.isnan(column), given.get(name, values[name]), column)
            changed.add(name)
        for name, formula in self._computed.items():
            if name not in changed:
                values[name] = evaluate(formula, values)
        return values

    def _rates_at(self, levels: Mapping[str, ArrayLike], names: tuple[str, ...]) -> dict[str, Floats]:
        values = dict(levels)
        for name, formula in self._definitions.items():
            values[name] = evaluate(formula, values, time=1.0)
        return {name: evaluate(self._rates[name], values, time=1.0) for name in names}

    def _promotes_itself(self, state: str, graph: nx.DiGraph) -> bool:
        """Whether its rate rises with it anywhere, at the model's own parameters or at others."""
        rng = np.random.default_rng(0)
        used = nx.ancestors(graph.subgraph(graph.nodes - (self._rates.keys() - {state})), state) | {state}
        formulas = {name: formula for name, formula in self._definitions.items() if name in used}
        values: dict[str, Floats] = {}
        for name in sorted({name for target in used for name in graph.pred[target]} - formulas.keys()):
            own = self.model.initial_values.get(name, np.nan)
            if name in self._rates:
                values[name] = (own if own > 0 else self._typical) * 10 ** rng.uniform(-3, 2, _TRIAL_STATES)
            else:
                # A parameter of 0 may be a dose, which a condition turns on.
                values[name] = (own or 1.0) * 10 ** (
                    rng.uniform(-1, 1, _TRIAL_STATES) * (np.arange(_TRIAL_STATES) % 2)
                )
        values[state] = values[state] * np.array([[1.0], [1 + 1e-5]])
        for name, formula in formulas.items():
            values[name] = evaluate(formula, values, time=1.0)
        rate, raised = np.broadcast_to(evaluate(self._rates[state], values, time=1.0), values[state].shape)
        with np.errstate(invalid="ignore"):
            return bool((raised - rate > 1e-12 * np.abs(rate)).any())

    @cached_property
    def _computed(self) -> dict[str, Formula]:
        return in_order(dict(self.model.equations.initial_assignments))

    @cached_property
    def _with_nudge(self) -> tuple[KineticModel, str]:
        """The model with a parameter that scales each reaction and rate rule of the loops, and its ID."""
        from netuq.formats.sbml_edits import Editor

        editor, equations, states = Editor(replace(self.model, changes=())), self.model.equations, self.states
        nudge = editor.parameter("nudge")
        reactions = [law.id for law in equations.reactions if dict(law.stoichiometry).keys() & states]
        ruled = dict(equations.rate_rules).keys() & states
        for name, share in shares([*reactions, *ruled]).items():
            editor.scale_rate(name, apply("+", 1.0, apply("*", share, nudge)))
        return replace(editor.finished(), changes=self.model.changes), nudge
