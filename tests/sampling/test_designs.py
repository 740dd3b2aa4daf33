from itertools import pairwise

import numpy as np
import pytest
from SALib.sample import sobol
from scipy import stats

from netuq.sampling.designs import SAMPLINGS, GivenDesign, RandomDesign
from netuq.sampling.distributions import Distribution
from netuq.sampling.draws import Draws
from netuq.uq.layouts import FactorialDesign, SaltelliDesign

UNIT = Distribution("uniform", 0, 1)


def design(method, samples, seed=0, distributions=(UNIT,) * 3, **more):
    return RandomDesign(tuple("abcd"[: len(distributions)]), distributions, samples, seed, method, **more)


@pytest.mark.parametrize("method", SAMPLINGS)
def test_a_sample_does_not_depend_on_how_blocks_are_cut(method):
    made = design(method, 2500, distributions=(Distribution("uniform", 2, 3),) * 2)
    whole, cuts = made.block(0, 2500), [0, 1, 130, 1024, 2047, 2499, 2500]
    for _ in range(2):
        pieces = [made.block(start, stop) for start, stop in pairwise(cuts)]
        assert np.array_equal(np.hstack(pieces), whole)


@pytest.mark.parametrize("method", SAMPLINGS)
def test_each_method_samples_independent_marginals(method):
    laws = Distribution.parse("normal(1, 2)"), Distribution.parse("loguniform(1, 9)")
    first, second = design(method, 20_000, distributions=laws).block(0, 20_000)
    assert stats.kstest(first, stats.norm(1, 2).cdf).statistic < 0.03
    assert stats.kstest(second, stats.loguniform(1, 9).cdf).statistic < 0.03
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.04


@pytest.mark.parametrize(
    ("method", "against_independent"),
    [("monte-carlo", (0.8, 1.25)), ("sobol", (0, 0.3)), ("latin-hypercube", (0, 0.5)), ("mcmc", (1.4, 3))],
)
def test_the_monte_carlo_error_is_the_spread_of_means_over_seeds(method, against_independent):
    means, errors = [], []
    for seed in range(80):
        made = design(method, 300, seed)
        values = np.exp(made.block(0, 300).sum(axis=0) / 2)
        means.append(values.mean())
        errors.append(made.standard_error(values))
    spread = np.std(means, ddof=1)
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(spread, rel=0.25)
    assert abs(np.mean(means) - (2 * np.expm1(0.5)) ** 3) < 4 * spread / np.sqrt(80)
    assert against_independent[0] < spread / (values.std() / np.sqrt(300)) < against_independent[1]


def test_a_posterior_has_the_error_of_its_autocorrelation_and_a_table_has_none():
    values = np.random.default_rng(0).normal(size=400).repeat(25)
    draws = Draws(("a",), values[:, None])
    assert GivenDesign(("a",), draws, random=True).standard_error(values) == pytest.approx(1 / 20, rel=0.35)
    assert np.isnan(GivenDesign(("a",), draws).standard_error(values))


def test_each_latin_hypercube_is_stratified_to_the_last():
    samples = design("latin-hypercube", 1000).block(0, 1000)
    for cube in (samples[:, :32], samples[:, 992:]):
        assert (np.sort((cube * cube.shape[1]).astype(int)) == np.arange(cube.shape[1])).all()


@pytest.mark.parametrize("second_order", [False, True])
def test_saltellis_layout_is_salibs(second_order):
    made = SaltelliDesign(tuple("abc"), design("sobol", 8, replicates=1), np.array([0, 1, 0]), second_order)
    problem = {"num_vars": 3, "names": list("abc"), "bounds": [[0, 1]] * 3, "groups": list("xyx")}
    theirs = sobol.sample(problem, 8, calc_second_order=second_order, seed=1)
    ours = np.hstack([made.block(0, 5), made.block(5, len(made))]).T

    def sources(samples):
        pairs = samples.reshape(8, -1, 3)
        return np.select([pairs == pairs[:, :1], pairs == pairs[:, -1:]], [1, 2])

    assert np.array_equal(sources(ours), sources(theirs))


def test_a_factorial_design_holds_each_combination_once():
    assert len({tuple(column) for column in FactorialDesign(tuple("abcde")).block(0, 32).T}) == 32
