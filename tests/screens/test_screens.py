import json
import re
import tracemalloc

import numpy as np
import pytest
from support import CORPUS, hill, random_network

import netuq as nq
from netuq.screens import runs as screen_runs
from netuq.screens.estimates import Estimate

CHAIN = nq.LogicNetwork.from_rules(["=> A", "A => B", "!B => C", "=> D"]).set("w(A)=0.6; w(D)=0.3")
RING = nq.LogicNetwork.from_rules(["=> A", "A & !Z => X", "!X => Y", "!Y => Z"]).set("n=8; y0(X)=0.3")
SWITCH = nq.LogicNetwork.from_rules(["=> A", "A => B", "B => B"]).set("n=4; w(A)=0")
B = hill(0.6)
WEIGHTS = np.linspace(0.2, 1, 1500)
DRAWS = nq.Draws(("w(r2)",), WEIGHTS[:, None])


def test_the_matrix_and_rankings_follow_the_closed_form():
    result = nq.knockdowns(CHAIN)
    expected = [[-0.6, 0, 0, 0], [-B, -B, 0, 0], [hill(B), hill(B), hill(B) - 1, 0], [0, 0, 0, -0.3]]
    np.testing.assert_allclose(result.table, expected, atol=1e-12)
    assert result.influence["influence"].to_dict() == pytest.approx(
        {"A": B + hill(B), "B": hill(B), "C": 0, "D": 0}
    )
    assert result.sensitivity.index.tolist()[:2] == ["C", "B"]
    assert result.sensitivity.loc["C"].tolist() == pytest.approx([2 * hill(B), 1 - hill(B)])
    assert result.problems() == []


@pytest.mark.parametrize(
    ("options", "level"),
    [
        ({"scale": 0.5}, hill(0.3) - B),
        ({"scale": 1.5}, hill(0.9) - B),
        ({"clamp": 1, "background": "w(A)=0"}, 1),
        ({"scale": 0.5, "background": "ymax(A)=0.5"}, hill(0.15) - hill(0.3)),
        ({"scale": 0.5, "background": {"clamp(A)": 0.8}}, hill(0.4) - hill(0.8)),
        ({"targets": "w(r2)", "scale": 0.25}, -0.75 * B),
    ],
)
def test_kinds_of_perturbation(options, level):
    assert nq.knockdowns(CHAIN, **{"targets": "A"} | options, readouts="B").table.iat[0, 0] == pytest.approx(
        level
    )


@pytest.mark.parametrize("engine", ["compiled", "roadrunner"])
def test_a_clamped_species_is_knocked_down_too(engine):
    result = nq.knockdowns(CHAIN.set("clamp(A)=0.8"), targets="A", engine=engine)
    assert result.table["A"].tolist()[:2] == pytest.approx([-0.8, -hill(0.8)], abs=1e-6)


def test_a_knockdown_scales_ymax_and_a_clamp_removes_the_species_from_the_start():
    primed = CHAIN.set("y0(A)=1; tau(A)=10")
    early = nq.knockdowns(primed, targets="A", until=1)
    assert early.table.at["A", "A"] == pytest.approx(-0.6 * (1 - np.exp(-0.1)), abs=1e-6)
    removed = nq.knockdowns(primed, targets="A", clamp=0, until=1)
    assert removed.table.at["A", "A"] == pytest.approx(-0.6 - 0.4 * np.exp(-0.1), abs=1e-6)


@pytest.mark.parametrize("engine", ["compiled", "roadrunner"])
def test_the_continued_protocol_keeps_memory_and_moves_the_control_on(engine):
    options = {"targets": "A", "protocol": "continued", "engine": engine}
    assert nq.knockdowns(SWITCH, background="w(A)=1", **options).table.at["B", "A"] == pytest.approx(
        0, abs=1e-6
    )
    table = nq.knockdowns(CHAIN, until=1, background="y0(A)=0.1", **options).table
    assert table["A"][["A", "D"]].tolist() == pytest.approx([-0.6 * (1 - np.exp(-1)), 0], abs=1e-6)


def test_a_posterior_gives_exact_intervals_and_signs():
    result = nq.knockdowns(CHAIN, vary=DRAWS, interval=0.8)
    found = [table.at["B", "A"] for table in (result.table, result.low, result.high, result.sign_probability)]
    assert found == pytest.approx([-0.6 * B, *np.quantile(-WEIGHTS * B, [0.1, 0.9]), 1])
    assert result.entries.loc["A", "B"].tolist() == found
    influence = WEIGHTS * B + hill(WEIGHTS * B)
    assert result.influence.at["A", "influence_high"] == pytest.approx(np.quantile(influence, 0.9))


def test_a_partial_knockdown_scales_the_sampled_value():
    draws = nq.Draws(("ymax(A)",), WEIGHTS[:, None].copy())
    result = nq.knockdowns(CHAIN, scale=0.5, vary=draws)
    assert result.table.at["B", "A"] == pytest.approx((hill(0.3 * WEIGHTS) - hill(0.6 * WEIGHTS)).mean())
    assert result.table.at["B", "B"] == pytest.approx(-0.5 * hill(0.6 * WEIGHTS).mean())
    np.testing.assert_array_equal(draws.values[:, 0], WEIGHTS)


def test_solver_noise_has_no_sign():
    result = nq.knockdowns(
        CHAIN, until=2, vary={"w": "uniform(0.5, 1)"}, samples=3, seed=1, engine="roadrunner"
    )
    assert result.table.at["D", "A"] != 0
    assert result.sign_probability.at["D", "A"] == result.sensitivity.at["D", "sensitivity"] == 0


def test_undetermined_samples_count_against_a_sign():
    values = np.array([[1, 2, -1, np.nan], [np.nan] * 4, [0] * 4, [1e-9, 1e-9, 1e-9, 1]])
    estimate = Estimate.of(values, 0.5, 1e-6)
    np.testing.assert_allclose(estimate.mean, [2 / 3, np.nan, 0, 0.25])
    np.testing.assert_allclose(estimate.sign_probability, [0.5, np.nan, 0, 0.25])
    assert [estimate.low[0], estimate.high[0]] == np.nanquantile(values[0], [0.25, 0.75]).tolist()


def test_a_run_that_does_not_settle_is_never_filled_in():
    braked = nq.LogicNetwork.from_rules(["=> A", "!A & !Z => X", "!X => Y", "!Y => Z"]).set("n=8; y0(X)=0.3")
    result = nq.knockdowns(braked)
    assert result.table.isna().all().tolist() == [True, False, False, False]
    assert np.isnan(result.influence.at["A", "influence"])
    assert result.problems()[0].startswith("1 of 5 runs did not settle")
    assert "gave no result: A." in result.summary() and "of 12 known entries" in result.summary()
    assert json.loads(result.to_json())["unsettled_runs"] == 1
    pairs = nq.knockdown_pairs(braked, targets=["A", "X"], readouts="Y").table.iloc[0]
    assert (pairs["change"], pairs["kind"]) == (pytest.approx(0, abs=1e-6), "undetermined")


@pytest.mark.parametrize(
    "screen", [nq.knockdowns, nq.knockdown_pairs, lambda ring: nq.dose_response(ring, "A")]
)
def test_an_oscillating_model_is_reported_and_drawn(screen, tmp_path):
    result = screen(RING)
    assert "did not settle" in repr(result)
    assert next(iter(result.tables().values())).isna().any(axis=None)
    for suffix in ("png", "xlsx", "json"):
        result.save(tmp_path / f"screen.{suffix}")


@pytest.mark.parametrize("screen", [nq.knockdowns, nq.knockdown_pairs])
def test_parts_and_workers_change_no_number(screen, monkeypatch):
    network, options = (
        random_network(3, loops=False),
        {"vary": {"w": "uniform(0.5, 1)"}, "samples": 40, "seed": 2},
    )
    whole = screen(network, workers=1, **options).tables()
    monkeypatch.setattr(screen_runs, "VALUES_PER_PART", 1000)
    for name, table in screen(network, workers=2, **options).tables().items():
        np.testing.assert_allclose(
            table.select_dtypes("number"), whole[name].select_dtypes("number"), atol=1e-14
        )


def test_memory_is_far_below_that_of_all_samples(monkeypatch):
    network = nq.LogicNetwork.from_rules(["=> S0", *(f"S{at // 2} => S{at}" for at in range(1, 60))])
    monkeypatch.setattr(screen_runs, "VALUES_PER_PART", 240_000)
    options = {"vary": {"w": "uniform(0.5, 1)"}, "workers": 1, "seed": 1}
    nq.knockdowns(network, targets="S0", samples=2, **options)
    tracemalloc.start()
    nq.knockdowns(network, samples=4000, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60 * 60 * 4000 * 8 / 4


def test_an_interrupted_screen_resumes_with_its_own_seed(monkeypatch, tmp_path):
    options = {
        "vary": {"w": "uniform(0.5, 1)"},
        "samples": 4096,
        "workers": 1,
        "checkpoint": tmp_path / "held",
    }
    batch, made = screen_runs.ScreenRuns._batch, []

    def interrupted(bench, engine, perturbation, start):
        made.append(str(perturbation.condition))
        if made[-1] == "ymax(C)=0" and made.count(made[-1]) == 1:
            raise KeyboardInterrupt
        return batch(bench, engine, perturbation, start)

    monkeypatch.setattr(screen_runs.ScreenRuns, "_batch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        nq.knockdowns(CHAIN, **options)
    resumed = nq.knockdowns(CHAIN, **options)
    assert made.count("ymax(A)=0") == 4
    assert resumed.table.equals(nq.knockdowns(CHAIN, seed=resumed.provenance.seed, **options).table)


def test_pairs_find_redundancy_and_a_shared_pathway():
    network = nq.LogicNetwork.from_rules(["=> A", "=> B", "A => C", "B => C", "C => D", "=> E"])
    table = nq.knockdown_pairs(network, readouts="D").table.droplevel("readout")
    assert len(table) == 10
    assert table.loc["A", "B"].tolist() == [0, 0, -1, -1, "synergy"]
    assert table.loc["C", "D"].tolist() == [-1, -1, -1, 1, "antagonism"]
    assert table.loc["C", "E"].tolist() == [-1, 0, -1, 0, "additive"]


def test_partners_and_an_interaction_within_each_sample():
    result = nq.knockdown_pairs(CHAIN, targets=["B", "A"], partners=["A", "B", "D"], readouts="B", vary=DRAWS)
    assert [key[:2] for key in result.table.index] == [("B", "A"), ("B", "D"), ("A", "D")]
    assert result.table["interaction_low"].iloc[0] == pytest.approx(np.quantile(WEIGHTS * B, 0.025))
    assert result.table["interaction_sign_probability"].tolist() == [1, 0, 0]
    assert result.matrix("B").at["A", "B"] == pytest.approx(0.6 * B)


def test_a_dose_response_follows_the_hill_curve():
    result = nq.dose_response(CHAIN, "A")
    assert result.parameter == "w(A)"
    np.testing.assert_allclose(result.table["B"], hill(np.linspace(0, 1, 21)), atol=1e-12)
    assert result.responses["shape"].to_dict() == {"A": "rises", "B": "rises", "C": "falls", "D": "flat"}
    assert result.responses.at["B", "half_dose"] == pytest.approx(0.5)
    assert nq.dose_response(CHAIN, "B", doses=[0.15, 0]).table.at[0.15, "C"] == pytest.approx(1 - hill(0.15))
    assert nq.dose_response(CHAIN, "A", log=True, points=4).doses.tolist() == [0.001, 0.01, 0.1, 1]


def test_a_biphasic_response_and_its_band():
    network = nq.LogicNetwork.from_rules(["=> A", "A & !A => B"])
    result = nq.dose_response(network, "w(A)", vary=DRAWS)
    assert result.responses.loc["B"].tolist()[:3] == ["turns", pytest.approx(0.15), 0.5]
    assert result.entries.at[(0.5, "B"), "level_high"] == pytest.approx(np.quantile(WEIGHTS / 4, 0.975))
    assert len(result.plot("B").axes[0].collections) == 1


def test_a_kinetic_model_is_screened_by_species_and_parameter():
    cascade = nq.load("cascade")
    result = nq.knockdowns(cascade, targets=["K3", "a4"], until=4, background="clamp(S)=1")
    assert result.table.loc["K4"].tolist() == pytest.approx([-0.03479495] * 2, rel=1e-5)
    curve = nq.dose_response(cascade, "S", doses=[0, 1], until=4)
    assert curve.table["K4"].tolist() == pytest.approx([0, 0.03479495], rel=1e-5)


@pytest.mark.parametrize(("size", "shown"), [(10, 10), (94, 94), (300, 60)])
def test_a_heat_map_labels_every_row_without_overlap(size, shown):
    figure = nq.knockdowns(random_network(0, size=size, loops=False)).plot(fold=False)
    figure.draw_without_rendering()
    labels = figure.axes[0].get_yticklabels()
    assert len(labels) == shown
    assert figure.axes[0].get_window_extent().height / shown * 72 / figure.dpi >= labels[0].get_size() >= 6


@pytest.mark.parametrize(
    ("screen", "options", "message"),
    [
        (nq.knockdowns, {"targets": ["b"]}, "Did you mean B"),
        (nq.knockdowns, {"readouts": []}, "empty"),
        (nq.knockdowns, {"scale": 1}, "changes nothing"),
        (nq.knockdowns, {"scale": -1}, "at least 0"),
        (nq.knockdowns, {"scale": 0.5, "clamp": 1}, "not both"),
        (nq.knockdowns, {"targets": "w(r2)", "scale": 2}, "from 0 to 1"),
        (nq.knockdowns, {"targets": "w(r2)", "scale": 2, "vary": DRAWS}, "from 0 to 1"),
        (nq.knockdowns, {"samples": 5}, "what to vary"),
        (nq.knockdowns, {"until": 0}, "above 0"),
        (nq.knockdowns, {"interval": 95}, "between 0 and 1"),
        (nq.knockdowns, {"vary": {"w(A)": "uniform(0, 1)"}, "background": "w(A)=1"}, "Every run sets"),
        (nq.knockdowns, {"vary": {"w": "uniform(0, 1)"}, "samples": 10**7}, "limit"),
        (nq.knockdowns, {"vary": {"ymax": "uniform(0, 1)"}, "scale": 0.5, "protocol": "continued"}, "fresh"),
        (nq.knockdown_pairs, {"targets": ["A", "A"]}, "two different"),
        (nq.dose_response, {"parameter": "A", "doses": [0, 2]}, "from 0 to 1"),
        (nq.dose_response, {"parameter": "A", "doses": [0, 1], "log": True}, "above 0"),
        (nq.dose_response, {"parameter": "A", "doses": [0, 1], "points": 3}, "not both"),
        (nq.dose_response, {"parameter": "A", "low": 1, "high": 0.5}, "below"),
        (nq.dose_response, {"parameter": "n(r2)"}, "no natural range"),
        (nq.dose_response, {"parameter": "w(r2)", "vary": DRAWS}, "Every run sets"),
    ],
)
def test_bad_input(screen, options, message):
    with pytest.raises(nq.InputError, match=message):
        screen(CHAIN, **options)


@pytest.mark.corpus
@pytest.mark.parametrize("until", [None, 10])
@pytest.mark.parametrize("stimulated", [False, True])
@pytest.mark.parametrize(
    "name", ["zeigler2016_fibroblast.xls", "liu2021_macrophage.xlsx", "kraeutler2010_badrenergic.xlsx"]
)
def test_both_engines_agree_on_every_knockdown(name, stimulated, until):
    network = nq.load(CORPUS / "netflux" / name)
    # As saved, much of each network is silent.
    inputs = {f"w({at + 1})": 0.5 for at, one in enumerate(network.reactions) if stimulated and one.is_input}
    compiled, referee = (
        nq.knockdowns(network, until=until, background=inputs, engine=engine, workers=1)
        for engine in ("compiled", "roadrunner")
    )
    assert compiled.problems() == referee.problems() == []
    assert compiled.table.abs().max(axis=None) > 0.1
    np.testing.assert_allclose(compiled.table, referee.table, rtol=0, atol=1e-5)


def _chain():
    species = tuple(nq.Species(name) for name in "ABC")
    reactions = (
        nq.Reaction("r1", (), "A"),
        nq.Reaction("r2", (("A",),), "B"),
        nq.Reaction("r3", (("B",),), "C"),
    )
    return nq.LogicNetwork(name="chain", species=species, reactions=reactions)


def test_the_methods_give_the_background_the_protocol_the_level_and_the_samples():
    options = {"background": "w(A)=0.7", "protocol": "continued", "until": 5, "workers": 1}
    sampled = {"vary": {"n": "uniform(1.2, 1.6)"}, "samples": 4, "interval": 0.9, "seed": 1}
    for screen in (nq.knockdowns, nq.knockdown_pairs):
        methods = screen(_chain(), scale=0.25, **options, **sampled).methods()
        for fact in (
            "w(A)=0.7",
            "background alone ended",
            "time 5",
            "by 0.25",
            "4 samples of n ~ uniform",
            "90%",
        ):
            assert fact in methods
    assert "held at 1," in nq.knockdowns(_chain(), clamp=1, **options).methods()


def test_the_methods_of_a_dose_response_give_its_doses():
    assert "21 evenly spaced values from 0 to 1" in nq.dose_response(_chain(), "A", workers=1).methods()
    assert "w(A) to 0, 0.1, 1," in nq.dose_response(_chain(), "A", doses=[0, 0.1, 1], workers=1).methods()


def test_the_finding_of_a_screen_names_its_leaders():
    _, output, targets = nq.knockdowns(_chain(), workers=1).finding().splitlines()
    assert (output, targets[-10:]) == ("  C, at 1, falls most with A (-1)", "most: A, B")
    assert "antagonism: A + B together change C less" in nq.knockdown_pairs(_chain(), workers=1).finding()
    assert nq.dose_response(_chain(), "A", workers=1).finding().startswith("3 of 3 readouts respond to w(A).")


def test_the_remedy_for_a_cycling_control_gives_its_mean():
    first = nq.knockdowns(RING, targets="A", readouts="Z")
    assert first.summary().endswith("because the run of the control did not settle.")
    readout, until = re.search(r"readout '(.+)' with until=(\d+)", first.problems()[-1]).groups()
    followed = nq.knockdowns(RING, targets="A", readouts=readout, until=float(until))
    (mean,) = nq.attractors(RING, samples=20, seed=1, boolean=False).table["Z"]
    assert followed.control.mean.item() == pytest.approx(mean, abs=0.01)
    assert not followed.problems()


def test_means_over_few_samples_say_so_first():
    draws = nq.Draws(("w(r1)",), np.array([[0.1], [1], [1], [1]]))
    result = nq.knockdowns(RING, targets="X", vary=draws)
    few = "only those of 4 samples that gave a result (as few as 25%, for the control)"
    assert few in result.summary().splitlines()[0] and few in result.finding()
    assert "Of 8 runs, 3 failed, did not settle" in result.methods()
