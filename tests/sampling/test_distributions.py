import numpy as np
import pytest
from scipy import stats

import netuq as nq
from netuq.model.variation import distributions_of
from netuq.sampling.distributions import Distribution

SHARES = np.linspace(0.01, 0.99, 21)


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("Uniform( .8, 1 )", stats.uniform(0.8, 0.2)),
        ("log-uniform(0.1, 10)", stats.loguniform(0.1, 10)),
        ("normal(0.5, 0.05)", stats.norm(0.5, 0.05)),
        ("normal2sd(1, 3)", stats.norm(2, 0.5)),
        ("normal(0, 1) in [-1, 2]", stats.truncnorm(-1, 2)),
        ("normal(0, 1) in [9, 10]", stats.truncnorm(9, 10)),
        ("lognormal(1, 3)", stats.lognorm(3, scale=np.e)),
        ("laplace(1, 2)", stats.laplace(1, 2)),
        ("loglaplace(0, 0.5)", stats.loglaplace(2)),
    ],
)
def test_quantiles_and_densities_are_scipys(text, reference):
    distribution, values = Distribution.parse(text), reference.ppf(SHARES)
    assert distribution.quantile(SHARES) == pytest.approx(values)
    assert distribution.log_density(values) == pytest.approx(reference.logpdf(values))
    assert Distribution.parse(str(distribution)) == distribution


@pytest.mark.parametrize(
    "text", ["uniform(0.5, 2)", "loguniform(0.5, 2)", "normal(1, 0.2) in [0.9, 2]", "lognormal(0, 1)"]
)
def test_a_relative_distribution_is_a_factor_on_the_nominal_value(text):
    scaled = Distribution.parse(f"{text} * nominal").around(3.0)
    assert scaled.quantile(SHARES) == pytest.approx(3 * Distribution.parse(text).quantile(SHARES))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("unifrom(0, 1)", "Did you mean uniform"),
        ("uniform(1, 0)", "low end"),
        ("uniform(0)", "low, high"),
        ("normal(0, 0)", "above 0"),
        ("normal(nan, 1)", "finite"),
        ("loguniform(0, 1)", "above 0"),
        ("bernoulli(2)", "probability"),
        ("normal(0, 1) in [100, 101]", "practically none"),
        ("0.5", "Cannot read"),
    ],
)
def test_a_bad_distribution_is_refused(text, message):
    with pytest.raises(nq.InputError, match=message):
        Distribution.parse(text)


def test_the_narrower_selection_wins_in_either_order():
    vary = {"w(r53)": "uniform(0.1, 0.2)", "w": "uniform(0.8, 1)", "w[MAPK]": "uniform(0.5, 0.6)"}
    for ordered in (vary, dict(reversed(vary.items()))):
        lows = [one.a for one in distributions_of(nq.load("mechano"), ordered).values()]
        assert [lows.count(low) for low in (0.1, 0.5, 0.8)] == [1, 17, 106]


def test_a_normal_is_truncated_to_the_valid_range_but_a_uniform_must_lie_in_it():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"])
    (weight,) = distributions_of(network, {"w": "normal(0.9, 0.2)"}).values()
    assert weight.quantile(SHARES) == pytest.approx(stats.truncnorm(-4.5, 0.5, 0.9, 0.2).ppf(SHARES))
    with pytest.raises(nq.InputError, match="outside the range of w"):
        distributions_of(network, {"w": "uniform(0.5, 1.5)"})


@pytest.mark.parametrize(
    "text", ["lognormal(1000, 100)", "uniform(-1e308, 1e308)", "bernoulli(0.5) in [2, 3]"]
)
def test_text_that_would_give_other_numbers_than_it_says_is_refused(text):
    with pytest.raises(nq.InputError, match=r"too large|no range"):
        Distribution.parse(text)
