"""Every analysis, through Python and as a command, at the usual size and at ten times that.

The networks and data are random, so nothing was tuned to them. Each network has some short feedback loops.
"""

import shlex
import sys
import tempfile
import warnings
from collections.abc import Callable
from itertools import cycle, product
from pathlib import Path

import numpy as np
import pandas as pd
from harness import duration, process, seconds
from scipy.linalg import expm

import netuq as nq

SIZES = 100, 1000
LARGEST = 10_000
PARAMETERS = 5, 50
VARY = {"w": "uniform(0.8, 1)"}
VARIED = "--vary w=uniform(0.8,1) --seed 1"
SCORED = "MODEL EXPERIMENTS"
# The arguments of a command, and the same work from a network and its experiments.
ANALYSES = {
    "info MODEL": lambda n, e: nq.info(n),
    "simulate MODEL --until 20": lambda n, e: nq.simulate(n, 20),
    "steady-state MODEL": lambda n, e: nq.steady_state(n),
    f"validate {SCORED}": nq.validate,
    f"pathways {SCORED}": lambda n, e: nq.pathways(nq.validate(n, e)),
    "knockdowns MODEL": lambda n, e: nq.knockdowns(n),
    "knockdown-pairs MODEL --partner S10": lambda n, e: nq.knockdown_pairs(n, partners=["S10"]),
    "attractors MODEL --samples 200 --seed 1": lambda n, e: nq.attractors(n, samples=200, seed=1),
    "fates MODEL --phenotype S50 --mutant S10 --samples 200 --seed 1": lambda n, e: nq.fates(
        n, phenotypes={"S50": "S50"}, mutants=["S10"], samples=200, seed=1
    ),
    "drugs MODEL DRUGS": lambda n, e: nq.drugs(n, drugs_of(n)),
    f"dose-response MODEL S0 {VARIED} --samples 100": lambda n, e: nq.dose_response(
        n, "S0", vary=VARY, samples=100, seed=1
    ),
    f"uq parameters {SCORED} {VARIED} --samples 1000": lambda n, e: nq.uq.parameters(
        n, e, vary=VARY, samples=1000, seed=1
    ),
    f"uq sensitivity {SCORED} {VARIED} --samples 1000": lambda n, e: nq.uq.sensitivity(
        n, e, vary=VARY, samples=1000, seed=1
    ),
    f"uq gates {SCORED} --and-to-or 0.1 --samples 1000": lambda n, e: nq.uq.gates(
        n, e, and_to_or=0.1, samples=1000, seed=1
    ),
    f"uq edits {SCORED}": nq.uq.edits,
    f"uq data {SCORED}": lambda n, e: nq.uq.data(nq.validate(n, e), seed=1),
    f"uq outputs MODEL {VARIED} --until 20 --points 21": lambda n, e: nq.uq.outputs(
        n, vary=VARY, until=20, points=21, seed=1
    ),
    f"suggest MODEL {VARIED} --samples 100": lambda n, e: nq.suggest(n, vary=VARY, samples=100, seed=1),
    f"train MODEL --experiments EXPERIMENTS {VARIED} --gates 0.1 --steps 15": lambda n, e: nq.train(
        n, e, vary=VARY, gates=0.1, steps=15, seed=1
    ),
}


def network_of(size: int, loops: bool = True) -> nq.LogicNetwork:
    """One or two reactions a species, from regulators a little upstream. One in 25 also feeds back."""
    rng, inputs = np.random.default_rng(size), size // 20
    rules = [f"=> S{at}" for at in range(inputs)]
    for at in range(inputs, size):
        for _ in range(rng.integers(1, 3)):
            sources = rng.choice(
                np.arange(max(0, at - size // 5), at), 1 + (rng.random() < 0.25), replace=False
            )
            rules.append(" & ".join(f"{'!' * int(rng.random() < 0.15)}S{s}" for s in sources) + f" => S{at}")
        if loops and at % 25 == 0:
            rules.append(f"!S{at} & S{at % inputs} => S{sources[0]}")
    network = nq.LogicNetwork.from_rules(rules)
    return network.set({f"w(S{at})": 0.3 for at in range(inputs)})


def experiments_of(network: nq.LogicNetwork) -> nq.Experiments:
    """Two rows a species: eight readouts for each of some knockdowns."""
    ids, rng = network.species_ids, np.random.default_rng(0)
    return nq.Experiments(
        nq.Experiment(f"e{target}_{at}", "all", "", f"ymax({ids[target]})=0", ids[at], "decrease")
        for target in rng.choice(len(ids) // 2, len(ids) // 4, replace=False)
        for at in rng.choice(range(target + 1, len(ids)), 8, replace=False)
    )


def drugs_of(network: nq.LogicNetwork) -> pd.DataFrame:
    """A drug for every fourth species, of each kind in turn."""
    kinds = cycle(product(("agonist", "antagonist"), ("competitive", "non-competitive")))
    rows = [(f"Drug {id_}", id_, *next(kinds)) for id_ in network.species_ids[::4]]
    return pd.DataFrame(rows, columns=["drug", "target", "action", "binding"])


def cells(command: str, network: nq.LogicNetwork, experiments: nq.Experiments, folder: Path) -> list[str]:
    """The time of a first call in a running Python, and that of the command."""
    files = {"MODEL": folder / "model.xlsx", "EXPERIMENTS": folder / "experiments.csv"}
    files["DRUGS"] = folder / "drugs.csv"
    drugs_of(network).to_csv(files["DRUGS"], index=False)
    network.save(files["MODEL"])
    nq.save_experiments(experiments, files["EXPERIMENTS"])
    in_python = seconds(lambda: str(ANALYSES[command](network, experiments)), 1)
    taken, megabytes = process("-m", "netuq", *(files.get(word, word) for word in shlex.split(command)))
    return [duration(in_python), f"{duration(taken)}, {megabytes:,.0f} MB"]


def chain_problem(size: int, folder: Path) -> nq.Problem:
    """A chain of species, each made from the one before and measured at ten times. Its rates are unknown."""
    rng, times = np.random.default_rng(size), np.linspace(0.5, 5, 10)
    rates, names = rng.lognormal(0, 0.3, size), [f"X{at}" for at in range(size)]
    lines = [f"X{at} = 1; k{at} = 1; X{at} -> ; k{at} * X{at}" for at in range(size)]
    lines += [f" -> X{at}; X{at - 1}" for at in range(1, size)]
    (folder / "chain.ant").write_text("\n".join(lines))
    levels = np.array([expm((np.eye(size, k=-1) - np.diag(rates)) * time).sum(axis=1) for time in times])
    data = pd.DataFrame(levels + rng.normal(0, 0.05, levels.shape), columns=names).assign(time=times)
    priors = {f"k{at}": "loguniform(0.1, 10)" for at in range(size)}
    return nq.Problem(nq.load(folder / "chain.ant"), data, noise=0.05, priors=priors)


def fitting_work(size: int, folder: Path) -> dict[str, tuple[Callable[[], object], list[object]]]:
    """Each analysis of a kinetic problem, as a call and as the arguments of a command."""
    problem, file = chain_problem(size, folder), folder / f"chain{size}" / "problem.yaml"
    problem.save(file)
    rivals = {"exact": problem, "loose": problem.replace(noise=0.1)}
    posteriors = {name: nq.train(rival, steps=30, seed=1) for name, rival in rivals.items()}
    stored = [folder / f"{name}{size}.nc" for name in posteriors]
    for posterior, path in zip(posteriors.values(), stored, strict=True):
        posterior.save(path)
    search = [file, "--starts", 10, "--seed", 1]
    return {
        "fit": (lambda: nq.fit(problem, starts=10, seed=1), search),
        "profile": (
            lambda: nq.profile(problem, parameters=["k1"], starts=10, seed=1),
            [*search, "--parameter", "k1"],
        ),
        "compare": (lambda: nq.compare(posteriors), [*stored]),
    }


def fitting_table(folder: Path) -> None:
    print("\n| Analysis | Parameters | Python | Command |\n|---|---|---|---|")
    for size in PARAMETERS:
        for name, (call, arguments) in fitting_work(size, folder).items():
            in_python, (taken, megabytes) = seconds(call, 2), process("-m", "netuq", name, *arguments)
            print(
                f"| `{name}` | {size} | {duration(in_python)} | {duration(taken)}, {megabytes:,.0f} MB |",
                flush=True,
            )


def main() -> None:
    warnings.simplefilter("ignore", nq.NetuqWarning)
    warm_up, *subjects = ((network, experiments_of(network)) for network in map(network_of, (60, *SIZES)))
    headers = [f"{size:,} species, {way}" for size in SIZES for way in ("Python", "command")]
    print(f"\n## Scale\n\n| Analysis | {' | '.join(headers)} |\n|---|{'---|' * len(headers)}")
    with tempfile.TemporaryDirectory() as folder:
        for command, analysis in ANALYSES.items():
            analysis(*warm_up)
            found = [cell for subject in subjects for cell in cells(command, *subject, Path(folder))]
            shown = (
                command.replace(VARIED, "--vary w")
                .replace(f" {SCORED}", "")
                .replace(" MODEL", "")
                .replace(" DRUGS", "")
            )
            print(f"| `{shown}` | {' | '.join(found)} |", flush=True)
        fitting_table(Path(folder))
    taken, megabytes = process(__file__, "--largest")
    print(f"\n{LARGEST:,} experiments and species, no loops: {duration(taken)}, {megabytes:,.0f} MB")


def validate_largest() -> None:
    """Each experiment knocks down another species."""
    network, rng = network_of(LARGEST, loops=False), np.random.default_rng(0)
    nq.validate(
        network,
        nq.Experiments(
            nq.Experiment(f"e{at}", "all", "", f"ymax(S{at})=0", f"S{rng.integers(at, LARGEST)}", "decrease")
            for at in range(LARGEST)
        ),
    )


if __name__ == "__main__":
    if "--largest" in sys.argv:
        validate_largest()
    else:
        main()
