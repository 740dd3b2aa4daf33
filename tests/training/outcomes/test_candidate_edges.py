"""Candidate edges in training: against enumeration, in folds, and as a revised network."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

import netuq as nq
from netuq.model.logic.revisions import Candidate, additions, revised

NETWORK = nq.LogicNetwork.from_rules(["=> A", "=> B", "A => C", "B => D", "C => E"]).set("w(A)=0.7; w(B)=0.6")
QUICK = {"seed": 1, "workers": 1, "sampler": nq.Componentwise(4)}


def screen(truth, copies=1, targets="ABCD"):
    pairs = [pair for pair in product(targets, "CDE") if pair[0] != pair[1]] * copies
    rows = [nq.Experiment("e", "all", "", f"ymax({target})=0", out, "no change") for target, out in pairs]
    calls = nq.validate(truth, nq.Experiments(rows)).table["predicted"]
    return nq.Experiments(replace(row, observed=call) for row, call in zip(rows, calls, strict=True))


def listed(*edges):
    return pd.DataFrame(edges, columns=["source", "target", "sign", "prior"])


@pytest.mark.parametrize("last", [("A", "D", -1, 1.0), ("E", "C", 1, 1.0)], ids=["no loop", "loop"])
def test_the_sampler_matches_the_exact_posterior_over_edges(last):
    edges, experiments = (
        [("D", "E", 1, 2.0), ("B", "E", 1, 1.0), last],
        screen(NETWORK.add_reaction("D => E")),
    )
    outcomes = nq.Outcomes(experiments, alpha=0.2, beta=0.3)
    revisions = additions(NETWORK, [Candidate(*edge) for edge in edges])
    odds = np.array([2 * each.prior for each in revisions]) / sum(each.prior for each in revisions)
    states = np.array(list(product([False, True], repeat=len(revisions))))
    networks = [revised(NETWORK, np.array(revisions)[state]) for state in states]
    exact = np.exp([nq.likelihood(nq.Problem(each, outcomes=outcomes)).log_likelihood for each in networks])
    exact *= np.where(states, odds, 1).prod(axis=1)
    exact /= exact.sum()
    lengths = {"chains": 32, "steps": 320, "warmup": 20}
    posterior = nq.train(
        NETWORK, experiments, candidates=listed(*edges), edges=2, alpha=0.2, beta=0.3, **lengths, **QUICK
    )
    found = (posterior.values[:, None] == states).all(axis=2).mean(axis=0)
    assert len(states) == 64 and np.abs(found - exact).sum() / 2 < 0.04
    labels = [each.label(NETWORK) for each in revisions]
    assert posterior.edges["probability"][labels].tolist() == pytest.approx(exact @ states, abs=0.02)
    for model, state in zip(posterior.models(10), posterior.thinned(10) == 1, strict=True):
        expected = revised(NETWORK, np.array(revisions)[state])
        assert [(each.rule, each.w) for each in model.reactions] == [
            (e.rule, e.w) for e in expected.reactions
        ]


def test_a_missing_edge_is_found_saved_and_tested(tmp_path):
    experiments = screen(NETWORK.add_reaction("D => E", w=0.5), copies=4)
    candidates = listed(("D", "E", 1, 1), ("C", "D", -1, 1))
    posterior = nq.train(NETWORK, experiments, candidates=candidates, threshold=0.01, steps=100, **QUICK)
    edges = posterior.edges.groupby(["source", "target", "sign"])["probability"].sum()
    assert edges["D", "E", 1] > 0.9 and edges["C", "D", -1] < 0.1
    posterior.save(tmp_path / "posterior.nc")
    again = nq.load_posterior(tmp_path / "posterior.nc")
    assert again.edges.equals(posterior.edges) and again.plot()
    again.best_model().save(tmp_path / "best.xlsx")
    best = nq.load(tmp_path / "best.xlsx")
    assert best.species_ids == NETWORK.species_ids
    assert any("D" in each.left_side and "Revision" in dict(each.notes) for each in best.reactions)
    assert set(nq.suggest(again, samples=50).candidates["target"]) == set(NETWORK.species_ids)


def test_the_command_reads_candidates_and_names_a_bad_row(cli, tmp_path):
    NETWORK.save(tmp_path / "network.xml")
    nq.save_experiments(screen(NETWORK), tmp_path / "rows.csv")
    command = "train", tmp_path / "network.xml", "--experiments", tmp_path / "rows.csv", "--steps", 30
    (tmp_path / "edges.csv").write_text("source,target,sign\nD,E,1\n")
    found = cli(*command, "--candidates", tmp_path / "edges.csv", "--workers", 1, "--json")
    assert "add D => E" in found.json["edges"]
    (tmp_path / "edges.csv").write_text("source,target,sign\nD,E,1\nD,Nobody,1\n")
    with pytest.raises(nq.InputError, match=r"row 3.*Nobody"):
        nq.train(NETWORK, screen(NETWORK), candidates=tmp_path / "edges.csv")


@pytest.mark.parametrize(
    ("network", "options", "message"),
    [
        (NETWORK, {"edges": 0}, "above 0"),
        (NETWORK.with_dialect("mean-normalised"), {"edges": 1}, "dialect"),
        (NETWORK, {"candidates": listed(("A", "C", 1, 1))}, "has each already"),
    ],
)
def test_what_cannot_be_searched_is_refused(network, options, message):
    with pytest.raises(nq.InputError, match=message):
        nq.train(network, screen(NETWORK), **options)


def test_each_fold_searches_all_pairs_on_its_own_rows(monkeypatch):
    from netuq.training.revising import evidence

    searched, weigh = [], evidence.weigh

    def watched(network, outcomes, *more, **options):
        searched.append({str(row.treatment) for row in outcomes.experiments})
        return weigh(network, outcomes, *more, **options)

    monkeypatch.setattr(evidence, "weigh", watched)
    experiments = screen(NETWORK.add_reaction("D => E", w=0.5), copies=6)
    posterior = nq.train(NETWORK, experiments, edges=1, threshold=0.01, folds=4, steps=40, **QUICK)
    for fold, rows in posterior.held_out.table.groupby("fold"):
        assert searched[fold - 1] == searched[-1] - set(rows["treatment"])
    assert posterior.edges.query("source == 'D' and target == 'E'")["probability"].sum() > 0.8
    assert posterior.scores.at["held out", "log_score"] > posterior.scores.at["untrained", "log_score"]


def test_commands_and_studies_take_a_posterior_with_edges_beside_the_plain_network(tmp_path, cli):
    experiments = screen(NETWORK.add_reaction("D => E"), copies=3)
    NETWORK.save(tmp_path / "model.xlsx")
    nq.save_experiments(experiments, tmp_path / "rows.csv")
    listed(("D", "E", 1, 1)).to_csv(tmp_path / "edges.csv", index=False)
    (tmp_path / "study.yaml").write_text(
        "model: model.xlsx\nexperiments: rows.csv\nseed: 1\nanalyses:\n"
        "- {run: train_outcomes, name: trained, candidates: edges.csv, folds: 2, steps: 40, figures: []}\n"
        "- {run: uq.parameters, vary: trained, figures: []}\n"
        "- {run: revise, model: trained, experiments: {groups: [all]}, figures: []}\n"
    )
    results = nq.run_study(tmp_path / "study.yaml", tmp_path / "out", workers=1)
    posterior = results["trained"].posterior()
    expected = nq.uq.parameters(posterior.problem.model, experiments, vary=posterior).mean
    assert expected > nq.validate(NETWORK, experiments).accuracy
    assert results["uq-parameters"].headline()["mean"] == pytest.approx(expected)
    assert not any("Fold" in problem for problem in results["uq-parameters"].problems())
    files = [tmp_path / name for name in ("model.xlsx", "rows.csv", "out/trained/arrays.nc")]
    found = cli("uq", "parameters", *files[:2], "--posterior", files[2], "--json").json
    assert found["mean"] == pytest.approx(expected)
    page = results.report.read_text()
    for words in ("at random into 2 folds", "was the best model of", "Only these groups were used: all."):
        assert words in page


def test_no_drug_or_switch_acts_on_an_edge_that_is_left_out():
    experiments = screen(NETWORK)
    posterior = nq.train(NETWORK, experiments, candidates=listed(("D", "E", 1, 1)), steps=20, **QUICK)
    trained = posterior.problem.model
    drugs = pd.DataFrame({"drug": ["C", "E"], "target": ["C", "E"], "action": "antagonist"})
    drugs["binding"] = "non-competitive"
    with pytest.raises(nq.InputError, match="candidate edges into E"):
        nq.drugs(trained, drugs, vary=posterior)
    with pytest.raises(nq.InputError, match="candidate edges into E"):
        nq.knockdowns(trained, background="switch(E)=1", vary=posterior)
    (row,) = nq.drugs(trained, drugs, only="C", readouts="C", vary=posterior).table.itertuples()
    assert row.change == pytest.approx(-0.8 * row.control)


def test_a_gate_that_an_experiment_switches_gets_no_candidates():
    rows = nq.Experiments([nq.Experiment("e", "all", "", "switch(E)=1", "E", "decrease")])
    candidates = listed(("A", "E", 1, 1), ("A", "D", 1, 1))
    posterior = nq.train(NETWORK.add_reaction("D => E"), rows, candidates=candidates, steps=20, **QUICK)
    assert set(posterior.edges["target"]) == {"D"}


def test_a_screen_keeps_the_outputs_and_the_species_of_the_network():
    posterior = nq.train(NETWORK, screen(NETWORK), candidates=listed(("E", "D", 1, 1)), steps=20, **QUICK)
    trained = posterior.problem.model
    drugs = pd.DataFrame({"drug": ["c"], "target": "C", "action": "antagonist", "binding": "competitive"})
    assert nq.drug_mechanism(trained, drugs, "c", vary=posterior).readouts == ("D", "E")
    table = nq.knockdowns(trained, clamp=1, vary=posterior).table
    assert tuple(table.index) == tuple(table.columns) == NETWORK.species_ids
