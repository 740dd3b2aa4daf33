"""The objective's values and derivatives, against closed forms and plain differences."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from problems import decay, decay_problem, kinetic, rows
from scipy import optimize, stats
from support import CORPUS

import netuq as nq
from netuq.engines.kinetic.graph import Graph, Level, gradients, replaced

pytestmark = pytest.mark.filterwarnings("ignore:::petab")
TIMES = np.array([0.5, 1.0, 2.0, 3.0, 5.0])
DATA = np.array([1.7, 1.1, 0.9, 0.4, 0.3])
PRIORS = {"k": "lognormal(0, 1)", "S": "uniform(0, 2)", "gain": "normal(1, 0.5)", "sd": "loguniform(0.01, 9)"}
POINT = np.array([np.log(0.6), 0.1, 1.2, np.log(0.2)])


def measured(name="A"):
    return rows(*((name, t, y) for t, y in zip(TIMES, DATA, strict=True)))


def scaled_decay(distribution="normal", priors=PRIORS):
    observable = nq.Observable("gain * A", "sd", distribution=distribution)
    return nq.Problem(kinetic(), measured("y"), priors=priors, observables={"y": observable})


def slopes_of(function, point, nudge=1e-6):
    return np.array([function(point + d) - function(point - d) for d in nudge * np.eye(len(point))]) / (
        2 * nudge
    )


def assert_matches(problem, closed_form, values):
    """The value and the gradient are those of normal noise of 0.1 around `closed_form(*values)`."""

    def exact(point):
        return stats.norm.logpdf(DATA, closed_form(*point), 0.1).sum()

    found = problem.objective().derivatives(values, prior=False)
    wanted = slopes_of(exact, np.array(values, dtype=float))
    assert found.value == pytest.approx(exact(values), rel=1e-5)
    assert found.gradient == pytest.approx(wanted, rel=1e-4, abs=1e-5 * np.abs(wanted).max())


def problem_of(text, *names):
    return nq.Problem(kinetic(text), measured(), priors=dict.fromkeys(names, "uniform(0, 9)"), noise=0.1)


@pytest.mark.parametrize("engine", ["compiled", "roadrunner"])
@pytest.mark.parametrize(("distribution", "family"), [("normal", stats.norm), ("laplace", stats.laplace)])
def test_the_value_and_gradient_with_estimated_noise_and_priors(engine, distribution, family):
    problem = scaled_decay(distribution)

    def pointwise(x):
        return family.logpdf(DATA, x[2] * decay(TIMES, np.exp(x[0]), inflow=x[1]), np.exp(x[3]))

    def exact(x):
        return pointwise(x).sum() + problem.prior.log_density(x)

    objective = problem.objective(engine=engine)
    assert objective.engine == engine
    assert objective(POINT) == pytest.approx(exact(POINT), abs=1e-4)
    assert objective.pointwise(POINT) == pytest.approx(pointwise(POINT), abs=1e-4)
    assert objective.log_likelihood(POINT) + objective.log_prior(POINT) == pytest.approx(objective(POINT))
    assert objective.gradient(POINT) == pytest.approx(slopes_of(exact, POINT), rel=1e-3)
    for bound in objective.bounds[1]:
        edge = np.array([POINT[0], bound, *POINT[2:]])
        wanted = slopes_of(lambda x: pointwise(x).sum(), edge)
        assert objective.derivatives(edge, prior=False).gradient == pytest.approx(wanted, rel=2e-3)


@pytest.mark.parametrize("log_scale", [[], ["k"]])
@pytest.mark.parametrize(
    "prior", ["lognormal(0, 1)", "normal(1, 2) in [0, 9]", "loglaplace(0, 1)", "uniform(0.1, 3)"]
)
def test_the_gradient_of_each_prior_on_each_scale(prior, log_scale):
    objective = scaled_decay(priors=PRIORS | {"k": prior}).replace(log_scale=log_scale).objective()
    point = np.array([0.4, 0.1, 1.2, 0.2])
    found = objective.gradient(point) - objective.derivatives(point, prior=False).gradient
    assert found == pytest.approx(slopes_of(objective.log_prior, point), abs=1e-6)


def test_the_gauss_newton_matrix_is_the_hessian_at_a_perfect_fit():
    objective = decay_problem(priors={"k": "lognormal(0, 1)", "y0(A)": "normal(2, 0.3)"}).objective()
    hessian = slopes_of(objective.cost_gradient, objective.nominal, 1e-3)
    assert objective.cost_hessian(objective.nominal) == pytest.approx(hessian, rel=1e-3)


def test_the_jacobian_is_that_of_the_residuals():
    objective = scaled_decay().objective()
    found = objective.derivatives(POINT, prior=False, jacobian=True)
    wanted = slopes_of(lambda x: objective.evaluate(x).residuals, POINT, 1e-4).T
    assert found.jacobian == pytest.approx(wanted, abs=1e-3)
    of_noise = np.diag([0, 0, 0, len(DATA)])
    assert found.gauss_newton == pytest.approx(wanted.T @ wanted + of_noise, rel=1e-3)


def test_through_an_event_at_an_estimated_time():
    text = "species A = 2; A -> ; k * A; k = 1; when = 1; dose = 1; at time >= when: A = A + dose"

    def closed_form(k, when, dose):
        return 2 * np.exp(-k * TIMES) + np.where(when <= TIMES, dose * np.exp(-k * (TIMES - when)), 0)

    assert_matches(problem_of(text, "k", "when", "dose"), closed_form, [0.7, 1.4, 0.8])


@pytest.mark.parametrize("values", [[0.7, 0.9], [2.9, 1.3], [40.0, 0.5]])
def test_through_events_that_a_state_triggers_again_and_again(values):
    text = "species A = 2; A -> ; k * A; k = 1; low = 1; at A < low: A = 2"

    def closed_form(k, low):
        return 2 * np.exp(-k * (TIMES % (np.log(2 / low) / k)))

    problem = problem_of(text, "k", "low").replace(priors={"k": "uniform(0, 99)", "low": "uniform(0, 2)"})
    found = problem.objective(tolerance=1e-8).derivatives(values, jacobian=True).jacobian
    wanted = -10 * slopes_of(lambda x: closed_form(*x), np.array(values), 1e-8).T
    assert found == pytest.approx(wanted, rel=3e-4, abs=1e-6)


def test_through_a_rate_that_jumps_at_a_threshold():
    text = "species A = 2; A -> ; piecewise(k, A > level, k / 4) * A; k = 1; level = 1"

    def closed_form(k, level):
        when = np.log(2 / level) / k
        return np.where(when > TIMES, 2 * np.exp(-k * TIMES), level * np.exp(-k / 4 * (TIMES - when)))

    assert_matches(problem_of(text, "k", "level"), closed_form, [0.7, 0.8])


@pytest.mark.parametrize("k", [0.5, 8.0])
def test_where_the_model_is_at_rest_but_a_nudged_copy_is_not(k):
    problem = decay_problem(measurements=measured(), priors={"k": "uniform(0, 9)", "S": "uniform(0, 99)"})
    assert_matches(problem, lambda k, inflow: decay(TIMES, k, inflow=inflow), [k, 2 * k])


@pytest.mark.parametrize("values", [[0.7, 0.3], [0.5, 1.0]])
def test_through_a_preequilibration(values):
    data = rows(
        *(("A", t, y) for t, y in zip(TIMES, DATA, strict=True)), condition="off", preequilibration="on"
    )
    priors = {"k": "uniform(0, 9)", "supply": "uniform(0, 9)"}
    problem = decay_problem(
        measurements=data, priors=priors, conditions={"on": {"S": "supply"}, "off": "S=0"}
    )
    assert_matches(problem, lambda k, supply: decay(TIMES, k, start=supply / k), values)


def test_a_parameter_costs_only_the_runs_that_depend_on_it():
    def runs(problem):
        objective = problem.objective()
        return objective.derivatives(objective.nominal).work / objective.evaluate(objective.nominal).work

    assert runs(scaled_decay()) == pytest.approx(3, abs=0.1)
    data = rows(("A", 1, 1.0), condition="first") + rows(("A", 1, 1.0), condition="second")
    conditions = {"first": {"k": "k1"}, "second": {"k": "k2"}}
    priors = dict.fromkeys(["k1", "k2"], "lognormal(0, 1)")
    assert runs(decay_problem(measurements=data, conditions=conditions, priors=priors)) == pytest.approx(
        2, abs=0.1
    )


def test_a_result_depends_on_neither_the_batch_nor_the_thread():
    objective = scaled_decay().objective()
    points = POINT + np.random.default_rng(0).uniform(0, 0.5, (300, 4))
    together = objective.derivatives(points)
    assert together.value == pytest.approx(objective(points), rel=1e-12)
    with ThreadPoolExecutor(2) as pool:
        alone = list(pool.map(pickle.loads(pickle.dumps(objective)).gradient, points))
    assert np.array(alone) == pytest.approx(together.gradient, rel=1e-7)
    assert objective(points[:0]).shape == (0,)
    assert objective.derivatives(points[:0]).gauss_newton.shape == (0, 4, 4)


@pytest.mark.parametrize("engine", ["compiled", "roadrunner"])
def test_a_point_that_fails_or_lies_outside_spoils_no_other(engine):
    # A blows up at the time 1 / k.
    objective = problem_of("species A = 1; -> A; k * A^2; k = 0.1", "k").objective(engine=engine)
    points = [[0.1], [2.0], [-0.1], [np.nan]]
    found = objective.derivatives(points)
    assert list(np.isneginf(objective(points))) == list(np.isneginf(found.value)) == [False, True, True, True]
    assert list(np.isfinite(objective.log_likelihood(points))) == [True, False, True, False]
    assert list(found.gradient[:, 0] != 0) == [True, False, False, False]


def test_there_is_a_gradient_right_beside_values_that_fail():
    objective = problem_of("species A = 1; -> A; sqrt(1 - k); k = 0.1", "k").objective()
    k = 1 - 1e-7
    wanted = ((DATA - 1 - np.sqrt(1 - k) * TIMES) / 0.01 * TIMES).sum() * -0.5 / np.sqrt(1 - k)
    assert objective.gradient([k]) == pytest.approx([wanted], rel=0.02)


def test_a_logic_network():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "B => C"]).set("w(r1)=0.5")
    data = rows(*(("C", t, y / 5) for t, y in zip(TIMES, DATA[::-1], strict=True)))
    priors = {"w(r2)": "uniform(0, 1)", "tau(B)": "lognormal(0, 1)", "EC50(r3)": "uniform(0.3, 0.55)"}
    problem = nq.Problem(network, data, priors=priors | {"sd": "lognormal(-2, 1)"}, noise="sd")
    point = [0.8, 0.3, 0.45, -2.0]
    objective = problem.objective()
    values = dict(zip(problem.names, problem.prior.natural(point), strict=True))
    assert objective.log_likelihood(point) == pytest.approx(
        nq.likelihood(problem, values).log_likelihood, abs=1e-3
    )
    reference = problem.objective(engine="roadrunner").check_gradient(point)["differences"].to_numpy()
    assert objective.derivatives(point, prior=False).gradient == pytest.approx(reference, rel=2e-3)


@pytest.mark.parametrize("with_measurements", [False, True])
def test_qualitative_outcomes(with_measurements):
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "B => C"]).set("w(r1)=0.5")
    outcomes = nq.Experiments([nq.Experiment("e1", "all", "", "ymax(A)=0.97", "C", "decrease")])
    data = {"measurements": rows(("C", 2, 0.1)), "noise": 0.1} if with_measurements else {}
    problem = nq.Problem(
        network, outcomes=nq.Outcomes(outcomes, beta=0.4), priors={"w(r2)": "uniform(0, 1)"}, **data
    )
    objective = problem.objective()

    def exact(point):
        return nq.likelihood(problem, {"w(r2)": point[0]}, engine="compiled").log_likelihood

    point = np.array([0.6])
    assert objective(point) == pytest.approx(exact(point))
    assert objective.pointwise(point).shape == (1 + with_measurements,)
    assert abs(objective.gradient(point)[0]) > 1e-4
    assert objective.gradient(point) == pytest.approx(slopes_of(exact, point, 1e-4), rel=1e-3)


def test_the_check_finds_the_error_of_a_loose_gradient():
    objective = scaled_decay().objective()
    tight, loose = (objective.with_tolerance(t).check_gradient(POINT, ["S", "k"]) for t in (1e-10, 1e-2))
    assert list(tight.index) == ["S", "k"]
    assert tight["error"].max() < 1e-8 < loose["error"].max()
    with pytest.raises(nq.InputError, match="gain"):
        objective.check_gradient(POINT, "gian")


def test_scipy_finds_the_optimum():
    objective = decay_problem(priors={"k": "loguniform(0.01, 10)"}).objective()
    found = optimize.minimize(objective.cost, [2.0], jac=objective.cost_gradient, bounds=objective.bounds)
    assert np.exp(found.x) == pytest.approx([0.5], rel=1e-4)


@pytest.mark.parametrize("points", [[1.0, 2.0], np.zeros((2, 2, 4)), "k=1", {"k": 1}])
def test_a_point_of_another_shape_is_refused(points):
    with pytest.raises(nq.InputError, match="with 4 numbers"):
        scaled_decay().objective()(points)


def test_a_derivative_passes_through_a_node_that_holds_only_parameters():
    graph = Graph()
    k, x = graph.leaf(Level.RUN), graph.leaf(Level.STAGE)
    slope = gradients([graph("exp", 2.0 * k) * x], [k])[0][0]
    assert replaced([slope], {k: graph.node(0.5), x: graph.node(3.0)})[0].number == pytest.approx(6 * np.e)


@pytest.mark.corpus
@pytest.mark.parametrize(
    "path",
    [*sorted(CORPUS.glob("petab/benchmarks/*/*.yaml")), *sorted(CORPUS.glob("petab/*/v1.0.0/*/_????.yaml"))],
    ids=lambda path: path.parent.name,
)
def test_the_gradients_of_public_problems(path):
    objective = nq.load_problem(path).objective(tolerance=1e-10)
    assert (objective.check_gradient()["error"] < 1e-4).all()


def test_the_check_of_a_gradient_keeps_its_digits_beside_a_huge_misfit():
    problem = nq.Problem(
        kinetic("species A; A' = 0; A = 1; a = 1; b = 1"),
        rows(("far", 1, 1e9), ("near", 1, 2.0)),
        observables={"far": "a * A", "near": "b * A"},
        priors=dict.fromkeys("ab", "uniform(0, 3)"),
        noise=1,
    )
    assert problem.objective().check_gradient().at["b", "differences"] == pytest.approx(1)


@pytest.mark.parametrize("engine", ["compiled", "roadrunner"])
@pytest.mark.parametrize("unit", [1e-15, 1e12])
def test_the_gradient_does_not_depend_on_the_unit_of_a_parameter_with_an_unbounded_prior(engine, unit):
    problem = nq.Problem(
        kinetic(f"species A = {2 * unit}; A -> ; k / {unit} * A; k = {unit}"),
        rows(*(("y", t, y * unit) for t, y in zip(TIMES, DATA, strict=True))),
        observables={"y": "A + offset"},
        priors={"k": f"normal({unit}, {unit / 2}) in [0, inf]", "offset": f"normal(0, {unit})"},
        noise=0.1 * unit,
    )
    found = problem.objective(engine=engine).derivatives([0.6 * unit, 0], prior=False).gradient
    wanted = slopes_of(
        lambda x: stats.norm.logpdf(DATA, 2 * np.exp(-x[0] * TIMES) + x[1], 0.1).sum(), np.array([0.6, 0])
    )
    assert found * unit == pytest.approx(wanted, rel=1e-3)
