"""What several test files need."""

from pathlib import Path

import numpy as np

from netuq.cli.app import app
from netuq.model.logic.expression import combined, negated
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Reaction, Species

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
CORPUS = SHARED / "corpus"


def command(words):
    """The click command that some words name, such as "uq gates"."""
    found = app
    for word in words.split():
        found = found.get_command(None, word)
    return found


def hill(x, n=1.4, ec50=0.5):
    """The normalised Hill function, straight from its definition."""
    e, power = ec50**n, np.clip(x, 0, 1) ** n
    return (1 - e) * power / (e + (1 - 2 * e) * power)


def random_network(seed, *, size=8, loops=True, nested=True, dialect="netflux"):
    """A seeded network with inputs, inhibitors, self-loops, and some reactions with EC50^n above 0.5."""
    rng = np.random.default_rng(seed)
    ids = [f"S{index}" for index in range(size)]

    def reactant(sources, depth):
        if nested and depth < 2 and rng.random() < 0.2:
            term = combined(str(rng.choice(["and", "or"])), [reactant(sources, depth + 1) for _ in range(2)])
        else:
            term = (str(rng.choice(sources)),)
        return negated(term) if rng.random() < 0.3 else term

    reactions = []
    for index, product in enumerate(ids):
        sources = ids if loops else ids[:index]
        for _ in range(rng.integers(1, 4) if index < size - 1 else rng.integers(0, 2)):
            count = rng.integers(1, 4) if sources and rng.random() < 0.85 else 0
            values = {"w": rng.uniform(0.3, 1), "n": rng.uniform(1, 3), "EC50": rng.uniform(0.25, 0.8)}
            reactants = tuple(reactant(sources, 0) for _ in range(count))
            reactions.append(Reaction(f"r{len(reactions) + 1}", reactants, product, **values))
    species = [
        Species(
            id_,
            y0=rng.uniform(0, 1) * (rng.random() < 0.5),
            ymax=rng.uniform(0.7, 1.2),
            tau=10 ** rng.uniform(-1, 1),
        )
        for id_ in ids
    ]
    return LogicNetwork(tuple(species), tuple(reactions), f"random{seed}", dialect)
