"""What may, and what may not, keep a problem from having a likelihood."""

import math

import numpy as np
import pytest
from problems import kinetic, petab_problem, rows

import netuq as nq
from netuq.training.likelihood.batched import Likelihood

pytestmark = pytest.mark.filterwarnings("ignore:::petab")
both_engines = pytest.mark.parametrize("engine", ["roadrunner", "compiled"])
# F is 0/0 at the start, and exp(-1) at time 1.
FRACTION = "species A = 0, B = 0; -> A; k; A -> B; A; k = 1; F := B / (A + B)"


def fraction_problem(*data):
    return nq.Problem(kinetic(FRACTION), rows(*data), priors={"k": "uniform(0.1, 5)"}, noise=0.1)


@both_engines
def test_a_readout_may_be_undefined_where_it_is_not_measured(engine):
    problem = fraction_problem(("A", 0, 0.0), ("F", 1, 0.37))
    fit = nq.likelihood(problem, engine=engine)
    assert list(fit.table["predicted"]) == pytest.approx([0, math.exp(-1)])
    batch = Likelihood(problem, engine)(np.array([[1.0], [2.0]]))
    assert batch.log_likelihood == pytest.approx([fit.log_likelihood] * 2)


@both_engines
def test_a_measured_point_that_is_undefined_fails(engine):
    batch = Likelihood(fraction_problem(("F", 0, 0.0), ("F", 1, 0.37)), engine)([[1.0]])
    assert (batch.log_likelihood[0], batch.failed[0]) == (-math.inf, True)


def test_the_curve_of_a_fit_has_a_gap_where_it_is_undefined():
    figure = nq.likelihood(fraction_problem(("F", 0.5, 0.2), ("F", 1, 0.37))).plot()
    curve = max((line.get_ydata() for line in figure.axes[0].lines), key=len)
    assert np.asarray(curve)[-1] == pytest.approx(math.exp(-1))


@both_engines
@pytest.mark.parametrize(
    ("tables", "rate"),
    [
        ({"parameters": "k lin 0 5 nan 1"}, 2.5),
        ({"parameters": "a lin 0 5 2 1", "conditions": "conditionId k\nc a"}, 2),
    ],
)
def test_a_parameter_needs_no_value_in_the_model(tables, rate, engine, tmp_path):
    problem = petab_problem(tmp_path, "species A = 1; A -> ; k * A", **tables)
    assert nq.likelihood(problem, engine=engine).table["predicted"][0] == pytest.approx(math.exp(-rate))


def test_a_parameter_may_look_like_another_observables_placeholder(tmp_path):
    problem = petab_problem(
        tmp_path, observables="y A noiseParameter2_z", parameters="noiseParameter2_z lin 0.1 5 0.3 1"
    )
    assert nq.likelihood(problem).table["noise"][0] == 0.3
