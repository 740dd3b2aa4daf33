"""Screens of drugs, their pairs and their mechanism, against closed forms and published values."""

import json

import numpy as np
import pandas as pd
import pytest
from support import CORPUS, hill

import netuq as nq

HEADER = "drug,target,action,binding,dose"
ROWS = [
    "blockB,B,antagonist,non-competitive,",
    "twin,B,Inhibitor,Noncompetitive,",
    "blockC,C,antagonist,competitive,0.1",
    "both,B,agonist,non-competitive,",
    "Both,D,antagonist,non-competitive,",
]
NETWORK = nq.LogicNetwork.from_rules(["=> A", "A => B", "B => C", "=> D", "D => E"]).set("w(A)=0.2; w(D)=0.5")
STIMULUS = "w(A)=0.7"
B = hill(0.7)


@pytest.fixture
def table(tmp_path):
    def write(*rows, header=HEADER):
        (tmp_path / "drugs.csv").write_text("\n".join([header, *(rows or ROWS)]))
        return tmp_path / "drugs.csv"

    return write


def changes(result, readout):
    return result.table.xs(readout, level="readout")["change"].tolist()


def test_a_library_is_ranked_toward_its_aim(table):
    result = nq.drugs(NETWORK, table(), dose=0.5, background=STIMULUS, aim="lower C")
    expected = np.array([hill(B / 2), hill(B / 2), hill(B - 0.1), hill(B / 2 + 0.5)]) - hill(B)
    assert changes(result, "C") == pytest.approx(expected)
    assert result.ranking.index.tolist() == [("blockB", 0.5), ("twin", 0.5), ("blockC", 0.1), ("both", 0.5)]
    assert result.ranking["score"].tolist() == pytest.approx(-expected)
    assert "blockB and 1 more" in result.summary()
    assert result.problems() == ["The table's own dose holds, and not 0.5, for blockC."]
    raised = nq.drugs(NETWORK, table(), aim=["raise C", "lower E"], readouts="A")
    assert (raised.ranking.index[0][0], raised.readouts) == ("both", ("A", "C", "E"))


def test_doses_contexts_times_and_samples_together(table, tmp_path):
    weights, times = np.linspace(0.5, 1, 5), np.array([1.0, 2.0])
    draws = nq.Draws(("w(r2)",), weights[:, None].copy())
    options = {"dose": [0, 0.25, 1], "each_input": 0.9, "until": list(times), "vary": draws}
    result = nq.drugs(NETWORK.set("clamp(A)=0.7"), table(), **options)
    found = result.table.xs(("blockB", 0.25, "D", "B"), level=["drug", "dose", "context", "readout"])
    rise = -0.25 * B * (1 - np.exp(-times))
    np.testing.assert_allclose(found["change"], rise * weights.mean(), atol=1e-6)
    np.testing.assert_allclose(found["change_low"], rise * np.quantile(weights, 0.975), atol=1e-6)
    assert (
        result.at("D", 2).table["change"].tolist()
        == result.table.query("context == 'D' and time == 2")["change"].tolist()
    )
    assert list(result.figures()) == ["heat_map", "doses"]
    assert json.loads(result.to_json())["contexts"] == ["baseline", "A", "D"]
    result.save(tmp_path / "all.xlsx")


def test_a_drug_adds_to_one_in_the_context(table):
    contexts = {"plain": STIMULUS, "treated": f"{STIMULUS}; noncompetitive_antagonist(B)=0.5"}
    result = nq.drugs(NETWORK, table(), dose=0.5, only="blockB", contexts=contexts)
    assert changes(result, "B") == pytest.approx([-B / 2, -B / 4])


def test_a_drug_by_name_in_an_experiment(table):
    treatment = nq.load_drugs(table()).condition(NETWORK, ["blockB", "twin"], dose=0.5)
    assert str(treatment) == "noncompetitive_antagonist(B)=0.75"
    rows = pd.DataFrame(
        {
            "control": [STIMULUS],
            "treatment": f"{STIMULUS}; {treatment}",
            "readout": "C",
            "observed": "decrease",
        }
    )
    validation = nq.validate(NETWORK, nq.load_experiments(rows))
    assert validation.accuracy == 1
    assert nq.pathways(validation).table["sign_possible"].all()


def test_a_drug_scales_a_kinetic_parameter_whatever_its_sample(table, antimony):
    model = antimony("model m; species X = 0; -> X; k; X -> ; d * X; k = 2; d = 1; end")
    path = table("less,k,antagonist", "more,d,agonist", header="drug,target,action")
    assert changes(nq.drugs(model, path, dose=0.25), "X") == pytest.approx([-0.5, -0.4], abs=1e-5)
    draws = nq.Draws(("k",), np.array([[4.0], [8.0]]))
    result = nq.drugs(model, path, dose=0.25, vary=draws, contexts={"sampled": "", "set": "k=1"})
    assert changes(result, "X") == pytest.approx([-1.5, -0.25, -1.2, -0.2], abs=1e-5)
    with pytest.raises(nq.InputError, match=r"row 2.*X is a species"):
        nq.drugs(model, table("a,X,antagonist", header="drug,target,action"))


def test_pairs_give_the_additive_and_the_bliss_synergy(table):
    result = nq.drug_pairs(NETWORK, table(), dose=0.5, contexts={"on": STIMULUS}, readouts=["C", "E"])
    found = result.table.droplevel("context")
    control, effect = hill(B), hill(B) - hill(hill(0.2))
    for pair, levels in {
        ("blockB", "blockC"): [hill(B / 2), hill(B - 0.1), hill(B / 2 - 0.1)],
        ("blockB", "twin"): [hill(B / 2), hill(B / 2), hill(B / 4)],
        ("twin", "both"): [hill(B / 2), hill(B / 2 + 0.5), hill(B / 4 + 0.25)],
    }.items():
        first, second, both = np.array(levels) - control
        a, b, ab = np.maximum(-np.array([first, second, both]) / effect, 0)
        row = found.loc[*pair, "C"]
        assert [row["interaction"], row["bliss"]] == pytest.approx(
            [both - first - second, ab - a - b + a * b]
        )
    assert found.xs("E", level="readout")["bliss"].isna().all()
    assert result.matrix("C", of="bliss").at["both", "twin"] == row["bliss"]
    assert "Bliss" in result.summary()
    assert result.plot(of="bliss").axes


@pytest.mark.parametrize("stimulus", [STIMULUS, "w(A)=steps(0: height); height=0.7"])
def test_the_unstimulated_level_keeps_the_rest_of_the_background(table, stimulus):
    options = {"background": f"{stimulus}; ymax(C)=0.5", "unstimulated": "w(A)=0.1", "readouts": "C"}
    result = nq.drug_pairs(NETWORK, table(), **options)
    assert result.stimulus.mean == pytest.approx([(hill(B) - hill(hill(0.1))) / 2], abs=1e-6)


def test_partners_of_a_drug(table):
    result = nq.drug_pairs(NETWORK, table(), only=["both", "twin"], partners="blockC")
    assert [key[:2] for key in result.table.index[::2]] == [("both", "blockC"), ("twin", "blockC")]
    assert "needs a stimulus" in result.summary()


def test_the_mechanism_names_the_knockdowns_on_the_path(table):
    result = nq.drug_mechanism(NETWORK, table(), "blockB", dose=0.5, background=STIMULUS, readouts="C")
    found = result.table.droplevel("readout")
    assert found["effect"].iloc[0] == pytest.approx(hill(B / 2) - hill(B))
    assert found["role"].to_dict() == dict.fromkeys("ABC", "abolishes") | dict.fromkeys("DE", "none")
    assert "abolished without A, B" in result.summary()
    assert {text.get_text() for text in result.plot().axes[0].texts} == set("ABC")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"dose": 0}, "the dose is 0"),
        ({"readouts": "E"}, "no path leads"),
        ({"background": "clamp(B)=1"}, "is clamped"),
        ({"background": "ymax(B)=0"}, "is knocked out"),
    ],
)
def test_a_drug_that_can_do_nothing_is_reported(table, options, reason):
    first, second = nq.drugs(NETWORK, table(), only="twin", **options).problems()
    assert reason in first
    assert first.endswith("twin.")
    assert second == "No readout changes under 1 drug: twin."


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x,b,agonist,competitive,", "Did you mean B"),
        ("x,B,agonist,competitive,1.5", "from 0 to 1"),
        ("blockB,B,agonist,competitive,", "both an agonist and an antagonist"),
        ("blockB,B,antagonist,competitive,", "another binding"),
        ("x,B,blocker,competitive,", "agonist or antagonist"),
        ("x,B,agonist,,", "competitive or non-competitive"),
        ("x,,agonist,competitive,", "is empty"),
    ],
)
def test_a_bad_row_is_named(table, row, message):
    with pytest.raises(nq.InputError, match=f"drugs.csv, row 3: .*{message}"):
        nq.drugs(NETWORK, table(ROWS[0], row))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dose": 2}, "from 0 to 1"),
        ({"aim": "C"}, "'lower' or 'raise'"),
        ({"only": "twine"}, "Did you mean twin"),
    ],
)
def test_bad_options(table, options, message):
    with pytest.raises(nq.InputError, match=message):
        nq.drugs(NETWORK, table(), **options)


def test_the_published_layout_gives_the_same_drugs(table):
    own = nq.load_drugs(table())["both"]
    header = "Drug,IsAgonist,AgonistTarget,IsAntagonist,AntagonistTarget,DrugAction"
    library = nq.load_drugs(
        table("both,Yes,B,Yes,D,Non-Competitive", "two,No,,Yes,B;D,Competitive", header=header)
    )
    assert library["both"] == own
    assert [action.target for action in library["two"].actions] == ["B", "D"]


def test_the_command_and_a_study_write_a_row_per_drug_context_and_readout(table, cli, tmp_path):
    NETWORK.save(tmp_path / "model.xml")
    contexts = ["--context", f"on: {STIMULUS}", "--context", "rest:"]
    assert (
        cli(
            "drugs", tmp_path / "model.xml", table(), "--dose", 0.5, *contexts, "-o", tmp_path / "out.csv"
        ).code
        == 0
    )
    found = pd.read_csv(tmp_path / "out.csv").set_index(["drug", "context", "readout"])["change"]
    assert (len(found), found["twin", "on", "B"]) == (4 * 2 * 5, pytest.approx(-B / 2))
    entry = {"run": "drugs", "drugs": "drugs.csv", "dose": 0.5, "contexts": {"on": STIMULUS, "rest": ""}}
    (tmp_path / "study.yaml").write_text(json.dumps({"model": "model.xml", "analyses": [entry]}))
    stored = nq.run_study(tmp_path / "study.yaml", tmp_path / "results")["drugs"].table()
    assert stored["change"].tolist() == pytest.approx(found.tolist())


@pytest.mark.corpus
@pytest.mark.parametrize("engine", ["compiled", "roadrunner"])
def test_the_reference_effects_on_hypertrophy(engine):
    expected = {
        "Atorvastatin": 0.76181,
        "Agmatine": 0.76364,
        "Acetylsalicylic acid": -0.00893,
        "AMG-510": -0.16185,
        "Acepromazine": -0.08555,
        "Adapalene": -0.03795,
    }
    network = nq.load(CORPUS / "netflux" / "virtualscreen_hypertrophy.xlsx")
    options = {"only": list(expected), "background": "w(PE)=0.1", "engine": engine, "workers": 1}
    result = nq.drugs(network, CORPUS / "drugs" / "DrugsToSimulate.csv", readouts="CellArea", **options)
    assert changes(result, "CellArea") == pytest.approx(list(expected.values()), abs=6e-6)
    assert result.table["control"].iloc[0] == pytest.approx(0.23636, abs=6e-6)


def test_a_drug_is_titrated_from_0_to_1():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"]).set("w(A)=1")
    curve = nq.dose_response(network, "noncompetitive_antagonist(B)", points=3, workers=1)
    assert curve.table["B"].to_numpy() == pytest.approx([1, 0.5, 0], abs=1e-6)


@pytest.fixture
def computed(tmp_path):
    (tmp_path / "computed.ant").write_text(
        "-> X; k3; X -> ; X; X = 0; k1 = 1; k2 = 2 * k1; k3 = 3 * k2; species Y = total; total = 3\n"
        "late = 1; at time > 1: late = 2"
    )
    return nq.load(tmp_path / "computed.ant")


def blockers(*targets):
    return pd.DataFrame({"drug": targets, "target": targets, "action": "antagonist"})


def test_a_computed_parameter_is_scaled_from_its_value_in_the_run(computed):
    contexts = {"more": "k1=5; total=10", "set": "k2=4"}
    result = nq.drugs(computed, blockers("k2", "y0(Y)"), dose=0.5, contexts=contexts)
    assert changes(result, "X") == pytest.approx([-15, -6, 0, 0], abs=1e-5)
    assert changes(result, "Y") == pytest.approx([0, 0, -5, -1.5], abs=1e-5)
    pairs = nq.drug_pairs(computed, blockers("k3", "k2", "k1"), dose=0.5, readouts="X")
    assert pairs.table["change"].tolist() == pytest.approx([-4.5] * 3)
    treatment = nq.load_drugs(blockers("k3", "k2", "k1")).condition(computed, ["k3", "k2", "k1"], dose=0.5)
    assert treatment.constants == {"k1": 0.5, "k2": 0.5, "k3": 0.75}
    mechanism = nq.drug_mechanism(computed, blockers("k2"), "k2", readouts="X", targets=["k1", "k2"])
    assert mechanism.table["remaining"].tolist() == pytest.approx([0, 0], abs=1e-6)
    halved = nq.knockdowns(computed, targets="k3", scale=0.5, background="k1=5")
    assert halved.table.at["X", "k3"] == pytest.approx(-15)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("k3", {"vary": {"k1": "uniform(4, 6)"}}, "computes k3 from k1"),
        ("k3", {"background": "k1=steps(0: 2, 1: 3)"}, "computes k3 from k1"),
        ("late", {}, "only its first value"),
    ],
)
def test_a_factor_that_would_not_hold_is_refused(computed, target, options, message):
    with pytest.raises(nq.InputError, match=message):
        nq.drugs(computed, blockers(target), **options)


def test_without_a_control_nothing_is_said_to_have_no_effect(table):
    toggle = nq.LogicNetwork.from_rules(["!B => A", "!A => B", "A => C"]).set("n=4")
    library = table("a,A,antagonist,competitive,", "b,B,antagonist,competitive,")
    for result in (
        nq.knockdowns(toggle),
        nq.drugs(toggle, library, aim="lower C"),
        nq.drug_pairs(toggle, library),
        nq.drug_mechanism(toggle, library, "a"),
    ):
        assert (
            result.summary().splitlines()[1].startswith("No change is known, because the run of the control")
        )
    mixed = nq.drugs(toggle, library, aim="lower C", contexts={"tied": "", "on": "y0(A)=1"}).summary()
    assert "tied: no change is known" in mixed and "on: a (" in mixed
    ranking = nq.drugs(toggle, library, aim="lower C", contexts={"tied": "", "on": "y0(A)=1"}).ranking
    alone = nq.drugs(toggle, library, aim="lower C", background="y0(A)=1").ranking["score"]
    assert ranking["best_score"].to_dict() == ranking["worst_score"].to_dict() == alone.to_dict()
    assert {*ranking["best_in"], *ranking["worst_in"]} == {"on"}


def test_pairs_and_a_mechanism_take_one_dose(table):
    with pytest.raises(nq.InputError, match="Give one dose"):
        nq.drug_pairs(NETWORK, table(), dose=[0.2, 0.5])
    with pytest.raises(nq.InputError, match="Give one dose"):
        nq.drug_mechanism(NETWORK, table(), "twin", dose=[0.2, 0.5])


def test_a_context_may_be_called_by_a_number(table):
    result = nq.drugs(NETWORK, table(), contexts={level: {"w(A)": level} for level in (0, 0.7)}, readouts="B")
    assert result.at(0.7).table["control"].iloc[0] == pytest.approx(B)
