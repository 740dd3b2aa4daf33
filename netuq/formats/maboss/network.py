"""A MaBoSS model (Stoll et al. 2017): a .bnd file of nodes, and a .cfg file of values."""

import statistics
from dataclasses import replace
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
from netuq.model.logic.starts import EITHER, RandomStart, random_start, species_in, starts_with
from netuq.model.parameters import Kind

# Mutants are written with a rate such as 1e100, which means "at once".
_INSTANT = 1e9


def written_files(path: Path) -> tuple[Path, Path]:
    """The .bnd file and the .cfg file, given either."""
    other = path.with_suffix(".bnd" if path.suffix.lower() == ".cfg" else ".cfg")
    if path.suffix.isupper():
        other = other.with_suffix(other.suffix.upper())
    return (other, path) if path.suffix.lower() == ".cfg" else (path, other)


def _read_files(path: Path) -> tuple[Path, Path | None]:
    """Several .cfg files may share a .bnd file: one whose name begins theirs, or the only one there."""
    bnd, cfg = written_files(path)
    other = bnd if path == cfg else cfg
    if other.exists():
        return bnd, cfg
    beside = sorted(file for file in path.parent.iterdir() if file.suffix.lower() == other.suffix.lower())
    if path == cfg:
        owners = [file for file in beside if cfg.stem.startswith(file.stem)]
        if not owners and len(beside) > 1:
            raise InputError(
                f"{cfg} could belong to {listed(file.name for file in beside)}. Name it after one."
            )
        return max(owners or beside, key=lambda file: len(file.stem), default=bnd), cfg
    own = [file for file in beside if file.stem.startswith(bnd.stem) and _read_files(file)[0] == bnd]
    if len(own) > 1:
        raise InputError(
            f"{bnd} has several .cfg files. Load one of them: {listed(file.name for file in own)}."
        )
    return bnd, own[0] if own else None


def read(path: Path, **options: Unpack[HillOptions]) -> LogicNetwork:
    """Read the logic, the initial state, and each rate as 1 / tau. What an ODE cannot hold is reported."""
    bnd, cfg = _read_files(path)
    nodes = read_nodes(bnd)
    configuration = read_configuration(cfg, nodes) if cfg else Configuration({}, {})
    found, problems = {}, Problems()
    for name, node in nodes.items():
        with problems.at(f"{bnd}, node {name} on line {node.line}"):
            found[name] = transitions(name, node.attributes, nodes, configuration)
    problems.raise_if_any(most=20)
    functions: dict[str, Expression] = {
        name: each.function for name, each in found.items() if each.function != (name,)
    }
    several = [
        f"{name} ({listed(f'{rate:g}' for rate in rates)})"
        for name, (_, rates, _) in found.items()
        if name in functions and len(rates) > 1
    ]
    if several:
        warn(
            f"Some nodes of {bnd.name} change at several rates, and an ODE gives each one time constant. "
            f"Their tau is 1 over the mean rate: {listed(several)}."
        )
    if leaking := [name for name, each in found.items() if each.leaks]:
        warn(
            f"Some nodes of {bnd.name} can turn both on and off under the same regulators. They follow the "
            f"faster rate, and rest at a half where the two are equal: {listed(leaking)}."
        )
    stated = {name for names in configuration.starts for name in names}
    starts = configuration.starts | {(name,): EITHER for name in nodes if name not in stated}
    likeliest: dict[str, bool] = {}
    for names, weights in starts.items():
        likeliest.update(zip(names, max(weights, key=weights.__getitem__), strict=True))
    species = [_species(name, found[name], float(likeliest[name])) for name in nodes]
    inputs = nodes.keys() - functions.keys()
    random = (random_start(names, weights, inputs) for names, weights in starts.items())
    clamped = dict.fromkeys(part.id for part in species if part.clamp is not None)
    with located(bnd):
        network = from_functions(species, functions, name=path.stem, **options)
    network = replace(network, random_starts=starts_with(random, clamped))
    warn_of_random_starts(path, network)
    return network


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
    random = species_in(model.random_starts)
    settings += [
        f"{names[id_]}.istate = {is_on:d};"
        for id_, is_on in initial_state(model).items()
        if id_ not in random
    ]
    settings += [_start_text(start, names) for start in model.random_starts]
    bnd, cfg = written_files(path)
    # The user named only one of the two, and the other may be anything, such as setup.cfg.
    other = bnd if path == cfg else cfg
    if other.exists() and not path.exists():
        raise InputError(f"Saving {path} would replace {other}. Choose another name, or delete that file.")
    with replacing(bnd) as new_bnd, replacing(cfg) as new_cfg:
        write_text(new_bnd, "\n".join(nodes))
        write_text(new_cfg, "\n".join(settings) + "\n")
    return beyond_logic(model.set({Kind.TAU: 1}), "MaBoSS", initial_states=True) + lost


def _start_text(start: RandomStart, names: dict[str, str]) -> str:
    ids = species_in([start])
    states = (
        f"{chance!r} [{', '.join(f'{state.constants[Kind.Y0.of(id_)]:g}' for id_ in ids)}]"
        for chance, state in start
    )
    return f"[{', '.join(names[id_] for id_ in ids)}].istate = {', '.join(states)};"


def _species(name: str, found: Transitions, start: float) -> Species:
    gradual = [rate for rate in found.rates if rate < _INSTANT]
    if found.rates and not gradual and found.function in (TRUE, FALSE):
        return Species(name, clamp=float(found.function == TRUE))
    return Species(name, y0=start, tau=1 / statistics.mean(gradual) if gradual else 1.0)
