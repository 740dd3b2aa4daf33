import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from compiled_suite import MATCHES, outcome
from sbml_suite import cases

import netuq as nq
from netuq.engines.job import STEADY, Job, Run, Status, UnsupportedError
from netuq.engines.kinetic import driver, native
from netuq.engines.kinetic.engine import CompiledKineticEngine
from netuq.engines.kinetic.graph import Graph, Level, ancestry, gradients
from netuq.engines.kinetic.linear import decompose
from netuq.engines.kinetic.schedule import Schedule, Table
from netuq.engines.kinetic.system import lower
from netuq.engines.roadrunner.engine import RoadRunnerEngine
from netuq.model.maths import FUNCTIONS, evaluate, parse_formula

ONCE = np.empty((0, 1))
TIMES = (0.0, 0.5, 1.0, 2.0, 5.0)


def run(condition=None, readouts=("A",), times=TIMES, after=None):
    return Run(nq.Condition.of(condition), readouts, times, after)


def course(model, **options):
    job = Job(model, (run(**options),))
    return job.values_of(0, CompiledKineticEngine(job).run(ONCE).values)[..., 0]


def assert_agree(job, samples=ONCE):
    ours, reference = (engine(job).run(samples) for engine in (CompiledKineticEngine, RoadRunnerEngine))
    np.testing.assert_array_equal(ours.status, reference.status)
    np.testing.assert_allclose(ours.values, reference.values, rtol=2e-6, atol=1e-9)
    return ours


def test_the_step_has_order_five(antimony):
    # y = 1 / (3 - ln(1 + t)): nonlinear and driven, so that every coefficient of the method matters.
    table = Table()
    model = antimony("A' = A^2 / (1 + time); A = 1 / 3")
    schedule = Schedule(Job(model, (run(times=(2.0,)),)), table, table.allocate(0))
    code = schedule.compile(4)
    program = schedule.program(code, 1, 1.0, 1000)
    errors = []
    for steps in (32, 64):
        times = np.linspace(0, 2, steps + 1)
        runs = program.runs.copy()
        runs[0, driver.FIRST_CHECK :] = steps + 1
        rows = np.full(steps + 1, program.stop_rows[-1])
        forced = program._replace(
            runs=runs, stop_times=times, stop_rows=rows, coefficients=np.empty((steps + 1, 0))
        )
        driver.execute(forced, np.ones(1, dtype=bool))
        errors.append(abs(program.table[0, schedule.values[0], 0] - 1 / (3 - np.log(3))))
    assert 4.6 < np.log2(errors[0] / errors[1]) < 5.6


def test_every_function_has_its_value_and_its_slope(antimony):
    texts = [f"{name}({'1 + x' if name == 'arccosh' else 'x'})" for name in FUNCTIONS if name != "factorial"]
    texts += [
        "x^2.5",
        "2^x",
        "x^x",
        "(-x)^3 / (1 + x)",
        "min(x, 0.5) * max(x^2, 0.3)",
        "piecewise(x, x < 0.5, -x)",
    ]
    x = np.array([0.2, 0.45, 0.8])
    model = antimony("x = 1\n" + "\n".join(f"y{at} := {text}" for at, text in enumerate(texts)))
    job = Job(model, (run(readouts=tuple(f"y{at}" for at in range(len(texts))), times=(0.0,)),), ("x",))
    for text, found in zip(texts, CompiledKineticEngine(job).run(x[None]).values, strict=True):
        formula, graph = parse_formula(text), Graph()
        np.testing.assert_allclose(found, evaluate(formula, {"x": x}), rtol=1e-13, err_msg=text)
        leaf = graph.leaf(Level.STAGE)
        slope = gradients([lower(graph, formula, {"x": leaf})], [leaf])[0].get(0, graph.node(0))
        known = {leaf: graph.node(0.45)}
        for node in ancestry([slope]):
            known.setdefault(
                node, graph(node.operator, *map(known.get, node.arguments)) if node.arguments else node
            )
        difference = np.diff(evaluate(formula, {"x": [0.45 - 1e-6, 0.45 + 1e-6]}))[0] / 2e-6
        assert known[slope].number == pytest.approx(difference, rel=1e-6, abs=1e-8), text


def test_powers_and_logarithms_at_the_edges(antimony):
    model = antimony("x = 1; p = 1; y := x^p; z := exp(-1 / x^2) + exp(ln(abs(x)))")
    x, p = np.array([[0, 0, -2, -2, 1e-200, -2, 0], [0, 2.5, 3, 2, 2, 0.5, -1]])
    batch = CompiledKineticEngine(Job(model, (run(readouts=("y", "z"), times=(0.0,)),), ("x", "p"))).run(
        np.array([x, p])
    )
    np.testing.assert_allclose(batch.values[0], [1, 0, -8, 4, 0, np.nan, np.nan], rtol=1e-13)
    np.testing.assert_allclose(batch.values[1, [0, 4]], [0, 1e-200], rtol=1e-12)


def test_an_arrow_matrix_does_not_fill_in():
    graph = Graph()
    matrix = [
        {column: graph.leaf(Level.STAGE) for column in (range(30) if row == 0 else (0, row))}
        for row in range(30)
    ]
    assert sum(len(pivot.below) + len(pivot.beside) for pivot in decompose(matrix)) == 2 * 29


def test_robertsons_stiff_problem(antimony):
    model = antimony(
        "A -> B; 0.04 * A; 2 B -> B + C; 3e7 * B^2; B + C -> A + C; 1e4 * B * C; A = 1; B = 0; C = 0"
    )
    values = course(model, readouts=("A", "B", "C"), times=(40.0, 1e11))
    # The last row is from the Test Set for IVP Solvers (Mazzia and Magherini 2008).
    np.testing.assert_allclose(values[0], [0.7158270687, 9.185534765e-6, 0.2841637457], rtol=1e-7)
    np.testing.assert_allclose(values[1], [2.083340150e-8, 8.333360770e-14, 0.9999999792], rtol=1e-3)


def test_the_cascade_over_its_whole_prior_whatever_shares_a_vector():
    plan = nq.load_problem("cascade-all").plan
    samples = np.exp(np.random.default_rng(1).normal(1, 3, (9, 45))).clip(max=1e4)
    together = assert_agree(plan.job, samples).values
    engine = pickle.loads(pickle.dumps(CompiledKineticEngine(plan.job)))
    np.testing.assert_array_equal(engine.run(np.tile(samples, 60)).values[:, -45:], together)
    np.testing.assert_array_equal(engine.run(samples[:, 7:8]).values, together[:, 7:8])


@pytest.mark.parametrize("scale", [1e-12, 1, 1e9])
def test_accuracy_does_not_depend_on_the_unit(antimony, scale):
    model = antimony(f"A' = B; B' = {scale} - A; A = 0; B = 0")
    assert course(model, times=(20.0,))[0, 0] / scale == pytest.approx(1 - np.cos(20), rel=2e-5)


def test_signals_clamps_steady_states_and_continued_runs(antimony):
    model = antimony(
        "-> A; S; A -> B; k * A; B -> ; B^1.5; A = total / 2; B = 0; total = 1; k = 2; S = 1; y := S + B"
    )
    readouts = ("A", "B", "y")
    conditions = [
        {"S": nq.Pulse(1, 1.001, 1000)},
        {"S": nq.Steps({0.5: 2, 2: 0}), "k": nq.Interpolated({0: 1, 3: 4})},
        {"S": nq.Formula("sin(t)^4 * (t < 3)"), "total": 4},
        {"A": nq.Pulse(0, 2), "y0(B)": 3},
        {"clamp(B)": 0.25, "S": nq.Formula("max(0, sin(5 * t))")},
    ]
    runs = [run(condition, readouts) for condition in conditions]
    runs += [
        run({"S": nq.Steps({3000: 2})}, readouts, (1.0, STEADY)),
        run({"clamp(A)": 2}, readouts, (STEADY,)),
    ]
    runs += [run("S=0", readouts, after=5), run("y0(B)=1", readouts, after=6), run(None, readouts, after=8)]
    job = Job(model.set("S=0.5"), tuple(runs), ("k", "total"))
    assert not assert_agree(job, np.array([[1.0, 30], [2, 0.1]])).status.any()


@pytest.mark.parametrize(
    ("rate", "area"),
    [
        ("piecewise(1, time > on && time <= on + 0.001, 0)", 1e-3),
        ("max(0, 2 * (time - on)) - max(0, 2 * (time - on) - 1)", None),
    ],
)
def test_a_switch_in_the_model_is_met_wherever_each_sample_puts_it(antimony, rate, area):
    job = Job(antimony(f"A' = {rate}; A = 0; on = 1"), (run(times=(100.0,)),), ("on",))
    at = np.array([3.0, 40, 77.7])
    np.testing.assert_allclose(
        CompiledKineticEngine(job).run(at[None]).values[0], area or 99.75 - at, rtol=1e-9
    )


def test_a_smooth_pulse_in_the_model_is_not_passed_over(antimony):
    model = antimony("A' = exp(-((time - 37) / 0.2)^2); A = 0")
    assert course(model, times=(100.0,))[0, 0] == pytest.approx(0.2 * np.sqrt(np.pi), rel=1e-6)


def test_a_term_that_overflows_leaves_the_rest_of_the_jacobian_alone(antimony):
    model = antimony("A' = 1e7 * (2 - A) - A / ((1 + A) * 10^n); A = 0; n = 1")
    job = Job(model, (run("n=400", times=(1000.0,)),))
    assert CompiledKineticEngine(job).run(ONCE).values[0, 0] == pytest.approx(2)


def test_a_fractional_power_of_what_decays_to_nothing_stays_defined(antimony):
    model = antimony("A -> ; 1000 * A; -> B; A^1.4; A = 1; B = 0")
    assert course(model, readouts=("B",), times=(1000.0,))[0, 0] == pytest.approx(1 / 1400, rel=1e-6)


def test_each_sample_has_its_own_status_and_passes_it_on(antimony):
    model = antimony("A' = a * A^2 + b - d * A; A = 1; a = 0; b = 0; d = 1")
    job = Job(model, (run(times=(STEADY,)), run(times=(0.0,), after=0)), ("a", "b", "d"))
    batch = CompiledKineticEngine(job).run(np.array([[0, 3, 1], [2, 0, 1], [0, 1, 0], [0, np.nan, 1]]).T)
    assert batch.status.tolist() == [[Status.OK, Status.FAILED, Status.UNSETTLED, Status.FAILED]] * 2
    np.testing.assert_allclose(batch.values, [[3, np.nan, np.nan, np.nan]] * 2)


def test_an_oscillator_is_unsettled(antimony):
    job = Job(antimony("A' = B; B' = -A; A = 1; B = 0"), (run(times=(STEADY,)),))
    assert CompiledKineticEngine(job).run(ONCE).status[0, 0] == Status.UNSETTLED


@pytest.mark.parametrize(
    ("text", "feature"),
    [
        ("A' = 1; at 1 after time > 1: A = 0", "events with a delay"),
        ("at time > 1, priority = 1: A = 1; at time > 1, priority = 1: A = 2", "random order"),
    ],
)
def test_what_it_cannot_do_is_named(antimony, text, feature):
    with pytest.raises(UnsupportedError, match=feature):
        course(antimony(f"{text}; A = 0"))


def test_no_name_of_the_model_reaches_the_code(antimony):
    def routines(species, rate):
        table = Table()
        model = antimony(f"{species} -> ; {rate} * {species}; {species} = 1; {rate} = 2")
        Schedule(Job(model, (run(readouts=(species,)),), (rate,)), table, table.allocate(1))
        return list(table.library.routines)

    assert routines("A", "k") == routines("define", "routine0")


def test_the_cache_is_used_and_survives_races_damage_and_a_bad_folder(antimony, tmp_path, monkeypatch):
    model, compile_, compiled = antimony("A' = -0.375 * A; A = 1"), native._compile, []
    monkeypatch.setattr(native, "_compile", lambda *given: compiled.append(1) or compile_(*given))
    monkeypatch.setenv("NETUQ_CACHE_DIR", str(tmp_path / "cache"))

    def afresh(_=None):
        native.machine_code.cache_clear()
        np.testing.assert_allclose(course(model)[:, 0], np.exp(-0.375 * np.array(TIMES)), rtol=1e-7)
        return len(compiled)

    with ThreadPoolExecutor(3) as pool:
        before = max(pool.map(afresh, range(3)))
    (file,) = (tmp_path / "cache" / "kinetic").iterdir()
    assert afresh() == before
    file.write_bytes(file.read_bytes()[:-100])
    assert afresh() == afresh() == before + 1
    monkeypatch.setenv("NETUQ_CACHE_DIR", str(file))
    assert afresh() == before + 2


@pytest.mark.corpus
def test_a_sample_of_the_sbml_test_suite(tmp_path):
    chosen = random.Random(1).sample(sorted(cases()), 150)
    outcomes = {number: outcome(cases()[number], tmp_path) for number in chosen}
    accepted = {number: verdict for number, (taken, verdict) in outcomes.items() if taken}
    assert len(accepted) > 70
    assert accepted == dict.fromkeys(accepted, MATCHES)


@pytest.mark.parametrize(("unit", "other"), [(1e-9, 100), (1e-21, 0)])
def test_a_faint_state_that_starts_from_nothing_is_accurate(antimony, unit, other):
    model = antimony(f"species A = 0, E = {other}; A' = {unit} - A^2 / {unit}; E' = -1e-3 * E")
    times = (0.5, 3.0, 10.0)
    np.testing.assert_allclose(course(model, times=times)[:, 0] / unit, np.tanh(times), rtol=1e-6)
