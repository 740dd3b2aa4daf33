"""The figures of docs/revising.md: how often a missing edge is found, and how often one is claimed in error.

python scripts/evaluate_revisions.py missing|intact [--trials N] [--rows N] [--noisy] [--networks NAME...]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import netuq as nq
from netuq.model.experiments import ALPHA, BETA, OUTCOMES, Experiment, Experiments
from netuq.model.logic.expression import signed_species

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus" / "netflux"
NETWORKS = ("kraeutler2010_badrenergic", "fordversypt_kidney_lbode")
FEWEST_CHANGES, FIRST = 15, 10


def design(network, rows: int, generator) -> list[Experiment]:
    """Random pairs of a readout and either a raised input, or a knockdown under a raised input."""
    inputs = [f"w({at + 1})" for at, reaction in enumerate(network.reactions) if reaction.is_input]
    rest = "; ".join(f"{name}=0.1" for name in inputs)
    pairs = [(rest, f"{rest}; {name}=0.9") for name in inputs]
    for species in network.species_ids:
        raised = f"{rest}; {generator.choice(inputs)}=0.9"
        pairs.append((raised, f"{raised}; ymax({species})=0"))
    every = [(pair, readout) for pair in pairs for readout in network.species_ids]
    picked = generator.permutation(len(every))[:rows]
    return [Experiment(str(at), "all", *every[at][0], every[at][1], "no change") for at in picked]


def reported(network, rows, generator, noisy: bool) -> tuple[Experiments, np.ndarray]:
    """The network's own calls as outcomes, perhaps with the published rates of error, and those calls."""
    calls = nq.validate(network, Experiments(tuple(rows))).calls
    rows, calls = [row for row, call in zip(rows, calls, strict=True) if call < 3], calls[calls < 3]
    chances = np.tile([ALPHA / 2, BETA, ALPHA / 2], (3, 1)) + (1 - ALPHA - BETA) * np.eye(3)
    reports = [generator.choice(3, p=chances[call]) for call in calls] if noisy else calls
    return Experiments(
        tuple(replace(r, observed=OUTCOMES[o]) for r, o in zip(rows, reports, strict=True))
    ), calls


def without(network, position: int, reactant: int):
    """The network without one reactant of a reaction, or without the reaction if that is its only one."""
    reaction = network.reactions[position]
    kept = reaction.reactants[:reactant] + reaction.reactants[reactant + 1 :]
    if kept:
        return network.change_reaction(position + 1, rule=replace(reaction, reactants=kept).rule)
    return network.change_reaction(position + 1, w=0)


def missing(network, trials: int, rows: int, noisy: bool, generator) -> list[bool]:
    """For each trial, whether the edge that was taken out is among the first."""
    edges = [(at, k) for at, reaction in enumerate(network.reactions) for k in range(len(reaction.reactants))]
    found = []
    for position, reactant in generator.permutation(edges).tolist():
        experiments, calls = reported(network, design(network, rows, generator), generator, noisy)
        reaction, lacking = network.reactions[position], without(network, position, reactant)
        changes = (nq.validate(lacking, experiments).calls != calls).sum()
        if changes < FEWEST_CHANGES:
            continue
        ((source, sign),) = signed_species(reaction.reactants[reactant])
        table = nq.revise(lacking, experiments, workers=1).table
        edge = (table["source"] == source) & (table["target"] == reaction.product) & (table["sign"] == sign)
        rank = table.index[edge & (table["kind"] != "deletion")].min()
        print(f"  {source} in {reaction.rule}: {changes} calls change, rank {rank}", flush=True)
        found.append(rank <= FIRST)
        if len(found) == trials:
            break
    return found


def intact(network, trials: int, rows: int, _: bool, generator) -> list[bool]:
    """For each trial, whether noisy reports of the network itself call for a revision."""
    noisy = (reported(network, design(network, rows, generator), generator, True)[0] for _ in range(trials))
    return [nq.revise(network, experiments, workers=1).supported for experiments in noisy]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["missing", "intact"])
    parser.add_argument("--trials", type=int, default=10, help="for each network")
    parser.add_argument("--rows", type=int, default=300, help="the experiments of a trial")
    parser.add_argument("--noisy", action="store_true", help="add errors to the reports of a missing edge")
    parser.add_argument("--networks", nargs="+", default=NETWORKS)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    study, what = {"missing": (missing, "found"), "intact": (intact, "claimed")}[given.study]
    for name in given.networks:
        network = nq.load(CORPUS / f"{name}.xlsx")
        results = study(network, given.trials, given.rows, given.noisy, np.random.default_rng(given.seed))
        print(f"{name}: an edge was {what} in {sum(results)} of {len(results)} trials", flush=True)


if __name__ == "__main__":
    main()
