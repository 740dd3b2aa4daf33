"""Predictions under several conditions, bands with noise, and the figures of both."""

import json

import numpy as np
import pytest
from problems import decay, decay_problem, posterior_of, rows
from scipy import stats

import netuq as nq


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.parametrize(
    ("observable", "ends"),
    [
        (nq.Observable("A", 0.2), lambda level: stats.norm.interval(0.8, level, 0.2)),
        (nq.Observable("A", "0.1 * A"), lambda level: stats.norm.interval(0.8, level, 0.1 * level)),
        (nq.Observable("A", 0.2, "lin", "laplace"), lambda level: stats.laplace.interval(0.8, level, 0.2)),
        (nq.Observable("A", 0.2, "log"), lambda level: stats.lognorm.interval(0.8, 0.2, scale=level)),
        (nq.Observable("A", 0.2, "log10"), lambda level: stats.lognorm.interval(0.8, 0.4605, scale=level)),
    ],
)
def test_with_known_parameters_the_band_is_that_of_the_noise(observable, ends):
    found = posterior_of(decay_problem(observables={"A": observable}), [0.5, 0.5]).predict([1, 2], noise=True)
    assert pytest.approx(np.array(ends(decay([1, 2]))), rel=2e-3) == found["A"][["low", "high"]].to_numpy().T
    assert found["A"]["median"].tolist() == pytest.approx(decay([1, 2]), rel=1e-5)


def test_bands_with_noise_cover_their_share_of_new_data_and_those_without_do_not():
    rng, times = np.random.default_rng(1), np.array([0.5, 2, 6])
    problem = decay_problem(measurements=rows(("A", 1, 1.2), ("A", 2, 0.7), sd=0.1), noise=None)
    posterior = posterior_of(problem, rng.normal(0.5, 0.05, 1000))
    new = decay(times, rng.normal(0.5, 0.05, (20_000, 1))) + rng.normal(0, 0.1, (20_000, 3))

    def covered(noise):
        band = posterior.predict(times, observables=True, noise=noise, workers=1)["A"]
        return ((band["low"].to_numpy() < new) & (new < band["high"].to_numpy())).mean(axis=0)

    assert covered(True) == pytest.approx([0.8] * 3, abs=0.02)
    assert covered(False).max() < 0.7
    with pytest.raises(nq.InputError, match="noise of B is not known"):
        posterior.predict(times, readouts="B", noise=True)


@pytest.fixture(scope="module")
def blots():
    """y has its own scale under each of two conditions, and B was measured under a third too."""
    data = [
        nq.Measurement("y", t, 1.0, condition, overrides=(("scale", scale),))
        for condition, scale in (("S=1", 2.0), ("S=2", 10.0))
        for t in (1, 2)
    ]
    data += [nq.Measurement("B", t, 0.5, "S=3") for t in (1, 2)]
    observables = {"y": nq.Observable("scale * A", 0.1, "log")}
    return posterior_of(
        decay_problem(measurements=nq.Measurements(data), observables=observables), [0.5, 0.5]
    )


def test_each_condition_takes_its_own_scale_however_it_is_spelled(blots):
    found = blots.predict([1, 2], condition=["S=1", {"S": 2.0}], observables="y")
    expected = [*2 * decay([1, 2], inflow=1), *10 * decay([1, 2], inflow=2)]
    assert found.table["median"].tolist() == pytest.approx(expected, rel=1e-5)
    assert found.table["condition"].tolist() == ["S=1", "S=1", "S=2", "S=2"]


def test_a_scale_is_not_borrowed_from_another_condition(blots):
    for options in ({"condition": "S=3"}, {"signals": {"S": 1.5}}):
        with pytest.raises(nq.InputError, match=r"y is not predicted under.*scale = 2"):
            blots.predict([1], observables="y", **options)
    found = blots.predict([1, 2], all_conditions=True, observables=True)
    assert found.widths.loc["S=3"].index.tolist() == ["B"]
    assert (len(found.table), found.failed) == (10, 0)
    assert "y is not predicted under 'S=3'" in found.problems()[-1]
    assert "y (scale = 2.0)" in repr(nq.suggest(blots, readouts="y", conditions="S=3", seed=1))


def test_figures_overlay_conditions_on_the_scale_of_the_noise_and_name_their_bands(blots):
    fit = blots.plot_fit()
    assert [(axes.get_title("left"), axes.get_yscale()) for axes in fit.axes] == [
        ("y", "log"),
        ("B", "linear"),
    ]
    assert legend(fit) == ["S=1", "S=2", "S=3", "80% band without measurement noise", "measured"]
    assert fit.axes[0].lines[0].get_ydata()[[0, -1]] == pytest.approx(2 * decay([0, 2], inflow=1), rel=1e-5)
    assert "80% band with measurement noise" in legend(blots.plot_fit(noise=True))
    figure = blots.predict(condition=["S=1", "S=2"], noise=True, level=0.9).plot()
    assert legend(figure) == ["S=1", "S=2", "90% band with measurement noise", "measured"]
    assert [axes.get_yscale() for axes in figure.axes] == ["log", "linear"]


def test_the_command_takes_several_conditions(blots, cli, tmp_path):
    blots.save(tmp_path / "blots.nc")
    asked = ("--condition", "S=1", "--condition", "S=4", "--until", 2, "--points", 3, "--json")
    found = json.loads(cli("predict", tmp_path / "blots.nc", *asked).out)["conditions"]
    assert found["S=4"]["A"]["median"] == pytest.approx(decay([0, 1, 2], inflow=4), rel=1e-5)


def test_figures_show_units_and_detection_limits(tmp_path):
    (tmp_path / "data.csv").write_text("time (h),A (uM)\n1,1.2\n2,0.7\n6,<0.2\n")
    posterior = posterior_of(decay_problem(measurements=tmp_path / "data.csv"), [0.5, 0.6])
    for figure in (posterior.plot_fit(), posterior.predict(observables=True).plot()):
        assert (figure.axes[0].get_title("left"), figure.axes[0].get_xlabel()) == ("A (uM)", "time (h)")
        assert legend(figure)[-2:] == ["measured", "below this limit"]


def test_a_single_set_of_values_claims_no_band():
    found = posterior_of(decay_problem(), [0.5, 0.6]).predict([0, 1], samples=1)
    assert "no band" in found.finding()
    assert legend(found.plot()) == ["model"]


def test_each_gel_is_predicted_on_its_own_scale_at_a_new_dose(tmp_path):
    (tmp_path / "gels.csv").write_text(
        "time,S,A gel1,A gel2\n1,1,20,200\n2,1,20,200\n1,2,28,280\n2,2,33,330\n"
    )
    problem = decay_problem(measurements=tmp_path / "gels.csv", batches={"A": "scale"})
    values = {"k": 0.5, "scale_A_gel1": 10, "scale_A_gel2": 100}
    posterior = posterior_of(problem, [[values[name] for name in problem.names]] * 2)
    found = posterior.predict([1, 2], condition="S=5", observables="A")
    assert found["A gel2"]["median"].tolist() == pytest.approx(100 * decay([1, 2], inflow=5), rel=1e-5)
    assert [axes.get_title("left") for axes in posterior.plot_fit().axes] == list(found.readouts)


@pytest.mark.parametrize(
    ("condition", "start", "inflow"), [("fed; S=3", 2, 3), ("starved;S=1.0", 0, 1), ({"B": 2, "S": 1}, 2, 1)]
)
def test_a_new_dose_of_a_named_condition_follows_its_preequilibration(condition, start, inflow):
    data = rows(("A", 1, 1.0, "fed; S=1", "S=1"), ("A", 1, 1.0, "starved; S=1", "S=0"))
    problem = decay_problem(measurements=data, conditions={"fed": "B=2", "starved": "B=3"})
    found = posterior_of(problem, [0.5, 0.5]).predict([0, 2], condition=condition)["A"]["median"]
    assert found.tolist() == pytest.approx(decay([0, 2], start=start, inflow=inflow), abs=1e-5)


@pytest.mark.parametrize(
    ("options", "condition"),
    [
        ({"parameters": {"dose": 4}}, ""),
        ({"parameters": {"dose": 1}}, "dose=4"),
        ({"priors": {"dose": "uniform(0, 1)"}}, "dose=4"),
    ],
)
def test_a_dose_is_scaled_wherever_it_gets_its_value(options, condition):
    posterior = posterior_of(decay_problem(signals={"A": "bolus(dose)"}, **options), [0.5, 0.5])
    found = posterior.predict([1], condition=condition, scale={"dose": 3})["A"]["median"]
    assert found.tolist() == pytest.approx(decay([1], start=14), rel=1e-5)


@pytest.mark.parametrize(("times", "last"), [((1, 4, np.inf), 4), ((0, np.inf), np.inf)])
def test_by_default_a_prediction_runs_as_long_as_the_time_courses(times, last):
    problem = decay_problem(measurements=rows(*(("A", time, 1.0) for time in times)))
    assert posterior_of(problem, [0.5, 0.5]).predict().times[-1] == last


def test_a_fitted_curve_passes_through_early_measurements_of_a_long_series():
    times = [0.5, 1, 2, 4, 1000]
    figure = nq.likelihood(decay_problem(measurements=rows(*(("A", t, 1.0) for t in times)))).plot()
    drawn = figure.axes[0].lines[0].get_data()
    assert np.interp(times, *drawn) == pytest.approx(decay(times), abs=1e-4)


def test_a_long_legend_leaves_the_panel_its_height():
    def panel_height(conditions):
        data = rows(*(("A", time, 1.0, f"S={level}") for level in range(conditions) for time in (1, 2)))
        figure = nq.likelihood(decay_problem(measurements=data)).plot()
        figure.draw_without_rendering()
        return figure.axes[0].bbox.height

    assert panel_height(12) == pytest.approx(panel_height(1), rel=0.1)


@pytest.mark.parametrize("times", [[0, 1, 2], [2]])
def test_a_feature_is_drawn_as_a_point_for_each_condition(times):
    posterior = posterior_of(decay_problem(), [0.5, 0.5])
    figure = posterior.predict(times, condition=["A=1", "A=3"], readouts=["A", "peak(A)"]).plot()
    panel = figure.axes[1]
    assert [label.get_text() for label in panel.get_yticklabels()] == ["A=1", "A=3"]
    assert panel.collections[1].get_offsets()[:, 0].tolist() == pytest.approx([1, 3])
