"""Every kind of drug, on each engine and in exported SBML, against the equations solved with SciPy."""

import numpy as np
import pytest
import roadrunner
from scipy.integrate import solve_ivp
from support import hill

import netuq as nq
from netuq.engines.job import STEADY, Job, Run
from netuq.engines.logic.engine import CompiledLogicEngine
from netuq.engines.referee.scipy_logic import LogicReference
from netuq.engines.roadrunner.engine import RoadRunnerEngine
from netuq.model.parameters import DRUG_KINDS

ENGINES = [CompiledLogicEngine, RoadRunnerEngine, LogicReference]
NOMINAL = np.empty((0, 1))
# A negative loop, a positive loop, an input beside a regulator, and an AND with an inhibitor.
RULES = ["=> A", "A & !D => B", "B => C", "C => D", "=> D", "E & C => E", "B => E", "!E => F"]
WEIGHTS = [0.7, 0.9, 1.0, 0.8, 0.1, 0.6, 0.7, 0.95]
NETWORK = nq.LogicNetwork.from_rules(RULES).set({f"w(r{at})": w for at, w in enumerate(WEIGHTS, start=1)})
TIMES = (0.7, 3.0, 9.0)


def solved(doses, times):
    ids = NETWORK.species_ids

    def rates(_, y):
        level, missed = dict(zip(ids, y, strict=True)), dict.fromkeys(ids, 1.0)
        for rule, w in zip(RULES, WEIGHTS, strict=True):
            left, product = (side.strip() for side in rule.split("=>"))
            up, down, agonist, antagonist = (doses.get(f"{kind}({product})", 0) for kind in DRUG_KINDS)
            terms = [
                1 - hill(np.clip(level[name[1:]] - up + down, 0, 1))
                if name[0] == "!"
                else hill(np.clip(level[name] + up - down, 0, 1))
                for name in left.replace("&", " ").split()
            ]
            weight, terms = (w, terms) if terms else (1, [np.clip(w + up - down, 0, 1)])
            missed[product] *= 1 - weight * np.prod(
                [(t * (1 - agonist) + agonist) * (1 - antagonist) for t in terms]
            )
        return [1 - missed[name] - level[name] for name in ids]

    return solve_ivp(rates, (0, times[-1]), np.zeros(len(ids)), "LSODA", times, rtol=1e-10, atol=1e-12).y.T


@pytest.fixture(scope="module")
def cases():
    singles = [{f"{kind}({target})": 0.3} for kind in DRUG_KINDS for target in "ABD"]
    mixed = {f"{kind}({name})": 0.1 * at + 0.05 for at, kind in enumerate(DRUG_KINDS) for name in "BE"}
    conditions = [*singles, mixed, {"competitive_antagonist(F)": 1.0}]
    return conditions, np.array([solved(doses, (*TIMES, 120.0)) for doses in conditions])


@pytest.mark.parametrize("engine", ENGINES)
def test_each_kind_follows_its_equation_in_a_network_with_loops(engine, cases):
    conditions, expected = cases
    runs = tuple(Run(nq.Condition.of(doses), NETWORK.species_ids, (*TIMES, STEADY)) for doses in conditions)
    batch = engine(Job(NETWORK, runs)).run(NOMINAL)
    np.testing.assert_allclose(batch.values.reshape(expected.shape), expected, atol=2e-6)


def test_a_sampled_dose_is_as_exact_as_a_fixed_one():
    doses = np.linspace(0, 1, 101)
    job = Job(NETWORK, (Run(nq.Condition(), NETWORK.species_ids, TIMES),), ("competitive_agonist(B)",))
    values = CompiledLogicEngine(job).run(doses[None]).values
    for at in (0, 17, 55, 100):
        expected = solved({"competitive_agonist(B)": doses[at]}, TIMES)
        np.testing.assert_allclose(values[:, at], expected.ravel(), atol=1e-5)


def test_an_exported_network_keeps_its_drugs(cases, tmp_path):
    doses, expected = cases[0][-2], cases[1][-2]
    treated = NETWORK.set(doses)
    treated.save(tmp_path / "treated.xml")
    runner = roadrunner.RoadRunner(str(tmp_path / "treated.xml"))
    runner.integrator.relative_tolerance = 1e-10
    found = runner.simulate(times=[0, *TIMES], selections=list(NETWORK.species_ids))
    np.testing.assert_allclose(np.array(found)[1:], expected[:-1], atol=1e-6)
    assert nq.load(tmp_path / "treated.xml") == treated
    with pytest.warns(nq.NetuqWarning):
        assert any("no drugs" in loss for loss in treated.save(tmp_path / "treated.xlsx"))


@pytest.mark.parametrize("engine", ENGINES)
def test_nested_rules_switched_gates_and_the_other_dialect(engine):
    def level(network, condition):
        run = Run(nq.Condition.of(f"w(A)=0.6; w(B)=0.3; {condition}"), ("C",))
        return engine(Job(network, (run,))).run(NOMINAL).values.item()

    nested = nq.LogicNetwork.from_rules(["=> A", "=> B", "A & !(B | !A) => C"])
    a, b = hill(0.5), hill(0.4)
    assert level(nested, "competitive_antagonist(C)=0.1") == pytest.approx(a * (1 - b) * a, abs=1e-7)
    flat = nq.LogicNetwork.from_rules(["=> A", "=> B", "A & !B => C"])
    terms = np.array([hill(0.6), 1 - hill(0.3)]) / 2
    either = level(flat, "switch(C)=1; noncompetitive_antagonist(C)=0.5")
    assert either == pytest.approx(1 - (1 - terms).prod(), abs=1e-7)
    normalised = level(flat.with_dialect("mean-normalised"), "noncompetitive_antagonist(C)=0.5")
    assert normalised == pytest.approx(terms.prod() / terms.mean(), abs=1e-7)
