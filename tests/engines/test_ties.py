"""Runs whose outcome hangs on rounding: what they are called, and that nothing else depends on rounding."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from support import CORPUS, hill, random_network

import netuq as nq
from netuq.engines.ensemble import Ensemble
from netuq.engines.job import STEADY, Batch, Job, Run, Status
from netuq.engines.logic.engine import CompiledLogicEngine
from netuq.engines.ties.nudging import TieCheck

ENGINES = ("compiled", "roadrunner")
RULES = ["=> S", "S & !A => B", "S & !B => A"]
# The fates of myeloid progenitors, after Krumsiek et al. 2011. EKLF and Fli1 form a symmetric switch.
KRUMSIEK = CORPUS / "bnet" / "pyboolnet" / "krumsiek_myeloid.bnet"
KINETIC = """
    J1: -> A; k/(1 + B^3); J2: -> B; k/(1 + A^3); J3: A -> ; A; J4: B -> ; B
    A = 0; B = 0; k = 4
"""
OK, TIED = Status.OK, Status.TIED

pytestmark = pytest.mark.filterwarnings("ignore:.*cross-check")


def toggle(n=3, rules=RULES):
    return nq.LogicNetwork.from_rules(rules).set({"n": n})


def run(model, conditions, engine, time=STEADY, readouts=None):
    """Values by condition and readout, and the status of each condition."""
    runs = tuple(
        Run(nq.Condition.of(text), readouts or model.default_readouts, (time,)) for text in conditions
    )
    values, status = Ensemble(Job(model, runs), engine=engine).run()
    return values.reshape(len(runs), -1), status[:, 0].tolist()


def experiments(*treatments, readout="A"):
    rows = [
        {"control": "w(S)=0", "treatment": text, "readout": readout, "observed": "increase"}
        for text in treatments
    ]
    return nq.load_experiments(pd.DataFrame(rows))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("n", "until"), [(3, None), (5, None), (3, 100)])
def test_doses_at_which_a_switch_is_in_balance_are_empty(engine, n, until):
    doses = nq.dose_response(toggle(n), "w(S)", doses=[0.2, 0.8, 0.9, 1], engine=engine, until=until)
    levels = doses.table["A"].to_numpy()
    balance = brentq(lambda a: hill(0.2, n) * (1 - hill(a, n)) - a, 0, 1)
    np.testing.assert_allclose(levels, [balance, np.nan, np.nan, np.nan], atol=1e-6)
    assert doses.headline()["tied_runs"] == 3
    assert "hung on rounding" in doses.problems()[0] and "`y0`" in doses.problems()[0]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("n", [1.4, 3])
def test_a_tied_experiment_is_undetermined_in_any_order_of_rules_and_rows(engine, n):
    unrelated = [f"w(S)=0.{digit}; y0(A)=0.3" for digit in range(1, 10)]
    for rules in (RULES, [RULES[0], RULES[2], RULES[1]]):
        for above in ([], unrelated):
            validation = nq.validate(toggle(n, rules), experiments(*above, "w(S)=1"), engine=engine)
            row = validation.table.iloc[-1]
            assert (row["predicted"], row["status"], validation.undetermined) == ("undetermined", "tied", 1)
            assert "vary `tau`" in validation.problems()[0]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_remedies_decide_a_tie_and_an_early_reading_needs_none(engine):
    values, status = run(toggle(), ["y0(A)=0.001", "y0(B)=0.001", "tau(B)=1.01"], engine, readouts=("A", "B"))
    assert status == [OK] * 3
    np.testing.assert_allclose(values, [[1, 0], [0, 1], [1, 0]], atol=1e-6)
    values, status = run(toggle(), [""], engine, time=5.0, readouts=("A", "B"))
    assert status == [OK] and values[0, 0] == pytest.approx(values[0, 1], abs=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_near_miss_is_tied_and_so_is_a_start_on_a_threshold(engine):
    assert run(toggle(), ["y0(A)=1e-9"], engine)[1] == [TIED]
    memory = nq.LogicNetwork.from_rules(["A => A"]).set("n=3")
    assert run(memory, ["y0(A)=0.5", "y0(A)=0.501", "y0(A)=1", "y0(A)=0"], engine)[1] == [TIED, OK, OK, OK]


@pytest.mark.parametrize("engine", ENGINES)
def test_what_is_absent_stays_absent(engine, antimony):
    infection = nq.LogicNetwork.from_rules(["Virus => Virus", "Virus => Fever"]).set("n=1; EC50=0.2")
    for model in (infection, antimony("Virus' = Virus*(1 - Virus); Virus = 0")):
        start = "y0(Virus)=0.01" if model is infection else "Virus=0.01"
        values, status = run(model, ["", start], engine, readouts=("Virus",))
        assert status == [OK, OK]
        np.testing.assert_allclose(values[:, 0], [0, 1], atol=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_ring_that_rests_only_by_symmetry_is_unsettled(engine):
    ring = nq.LogicNetwork.from_rules(["!C => A", "!A => B", "!B => C"])
    assert run(ring.set("n=5"), [""], engine)[1] == [Status.UNSETTLED]
    assert run(ring, [""], engine)[1] == [OK]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_run_that_continues_a_tied_one_is_tied(engine):
    runs = Run(nq.Condition(), ("A",)), Run(nq.Condition.of("w(S)=0"), ("A",), after=0)
    values, status = Ensemble(Job(toggle(), runs), engine=engine).run()
    assert status[:, 0].tolist() == [TIED, TIED] and np.isnan(values).all()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("n", [3, 5, 10])
def test_steady_state_returns_the_saddle(engine, n):
    state = nq.steady_state(toggle(n), condition="w(S)=0.9", engine=engine)
    balance = brentq(lambda a: hill(0.9, n) * (1 - hill(a, n)) - a, 0, 1)
    assert not state.stable and "`y0`" in state.problems()[0]
    np.testing.assert_allclose([state["A"], state["B"]], balance, atol=1e-6)


def test_a_tied_time_course_says_so(antimony):
    for model in (toggle(), antimony(KINETIC)):
        assert "hangs on rounding" in nq.simulate(model, 100).problems()[0]
        assert not nq.simulate(model, 100, condition="y0(A)=0.1").problems()
        assert not nq.simulate(model, 2).problems()


def test_a_switch_under_a_late_signal_is_tied():
    assert run(toggle(), ["w(S)=pulse(200, 300)"], "auto", time=290.0)[1] == [TIED]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("time", [STEADY, 100.0])
def test_a_kinetic_switch_is_tied_where_it_is_bistable(engine, time, antimony):
    model = antimony(KINETIC)
    # The balanced state loses its stability where A^3 = 1/2.
    strengths = np.array([[0.5, 1.0, 1.5, 4.0]])
    job = Job(
        model, (Run(nq.Condition(), ("A",), (time,)), Run(nq.Condition.of("A=0.01"), ("A",), (time,))), ("k",)
    )
    values, status = Ensemble(job, engine=engine).run(strengths)
    assert status.tolist() == [[OK, OK, TIED, TIED], [OK] * 4]
    assert values[0, 0] == pytest.approx(brentq(lambda a: 0.5 / (1 + a**3) - a, 0, 1), rel=1e-6)
    assert not nq.steady_state(model, engine=engine).stable


def test_a_switch_of_two_genes_is_tied_unless_a_sample_favours_one(antimony):
    genes = "a' = k/(1 + B^3) - a; A' = 2*a - A; b' = 4/(1 + A^3) - b; B' = b*2 - B"
    job = Job(antimony(f"{genes}; a = 0; b = 0; A = 0; B = 0; k = 4"), (Run(nq.Condition(), ("A",)),), ("k",))
    status = Ensemble(job, engine="roadrunner").run(np.array([[4, 4.1, 3.9]])).status
    assert status.tolist() == [[TIED, OK, OK]]


def test_a_kinetic_start_on_a_threshold_is_tied_in_a_study(antimony):
    model = antimony("V' = r*V*(1 - V)*(V - 0.25); V = 0.25; r = 1")
    job = Job(model, (Run(nq.Condition(), ("V",)),), ("V", "r"))
    status = Ensemble(job, engine="roadrunner").run(np.array([[0.25, 0.26, 1, 0], [2, 2, 2, 2]])).status
    assert status.tolist() == [[TIED, OK, OK, OK]]


def test_a_nudge_keeps_conserved_totals_and_leaves_an_oscillator_alone(antimony):
    binding = antimony("J1: A + B -> C; A*B; J2: C -> A + B; C; A = 2; B = 2; C = 0")
    values, status = run(binding, [""], "roadrunner", readouts=("C",))
    assert status == [OK] and values[0, 0] == pytest.approx(1)
    values, status = run(antimony("x' = y; y' = -x; x = 0; y = 1"), [""], "roadrunner", 100.0, ("x",))
    assert status == [OK] and values[0, 0] == pytest.approx(np.sin(100), abs=1e-6)


def test_a_small_remainder_of_two_large_flows_is_no_tie(antimony):
    model = antimony("J1: -> A; 1e6; J2: -> B; 1e6; J3: A + B -> C; A*B*1e6; A = 0; B = 0; C = 0")
    values, status = run(model, [""], "roadrunner", 10.0, ("A", "C"))
    assert status == [OK]
    np.testing.assert_allclose(values[0], [1, 1e7], rtol=1e-4)


def test_a_sample_that_restores_a_symmetry_is_tied():
    job = Job(toggle(), (Run(nq.Condition(), ("A",)),), ("w(r2)",))
    assert Ensemble(job, engine="compiled").run(np.array([[0.9, 1.0]])).status.tolist() == [[OK, TIED]]


def test_a_study_counts_its_tied_samples_and_varying_tau_leaves_none():
    options = {"samples": 200, "seed": 1, "workers": 1, "readouts": ["A"]}
    study = nq.uq.outputs(toggle(), vary={"w(S)": "uniform(0.8, 1)"}, **options)
    assert study.failed == 200 and "hung on rounding" in study.problems()[0] and "`y0`" in study.problems()[0]
    study = nq.uq.outputs(toggle(), vary={"tau": "uniform(0.5, 2)"}, **options)
    assert study.failed == 0 and 0.35 < np.mean(study.values > 0.5) < 0.65
    scores = nq.uq.parameters(
        toggle(), experiments("w(S)=1"), vary={"y0(S)": "uniform(0, 1)"}, samples=50, seed=1, workers=1
    )
    assert scores.failed == 50


@pytest.mark.parametrize("kind", ["logic", "kinetic"])
def test_training_refuses_and_counts_tied_proposals(kind, antimony):
    if kind == "logic":
        model, name, prior, level, edge = toggle(), "w(S)", "uniform(0.3, 0.9)", 0.4, 0.7
    else:
        model, name, prior, level, edge = antimony(KINETIC), "k", "uniform(0.5, 2)", 0.8, 1.2
    data = pd.DataFrame({"observable": ["A"], "time": [np.inf], "value": [level], "sd": [0.5]})
    posterior = nq.train(nq.Problem(model, data, priors={name: prior}), steps=40, chains=4, seed=1, workers=1)
    assert posterior.failed > 0 and posterior.values.max() < edge
    assert any("hung on rounding" in sentence for sentence in posterior.problems())


def reordered(network, rng):
    species, reactions = (
        tuple(parts[at] for at in rng.permutation(len(parts)))
        for parts in (network.species, network.reactions)
    )
    return replace(network, species=species, reactions=reactions)


def mirrored(seed):
    """Two copies of a random network, in which the first species of each inhibits those of the other."""
    rng, half = np.random.default_rng(seed), random_network(seed, size=3, nested=False)
    rules = ["=> S"]
    for own, other in ("LR", "RL"):
        rules.append(f"S & !{other}0 => {own}0")
        rules += [
            law.rule.replace("S", own) for law in half.reactions if law.reactants and law.product != "S0"
        ]
        rules.append(f"{own}1 & !{other}0 => {own}0")
    return nq.LogicNetwork.from_rules(rules).set({"n": rng.uniform(2, 5), "w(S)": rng.uniform(0.8, 1)})


def assert_rounding_decides_nothing(network, seed, times=(STEADY, 30.0), most=6):
    """Returns the statuses that it saw."""
    rng, ids, seen = np.random.default_rng(seed), network.species_ids, set()
    targets = [str(name) for name in rng.permutation(ids)[: most // 2]]
    conditions = ["", *(f"ymax({name})=0" for name in targets), *(f"y0({name})=1" for name in targets)]
    shuffled, order = reordered(network, rng), rng.permutation(len(conditions))
    for time in times:
        values, status = run(network, conditions, "compiled", time, ids)
        seen.update(status)
        for engine in ENGINES:
            others, their_status = run(shuffled, [conditions[at] for at in order], engine, time, ids)
            assert their_status == [status[at] for at in order], (engine, time)
            np.testing.assert_allclose(others, values[order], atol=2e-5)
        for at in order[:2]:
            alone, own_status = run(network, [conditions[at]], "compiled", time, ids[-1:])
            assert own_status == [status[at]]
            np.testing.assert_allclose(alone[0], values[at, -1:], atol=2e-5)
    return seen


def test_no_order_batch_or_engine_changes_a_random_network():
    seen = set()
    for seed in range(4):
        seen |= assert_rounding_decides_nothing(mirrored(seed), seed)
        seen |= assert_rounding_decides_nothing(random_network(seed).set("n=4"), seed)
    assert {OK, TIED} <= seen


def test_a_run_that_is_spared_the_nudge_would_have_passed_it():
    seen, nothing = set(), np.empty((0, 1))
    for seed in range(30):
        for network in (mirrored(seed), *(random_network(seed).set(f"n=4; y0={y0}") for y0 in (0, 0.5))):
            job = Job(network, (Run(nq.Condition(), network.species_ids, (STEADY,)),), ())
            batch = CompiledLogicEngine(job).run(nothing)
            TieCheck(job, "compiled").mark(nothing, Batch(*batch))
            seen.add((bool(batch.untied[0]), batch.status[0, 0] == Status.OK))
    assert seen == {(True, True), (False, True), (False, False)}


@pytest.mark.corpus
def test_no_order_batch_or_engine_changes_a_published_network():
    paths = [path for path in sorted((CORPUS / "bnet").glob("*/*.bnet")) if path.stat().st_size < 1200]
    for seed, at in enumerate(np.random.default_rng(0).choice(len(paths), 4, replace=False)):
        assert_rounding_decides_nothing(nq.load(paths[at]).set("n=4"), seed, most=4)


@pytest.mark.corpus
def test_the_order_of_lines_decides_no_cell_fate(tmp_path):
    lines = [line for line in KRUMSIEK.read_text().splitlines() if "," in line and line[0] not in "#t"]
    tables = []
    for ordered in (lines, lines[::-1]):
        (tmp_path / "fates.bnet").write_text("\n".join(ordered))
        network = nq.load(tmp_path / "fates.bnet").set("n=3; y0(GATA2)=1")
        screen = nq.knockdowns(network, targets=["GATA1"])
        assert screen.headline()["tied_runs"] == 1
        tables.append(screen.table.sort_index())
    pd.testing.assert_frame_equal(*tables)
    assert tables[0].isna().all(axis=None)


@pytest.mark.corpus
def test_the_engines_agree_on_the_knockdowns_of_a_symmetric_network():
    network = nq.load(CORPUS / "bnet" / "bbm" / "088_MIR-9-NEUROGENESIS.bnet").set("n=3")
    ours, theirs = (nq.knockdowns(network, engine=engine) for engine in ENGINES)
    assert ours.headline()["tied_runs"] > 0
    np.testing.assert_array_equal(ours.tally, theirs.tally)
    pd.testing.assert_frame_equal(ours.table, theirs.table, atol=1e-6)


@pytest.mark.corpus
def test_no_unstable_state_counts_as_a_result_of_random_starts():
    network = nq.load(KRUMSIEK).set("n=1.4")
    study = nq.uq.outputs(network, vary={"y0": "uniform(0, 1)"}, samples=4000, seed=1, workers=1)
    kept = study.values.reshape(len(network.species), -1)
    kept = kept[:, np.isfinite(kept).all(axis=0)]
    assert 0 < study.failed < 40
    # Each stable state of this network is a Boolean one.
    np.testing.assert_allclose(kept, kept.round(), atol=1e-5)


@pytest.mark.corpus
@pytest.mark.parametrize("seed", range(6))
def test_ties_abort_no_study(seed):
    network = nq.load(KRUMSIEK).set("n=4")
    study = nq.uq.outputs(network, vary={"y0": "bernoulli(0.5)"}, samples=100, seed=seed, workers=1)
    assert 0 < study.failed < 100
