"""What a dose costs: given as data, beside the same events written by hand, and on plain libRoadRunner.

python scripts/benchmarks/dosing.py
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import SHARED, duration, heading, row, seconds

import netuq as nq
from netuq.engines.choice import choose_engine
from netuq.engines.job import Job, Run
from netuq.engines.roadrunner.engine import bare_roadrunner
from netuq.model.conditions import Condition

SOURCE = SHARED / "cases" / "dosing" / "inhibits.ant"
TIMES = np.linspace(0, 24, 13)
RATES = np.random.default_rng(0).uniform(0.5, 2, (1, 4000))


def main() -> None:
    with_events = nq.load(SOURCE)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "undosed.ant"
        path.write_text("\n".join(line for line in SOURCE.read_text().splitlines() if " at (" not in line))
        undosed = nq.load(path)
    heading("Two boluses in a day, for each run on one core")
    for label, model, condition in (
        ("Doses as data, compiled", undosed, "Gut=bolus(10, at=1, every=12, count=2)"),
        ("Events in the model, compiled", with_events, "dose=10"),
    ):
        run = Run(Condition.of(condition), ("pERK",), tuple(TIMES))
        engine = choose_engine(Job(model, (run,), ("ka",)), "compiled")
        row(label, duration(seconds(partial(engine.run, RATES)) / RATES.size))
    runner = bare_roadrunner(with_events.set("dose=10"), rtol=1e-8, atol=1e-10)

    def plain() -> None:
        for rate in RATES[0, :200]:
            runner.reset()
            runner["ka"] = rate
            runner.simulate(0, 24, len(TIMES))

    row("Events in the model, plain libRoadRunner", duration(seconds(plain) / 200))


if __name__ == "__main__":
    main()
