"""Single simulations beside bare libRoadRunner, and how loading and writing SBML grow with size."""

import tempfile
from functools import partial
from pathlib import Path

from harness import SHARED, duration, heading, limit_row, row, seconds

import netuq as nq
from netuq.engines.roadrunner.engine import ATOL, RTOL, bare_roadrunner

REPEATS = 20


def repeated(name: str, model, until: float, rtol: float) -> None:
    """The same time course again and again, with the same tolerances on both sides."""
    runner = bare_roadrunner(model, rtol=rtol, atol=ATOL)

    def bare():
        runner.resetAll()
        runner.simulate(0, until, 101)

    ours, theirs = (
        seconds(lambda work=work: [work() for _ in range(REPEATS)], repeats=7) / REPEATS
        for work in (partial(nq.simulate, model, until, rtol=rtol), bare)
    )
    measured = f"{duration(ours)} against {duration(theirs)}: {ours / theirs:.2f} times"
    row(f"{name}, rtol {rtol:g}", measured, "at most 1.3 times", ours <= 1.3 * theirs)


def ladder(size: int) -> nq.LogicNetwork:
    """A network with two reactions for each species."""
    rules = [rule for i in range(2, size) for rule in (f"S{i - 1} & !S{i - 2} => S{i}", f"S{i // 2} => S{i}")]
    return nq.LogicNetwork.from_rules(["=> S0", "=> S1", *rules])


def main() -> None:
    heading("A repeated simulation, against bare libRoadRunner")
    models = {"mechano": (nq.load("mechano").set("w(Stretch)=0.7"), 20), "cascade": (nq.load("cascade"), 12)}
    for name, until in {"BIOMD0000000010": 1000, "BIOMD0000000019": 60}.items() if SHARED.is_dir() else ():
        models[name] = nq.load(SHARED / "corpus" / "sbml_core" / f"{name}.xml"), until
    for name, (model, until) in models.items():
        for rtol in (RTOL, 1e-6):
            repeated(name, model, until, rtol)
    heading("SBML core")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.xml")
        for size in (250, 1000, 4000):
            row(f"Write {size:,} species", duration(seconds(partial(ladder(size).save, path), repeats=2)))
            taken = seconds(partial(nq.load, path), repeats=2)
            if size == 1000:
                limit_row(f"Load {size:,} species", taken, 2)
            else:
                row(f"Load {size:,} species", duration(taken))


if __name__ == "__main__":
    main()
