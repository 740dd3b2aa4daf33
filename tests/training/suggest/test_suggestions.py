import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from problems import decay_problem, kinetic, posterior_of, rows
from scipy import integrate, stats

import netuq as nq
from netuq.training.suggest.information import outcome_gain, reading_gain

GENERATOR = np.random.default_rng
# A = a + b t. Nothing moves B, and C is infinite from t = 1 / c on.
LINE = "species A, B = 1, C = 1; A = a; a = 0; b = 0; c = 0; S = 1; -> A; b * S; -> C; c * C^2"


def linear_gain(design, noise):
    """In bits, for standard normal parameters."""
    design = np.atleast_2d(design)
    return np.linalg.slogdet(np.eye(len(design)) + design @ design.T / noise**2)[1] / math.log(4)


def entropy(*chances):
    return stats.entropy(chances, base=2)


def close(row, name, exact):
    assert abs(row[name] - exact) < 4 * row[f"{name}_error"] + 0.01, (row, exact)


@cache
def line(data=(("A", 1, 0), ("A", 2, 0))):
    priors = {"a": "normal(0, 1)", "b": "normal(0, 1)"}
    problem = nq.Problem(kinetic(LINE), rows(*data), priors=priors, noise=0.5)
    return posterior_of(problem, GENERATOR(1).normal(size=(2000, 2)))


def test_readings_match_the_linear_gaussian_closed_form():
    found = nq.suggest(line(), times=[0, 1, 3], seed=1)
    table = found.candidates.query("readout == 'A'")
    designs = [[1, 0], [1, 1], [1, 3], [[1, 0], [1, 1], [1, 3]]]
    for (_, row), design in zip(table.iterrows(), designs, strict=True):
        close(row, "gain", linear_gain(design, 0.5))
        assert row["gain"] <= row["at_most"] < row["gain"] + 0.15
    assert table["measured"].tolist() == [False, True, False, False]
    assert (found.best["readout"], found.best["points"]) == ("A", 3)
    assert (found.table.query("readout != 'A'")["gain"] == 0).all()


def test_signals_conditions_replicates_and_noise_enter_the_gain():
    asked = {"times": 3, "readouts": "A", "replicates": 4, "noise": 2, "seed": 1}
    table = nq.suggest(line(), signals={"S": ["pulse(0, 1)", nq.Pulse(0, 2)]}, **asked).table
    assert table["signal"].tolist() == ["S=pulse(0, 2)", "S=pulse(0, 1)"]
    close(table.loc[1], "gain", linear_gain([1, 2], 1))
    close(table.loc[2], "gain", linear_gain([1, 1], 1))
    close(nq.suggest(line(), conditions="S=0", **asked).best, "gain", linear_gain([1, 0], 1))


def test_narrowing_matches_the_closed_form_and_changes_the_order():
    asked = {"times": [0, 3], "readouts": "A", "narrow": "A", "narrow_at": 5, "seed": 1}
    table = nq.suggest(line(), narrow_under="S=0", **asked).table.query("points == 1")
    assert table["time"].tolist() == [0, 3]
    assert table["gain"].is_monotonic_increasing
    close(table.iloc[0], "narrowing", 1 / 1.25)
    close(table.iloc[1], "narrowing", 1 / 10.25)


def test_a_gain_beyond_the_draws_is_flagged_and_bracketed():
    found = nq.suggest(line(), times=[0, 1], readouts="A", noise=1e-4, seed=1)
    assert found.best["saturated"]
    assert found.best["gain"] < math.log2(2000)
    assert found.best["at_most"] == pytest.approx(linear_gain([[1, 0], [1, 1]], 1e-4), abs=0.1)
    assert any("more than these draws can resolve" in one for one in found.problems())


def test_repeats_in_a_chain_do_not_hide_saturation():
    centres = np.repeat(GENERATOR(1).normal(size=(2, 20)), 50, axis=1)
    noise = GENERATOR(2).normal(size=centres.shape)
    assert reading_gain(centres, np.full_like(centres, 1e-3), noise, "normal")["saturated"]


@pytest.mark.parametrize(("name", "law"), [("normal", stats.norm), ("laplace", stats.laplace)])
def test_two_hypotheses_with_unequal_noise_match_quadrature(name, law):
    one, other = law(0, 1), law(1, 3)
    mixed = integrate.quad(lambda y: entropy_density((one.pdf(y) + other.pdf(y)) / 2), -60, 60, points=[0, 1])
    exact = (mixed[0] - (one.entropy() + other.entropy()) / 2) / math.log(2)
    which = GENERATOR(1).integers(2, size=(1, 4000)).astype(float)
    found = reading_gain(which, 1 + 2 * which, law.rvs(size=which.shape, random_state=2), name)
    close(found, "gain", exact)


def entropy_density(density):
    return -density * math.log(density)


def test_errors_match_the_spread_of_repeats():
    def trial(seed):
        a, b, noise = GENERATOR(seed).normal(size=(3, 1, 1000))
        reading = reading_gain(a, np.ones_like(a), noise, "normal", a + b)
        up = stats.norm.cdf(a)
        outcome = outcome_gain(np.stack([up, 1 - up]), (a + b)[0])
        names = ("gain", "gain_error", "narrowing", "narrowing_error")
        return [[reading[name] for name in names], [outcome[name][0] for name in names]]

    trials = np.array([trial(seed) for seed in range(100)])
    assert trials[..., ::2].std(axis=0) / trials[..., 1::2].mean(axis=0) == pytest.approx(
        np.ones((2, 2)), 0.25
    )
    assert trials[:, 0, ::2].mean(axis=0) == pytest.approx([0.5, 0.25], abs=0.015)


def test_failed_runs_are_counted_for_their_own_candidates():
    problem = nq.Problem(kinetic(LINE), rows(("C", 0.1, 1)), priors={"c": "uniform(0, 2)"}, noise=0.1)
    posterior = posterior_of(problem, np.tile([0.1, 0.2, 0.3, 1.5], 30))
    found = nq.suggest(posterior, times=1, readouts="C", conditions=["S=1", "y0(C)=0.1", "y0(C)=20"], seed=1)
    assert found.candidates["failed"].tolist() == [30, 0, 120]
    assert np.isnan(found.table.loc[3, "gain"])
    assert any("up to 120 of 120 draws" in one for one in found.problems())
    with pytest.raises(nq.SimulationError, match="No candidate can be ranked"):
        nq.suggest(posterior, times=20, readouts="C", samples=4)


def test_a_row_lends_its_own_noise():
    problem = decay_problem(measurements=rows(("A", 1, 1.0), sd=0.1), noise=None)
    posterior = posterior_of(problem, GENERATOR(1).lognormal(size=400))
    lent, given = (nq.suggest(posterior, readouts="A", noise=one, seed=1).best for one in (None, 0.1))
    assert lent["gain"] == given["gain"] > 1
    with pytest.raises(nq.InputError, match="noise of B is not known"):
        nq.suggest(posterior, readouts="B")


@pytest.fixture
def fork(tmp_path):
    """A drives B in a quarter of the draws, and always drives C."""
    path = tmp_path / "fork.bnet"
    path.write_text("A, 1\nB, A\nC, A\n")
    network = nq.load(path)
    weight = next(f"w({at})" for at, one in enumerate(network.reactions, 1) if one.product == "B")
    return network, nq.Draws((weight,), np.tile([1.0, 0, 0, 0], 50)[:, None])


def test_two_networks_match_the_closed_form(fork):
    network, draws = fork
    done = nq.Experiments([nq.Experiment("1", "g", "ymax(B)=1", "ymax(A)=0", "C", "decrease")])
    found = nq.suggest(network, vary=draws, experiments=done, alpha=0.1, beta=0.2, width=0.05, narrow="B")
    linked, apart = np.array([0.75, 0.2, 0.05]), np.array([0.05, 0.9, 0.05])
    overall = (linked + 3 * apart) / 4
    table = found.table.set_index(["target", "readout"])
    row = table.loc["A", "B"]
    assert row["gain"] == pytest.approx(entropy(*overall) - (entropy(*linked) + 3 * entropy(*apart)) / 4)
    assert row["narrowing"] == pytest.approx((overall * (linked / 4 / overall - 1 / 4) ** 2).sum() * 16 / 3)
    assert row[["p_decrease", "p_no_change", "p_increase"]].tolist() == pytest.approx(overall)
    assert set(table.index[table["gain"] > 1e-9]) == {("A", "B"), ("B", "B")}
    assert table.index[table["measured"]].tolist() == [("A", "C")]


def test_outcomes_leave_out_and_count_undetermined_draws():
    chances = np.array([[[0.9, 0.1, np.nan], [np.nan] * 3], [[0.1, 0.9, np.nan], [np.nan] * 3]])
    found = outcome_gain(chances)
    assert found["gain"] == pytest.approx([1 - entropy(0.9, 0.1), np.nan], nan_ok=True)
    assert found["failed"].tolist() == [1, 3]


def test_a_trained_network_lends_its_likelihood_background_and_data(fork):
    network, draws = fork
    done = nq.Experiments([nq.Experiment("1", "g", "ymax(C)=0.5", "ymax(C)=0.5; ymax(A)=0", "B", "decrease")])
    outcomes = nq.Outcomes(done, rule="fold", threshold=3, beta=0.1)
    problem = nq.Problem(network, rows(), outcomes=outcomes, priors={draws.names[0]: "uniform(0, 1)"})
    posterior = posterior_of(problem, np.linspace(0.01, 0.99, 100))
    found = nq.suggest(posterior)
    made = found.provenance.conventions
    assert [made[key] for key in ("threshold", "beta", "background")] == [3, 0.1, "ymax(C)=0.5"]
    assert found.table["measured"].sum() == 1
    assert nq.suggest(posterior, rule="absolute").provenance.conventions["threshold"] == 0.05


def test_mechano_has_every_pair_and_does_not_depend_on_workers():
    asked = {"vary": {"w": "uniform(0.8, 1)"}, "experiments": nq.load_experiments("mechano"), "seed": 1}
    one, two = (nq.suggest(nq.load("mechano"), samples=100, workers=n, **asked).table for n in (1, 2))
    assert (len(one), one["measured"].sum()) == (94 * 94, 120)
    assert one.equals(two)


def test_the_cascade_gains_most_from_an_unmeasured_variable():
    problem = nq.load_problem("cascade-k4")
    posterior = nq.train(problem, seed=1, ess=400)
    series = nq.suggest(posterior, replicates=3, samples=1000, seed=1).table.query("points > 1")
    best, worst = series["readout"].iloc[[0, -1]]
    assert (worst, series["measured"].tolist()) == ("K4", [False, False, False, True])

    def spread(trained):
        return np.log(trained.stiff_directions().deviations).prod()

    def after(readout):
        planned = nq.Measurements([replace(row, observable=readout) for row in problem.data])
        new = nq.simulate_measurements(problem.replace(measurements=planned), seed=2)
        return spread(posterior.train_again(new, seed=1, ess=400))

    assert 2 * after(best) < min(after(worst), spread(posterior))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": [-1]}, "numbers from 0 on"),
        ({"times": "soon"}, "numbers from 0 on"),
        ({"readouts": "AA"}, "readout 'AA'"),
        ({"replicates": 0}, "replicates"),
        ({"noise": 0}, "above 0"),
        ({"signals": {"S": []}}, "is empty"),
        ({"conditions": "starved"}, "condition 'starved'"),
        ({"narrow_at": 1}, "Name its readout"),
        ({"narrow": "B"}, "nothing to narrow"),
        ({"times": 1, "targets": "A"}, "not both"),
        ({"vary": {"a": "uniform(0, 1)"}}, "Leave out vary"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(nq.InputError, match=message):
        nq.suggest(line(), samples=20, **options)


def test_a_source_without_uncertainty_is_refused():
    for source, message in ((kinetic(), "Say what is uncertain"), (decay_problem(), "netuq.train")):
        with pytest.raises(nq.InputError, match=message):
            nq.suggest(source)


def test_the_command(cli, tmp_path):
    line().save(tmp_path / "line.nc")
    signals = ("--signal", "S=pulse(0, 1)", "--signal", "S=pulse(0, 2)")
    saved = ("-o", tmp_path / "next.png", "-o", tmp_path / "next.csv")
    found = cli("suggest", tmp_path / "line.nc", "--time", 3, "--noise", 1, *signals, *saved, "--json").json
    assert (found["candidates"], found["best"][0]["signal"]) == (6, "S=pulse(0, 2)")
    assert (tmp_path / "next.csv").read_text().startswith("rank,readout,time,points,signal,gain,gain_error")
    asked = ("--target", "Akt", "--readout", "NFAT", "--experiments", "mechano", "--samples", 100)
    printed = cli("suggest", "mechano", "--vary", "w=uniform(0.8,1)", *asked).out
    assert "perturb Akt, read NFAT" in printed
    assert "netuq train" in cli("suggest", "cascade-k4").err
    assert cli("suggest", tmp_path / "line.nc", "--samples", 1).code == 2


def test_the_words_of_a_ranking_of_knockdowns_let_a_reader_redo_it():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "B => C"])
    ranked = nq.suggest(network, vary={"w": "uniform(0, 0.2)"}, background="w(A)=0.9", beta=0.2, seed=1)
    assert "w ~ uniform(0, 0.2)" in ranked.methods() and "alpha 0.05 and beta 0.2" in ranked.methods()
    assert all(words in ranked.finding() for words in ("perturb A, read B", "control of each is w(A)=0.9"))
    assert "perturb A, read B" in ranked.summary() and "perturb B, read B" not in ranked.summary()
