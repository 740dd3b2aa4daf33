"""What a name means: an ID before all else, and in a condition the value that it has there."""

import math

import libsbml
import numpy as np
import pytest
from problems import decay_problem, kinetic, petab_problem, posterior_of, rows, with_ids

import netuq as nq
from netuq.formats.sbml.core import from_text
from netuq.training.likelihood.compiled import CompiledTarget

pytestmark = pytest.mark.filterwarnings("ignore:::petab")
both_engines = pytest.mark.parametrize("engine", ["roadrunner", "compiled"])
WORDS = ["time", "Time", "pi", "Pi", "inf", "true", "avogadro"]
DECAY = "species A = 4; R: A -> ; k * A; k = 1; p = 7"
COMPUTED = "species A = 1, B = 3; A -> ; k * A; k = 1; a = 1; A0 = 2; kk = 2 * a; ruled := 3 * a; k3 = kk + 1"


def predictions(problem, engine, values=None):
    return list(nq.likelihood(problem, values, engine=engine).table["predicted"])


def naming(model, name):
    document = libsbml.readSBMLFromString(model.sbml)
    document.getModel().getSpecies("A").setName(name)
    return from_text(libsbml.writeSBMLToString(document), "named", None)


@both_engines
@pytest.mark.parametrize("word", WORDS)
def test_an_id_wins_over_the_clock_and_the_constants(word, engine):
    data = rows(("y", 1, 1.0), ("y", 1, 1.0, f"{word}=2"), (word, 1, 1.0))
    problem = nq.Problem(with_ids(kinetic(DECAY), p=word), data, observables={"y": f"{word} * A"}, noise=1)
    assert predictions(problem, engine) == pytest.approx([28 / math.e, 8 / math.e, 7])


@both_engines
@pytest.mark.parametrize("part", ["A", "k"])
@pytest.mark.parametrize("word", ["time", "Time", "Pi"])
def test_such_an_id_can_be_set_read_and_given_a_signal(word, part, engine):
    model = with_ids(kinetic(DECAY), **{part: word})
    species, rate = (word, "k") if part == "A" else ("A", word)
    options = {"signals": {rate: "2 * t"}, "readouts": [species, rate], "engine": engine}
    found = nq.simulate(model.set({species: 5}), times=[0, 2], **options)
    assert found.values[-1] == pytest.approx([5 * math.exp(-4), 4], rel=1e-6)


@both_engines
@pytest.mark.parametrize("word", ["time", "Time"])
def test_an_id_wins_in_petab(word, engine, tmp_path):
    problem = petab_problem(tmp_path, with_ids(kinetic(DECAY), p=word), observables=f"y {word}*A 1")
    assert predictions(problem, engine) == pytest.approx([28 / math.e])


def test_a_parameter_of_the_problem_wins_over_a_constant(tmp_path):
    problems = [
        petab_problem(tmp_path, observables="y A pi", parameters="pi lin 0.01 5 0.1 1"),
        petab_problem(tmp_path, observables="y A pi", conditions="conditionId pi\nc 0.1"),
        decay_problem(noise="pi", priors={"pi": "uniform(0.05, 0.15)"}),
        decay_problem(noise="pi / 2", parameters={"pi": 0.2}),
    ]
    assert [nq.likelihood(problem).table["noise"][0] for problem in problems] == pytest.approx([0.1] * 4)
    assert nq.likelihood(decay_problem(noise="pi")).table["noise"][0] == math.pi


@both_engines
def test_a_column_of_petab_wins_over_the_name_of_a_species(engine, tmp_path):
    tables = {"observables": "y scale*A 1", "conditions": "conditionId scale\nc 2", "measurements": "y c 0 1"}
    problem = petab_problem(tmp_path, naming(kinetic(DECAY), "scale"), **tables)
    assert predictions(problem, engine) == pytest.approx([8])


def test_a_column_that_a_condition_leaves_empty_is_named(tmp_path):
    with pytest.raises(nq.InputError, match="gives no value for scale"):
        petab_problem(tmp_path, observables="y scale*A 1", conditions="conditionId scale\nc nan\nd 2")


def test_an_id_wins_over_the_name_of_a_species():
    assert naming(kinetic(DECAY), "k").set("k=3").initial_values["A"] == 4
    with pytest.raises(nq.InputError, match="Unknown parameter or species 'R'"):
        naming(kinetic(DECAY), "R").set("R=3")
    with pytest.raises(nq.InputError, match="k belongs to the model"):
        decay_problem(model=naming(kinetic(), "k"), parameters={"k": 1})


def computed_problem(condition, prior="a", **options):
    data = rows(("y", 1, 1.0, "c"), ("y", 1, 1.0))
    options = {"observables": {"y": "gain * A"}, "parameters": {"gain": 1, "g": 9}, "noise": 0.1} | options
    return nq.Problem(
        kinetic(COMPUTED), data, conditions={"c": condition}, priors={prior: "uniform(0, 5)"}, **options
    )


@both_engines
@pytest.mark.parametrize(
    ("condition", "wanted"),
    [
        ({"k": "kk"}, math.exp(-1)),
        ({"k": "ruled"}, math.exp(-1.5)),
        ({"k": "k3"}, math.exp(-2)),
        ({"k": "k3", "kk": 2}, math.exp(-3)),
        ({"k": "kk", "a": 2}, math.exp(-4)),
        ({"k": "k3", "kk": "a"}, math.exp(-1.5)),
        ({"A": "A0", "A0": 5}, 5 / math.e),
        ({"A0": "a", "A": "A0"}, 0.5 / math.e),
        ({"A": "B", "y0(B)": "6"}, 6 / math.e),
        ({"gain": "k3"}, 2 / math.e),
        ({"gain": "g", "g": 3}, 3 / math.e),
        ({"k": "k"}, 1 / math.e),
    ],
    ids=str,
)
def test_a_name_in_a_condition_has_the_value_that_it_has_there(condition, wanted, engine):
    found = predictions(computed_problem(condition), engine, "a=0.5")
    assert found == pytest.approx([wanted, 1 / math.e], rel=1e-6)


def test_a_name_may_be_an_estimated_initial_value():
    problem = computed_problem({"k": "B"}, "y0(B)")
    target = CompiledTarget(problem.plan, problem.prior, 1e-9)
    wanted = [-50 * (1 - math.exp(-b)) ** 2 for b in (1, 2)]
    assert np.diff(target(np.array([[1.0], [2.0]])).log_likelihood) == pytest.approx(np.diff(wanted))


def test_a_computed_value_reaches_the_fitted_model_and_the_saved_posterior(tmp_path):
    posterior_of(computed_problem({"k": "k3"}), [0.5] * 8).save(tmp_path / "p.nc")
    posterior = nq.load_posterior(tmp_path / "p.nc")
    assert posterior.best_model(condition="c").initial_values["k"] == pytest.approx(2)
    assert predictions(posterior.problem, "auto", "a=2")[0] == pytest.approx(math.exp(-5), rel=1e-6)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({"k": "A0", "A0": "k"}, "in a circle"),
        ({"k": "A0", "A0": "pulse(1, 2)"}, "A0 follows a signal"),
        ({"gain": "ruled"}, "ruled changes with time"),
    ],
)
def test_a_name_without_one_value_is_refused(condition, message):
    with pytest.raises(nq.InputError, match=message):
        computed_problem(condition)


@both_engines
@pytest.mark.parametrize("transformation", ["log", "log10"])
def test_each_log_density_is_that_of_the_measured_value(transformation, engine):
    from scipy.stats import lognorm

    reading = nq.Observable("A", 0.3, transformation)
    problem = nq.Problem(kinetic(DECAY), rows(("y", 0, 2.0), ("y", 0, 9.0)), observables={"y": reading})
    fit = nq.likelihood(problem, engine=engine)
    wanted = lognorm.logpdf([2, 9], 0.3 * (math.log(10) if transformation == "log10" else 1), scale=4)
    assert list(fit.table["log_density"]) == pytest.approx(wanted)
    assert fit.log_likelihood == pytest.approx(wanted.sum())


@both_engines
def test_a_clamp_holds_in_a_model_whose_conditions_have_estimates_of_their_own(engine):
    problem = decay_problem(
        model=kinetic().set("clamp(B)=0.4"),
        measurements=rows(("B", 0, 1.0, "c"), ("B", 0, 1.0, "", "clamp(B)=0.9")),
        conditions={"c": {"k": "kc", "y0(B)": 0.2}},
        priors={"kc": "uniform(1, 2)"},
    )
    assert predictions(problem, engine) == pytest.approx([0.4, 0.4])
