"""Attractors against SciPy and closed forms."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.integrate import solve_ivp
from support import command, hill

import netuq as nq
from netuq.formats.qual.levels import Levels
from netuq.model.logic.boolean import from_functions

TOGGLE = "-> U; a / (1 + V^2); U -> ; U; -> V; a / (1 + U^2); V -> ; V; a = 3; U = 0; V = 0"
VAN_DER_POL = "species x = 1, y = 0; x' = y; y' = mu * (1 - x^2) * y - x; mu = 1"


def ring(suffix=""):
    return [f"!C{suffix} => A{suffix}", f"!A{suffix} => B{suffix}", f"!B{suffix} => C{suffix}"]


def network(rules, values="n=4"):
    return nq.LogicNetwork.from_rules(rules).set(values)


def found(model, **options):
    return nq.attractors(model, **{"seed": 1, "workers": 1, "boolean": False} | options)


@pytest.fixture
def kinetic(tmp_path):
    def load(text):
        (tmp_path / "model.ant").write_text(text)
        return nq.load(tmp_path / "model.ant")

    return load


@pytest.mark.parametrize("n", [4, 8])
def test_a_cycle_has_the_period_and_amplitude_that_scipy_finds(n):
    def rates(_, y):
        return (1 - hill(np.clip(np.roll(y, 1), 0, 1), n) - y) / [1, 1.3, 1]

    def section(_, y):
        return y[0] - 0.5

    section.direction = 1
    exact = solve_ivp(rates, (0, 200), [1, 0, 0], "DOP853", events=section, rtol=1e-8, dense_output=True)
    swings = np.ptp(exact.sol(np.linspace(190, 200, 4000)), axis=1)
    result = found(network(ring(), f"n={n}; tau(B)=1.3"))
    (row,) = result.table.itertuples()
    assert (row.kind, row.share) == ("cycle", 1)
    assert row.period == pytest.approx(np.diff(exact.t_events[0])[-1], rel=1e-3)
    assert result.ranges.loc[1, "amplitude"][list("ABC")].tolist() == pytest.approx(swings, rel=5e-3)


def test_basin_shares_match_scipy():
    def rates(_, y):
        a, b = np.clip(y.reshape(2, -1), 0, 1)
        return np.concatenate([(1 - hill(b, 4) - a) / 3, 1 - hill(a, 4, 0.4) - b])

    grid = np.meshgrid(*[(np.arange(50) + 0.5) / 50] * 2)
    share = (solve_ivp(rates, (0, 150), np.ravel(grid), rtol=1e-6).y[:2500, -1] > 0.5).mean()
    table = found(network(["!B => A", "!A => B"], "n=4; tau(A)=3; EC50(r2)=0.4"), samples=6000).table
    (row,) = table[table["A"] > 0.5].itertuples()
    assert len(table) == 2 and row.share == pytest.approx(share, abs=0.02)
    assert row.share_high - row.share_low == pytest.approx(
        3.92 * (share * (1 - share) / 6000) ** 0.5, rel=0.1
    )


def test_starts_that_end_on_a_saddle_are_pushed_off_it(kinetic):
    # U and V start alike, and so stay alike.
    model = kinetic(f"{TOGGLE}; W -> ; W; W = 1")
    table = found(model, starts={"W": "uniform(0, 1)"}, samples=50).table
    assert sorted(table["U"].round(3)) == [0.382, 2.618] and table["share"].sum() == pytest.approx(1)


def test_a_slow_spiral_is_a_steady_state():
    assert found(network(ring(), "n=3.6")).table["kind"].tolist() == ["steady"]


def test_independent_rhythms_are_one_row():
    alike = found(network(ring(1) + ring(2), "n=6"), samples=200).table
    unrelated = found(network(ring(1) + ring(2), "n=6; tau(A1)=1.7"), samples=200).table
    assert alike["share"].tolist() == unrelated["share"].tolist() == [1]
    assert alike["period"].notna().all() and unrelated["period"].isna().all()


def test_the_workers_change_nothing():
    model = network(["!B => A", "!A => B", *ring(1)])
    pd.testing.assert_frame_equal(*(found(model, samples=2600, workers=count).table for count in (1, 2)))


def test_a_stopped_cycle_is_lost_until_n_passes_its_hopf_point():
    # The ring's gain n / (2 - 2 EC50^n) passes 2 between n = 3 and 4.
    table = found(network(ring(), "n=1.4"), boolean=True).boolean
    assert table[["kind", "verdict"]].to_numpy().tolist() == [["trap space", "lost"], ["steady", "new"]]
    assert table["least_n"][0] == 4


def test_a_fixed_point_is_lost_while_its_loop_gain_is_above_one():
    # At all on, the gain is 2 n / (2^n - 1), which is below 1 from n = 3.
    model = network(["A & B => A", "A & B => B"], "n=1.4")
    table = found(model, boolean=True).boolean.set_index("A")
    assert table.loc[1, ["verdict", "least_n"]].tolist() == ["lost", 3] and table.loc[0, "verdict"] == "kept"


def test_a_fixed_point_that_no_start_hits_is_listed():
    result = found(network(["A => A"]), starts={"A": "uniform(0, 0.1)"}, boolean=True)
    assert result.table[["share", "A"]].to_numpy() == pytest.approx(np.array([[1, 0], [0, 1]]), abs=1e-6)


def test_very_many_fixed_points_are_sampled_and_a_time_limit_is_reported():
    model = network([f"X{at} => X{at}" for at in range(30)])
    counts = found(model, samples=10, boolean=True).headline()["boolean"]
    assert (counts["fixed_points"], counts["fixed_points_kept"], counts["new"]) == (2**30, 200, 0)
    late = found(model, samples=10, boolean=True, time_limit=1e-4)
    assert len(late) == 10 and "time_limit" in late.problems()[-1]


def test_a_kinetic_switch_exists_above_its_pitchfork(kinetic):
    model, starts = kinetic(TOGGLE), {"y0": "uniform(0, 4)"}
    assert sorted(found(model, starts=starts).table["U"]) == pytest.approx(
        (3 + np.array([-1, 1]) * 5**0.5) / 2
    )
    draws = nq.Draws(("a",), np.array([[1.0], [1.5], [2.5], [3.0], [4.0]]))
    result = found(model, starts=starts, vary=draws, samples=30)
    assert result.table["probability"].tolist() == [1, 0.6] and len(result.plot().axes) == 4


@pytest.mark.parametrize(("mu", "period", "swing"), [(1, 6.66329, 5.3569), (30, 50.544, 81.6)])
def test_van_der_pol(kinetic, mu, period, swing):
    result = found(kinetic(VAN_DER_POL), condition={"mu": mu}, starts={"y0": "uniform(-1, 1)"}, samples=50)
    (row,) = result.table.itertuples()
    assert row.period == pytest.approx(period, rel=1e-3) and row.amplitude == pytest.approx(swing, rel=0.02)


def test_starts_keep_a_conserved_total(kinetic):
    model = kinetic("X -> Xp; X * (0.01 + Xp^4 / (1 + Xp^4)); Xp -> X; 1.2 * Xp; X = 4; Xp = 0")
    table = found(model, starts={"y0": "uniform(0, 4)"}).table
    assert (table["X"] + table["Xp"]).tolist() == pytest.approx([4, 4])


def test_a_continuum_of_rests_is_reported_and_not_listed(kinetic):
    result = found(
        kinetic("species x = 1, y = 0; x' = y - x; y' = x - y"), starts={"y0": "uniform(1, 2)"}, samples=40
    )
    assert not len(result) and "continuum" in result.problems()[0]
    assert result.table.empty and result.plot()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TOGGLE, {}, "needs ranges"),
        (TOGGLE, {"starts": {"a": "uniform(0, 1)"}}, "Nothing changes a"),
        (TOGGLE, {"starts": {"U": "uniform(0, 1)"}, "boolean": True}, "Only a logic network"),
        ("species x = 0; x' = sin(time) - x", {"starts": {"x": "uniform(0, 1)"}}, "reads the time"),
    ],
)
def test_what_has_no_answer_is_refused(kinetic, text, options, message):
    with pytest.raises(nq.InputError, match=message):
        found(kinetic(text), **options)


def test_the_command_writes_a_row_per_attractor(tmp_path):
    (tmp_path / "toggle.bnet").write_text("share, !B\nB, !share\n")
    arguments = [str(tmp_path / "toggle.bnet"), "--samples", "100", "-o", str(tmp_path / "found.csv")]
    assert CliRunner().invoke(command("attractors"), arguments).exit_code == 0
    table = pd.read_csv(tmp_path / "found.csv")
    assert table["kind"].tolist() == ["steady"] * 2 and table["period"].isna().all()
    assert table["share"].sum() == pytest.approx(1) and sorted(table["share (species)"].round()) == [0, 1]


def test_a_clamp_makes_a_timed_input_constant():
    cascade, held = nq.load("cascade"), "clamp(S)=1"
    result = found(cascade, condition=held, starts={"y0": "uniform(0, 1)"}, samples=20)
    assert result.table["K4"].tolist() == pytest.approx(
        [nq.steady_state(cascade, condition=held)["K4"]], rel=1e-4
    )


@pytest.mark.parametrize("seed", range(6))
def test_boolean_fixed_points_match_a_search_of_all_states(seed):
    rng, names = np.random.default_rng(seed), list("ABCDE")
    terms = [(rng.integers(5, size=2), rng.random(2) < 0.7, target) for target in [*range(5)] * 2]
    rules = [
        " & ".join(names[at] if sign else f"!{names[at]}" for at, sign in zip(*term, strict=True))
        + f" => {names[target]}"
        for *term, target in terms
    ]
    # The last rule changes nothing, since the input is off.
    table = found(network([*rules, "=> In", "In & B => A"], "n=4; w(In)=0"), samples=10, boolean=True).boolean
    fixed = set()
    for state in map(np.array, product([False, True], repeat=5)):
        produced = {target for sources, signs, target in terms if (state[sources] == signs).all()}
        if produced == set(np.flatnonzero(state)):
            fixed.add(tuple(state))
    assert set(map(tuple, table.query("kind == 'fixed point'")[names].to_numpy())) == fixed


def test_a_regulator_without_effect_is_no_obstacle():
    result = found(network(["A => A", "A & B => A", "B => B"]), samples=10, boolean=True)
    assert result.headline()["boolean"]["fixed_points_kept"] == 4


@pytest.mark.parametrize(
    ("rules", "values"),
    [
        (["=> In", "In => A"], "w(In)=0"),
        (["=> In", "!In => A"], "w(In)=1; tau(In)=5"),
        (["A => In", "In => A"], "ymax(In)=0"),
    ],
)
def test_what_is_held_gives_no_pulse_at_the_start(rules, values):
    # By itself, the latch keeps half of the starts.
    table = found(network([*rules, "A => A"], f"n=4; {values}"), samples=2500).table
    assert table["share"].tolist() == pytest.approx([0.5, 0.5], abs=0.03)


def test_a_gene_starts_at_each_of_its_levels_equally_often():
    gene = from_functions(Levels({"X": 2}).species("X", "", 0), {"X_1": ("X_1",), "X_2": ("X_2",)})
    table = found(gene, samples=2500).table.sort_values("X")
    assert table["X"].tolist() == pytest.approx([0, 1, 2], abs=1e-6)
    assert table["share"].tolist() == pytest.approx([1 / 3] * 3, abs=0.03)


def test_a_drugged_network_is_not_compared_with_the_untreated_boolean_model():
    result = nq.attractors(
        network(["A => A"]), condition="noncompetitive_antagonist(A)=1", samples=20, seed=1
    )
    assert len(result) == 1 and "Boolean" not in result.summary()


def test_cycles_among_a_continuum_are_no_attractors(kinetic):
    prey = kinetic("-> X; X; X + Y -> 2 Y; X * Y; Y -> ; Y; -> Z; X - Z; X = 1; Y = 2; Z = 0")
    result = found(prey, starts={"y0": "uniform(1.2, 2)"}, samples=40)
    assert len(result) == 0 and result.undetermined["neutral"] == 40


def test_a_weakly_attracting_cycle_is_one(kinetic):
    model = kinetic(VAN_DER_POL).set("mu=0.01")
    table = found(model, starts={"y0": "uniform(-2, 2)"}, samples=40).table
    assert table["share"].sum() == pytest.approx(1)
    assert table["amplitude"].to_numpy() == pytest.approx(4, rel=0.03)


def test_what_dies_out_is_at_0(kinetic):
    table = found(
        kinetic("-> X; X * (X - 1) * (3 - X); X = 0"), starts={"X": "uniform(0, 4)"}, samples=50
    ).table
    assert table["X"].tolist() == [pytest.approx(3), 0]


def test_a_start_on_an_attractor_stays_there_under_the_condition_of_the_search(antimony):
    switch = network(["=> S", "S & !B => A", "S & !A => B"], "w(S)=0")
    computed = antimony(TOGGLE.replace("a = 3; U = 0", "a = k * U; k = 1; U = 1"))
    for model, options in (
        (switch, {"condition": "w(S)=0.9; n=4"}),
        (computed, {"condition": "k=3", "starts": {"y0": "uniform(0, 4)"}}),
    ):
        result = found(model, samples=20, **options)
        state = nq.steady_state(model, condition=result.start_on(2))
        assert state.values == pytest.approx(result.table.loc[2, list(state.readouts)].tolist(), abs=1e-5)
