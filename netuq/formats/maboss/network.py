"""A MaBoSS model (Stoll et al. 2017): a .bnd file of nodes, and the .cfg file of the same name."""

import statistics
from pathlib import Path
from typing import Unpack

from netuq.errors import InputError, Problems, listed, located, warn
from netuq.files import replacing, write_text
from netuq.formats.boolean_text import write_functions
from netuq.formats.losses import beyond_logic, initial_state, warn_of_random_starts
from netuq.formats.maboss.formulas import KEYWORDS
from netuq.formats.maboss.rates import Transitions, transitions
from netuq.formats.maboss.statements import Configuration, read_configuration, read_nodes
from netuq.model.logic.boolean import HillOptions, from_functions
from netuq.model.logic.expression import FALSE, TRUE, Expression
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Species
from netuq.model.parameters import Kind

# Mutants are written with a rate such as 1e100, which means "at once".
_INSTANT = 1e9


def written_files(path: Path) -> tuple[Path, Path]:
    """The .bnd file and the .cfg file, given either."""
    other = path.with_suffix(".bnd" if path.suffix.lower() == ".cfg" else ".cfg")
    if path.suffix.isupper():
        other = other.with_suffix(other.suffix.upper())
    return (other, path) if path.suffix.lower() == ".cfg" else (path, other)


def read(path: Path, **options: Unpack[HillOptions]) -> LogicNetwork:
    """Read the logic, the initial state, and each rate as 1 / tau. What an ODE cannot hold is reported."""
    bnd, cfg = written_files(path)
    nodes = read_nodes(bnd)
    configuration = read_configuration(cfg, nodes) if cfg.exists() else Configuration({}, {}, set())
    found, problems = {}, Problems()
    for name, node in nodes.items():
        with problems.at(f"{bnd}, node {name} on line {node.line}"):
            found[name] = transitions(name, node.attributes, nodes, configuration)
    problems.raise_if_any(most=20)
    functions: dict[str, Expression] = {
        name: function for name, (function, _) in found.items() if function != (name,)
    }
    several = [
        f"{name} ({listed(f'{rate:g}' for rate in rates)})"
        for name, (_, rates) in found.items()
        if name in functions and len(rates) > 1
    ]
    if several:
        warn(
            f"Some nodes of {bnd.name} change at several rates, and an ODE gives each one time constant. "
            f"Their tau is 1 over the mean rate: {listed(several)}."
        )
    species = [_species(name, found[name], configuration.starts.get(name, 0.0)) for name in nodes]
    random = [part.id for part in species if part.id not in configuration.certain and part.clamp is None]
    warn_of_random_starts(bnd, random)
    with located(bnd):
        return from_functions(species, functions, name=bnd.stem, **options)


def write(model: LogicNetwork, path: Path) -> list[str]:
    """Write each species as a node that turns on and off at the rate 1 / tau."""
    names, functions, lost = write_functions(model, "MaBoSS", KEYWORDS)
    nodes, settings = [], []
    for species in model.species:
        name = names[species.id]
        nodes.append(
            f"node {name} {{\n  logic = {functions[species.id]};\n"
            f"  rate_up = @logic ? $u_{name} : 0;\n  rate_down = @logic ? 0 : $d_{name};\n}}\n"
        )
        settings += [f"${direction}_{name} = {1 / species.tau!r};" for direction in "ud"]
    settings += [f"{names[id_]}.istate = {is_on:d};" for id_, is_on in initial_state(model).items()]
    bnd, cfg = written_files(path)
    # The user named only one of the two, and the other may be anything, such as setup.cfg.
    other = bnd if path == cfg else cfg
    if other.exists() and not path.exists():
        raise InputError(f"Saving {path} would replace {other}. Choose another name, or delete that file.")
    with replacing(bnd) as new_bnd, replacing(cfg) as new_cfg:
        write_text(new_bnd, "\n".join(nodes))
        write_text(new_cfg, "\n".join(settings) + "\n")
    return beyond_logic(model.set({Kind.TAU: 1}), "MaBoSS", initial_states=True) + lost


def _species(name: str, found: Transitions, start: float) -> Species:
    gradual = [rate for rate in found.rates if rate < _INSTANT]
    if found.rates and not gradual and found.function in (TRUE, FALSE):
        return Species(name, clamp=float(found.function == TRUE))
    return Species(name, y0=start, tau=1 / statistics.mean(gradual) if gradual else 1.0)
