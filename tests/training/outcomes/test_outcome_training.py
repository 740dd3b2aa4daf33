"""Held-out scores, what a posterior of outcomes can be used for, and bad input."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from problems import kinetic
from support import CORPUS

import netuq as nq
from netuq.training.likelihood.batched import Likelihood
from netuq.training.outcomes.folds import splits

QUICK = {"seed": 1, "workers": 1, "steps": 30, "sampler": nq.Componentwise(2)}
PRIORS = {"vary": {"w": "uniform(0.8, 1)"}, "gates": 0.2}
NETWORK = nq.LogicNetwork.from_rules(["=> A", "=> B", "A & B => C", "A => D", "B => D", "C & D => E"])
ROWS = [
    ("stimulus", "w(A)=0", "", "C", "increase"),
    ("stimulus", "w(B)=0", "", "D", "increase"),
    ("knockout", "", "ymax(A)=0", "C", "decrease"),
    ("knockout", "", "ymax(A)=0", "D", "decrease"),
    ("knockout", "w(A)=0.5", "w(A)=0.5; ymax(B)=0", "C", "decrease"),
    ("knockout", "", "ymax(B)=0", "D", "no change"),
    ("knockout", "", "ymax(C)=0", "E", "decrease"),
    ("knockout", "", "ymax(D)=0", "E", "no change"),
]


def table(rows=ROWS):
    return nq.Experiments(nq.Experiment(f"e{at}", *row) for at, row in enumerate(rows, start=1))


def masks(rows, folds, groups=(), seed=0):
    return splits(nq.Problem(NETWORK, outcomes=table(rows)).assay, folds, groups, seed)


@pytest.fixture(scope="module")
def posterior():
    return nq.train(NETWORK, table(), **PRIORS, folds=2, hold_out="knockout", **QUICK)


@pytest.fixture
def files(tmp_path):
    NETWORK.save(tmp_path / "network.xml")
    nq.save_experiments(table(), tmp_path / "rows.csv")
    return "train", tmp_path / "network.xml", "--experiments", tmp_path / "rows.csv", "--steps", 30


@pytest.mark.parametrize("seed", range(3))
def test_no_knockdown_of_mechano_stands_on_both_sides(seed):
    experiments = nq.load_experiments("mechano")
    parts = splits(nq.Problem(nq.load("mechano"), outcomes=experiments).assay, 5, ["inhibition"], seed)
    rows = experiments.to_frame()
    assert (sum(part.held_out.astype(int) for part in parts) == (rows["group"] == "inhibition")).all()
    for training, held_out in parts:
        assert (training == ~held_out).all() and 12 <= held_out.sum() <= 36
        assert not set(rows["treatment"][training]) & set(rows["treatment"][held_out])


@pytest.mark.parametrize(
    "sharing",
    [
        ("", "ymax(C)=0; ymax(E)=0"),
        ("ymax(C)=0", "ymax(C)=0; w(A)=0.2"),
        ("w(B)=0.5", "w(B)=0.5; ymax(C)=0.3"),
        ("", "clamp(C)=0"),
    ],
)
def test_a_knockdown_is_shared_however_it_is_written(sharing):
    rows = [*ROWS, ("knockout", *sharing, "E", "decrease")]
    for seed in range(5):
        assert all(part.held_out[6] == part.held_out[-1] for part in masks(rows, 6, seed=seed))


def test_another_group_stays_in_training_unless_it_shares_a_knockdown():
    rows = [*ROWS, ("other", "", "ymax(C)=0", "D", "decrease"), ("other", "w(A)=0", "", "E", "increase")]
    [(training, held_out)] = masks(rows, None, ["other"])
    assert np.flatnonzero(~training & ~held_out).tolist() == [6]
    found = nq.train(NETWORK, table(rows), gates=0.2, hold_out="other", **QUICK)
    assert found.scores["total"].tolist() == [2, 7, 2, 2]
    assert "1 rows of other groups" in " ".join(found.problems())


def test_held_out_predictions_never_depend_on_their_own_outcomes(posterior):
    rows = posterior.held_out.table
    first = rows.index[rows["fold"] == 1]
    changed = [replace(row, observed="increase") if at in first else row for at, row in enumerate(table())]
    again = nq.train(NETWORK, nq.Experiments(changed), **PRIORS, folds=2, hold_out="knockout", **QUICK)
    shares = ["p_decrease", "p_no_change", "p_increase"]
    assert again.held_out.table.loc[first, shares].equals(rows.loc[first, shares])
    assert again.held_out.table.loc[first, "fold_rhat"].equals(rows.loc[first, "fold_rhat"])
    assert not again.held_out.table["fold_rhat"].equals(rows["fold_rhat"])


def test_scores_follow_their_definitions(posterior):
    scores, rows = posterior.scores, posterior.held_out.table
    assert scores.index.tolist() == ["held out", "training", "untrained", "commonest"]
    untrained = nq.validate(NETWORK, table().group("knockout"))
    assert scores.loc["untrained", "correct"] == untrained.correct == 4
    assert scores.loc["untrained", "balanced_accuracy"] == pytest.approx((3 / 4 + 1 / 2) / 2)
    entropy = (4 * np.log(4 / 6) + 2 * np.log(2 / 6)) / 6
    assert scores.loc["commonest"].tolist() == pytest.approx([4, 6, 4 / 6, 0.5, entropy])
    assert scores.loc["held out", "accuracy"] == (rows["predicted"] == rows["observed"]).mean()
    assert repr(posterior).splitlines()[2].startswith("  held out")


def test_a_posterior_stands_for_distributions_with_its_switches(posterior):
    models = posterior.models(len(posterior.values))
    assert len({len(model.reactions) for model in models}) > 1
    matches = np.mean([nq.validate(model, table()).matches for model in models], axis=0)
    assert posterior.experiments["p_correct"].tolist() == pytest.approx(matches)
    assert nq.uq.parameters(NETWORK, table(), vary=posterior).mean == pytest.approx(matches.mean())
    changes = [nq.knockdowns(model).table.at["E", "A"] for model in models]
    assert nq.knockdowns(NETWORK, vary=posterior).table.at["E", "A"] == pytest.approx(
        np.mean(changes), abs=1e-6
    )
    assert len(posterior.predict([1.0, 2.0]).table) == 2 * len(NETWORK.species)


def test_a_posterior_is_saved_whole(posterior, tmp_path):
    for suffix in ("nc", "xlsx", "csv", "png"):
        posterior.save(tmp_path / f"posterior.{suffix}")
    loaded = nq.load_posterior(tmp_path / "posterior.nc")
    assert json.loads(loaded.to_json()) == json.loads(posterior.to_json())
    pd.testing.assert_frame_equal(loaded.held_out.table, posterior.held_out.table)
    more = loaded.train_again(table(ROWS[:1]), **QUICK)
    assert len(more.experiments) == len(ROWS) + 1 and more.problem.names == posterior.problem.names


def test_a_seed_gives_the_same_draws_on_any_number_of_workers():
    draws = [nq.train(NETWORK, table(), **PRIORS, **QUICK | {"workers": count}).samples for count in (1, 2)]
    assert (draws[0] == draws[1]).all()


def test_it_converges_by_itself_although_a_gate_never_switches():
    rows = [("g", "ymax(A)=0", "ymax(A)=0; ymax(B)=0", "D", "decrease")] * 20
    found = nq.train(NETWORK, table(rows), beta=0.4, gates=0.2, seed=1)
    assert found.gates.at["D", "probability"] == 0 and not found.problems()


@pytest.mark.parametrize("options", [{"protocol": "continued", "until": 1.0}, {"engine": "roadrunner"}])
def test_other_protocols_and_engines_train(options):
    found = nq.train(NETWORK, table(ROWS[2:5]), gates=0.2, **QUICK | {"steps": 12, "chains": 1}, **options)
    again = Likelihood(found.problem, "compiled").at_values(found.values).log_likelihood
    assert found.log_likelihood.ravel() == pytest.approx(again, abs=1e-3)


def test_a_kinetic_model_trains_on_outcomes():
    rows = table([("g", "", "a1=0", "K1", "decrease")] * 10)
    model, vary = nq.load("cascade").set("f1=0"), {"d1": "loguniform(1, 10000)"}
    found = nq.train(model, rows, vary=vary, until=2, steps=90, chains=2, seed=1, workers=1)
    # K1 settles at 2 / (2 + d1), which is the threshold at d1 = 38.
    assert np.quantile(found.values, 0.95) < 38


def test_contradictory_rows_are_kept_and_reported():
    rows = [*ROWS, ("other", "", "ymax(C) = 0", "E", "increase")]
    found = nq.train(NETWORK, table(rows), gates=0.2, **QUICK)
    assert "e7 (decrease) against e9 (increase)" in " ".join(found.problems())
    assert found.headline()["contradictions"] == [["e7", "e9"]] and len(found.experiments) == 9


def test_each_gate_may_have_its_own_prior_and_inert_ones_are_left_out():
    network = nq.LogicNetwork.from_rules([*(one.rule for one in NETWORK.reactions), "B => A"])
    vary = {"switch(C)": "bernoulli(0.5)", "switch(D)": "bernoulli(0)"}
    found = nq.train(network, table(), vary=vary, gates=0.2, **QUICK)
    assert found.gates["prior"].to_dict() == {"C": 0.5, "E": 0.2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 7}, "7 folds need as many separate perturbations.* have 6: .* at most 6"),
        ({"folds": 1}, "folds must be a whole number of at least 2"),
        ({"hold_out": "knockouts"}, "Did you mean knockout"),
        ({"hold_out": ["knockout", "stimulus"]}, "No row is left"),
        ({"gates": 1.0}, "prior probability"),
        ({"gates": "half"}, "prior probability"),
        ({"gates": 0}, "Say what to train"),
        ({"vary": {"w": "uniform(0, 2)"}}, "outside the range"),
        ({"vary": {"switch(C)": "bernoulli(1)"}}, "certain switch"),
        ({"alpha": 0.7}, "sum below 1"),
        ({"beta": 0}, "above 0"),
        ({"width": 0}, "width must be"),
        ({"rule": "ratio"}, "Unknown rule"),
        ({"sampler": "adaptive"}, "Only the sampler 'componentwise'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(nq.InputError, match=message):
        nq.train(NETWORK, table(), **{"gates": 0.2} | options)


def test_problems_and_models_are_not_confused(tmp_path):
    problem = nq.Problem(NETWORK, outcomes=table(), priors={"switch": "bernoulli(0.2)"})
    for wrong, message in [
        (lambda: nq.train(problem, gates=0.1), "takes no gates"),
        (lambda: nq.train(NETWORK, gates=0.1), "and then its experiments"),
        (lambda: nq.train(nq.load_problem("cascade-k4"), folds=2), "can be held out"),
        (lambda: problem.save(tmp_path / "problem.yaml"), "PEtab holds neither"),
    ]:
        with pytest.raises(nq.InputError, match=message):
            wrong()


@pytest.mark.parametrize("suffix", [".xml", ".xlsx"])
def test_the_command_cross_validates_and_saves_the_best_network(cli, files, tmp_path, suffix):
    best, saved = tmp_path / f"best{suffix}", tmp_path / "posterior.nc"
    options = "--vary", "w=uniform(0.8,1)", "--gates", 0.2, "--folds", 2, "--hold-out", "knockout"
    found = cli(*files, *options, "--best-model", best, "-o", saved, "--json").json
    assert (found["untrained_accuracy"], found["untrained_balanced_accuracy"]) == (4 / 6, 0.625)
    assert {
        "held_out_accuracy",
        "held_out_balanced_accuracy",
        "held_out_log_score",
        "max_rhat",
    } <= found.keys()
    study = cli("uq", "parameters", files[1], files[3], "--posterior", saved, "--json").json
    assert study["mean"] == pytest.approx(np.mean([row["p_correct"] for row in found["experiments"]]))
    assert found["gates"].keys() == {"C", "D", "E"}
    expected = nq.validate(nq.load_posterior(saved).best_model(), table()).treatment
    assert nq.validate(nq.load(best), table()).treatment == pytest.approx(expected)


def test_the_command_refuses_bad_input(cli, files):
    for arguments, message in [
        ((*files, "--gates", 0.2, "--folds", 9), "9 folds"),
        (files, "Say what to train"),
        (("train", "mechano", "--gates", 0.1), "--experiments"),
        (("train", "mechano"), "--experiments"),
    ]:
        finished = cli(*arguments)
        assert finished.code == 2 and message in finished.err


def test_a_study_trains_and_passes_the_posterior_on(files, tmp_path):
    (tmp_path / "study.yaml").write_text(
        "model: network.xml\nexperiments: rows.csv\nseed: 1\nanalyses:\n"
        "- {run: train_outcomes, name: trained, gates: 0.2, folds: 2, steps: 30}\n"
        "- {run: uq.parameters, vary: trained}\n"
    )
    nq.run_study(tmp_path / "study.yaml", tmp_path / "results", workers=1)
    assert "held out in 2 folds" in (tmp_path / "results" / "report.html").read_text()


@pytest.mark.corpus
def test_the_tape_leads_a_network_with_loops_that_is_read_at_a_time():
    network = nq.load(CORPUS / "netflux" / "logirx_hypertrophy.xlsx")
    rows = nq.load_experiments(CORPUS / "validation" / "logirx_gold_standard.xlsx", control="first")
    found = nq.train(network, rows, gates=0.1, rule="relative", until=40, chains=2, **QUICK)
    assert found.provenance.conventions["temperatures"] == 2 and np.ptp(found.log_likelihood) > 0
    assert found.scores.loc["untrained", "correct"] == 353


def test_many_parameters_need_no_room_for_their_covariance(monkeypatch):
    network = nq.LogicNetwork.from_rules(["=> A", *(f"A => B{at}" for at in range(100))])
    rows = nq.Experiments([nq.Experiment("e1", "all", "", "ymax(A)=0", "B0", "decrease")])
    monkeypatch.setattr("netuq.limits.KEPT_VALUES", 4 * 100**2)
    assert len(nq.train(network, rows, vary={"w": "uniform(0.8, 1)"}, **QUICK).draws.names) == 100


def test_the_best_model_still_fits_experiments_that_count_its_reactions():
    network = nq.LogicNetwork.from_rules(["=> A", "A & B => C", "=> B", "=> F", "F => E"])
    pairs = [("w(A)=0", "", "C"), ("", "w(4)=1", "E")] * 8
    rows = nq.Experiments(nq.Experiment("e", "all", *pair, "increase") for pair in pairs)
    posterior = nq.train(network.set("w(B)=0; w(F)=0"), rows, gates=0.5, alpha=0.05, steps=30, seed=1)
    assert nq.validate(posterior.best_model(), rows).correct == 16


@pytest.mark.parametrize(("readout", "until"), [("C + D", None), ("G", None), ("peak(C)", 2)])
def test_a_readout_may_be_a_formula_a_gene_or_a_feature(readout, until):
    network = nq.LogicNetwork.from_rules(["=> A", "=> B", "A & B => C", "C => D"]).set("w(B)=0")
    for level in "CD":
        network = network.change_species(level, notes=(("Level of", "G"),))
    # A moves the readout only if the gate is an OR, which makes the report 0.875 / 0.025 times as probable.
    rows = table([("all", "w(A)=0", "", readout, "increase")])
    options = {"alpha": 0.05, "beta": 0.1, "until": until, "seed": 1, "workers": 1, "steps": 300}
    trained = nq.train(network, rows, gates=0.1, **options)
    assert trained.gates.at["C", "probability"] == pytest.approx(35 / (35 + 9), abs=0.05)


def test_a_kinetic_model_is_trained_on_a_ratio():
    model = kinetic("-> A; s; A -> B; k * A; B -> ; B; s = 1; k = 1; A = 1; B = 1")
    rows = table([("all", "", "k=2", "B / A", "increase")])
    options = {"alpha": 0.05, "beta": 0.1, "engine": "compiled", **QUICK}
    trained = nq.train(model, rows, vary={"s": "uniform(1, 2)"}, **options)
    assert trained.log_likelihood == pytest.approx(np.log(0.875), abs=1e-4)
