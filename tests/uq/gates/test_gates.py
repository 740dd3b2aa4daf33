from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import netuq as nq

TWELVE = ["BNP", "bMHC", "CaN", "Cx43", "CellArea", "FAK", "PKC", "ERK12", "HDAC", "PrSynth", "CREB", "sACT"]


@pytest.fixture(scope="module")
def ranking(mechano):
    return nq.uq.edits(*mechano)


@pytest.mark.parametrize(
    ("options", "mean", "sd"),
    [
        ({"and_to_or": 0.5}, 0.624, 0.043),
        ({"and_to_or": 0, "or_to_and": 0.5}, 0.351, 0.095),
        ({}, 0.465, 0.113),
    ],
)
def test_the_reference_distributions(mechano, options, mean, sd):
    study = nq.uq.gates(*mechano, samples=20_000, seed=1, **options)
    # The reference is rounded, and has as many samples and so the same error.
    tolerance = 0.0005 + 4 * np.sqrt(2) * study.standard_error
    assert (study.mean, study.sd, study.failed) == pytest.approx((mean, sd, 0), abs=tolerance)


def test_a_given_set_of_switches_is_scored_and_saved(mechano, tmp_path):
    study = nq.uq.gates(*mechano, switch=TWELVE)
    assert study.correct.tolist() == [97]
    assert sorted(study.switched(0)) == sorted(TWELVE)
    study.model(0).save(tmp_path / "switched.xlsx")
    assert nq.validate(nq.load(tmp_path / "switched.xlsx"), mechano[1]).correct == 97


def test_no_switch_gives_the_network_as_it_is(mechano):
    assert nq.uq.gates(*mechano, and_to_or=0, or_to_and=0, samples=3).correct.tolist() == [134] * 3


def test_a_network_without_gates_is_warned_of(fan):
    with pytest.warns(nq.NetuqWarning, match="no AND gate"):
        assert nq.uq.gates(*fan, and_to_or=0.5).mean == 1


@pytest.mark.parametrize(
    "vary", [{"w": "uniform(0.7, 1)"}, nq.Draws(("w(r6)", "w(r7)"), np.array([[0.2, 1], [0.9, 0.4]]))]
)
def test_parameters_are_drawn_before_gates_are_switched(mechano, vary):
    one, two = (nq.uq.gates(*mechano, vary=vary, samples=3000, seed=1, workers=n) for n in (1, 2))
    assert np.array_equal(one.correct, two.correct)
    assert one.draws().to_frame()["w(r6)"].nunique() > 1
    for sample in (0, 1500, one.correct.argmax()):
        assert nq.validate(one.model(sample), mechano[1]).correct == one.correct[sample]


def test_all_combinations_are_exact(mechano):
    network, experiments = mechano
    study = nq.uq.gate_combinations(*mechano, among=["MLP", "ET1", "Ca"])
    counts = [nq.validate(network.switch(*study.switched(at)), experiments).correct for at in range(8)]
    assert study.correct.tolist() == counts
    assert (study.sd, study.standard_error) == pytest.approx((np.std(counts) / 172, 0))
    assert study.best["correct"].tolist() == sorted(counts, reverse=True)
    assert study.best["switched"].iloc[0] == "; ".join(study.switched(np.argmax(counts)))


def test_single_switches_have_their_reference_counts_and_inert_ones_are_marked(ranking):
    table = ranking.table
    expected = {"MLP": 135, "HDAC": 119, "AT1R": 141, "ET1": 140, "Ca": 96}
    assert {gate: table.loc[f"switch {gate}", "correct"] for gate in expected} == expected
    assert table["kind"].value_counts().to_dict() == {"deletion": 124, "OR to AND": 33, "AND to OR": 19}
    assert set(table["target"][table["inert"]]) == {
        "AngII",
        "Dysgl",
        "gp130",
        "Integrin",
        "LTCC",
        "NHE",
        "sGC",
    }
    assert table["correct"].is_monotonic_decreasing
    assert (table["gained"] - table["lost"]).tolist() == (table["correct"] - 134).tolist()


@pytest.mark.parametrize("dialect", ["netflux", "mean-normalised"])
def test_a_deletion_is_the_network_without_that_reaction(experiments_of, dialect):
    rules = ["=> A", "=> B", "!A => C", "B => C", "A & !C => D", "!D => E", "C => E"]
    network = nq.LogicNetwork.from_rules(rules, dialect=dialect).set("w=0.8; w(B)=0.3")
    outcomes = {"C": "decrease", "D": "increase", "E": "decrease"}
    experiments = experiments_of(
        *(("w(A)=0", "", *pair) for pair in outcomes.items()), ("", "ymax(B)=0", "C", "decrease")
    )
    result = nq.uq.edits(network, experiments, kind="deletion")
    assert set(result.table["target"]) == {f"r{number}" for number in range(2, 8)}
    for edit, row in result.table.iterrows():
        without = replace(
            network, reactions=tuple(one for one in network.reactions if one.id != row["target"])
        )
        expected = nq.validate(without, experiments)
        assert row["correct"] == expected.correct
        assert nq.validate(result.model(edit), experiments).treatment == pytest.approx(expected.treatment)


def test_the_regression_is_least_squares_with_correction_and_stepwise_selection(mechano):
    result = nq.uq.gate_regression(*mechano, samples=100, seed=1)
    table, accuracy = result.table, result.study.accuracy
    switches = result.study.draws().to_frame()[[f"switch({gate})" for gate in table.index]].to_numpy()

    def fit(chosen):
        columns = np.column_stack([np.ones(100), switches[:, chosen]])
        effects, (residual,), *_ = np.linalg.lstsq(columns, accuracy)
        errors = np.sqrt(np.diag(np.linalg.inv(columns.T @ columns)) * residual / (100 - len(effects)))
        return effects[1:], errors[1:], 100 * np.log(residual) + 2 * len(effects)

    effects, errors, _ = fit(np.ones(19, dtype=bool))
    p = 2 * stats.t.sf(abs(effects / errors), 80)
    expected = np.column_stack([effects, errors, p, stats.false_discovery_control(p)])
    assert table[["effect", "standard_error", "p", "p_adjusted"]].to_numpy() == pytest.approx(expected)
    selected = table["selected"].to_numpy()
    assert 5 < selected.sum() < 19
    assert table["stepwise_effect"][selected].to_numpy() == pytest.approx(fit(selected)[0])
    assert all(fit(selected ^ other)[2] > fit(selected)[2] for other in np.eye(19, dtype=bool))


def test_a_regression_of_constant_accuracy_says_so(mechano):
    result = nq.uq.gate_regression(*mechano, among=["sGC", "NHE"], samples=30, seed=1)
    assert "constant" in result.summary()
    assert result.table["p"].isna().all()
    assert result.table["inert"].all()


def test_a_regression_that_fits_exactly_selects_only_what_matters(mechano):
    table = nq.uq.gate_regression(*mechano, among=["HDAC", "sGC"], samples=30, seed=1).table
    assert table["effect"].tolist() == pytest.approx([-15 / 172, 0])
    assert table["selected"].tolist() == table["significant"].tolist() == [True, False]


def test_a_switched_network_still_fits_experiments_that_count_its_reactions(tmp_path):
    rules = ["=> A", "A & B => C", "A => D", "C => D", "=> B", "B => E", "=> F", "F => E"]
    network = nq.LogicNetwork.from_rules(rules).set("w(A)=0.6; w(B)=0; w(F)=0")
    rows = nq.Experiments(
        nq.Experiment("e", "all", "", f"w({number})=1", readout, outcome)
        for number, outcome in ((5, "increase"), (7, "no change"))
        for readout in "BCD"
    )
    study, edits = nq.uq.gate_combinations(network, rows, among="all"), nq.uq.edits(network, rows)
    models = [*map(study.model, range(study.samples)), *map(edits.model, edits.table.index)]
    for model, correct in zip(models, [*study.correct, *edits.table["correct"]], strict=True):
        model.save(tmp_path / "model.csv")
        assert nq.validate(nq.load(tmp_path / "model.csv"), rows).correct == correct
        assert [model.reactions[at].rule for at in (4, 6)] == ["=> B", "=> F"]


def test_a_gate_whose_reaction_an_experiment_blocks_is_not_edited():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "A => C", "B => C", "A & B => D"])
    rows = nq.Experiments([nq.Experiment("e", "all", "", "w(r3)=0", "C", "decrease")])
    assert list(nq.uq.edits(network, rows, kind="switch").table.index) == ["switch D"]


def test_no_switch_brings_back_a_deleted_reaction():
    rules = ["=> A", "=> X", "A => B", "X => B", "A => C", "B => C", "X => C", "A => D", "B => D"]
    network = nq.LogicNetwork.from_rules(rules).set("w(X)=0; w(r4)=0; w(r7)=0")
    rows = nq.Experiments(nq.Experiment("e", "all", "w(A)=0", "", name, "increase") for name in "BCD")
    with pytest.warns(nq.NetuqWarning, match="a reaction of weight 0: C. "):
        study = nq.uq.gates(network, rows, or_to_and=0.5, samples=20, seed=1)
        revisions = nq.revise(network, rows, kinds="switch").table["revision"]
        trained = nq.train(network, rows, gates=0.5, alpha=0.05, steps=20, seed=1).gates.index
    assert (study.design.names, study.mean) == (("switch(D)",), 1)
    assert (list(revisions), list(trained)) == (["switch D to AND"], ["D"])
