"""Uncertain gates, and the design that samples them together with uncertain parameters."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from netuq.analysis import Option
from netuq.errors import InputError, listed, warn
from netuq.model.base import Model
from netuq.model.logic.gates import Gate, nested_ands
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind, Parameter, owner_of
from netuq.model.variation import distributions_of, given_design, random_design
from netuq.sampling.designs import RandomDesign
from netuq.sampling.distributions import Distribution
from netuq.sampling.draws import HasDraws
from netuq.uq.data_errors import require_rate
from netuq.uq.options import VaryOptions
from netuq.validation.assay import varies
from netuq.validation.switching import switchable

# A kind of gate, or gates by their names. Only `every-and` and `every` include the inner ANDs.
Among = Literal["and", "or", "all", "every-and", "every"] | Sequence[str]
AmongOption = Annotated[
    Among,
    Option(
        "The gates that may switch, by kind or by name. `all` are those of Cao et al., and `every` adds each "
        "AND that stands beside other reactions, such as `Akt:r12`.",
        metavar="and|or|all|every-and|every|GATE",
    ),
]
_KINDS = {
    "and": ("and",),
    "or": ("or",),
    "all": ("and", "or"),
    "every-and": ("and", "inner"),
    "every": ("and", "or", "inner"),
}


def logic_network(model: Model) -> LogicNetwork:
    """The model, which must have gates to switch."""
    if not isinstance(model, LogicNetwork):
        raise InputError(
            "Only a logic network has gates. Give one from netuq.load, or convert a kinetic model."
        )
    return model


def gates_among(network: LogicNetwork, among: Among) -> list[Gate]:
    """The gates of a kind, inert ones included, or those that are named."""
    if kinds := _kinds_of(network, among):
        every = network.all_gates.values()
        return switchable(
            network, (gate for gate in every if ("inner" if gate.label else gate.kind) in kinds)
        )
    names = [among] if isinstance(among, str) else among
    return list(dict.fromkeys(network.gate(network.parameter(Kind.SWITCH.of(name))) for name in names))


def switches_among(network: LogicNetwork, among: Among) -> list[str]:
    """The `switch(X)` of the gates of a kind, without the inert ones, or of the gates that are named."""
    named = not _kinds_of(network, among)
    return [Kind.SWITCH.of(gate.name) for gate in gates_among(network, among) if named or not gate.inert]


def required_switches(network: Model, among: Among) -> list[str]:
    """As `switches_among`, for an analysis that needs some."""
    if not (names := switches_among(logic_network(network), among)):
        raise InputError(f"The network has no gate to switch among {among!r}.")
    return names


def _kinds_of(network: LogicNetwork, among: Among) -> tuple[str, ...]:
    names = [among] if isinstance(among, str) else list(among)
    if len(names) != 1 or names[0] in network.gates:
        return ()
    return _KINDS.get(str(names[0]).lower().replace("_", "-").replace(" ", "-"), ())


def ands_left_out(model: Model, varied: Collection[str]) -> list[str]:
    """The inner ANDs whose switches are not among these parameters."""
    gates = model.all_gates.values() if isinstance(model, LogicNetwork) else ()
    examined = set(varied)
    return [gate.name for gate in gates if gate.label and Kind.SWITCH.of(gate.name) not in examined]


def left_out_lines(model: Model, varied: Collection[str]) -> list[str]:
    """What a summary says of the ANDs that a study of gates did not examine."""
    lines = []
    if inner := ands_left_out(model, varied):
        lines.append(
            f"Left out: {len(inner)} of the ANDs, which stand beside other reactions ({listed(inner, 4)}). "
            "Examine them with among='every' (--among every)."
        )
    if isinstance(model, LogicNetwork) and (nested := nested_ands(model.reactions)):
        lines.append(f"Left out: {nested} of the ANDs, which stand within brackets. Write them as reactions.")
    return lines


def switch_distributions(
    network: LogicNetwork, chance: Mapping[str, float], among: Among, switch: Sequence[str] = ()
) -> dict[str, Distribution]:
    """The distribution of each switch that can be 1. Those of `switch` always are."""
    found = {
        name: probability
        for name in switches_among(network, among)
        if (probability := chance[network.all_gates[owner_of(name)].kind])
    }
    if not found and any(chance.values()):
        kinds = " or ".join(kind.upper() for kind, probability in chance.items() if probability)
        warn(f"There is no {kinds} gate to switch.")
    found |= dict.fromkeys(switches_among(network, switch), 1.0)
    # Alike distributions are sampled together.
    return {name: Distribution("bernoulli", found[name]) for name in sorted(found, key=found.__getitem__)}


def switch_methods(switches: Mapping[str, Distribution]) -> list[str]:
    """The sentences that name the gates of each probability."""
    gates: dict[float, list[str]] = {}
    for name, distribution in switches.items():
        gates.setdefault(distribution.a, []).append(owner_of(name))
    return [
        f"Each of these gates was switched between AND and OR with probability {p:g}: {', '.join(names)}."
        for p, names in gates.items()
    ]


@dataclass(kw_only=True)
class GateOptions(VaryOptions):
    """Which gates are uncertain, beside the parameters."""

    and_to_or: Annotated[float | None, Option("The probability that an AND gate becomes an OR.")] = None
    or_to_and: Annotated[float | None, Option("The probability that an OR gate becomes an AND.")] = None
    among: AmongOption = "all"

    def chances(self, neither: float = 0.5) -> dict[str, float]:
        """The probability of a switch for each kind of gate. One that is left out is 0, unless both are."""
        default = neither if self.and_to_or is None and self.or_to_and is None else 0.0
        return {
            "and": default if self.and_to_or is None else require_rate("and_to_or", self.and_to_or),
            "or": default if self.or_to_and is None else require_rate("or_to_and", self.or_to_and),
        }

    def joint_design(
        self,
        model: Model,
        switches: Mapping[str, Distribution],
        threshold: Parameter,
        count: int,
        method: str,
    ) -> RandomDesign:
        """Samples of the switches, each beside a draw of `vary`. The threshold, if it varies, comes last."""
        posterior, others = None, {}
        if isinstance(self.vary, HasDraws):
            posterior = given_design(model, self.vary.draws).draws
        elif self.vary is not None and varies(self.vary):
            others = distributions_of(model, self.vary, [threshold])
        varied = others if posterior is None else posterior.names
        if twice := [name for name in varied if name in switches]:
            raise InputError(
                f"`vary` sets {listed(twice)}, which the gate probabilities set too. Leave one of them out."
            )
        return random_design({**switches, **others}, count, self.seed, method, posterior)
