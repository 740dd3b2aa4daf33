import ctypes

import numpy as np
import pandas as pd
import pytest
from reaction_networks import ReactionNetwork
from support import CORPUS

import netuq as nq
from netuq.engines.choice import choose_engine
from netuq.engines.job import Job, Run, UnsupportedError
from netuq.engines.kinetic.engine import CompiledKineticEngine
from netuq.engines.kinetic.graph import Graph
from netuq.engines.kinetic.linear_loops import LoopedFactors
from netuq.engines.kinetic.native import machine_code
from netuq.engines.kinetic.routines import Library
from netuq.engines.kinetic.workspace import Workspace

TIMES = (0.1, 0.5, 2.0)
LANES = 4


def job_of(network, antimony):
    readouts = tuple(f"S{i}" for i in range(network.size))
    return Job(antimony(network.antimony()), (Run(nq.Condition(), readouts, TIMES),), ("speed",))


def carry_out(space, cells):
    routine = space.library.add(space.pieces)
    code = machine_code(tuple(space.library.routines), LANES)
    ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(int(code.addresses[routine]))(
        cells.ctypes.data, 0
    )


@pytest.mark.parametrize("reach", [3, None])
def test_a_large_network_follows_scipy(antimony, reach):
    network, speeds = ReactionNetwork(150, reach=reach), [0.5, 1.0, 2.0]
    job = job_of(network, antimony)
    found = job.values_of(0, CompiledKineticEngine(job).run(np.array([speeds])).values)
    for column, speed in enumerate(speeds):
        np.testing.assert_allclose(found[..., column], network.course(TIMES, speed), rtol=2e-6, atol=1e-9)


@pytest.mark.parametrize(("size", "per_row"), [(12, 2), (90, 2), (61, 5), (24, 24)])
def test_looped_factors_solve_as_lapack_does(size, per_row):
    random = np.random.default_rng(size)
    pattern = [{row, *random.choice(size, per_row, replace=False).tolist()} for row in range(size)]
    matrices, right = np.zeros((LANES, size, size)), random.normal(size=(LANES, size))
    space = Workspace(Graph(), Library())
    factors = LoopedFactors(pattern, space.allocate)
    space.pieces += [factors.clear()]
    copies = {}
    for row, columns in enumerate(pattern):
        for column in columns:
            matrices[:, row, column] = random.normal(size=LANES) + 2 * per_row * (row == column)
            copies[row, column] = space.leaves(1)[0]
    space.assign({space.variable_in(factors.entry(*key)): leaf for key, leaf in copies.items()})
    space.pieces += [factors.decompose(), factors.solve()]
    # Whatever an earlier step left behind must not matter.
    cells = np.full((space.count, LANES), np.nan)
    for (row, column), leaf in copies.items():
        cells[space.rows[leaf]] = matrices[:, row, column]
    cells[factors.vector] = right.T
    carry_out(space, cells)
    expected = np.linalg.solve(matrices, right[..., None])[..., 0]
    np.testing.assert_allclose(cells[factors.vector].T, expected, rtol=1e-10, atol=1e-13)


def test_a_long_assignment_reads_every_variable_before_it_changes():
    random, size = np.random.default_rng(1), 3000
    space = Workspace(Graph(), Library())
    variables = np.array(space.leaves(size))
    before = random.uniform(1, 2, (size, LANES))
    rules = [
        lambda a, b, number: a,
        lambda a, b, number: 0 * a + number,
        lambda a, b, number: number * a - b,
        lambda a, b, number: (a * b + number) / (a * b + 2.0),
        lambda a, b, number: abs(a - b) * (a < b),
    ]
    picks = [(rules[at % 5], *random.integers(size, size=2), random.normal()) for at in range(size)]
    values = [rule(variables[i], variables[j], number) for rule, i, j, number in picks]
    space.assign(dict(zip(variables, values, strict=True)))
    cells = np.vstack([before, np.full((space.count - size, LANES), np.nan)])
    carry_out(space, cells)
    expected = [rule(before[i], before[j], number) for rule, i, j, number in picks]
    np.testing.assert_allclose(cells[:size], expected, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(
    ("size", "samples", "engine"),
    [
        (5, 1, "roadrunner"),
        (5, 300, "roadrunner"),
        (5, 3000, "compiled"),
        (100, 5, "roadrunner"),
        (100, 200, "compiled"),
    ],
)
def test_auto_compiles_a_larger_model_for_fewer_samples(antimony, size, samples, engine):
    job = job_of(ReactionNetwork(size, reach=3), antimony)
    assert choose_engine(job, samples=samples).name == engine


def test_a_dense_part_past_the_limit_is_refused_by_its_size():
    with pytest.raises(UnsupportedError, match=r"up to 1,500 species .* has 1,510"):
        LoopedFactors([range(1510)] * 1510, Workspace(Graph(), Library()).allocate)


def test_a_fast_wave_needs_stops_only_inside_its_window(antimony):
    # Without the window there would be 1e9 peaks. Inside it, half a period adds 2 / (500 pi).
    window = "(piecewise(0, time < 1000, 1) - piecewise(0, time < 1000.022, 1))"
    model = antimony(f"A = 0; A' = sin(500 * pi * (time - 1000)) * {window}")
    found = nq.simulate(model, times=[0, 999, 2e6], readouts=["A"], engine="compiled").values[:, 0]
    np.testing.assert_allclose(found, [0, 0, 2 / (500 * np.pi)], rtol=1e-5, atol=1e-12)


@pytest.mark.corpus
@pytest.mark.parametrize("name", ["Bachmann", "Chen", "Isensee", "Lang", "Laske", "Liu", "Smith"])
@pytest.mark.parametrize("engine", ["auto", "compiled"])
def test_the_harder_petab_problems(name, engine):
    (path,) = (CORPUS / "petab" / "harder").glob(f"{name}_*/*.yaml")
    wanted = pd.read_csv(path.parents[1] / "llh.tsv", sep="\t", index_col=0)["llh"][path.parent.name]
    found = nq.likelihood(nq.load_problem(path), engine=engine)
    assert found.log_likelihood == pytest.approx(wanted, abs=2e-3, rel=1e-8)
