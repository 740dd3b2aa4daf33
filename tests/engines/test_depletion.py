"""A saturated reaction stops when its substrate runs out, however small its Michaelis constant."""

import numpy as np
import pytest
from problems import kinetic, rows
from scipy.special import wrightomega

import netuq as nq

VALUES = "; S = 10; V = 1; K = 1; n = 4"
TIMES = np.array([1.0, 4.0, 12.0, 20.0])


def michaelis_menten(times, speed, constant):
    return constant * wrightomega(np.log(10 / constant) + (10 - speed * times) / constant)


@pytest.mark.parametrize("engine", ["compiled", "roadrunner"])
@pytest.mark.parametrize(
    ("text", "constant"),
    [
        ("S -> ; V * S / (K + S)", 1e-12),
        ("S -> ; V * S^2 / (K^2 + S^2)", 1e-6),
        ("S -> ; V * S^n / (K^n + S^n)", 1e-3),
        ("S -> ; V * S^n / bound; bound := K^n + S^n", 1e-5),
        ("S' = -V * S^n / (K^n + S^n)", 1e-5),
    ],
)
def test_a_substrate_ends_at_zero(engine, text, constant):
    course = nq.simulate(kinetic(text + VALUES).set({"K": constant}), 30, points=6, engine=engine)
    assert course["S"] == pytest.approx([10, 4, 0, 0, 0, 0], abs=constant + 1e-8)


@pytest.mark.parametrize("engine", ["compiled", "roadrunner"])
def test_a_later_dose_starts_from_zero(engine):
    model = kinetic("S -> ; V * S^n / (K^n + S^n)" + VALUES).set("K=1e-4")
    course = nq.simulate(model, 24, points=5, condition="S=bolus(30, at=20)", engine=engine)
    assert course["S"] == pytest.approx([10, 4, 0, 0, 26], abs=1e-4)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-8])
@pytest.mark.parametrize(
    "text",
    ["S -> ; V * S / (K + S)" + VALUES, "-> X; V * S / (K + 10 - X); S := 10 - X; X = 0; V = 1; K = 1"],
)
def test_every_draw_of_a_wide_prior_has_the_right_likelihood(text, tolerance):
    priors = {"V": "loguniform(0.1, 100)", "K": "loguniform(1e-9, 1)"}
    problem = nq.Problem(kinetic(text), rows(*(("S", t, 0.0) for t in TIMES)), noise=1, priors=priors)
    points = problem.prior.quantile(np.random.default_rng(1).uniform(size=(300, 2)))
    found = -problem.objective(tolerance=tolerance).evaluate(points).residuals
    assert found == pytest.approx(michaelis_menten(TIMES, *np.exp(points).T[:, :, None]), abs=100 * tolerance)


@pytest.mark.parametrize("constant", [1e-2, 1e-5, 1e-9])
def test_the_gradient_passes_the_end_of_the_substrate(constant):
    data = rows(*(("S", t, 0.0) for t in TIMES))
    model = kinetic("S -> ; V * S / (K + S)" + VALUES).set({"K": constant})
    objective = nq.Problem(model, data, noise=1, priors={"V": "uniform(0.1, 9)"}).objective()
    wanted = (michaelis_menten(TIMES, 1 + 1e-6, constant) - michaelis_menten(TIMES, 1, constant)) / 1e-6
    assert -objective.derivatives([1.0], jacobian=True).jacobian[:, 0] == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("engine", ["compiled", "roadrunner"])
def test_a_divisor_passes_zero_where_its_quotient_is_finite_or_unused(engine):
    model = kinetic(
        "x' = -1; y' = (x^2 - 1) / (x - 1); z' = piecewise(1 / (x + 1), x > 0, 0); x = 3; y = 0; z = 0"
    )
    course = nq.simulate(model, 7, points=2, engine=engine)
    assert [course[name][-1] for name in "xyz"] == pytest.approx([-4, 3.5, np.log(4)], rel=1e-6)
