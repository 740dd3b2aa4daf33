"""Parameter studies of logic networks, beside one loaded libRoadRunner model. Loops need ../shared."""

import numpy as np
from harness import SHARED, heading, limit_row, process, ratio_row, row, seconds

import netuq as nq
from netuq.engines.ensemble import Ensemble
from netuq.engines.job import STEADY, Job, Run
from netuq.engines.roadrunner.engine import bare_roadrunner
from netuq.formats.sbml.logic import Symbols
from netuq.model.variation import design_of

VARY = {"w": "uniform(0.8, 1)", "n": "uniform(1, 3)", "EC50": "uniform(0.4, 0.6)"}


def roadrunner_seconds(network, design, samples, conditions, until, points):
    """Seconds a sample for a loop that sets parameters, resets and integrates each condition."""
    runner, symbols = bare_roadrunner(network, rtol=1e-6, atol=1e-8), Symbols(network)
    positions = {sid: at for at, sid in enumerate(runner.model.getGlobalParameterIds())}

    def indices(names):
        parameters = map(network.parameter, names)
        return np.array(
            [positions[symbols.parameters[each.kind][each.index]] for each in parameters], np.int32
        )

    varied, columns = indices(design.names), design.block(0, samples).T.copy()
    changes = [(indices(each.constants), np.array(list(each.constants.values()))) for each in conditions]
    nominal = runner.model.getGlobalParameterValues()

    def loop():
        for column in columns:
            for changed, values in changes:
                runner.reset()
                runner.model.setGlobalParameterValues(nominal)
                runner.model.setGlobalParameterValues(varied, column)
                if len(changed):
                    runner.model.setGlobalParameterValues(changed, values)
                runner.simulate(0, until, points)

    return seconds(loop) / samples


def main_job():
    heading("A parameter study of `mechano`, with w, n and EC50 varied")
    network, experiments, samples = nq.load("mechano"), nq.load_experiments("mechano"), 2_000_000

    def study(workers):
        return nq.uq.parameters(network, experiments, vary=VARY, samples=samples, seed=1, workers=workers)

    first = study(2)
    conditions = [run.condition for run in first.assay.job.runs]
    baseline = roadrunner_seconds(network, first.design, 5, conditions, 240, 2)
    one, two = (seconds(lambda workers=workers: study(workers)) / samples for workers in (1, 2))
    ratio_row(
        f"A sample of {len(conditions)} conditions on one core, against libRoadRunner", one, baseline, 20_000
    )
    ratio_row("The same on two cores, against one", two, one, 1.7)
    options = [part for name, text in VARY.items() for part in ("--vary", f"{name}={text}")]
    taken, megabytes = process(
        "-m", "netuq", "uq", "parameters", "mechano", "mechano", *options, "--samples", 10**6
    )
    row(
        "A million samples from the command line",
        f"{taken:.1f} s, {megabytes:.0f} MB",
        "under 500 MB",
        megabytes < 500,
    )
    for command, limit in (("--help", 0.3), ("validate mechano mechano", 1.5)):
        limit_row(
            f"`netuq {command}`", min(process("-m", "netuq", *command.split())[0] for _ in range(5)), limit
        )


def loops(name):
    network = nq.load(SHARED / "corpus" / "netflux" / name)
    design = design_of(network, VARY, samples=4096, seed=1, default_samples=1)
    untouched, slowest = nq.Condition(), max(species.tau for species in network.species)
    # The baseline gets a fixed end, 24 times the largest tau, where netuq must show that a run has settled.
    cases = (
        ("steady state", (STEADY,), 24 * slowest, 2, 20),
        ("time course", tuple(np.linspace(0, 40, 101)), 40, 101, 10),
    )
    for what, times, until, points, target in cases:
        job = Job(network, (Run(untouched, network.species_ids, times),), design.names)
        ours = seconds(lambda job=job: Ensemble(job, design, "compiled").collected({"workers": 1})) / len(
            design
        )
        baseline = roadrunner_seconds(network, design, 100, [untouched], until, points)
        ratio_row(f"{network.name}: a {what}", ours, baseline, target)


def main():
    main_job()
    heading("Feedback loops on one core, with w, n and EC50 varied, against libRoadRunner")
    for name in ("zeigler2016_fibroblast.xls", "liu2021_macrophage.xlsx"):
        loops(name)


if __name__ == "__main__":
    main()
