"""Whatever is done to a valid text, its reader gives a result or an `InputError`.

Rules, input codes, bnet, SIF, SBML-qual, workbooks and study files have such a test beside their others.
"""

import contextlib
import re
import zipfile
from functools import cache

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import netuq as nq
from netuq.formats.tables.design import load_design
from netuq.model.maths import evaluate, parse_formula, symbols, to_infix
from netuq.model.signals import extremes, parse_signal

pytestmark = pytest.mark.filterwarnings("ignore::netuq.NetuqWarning", "error::RuntimeWarning")

NETWORK = nq.LogicNetwork.from_rules(["=> A", "A => B", "A & !B => C"])
AWKWARD = [
    *" ,;:\t\n\r\"'()[]{}<>=-+*/^!&|#%.\\\0é²٣",
    *("", "0", "-1", "1e308", "-1e308", "1e999", "1e-320", "nan", "inf", "9" * 400, "9" * 5000),
    *("NA", "A", "t", "time", "sd", "null", "true", "[]", "{}", "2024-13-01", "(" * 300),
]
KINETIC = """
function f(x) x^2 end
model m()
  compartment c = 2; species A in c = 1, B in c
  R: A -> 2 B; k * f(A)
  k = 0.5; B = k + 1; total := A + B
  E: at time > 1: A = 3
end
"""
PROBLEM = """
model: cascade
measurements: [data.csv]
set: {a1: 2}
only: [K4]
observables: {K4: {formula: s * K4, noise: 0.3, transformation: log}}
conditions: {high: "a2=3"}
signals: {S: "pulse(0, 4)"}
parameters: {s: 1}
priors: {a1: "lognormal(1, 3) in [0, 10]"}
log_scale: [a1]
"""


@st.composite
def edits(draw, text):
    """The text with a few of its words or signs replaced, by others of its own or by awkward ones."""
    pieces = re.findall(r"(?s)[\w.]+|.", text)
    new = st.sampled_from(AWKWARD) | st.sampled_from(sorted(set(pieces))) | st.text(max_size=3)
    words = [at for at, piece in enumerate(pieces) if piece[0].isalnum()]
    places = st.sampled_from(words) | st.integers(0, len(pieces) - 1)
    for at, piece, inserted in draw(st.lists(st.tuples(places, new, st.booleans()), min_size=1, max_size=3)):
        pieces[at] = pieces[at] * inserted + piece
    return "".join(pieces)


def any_text(*valid):
    return st.one_of(*map(edits, valid), st.text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("any")


def written(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


@given(any_text("2.7 * sin(time / 2)^4 - R1.k", "piecewise(1, a < 2 && !b, max(a, 3, log(2, a)))"))
def test_formulas(text):
    with contextlib.suppress(nq.InputError):
        formula = parse_formula(text)
        assert evaluate(formula, dict.fromkeys(symbols(formula), 0.5)).shape == ()
        assert to_infix(formula)


@given(any_text("pulse(1, 2, 0.5)", "steps(1: 1, 2: 0)", "interpolated(0: 0, 2: 1)", "abs(t - 1) * (t < 2)"))
def test_signals(text):
    with contextlib.suppress(nq.InputError):
        signal = parse_signal(text)
        assert parse_signal(str(signal)) == signal
        assert len(extremes(signal, 3)) == 2


@given(any_text("w(A)=0.5; ymax(2)=0, n(r2)=2\nC=pulse(1, 2, level=1)", "switch(C)=1; EC50=0,4"))
def test_conditions(text):
    with contextlib.suppress(nq.InputError):
        assert NETWORK.resolve(str(NETWORK.resolve(text))) == NETWORK.resolve(text)
    with contextlib.suppress(nq.InputError):
        assert NETWORK.set(text).species_ids == NETWORK.species_ids


@given(
    any_text(
        "lognormal(1, 3) in [0, 1e4] * nominal", "uniform(0.8, 1)", "normal2sd(1, 3)", "loglaplace(0, 1)"
    )
)
def test_distributions(text):
    with contextlib.suppress(nq.InputError):
        distribution = nq.Distribution.parse(text).around(2.0)
        values = distribution.quantile([0.1, 0.5, 0.9])
        assert np.isfinite(values).all()
        assert not np.isnan(distribution.log_density(values)).any()


@given(
    any_text("ID,Yinit,Ymax,tau\nA,0,1,2\nB,0.5,1,1\n") | st.just("ID\nA\nB\n"),
    any_text("ID;Rule;Weight;n;EC50;dialect\nr1;=> A;0,5;1;0,5\nr2;!A => B;1;2;0,6;netflux\n"),
)
def test_netflux_tables(folder, species, reactions):
    written(folder, "species.csv", species)
    with contextlib.suppress(nq.InputError):
        assert nq.load(written(folder, "reactions.csv", reactions)).species


@given(
    any_text(
        "control,treatment,readout,observed,alpha\nw(A)=1,w(A)=1; ymax(B)=0,C,increase,0.1\n",
        "Input,Input Code,Output,Measurement,Control\nA,w(1)=.5; y0(2)=1; tau(2)=10^9,C,No Change,w(1)=0\n",
    )
)
def test_experiments(folder, text):
    with contextlib.suppress(nq.InputError):
        for row in nq.load_experiments(written(folder, "experiments.csv", text)):
            row.require_stimuli(NETWORK)
            assert row.observed in ("increase", "decrease", "no change")


@given(
    any_text(
        "time,observable,condition,value,sd\n0,A,x,1.5,0.1\ninf,B,,2,NA\n",
        "title,,\ntime,A (mM),A sd,B rep1,B rep2,sample\n0,1,0.1,2,3,S1\n1,,,2,3,S2\n",
    )
)
def test_measurements(folder, text):
    with contextlib.suppress(nq.InputError):
        rows = nq.load_measurements(written(folder, "measured.csv", text))
        assert all(row.observable and np.isfinite(row.value) for row in rows)


@given(any_text("run,w(A),n.r2.,switch(C)\n1,0.5,2,1\n2,1,3,0\n", "w(A);tau(B) [h];x\n0,5;2;a\n"))
def test_designs(folder, text):
    with contextlib.suppress(nq.InputError):
        draws = load_design(written(folder, "design.csv", text), NETWORK)
        assert np.isfinite(draws.values).all()
        assert {len(column) for column in draws.labels.values()} <= {len(draws.values)}


@example("k = 2 \N{MINUS SIGN} 1")
@given(any_text(KINETIC))
def test_antimony(folder, text):
    with contextlib.suppress(nq.InputError):
        assert nq.load(written(folder, "edited.ant", text)).variables


@cache
def saved(folder, name):
    model = NETWORK if name.startswith("logic") else nq.load(written(folder, "valid.ant", KINETIC))
    model.save(folder / name)
    return folder / name


@pytest.mark.parametrize("name", ["logic.xml", "kinetic.xml"])
@given(st.data())
def test_sbml(folder, name, data):
    text = data.draw(edits(saved(folder, name).read_text(encoding="utf-8")))
    with contextlib.suppress(nq.InputError):
        assert nq.load(written(folder, "edited.xml", text)).kind in ("logic", "kinetic")


@given(st.sampled_from(["manifest.xml", "simulation.sedml"]), st.data())
def test_archives(folder, victim, data):
    with (
        zipfile.ZipFile(saved(folder, "kinetic.omex")) as whole,
        zipfile.ZipFile(folder / "x.omex", "w") as new,
    ):
        for name in whole.namelist():
            text = whole.read(name).decode()
            new.writestr(name, data.draw(edits(text)) if name == victim else text)
    with contextlib.suppress(nq.InputError):
        assert nq.load(folder / "x.omex").species_ids == ("A", "B")


def test_xml_without_its_namespaces(folder):
    text = saved(folder, "kinetic.xml").read_text(encoding="utf-8")
    with pytest.raises(nq.InputError, match="xmlns"):
        nq.load(written(folder, "bare.xml", text.replace("<sbml xmlns=", "<sbml x=")))
    with zipfile.ZipFile(folder / "bare.omex", "w") as archive:
        archive.writestr("model.xml", text)
        archive.writestr("manifest.xml", "<omex:manifest/>")
    with pytest.raises(nq.InputError, match=r"manifest\.xml: The XML is damaged"):
        nq.load(folder / "bare.omex")


def test_antimony_may_not_unfold_without_bound(antimony):
    models = (f"model m{at + 1}()\n a: m{at}(); b: m{at}()\nend\n" for at in range(40))
    with pytest.raises(nq.InputError, match="number of submodels"):
        antimony("model m0()\n x' = 1\nend\n" + "".join(models))


def problem(folder, text=PROBLEM):
    written(folder, "data.csv", "time,condition,K4\n1,high,2\n")
    return nq.load_problem(written(folder, "problem.yaml", text))


@given(any_text(PROBLEM))
def test_problem_files(folder, text):
    with contextlib.suppress(nq.InputError):
        assert problem(folder, text).model.species_ids


@cache
def petab_files(folder):
    problem(folder).save(folder / "petab" / "problem.yaml")
    files = sorted(path for path in (folder / "petab").iterdir() if path.suffix != ".xml")
    return {path.name: path.read_text(encoding="utf-8") for path in files}


@given(st.data())
def test_petab(folder, data):
    files = petab_files(folder)
    victim = data.draw(st.sampled_from(list(files)))
    for name, text in files.items():
        written(folder / "petab", name, data.draw(edits(text)) if name == victim else text)
    with contextlib.suppress(nq.InputError):
        assert nq.load_problem(folder / "petab" / "problem.yaml").model.species_ids
