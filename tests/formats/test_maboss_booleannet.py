"""The text formats of MaBoSS and BooleanNet."""

import contextlib
import itertools
import random
import warnings

import biodivine_aeon as aeon
import numpy as np
import pytest
from boolean_oracles import is_on
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CORPUS

import netuq as nq
from netuq.model.logic.boolean import boolean_function

pytestmark = pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
NODES = ("A", "B", "C")
STATES = [dict(zip(NODES, levels, strict=True)) for levels in itertools.product((False, True), repeat=3)]
INPUTS = "node A { rate_up = 0; rate_down = 0; }\nNode B { logic = B; } // comment\n"


def maboss(tmp_path, node, cfg=""):
    (tmp_path / "model.bnd").write_text(f"{INPUTS}node C {{ {node} }}")
    (tmp_path / "model.cfg").write_text(cfg)
    return nq.load(tmp_path / "model.bnd")


def booleannet(tmp_path, text):
    (tmp_path / "model.txt").write_text(text)
    return nq.load(tmp_path / "model.txt")


def random_rate(rng, depth):
    """MaBoSS's text, and Python's."""
    if depth == 0:
        return rng.choice([*((name, name) for name in NODES), ("$k", "2"), ("0", "0"), ("TRUE", "1")])
    (a, x), (b, y), (c, z) = (random_rate(rng, rng.randrange(depth)) for _ in range(3))
    return rng.choice(
        [
            (f"({a} ? {b} : {c})", f"({y} if {x} else {z})"),
            (f"({a} OR {b} && !{c})", f"bool({x} or {y} and not {z})"),
            (f"({a} XOR {b} | {c})", f"(bool({x}) != bool({y} or {z}))"),
            (f"({a} + {b} * {c} / 4)", f"({x} + {y} * {z} / 4)"),
            (f"({a} + {b} >= {c})", f"({x} + {y} >= {z})"),
        ]
    )


@pytest.mark.parametrize("seed", range(60))
def test_a_node_is_driven_where_its_rates_lead(tmp_path, seed):
    rng = random.Random(seed)
    (up, up_python), (down, down_python), (logic, logic_python) = (random_rate(rng, 2) for _ in range(3))
    network = maboss(
        tmp_path, f"logic = {logic}; rate_up = @logic ? {up} : 0; rate_down = {down};", "$k = 4/2;"
    )
    is_input = boolean_function(network, "C") is None
    for state in STATES:
        on = eval(f"{logic_python} and {up_python}", state | {"C": False})
        off = eval(down_python, state | {"C": True})
        expected = not off or off < on if state["C"] else 0 < on >= off
        assert (state["C"] if is_input else is_on(network, "C", state)) == expected


def test_logic_stays_as_written_and_the_rate_gives_tau(tmp_path):
    node = 'description = "a; b"; logic = (A | B) & !C OR A; '
    node += "rate_up = @logic ? $r : 0; rate_down = @logic ? 0 : $r;"
    network = maboss(
        tmp_path, node, "$r = 0.25; A.istate = 1; [B, C].istate = 1 [0, 1], 3 [1, 1]; max_time = 5;"
    )
    assert [r.rule for r in network.reactions] == ["=> A", "=> B", "(A | B) & !C => C", "A => C"]
    values = [network.parameter(name).value for name in ("tau(C)", "w(A)", "w(B)", "y0(C)")]
    assert values == [4, 1, 1, 1]


def test_what_an_ode_cannot_hold_is_reported(tmp_path):
    with pytest.warns(nq.NetuqWarning) as caught:
        network = maboss(tmp_path, "rate_up = A ? 3 : 0; rate_down = !A;", "A.istate = 0; C.istate = 1;")
    assert network.parameter("tau(C)").value == 0.5
    rates, starts = (str(warning.message) for warning in caught)
    assert "C (1, 3)" in rates
    assert "at random: B." in starts


def test_a_leak_does_not_hide_the_logic(tmp_path):
    with pytest.warns(nq.NetuqWarning, match="both on and off.*: C"):
        network = maboss(
            tmp_path, "logic = A & !B; rate_up = @logic ? 2 : 0.01; rate_down = @logic ? 0.01 : 2;"
        )
    assert [r.rule for r in network.reactions[2:]] == ["A & !B => C"]
    assert network.parameter("tau(C)").value == 0.5


def test_a_node_that_logic_and_a_rate_share_is_one_regulator(tmp_path):
    network = maboss(tmp_path, "logic = A & !B; rate_up = @logic; rate_down = B;")
    assert {frozenset(r.rule[:-5].split(" & ")) for r in network.reactions[2:]} == {
        frozenset({"A", "!B"}),
        frozenset({"C", "!B"}),
    }


def test_the_rest_of_the_grammar_is_read(tmp_path):
    node = (
        'note = "a {b} \\"c\\";\nd"; logic = A; rate_up = @ logic * log(16, 2); rate_down = !A * exp (2, 2);'
    )
    network = maboss(tmp_path, node + "}\nD: A &\n !C\nE, D; F: E\nnode G {", "# on\nA.istate = exp(0);")
    assert [r.rule for r in network.reactions[2:]] == ["A => C", "A & !C => D", "D => E", "E => F", "=> G"]
    assert [network.parameter(name).value for name in ("tau(C)", "w(A)")] == [0.25, 1]


def test_a_cfg_file_of_another_name_finds_its_model(tmp_path):
    (tmp_path / "cell.bnd").write_text("node A { rate_up = $k; }")
    (tmp_path / "cell_run.cfg").write_text("$k = 2;")
    assert nq.load(tmp_path / "cell.bnd").species[0].tau == 0.5
    (tmp_path / "cell_slow.cfg").write_text("$k = 0.1;")
    (tmp_path / "other.cfg").write_text("$k = 4;")
    assert [nq.load(tmp_path / name).species[0].tau for name in ("cell_slow.cfg", "other.cfg")] == [10, 0.25]
    with pytest.raises(nq.InputError, match=r"Load one of them: cell_run\.cfg, cell_slow\.cfg"):
        nq.load(tmp_path / "cell.bnd")


def test_fates_draw_the_random_starts_of_the_file(tmp_path):
    network = maboss(tmp_path, "logic = C | A;", "[A, B].istate = 1 [1, 0], 3 [0, 1]; C.istate = 0;")

    def shares(model, **options):
        table = nq.fates(
            model, phenotypes=["C", "B", "A & B"], samples=2000, seed=1, workers=1, **options
        ).table
        return pytest.approx(table.iloc[0, :3].tolist(), abs=0.03)

    assert shares(network) == [0.25, 0.75, 0]
    assert shares(network, condition="w(A)=0") == [0, 0.75, 0]
    assert shares(network.set("w(B)=1")) == [0.25, 1, 0.25]
    assert shares(network, vary={"w(B)": "bernoulli(0.4)"}) == [0.25, 0.4, 0.1]
    assert shares(network, vary=nq.Draws(("tau(C)",), np.linspace(1, 2, 2000)[:, None])) == [0.25, 0.75, 0]
    network.save(tmp_path / "copy.bnd")
    assert nq.load(tmp_path / "copy.bnd").random_starts == network.random_starts
    assert "Only MaBoSS's files keep the random starts of A, B." in network.save(tmp_path / "copy.xml")
    assert shares(booleannet(tmp_path, "A = B = Random\nC* = A or B")) == [0.75, 0.5, 0.25]


def test_booleannet_takes_charges_in_names_and_states_from_states(tmp_path):
    network = booleannet(tmp_path, "Ca2+c = True\nK+ = not Ca2+c\nH = Ca2+c or K+\nK+* = Ca2+c and not(H)\n")
    assert [r.rule for r in network.reactions] == ["Ca2+c & !H => K+", "=> Ca2+c", "=> H"]
    assert [species.y0 for species in network.species] == [0, 1, 1]


def test_a_mutant_is_clamped(tmp_path):
    node = "logic = A; rate_up = $Low ? 0 : (@logic ? 1 : 0); rate_down = $Low ? 1E308/$n : (@logic ? 0 : 1);"
    assert maboss(tmp_path, node, "$Low = 1; $n = 1;").species[2].clamp == 0
    assert maboss(tmp_path, node, "$Low = 0; $n = 0;").reactions[-1].rule == "A => C"


@pytest.mark.parametrize(
    ("node", "cfg", "message"),
    [
        ("logic = A & D;", "", "node C on line 3: Unknown node 'D'"),
        ("rate_up = $k;", "", r"\$k has no value"),
        ("logic = @logic;", "", "in terms of itself"),
        ("rate_up = -1;", "", "negative"),
        ("rate_up = sin(2);", "", "function 'sin'"),
        ("", "$k = 1; A.istate = 1; [A, B].istate = 1 [0, 0];", "A already has an initial state"),
        ("", "stray words\n$k = 1;", "is no parameter"),
        ("logic = A rate_up = 1;", "", "End each with ';'"),
        ("rate_up = " + "(" * 200 + "1" + ")" * 200 + ";", "", "limit is 100"),
        ("} node AND {", "", "reserved word"),
        ("} node A {", "", "already defined on line 1"),
        ("} }", "", "line 3: a node should stand here"),
        ("", "\n\nD.istate = 1;", "line 3: Unknown node 'D'"),
        ("", "[A, B].istate = 1 [0];", "a level for every node"),
    ],
)
def test_a_fault_of_maboss_is_named(tmp_path, node, cfg, message):
    with pytest.raises(nq.InputError, match=message):
        maboss(tmp_path, node, cfg)


@pytest.mark.parametrize(("named", "other"), [("setup.bnd", "setup.cfg"), ("setup.cfg", "setup.bnd")])
def test_saving_spares_a_lone_file_that_was_not_named(tmp_path, named, other):
    (tmp_path / other).write_text("mine")
    with pytest.raises(nq.InputError, match="would replace"):
        nq.LogicNetwork.from_rules(["=> A", "A => B"]).save(tmp_path / named)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {other: "mine"}


def test_booleannet_keeps_its_initial_states(tmp_path):
    with pytest.warns(nq.NetuqWarning, match="start at random.*: C"):
        network = booleannet(tmp_path, "# title\nA = B = True\nC = Random\n\n1: C *= A and not B or False\n")
    assert [r.rule for r in network.reactions] == ["A & !B => C", "=> A", "=> B"]
    assert [r.w for r in network.reactions] == [1, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A* = B\nA* = C", "line 2: A already has a rule"),
        ("A* = B or Random", "Random has no meaning"),
        ("A = (1, 1, 0.5)\nA* = A", "piecewise linear"),
        ("A = maybe\nA* = A", "neither a rule"),
        ("A* = B + C", "'\\+' has no meaning"),
    ],
)
def test_a_fault_of_booleannet_is_named(tmp_path, text, message):
    with pytest.raises(nq.InputError, match=message):
        booleannet(tmp_path, text)


@pytest.mark.parametrize("suffix", [".bnd", ".booleannet"])
@pytest.mark.parametrize("seed", range(10))
def test_a_written_model_reads_back(tmp_path, suffix, seed):
    rng = random.Random(seed)

    def literal():
        return rng.choice(["", "!"]) + rng.choice(NODES)

    lines = [f"{name}, {literal()} & ({literal()} | {literal()}) | {literal()}" for name in NODES[1:]]
    (tmp_path / "model.bnet").write_text("\n".join(["A, A", *lines]))
    start = rng.randint(0, 1)
    network = nq.load(tmp_path / "model.bnet").set({"y0(A)": start, "w(A)": start, "y0(B)": 1})
    network = network.set("tau(C)=8") if suffix == ".bnd" else network
    assert network.save(tmp_path / f"model{suffix}") == []
    assert nq.load(tmp_path / f"model{suffix}") == network


@pytest.mark.parametrize("suffix", [".bnd", ".booleannet"])
def test_reserved_ids_are_written_anew(tmp_path, suffix):
    network = nq.LogicNetwork.from_rules(["=> Random", "Random => Xor", "!Xor => Ca2-1"])
    assert any("written anew" in sentence for sentence in network.save(tmp_path / f"model{suffix}"))
    assert len(nq.load(tmp_path / f"model{suffix}").species) == 3


PIECES = [
    *"ABC(){}[];,=?:!&|*^-\n #",
    "node ",
    "logic",
    "@logic",
    "$k",
    "rate_up",
    "1",
    ".istate",
    "//",
    " and ",
]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@settings(max_examples=150)
@given(texts, texts)
def test_any_text_gives_a_network_or_an_input_error(tmp_path, first, second):
    for read, text in (
        (maboss, (f"rate_up = {first};",)),
        (maboss, ("", second)),
        (booleannet, (f"A*={first}",)),
    ):
        with contextlib.suppress(nq.InputError):
            assert read(tmp_path, *text).species


@pytest.mark.corpus
def test_public_booleannet_files_have_the_functions_that_aeon_reads(tmp_path):
    files = sorted((CORPUS / "boolean" / "booleannet").glob("*.txt"))
    assert files
    for public in files:
        # The two tools respell a dash in different ways.
        path = tmp_path / public.name
        path.write_text(public.read_text().replace("-", "_"))
        nq.load(path).save(tmp_path / "copy.booleannet")
        theirs, copy = (
            aeon.BooleanNetwork.from_booleannet(file.read_text())
            for file in (path, tmp_path / "copy.booleannet")
        )
        context = aeon.SymbolicContext(theirs)
        for name in theirs.variable_names():
            ours = aeon.UpdateFunction(theirs, str(copy.get_update_function(name)))
            expected = theirs.get_update_function(name)
            assert context.mk_update_function(ours) == context.mk_update_function(expected), (path.name, name)


@pytest.mark.corpus
def test_every_public_file_loads_or_names_its_fault():
    refused = {}
    for path in sorted((CORPUS / "boolean").glob("*/*")):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", nq.NetuqWarning)
                assert nq.load(path).reactions
        except nq.InputError as error:
            refused[path.stem] = str(error)
    assert list(refused) == ["reserved_names"]
    assert "NOT is a reserved word" in refused["reserved_names"]
