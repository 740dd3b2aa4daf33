import numpy as np
import pytest
from scipy import stats

import netuq as nq
from netuq.sampling.designs import RandomDesign
from netuq.sampling.distributions import Distribution
from netuq.uq.sensitivity.indices import Morris

ANGLES = dict.fromkeys(("x1", "x2", "x3"), f"uniform({-np.pi}, {np.pi})")
# Ishigami's function with a = 7 and b = 0.1 has these variances in closed form.
V1, V2, V13 = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * 8 / 225
FIRST, TOTAL = np.array([[V1, V2, 0], [V1 + V13, V2, V13]]) / (V1 + V2 + V13)
METHODS = ["pearson", "sobol", "morris", "chaos"]


@pytest.fixture(scope="module")
def ishigami(kinetic):
    formulas = "y := sin(x1) + 7 * sin(x2)^2 + 0.1 * x3^4 * sin(x1); line := 2 * x1 - x2; radical := sqrt(x1)"
    return kinetic(f"x1 = 1; x2 = 1; x3 = 1; -> S; 0; S = 1; {formulas}")


@pytest.fixture(scope="module")
def decay(kinetic):
    return kinetic("S -> ; k * S; S = 2; k = 1")


def indices(model, readout, **options):
    result = nq.uq.output_sensitivity(
        model, vary=ANGLES, readouts=[readout], times=[0], seed=0, workers=1, **options
    )
    return result, result.ranking.sort_index()


def test_sobol_indices_of_ishigamis_function(ishigami):
    result, table = indices(ishigami, "y", method="sobol", second_order=True)
    assert table["first"].to_numpy() == pytest.approx(FIRST, abs=0.03)
    assert table["total"].to_numpy() == pytest.approx(TOTAL, abs=0.03)
    assert result.pairs["second"].to_numpy() == pytest.approx([0, TOTAL[2], 0], abs=0.05)


def test_too_few_samples_for_a_ranking_are_reported(ishigami):
    few, enough = (indices(ishigami, "y", method="sobol", samples=count)[0] for count in (16, 512))
    assert "more samples" in few.problems()[0]
    assert not enough.problems()


def test_chaos_indices_of_ishigamis_function(ishigami):
    result, table = indices(ishigami, "y", method="chaos", order=10)
    assert pytest.approx(np.array([FIRST, TOTAL]), abs=0.002) == table[["first", "total"]].to_numpy().T
    assert result.outputs["held_out_error"].item() < 0.02
    assert "Raise the order" in indices(ishigami, "y", method="chaos", order=2)[0].problems()[0]


def test_morris_effects_of_a_line_are_its_slopes_times_the_ranges(ishigami):
    table = indices(ishigami, "line", method="morris", samples=5)[1]
    assert table["mu"].to_numpy() == pytest.approx(np.array([2, -1, 0]) * 2 * np.pi)
    assert table["sigma"].to_numpy() == pytest.approx(0, abs=1e-9)


def test_pearson_importance_is_numpys_correlation(mechano):
    options = {"vary": {"w": "uniform(0.8, 1)"}, "samples": 2500, "seed": 4}
    result, study = nq.uq.sensitivity(*mechano, by="module", **options), nq.uq.parameters(*mechano, **options)
    expected = study.draws().to_frame().apply(lambda column: np.corrcoef(column, study.accuracy)[0, 1])
    assert result.ranking["correlation"][expected.index].to_numpy() == pytest.approx(expected)
    mapk = [one.name for one in mechano[0].select("w[MAPK]")]
    assert result.by_group.loc["MAPK", "mean"] == pytest.approx(expected[mapk].abs().mean())
    posterior = nq.uq.sensitivity(*mechano, vary=study.draws())
    assert posterior.ranking["correlation"][expected.index].to_numpy() == pytest.approx(expected)


def test_sobol_indices_of_accuracy_on_any_number_of_workers(fan):
    vary = {"w(r2)": "uniform(0, 0.1)", "w(r3)": "uniform(0, 0.5)", "n": "uniform(1, 2)"}
    one, two = (nq.uq.sensitivity(*fan, vary=vary, method="sobol", seed=0, workers=n) for n in (1, 2))
    assert one.table.equals(two.table)
    assert one.ranking["total"].to_dict() == pytest.approx(
        {"w(r2)": 25 / 34, "w(r3)": 9 / 34, "n(r2)": 0, "n(r3)": 0}, abs=0.03
    )


def test_chaos_indices_are_of_the_continuous_changes(fan):
    vary = {"w(r2)": "uniform(0.5, 0.6)", "w(r3)": "uniform(0.5, 0.8)"}
    result = nq.uq.sensitivity(*fan, vary=vary, method="chaos", seed=1)
    assert result.ranking["total"].to_dict() == pytest.approx({"w(r3)": 0.9, "w(r2)": 0.1})
    assert result.table.set_index(["output", "parameter"])["first"]["e1"].to_dict() == pytest.approx(
        {"w(r2)": 1, "w(r3)": 0}
    )


@pytest.mark.parametrize("method", ["sobol", "morris", "chaos"])
@pytest.mark.parametrize("others", [{}, {"n": "uniform(1, 2)"}])
def test_a_family_counts_as_one_factor(fan, method, others):
    vary = others | {"w": "uniform(0, 1)"}
    result = nq.uq.output_sensitivity(fan[0], vary=vary, readouts=["B"], method=method, by="family", seed=1)
    assert result.headline()["ranking"] == pytest.approx({"w": 1} | dict.fromkeys(others, 0), abs=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_failed_and_constant_outputs_have_no_indices(ishigami, method):
    for readout, status in (("S", "constant"), ("radical", "failed")):
        result = indices(ishigami, readout, method=method, samples=32)[0]
        assert result.table["status"].tolist() == [status] * 3
        assert result.table[result.measure].isna().all()
        assert status in repr(result).lower()


@pytest.mark.parametrize("method", METHODS)
def test_constant_accuracy_and_the_solvers_noise_have_no_indices(fan, ring, method):
    options = {"vary": {"tau(A)": "uniform(0.5, 2)"}, "method": method, "samples": 16, "seed": 1}
    for result in (nq.uq.sensitivity(*fan, **options), nq.uq.output_sensitivity(ring[0], **options)):
        assert set(result.outputs["status"]) == {"constant"}
        assert result.ranking[result.measure].isna().all()


def test_accuracy_that_is_undetermined_throughout_has_failed(ring):
    result = nq.uq.sensitivity(*ring, vary={"n": "uniform(7, 8)"}, samples=4, seed=1)
    assert result.outputs[["status", "failed"]].to_numpy().tolist() == [["failed", 4]]


def test_influence_moves_over_a_time_course(decay):
    vary = {"k": "uniform(0.5, 1.5)", "y0(S)": "uniform(1, 3)"}
    result = nq.uq.output_sensitivity(
        decay, vary=vary, times=[0, 1], method="chaos", order=5, seed=1, workers=1
    )
    mean, square = np.exp(-0.5) - np.exp(-1.5), (np.exp(-1) - np.exp(-3)) / 2
    late = 4 * (square - mean**2) / (13 / 3 * square - 4 * mean**2)
    assert result.table.query("parameter == 'k'")["first"].tolist() == pytest.approx([0, late], abs=1e-4)


@pytest.mark.parametrize("method", ["monte-carlo", "sobol", "chaos"])
def test_the_outputs_of_a_kinetic_model_follow_the_closed_form(decay, method):
    study = nq.uq.outputs(
        decay,
        vary={"k": "uniform(0.5, 1.5) * nominal"},
        until=2,
        points=3,
        method=method,
        order=6,
        samples=200,
        seed=1,
        workers=1,
    )
    expected = 2 * np.exp(-np.outer(study.design.block(0, 200)[0], [0, 1, 2]))
    assert study["S"] == pytest.approx(expected, abs=1e-4)
    assert study.table["median"].to_numpy() == pytest.approx(np.median(expected, axis=0), abs=1e-4)
    assert study.table["nominal"].to_numpy() == pytest.approx(2 * np.exp([0, -1, -2]), abs=1e-5)
    row = study.table.iloc[1]
    assert row["mean"] == pytest.approx(2 * (np.exp(-0.5) - np.exp(-1.5)), abs=4 * row["standard_error"])
    assert pytest.approx(study["S"]) == study.arrays()["values"].sel(readout="S").to_numpy().T


def test_outputs_take_a_condition_a_signal_and_one_time(fan):
    options = {"vary": {"ymax(A)": "uniform(0.5, 1)"}, "readouts": "A", "samples": 5, "seed": 1, "workers": 1}
    ymax = nq.uq.outputs(fan[0], **options)["A"]
    assert nq.uq.outputs(fan[0], condition="w(A)=0.5", **options)["A"] == pytest.approx(ymax / 2)
    pulsed = nq.uq.outputs(fan[0], signals={"A": "pulse(0, 1)"}, until=2, **options)["A"]
    assert pulsed == pytest.approx(ymax * (1 - np.exp(-1)) * np.exp(-1), abs=1e-5)


def test_unsettled_samples_are_counted_and_left_out_of_the_statistics(ring):
    draws = nq.Draws(("n(r2)", "n(r3)", "n(r4)"), np.array([[1.2] * 3, [8.0] * 3, [1.5] * 3]))
    study = nq.uq.outputs(ring[0], vary=draws, readouts=["A"])
    assert np.isnan(study["A"]).tolist() == [False, True, False]
    assert tuple(study.table.loc[0, ["mean", "failed"]]) == pytest.approx((stats.tmean(study["A"][::2]), 1))
    assert "1 of 3 samples" in study.problems()[0]


def test_a_normal_keeps_a_rate_constant_positive(decay):
    def lowest(text, model=decay):
        study = nq.uq.outputs(model, vary={"k": text}, until=1, samples=100, seed=1, workers=1)
        return study.design.block(0, 100).min()

    for text in ("normal(1, 2)", "laplace(1, 2) * nominal"):
        with pytest.warns(nq.NetuqWarning, match="truncated at 0"):
            assert lowest(text) > 0
    assert lowest("normal(1, 0.1)") > 0
    assert lowest("normal(1, 2) in [-3, inf]") < 0
    assert lowest("normal(0, 1)") < 0
    assert lowest("normal(1, 2)", decay.set("k=-1")) < 0


@pytest.mark.parametrize("factors", [[0, 1, 2, 3], [0, 1, 0, 2]])
def test_morris_statistics_are_those_of_each_steps_effect(factors):
    names, unit = tuple("abcd"), (Distribution("uniform", 0, 1),) * 4
    made = Morris(RandomDesign(names, unit, 50, seed=1), np.array(factors))
    points = made.design.block(0, len(made.design))
    output = points[0] * points[1] - np.sin(6 * points[2])
    effects, length = {factor: [] for factor in factors}, max(factors) + 2
    for step in (at for at in range(len(output)) if at % length):
        move = points[:, step] - points[:, step - 1]
        (factor,) = {factors[at] for at in np.flatnonzero(move)}
        effects[factor].append((output[step] - output[step - 1]) / move[factors.index(factor)])
    found, expected = made.indices(output[None]), np.array(list(effects.values()))
    assert found["mu_star"][0] == pytest.approx(np.abs(expected).mean(axis=1))
    assert found["mu"][0, 1] == pytest.approx(expected[1].mean())
    assert found["sigma"][0, 1] == pytest.approx(expected[1].std(ddof=1))


def test_morris_sees_an_effect_that_repeats_itself(ishigami):
    # A step d from x changes 7 sin(x)^2 by 7 sin(d) sin(2x + d).
    step, place = np.meshgrid(np.linspace(0.25, 0.75, 501), np.linspace(0, 1, 501))
    d, x = 2 * np.pi * step, 2 * np.pi * place * (1 - step) - np.pi
    expected = np.abs(7 * np.sin(d) * np.sin(2 * x + d) / step).mean()
    row = indices(ishigami, "y", method="morris", samples=400)[1].loc["x2"]
    assert row["mu_star"] == pytest.approx(expected, abs=2 * row["mu_star_error"])
    assert indices(ishigami, "y", method="morris")[1].loc["x2", "mu_star"] > expected / 2


def test_correlations_say_when_they_miss_most_of_the_variance(ishigami):
    assert "less than half of the variance of y" in indices(ishigami, "y", samples=500)[0].problems()[0]
    assert not indices(ishigami, "line", samples=500)[0].problems()
