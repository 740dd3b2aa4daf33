"""The rows of the conformance table on attractors and cell fates.

python scripts/conformance/attractors.py [FILE...]    prints the rows, for the corpus or for some files
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

import netuq as nq
from netuq.model.logic.boolean import boolean_function
from netuq.simulation.attractors.boolean import keeps, reached_from
from netuq.simulation.attractors.flows import LogicFlow
from netuq.simulation.attractors.trap_spaces import trap_spaces

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
from support import hill

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "corpus"
SECONDS, MOST, LARGEST_FILE = 4, 20, 2**20


def files() -> list[Path]:
    """Those of `qual/bbm` are left out, since `bnet/bbm` has the same models."""
    found = [
        *CORPUS.glob("bnet/*/*"),
        *(path for path in CORPUS.glob("qual/*/*") if path.parent.name != "bbm"),
    ]
    return sorted(path for path in found if path.suffix != ".tsv" and path.stat().st_size <= LARGEST_FILE)


def examine(path: Path) -> tuple[list[int], bool] | None:
    """Fixed points and cyclic trap spaces, examined and kept, with random inputs; and if time ran out."""
    try:
        network = nq.load(path)
    except nq.InputError:
        return None
    rng = np.random.default_rng(0)
    inputs = [id_ for id_ in network.species_ids if boolean_function(network, id_) is None]
    network = network.set({f"clamp({id_})": float(rng.integers(2)) for id_ in inputs})
    found, flow = trap_spaces(network, SECONDS, MOST), LogicFlow(network)
    if "failed" in found.stopped:
        raise RuntimeError(f"{path}: {found.stopped}")
    kept, cyclic = np.zeros(len(found.spaces), dtype=bool), np.isnan(found.spaces).any(axis=1)
    for attractor in reached_from(flow, found.spaces):
        kept |= keeps(attractor, found.spaces, flow.tops)
    return [(~cyclic).sum(), kept[~cyclic].sum(), cyclic.sum(), kept[cyclic].sum()], bool(found.stopped)


def corpus_rows(paths: list[Path]) -> Iterator[tuple[str, str]]:
    results = {}
    for path in paths:
        if (result := examine(path)) is not None:
            results[path] = result
            print(path.name, *result[0], result[1], file=sys.stderr)
    fixed, stable, cyclic, oscillating = np.sum([counts for counts, _ in results.values()], axis=0)
    unstable = [f"`{path.name}`" for path, (counts, _) in results.items() if counts[1] < counts[0]]
    late = sum(stopped for _, stopped in results.values())
    yield (
        f"Boolean fixed points are stable under default options (up to {MOST} a file, with seeded random "
        "inputs; files up to 1 MB in `bnet` and `qual`, without the twins in `qual/bbm`)",
        f"{stable} of {fixed} in {len(results)} files"
        + (f"; not all in {', '.join(unstable)}" if unstable else "")
        + f". In {late}, biodivine-aeon had not found all trap spaces after {SECONDS} s",
    )
    yield (
        "Cyclic minimal trap spaces of those files oscillate",
        f"{oscillating} of {cyclic} ({oscillating / cyclic:.0%})",
    )


def model_rows() -> Iterator[tuple[str, str]]:
    folder = CORPUS / "bnet" / "pyboolnet"
    myeloid = nq.attractors(nq.load(folder / "krumsiek_myeloid.bnet"), boolean=True, seed=1).headline()
    kept = myeloid["boolean"]["fixed_points_kept"]
    yield (
        "`krumsiek_myeloid` has its six stable states",
        f"{myeloid['steady_states']} found, {kept} of them Boolean fixed points",
    )
    table = nq.fates(
        nq.load(folder / "calzone_cellfate.bnet"),
        phenotypes=["Survival", "Apoptosis", "NonACD"],
        mutants=["CASP8"],
        inputs=["TNF"],
        condition="clamp(FADD)=1; y0(ATP)=1; y0(cIAP)=1",
        seed=1,
    ).table
    yield (
        "`calzone_cellfate` has three fates under TNF, and survival rises without CASP8",
        "survival {:.0%}, apoptosis {:.0%}, necrosis {:.0%}; ".format(*table.iloc[0])
        + f"survival {table['Survival'].iloc[1]:.0%} without CASP8",
    )


def scipy_rows() -> Iterator[tuple[str, str]]:
    """A toggle, one side of which drives a ring of three repressors."""
    rules = ["!R => G", "!G => R", "G & !C => A", "G & !A => B", "G & !B => C"]
    found = nq.attractors(nq.LogicNetwork.from_rules(rules).set("n=4; tau(G)=2"), samples=20_000, seed=1)
    (cycle,) = found.table.query("kind == 'cycle'").itertuples()

    def rates(_: float, y: np.ndarray) -> np.ndarray:
        g, r, a, b, c = hill(np.clip(y.reshape(5, -1), 0, 1), 4)
        drives = np.array([1 - r, 1 - g, g * (1 - c), g * (1 - a), g * (1 - b)])
        return ((drives - y.reshape(5, -1)) / np.array([[2], [1], [1], [1], [1]])).ravel()

    starts = np.random.default_rng(0).random(5 * 20_000)
    share = (solve_ivp(rates, (0, 60), starts, t_eval=[60], rtol=1e-6).y[:20_000] > 0.5).mean()
    course = solve_ivp(
        rates, (0, 300), [1, 0, 1, 0, 0], events=lambda _, y: y[2] - 0.5, rtol=1e-9, dense_output=True
    )
    period, swing = (
        course.t_events[0][-1] - course.t_events[0][-3],
        np.ptp(course.sol(np.linspace(290, 300, 5000))[2]),
    )
    yield (
        "A cycle's period, amplitude and share of 20,000 starts match SciPy's",
        f"{cycle.period:.4f}, {cycle.amplitude:.4f} and {cycle.share:.1%}, against {period:.4f}, {swing:.4f} "
        f"and {share:.1%} from other starts",
    )


def rows(paths: list[Path] | None = None) -> Iterator[tuple[str, str]]:
    """Each claim, and what was found."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nq.NetuqWarning)
        yield from corpus_rows(paths or files())
        yield from model_rows()
        yield from scipy_rows()


if __name__ == "__main__":
    for claim, outcome in rows([Path(name) for name in sys.argv[1:]]):
        print(f"| {claim} | {outcome} |", flush=True)
