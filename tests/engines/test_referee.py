"""The cross-check, against faults that are planted in the engines."""

import warnings

import numpy as np
import pandas as pd
import pytest
from problems import kinetic
from support import CORPUS, random_network

import netuq as nq
from netuq.engines.choice import choose_engine
from netuq.engines.job import STEADY, Batch, Job, Run, Status
from netuq.engines.kinetic.engine import CompiledKineticEngine
from netuq.engines.logic.engine import CompiledLogicEngine
from netuq.engines.referee import cross_check as referee
from netuq.engines.referee.scipy_kinetic import KineticReference
from netuq.engines.referee.scipy_logic import LogicReference, Relaxation
from netuq.engines.roadrunner.engine import RoadRunnerEngine

pytestmark = pytest.mark.filterwarnings("error::netuq.NetuqWarning")
NOMINAL = np.empty((0, 1))
WINDOW = "species A = 0; A' = piecewise(1, k >= 4 && k < 4.2, 2) * v; k = 1; v = 1"


def plant(monkeypatch, engine, fault):
    """Let `fault(samples, batch)` spoil whatever this kind of engine finds."""
    run = engine.run

    def spoiled(self, samples):
        batch = Batch(*map(np.copy, run(self, samples)))
        fault(samples, batch)
        return batch

    monkeypatch.setattr(engine, "run", spoiled)


def scaled(factor, where=lambda samples: slice(None)):
    def fault(samples, batch):
        batch.values[:, where(samples)] *= factor

    return fault


def failing(where=lambda samples: slice(None), status=Status.FAILED):
    def fault(samples, batch):
        batch.values[:, where(samples)], batch.status[:, where(samples)] = np.nan, status

    return fault


def study(scale=1.0):
    vary = {"k": "uniform(0, 10)", "v": f"uniform({scale}, {2 * scale})"}
    return nq.uq.outputs(
        kinetic(WINDOW), vary=vary, until=1, samples=1000, seed=1, engine="compiled", workers=1
    )


@pytest.mark.parametrize(
    "where",
    [
        lambda samples: (samples[0] >= 4) & (samples[0] < 4.2),
        lambda samples: samples[0] > 9.5,
        lambda samples: samples[1] < 1.05,
    ],
    ids=["a rare branch", "a high parameter", "a low parameter"],
)
def test_a_fault_in_a_few_samples_is_caught(monkeypatch, where):
    study()
    plant(monkeypatch, CompiledKineticEngine, scaled(1.001, where))
    with pytest.raises(nq.SimulationError, match=r"with k=.*agree with each other.*engine 'roadrunner'"):
        study()


def test_a_fault_in_a_picomolar_model_is_caught(monkeypatch):
    study(1e-12)
    plant(monkeypatch, CompiledKineticEngine, scaled(1.01))
    with pytest.raises(nq.SimulationError, match="disagree"):
        study(1e-12)


def test_a_wrong_libroadrunner_is_outvoted_and_not_recommended(monkeypatch):
    plant(monkeypatch, RoadRunnerEngine, scaled(0.0))
    with pytest.warns(nq.NetuqWarning, match="libRoadRunner gave another result, but SciPy confirmed"):
        study()
    plant(monkeypatch, CompiledKineticEngine, scaled(2.0))
    with pytest.raises(nq.SimulationError, match="trust none") as error:
        study()
    assert "'roadrunner'" not in str(error.value)


def test_no_engine_is_recommended_without_a_third_opinion(monkeypatch):
    plant(monkeypatch, CompiledKineticEngine, scaled(2.0))
    plant(monkeypatch, KineticReference, failing())
    with pytest.raises(nq.SimulationError, match="cannot tell which is right") as error:
        study()
    assert "'roadrunner'" not in str(error.value)


def test_a_check_of_nothing_says_so(monkeypatch):
    plant(monkeypatch, RoadRunnerEngine, failing())
    study()
    plant(monkeypatch, KineticReference, failing())
    with pytest.warns(nq.NetuqWarning) as caught:
        study()
    assert "could confirm no result" in str(caught[0].message)
    assert "16 of 16 cross-checks no other solver could make the run" in str(caught[1].message)


@pytest.mark.parametrize("status", [Status.FAILED, Status.UNSETTLED])
def test_runs_that_only_the_compiled_engine_loses_are_reported(monkeypatch, status):
    plant(monkeypatch, CompiledKineticEngine, failing(lambda samples: samples[0] > 9, status))
    with pytest.warns(nq.NetuqWarning, match="gave no result, though libRoadRunner did"):
        study()


def test_a_run_that_is_called_settled_too_early_is_caught(monkeypatch):
    ring = nq.LogicNetwork.from_rules(["!C => A", "!A => B", "!B => C"]).set("n=8; y0(A)=1")
    engine = CompiledLogicEngine(Job(ring, (Run(nq.Condition(), ("A",)),)))
    referee.cross_check(engine, NOMINAL)

    def settled(_, batch):
        batch.values[:], batch.status[:] = 0.5, Status.OK

    monkeypatch.setattr("netuq.engines.referee.scipy_logic.SETTLE_WITHIN_TAUS", 50)
    plant(monkeypatch, CompiledLogicEngine, settled)
    with pytest.raises(nq.SimulationError, match="whether a run settles"):
        referee.cross_check(engine, NOMINAL)


@pytest.mark.parametrize(
    "analysis",
    [
        lambda model: nq.validate(model, nq.load_experiments("mechano")),
        lambda model: nq.validate(model, nq.load_experiments("mechano"), until=5),
        lambda model: nq.knockdowns(model, workers=1),
    ],
    ids=["validate", "validate at a time", "a screen"],
)
def test_analyses_without_samples_are_checked(monkeypatch, analysis):
    model = nq.load("mechano")
    analysis(model)
    plant(monkeypatch, CompiledLogicEngine, scaled(0.999))
    with pytest.raises(nq.SimulationError, match="disagree"):
        analysis(model)


def test_a_run_that_hangs_on_rounding_does_not_end_the_study(monkeypatch):
    toggle = nq.LogicNetwork.from_rules(["=> S", "S & !A => B", "S & !B => A"]).set("n=3")
    engine = CompiledLogicEngine(Job(toggle, (Run(nq.Condition(), ("A", "B")),)))

    def tipped(_, batch):
        batch.values[:, 0] = 1, 0

    plant(monkeypatch, CompiledLogicEngine, tipped)
    with warnings.catch_warnings(record=True, action="always") as caught:
        referee.cross_check(engine, NOMINAL)
    assert "hangs on rounding" in str(caught[-1].message)
    # Away from the saddle, the same answer is a fault.
    engine = CompiledLogicEngine(Job(toggle.set("y0(B)=0.1"), engine.job.runs))
    with pytest.raises(nq.SimulationError, match="engine 'roadrunner'"):
        referee.cross_check(engine, NOMINAL)


@pytest.mark.parametrize("rules", [["S & !A => B", "S & !B => A"], ["S & !B => A", "S & !A => B"]])
def test_tied_runs_are_left_to_the_result_to_report(rules):
    toggle = nq.LogicNetwork.from_rules(["=> S", *rules]).set("n=3")
    assert "hung on rounding" in " ".join(nq.dose_response(toggle, "S", workers=1).problems())


@pytest.mark.corpus
@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
def test_random_boolean_starts_do_not_end_a_study():
    network = nq.load(CORPUS / "bnet" / "pyboolnet" / "krumsiek_myeloid.bnet").set("n=4")
    for seed in range(10):
        study = nq.uq.outputs(network, vary={"y0": "bernoulli(0.5)"}, samples=64, seed=seed, workers=1)
        assert study.table["mean"].between(0, 1.001).all()


def test_a_training_is_checked(monkeypatch):
    data = pd.DataFrame({"observable": "A", "time": [1.0, 2.0], "value": [3.0, 6.0]})
    problem = nq.Problem(kinetic(WINDOW), data, priors={"v": "uniform(1, 2)"}, noise=0.1)
    options = {"chains": 4, "steps": 100, "seed": 1, "workers": 1}
    nq.train(problem, **options)
    plant(monkeypatch, RoadRunnerEngine, scaled(1.1))
    with pytest.warns(nq.NetuqWarning, match=r"SciPy confirmed.*log-likelihood"):
        nq.train(problem, **options)
    plant(monkeypatch, KineticReference, scaled(1.1))
    with pytest.raises(nq.SimulationError, match=r"disagree.*log-likelihood"):
        nq.train(problem, **options)


def test_a_large_model_is_checked_whole_without_libroadrunner(monkeypatch):
    monkeypatch.delattr(RoadRunnerEngine, "__init__")
    network = random_network(1, size=400, loops=False)
    chain = kinetic(
        "S0 = 1; k = 2; " + "; ".join(f"S{at} -> S{at + 1}; k * S{at}; S{at + 1} = 0" for at in range(160))
    )
    for model, last, times in ((network, "S398", (STEADY,)), (chain, "S160", (80.0,))):
        job = Job(model, (Run(nq.Condition(), (last,), times),))
        assert referee.is_large(job)
        # Compiling is not what is tested here.
        engine = CompiledLogicEngine(job) if model is network else Poisson(job)
        referee.cross_check(engine, NOMINAL)
        plant(monkeypatch, type(engine), scaled(1.01))
        with pytest.raises(nq.SimulationError, match="SciPy disagree"):
            referee.cross_check(engine, NOMINAL)


class Poisson:
    """The end of a chain of 160 steps, in closed form."""

    def __init__(self, job):
        self.job = job

    def run(self, _):
        from scipy.stats import poisson

        return Batch(np.array([[poisson.sf(159, 160)]]), np.zeros((1, 1), dtype=np.int8))


@pytest.mark.parametrize("seed", range(6))
def test_the_plain_logic_solvers_agree_with_the_compiled_one(seed):
    network = random_network(seed, nested=seed % 2 == 0, dialect="mean-normalised" if seed % 2 else "netflux")
    ids, gate = network.species_ids, next(name for name, gate in network.gates.items() if not gate.inert)
    runs = (
        Run(nq.Condition(), ids),
        Run(nq.Condition.of("clamp(S1)=0.3; y0(S2)=0.9"), ids, (0.0, 0.5, 3.0, STEADY), after=0),
    )
    job = Job(network, runs, (f"switch({gate})", "w(r2)"))
    samples = np.array([[0, 1, 1], [0.5, 0.6, 0.9]])
    expected = CompiledLogicEngine(job).run(samples).values
    np.testing.assert_allclose(LogicReference(job).run(samples).values, expected, atol=1e-6)
    np.testing.assert_allclose(
        Relaxation(job).run(samples).values[: len(ids)], expected[: len(ids)], atol=1e-6
    )


@pytest.mark.corpus
def test_a_model_that_magnifies_the_referee_s_own_error_passes_and_a_wrong_engine_does_not(monkeypatch):
    problem = nq.load_problem(next((CORPUS / "petab" / "benchmarks").glob("Crauste*/*.yaml")))
    samples = np.array([[parameter.nominal] for parameter in problem.estimated])[problem.plan.sources]
    engine = choose_engine(problem.plan.job, "compiled")
    referee.cross_check(engine, samples)
    run = type(engine).run
    monkeypatch.setattr(type(engine), "run", lambda self, samples: run(self, samples * 1.01))
    with pytest.raises(nq.SimulationError, match="disagree"):
        referee.cross_check(engine, samples)
