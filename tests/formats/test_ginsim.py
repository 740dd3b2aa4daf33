"""GINsim's files: levels, parameters, functions, and named conditions."""

import itertools
import random
import zipfile

import pytest
from boolean_oracles import GINSIM_TWINS, differences_from_twin, is_on

import netuq as nq

SWITCH = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE gxl SYSTEM "GINML_2_2.dtd">
<gxl><graph class="regulatory" id="g" nodeorder="In A B">
  <node id="A" name="Kinase" maxvalue="2">
    <value val="1"><exp str="In &amp; B"/></value><value val="2"><exp str="In &amp; !B"/></value>
  </node>
  <node id="B" maxvalue="1"><parameter idActiveInteractions=" A:B:1" val="1"/></node>
  <node id="In" maxvalue="1" input="true"/>
  <edge id="In:A" from="In" to="A" minvalue="1"/><edge id="B:A" from="B" to="A" minvalue="1"/>
  <edge id="A:B" from="A" to="B" effects="1:positive 2:negative"/>
</graph></gxl>"""
STATES = """<initialStates>
  <initialState name="high" value="A;2 B;*"/><input name="fed" value="In;1"/></initialStates>"""
MUTANTS = """<perturbationConfig><listOfPerturbations>
  <mutant name="B KO"><change target="B" min="0" max="0"/><link xlink:href="undeclared prefix"/></mutant>
  <mutant name="A weak"><change target="A" min="0" max="1"/></mutant>
  <mutant name="deaf"><regulatorChange regulator="B" target="A" value="0"/></mutant>
  <mutant name="B [A@1], In E1"><regulatorChange regulator="A" target="B" value="1"/>
    <change target="In" min="1" max="1"/></mutant>
  <mutant name="odd"><change target="B" min="0" max="0" condition="A"/></mutant>
</listOfPerturbations></perturbationConfig>"""


def load(tmp_path, text):
    (tmp_path / "model.ginml").write_text(text)
    return nq.load(tmp_path / "model.ginml")


@pytest.fixture
def archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "switch.zginml", "w") as file:
        for name, text in {
            "regulatoryGraph.ginml": SWITCH,
            "initialState": STATES,
            "mutant": MUTANTS,
        }.items():
            file.writestr(f"GINsim-data/{name}", text)
    return tmp_path / "switch.zginml"


def test_an_interaction_is_active_up_to_the_next_threshold(tmp_path):
    network = load(tmp_path, SWITCH)
    assert network.species_ids == ("In", "A_1", "A_2", "B")
    assert [reaction.rule for reaction in network.reactions] == [
        "=> In",
        "In => A_1",
        "!B & In => A_2",
        "A_1 & !A_2 => B",
    ]


def test_a_level_does_not_sag_on_the_way_to_the_next(tmp_path):
    state = nq.steady_state(load(tmp_path, SWITCH), condition="w(In)=1; clamp(B)=0.5")
    assert [state["A_1"], state["A_2"]] == pytest.approx([1, 0.5])


def test_a_level_has_no_stable_state_without_the_one_below(tmp_path):
    text = """<gxl><graph><node id="X" maxvalue="2"><parameter idActiveInteractions="e:1" val="1"/>
    <parameter idActiveInteractions="e:2" val="2"/></node>
    <edge id="e" from="X" to="X" effects="1:positive 2:positive"/></graph></gxl>"""
    found = nq.attractors(load(tmp_path, text), samples=50, seed=1, workers=1, boolean=True)
    assert sorted(found.boolean[["X_1", "X_2"]].to_numpy().tolist()) == [[0, 0], [1, 0], [1, 1]]


def test_a_parameter_may_name_a_plain_edge_with_its_threshold(tmp_path):
    text = SWITCH.replace('effects="1:positive 2:negative"', 'minvalue="2"').replace("A:B:1", "A:B:2")
    assert load(tmp_path, text).reactions[-1].rule == "A_2 => B"


def test_named_conditions_serve_as_values(archive, cli):
    with pytest.warns(nq.NetuqWarning, match="odd .it holds only in some states"):
        network = nq.load(archive)
    assert {name: str(condition) for name, condition in network.conditions.items()} == {
        "high": "y0(A_1)=1; y0(A_2)=1",
        "fed": "y0(In)=1; w(In)=1",
        "B KO": "clamp(B)=0",
        "A weak": "clamp(A_2)=0",
        "deaf": "",
        "B [A@1], In E1": "clamp(In)=1",
    }
    assert nq.steady_state(network.set("fed; B KO; tau(B)=2"))["A_2"] == pytest.approx(1)
    assert nq.steady_state(network.set("fed; A weak"))["B"] > 0.5
    assert cli("steady-state", archive, "--set", "fed", "--set", "B KO").code == 0
    with pytest.raises(nq.InputError, match="Did you mean fed"):
        network.set("feed")
    with pytest.warns(nq.NetuqWarning, match="named states and perturbations are not saved"):
        network.save(archive.with_suffix(".xml"))


@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
def test_a_mutant_of_one_interaction_changes_the_rules(archive, cli):
    network = nq.load(archive)
    assert nq.steady_state(network.set("fed; clamp(B)=1"))["A"] == pytest.approx(1)
    renamed = network.change_species("B", id="Brake")
    assert nq.steady_state(renamed.set("fed; deaf; clamp(Brake)=1"))["A"] == pytest.approx(2)
    state = nq.steady_state(network.set("B [A@1], In E1"), condition="clamp(A)=2")
    assert (state["In"], state["B"]) == pytest.approx((1, 1))
    assert cli("steady-state", archive, "--set", "deaf").code == 0
    for refused in (
        lambda: nq.steady_state(network, condition="fed; deaf"),
        lambda: nq.knockdowns(network, contexts={"mutant": "deaf"}),
        lambda: nq.fates(network, phenotypes="B", mutants="deaf"),
    ):
        with pytest.raises(nq.InputError, match=r"changes the rules.*set\('deaf'\)"):
            refused()


@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
def test_a_name_serves_wherever_a_condition_does(archive):
    network, few = nq.load(archive), {"samples": 8, "seed": 1, "workers": 1}
    assert nq.steady_state(network, condition="fed; B KO")["A"] == pytest.approx(2)
    assert nq.simulate(network, 1, condition="high")["A"][0] == pytest.approx(2)
    study = nq.uq.outputs(network, vary={"tau": "uniform(1, 2)"}, condition="fed; B KO", **few)
    assert study["A_2"] == pytest.approx(1)
    fates = nq.fates(network, phenotypes="A_2", condition="fed", mutants=["B KO", "A weak"], **few)
    assert fates.table["A_2"].droplevel("input")[["B KO", "A weak"]].tolist() == [1, 0]


@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
def test_a_gene_ends_a_pathway_and_is_exported_as_an_observable(archive):
    network = nq.load(archive).set("B KO")
    experiments = nq.Experiments((nq.Experiment("e", "all", "", "w(In)=1", "A", "increase"),))
    (route,) = nq.pathways(nq.validate(network, experiments)).routes
    assert (route.length, route.sign_possible) == (1, True)
    data = nq.Measurements([nq.Measurement("A", 2, 0.5)])
    problem = nq.Problem(network.set("fed"), data, priors={"tau(A_1)": "uniform(0.5, 2)"}, noise=0.1)
    problem.save(archive.with_suffix(".yaml"))
    back = nq.load_problem(archive.with_suffix(".yaml"))
    assert nq.likelihood(back).log_likelihood == pytest.approx(
        nq.likelihood(problem).log_likelihood, rel=1e-5
    )


@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
def test_where_a_gene_cannot_stand_its_levels_are_named(archive):
    with pytest.raises(nq.InputError, match=r"A has several levels.* A_1, A_2"):
        nq.simulate(nq.load(archive), 1, signals={"A": "pulse(0, 1)"})


@pytest.mark.parametrize("seed", range(25))
def test_every_case_gets_the_level_of_its_parameter_or_function(tmp_path, seed):
    rng = random.Random(seed)
    tops = {f"R{at}": rng.randint(1, 3) for at in range(rng.randint(1, 3))}
    thresholds = {
        name: sorted(rng.sample(range(1, top + 1), rng.randint(1, top))) for name, top in tops.items()
    }
    cases = list(itertools.product(*([None, *levels] for levels in thresholds.values())))
    parameters = {case: rng.randint(0, 2) for case in cases if rng.random() < 0.5}
    named = thresholds["R0"][-1] if seed % 2 else None
    parts = [f'<node id="{name}" maxvalue="{top}" input="true"/>' for name, top in tops.items()]
    for name, levels in thresholds.items():
        parts += [f'<edge id="{name}_{level}" from="{name}" to="T" minvalue="{level}"/>' for level in levels]
    parts.append('<node id="T" maxvalue="2">')
    for case, level in parameters.items():
        active = " ".join(f"{name}_{at}" for name, at in zip(tops, case, strict=True) if at)
        parts.append(f'<parameter idActiveInteractions="{active}" val="{level}"/>')
    if named:
        parts.append(f'<value val="2"><exp str="!R0:{named}"/></value>')
    network = load(tmp_path, f"<gxl><graph>{''.join(parts)}</node></graph></gxl>")
    for levels in itertools.product(*(range(top + 1) for top in tops.values())):
        state, case = {}, []
        for (name, top), level in zip(tops.items(), levels, strict=True):
            state |= {f"{name}_{k}" if top > 1 else name: level >= k for k in range(1, top + 1)}
            case.append(max((at for at in thresholds[name] if at <= level), default=None))
        expected = parameters.get(tuple(case), 2 if named and case[0] != named else 0)
        assert [is_on(network, f"T_{k}", state) for k in (1, 2)] == [expected >= 1, expected >= 2]


def test_a_regulator_without_effect_leaves_the_rule(tmp_path):
    text = """<gxl><graph><node id="A" input="true"/><node id="B" input="true"/>
    <node id="C"><parameter idActiveInteractions="a" val="1"/>
    <parameter idActiveInteractions="a b" val="1"/></node>
    <edge id="a" from="A" to="C"/><edge id="b" from="B" to="C"/></graph></gxl>"""
    assert load(tmp_path, text).reactions[-1].rule == "A => C"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("In &amp; B", "In &amp; Bb", "Node A: Unknown species 'Bb'"),
        (" A:B:1", " A:B:3", "Unknown interaction 'A:B:3'"),
        ('val="2"', 'val="3"', "above its maxvalue"),
        ('maxvalue="2"', 'maxvalue="two"', "whole number"),
        ('maxvalue="2"', 'maxvalue="500"', "limit is 100"),
        ('from="B"', 'from="Z"', "Unknown node of the edge B:A"),
        ('class="regulatory"', 'class="dynamic"', "no regulatory graph"),
        ('SYSTEM "GINML_2_2.dtd"', '[<!ENTITY a "b">]', "entity"),
        ("</gxl>", "", "cut off"),
        ("<edge", "<a>" * 5000 + "<edge", "depth of nested XML"),
    ],
)
def test_a_fault_is_named(tmp_path, old, new, message):
    with pytest.raises(nq.InputError, match=message):
        load(tmp_path, SWITCH.replace(old, new))


def test_too_many_cases_are_refused(tmp_path):
    parts = [f'<node id="R{at}"/><edge id="e{at}" from="R{at}" to="T"/>' for at in range(70)]
    with pytest.raises(nq.InputError, match="number of cases"):
        load(tmp_path, f'<gxl><graph>{"".join(parts)}<node id="T" basevalue="1"/></graph></gxl>')


def test_it_is_not_written(tmp_path):
    with pytest.raises(nq.InputError, match="sbml-qual"):
        load(tmp_path, SWITCH).save(tmp_path / "copy.zginml")


@pytest.mark.corpus
@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
@pytest.mark.parametrize("name", GINSIM_TWINS)
def test_a_published_model_has_the_functions_of_its_sbml_twin(name):
    assert differences_from_twin(name) == []
