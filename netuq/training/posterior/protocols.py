"""The condition and pre-equilibration under which a trained model is run."""

from collections.abc import Collection

from netuq.errors import InputError, listed
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.variation import Training
from netuq.sampling.designs import Floats
from netuq.sampling.draws import Draws
from netuq.training.problem.definition import Setting
from netuq.training.problem.problem import Problem

_NAME_A_CONDITION = (
    "Name one, or give assignments, with `condition` (--condition; in a screen, `background`). "
    "An empty text asks for the model as it stands."
)
_NAME_A_PREEQUILIBRATION = (
    "Name a condition that has only one, or give `preequilibration` to predict() or best_model(). "
    "An empty text asks for none."
)


def as_measured(
    problem: Problem, condition: ConditionLike, before: ConditionLike = None, replaced: Collection[str] = ()
) -> tuple[ConditionLike, ConditionLike]:
    """A condition and its pre-equilibration. One that is None becomes what the measurements share.

    Where they have several, the caller must choose. Conditions that differ only in `replaced` are one.
    """
    alike = _most_alike(problem, condition)
    rows = [row for row in problem.data if row.condition in alike] or problem.data
    if condition == "" and before is None and len({row.preequilibration for row in rows}) > 1:
        return condition, ""
    if condition is None:
        condition = _shared(
            problem, [row.condition for row in rows], replaced, "conditions", _NAME_A_CONDITION
        )
    if before is None:
        befores = [row.preequilibration for row in rows]
        before = _shared(problem, befores, (), "pre-equilibrations", _NAME_A_PREEQUILIBRATION)
    return condition, before


def _most_alike(problem: Problem, condition: ConditionLike) -> list[str]:
    """The measured conditions with this text, or else these values, or else this name in `mutant; dose=5`."""
    measured = list(dict.fromkeys(row.condition for row in problem.data))
    if not condition or condition in measured:
        return [name for name in measured if name == condition]
    wanted, named = problem.setting(condition), str(condition).partition(";")[0].strip()
    same = [name for name in measured if name and problem.settings[name] == wanted]
    if same or named not in problem.conditions:
        return same
    return [name for name in measured if name.partition(";")[0].strip() == named]


def _shared(
    problem: Problem, names: list[str], replaced: Collection[str], what: str, remedy: str
) -> str | None:
    distinct: dict[object, str] = {}
    for name in dict.fromkeys(names):
        setting = problem.settings[name]
        kept = tuple(pair for pair in setting.condition if pair[0] not in replaced)
        distinct.setdefault((bool(name) and not replaced, kept, setting.links), name)
    if len(distinct) > 1:
        raise InputError(f"The data have several {what}: {listed(map(repr, distinct.values()))}. {remedy}")
    return next(iter(distinct.values()), None)


def as_trained(
    problem: Problem, values: Floats, condition: ConditionLike, replaced: Collection[str]
) -> Training:
    """The draws, signals and condition with which a study runs the model as `predict` would."""
    condition, before = as_measured(problem, condition, replaced=replaced)
    during, earlier = problem.setting(condition), problem.setting(before)
    links = _estimates_behind(problem, during)
    if before and links != _estimates_behind(problem, earlier):
        raise InputError(
            "The condition and its pre-equilibration use different estimates. Use the posterior's predict()."
        )
    kept = Condition(tuple(pair for pair in problem.inputs(during) if pair[0] not in replaced))
    first = problem.inputs(earlier, measured=False) if before else None
    used = (kept + (first or Condition())).signal_parameters
    behind = {name: name for name in problem.names if problem.model_parameter(name) or name in used} | links
    draws = Draws(tuple(behind), values[:, [problem.names.index(name) for name in behind.values()]])
    return Training(draws, kept, first)


def _estimates_behind(problem: Problem, setting: Setting) -> dict[str, str]:
    return {name: str(estimate) for name, estimate in setting.links if problem.model_parameter(name)}
