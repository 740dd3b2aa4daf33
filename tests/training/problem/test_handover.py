"""The likelihood, predictions and the exported model agree on a pre-equilibration, and on signals."""

import math

import libsbml
import pytest
import roadrunner
from problems import decay, decay_problem, kinetic, posterior_of, rows

import netuq as nq
from netuq.formats.sbml.core import from_text


def posterior_for(model, data, **options):
    problem = nq.Problem(model, rows(data), priors={"k": "lognormal(0, 1)"}, noise=1, **options)
    return posterior_of(problem, [1, 1])


def in_plain_roadrunner(model, time):
    return roadrunner.RoadRunner(model.sbml).simulate(0, time, 2, ["X"])[-1, 0]


def at_level_2(model):
    document = libsbml.readSBMLFromString(model.sbml)
    assert document.setLevelAndVersion(2, 4, False)
    return from_text(libsbml.writeSBMLToString(document), model.name, None)


@pytest.mark.parametrize(
    ("trigger", "before", "doses"),
    [
        ("(dose > 0), t0=false", 0, 1),
        ("(dose > 0)", 0, 1),
        ("(dose > 0), t0=false", 2, 0),
        ("(time >= 0), t0=false", 0, 1),
    ],
)
def test_an_event_at_the_hand_over(trigger, before, doses):
    model = kinetic(f"-> X; 1 - k * X; X = 1; k = 1; dose = 0; at {trigger}: X = X + dose")
    right = pytest.approx(1 + doses * 5 / math.e, rel=1e-4)
    for form in [model] if "t0" in trigger else [model, at_level_2(model)]:
        posterior = posterior_for(form, ("X", 1, 0.0, "dose=5", f"dose={before}"))
        assert nq.likelihood(posterior.problem).chi2 ** 0.5 == right
        assert posterior.predict([1], workers=1)["X"]["median"][1] == right
        assert nq.simulate(posterior.best_model(), 1)["X"][-1] == right
        assert in_plain_roadrunner(posterior.best_model(), 1) == right


@pytest.mark.parametrize(("before", "total"), [("X=bolus(3)", 4), ("X=infusion(2, over=5)", 3)])
def test_a_dose_in_the_preequilibration_is_handed_over(before, total):
    model = kinetic("X -> Y; k * X - Y; X = 1; Y = 0; k = 1")
    posterior = posterior_for(model, ("X", 1, 0.0, "", before))
    right = pytest.approx(total / 2, rel=1e-4)
    assert nq.likelihood(posterior.problem).chi2 ** 0.5 == right
    assert posterior.predict([1], workers=1)["X"]["median"][1] == right
    assert in_plain_roadrunner(posterior.best_model(), 1) == right


def test_a_ligand_that_is_carried_over_is_reported():
    model = kinetic("species $ligand, X; -> X; 1 + 2 * k * ligand - X; ligand = dose; X = 0; dose = 0; k = 1")
    posterior = posterior_for(model, ("X", 2, 1.0, "dose=3", "dose=0"))
    fit = nq.likelihood(posterior.problem)
    assert fit.chi2 == pytest.approx(0, abs=1e-10)
    assert in_plain_roadrunner(posterior.best_model(), 2) == pytest.approx(1)
    for result in (fit, posterior):
        assert any("ligand keeps its value" in text and "uses dose" in text for text in result.problems())
    for condition in ("y0(ligand)=3; dose=3", "dose=0"):
        assert not nq.likelihood(posterior_for(model, ("X", 2, 1.0, condition, "dose=0")).problem).problems()


@pytest.mark.parametrize(
    ("signal", "area"),
    [
        ("pulse(600, 600.01, 1e6)", 1e4),
        ("interpolated(50: 0, 50.01: 1, 50.02: 0)", 0.01),
        ("formula((t > 4) * (t < 5))", 1),
        ("formula(abs(t - 450) < 0.5)", 1),
        ("formula(t % 100 > 99)", 10),
        ("formula(exp(-((t - 500) / 0.1)^2))", 0.1 * math.sqrt(math.pi)),
    ],
)
def test_an_exported_signal_is_not_stepped_over(signal, area):
    model = kinetic("-> X; k * S; X = 0; S = 0; k = 1")
    best = posterior_for(model, ("X", 1000, area), signals={"S": signal}).best_model()
    assert in_plain_roadrunner(best, 1000) == pytest.approx(area, rel=1e-4)
    assert nq.simulate(best, 1000, points=2)["X"][-1] == pytest.approx(area, rel=1e-6)


def test_an_estimated_start_after_a_preequilibration_is_given_as_a_dose():
    options = {"parameters": {"A0": 3}, "priors": {"A0": "uniform(0, 5)"}}
    with pytest.raises(nq.InputError, match=r"A=0; A=bolus\(estimate\)"):
        decay_problem(measurements=rows(("A", 1, 1.0, "A=A0", "S=1")), **options)
    problem = decay_problem(measurements=rows(("A", 1, 1.0, "A=0; A=bolus(A0)", "S=1")), **options)
    assert nq.likelihood(problem).table["predicted"].tolist() == pytest.approx(decay([1], start=3))
    exported = posterior_of(problem, [3, 3]).best_model()
    assert nq.simulate(exported, 1)["A"][-1] == pytest.approx(decay(1, start=3))
