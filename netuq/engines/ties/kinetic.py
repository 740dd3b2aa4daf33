"""The loops of a kinetic model. A nudge scales whole reactions, so that every conserved total stays so."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq.engines.job import Job
from netuq.engines.ties.loops import Loops, Screen, shares
from netuq.model.conditions import Condition
from netuq.model.kinetic.equations import in_order
from netuq.model.kinetic.model import KineticModel
from netuq.model.maths import Formula, apply, evaluate, symbols

Floats = NDArray[np.float64]
_TRIAL_STATES = 64
_ROUNDS = 4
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
        # Variables with the very same rate law, such as two that bind each other, cannot drift apart.
        row_of = {name: row for row, name in enumerate(self.states)}
        self._distinct = [
            list({self._rates[name]: row_of[name] for name in loop}.values()) for loop in self._loops
        ]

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
        shape = len(conditions), samples.shape[1]
        picked = self._is_symmetric(start, shape) | self._rests_unstably(start, shape)
        return np.asarray(picked.any(axis=0))

    def _is_symmetric(self, start: dict[str, Floats], shape: tuple[int, int]) -> NDArray[np.bool_]:
        """Whether two variables of a loop keep equal rates, when all start alike and each moves by its rate.

        The variables outside the loops are tried at that same level, and at their initial values.
        """
        level = self._typical * _LEVEL
        values = start | {name: _stacked(level, start[name]) for name in self._rates}
        levels = np.full((len(self.states), 2, *shape), level)
        for round_ in range(_ROUNDS):
            rates = self._rates_at(values | dict(zip(self.states, levels, strict=True)), self.states)
            table = np.stack([np.broadcast_to(rates[name], (2, *shape)) for name in self.states])
            alike = np.zeros(shape, dtype=bool)
            with np.errstate(all="ignore"):
                for rows in self._distinct:
                    ordered = np.sort(table[rows] * levels[rows], axis=0)
                    equal = np.diff(ordered, axis=0) <= _ALIKE * np.abs(ordered[1:])
                    # After the first round, a rate of 0 belongs to a variable that nothing moves.
                    alike |= (equal & ((ordered[1:] != 0) | (round_ == 0))).any(axis=(0, 1))
                if not alike.any():
                    break
                # Rates of any size move the level, and unequal ones move it differently.
                sizes = np.nan_to_num(np.arcsinh(1e6 * table / np.abs(table).max(axis=0)))
                levels = levels * (1 + 0.2 * np.sin(1 + sizes))
        return alike

    def _rests_unstably(self, start: dict[str, Floats], shape: tuple[int, int]) -> NDArray[np.bool_]:
        pushes = shares(self.states).items()
        trials = {name: _stacked(start[name], start[name] * (1 + _PUSH * share)) for name, share in pushes}
        rates, unstable = self._rates_at(start | trials, self.states), np.zeros(shape, dtype=bool)
        for loop in self._loops:
            unpushed, pushed = np.abs([np.broadcast_to(rates[name], (2, *shape)) for name in loop]).max(
                axis=0
            )
            resting = unpushed < _AT_REST * pushed
            if resting.any():
                at_rest = {name: np.broadcast_to(value, shape)[resting] for name, value in start.items()}
                unstable[resting] |= self._is_unstable(loop, at_rest)
        return unstable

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
        from netuq.formats.sbml.edits import Editor

        editor, equations, states = Editor(replace(self.model, changes=())), self.model.equations, self.states
        nudge = editor.parameter("nudge")
        reactions = [law.id for law in equations.reactions if dict(law.stoichiometry).keys() & states]
        ruled = dict(equations.rate_rules).keys() & states
        for name, share in shares([*reactions, *ruled]).items():
            editor.scale_rate(name, apply("+", 1.0, apply("*", share, nudge)))
        return replace(editor.finished(), changes=self.model.changes), nudge


def _stacked(first: ArrayLike, second: ArrayLike) -> Floats:
    """Two trial values, along an axis in front of those for conditions and samples."""
    return np.stack(np.broadcast_arrays(np.atleast_2d(first), np.atleast_2d(second)))
