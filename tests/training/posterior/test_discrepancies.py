import numpy as np
import pytest
from scipy import stats

from netuq.training.posterior import discrepancies
from netuq.training.posterior.discrepancies import largest_p_value, neighbours_p_value, squares_p_value


def p_values(points, generator, misfit=0.0):
    """Of a polynomial with 5 coefficients and flat priors, whose posterior is known."""
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, points), 5))[0]
    data = generator.normal(size=points) + misfit
    residuals = data[:, None] - basis @ (basis.T @ data[:, None] + generator.normal(size=(5, 100)))
    pairs = np.arange(points - 1)
    return squares_p_value(residuals), neighbours_p_value(residuals, pairs), largest_p_value(residuals)


@pytest.mark.parametrize(("points", "trials", "exact_up_to"), [(24, 600, 24), (60, 300, 0)])
def test_the_p_values_of_a_trained_right_model_are_uniform(points, trials, exact_up_to, monkeypatch):
    monkeypatch.setattr(discrepancies, "_MOST_POINTS", exact_up_to)
    generator = np.random.default_rng(1)
    squares, neighbours, largest = np.transpose([p_values(points, generator) for _ in range(trials)])
    for found in (squares, neighbours):
        assert stats.kstest(found, "uniform").statistic < 0.03 + 1.4 / trials**0.5
    for found in (squares, neighbours, largest):
        assert (found < 0.05).mean() == pytest.approx(0.05, abs=0.01 + 0.5 / trials**0.5)


def test_a_model_with_as_many_parameters_as_points_is_never_flagged():
    generator = np.random.default_rng(2)
    assert np.min([p_values(5, generator) for _ in range(100)]) > 0.05


def test_one_point_that_the_model_misses_shows_among_many():
    squares, _, largest = p_values(300, np.random.default_rng(3), 6.0 * (np.arange(300) == 150))
    assert largest < 0.001 < squares


@pytest.mark.parametrize(("count", "total"), [(1, 0), (1, 1), (1, 10), (8, 25), (1000, 1150), (3, 1e12)])
def test_without_training_the_squares_are_chi_squared(count, total):
    found = squares_p_value(np.full((count, 2), (total / count) ** 0.5))
    assert found == pytest.approx(stats.chi2.sf(total, count), rel=0.07)
