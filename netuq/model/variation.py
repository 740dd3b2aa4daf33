"""Turns what a user asks to vary into a design of a model's own parameters."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from netuq import limits
from netuq.errors import InputError, listed, located, require_choice, require_count, warn
from netuq.model.base import Model
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.parameters import Kind, Parameter
from netuq.runtime.blocks import choose_seed
from netuq.sampling.designs import SAMPLINGS, Design, GivenDesign, RandomDesign
from netuq.sampling.distributions import Distribution
from netuq.sampling.draws import Draws, HasDraws

# Distributions by family, module or name; or a posterior.
Vary = Mapping[str, str | Distribution] | HasDraws
# A distribution that loses a smaller share than this to a bound is as good as whole.
_NEGLIGIBLE = 1e-3


class Training(NamedTuple):
    """A posterior's draws for one condition, signals included, and any pre-equilibration `before` it."""

    draws: Draws
    condition: Condition
    before: Condition | None


@runtime_checkable
class Trained(Protocol):
    """A posterior, whose draws come with the inputs that they were trained under."""

    def as_trained(self, condition: ConditionLike, replaced: Collection[str]) -> Training:
        """For that condition, or else that of the data. The caller sets the `replaced` parameters itself."""


def distributions_of(
    model: Model, vary: Mapping[str, str | Distribution], extra: Sequence[Parameter] = ()
) -> dict[str, Distribution]:
    """As `read_distributions`. `extra` are parameters of the study, such as its threshold, and come last."""
    if not isinstance(vary, Mapping) or not vary:
        raise InputError(
            "Say what to vary, as in vary={'w': 'uniform(0.8, 1)'} or --vary 'w=uniform(0.8,1)'."
        )
    own = {parameter.name: (parameter,) for parameter in extra}
    found = read_distributions(
        model, vary, lambda name: own.get(name.strip()) or model.select(name), "Varying"
    )
    return dict(sorted(found.items(), key=lambda item: item[0] in own))


def read_distributions(
    model: Model,
    given: Mapping[str, str | Distribution],
    select: Callable[[str], Sequence[Parameter]],
    label: str,
) -> dict[str, Distribution]:
    """The one reading of `vary` and `priors`: an absolute distribution for each parameter, within its range.

    The narrower selection wins, so `w(r5)` overrides `w` in either order. `label` opens each message.
    """
    selections = {}
    for selector in given:
        with located(f"{label} {selector}"):
            selections[selector] = without_deleted(select(selector))
    broadest_first = sorted(given, key=lambda selector: _narrowness(selector, selections[selector]))
    winners = {member.name: selector for selector in broadest_first for member in selections[selector]}
    found: dict[str, Distribution] = {}
    for selector in broadest_first:
        members = [member for member in selections[selector] if winners[member.name] == selector]
        with located(f"{label} {selector}"):
            distribution = positive = Distribution.parse(given[selector])
            rates = {member.name for member in members if _may_be_rate_or_amount(model, member)}
            if rates:
                positive = _kept_positive(distribution, selector)
            for member in members:
                found[member.name] = _fitted(positive if member.name in rates else distribution, member)
    return {name: found[name] for name in winners}


def without_deleted(members: Sequence[Parameter]) -> Sequence[Parameter]:
    """A weight of 0 takes a reaction out of the network, and varying the weights must not put it back.

    A selection of only such weights asks for just that.
    """
    return [member for member in members if member.kind != Kind.W or member.value] or members


def _narrowness(selector: str, members: Sequence[Parameter]) -> tuple[int, bool, bool]:
    """Among selections of one size, a name is narrower than a module, and a module than a family."""
    is_name = selector.strip().endswith(")") or any(member.name == selector.strip() for member in members[:1])
    return -len(members), is_name, "[" in selector


def _may_be_rate_or_amount(model: Model, parameter: Parameter) -> bool:
    # A problem's own parameter, such as an offset, is no part of the model.
    return model.kind != "logic" and parameter.kind != "problem" and not parameter.value < 0


def design_of(
    model: Model,
    vary: Vary,
    *,
    samples: int | None,
    seed: int | None,
    default_samples: int,
    extra: Sequence[Parameter] = (),
    method: str = "monte-carlo",
) -> Design:
    """Samples of distributions, or the draws of a posterior, thinned to `samples` if given."""
    count = sample_count(samples, default_samples)
    if not isinstance(vary, HasDraws):
        return random_design(distributions_of(model, vary, extra), count, seed, method)
    if method != "monte-carlo":
        raise InputError(
            f"The method {method} needs distributions. A posterior's draws are used as they are."
        )
    draws = vary.draws if samples is None else vary.draws.thinned(samples)
    misfit = "The posterior does not fit this model, as it would posterior.problem.model"
    with located(misfit if isinstance(vary, Trained) else ""):
        return replace(given_design(model, draws, extra), random=True)


def variation_text(vary: object) -> str:
    """What the samples came from, in words."""
    if isinstance(vary, Mapping):
        return ", ".join(f"{name} ~ {distribution}" for name, distribution in vary.items())
    return "a posterior" if isinstance(vary, Trained) else "the given draws"


def sample_count(samples: int | None, default: int) -> int:
    """The number of samples asked for, checked, or else the default."""
    if samples is None:
        return default
    require_count("samples", samples)
    limits.require_within("The number of samples", samples, limits.SAMPLES)
    return int(samples)


def random_design(
    distributions: Mapping[str, Distribution],
    samples: int,
    seed: int | None,
    method: str = "monte-carlo",
    posterior: Draws | None = None,
) -> RandomDesign:
    """Samples of these distributions, each beside a draw of the posterior if there is one."""
    require_choice("method", method, SAMPLINGS)
    if method == "sobol":
        remedy = "Use another method, or vary fewer."
        limits.require_within(
            "The number of varied parameters", len(distributions), limits.SOBOL_AXES, remedy
        )
    names = (*(() if posterior is None else posterior.names), *distributions)
    return RandomDesign(names, tuple(distributions.values()), samples, choose_seed(seed), method, posterior)


def given_design(model: Model, draws: Draws, extra: Sequence[Parameter] = ()) -> GivenDesign:
    """The design of a table whose names and values suit the model. The `extra` parameters come last."""
    if not draws.values.size:
        raise InputError("The design holds no parameter values.")
    own = {parameter.name: parameter for parameter in extra}
    parameters = [own.get(name) or model.parameter(name) for name in draws.names]
    if repeated := [
        name for name, count in Counter(parameter.name for parameter in parameters).items() if count > 1
    ]:
        raise InputError(f"The design has more than one column for {listed(repeated)}.")
    for parameter, low, high, column in zip(
        parameters, draws.values.min(0), draws.values.max(0), draws.values.T, strict=True
    ):
        for value in np.unique(column) if parameter.range.binary else (low, high):
            parameter.range.require(f"In the design, {parameter.name}", value)
    order = sorted(range(len(parameters)), key=lambda at: parameters[at].name in own)
    names = tuple(parameters[at].name for at in order)
    return GivenDesign(names, Draws(names, draws.values[:, order] if extra else draws.values, draws.labels))


def _kept_positive(distribution: Distribution, name: str) -> Distribution:
    """SBML states no valid ranges, but a rate or an amount must not be drawn from a tail below 0."""
    if distribution.stated or distribution.support[0] > -math.inf or distribution.quantile(0.5) <= 0:
        return distribution
    if distribution.quantile(_NEGLIGIBLE) < 0:
        warn(
            f"{name} ~ {distribution} is truncated at 0, since it may be a rate or an amount. "
            "To allow negative values, give it a lower bound, as in 'normal(1, 2) in [-100, inf]'."
        )
    return distribution.truncated(0, math.inf)


def _fitted(distribution: Distribution, parameter: Parameter) -> Distribution:
    """A bounded distribution must lie in the parameter's range; an unbounded one is truncated to it."""
    with located(parameter.name if distribution.relative else ""):
        absolute, valid = distribution.around(parameter.value), parameter.range
    if absolute.family == "bernoulli":
        for value in (0, 1):
            valid.require(parameter.name, value)
        return absolute
    if valid.binary:
        raise InputError(f"{parameter.name} is 0 or 1, so give it a bernoulli(p).")
    low, high = absolute.support if absolute.shape == "uniform" else absolute.quantile([0.5, 0.5])
    if low < valid.low - 1e-12 or high > valid.high + 1e-12:
        raise InputError(
            f"{absolute} goes outside the range of {parameter.name}, which must be {valid}. Narrow it."
        )
    margin = 1e-12 if valid.open else 0.0
    low, high = absolute.support
    too_low = low < valid.low + margin and not absolute.logarithmic
    return absolute.truncated(
        valid.low + margin if too_low else -math.inf,
        valid.high - margin if high > valid.high - margin else math.inf,
    )
