"""The compiled logic engine, against closed forms and against libRoadRunner."""

import pickle

import numpy as np
import pytest
from support import CORPUS, hill, random_network

import netuq as nq
from netuq.engines.ensemble import Ensemble
from netuq.engines.job import STEADY, Job, Run, Status
from netuq.engines.logic.engine import CompiledLogicEngine
from netuq.engines.logic.structure import Structure
from netuq.engines.roadrunner.engine import RoadRunnerEngine
from netuq.engines.ties.nudging import tied
from netuq.model.variation import design_of

NOMINAL = np.empty((0, 1))
TOGGLE = ["!B => A", "!A => B"]
RING = ["!C => A", "!A => B", "!B => C"]


def job_of(network, condition=None, times=(STEADY,), varied=()):
    return Job(network, (Run(nq.Condition.of(condition), network.species_ids, times),), varied)


def compiled(network, condition=None, times=(STEADY,)):
    return CompiledLogicEngine(job_of(network, condition, times)).run(NOMINAL)


def assert_engines_agree(job, samples=NOMINAL, atol=1e-6):
    ours, reference = CompiledLogicEngine(job).run(samples), RoadRunnerEngine(job).run(samples)
    np.testing.assert_array_equal(ours.status, reference.status)
    np.testing.assert_allclose(ours.values, reference.values, rtol=0, atol=atol)
    return ours


def test_hill_function_matches_its_definition():
    rng = np.random.default_rng(0)
    x = np.concatenate([[0, 1, 1.5, 1e-30], rng.random(996)])
    n, ec50 = rng.uniform(0.2, 20, 1000), rng.uniform(0.01, 0.99, 1000)
    network = nq.LogicNetwork.from_rules(["A => B"])
    values = (
        CompiledLogicEngine(job_of(network, varied=("clamp(A)", "n(r1)", "EC50(r1)")))
        .run(np.array([x, n, ec50]))
        .values
    )
    np.testing.assert_allclose(values[1], hill(x, n, ec50), rtol=1e-12, atol=1e-250)
    assert values[1, :3].tolist() == [0, 1, 1]


def test_gates_follow_their_closed_forms():
    network = nq.LogicNetwork.from_rules(
        ["=> A", "=> B", "A & !B => And", "A => Or", "B => Or", "!(A | B) => Nor"]
    )
    network = network.set("w(A)=0.6; w(B)=0.3; w(r3)=0.8; w(r5)=0.5; ymax(And)=2")
    a, b = hill(0.6), hill(0.3)
    expected = [0.6, 0.3, 2 * 0.8 * a * (1 - b), 1 - (1 - a) * (1 - 0.5 * b), (1 - a) * (1 - b)]
    np.testing.assert_allclose(compiled(network).values[:, 0], expected, rtol=1e-13)


def test_mean_normalised_and_follows_its_closed_form():
    network = nq.LogicNetwork.from_rules(["=> A", "=> B", "A & !B => C"], dialect="mean-normalised")
    network = network.set("w(A)=0.6; w(B)=0.3; w(r3)=0.8")
    terms = np.array([0.8 * hill(0.6), 1 - 0.8 * hill(0.3)])
    assert compiled(network).values[2, 0] == pytest.approx(terms.prod() / terms.mean(), rel=1e-13)
    assert compiled(network, "w(r3)=0").values[2, 0] == 0


@pytest.mark.parametrize("tau", [1e-6, 0.1, 30])
def test_time_course_is_the_exponential(tau):
    times = (0.0, 1e-3, 0.37, 5.0, 100.0)
    network = nq.LogicNetwork.from_rules(["=> A"]).set({"w(A)": 0.7, "y0(A)": 0.2, "tau(A)": tau})
    expected = 0.7 - 0.5 * np.exp(-np.array(times) / tau)
    np.testing.assert_allclose(compiled(network, times=times).values[:, 0], expected, atol=1e-8)
    assert compiled(network, times=(0.0,)).values[0, 0] == 0.2


@pytest.mark.parametrize("seed", range(24))
def test_engines_agree_on_random_networks(seed):
    dialect = "mean-normalised" if seed % 4 == 3 else "netflux"
    network = random_network(seed, loops=seed % 6 != 0, nested=dialect == "netflux", dialect=dialect)
    everyone, course = network.species_ids, (0.0, 0.3, 2.0, 11.0, 40.0)
    runs = (
        Run(nq.Condition(), everyone, (*course, STEADY)),
        Run(nq.Condition.of("ymax(S1)=0"), everyone[2:5]),
        Run(nq.Condition.of("clamp(S2)=0.8; w(r1)=0.1"), everyone, (3.0, STEADY)),
        Run(nq.Condition.of("ymax(S0)=0.2; y0(S3)=0.9"), everyone, (1.0, STEADY), after=0),
        Run(nq.Condition(), everyone[::-1], (2.0,), after=1),
    )
    vary = {
        "w": "uniform(0.4, 1)",
        "n": "uniform(1, 3)",
        "EC50": "uniform(0.3, 0.8)",
        "tau(S4)": "uniform(0.5, 2)",
    }
    design = design_of(network, vary, samples=2, seed=seed, default_samples=1)
    assert_engines_agree(Job(network, runs))
    assert_engines_agree(Job(network, runs, design.names), design.block(0, 2))


def test_random_networks_cover_what_they_claim():
    networks = [random_network(seed) for seed in range(24)]
    reactions = [reaction for network in networks for reaction in network.reactions]
    assert any(one.product in one.left_side for one in reactions)
    assert any(len(reactant) > 2 for one in reactions for reactant in one.reactants)
    assert any(one.EC50**one.n > 0.5 for one in reactions if one.reactants)
    assert all(Structure(network).in_loops for network in networks)


def test_a_large_batch_of_time_courses_keeps_its_accuracy():
    network = random_network(5)
    design = design_of(
        network, {"w": "uniform(0.4, 1)", "n": "uniform(1, 3)"}, samples=100, seed=1, default_samples=1
    )
    assert_engines_agree(
        job_of(network, times=(0.4, 3.0, 17.0), varied=design.names), design.block(0, 100), 5e-6
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_switch_in_the_kernel_equals_the_switched_network(seed):
    network = random_network(seed, loops=seed % 2)
    design = design_of(
        network,
        {"switch": "bernoulli(0.5)", "w": "uniform(0.5, 1)", "n": "uniform(1, 2)"},
        samples=5,
        seed=seed,
        default_samples=1,
    )
    samples = design.block(0, 5)
    found = CompiledLogicEngine(job_of(network, varied=design.names)).run(samples).values
    for column, sample in zip(found.T, samples.T, strict=True):
        switched = network.set(dict(zip(design.names, sample, strict=True)))
        np.testing.assert_allclose(column, compiled(switched).values[:, 0], atol=1e-7)


def test_upstream_transients_decide_the_basin():
    # The pulse in P is gone at the steady state, but a long one has latched M by then.
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "A & !B => P", "P => M", "M => M"]).set("n=3")
    taus = np.geomspace(0.01, 10, 40)[None]
    memory = assert_engines_agree(job_of(network, varied=("tau(B)",)), taus).values[3]
    assert memory[0] < 1e-6 and memory[-1] > 0.999


@pytest.mark.parametrize("seed", range(4))
def test_random_bistable_networks_reach_the_attractor_of_the_ode(seed):
    network = nq.LogicNetwork.from_rules([*TOGGLE, "A & C => C", "!B => C", "C => D"]).set(
        {"n": 2.5 + seed / 2}
    )
    vary = {"y0": "uniform(0, 1)", "tau": "loguniform(0.1, 10)", "w": "uniform(0.9, 1)"}
    design = design_of(network, vary, samples=50, seed=seed, default_samples=1)
    first = assert_engines_agree(job_of(network, varied=design.names), design.block(0, 50)).values[1]
    assert (first > 0.8).any() and (first < 0.2).any()


@pytest.mark.parametrize("n", [1.4, 2, 3])
def test_a_symmetric_toggle_stops_on_its_saddle(n):
    values = assert_engines_agree(job_of(nq.LogicNetwork.from_rules(TOGGLE).set({"n": n}))).values
    np.testing.assert_allclose(values[:, 0], 0.5, atol=1e-7)


def test_an_oscillation_is_unsettled_and_a_damped_one_is_not():
    network = nq.LogicNetwork.from_rules(RING).set("y0(A)=0.9")
    steepness = np.array([1.4, 3.3, 3.7, 4.5, 8])
    batch = assert_engines_agree(
        job_of(network, varied=("n(r1)", "n(r2)", "n(r3)")), np.tile(steepness, (3, 1))
    )
    assert batch.status[0].tolist() == [Status.OK, Status.OK] + [Status.UNSETTLED] * 3
    assert np.isnan(batch.values[:, 2:]).all()


def test_an_oscillation_is_given_up_long_before_the_deadline(monkeypatch):
    from netuq.engines.logic import dynamics

    ends, advance = [], dynamics.advance

    def watched(system, trajectories, cases, until, **options):
        ends.append(until.max())
        advance(system, trajectories, cases, until, **options)

    monkeypatch.setattr(dynamics, "advance", watched)
    assert compiled(nq.LogicNetwork.from_rules(RING).set("y0(A)=0.9; n=4")).status[0, 0] == Status.UNSETTLED
    assert max(ends) <= 256


@pytest.mark.parametrize("seed", range(3))
def test_random_oscillating_networks_agree(seed):
    network = nq.LogicNetwork.from_rules([*RING, "A & !C => D", "D => E"]).set("y0(A)=0.9")
    design = design_of(
        network,
        {"n": "uniform(2, 7)", "tau": "loguniform(0.5, 2)"},
        samples=6,
        seed=seed,
        default_samples=1,
    )
    assert (
        assert_engines_agree(job_of(network, varied=design.names), design.block(0, 6)).status
        == Status.UNSETTLED
    ).any()
    assert_engines_agree(job_of(network, times=(5.0, 30.0), varied=design.names), design.block(0, 6))


def test_a_run_after_an_unsettled_one_is_unsettled():
    network = nq.LogicNetwork.from_rules(RING).set("y0(A)=0.9; n=4")
    runs = (Run(nq.Condition(), ("A",)), Run(nq.Condition.of("ymax(B)=0"), ("A",), after=0))
    assert assert_engines_agree(Job(network, runs)).status[:, 0].tolist() == [Status.UNSETTLED] * 2


def test_runs_beyond_the_kernel_go_to_libroadrunner():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"]).set("w(A)=0.501")
    job, samples = job_of(network, varied=("n(r2)",)), np.array([[2.0, 950.0]])
    assert Ensemble(job, engine="compiled").run(samples).status.tolist() == [[Status.OK, Status.FAILED]]
    design = design_of(network, nq.Draws(("n(r2)",), samples.T), samples=None, seed=None, default_samples=1)
    np.testing.assert_allclose(
        Ensemble(job, design).run(samples).values[1], hill(0.501, samples[0]), atol=1e-5
    )


def test_the_cross_check_fails_loudly(monkeypatch):
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"])
    design = design_of(network, {"w": "uniform(0.5, 1)"}, samples=10, seed=1, default_samples=1)
    ensemble = Ensemble(job_of(network, varied=design.names), design)
    ensemble.collected({})
    run = CompiledLogicEngine.run
    monkeypatch.setattr(CompiledLogicEngine, "run", lambda self, samples: run(self, samples * 0.99))
    with pytest.raises(nq.SimulationError, match="disagree"):
        ensemble.collected({})


def test_the_engine_pickles():
    engine = CompiledLogicEngine(job_of(random_network(1), times=(1.0, STEADY)))
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(engine)).run(NOMINAL).values, engine.run(NOMINAL).values
    )


def test_a_huge_tau_offers_clamp_or_until():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "B => C"])
    for model, condition in ((network.set("tau(B)=1e5"), None), (network, "tau(B)=1e9")):
        with pytest.raises(nq.InputError, match=r"clamp\(B\).*until"):
            job_of(model, condition)
    assert compiled(network.set("tau(B)=1e9"), "clamp(B)=0.5").values[2, 0] == pytest.approx(0.5)
    assert compiled(network.set("tau(B)=1e9; y0(B)=1"), times=(40.0,)).values[2, 0] == pytest.approx(1)


@pytest.mark.corpus
def test_engines_agree_on_a_sample_of_boolean_models():
    paths = sorted(path for path in (CORPUS / "bnet").glob("*/*.bnet") if path.stat().st_size < 4000)
    jobs = [job_of(nq.load(path), times=times) for path in paths[::8] for times in ((STEADY,), (1.0, 20.0))]
    # On a saddle, rounding decides where each engine ends.
    decided = [job for job in jobs if not tied(CompiledLogicEngine(job), NOMINAL).any()]
    assert len(decided) > 0.7 * len(jobs)
    for job in decided:
        assert_engines_agree(job, atol=1e-5)


def test_a_large_network_is_simulated_and_checked_without_loading_all_of_it():
    rules = [f"S{at - 1} & !S{at // 2} & S{at // 3} => S{at}" for at in range(1, 1200)]
    network = nq.LogicNetwork.from_rules(["=> S0", *rules])
    assert nq.simulate(network, 5).provenance.engine == "compiled"
    design = design_of(
        network,
        {"switch(S1199)": "bernoulli(0.5)", "w(5)": "uniform(0, 1)"},
        samples=4,
        seed=1,
        default_samples=1,
    )
    assert not Ensemble(job_of(network, varied=design.names), design).collected({}).status.any()


@pytest.mark.parametrize(("n", "stable"), [(1, True), (3, False)])
def test_the_compiled_engine_reports_a_saddle(n, stable):
    toggle = nq.LogicNetwork.from_rules(TOGGLE).set({"n": n, "w": 0.9})
    assert nq.steady_state(toggle, engine="compiled").stable is stable


@pytest.mark.parametrize("feedback", [[], ["!C & D => B"]])
def test_a_job_that_is_planned_in_parts_gives_the_same_values(feedback, monkeypatch):
    network = nq.LogicNetwork.from_rules(
        ["=> A", "A => B", "B => C", "A => D", "C & D => E", "!E => F", *feedback]
    )
    runs = (Run(nq.Condition.of(f"ymax({id_})=0.4"), network.species_ids[1:]) for id_ in network.species_ids)
    job, samples = Job(network, tuple(runs), ("w(A)",)), np.array([[0.3, 0.6, 0.9]])
    whole = CompiledLogicEngine(job).run(samples)
    monkeypatch.setattr("netuq.engines.logic.sweep._LINES_PER_PLAN", 1)
    np.testing.assert_array_equal(assert_engines_agree(job, samples).values, whole.values)
