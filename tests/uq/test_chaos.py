import sys

import numpy as np
import pytest
from scipy.special import roots_legendre

import netuq as nq
from netuq.errors import MissingExtraError
from netuq.sampling.distributions import Distribution
from netuq.uq.chaos import Basis

STRETCH = {"w(Stretch)": "uniform(0.4, 1)"}


@pytest.mark.parametrize(
    "text",
    [
        "loguniform(1, 9)",
        "normal(3, 2)",
        "normal(0.9, 0.2) in [0, 1]",
        "lognormal(1, 0.5)",
        "laplace(1, 2) in [0, 9]",
    ],
)
def test_the_basis_is_orthonormal(text):
    laws = Distribution.parse(text), Distribution.parse("uniform(2, 5)")
    nodes, weights = roots_legendre(300)
    first, second = np.meshgrid(*(law.quantile((nodes + 1) / 2) for law in laws))
    values = Basis(laws, 2)(np.array([first.ravel(), second.ravel()]))
    assert (values * np.outer(weights, weights).ravel() / 4) @ values.T == pytest.approx(np.eye(6), abs=5e-3)


def test_an_expansion_classifies_nearly_as_the_simulator_does(mechano):
    options = {"vary": {"w[MAPK]": "uniform(0.8, 1)"}, "samples": 3000, "seed": 1}
    direct, expanded = (nq.uq.parameters(*mechano, method=name, order=2, **options) for name in ("mc", "pce"))
    assert expanded.expansion["terms"] == 190
    assert expanded.mean == pytest.approx(direct.mean, abs=0.001)
    assert (
        0 < np.abs(direct.correct - expanded.correct).mean() / 172 < 2 * expanded.expansion["calls_changed"]
    )
    assert not expanded.problems()


def test_a_poor_fit_is_reported(mechano):
    vary = {"w(Stretch)": "uniform(0, 1)"}
    low, high = (
        nq.uq.parameters(*mechano, vary=vary, method="chaos", order=n, samples=10, seed=1) for n in (1, 8)
    )
    assert high.expansion["relative_error"] < low.expansion["relative_error"] / 5
    assert "fits poorly" in low.problems()[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"w": "uniform(0.8, 1)"}}, "333,375.*Lower the order"),
        ({"vary": STRETCH, "order": 0}, "order must be"),
        ({"vary": STRETCH, "training_samples": 3}, "For 4 terms"),
        ({"vary": {"switch(Ca)": "bernoulli(0.5)"}}, "continuous"),
        ({"vary": {"threshold": "uniform(0.01, 0.1)"}}, "model parameters"),
        ({"vary": nq.Draws(("w(r1)",), np.ones((3, 1)))}, "needs distributions"),
    ],
)
def test_an_expansion_that_cannot_be_fitted_is_refused(mechano, options, message):
    with pytest.raises(nq.InputError, match=message):
        nq.uq.parameters(*mechano, method="chaos", **options)


def test_an_expansion_never_fills_in_unsettled_runs(ring):
    with pytest.raises(nq.SimulationError, match=r"did not settle .* No polynomial"):
        nq.uq.parameters(*ring, vary={"n": "uniform(7, 8)"}, method="chaos", order=1, seed=1)


def test_without_chaospy_only_chaos_is_left_out(fan, monkeypatch):
    monkeypatch.setitem(sys.modules, "chaospy", None)
    vary = {"w": "uniform(0, 0.2)"}
    for analysis in (nq.uq.parameters, nq.uq.sensitivity):
        with pytest.raises(MissingExtraError, match=r"netuq\[pce\]"):
            analysis(*fan, vary=vary, method="chaos")
    result = nq.uq.compare(*fan, cases={"MC": {}, "PCE": {"method": "chaos"}}, vary=vary, samples=50)
    assert list(result.studies) == ["MC"]
    assert "'PCE' was left out" in repr(result)
