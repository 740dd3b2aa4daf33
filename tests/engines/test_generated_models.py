"""Every solver of kinetic models, against exact solutions that share no code with netuq.

`NETUQ_TEST_SCALE=100` tests ten times as many models, each with ten times as many parameter sets.
"""

import math
import os

import numpy as np
import pytest
from generated_models import Generated
from problems import kinetic

import netuq as nq
from netuq.engines.choice import choose_engine
from netuq.engines.job import Job, Run
from netuq.engines.referee.scipy_kinetic import KineticReference

GROWTH = math.sqrt(float(os.environ.get("NETUQ_TEST_SCALE", "1")))
MODELS, SAMPLES = round(8 * GROWTH), round(3 * GROWTH)
ENGINES = ("auto", "roadrunner", "compiled")


@pytest.mark.parametrize("engine", ["roadrunner", "compiled", "scipy"])
@pytest.mark.parametrize("seed", range(MODELS))
def test_a_generated_model_has_its_exact_solution_on_any_grid(seed, engine):
    made = Generated(seed)
    grids = [(made.end,), (0.0, *np.sort(made.rng.uniform(0, made.end, 12)).tolist(), made.end)]
    samples = [made.sample() for _ in range(1 if engine == "scipy" else SAMPLES)]
    before = [Run(nq.Condition.of("on=0"), made.readouts)] if made.equilibrated else []
    runs = [Run(nq.Condition(), made.readouts, grid, after=0 if before else None) for grid in grids]
    job = Job(kinetic(made.antimony), (*before, *runs), tuple(made.draws))
    solver = KineticReference(job) if engine == "scipy" else choose_engine(job, engine)
    batch = solver.run(np.array([list(sample.values()) for sample in samples]).T)
    for column, sample in enumerate(samples):
        story = f"{made.antimony}\n{sample}\nStatus: {batch.status[:, column]}"
        found = [job.values_of(len(before) + at, batch.values)[:, :, column] for at in range(len(grids))]
        for grid, values in zip(grids, found, strict=True):
            exact, scales = made.solve(sample, grid)
            np.testing.assert_allclose(values / scales, exact, rtol=2e-5, atol=2e-5, err_msg=story)
        np.testing.assert_allclose(found[0][-1] / scales, found[1][-1] / scales, atol=2e-5, err_msg=story)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("text", "until", "expected"),
    [
        ("A' = piecewise(0, time < 1, 1, time < 2, 0); A = 0", 3, 1),
        ("A' = -A * piecewise(1, mode == 1, 2 * A, mode == 2, 3); A = 1; mode = 2", 1, 1 / 3),
    ],
)
def test_each_case_of_a_piecewise_counts(text, until, expected, engine):
    course = nq.simulate(kinetic(text), times=[0, until], engine=engine)
    assert course.table["A"].iloc[-1] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_middle_case_of_a_piecewise_counts_in_a_study(engine):
    model = kinetic("A' = piecewise(0, k < 4, 1, k < 6, 0); A = 0; k = 1")
    options = {"samples": 2000, "seed": 1, "engine": engine, "workers": 1}
    study = nq.uq.outputs(model, vary={"k": "uniform(0, 10)"}, until=1, **options)
    assert study.table["mean"].iloc[-1] == pytest.approx(0.2, abs=0.03)


@pytest.mark.filterwarnings("ignore:The export leaves out")
@pytest.mark.parametrize("engine", ENGINES)
def test_a_pulse_survives_its_export_as_a_piecewise(engine, tmp_path):
    problem = nq.load_problem("cascade-k4").replace(signals={"S": "pulse(1, 2)"})
    problem.save(tmp_path / "problem.yaml")
    again = nq.load_problem(tmp_path / "problem.yaml")
    assert nq.likelihood(again, engine=engine).headline()["log_likelihood"] == pytest.approx(
        -69.159, abs=1e-3
    )
