"""Species that start at random in a Boolean model's own tool."""

from collections.abc import Collection, Iterable

from netuq.model.conditions import Condition
from netuq.model.logic.editing import with_owners
from netuq.model.parameters import Kind, owner_of

# The states in which one species, or several together, may start, each with its probability.
RandomStart = tuple[tuple[float, Condition], ...]
# The same as a weight for each state, which says of every species whether it is on.
Weights = dict[tuple[bool, ...], float]
EITHER: Weights = {(False,): 1, (True,): 1}


def random_start(species: Iterable[str], weights: Weights, inputs: Collection[str]) -> RandomStart:
    """From a weight for each state. An input stays as it starts, so its weight is drawn too."""
    kinds = {id_: (Kind.Y0, Kind.W) if id_ in inputs else (Kind.Y0,) for id_ in species}
    total, states = sum(weights.values()), []
    for state, weight in weights.items():
        levels = {
            kind.of(id_): float(on) for id_, on in zip(kinds, state, strict=True) for kind in kinds[id_]
        }
        states.append((weight / total, Condition.of(levels)))
    return tuple(states)


def species_in(starts: Iterable[RandomStart]) -> list[str]:
    """Those that the starts are about."""
    return list(dict.fromkeys(owner_of(name) for start in starts for name, _ in start[0][1]))


def starts_with(starts: Iterable[RandomStart], owners: dict[str, str | None]) -> tuple[RandomStart, ...]:
    """The starts with other names for some species. One that is given None no longer starts at random."""
    changed = (tuple((chance, with_owners(state, owners)) for chance, state in start) for start in starts)
    return tuple(start for start in changed if len({state for _, state in start}) > 1)
