import numpy as np
import pytest

import netuq as nq
from netuq.formats.qual.levels import Levels
from netuq.model.logic.boolean import from_functions
from netuq.model.phenotypes import Phenotype

RACE = nq.LogicNetwork.from_rules(["=> S", "S & !B => A", "S & !A => B"]).set("n=4; w(S)=0")


def test_a_symmetric_race_is_even_and_a_knockout_decides_it():
    phenotypes = ["A", "Second: B & !A"]
    result = nq.fates(
        RACE, phenotypes=phenotypes, mutants=["B"], inputs=["S", "none: w(S)=0"], seed=1, workers=1
    )
    table = result.table
    assert table.loc[("wild type", "S")].tolist() == pytest.approx([0.5, 0.5, 0, 0], abs=0.05)
    assert table.loc[("B knockout", "S")].tolist() == [1, 0, 0, 0]
    assert table.xs("none", level="input")["none of these"].tolist() == [1, 1]
    assert len(result.plot().axes) == 3 and "clamp(B)=0" in result.methods()


def test_a_share_at_a_time_follows_the_distribution_of_tau():
    # 1 - exp(-t / tau) is above a half where tau is below t / ln 2.
    model = nq.LogicNetwork.from_rules(["=> A"])
    row = nq.fates(model, phenotypes="A", until=2, samples=4000, seed=1, workers=1).entries.iloc[0]
    assert row["probability"] == pytest.approx((np.log10(2 / np.log(2)) + 1) / 2, abs=0.02)


def test_cells_that_cycle_are_undetermined():
    ring = nq.LogicNetwork.from_rules(["!C => A", "!A => B", "!B => C"]).set("n=10; y0(A)=1")
    result = nq.fates(ring, phenotypes="!A", vary={"tau": "uniform(1, 1.2)"}, samples=8, seed=1, workers=1)
    assert result.table.iloc[0].tolist() == [0, 0, 1] and "until" in result.problems()[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("X", [0, 1, 1]), ("X >= 2", [0, 0, 1]), ("X==1", [0, 1, 0]), ("!(X != 0) | X>1.5", [1, 0, 1])],
)
def test_a_phenotype_compares_the_levels_of_a_gene(text, expected):
    model = from_functions(Levels({"X": 2}).species("X", "", 0), {})
    assert Phenotype.parse(text, model).holds({"X": np.array([0.01, 1.001, 1.999])}).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"), [("Z", "species"), ("A >0.5 B", "after the comparison"), ("A = 0.3", "exactly")]
)
def test_a_faulty_phenotype_is_named(text, message):
    with pytest.raises(nq.InputError, match=f"The phenotype Odd.*{message}"):
        nq.fates(RACE, phenotypes={"Odd": text})


def test_a_comparison_with_0_or_1_means_what_it_says():
    network = RACE.set("ymax(B)=2")
    levels = {"A": np.array([1e-9, 0.3]), "B": np.array([0.9, 1.2])}
    for text in ("A > 0", "!(A <= 0)", "B > 1"):
        assert Phenotype.parse(text, network).holds(levels).tolist() == [False, True]


def test_an_input_that_a_condition_switches_off_gives_no_pulse():
    latch = nq.LogicNetwork.from_rules(["=> S", "S => A", "A => A"]).set("n=4; y0(S)=1")
    options = {"phenotypes": "A", "samples": 50, "seed": 1, "workers": 1}
    result = nq.fates(latch, inputs=["off: w(S)=0", "pulse: w(S)=0; y0(S)=1"], **options)
    off, pulse = result.table["A"]
    assert off == 0 < pulse and not result.problems()
    assert "gets a pulse: S" in nq.fates(latch.set("w(S)=0"), **options).problems()[0]


def test_a_mutant_may_lack_two_species():
    options = {"phenotypes": ["A", "B"], "inputs": "S", "samples": 8, "seed": 1, "workers": 1}
    table = nq.fates(RACE, mutants=["A; B", "A; clamp(S)=1"], **options).table.droplevel("input")
    assert table.loc["A; B knockout"].tolist() == [0, 0, 1, 0]
    assert table.loc["A; clamp(S)=1"].tolist() == [0, 1, 0, 0]


def test_on_means_half_of_the_ymax_that_the_wild_type_has():
    chain = nq.LogicNetwork.from_rules(["=> A", "A => B"])
    options = {"phenotypes": "B", "samples": 20, "seed": 1, "workers": 1}
    for given in ({"condition": "ymax(B)=0.4"}, {"vary": {"ymax(B)": "uniform(0.1, 1)"}}):
        table = nq.fates(chain, mutants="weak: ymax(B)=0.04", **given, **options).table
        assert table["B"].tolist() == [1, 0]
    doubled = chain.set("ymax(A)=2; w(A)=0")
    assert nq.fates(doubled, inputs="A", **options | {"phenotypes": "A"}).table["A"].item() == 1


@pytest.mark.parametrize("engine", ["roadrunner", "compiled"])
def test_what_has_died_out_in_a_kinetic_model_is_not_above_0(antimony, engine):
    model = antimony("A -> B; k * A; A = 1; B = 0; k = 1")
    options = {"vary": {"k": "uniform(0.1, 2)"}, "samples": 20, "seed": 1, "workers": 1, "engine": engine}
    table = nq.fates(model, phenotypes=["A > 0", "A < 0", "B > 0"], **options).table
    assert table.iloc[0, :3].tolist() == [0, 0, 1]
