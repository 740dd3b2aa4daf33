"""Profile likelihoods against closed forms."""

import numpy as np
import pytest
from problems import decay, decay_problem, kinetic, rows
from regression import DESIGN, LOGS, regression
from scipy.optimize import brentq
from scipy.stats import chi2

import netuq as nq

BEST, (SQUARES,) = np.linalg.lstsq(DESIGN, LOGS)[:2]
UNSCALED = np.diag(np.linalg.inv(DESIGN.T @ DESIGN))
REACH = 1.959964 * 0.2 * np.sqrt(UNSCALED)


def profile(problem, **options):
    return nq.profile(problem, seed=1, workers=1, **options)


@pytest.mark.parametrize("level", [0.95, 0.5])
def test_a_regression_with_unknown_noise_has_its_closed_form(level):
    quantile = chi2.ppf(level, 1)
    reach = np.sqrt(SQUARES * np.expm1(quantile / 8) * UNSCALED)
    ratios = [
        brentq(lambda r: 8 * (np.log(r) + 1 / r - 1) - quantile, *ends) for ends in ((0.01, 1), (1, 100))
    ]
    found = profile(regression(), level=level)
    limits = found.table[["low", "high"]]
    assert list(np.log(limits.loc["gain"])) == pytest.approx(BEST[0] + [-1, 1] * reach[:1], abs=1e-4)
    assert list(limits.loc["k"]) == pytest.approx(BEST[1] + [-1, 1] * reach[1:], abs=1e-4)
    assert list(limits.loc["sigma"]) == pytest.approx(np.sqrt(np.array(ratios) * SQUARES / 8), rel=1e-3)
    assert set(found.table["verdict"]) == {"determined"} and not found.problems()
    curve = found.curves.query("parameter == 'k'")
    fall = 4 * np.log1p((curve["value"] - BEST[1]) ** 2 / (SQUARES * UNSCALED[1]))
    assert list(found.fit.log_likelihood - curve["log_likelihood"]) == pytest.approx(list(fall), abs=1e-3)


def test_factors_of_a_product_are_flat_and_terms_of_a_sum_are_open():
    product = profile(
        regression("gain * more * A / 2", 0.2, gain="loguniform(0.1, 10)", more="loguniform(0.01, 100)")
    )
    assert product.table["verdict"].to_dict() == {"gain": "flat", "k": "determined", "more": "determined"}
    assert product.intervals["gain"] == {"low": None, "high": None}
    assert product.intervals["more"]["high"] == pytest.approx(10 * np.exp(BEST[0] + REACH[0]), rel=2e-3)
    assert "the lower of more (by gain), the upper of more (by gain)." in product.problems()[0]
    assert len(product.plot().axes) == 3
    for formula, verdict, sign in (
        ("(gain + more)", "open below", 1),
        ("(gain + 1 / more)", "open above", -1),
    ):
        found = profile(
            regression(f"{formula} * A / 2", 0.2, more="loguniform(0.001, 1000)"), parameters="more"
        )
        assert list(found.table["verdict"]) == [verdict]
        (limit,) = filter(None, found.intervals["more"].values())
        assert limit**sign == pytest.approx(np.exp(BEST[0] + REACH[0]) - 0.001, rel=1e-3)


def test_an_interval_spans_mirrored_optima_and_says_so():
    found = profile(regression("gain * gain * A / 2", 0.2, gain="uniform(-5, 5)"))
    outermost = np.exp((BEST[0] + REACH[0]) / 2)
    assert found.intervals["gain"] == pytest.approx({"low": -outermost, "high": outermost}, rel=1e-3)
    assert found.problems() == [
        "The intervals of gain span separate optima, and some values between fit worse."
    ]


def test_a_profile_that_finds_a_better_fit_starts_again_from_it():
    # A single start stays in the dip at 0, and past a low ridge the data are met exactly.
    problem = regression(
        "(2 + 0.1 * gain^2 * (gain - 1)) * A / 2", 1.0, gain="uniform(-1, 4)", k="uniform(0.29, 0.3)"
    )
    poor = nq.fit(problem.set("gain=0"), starts=1, seed=1, workers=1)
    found = profile(poor)
    assert found.fit.log_likelihood > poor.log_likelihood + 0.1
    assert found.fit.log_likelihood == pytest.approx(
        nq.fit(problem, seed=1, workers=1).log_likelihood, abs=1e-3
    )


def test_no_limit_is_claimed_where_the_likelihood_is_undefined():
    found = profile(
        regression("(gain + 0.01 * sqrt(more)) * A / 2", 0.2, more="uniform(-1, 1)"), parameters="more"
    )
    assert list(found.table["verdict"]) == ["undecided"]
    assert found.intervals == {"more": {"low": None, "high": None}}
    assert "more below" in found.problems()[0]


def test_workers_change_no_number():
    assert nq.profile(regression(), seed=1, workers=3).curves.equals(profile(regression()).curves)


@pytest.mark.parametrize(("options", "message"), [({"parameters": "gian"}, "gain"), ({"level": 95}, "level")])
def test_bad_input_is_refused(options, message):
    with pytest.raises(nq.InputError, match=message):
        profile(regression(), **options)


@pytest.mark.parametrize("prior", ["uniform(0, 1e5)", "uniform(0, 1e9)", "cauchy(0.5, 1) in [0, inf]"])
def test_a_wide_linear_prior_hides_neither_the_best_fit_nor_its_limits(prior):
    found = profile(decay_problem(priors={"k": prior}).set("k=300"))

    def excess(k):
        return (((decay([1, 2, 3], k) - decay([1, 2, 3])) / 0.1) ** 2).sum() - chi2.ppf(0.95, 1)

    wanted = [0.5, brentq(excess, 0.01, 0.5), brentq(excess, 0.5, 9)]
    assert list(found.table.loc["k", ["best", "low", "high"]]) == pytest.approx(wanted, rel=1e-3)
    assert not found.problems()


def test_a_limit_far_below_a_plateau_is_exact():
    found = profile(
        decay_problem(measurements=rows(("A", 1, 0.0)), priors={"k": "uniform(0, 1e6)"}).set("k=5e5")
    )
    assert found.intervals["k"] == {"low": pytest.approx(np.log(2 / 0.1959964), rel=2e-3), "high": None}


def test_a_profile_is_open_up_to_a_bound_on_which_a_rate_is_undefined():
    model = kinetic("A -> ; 0.1 * A / (K + A); B -> ; B / (K + B); A = 2; B = 0; K = 1")
    problem = decay_problem(model=model, measurements=rows(("A", 5, 1.52)), priors={"K": "uniform(0, 9)"})
    assert profile(problem).table["verdict"].to_dict() == {"K": "open below"}


def test_a_narrow_interval_is_printed_with_enough_digits():
    problem = decay_problem(measurements=rows(("A", 0, 310.2)), priors={"y0(A)": "uniform(0, 1000)"})
    assert profile(problem).summary().split()[-4:] == ["310.2", "310", "310.4", "determined"]
