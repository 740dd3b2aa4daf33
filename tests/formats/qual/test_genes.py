"""A multi-valued gene goes by its own name."""

from dataclasses import replace

import pytest

import netuq as nq
from netuq.formats.qual.levels import Levels
from netuq.model.logic.boolean import from_functions


@pytest.fixture
def network():
    levels = Levels({"In": 1, "X": 2, "Out": 1})
    species = [
        part for id_, name in (("In", ""), ("X", "p53"), ("Out", "")) for part in levels.species(id_, name, 0)
    ]
    return from_functions(species, {"X_1": ("In",), "X_2": ("In",), "Out": ("X_2",)}).set("w(In)=1")


@pytest.mark.parametrize(
    ("condition", "level", "out"),
    [("", 2, 1), ("ymax(X)=0", 0, 0), ("clamp(X)=1", 1, 0), ("clamp(p53)=2", 2, 1)],
)
def test_it_is_set_and_read_by_name(network, condition, level, out):
    state = nq.steady_state(network, condition=condition, readouts=["X", "Out"], engine="compiled")
    assert (state["X"], state["p53"], state["Out"]) == pytest.approx((level, level, out), abs=1e-6)


def test_a_screen_knocks_it_out_and_reads_it(network):
    table = nq.knockdowns(network, targets=["In", "X"], readouts=["X", "Out"], workers=1).entries["change"]
    assert table.tolist() == pytest.approx([-2, -1, -2, -1], abs=1e-6)


def test_it_has_no_level_above_its_highest(network):
    with pytest.raises(nq.InputError, match="from 0 to 2"):
        network.set("clamp(X)=3")


def test_a_workbook_keeps_it_and_numbered_names_make_none(network, tmp_path):
    network.save(tmp_path / "genes.xlsx")
    assert nq.load(tmp_path / "genes.xlsx").genes == {"X": ("X_1", "X_2")}
    assert not replace(network, species=[replace(part, notes=()) for part in network.species]).genes


def test_its_levels_keep_their_order_when_renamed_or_sorted(network):
    assert network.change_species("X_1", id="Xlow").genes == {"X": ("Xlow", "X_2")}
    assert replace(network, species=network.species[::-1]).genes == {"X": ("X_1", "X_2")}


def test_fates_keep_its_levels_in_order(network):
    options = {"phenotypes": ["X == 2", "X == 0"], "samples": 4, "seed": 1, "workers": 1}
    assert nq.fates(network, mutants="X_1", **options).table.iloc[1, :2].tolist() == [0, 1]
    assert nq.fates(network.set("w(In)=0"), inputs="X_2", **options).table.iloc[0, :2].tolist() == [1, 0]


def test_a_simulation_reports_it_in_one_column(network):
    course = nq.simulate(network, 30, readouts=["p53", "Out"])
    assert course.table.iloc[-1].to_dict() == pytest.approx({"time": 30, "X": 2, "Out": 1})
    assert course.plot(["X"]).axes[0].get_ylim()[1] >= 2
    assert nq.steady_state(network, readouts="X").summary().endswith(" 2.")
    assert nq.steady_state(network)["X"] == pytest.approx(2)
