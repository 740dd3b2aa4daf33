"""A PEtab export is valid and predicts what the original does, or it is not kept."""

import math
import os

import libsbml
import numpy as np
import pytest
from problems import assert_valid_petab, decay_problem, kinetic, petab_problem, rows, with_ids

import netuq as nq
from netuq.formats.sbml.core import from_text

pytestmark = pytest.mark.filterwarnings("ignore:::petab")
CASES = int(os.environ.get("NETUQ_EXPORT_CASES", 4))
AWKWARD = [
    "Pi",
    "pi",
    "Time",
    "time",
    "NA",
    "None",
    "Inf",
    "nan",
    "true",
    "lambda",
    "E",
    "exp",
    "conditionId",
]
SIGNALS = ["pulse(0.5, 1.5, 0.8)", "steps(0: 0.2, 1: 0.7)", "interpolated(0: 0.1, 2: 0.9)"]
# Each species decays, so there is a steady state. S, B and kk start from other values.
KINETIC = """
    compartment cell = 2; species A in cell = 1.5, B in cell, $L in cell = 0.4
    substanceOnly species C in cell = 3
    R1: -> A; S + L; R2: A -> 2 B; (k + 0.5) * A; R3: B -> C; h * B * cell; R4: C -> ; C
    x' = F - x; x = 0.3; F := A / (1 + A); S = 2 * A; B = p * A; kk = 2 * h; p = 0.7; k = 0.8; h = 0.6
"""


def saved_and_loaded(problem, folder, version=None):
    problem.save(folder / "out.yaml", version=version)
    assert_valid_petab(folder / "out.yaml", version or 1)
    return nq.load_problem(folder / "out.yaml")


def predictions(problem, engine="auto"):
    return list(nq.likelihood(problem, engine=engine).table["predicted"])


def at_level(model, level, version):
    document = libsbml.readSBMLFromString(model.sbml)
    assert document.setLevelAndVersion(level, version, False)
    return from_text(libsbml.writeSBMLToString(document), model.name, None)


class Generator:
    """Draws the parts of a problem."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def some(self, options, share):
        return [option for option in options if self.rng.random() < share]

    def number(self):
        return round(self.rng.uniform(0.1, 0.9), 2)

    def problem(self, model, readouts, settable, driven, estimable, links):
        priors = dict.fromkeys(self.some(estimable, 0.4), "uniform(0.1, 0.95)")
        priors |= {"gain": "lognormal(0, 1)"}
        conditions = {}
        for name in ("NA", "high dose", "rest"):
            conditions[name] = {target: self.number() for target in self.some([*settable, "offset"], 0.2)}
            conditions[name] |= {target: self.pick(SIGNALS) for target in self.some(driven, 0.15)}
            conditions[name] |= dict(self.some(links, 0.25))
        for name in priors:
            conditions["rest"].pop(name, None)
        a, b, c = (self.pick(readouts) for _ in range(3))
        formulas = [
            f"sign({a} - 0.123) + max({a}, {b}, {c})",
            f"({a} > 0.321) * 5 + (!({b} < 0.234 && {c} > -1))",
        ]
        observables = {"null": nq.Observable(f"gain * ({self.pick(formulas)}) + offset", f"0.1 + {a}^2")}
        runs = [("NA", ""), ("high dose", ""), ("NA", "rest"), ("high dose", "NA"), ("rest", "")]
        data = rows(
            *((name, time, 1.0, *run) for run in runs for name in [*readouts, "null"] for time in (0, 1.7))
        )
        data += rows(("null", 1, 1.0, "rest"), sd=0.3)
        options = {"priors": priors, "conditions": conditions, "observables": observables, "noise": 0.1}
        return nq.Problem(model, data, parameters={"offset": 0.2}, **options)

    def kinetic_problem(self):
        parts = ["A", "B", "C", "L", "x", "F", "S", "kk", "p", "k", "h"]
        words = [str(word) for word in self.rng.permutation(AWKWARD)]
        ids = dict(zip(self.some(parts, 0.3), words, strict=False))
        events = self.pick(["", "at (time > 0.9): C = C + 1"])
        model = with_ids(at_level(kinetic(KINETIC + events), *self.pick([(2, 4), (3, 1), (3, 2)])), **ids)
        a, b, c, ligand, x, f, s, kk, p, k, h = (ids.get(part, part) for part in parts)
        variables = [a, b, c, ligand, x, f]
        starts, clamps = [f"y0({a})", f"y0({b})", f"y0({c})", x], [f"clamp({name})" for name in variables]
        model = model.set({name: self.number() for name in self.some([*clamps, *starts, s], 0.1)})
        settable, estimable = [*starts, *clamps, s, p, h], [*starts, s, p, h, "cell"]
        return self.problem(
            model, [*variables, s], settable, [s, k, *clamps], estimable, [(k, kk), (p, "gain")]
        )

    def logic_problem(self):
        words = [str(word) for word in self.rng.permutation([*AWKWARD, "w_r1", "cell", "hill"])[:4]]
        a, b, c, d = words
        rules = [f"=> {a}", f"{a} => {b}", f"{a} & !{b} => {c}", f"{c} => {d}", f"{self.pick([a, b])} => {d}"]
        network = nq.LogicNetwork.from_rules(rules).set({"w(r1)": 0.6})
        starts, clamps = ([f"{kind}({word})" for word in words] for kind in ("y0", "clamp"))
        network = network.set({name: self.number() for name in self.some([*clamps, *starts], 0.2)})
        others = ["w(r1)", "w(r3)", f"ymax({words[1]})"]
        estimable = [*starts, *others, clamps[2]]
        return self.problem(network, words, [*starts, *clamps, *others], [*clamps, "w(r1)"], estimable, [])


@pytest.mark.parametrize("seed", range(CASES))
@pytest.mark.parametrize("kind", ["kinetic", "logic"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_generated_problem_predicts_the_same_after_loading(version, kind, seed, tmp_path):
    generator = Generator(seed)
    problem = getattr(generator, f"{kind}_problem")()
    back = saved_and_loaded(problem, tmp_path, version)
    values = [generator.number() for _ in problem.names]
    first, second = (nq.likelihood(p, dict(zip(p.names, values, strict=True))) for p in (problem, back))
    for column in ("predicted", "noise"):
        assert list(second.table[column]) == pytest.approx(list(first.table[column]), rel=1e-5, abs=1e-6)
    assert version == 2 or second.log_prior == pytest.approx(first.log_prior, abs=1e-6)


@pytest.mark.parametrize("engine", ["roadrunner", "compiled"])
@pytest.mark.parametrize("factor", ["p", "Pi"])
def test_an_initial_assignment_stays_one_where_another_condition_has_a_signal(factor, engine, tmp_path):
    model = with_ids(kinetic("species A = 1; -> A; S; A -> ; k * A; k = 1; p = 2; S = p * A"), p=factor)
    data = rows(("A", 3, 1.0), ("A", 3, 1.0, "S=pulse(0, 9, 3)"))
    back = saved_and_loaded(decay_problem(model=model, measurements=data), tmp_path)
    assert predictions(back, engine) == pytest.approx([2 - math.exp(-3), 3 - 2 * math.exp(-3)])


@pytest.mark.parametrize("engine", ["roadrunner", "compiled"])
def test_a_networks_clamp_outlasts_a_preequilibration_and_an_initial_value(engine, tmp_path):
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "B => C"]).set("clamp(B)=0.3")
    data = rows(("B", 1, 0.5, "", "clamp(B)=0.9"), ("B", 1, 0.5, "y0(B)=0.8"), ("B", 1, 0.5, "clamp(B)=0.6"))
    back = saved_and_loaded(nq.Problem(network, data, priors={"w": "uniform(0, 1)"}, noise=0.1), tmp_path)
    assert predictions(back, engine) == pytest.approx([0.3, 0.3, 0.6])


@pytest.mark.parametrize("engine", ["roadrunner", "compiled"])
def test_a_species_goes_on_from_where_its_preequilibration_held_it(engine, tmp_path):
    data = rows(("A", 2, 1.0, "", "clamp(A)=5"), ("A", 2, 1.0), ("A", 2, 1.0, "A=pulse(1, 3, 7)"))
    back = saved_and_loaded(decay_problem(measurements=data), tmp_path)
    assert predictions(back, engine) == pytest.approx([5 / math.e, 2 / math.e, 7])


@pytest.mark.parametrize(
    ("formula", "value"),
    [("sign(1 - A)", -1), ("max(1, B, A)", 2), ("(A > 1) * 5", 5), ("piecewise(3, B - 1, 4) + (!A)", 4)],
)
def test_a_formula_is_written_in_petabs_notation(formula, value, tmp_path):
    problem = decay_problem(measurements=rows(("y", 0, 1.0)), observables={"y": formula})
    assert predictions(saved_and_loaded(problem, tmp_path)) == [value]


def test_a_petab_problem_can_be_saved_again(tmp_path):
    problem = petab_problem(tmp_path, observables="y sign(1-A)*g 1", conditions="conditionId g\nc 3")
    assert predictions(saved_and_loaded(problem, tmp_path)) == [3]


def test_what_no_measurement_uses_is_named_and_its_prior_is_kept(tmp_path):
    problem = decay_problem(
        observables={"blot": "gain * B"}, priors={"gain": "uniform(1, 2)"}, conditions={"high": "k=2"}
    )
    with pytest.warns(nq.NetuqWarning, match="no measurement uses"):
        lost, back = problem.save(tmp_path / "out.yaml"), saved_and_loaded(problem, tmp_path)
    assert [sentence.split()[-1] for sentence in lost] == ["blot.", "high."]
    assert back.names == ("gain",)


def test_an_export_that_predicts_otherwise_is_not_kept(tmp_path, monkeypatch):
    decay_problem().save(tmp_path / "p.yaml")
    earlier = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr("netuq.training.problem.petab.model.signal_formula", lambda signal: 0.0)
    with pytest.raises(nq.InputError, match=r"would mean something else.*prediction of A at time 2"):
        decay_problem(signals={"S": "pulse(1, 2)"}).save(tmp_path / "p.yaml")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == earlier


def test_a_problem_that_does_not_run_is_saved_with_a_warning(tmp_path):
    problem = decay_problem(model=kinetic("species A = 9; -> A; k * A^2; k = 1"))
    with pytest.warns(nq.NetuqWarning, match="the export is unchecked"):
        problem.save(tmp_path / "p.yaml")
    assert nq.load_problem(tmp_path).names == ("k",)


def test_an_export_does_not_replace_a_problem_file(tmp_path):
    (tmp_path / "p.yaml").write_text("model: cascade")
    with pytest.raises(nq.InputError, match="which is not PEtab"):
        decay_problem().save(tmp_path / "p.yaml")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["model: cascade"]
