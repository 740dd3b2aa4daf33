from itertools import pairwise, product

import networkx as nx
import pytest
from support import random_network

import netuq as nq
from netuq.validation import shortest_paths as paths


def traced(rules, *rows, settings="w(A)=0.8", **options):
    network = nq.LogicNetwork.from_rules(rules).set(settings)
    experiments = nq.Experiments(tuple(nq.Experiment(f"e{at}", "all", *row) for at, row in enumerate(rows)))
    return nq.pathways(nq.validate(network, experiments, **options))


def test_the_reference_values_of_the_inhibition_experiments():
    result = nq.pathways(nq.validate(nq.load("mechano"), nq.load_experiments("mechano").group("inhibition")))
    assert result.disconnected == 11
    correct = result.disconnected_pairs.query("correct")
    assert set(zip(correct["perturbed"], correct["readout"], strict=True)) == {
        ("ET1R", "STAT"),
        ("PI3K", "JNK"),
    }
    expected = {1: (15, 17), 2: (14, 15), 3: (16, 19), 4: (11, 14), 5: (13, 21), 6: (9, 14), 7: (2, 6)}
    expected |= dict.fromkeys((9, 10, 12), (0, 1))
    assert {row.Index: (row.correct, row.total) for row in result.by_length[:-1].itertuples()} == expected
    assert {at: tuple(one.values()) for at, one in result.headline()["by_length"].items()} == expected
    assert sum(result.reasons.values()) == 120 - 82
    assert sum(abs(bar.get_width()) for bar in result.plot().axes[0].patches) == 120


def test_each_reason():
    result = traced(
        ["=> A", "A => B", "!B => C", "B => D", "=> E"],
        ("", "ymax(A)=0", "C", "increase"),
        ("", "ymax(A)=0", "E", "decrease"),
        ("", "ymax(A)=0", "C", "decrease"),
        ("", "ymax(A)=0", "D", "decrease"),
        ("", "ymax(A)=0", "D", "increase"),
        ("", "ymax(A)=0", "B", "no change"),
        ("", "ymax(A)=0", "A", "decrease"),
        settings="w(A)=0.8; w(r4)=0.01",
    )
    reasons = ["", "no path", "wrong sign", "below threshold", "wrong sign", "unobserved change", ""]
    assert [route.reason for route in result.routes] == reasons
    assert [route.length for route in result.routes] == [2, None, 2, 2, 2, 1, 0]
    assert [route.sign_possible for route in result.routes] == [True, False, False, True, False, None, True]
    assert result.routes[0].route == "A -> B -| C"


def test_only_what_differs_is_perturbed_and_a_held_species_blocks_the_path():
    result = traced(
        ["=> A", "A => B", "B => C", "C => D"],
        ("w(A)=0.5", "w(A)=0.5; ymax(C)=0; ymax(B)=1", "D", "decrease"),
        ("", "w(A)=1; ymax(C)=0.5", "D", "increase"),
        ("ymax(B)=0", "ymax(B)=0; w(A)=1", "D", "increase"),
        ("w(r3)=0", "w(r3)=0; w(A)=1", "D", "increase"),
        ("", "w(A)=1; ymax(C)=0", "D", "increase"),
        ("clamp(A)=1", "clamp(A)=1; w(A)=0", "D", "decrease"),
    )
    assert [route.perturbed for route in result.routes] == ["C", "A, C", "A", "A", "A, C", ""]
    assert [route.length for route in result.routes] == [1, 1, None, None, 1, None]
    assert [route.signed_route for route in result.routes[:2]] == ["C -> D", "A -> B -> C -> D"]
    assert result.routes[4].sign_possible is False


@pytest.mark.parametrize("dialect", ["netflux", "mean-normalised"])
@pytest.mark.parametrize(
    "treatment", ["clamp(B)=1", "clamp(B)=0", "EC50(r2)=0.7", "EC50(r3)=0.7", "w(r3)=0.5"]
)
def test_the_direction_of_a_perturbation_is_the_simulated_one(treatment, dialect):
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "!B => C"], dialect=dialect).set("w(A)=0.5")
    rows = tuple(nq.Experiment(way, "all", "", treatment, "C", way) for way in ("increase", "decrease"))
    table = nq.pathways(nq.validate(network, nq.Experiments(rows))).table
    assert table["sign_possible"].tolist() == table["correct"].tolist() != [False, False]


def test_an_edge_of_both_signs_allows_either():
    rows = [("", "ymax(A)=0", "B", way) for way in ("increase", "decrease")]
    result = traced(["=> A", "=> C", "A & C => B", "!A & !C => B"], *rows)
    assert [route.signed_route for route in result.routes] == ["A -o B"] * 2


LOOP = ["=> A", "A & !C => B", "B => C", "B => D"]


def test_a_lap_of_a_negative_loop_is_no_path():
    assert traced(LOOP, ("", "ymax(A)=0", "D", "increase")).routes[0].sign_possible is False


def test_a_search_that_gives_up_says_so(monkeypatch):
    monkeypatch.setattr(paths, "_MOST_SEARCHES", 0)
    result = traced(LOOP, ("", "ymax(A)=0", "D", "increase"))
    assert result.routes[0].sign_possible is None
    assert "gave up" in result.problems()[0]


@pytest.mark.parametrize("seed", range(12))
def test_signed_paths_agree_with_enumeration(seed):
    network = random_network(seed, size=8, nested=False)
    graph = network.graph()
    contrast = paths.Contrast(network, graph, nq.Condition(), nq.Condition.of("ymax(S0)=0"))
    for readout, sign in product(network.species_ids[1:], (1, -1)):
        lengths = []
        for path in nx.all_simple_paths(graph, "S0", readout):
            signs = [graph.edges[edge]["sign"] for edge in pairwise(path)]
            if 0 in signs or -((-1) ** signs.count(-1)) == sign:
                lengths.append(len(path))
        assert len(contrast.signed(readout, sign) or ()) == min(lengths, default=0)


def test_an_unsettled_row_is_undetermined_and_stays_in_the_total():
    ring = ["=> A", "A & !Z => X", "!X => Y", "!Y => Z"]
    result = traced(ring, ("", "ymax(A)=0", "X", "decrease"), settings="n=8; y0(X)=0.3")
    assert result.reasons["undetermined"] == 1
    assert result.by_length.loc[1, ["correct", "total", "undetermined"]].tolist() == [0, 1, 1]
    assert "did not settle" in result.problems()[0]


def test_anything_but_a_validation_is_refused():
    with pytest.raises(nq.InputError, match="validate"):
        nq.pathways(nq.load("mechano"))


def test_a_dose_pushes_its_species():
    result = traced(
        ["=> A", "!A => B"],
        ("", "A=bolus(0.2)", "B", "decrease"),
        ("A=bolus(amount); amount=0.2", "", "B", "decrease"),
        settings="w(A)=0.3",
        until=1,
    )
    assert [(route.route, route.sign_possible) for route in result.routes] == [
        ("A -| B", True),
        ("A -| B", False),
    ]
