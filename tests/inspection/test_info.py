import pytest

import netuq as nq


def findings(model):
    return nq.info(model).headline()["findings"]


def test_the_mechanosignalling_network(cli):
    facts = cli("info", "mechano", "--json").json
    assert [facts[key] for key in ("kind", "species", "reactions")] == ["logic", 94, 135]
    assert (facts["and_gates"], facts["or_gates"], len(facts["inputs"])) == (19, 33, 11)
    assert facts["loops"] == [] and facts["findings"] == {}


@pytest.mark.parametrize(
    ("rules", "change", "expected"),
    [
        (["A & !Z => B"], "", {"unproduced": ("Z",)}),
        (["=> Z"], "", {"isolated": ("Z",)}),
        (["Y => Z", "Z => Y"], "", {"unreached": ("Y", "Z")}),
        ([], "w(A)=0", {"inputs_off": ("w(A)",)}),
        (["A & !B => C", "!B & A => C"], "", {"duplicate_rules": ("r3 (A & !B => C) = r4 (!B & A => C)",)}),
        (["A => b"], "", {"similar_ids": ("B and b",)}),
        (["A & A => C"], "", {"repeated_reactants": ("r3 (A & A => C)",)}),
        (["A & !A => C"], "", {"contradictions": ("r3 (A & !A => C)",)}),
        ([], "w(r2)=0; ymax(A)=0", {"switched_off": ("w(r2)", "ymax(A)")}),
        ([], "clamp(B)=1", {"clamped": ("B",)}),
        ([], "EC50(r2)=0.7", {"high_EC50": ("r2 (A => B)",)}),
    ],
)
def test_each_check_finds_its_own_fault_alone(rules, change, expected):
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", *rules]).set(change)
    assert findings(network) == expected
    assert repr(nq.info(network)).count("Caution") == 1


def test_loops_have_signs_and_groups():
    rules = ["=> S", "S & !C => A", "A => B", "B => C", "C & !Y => X", "!X => Y", "Y => Y"]
    result = nq.info(nq.LogicNetwork.from_rules(rules))
    loops = result.tables()["loops"]
    assert dict(zip(loops["loop"], loops["sign"], strict=True)) == {
        "Y -| X -| Y": "positive",
        "C -| A -> B -> C": "negative",
    }
    assert [set(group) for group in result.feedback.groups] == [set("ABC"), set("XY")]
    assert result.feedback.self_loops == ("Y",)


def test_a_kinetic_model(cli):
    facts = cli("info", "cascade", "--json").json
    assert (facts["kind"], facts["reactions"]) == ("kinetic", len(nq.load("cascade").reactions))
    assert facts["loops"] == [["K1", "K2", "K3", "K4"]]


def test_the_checks_of_a_kinetic_model(tmp_path):
    (tmp_path / "m.ant").write_text(
        "species lone; R1: A -> B; k * A; R2: A -> B; k * A; R3: C -> B; k * (C - B);"
        "A = 0; B = 1; C = 0; lone = 1; k = 1; spare = 2"
    )
    assert findings(nq.load(tmp_path / "m.ant")) == {
        "unproduced": ("A (which starts at 0)",),
        "isolated": ("lone",),
        "duplicate_rules": ("R1 = R2",),
        "unused_parameters": ("spare",),
    }
