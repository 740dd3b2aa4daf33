import contextlib

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import netuq as nq
from netuq import limits

pytestmark = pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    def from_text(suffix, text, **options):
        path = tmp_path_factory.getbasetemp() / f"typed.{suffix}"
        path.write_bytes(text.encode())
        return nq.load(path, **options)

    return from_text


def rules(network):
    return [reaction.rule for reaction in network.reactions]


@pytest.mark.parametrize(
    "text",
    [
        "C, A | B & !C\nA, A\n",
        "targets, factors\nC, A | B & !C\nA, A\nB, B",
        "\ufeff# a comment\r\n\r\nTargets,Functions,\r\n C ,\t(A) || ((B) && ! C)  # why\r\n",
        "targets, factors, probabilities\nC, A | B & !C, 1.0\n",
        "C, any(A, all(B, !C))",
        "C, A OR B AND NOT (C) | false",
        "C, A or B and not (C)",
        '"targets","factors"\n"C","A | B & !C"',
    ],
)
def test_a_bnet_file_reads_the_same_however_it_is_typed(load, text):
    network = load("bnet", text)
    assert rules(network) == ["A => C", "B & !C => C", "=> A", "=> B"]
    assert [one.w for one in network.reactions] == [1, 1, 0, 0]


def test_bnet_constants(load):
    network = load("bnet", "A, 1\nB, 0\nNOTCH1, TRUE & !B")
    assert [(one.rule, one.w) for one in network.reactions] == [("=> A", 1), ("!B => NOTCH1", 1)]


def test_bnet_brackets_nest_without_recursion(load):
    text = "A, " + "!(B & " * 10_000 + "A" + ")" * 10_000
    assert len(load("bnet", text).reactions[0].left_side) == 30_001


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("bnet", "targets, factors, probabilities\nA, B, 0.6\nA, !B, 0.4", "line 2: The probability 0.6"),
        ("bnet", "A, B[-2]", "time delay"),
        ("bnet", "A, all[t=1..3](B[-t])", "time delay"),
        ("bnet", "A, timegt(3)", "time predicate timegt"),
        ("bnet", "A, maj(A, B, C)", "counting operator maj"),
        ("bnet", "A, B\n\nA, C", "line 3: A already has a function on line 1"),
        ("bnet", "A, B + C", r"'\+' has no meaning"),
        ("bnet", "A, -B", "Unknown species '-B'"),
        ("bnet", "A, 0.5 & B", "Unknown species '0.5'"),
        ("bnet", "A, B:2", "':' has no meaning"),
        ("sif", "A 1 B 0.93", "Remove that column"),
        ("bnet", "A, B C", "line 1"),
        ("sif", "A\t1\tB\t2", "Remove that column"),
        ("sif", "A\t1\tB\tPMID:123", "Remove that column"),
        ("bnet", "A, (B\nB, C &", "(?s)2 problems.*never closed.*missing at the end"),
        ("bnet", "A = B & C", "target, function"),
        ("bnet", "targets, factors\n", "no line"),
        ("bnet", "A, " + "(" * (limits.NESTING + 1), "limit"),
        ("sif", "A pp B", "line 1: The relation 'pp' has no sign"),
        ("sif", "A 1 B\nA B", "line 2"),
        ("sif", "A,1,B", "tabs or spaces"),
        ("sif", "A 1 and1", "and1 lacks"),
        ("sif", "A 1 and1\nand1 1 and2\nand2 1 B", "and1 feeds and2"),
        ("sif", "\n", "no line"),
        ("sif", "<!DOCTYPE html>\n<html>", "line 1"),
    ],
    ids=lambda value: value[:25],
)
def test_a_fault_is_named(load, suffix, text, message):
    with pytest.raises(nq.InputError, match=message):
        load(suffix, text)


@pytest.mark.parametrize(
    "text",
    [
        "A\t1\tC\nB\t-1\tC\nA\t1\tD\n",
        "\ufeffsource\tinteraction\ttarget\r\nA activates C\r\n\r\nB\tInhibits\tC\t\r\nA  +1  D",
        "A -> C\nB -| C\nA -> D C",
    ],
)
def test_a_sif_file_reads_the_same_however_it_is_typed(load, text):
    assert rules(load("sif", text)) == ["=> A", "A & !B => C", "=> B", "A => D"]


def test_netfluxs_own_sif_gives_its_rules_back(load):
    network = load("sif", "rcn3\t1\tC\nA\t1\trcn3\nB\t-1\trcn3\nA\t1\tD\nC\t-1\tD\n")
    found = {reaction.rule for reaction in network.reactions if not reaction.is_input}
    assert found == {"A & !B => C", "A => D", "!C => D"}


@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
def test_a_gene_called_rcn1_stays_a_species(load, tmp_path):
    assert "rcn1" in load("sif", "Crz1 1 rcn1\nMck1 1 rcn1\nrcn1 -1 Cna1\n").species_ids
    nq.LogicNetwork.from_rules(["A => rcn1", "B => rcn1", "rcn1 => C"]).save(tmp_path / "out.sif")
    assert "rcn1 => C" in [reaction.rule for reaction in nq.load(tmp_path / "out.sif").reactions]


def test_sif_and_nodes_lone_species_and_spaces(load):
    text = "A\t1\tand1\nB\t-1\tand1\nand1\t1\tX\nIL 6\t1\tX\nC\t-1\tX\nlone\n"
    assert load("sif", text).species_ids == ("A", "B", "X", "IL 6", "C", "lone")
    assert "((A & !B) | IL 6) & !C => X" in rules(load("sif", text))
    assert rules(load("sif", text, one_reaction_per_edge=True))[2:5] == [
        "A & !B => X",
        "IL 6 => X",
        "!C => X",
    ]


WORDS = [*"AB10,,&|!()[#é\t\n\n", "and1", "and2", "-1", "0.5", "all(", "NOT", "OR", "true", "targets"]


@pytest.mark.parametrize("suffix", ["bnet", "sif"])
@given(st.text() | st.builds(str.join, st.sampled_from(["", " "]), st.lists(st.sampled_from(WORDS))))
def test_any_text_gives_a_model_or_an_input_error(load, suffix, text):
    with contextlib.suppress(nq.InputError):
        assert load(suffix, text).species_ids


def test_bnet_reports_what_it_loses(tmp_path):
    species = [nq.Species("Ca2+", "calcium", tau=3), nq.Species("Ca2_"), nq.Species("true")]
    reactions = [nq.Reaction("a", (("Ca2+",),), "Ca2_", n=2), nq.Reaction("b", (("true",),), "true")]
    lost = " ".join(nq.LogicNetwork(species, reactions).save(tmp_path / "out.bnet"))
    assert (tmp_path / "out.bnet").read_text() == "targets, factors\nCa2__, 0\nCa2_, Ca2__\n_true, _true\n"
    for words in ("n(a)=2", "tau(Ca2+)=3", "species names", "Ca2+ as Ca2__", "free input: true"):
        assert words in lost


def test_nothing_is_reported_when_nothing_is_lost(load, tmp_path):
    assert load("bnet", "A, 1\nB, A & !C\nD, 0").save(tmp_path / "out.bnet") == []
    assert load("sif", "A 1 C\nB 1 C\nD -1 C").save(tmp_path / "out.sif") == []
    assert (tmp_path / "out.sif").read_text() == "A\t1\tC\nB\t1\tC\nD\t-1\tC\n"


def test_sif_reports_the_logic_that_it_loses(load, tmp_path):
    lost = " ".join(load("bnet", "X, (A | B) & (C | !A)\nY, 1 | A\nZ, 0").save(tmp_path / "out.sif"))
    for words in ("only signs were written for X", "as Y had", "free input: Z", "w(r2)=1"):
        assert words in lost


def test_graphml_holds_gates_signs_and_parameters(tmp_path):
    network = nq.LogicNetwork.from_rules(["=> A", "A & !<B> => C", "A => C"]).set(
        "w(A)=0.3; n(r2)=2; tau(C)=5"
    )
    network.save(tmp_path / "out.graphml")
    graph = nx.read_graphml(tmp_path / "out.graphml")
    (gate,) = (node for node, kind in graph.nodes(data="kind") if kind == "and")
    assert set(graph.edges(data="sign")) == {("A", gate, 1), ("<B>", gate, -1), (gate, "C", 1), ("A", "C", 1)}
    assert (graph[gate]["C"]["rule"], graph[gate]["C"]["n"]) == ("A & !<B> => C", 2)
    assert (graph.nodes["A"]["input weight"], graph.nodes["C"]["tau"]) == (0.3, 5)


@pytest.mark.parametrize(
    "text",
    ['"A"\t1\t"B"\n"C"\t-1\t"B"', "A 1 B # as reported\nC \N{MINUS SIGN}1 B", "A 1 B\t\nC -1 B\t# unsure"],
)
def test_quotes_comments_and_stray_tabs_make_no_species(load, text):
    network = load("sif", text)
    assert network.species_ids == ("A", "B", "C") and "A & !C => B" in rules(network)


def test_numbered_species_may_be_further_targets(load):
    assert load("sif", "207 1 2475 2932").species_ids == ("207", "2475", "2932")


def test_an_input_called_like_a_reaction_can_be_switched_on(tmp_path):
    (tmp_path / "model.bnet").write_text("A, r1\n")
    assert nq.steady_state(nq.load(tmp_path / "model.bnet").set("w(r1)=1"))["A"] == pytest.approx(1)
