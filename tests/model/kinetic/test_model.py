import pickle

import pytest

import netuq as nq

DECAY = "compartment C = 2; species A in C = 3; J: A -> ; C * k2 * A; k2 = 2 * k1; k1 = 1; all := C * A"
CASCADE = """
    species $S, K1, K2, K3, K4; S = 1; K1 = 0; K2 = 0; K3 = 0; K4 = 0; f1 = 1000; f2 = 0
    -> K1; 2 * S / (1 + f1 * K4) * (1 - K1) - 8 * K1
    -> K2; 3 * K1 / (1 + f2 * K4) * (1 - K2); K2 -> ; 3 * K2
    K3' = 4 * K2 * (1 - K3) - 4 * K3
    -> K4; 10 * K3 * (1 - K4) / (1.1 - K4); K4 -> ; 2 * K4
"""


def rules(model, **options):
    with pytest.warns(nq.NetuqWarning) as caught:
        network = model.to_logic(**options)
    assert any("approximation" in str(one.message) for one in caught)
    return [reaction.rule for reaction in network.reactions]


def test_initial_assignments_follow_a_change(antimony):
    model = antimony(DECAY)
    changed = pickle.loads(pickle.dumps(model.set("k1=5")))
    assert (model.parameter("k2").value, changed.parameter("k2").value) == (2, 10)
    assert changed.set("k2=7").parameter("k2").value == 7
    assert changed != model and hash(changed) == hash(model.set({"k1": 5}))


def test_names(antimony):
    model = antimony(DECAY)
    assert [model.parameter(name).name for name in ("A", "y0(k1)", "C")] == ["y0(A)", "k1", "C"]
    assert [model.signal_target(name).name for name in ("A", "k1", "all")] == ["clamp(A)", "k1", "clamp(all)"]
    assert [one.name for one in model.select("parameters")] == ["k1"]
    for text, message in {
        "k11=1": "Did you mean k1",
        "all=1": "clamp",
        "C=0": "above 0",
        "w(J)=1": "R1.k1",
    }.items():
        with pytest.raises(nq.InputError, match=message):
            model.set(text)


@pytest.mark.parametrize("bundled", [False, True])
def test_the_cascade_as_logic(antimony, bundled):
    model = nq.load("cascade") if bundled else antimony(CASCADE)
    assert rules(model) == ["=> S", "S & !K4 => K1", "K1 => K2", "K2 => K3", "K3 => K4"]


def test_own_feedback_counts_but_decay_does_not(antimony):
    model = antimony("species A = 1, B = 1; A' = A^2 / (1 + A^2) - A; B' = u / (1 + B) - A * B; u = 1")
    assert rules(model, inputs=["u"]) == ["=> u", "A => A", "u & !B & !A => B"]


def test_an_influence_of_mixed_sign_is_reported(antimony):
    model = antimony("species $A = 1, B = 0; B' = A / (1 + A^2) - B")
    with pytest.warns(nq.NetuqWarning) as caught:
        model.to_logic()
    assert any("A to B" in str(one.message) for one in caught)
