"""`revise`: its scores against plain validation of each revised network, and what a user does with them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from support import command

import netuq as nq
from netuq.model.experiments import OUTCOMES, Experiment, Experiments
from netuq.model.logic.revisions import revised
from netuq.training.outcomes.reports import Reports
from netuq.validation.conventions import UNDETERMINED
from netuq.validation.trials import trial_network

RATES = {"alpha": 0.05, "beta": 0.1, "workers": 1}
RULES = ["=> S", "=> T", "S => A", "A => B", "B => C", "T => D", "D => E", "E => F"]
NETWORK = nq.LogicNetwork.from_rules(RULES).set("w(S)=0; w(T)=0")


def reported_by(truth):
    pairs = [("", "w(S)=1"), ("", "w(T)=1"), *(("w(S)=1", f"w(S)=1; ymax({name})=0") for name in "AB")]
    rows = [
        Experiment(f"{at}{readout}", "all", control, treatment, readout, "no change")
        for at, (control, treatment) in enumerate(pairs)
        for readout in "CDEF"
    ]
    calls = nq.validate(truth, Experiments(tuple(rows))).calls
    return Experiments(tuple(replace(row, observed=OUTCOMES[c]) for row, c in zip(rows, calls, strict=True)))


@pytest.fixture(scope="module")
def experiments():
    return reported_by(NETWORK.add_reaction("B => E"))


@pytest.fixture(scope="module")
def ranking(experiments):
    return nq.revise(NETWORK, experiments, **RATES)


def random_case(seed, dialect):
    generator, names = np.random.default_rng(seed), list("ABCDE")
    rules = ["=> S", "S => A", "A => B", "B & !E => C", "C => D", "D => B", "!A => E", "S & D => E"]
    rules.append("{} => {}".format(*generator.choice(names, 2, replace=False)))
    network = nq.LogicNetwork.from_rules(rules, dialect=dialect)
    network = network.set({f"w({at + 1})": generator.uniform(0.5, 1) for at in range(len(rules))})
    network = network.set({f"tau({name})": generator.uniform(0.5, 2) for name in names})
    treatments = ["w(S)=0.1", "ymax(B)=0", "clamp(D)=1", "w(r5)=0.2"]
    rows = (
        Experiment("", "all", "", treatment, readout, generator.choice(OUTCOMES))
        for treatment in treatments
        for readout in generator.choice(names, 3, replace=False)
    )
    return network, Experiments(tuple(rows))


@pytest.mark.parametrize(
    ("seed", "dialect", "scoring"),
    [
        (1, "netflux", {}),
        (2, "mean-normalised", {"rule": "relative", "threshold": 0.05}),
        (3, "netflux", {"until": 5, "protocol": "continued"}),
    ],
)
def test_scores_are_those_of_validating_each_revised_network(seed, dialect, scoring):
    network, experiments = random_case(seed, dialect)
    ranking = nq.revise(network, experiments, **scoring, **RATES)
    reports = Reports(ranking.outcomes, network)

    def log_likelihood(found):
        return reports.log_probabilities(found.control[:, None], found.treatment[:, None], np.empty(0)).sum()

    base = log_likelihood(nq.validate(network, experiments, **scoring))
    picked = ranking.table.sample(frac=1, random_state=seed).groupby("kind").head(7)
    assert picked["kind"].nunique() == 4
    for row in picked.itertuples():
        found = nq.validate(ranking.model(row.Index), experiments, **scoring)
        assert (row.correct, row.undetermined) == (found.correct, found.undetermined), row.revision
        if not found.undetermined:
            assert row.evidence == pytest.approx(log_likelihood(found) - base, abs=1e-3), row.revision


@pytest.mark.parametrize("dialect", ["netflux", "mean-normalised"])
def test_one_network_stands_for_revisions_of_every_kind(dialect):
    network, experiments = random_case(4, dialect)
    tried = nq.revise(network, experiments, **RATES).tried
    revisions = [each for each in tried if each.target == "E" and each.source in ("", "A", "C")]
    trial, names, values = trial_network(network, revisions)
    for revision, column in zip(revisions, values.T, strict=True):
        found, expected = (
            nq.validate(each, experiments, until=3, engine="compiled").treatment
            for each in (trial.set(dict(zip(names, column, strict=True))), revised(network, [revision]))
        )
        assert found == pytest.approx(expected, abs=1e-6), revision


def test_the_missing_edge_leads_a_group_that_the_data_cannot_split(ranking):
    best = ranking.table[ranking.table["group"] == 1]
    assert set(best["rule"]) == {"B => E", "C => E"}
    assert (best["mends"].iloc[0], best["breaks"].iloc[0]) == ("0E; 0F; 2E; 2F; 3E; 3F", "")
    assert ranking.experiments(1)["effect"].tolist() == ["mended"] * 6
    # A mended change is reported with probability 0.875 in place of 0.025.
    assert best["evidence"].iloc[0] == pytest.approx(6 * np.log(35), abs=0.01)
    assert ranking.supported
    assert ranking.table["probability"].sum() + ranking.unrevised == pytest.approx(1)


def test_a_network_that_explains_its_data_needs_no_revision():
    assert nq.revise(NETWORK, reported_by(NETWORK), workers=1).unrevised > 0.5


def test_an_edge_that_starts_an_oscillation_is_not_rewarded():
    network = nq.LogicNetwork.from_rules(["=> S", "S => A", "A => B", "B => C"]).set("n=8")
    rows = Experiments((Experiment("1", "all", "w(S)=0", "", "C", "no change"),))
    candidates = pd.DataFrame({"source": ["C"], "target": "A", "sign": -1})
    best = nq.revise(network, rows, candidates=candidates, kinds="reactant", **RATES).table.iloc[0]
    assert best["undetermined"] == 1
    assert best["evidence"] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("candidates", [None, pd.DataFrame({"source": ["C"], "target": "A", "sign": -1})])
def test_an_oscillation_leaves_readouts_beside_it_undetermined_as_in_validate(candidates):
    network = nq.LogicNetwork.from_rules(["=> S", "S => A", "A => B", "B => C", "S => D"]).set("n=8")
    rows = Experiments(Experiment(name, "all", "w(S)=0", "", name, "increase") for name in "CD")
    ranking = nq.revise(network, rows, candidates=candidates, kinds="reactant", **RATES)
    ((rank, found),) = ranking.table.query("rule == 'S & !C => A'")["undetermined"].items()
    assert found == (nq.validate(ranking.model(rank), rows).calls == UNDETERMINED).sum() == 2


def test_suggest_names_the_knockdown_between_the_rivals(ranking):
    best = nq.suggest(ranking, workers=1).best
    assert (best["target"], best["readout"] in "EF") == ("C", True)


def test_prior_weights_decide_between_equals(experiments, tmp_path):
    (tmp_path / "edges.csv").write_text("Source;Target;Sign;Prior\nB;E;1;0,5\nC;E;activates;1,5\nA;E;;0\n")
    table = nq.revise(NETWORK, experiments, candidates=tmp_path / "edges.csv", **RATES).table
    assert table["rule"].tolist() == ["C => E", "B => E", "D & C => E", "D & B => E"]
    assert table["probability"].iloc[:2].tolist() == pytest.approx([0.75, 0.25], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("edges.csv", "source,target\nA,E\nZ,E\n", "row 3: Unknown species 'Z'"),
        ("edges.sif", "A 1 E\n\nA -1 Z\n", "line 3: Unknown species 'Z'"),
        ("edges.csv", "source,target,sign\nA,E,binds\n", "row 2: The sign 'binds'"),
        ("edges.csv", "source,target,prior\nA,E,-1\n", "row 2: A prior weight"),
        ("edges.csv", "source,target,priors\nA,E,2\n", "one is 'priors'"),
        ("edges.csv", "source,target\n", "no candidate"),
        ("edges.sif", "A 1 B\n", "has each already"),
    ],
)
def test_a_bad_candidate_names_its_row(experiments, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(nq.InputError, match=message):
        nq.revise(NETWORK, experiments, candidates=tmp_path / name)


def test_the_command_saves_the_ranking_and_a_marked_workbook(experiments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    NETWORK.save("network.xlsx")
    experiments.to_frame().to_csv("rows.csv", index=False)
    options = "--alpha 0.05 --beta 0.1 --kind edge -o out.csv --revised new.xlsx --suggest next.csv"
    done = CliRunner().invoke(command("revise"), ["network.xlsx", "rows.csv", *options.split()])
    assert done.exit_code == 0, done.output
    best = pd.read_csv("out.csv").iloc[0]
    assert best[["source", "target", "sign", "rule"]].tolist() == ["B", "E", 1, "B => E"]
    saved = nq.load("new.xlsx")
    assert [dict(each.notes).get("Revision") for each in saved.reactions] == [None] * 8 + ["added"]
    assert nq.validate(saved, experiments).accuracy == 1
    assert pd.read_csv("next.csv")["target"][0] == "C"


@pytest.mark.parametrize(("header", "value"), [("type", "inhibition"), ("mor", -1), ("is_inhibition", 1)])
def test_signs_under_another_header_are_not_dropped(header, value):
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "B => C"])
    rows = nq.Experiments([nq.Experiment("e", "all", "w(A)=0", "", "C", "increase")])
    candidates = pd.DataFrame({"source": ["A"], "target": "C", header: value, "papers": 1})
    with pytest.raises(nq.InputError, match=f"column '{header}' seems to hold signs"):
        nq.revise(network, rows, candidates=candidates)
    assert set(nq.revise(network, rows, candidates=candidates.drop(columns=header)).table["sign"]) == {1, -1}


def test_the_summary_does_not_offer_the_revisions_that_change_no_call():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "=> C"]).set("w(r2)=0.06; w(C)=0")
    rows = nq.Experiments(nq.Experiment("e", "all", "w(A)=0", "", name, "increase") for name in "BCC")
    ranking = nq.revise(network, rows, alpha=0.05)
    assert len(ranking.groups.query("mended == 0 and broken == 0 and evidence > 0.05")) == 1
    assert "mends 2" in ranking.summary() and "mends 0" not in ranking.summary()


def test_a_gate_is_switched_under_a_bolus():
    network = nq.LogicNetwork.from_rules(["A & B => C"])
    rows = Experiments((Experiment("e", "all", "", "A=bolus(1)", "C", "increase"),))
    ranking = nq.revise(network, rows, kinds=["switch", "deletion"], until=1, **RATES)
    assert ranking.table["revision"].tolist() == ["switch C to OR", "delete A & B => C"]
    assert ranking.table["evidence"].tolist() == pytest.approx([np.log(0.875 / 0.025), 0], abs=0.01)


def test_rivals_keep_a_weight_that_the_experiments_give_their_reaction():
    network = nq.LogicNetwork.from_rules(["=> S", "=> T", "S => A", "T => B", "A => C"])

    def gains(model, control):
        rows = [Experiment("e", "all", control, f"{control}; ymax({x})=0", "C", "decrease") for x in "ST" * 8]
        ranking = nq.revise(model, Experiments(tuple(rows)), **RATES)
        return nq.suggest(ranking).table.set_index(["target", "readout"])["gain"].sort_index()

    found = gains(network.set("w(r5)=0.5"), "w(r5)=1")
    assert found["T", "C"] == pytest.approx(0, abs=1e-6)
    assert found.to_dict() == pytest.approx(gains(network, "").to_dict(), abs=1e-6)
