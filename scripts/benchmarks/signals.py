"""Logic networks under signals, beside a loop over a loaded libRoadRunner, on one core.

python scripts/benchmarks/signals.py [NETWORK]
"""

import sys
from functools import partial

import numpy as np
from harness import SHARED, duration, heading, ratio_row, row, seconds

import netuq as nq
from netuq.engines.choice import choose_engine
from netuq.engines.job import Job, Run
from netuq.engines.roadrunner.engine import bare_roadrunner

FIBROBLAST = SHARED / "corpus" / "netflux" / "zeigler2016_fibroblast_nf2.xlsx"
TIMES = np.linspace(0, 100, 21)
HEIGHTS = np.random.default_rng(0).uniform(0.3, 0.75, (1, 512))
SIGNALS = {
    "A pulse": "pulse(10, 40, h)",
    "A table": "interpolated(0: 0.1, 5: h, 10: h / 2, 20: h, 30: 0.3, 50: h / 2, 70: 0.2, 100: 0.1)",
    "A formula": "formula(h * sin(t / 10)^2)",
}


def plain_loop(runner, heights) -> np.ndarray:
    for height in heights:
        runner.reset()
        runner["signal_h"] = height
        course = runner.simulate(0, TIMES[-1], len(TIMES))
    return np.asarray(course)[:, 1:]


def main() -> None:
    network = nq.load(sys.argv[1] if len(sys.argv) > 1 else FIBROBLAST)
    inputs = [f"w({reaction.id})" for reaction in network.reactions if reaction.is_input][:3]
    heading(f"{len(network.species)} species, three inputs under a signal of varying height, for each run")
    for label, signal in SIGNALS.items():
        condition = nq.Condition.of(dict.fromkeys(inputs, signal))
        job = Job(network, (Run(condition, network.species_ids, tuple(TIMES)),), ("h",))
        engine = choose_engine(job, "compiled")
        ours = seconds(partial(engine.run, HEIGHTS)) / HEIGHTS.size
        # The twin has the signal as a rule, and parameters that turn it on.
        twin = job.as_kinetic()
        runner = bare_roadrunner(twin.model.set(twin.runs[0].condition))
        peer = seconds(partial(plain_loop, runner, HEIGHTS[0, :10])) / 10
        ratio_row(f"{label}, against plain libRoadRunner", ours, peer, 10)
        last = job.values_of(0, engine.run(HEIGHTS).values)[:, :, -1]
        row(
            f"{label}, largest gap between the two",
            f"{np.abs(last - plain_loop(runner, HEIGHTS[0, -1:])).max():.1g}",
        )
        row(f"{label}, a single run", duration(seconds(partial(engine.run, HEIGHTS[:, :1]))))


if __name__ == "__main__":
    main()
