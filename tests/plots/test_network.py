from itertools import combinations

import pytest
from support import random_network

import netuq as nq
from netuq.model.logic.wiring import wiring
from netuq.plots.layers import Repeat, in_rows, lay_out


def texts(figure):
    return {text.get_text(): text for text in figure.axes[0].texts}


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_signals_run_down_and_feedback_is_marked():
    figure = nq.draw(nq.LogicNetwork.from_rules(["=> S", "S & !C => A", "A => B", "B => C"]))
    heights = {label: text.get_position()[1] for label, text in texts(figure).items()}
    assert sorted(heights, key=heights.get, reverse=True) == ["S", "AND", "A", "B", "C"]
    assert legend(figure) == ["activates", "inhibits", "feeds back", "AND: needs all", "input"]


@pytest.mark.parametrize("seed", range(6))
def test_every_edge_is_kept_and_no_boxes_overlap(seed):
    circuit = wiring(random_network(seed, size=4 + 3 * seed), most_gates=6)
    placed = in_rows(circuit)
    layout = lay_out(placed, dict.fromkeys(placed, (40, 15)))
    drawn = {
        (one.species if isinstance(one, Repeat) else one, to, sign) for one, to, sign in layout.crossings
    }
    assert drawn == set(circuit.edges(data="sign"))
    for (x, y), (other_x, other_y) in combinations(layout.centres.values(), 2):
        assert abs(x - other_x) >= 40 or abs(y - other_y) >= 15


def test_a_neighbourhood_keeps_whole_gates():
    network = nq.LogicNetwork.from_rules(["A => B", "B => C", "C & !X => D", "D => E", "W => X", "W => D"])
    assert set(texts(nq.draw(network, around="C"))) == {"B", "C", "D", "X", "AND"}
    assert set(texts(nq.draw(network, around="C", depth=2))) == {"A", "B", "C", "D", "E", "X", "AND"}


def test_modules_are_in_the_legend():
    network = nq.load("mechano")
    figure = nq.draw(network)
    assert set(network.species_ids) <= set(texts(figure))
    assert {one.module for one in network.species} <= set(legend(figure))


def test_numbered_ids_give_way_to_names():
    species = [
        nq.Species(f"S_{at}", name)
        for at, name in enumerate(["EGF", "$Ras$", "Raf", "MEK", "BCL2/MCL1/BCL2L1_complex"])
    ]
    assert set(texts(nq.draw(nq.LogicNetwork(species, [])))) == {
        "EGF",
        "$Ras$",
        "Raf",
        "MEK",
        "BCL2/MCL1/BCL2L1_\ncomplex",
    }


def test_a_drawing_that_is_too_large_is_refused():
    network = nq.LogicNetwork.from_rules(f"S{at} => S{at + 1}" for at in range(6000))
    with pytest.raises(nq.InputError, match="around"):
        nq.draw(network)
    assert len(texts(nq.draw(network, around="S5"))) == 3
