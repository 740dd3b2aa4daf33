"""Studies of accuracy where a readout is a formula, a run has no result, or a name is taken."""

from dataclasses import replace

import pytest

import netuq as nq

CHAIN = nq.LogicNetwork.from_rules(["=> S", "S => A", "A => B", "S => C"]).set("w(S)=0")
RECEPTOR = "model m\n species A = 0; -> A; S / (threshold + S); A -> ; A; S = 0; threshold = 0.5\nend"


def rows(*readouts, control="", treatment="w(S)=1"):
    return nq.Experiments(
        nq.Experiment(name, "all", control, treatment, name, "increase") for name in readouts
    )


@pytest.mark.parametrize("readout", ["2 * B", "peak(B)", "area(B / (1 + C))"])
def test_an_edit_reaches_the_species_of_a_formula(readout):
    table = nq.uq.edits(CHAIN, rows(readout), until=5).table
    assert table["lost"].to_dict() == {"delete r4": 0, "delete r2": 1, "delete r3": 1}


def test_a_revision_mends_a_formula():
    ranking = nq.revise(CHAIN.set("w(r3)=0"), rows("peak(B)", "2 * B"), until=5, alpha=0.05, beta=0.1)
    assert ranking.table[["target", "mended"]].iloc[0].tolist() == ["B", 2]


def test_a_wrong_formula_has_its_route_and_reason():
    wrong = nq.validate(CHAIN, rows("1 - B", "B / 1000", "half_life(B)"), until=5).wrong
    assert set(wrong["route"]) == {"S -> A -> B"}
    assert wrong["reason"].tolist() == [
        "a response in the wrong direction",
        "a response too weak to count",
        "a readout that does not exist",
    ]


def test_suggest_reads_formulas_and_features():
    options = {"vary": {"w": "uniform(0, 1)"}, "background": "w(S)=1", "until": 5, "samples": 100, "seed": 1}
    table = nq.suggest(CHAIN, targets="A", readouts=["B", "peak(B)", "B + 0 * C"], **options).table
    assert table["gain"].tolist() == pytest.approx([table["gain"].max()] * 3, rel=1e-3)
    assert table["gain"].max() > 0.05


def test_a_models_own_threshold_is_what_varies(tmp_path):
    (tmp_path / "m.ant").write_text(RECEPTOR)
    model, seen = nq.load(tmp_path / "m.ant"), rows("A", treatment="S=1")

    def accuracy(vary):
        return nq.uq.parameters(model, seen, vary=vary, samples=8, seed=1).mean

    # A settles at 1 / (threshold + 1).
    assert accuracy({"threshold": "uniform(0.9, 1)"}) == 1
    assert accuracy({"threshold": "uniform(20, 30)"}) == 0
    assert accuracy({"threshold(rule)": "uniform(0.9, 1)"}) == 0
    plane = nq.uq.plane(model, seen, over={"threshold(rule)": (0.05, 0.4), "threshold": (1, 9)}, points=2)
    assert plane.table["accuracy"].tolist() == [1, 1, 1, 0]


def test_an_axis_of_weights_leaves_a_deleted_reaction_off():
    over = {"w": (0.9, 1), "threshold": (0.01, 0.05)}
    plane = nq.uq.plane(CHAIN.set("w(r3)=0"), rows("A", "B"), over=over, points=2)
    assert plane.table["accuracy"].tolist() == [0.5] * 4


@pytest.mark.parametrize("study", [nq.uq.parameters, nq.uq.sensitivity])
def test_a_sampled_study_names_why_experiments_are_undetermined(study):
    options = {"vary": {"w(r2)": "uniform(0.9, 1)"}, "samples": 4, "seed": 1}
    (caution,) = study(CHAIN, rows("half_life(B)"), until=5, **options).problems()
    assert caution.startswith("There is no half_life(B) in some samples: the curve never falls")
    switch = nq.LogicNetwork.from_rules(["=> S", "S => T", "T & !A => B", "T & !B => A"]).set("n=3; w(S)=0")
    (caution,) = study(switch, rows("A"), **options).problems()
    assert caution.startswith("In 4 of 4 samples a run hung on rounding")


def test_a_switched_network_says_what_its_experiments_no_longer_mean():
    network = nq.LogicNetwork.from_rules(["=> A", "=> B", "A & B => C"])
    study = nq.uq.gates(network, rows("C", control="w(3)=0", treatment=""), switch=["C"])
    with pytest.warns(nq.NetuqWarning, match=r"set w\(3\), which a switch splits"):
        assert len(study.model(0).reactions) == 4


def test_suggest_compares_a_continued_run_as_validate_does():
    # At time 1 C is still rising, so it goes on to rise whatever is knocked down.
    scoring = {"until": 1, "protocol": "continued"}
    seen = rows("C", control="w(S)=1", treatment="w(S)=1; ymax(A)=0")
    assert nq.validate(CHAIN, seen, **scoring).correct == 1
    options = {"vary": {"w": "uniform(0.9, 1)"}, "alpha": 0.05, "beta": 0.1, "samples": 8, "seed": 1}
    best = nq.suggest(CHAIN, experiments=seen, targets="A", readouts="C", **options, **scoring).best
    assert best["p_increase"] == pytest.approx(0.05 / 2 + 0.85, abs=0.005)


@pytest.mark.parametrize(("readout", "in_sheet"), [("MEK1/2", False), ("ET-1", False), ("ET/MEK1", True)])
def test_a_name_that_the_model_lacks_is_no_formula(readout, in_sheet):
    network = nq.LogicNetwork.from_rules(["=> S", "S => MEK1", "=> ET"]).set("w(S)=0")
    with pytest.raises(nq.InputError, match=f"has no species '{readout}'"):
        nq.validate(network, replace(rows(readout), needs_rule=in_sheet), rule="absolute")
    spaced = replace(rows("MEK1 / 2"), needs_rule=in_sheet)
    assert nq.validate(network, spaced, rule="absolute").table["change"][0] == pytest.approx(0.5)


def test_sources_that_explain_alike_have_no_winner():
    study = nq.uq.combined(
        CHAIN, rows("A", "B"), vary={"w": "uniform(0, 1)"}, and_to_or=0, samples=64, seed=1
    )
    close = replace(study, shares=study.shares.assign(total=[0.55, 0.5], total_error=0.1))
    assert "cannot tell whether the parameters or the data" in close.finding()
    clear = replace(study, shares=close.shares.assign(total_error=0.01))
    assert "the parameters explain the most" in clear.finding()
