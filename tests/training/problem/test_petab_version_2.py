"""PEtab 2: periods against closed forms, the public test suite, and what an export says."""

import math

import numpy as np
import pandas as pd
import pytest
import yaml
from problems import assert_valid_petab, decay_problem, kinetic, rows
from scipy import stats
from support import CORPUS

import netuq as nq
from netuq.sampling.distributions import Distribution

pytestmark = pytest.mark.filterwarnings("ignore:::petab")
ENGINES = ["roadrunner", "compiled"]
CASES = [f"{number:04d}" for number in range(1, 33) if number != 19]
MODEL = "species A = 0; -> A; S + u * gain; A -> ; k * A; x' = time; x = 0; S = 1; u = 0; k = 1; gain = 2 * S"
HEADERS = {
    "parameter": "parameterId|lowerBound|upperBound|nominalValue|estimate",
    "observable": "observableId|observableFormula|noiseFormula",
    "condition": "conditionId|targetId|targetValue",
    "experiment": "experimentId|time|conditionId",
    "measurement": "observableId|experimentId|time|measurement",
}
TABLES = {
    "parameter": "k|0.1|9|1|true; dose|0|9|3|true",
    "observable": "a|A|1; clock|x + time|1",
    "condition": "high|S|4; add|A|A + dose; on|u|1",
    "experiment": "e|0|high; e|1|add",
    "measurement": "a|e|2|1",
}


def load(folder, model=MODEL, **changes):
    kinetic(model).save(folder / "model.xml")
    for kind, text in (TABLES | changes).items():
        lines = [HEADERS[kind], *text.split("; ")]
        (folder / f"{kind}.tsv").write_text("\n".join(lines).replace("|", "\t"))
    config = {"format_version": "2.0.0", "model_files": {"m": {"location": "model.xml", "language": "sbml"}}}
    (folder / "p.yaml").write_text(yaml.safe_dump(config | {f"{k}_files": [f"{k}.tsv"] for k in TABLES}))
    return nq.load_problem(folder / "p.yaml")


def predicted(problem, engine="auto", values=None):
    return list(nq.likelihood(problem, values, engine=engine).table["predicted"])


@pytest.mark.parametrize("engine", ENGINES)
def test_changes_last_and_initial_assignments_are_made_once(engine, tmp_path):
    problem = load(
        tmp_path,
        MODEL.replace("x' = time; ", ""),
        condition=TABLES["condition"] + "; low|S|0.5",
        experiment="e|-inf|high; e|0|add; e|0|on; f|-inf|high; f|0|low; f|1|on",
        measurement="a|e|0|1; a|e|2|1; a|f|1|1; a|f|inf|1",
    )
    # The gain stays at the 8 of the pre-equilibration, and so does S unless a period changes it.
    wanted = [4 + 5, 12 - 3 * math.exp(-2), 0.5 + 3.5 * math.exp(-1), 8.5]
    assert predicted(problem, engine, {"dose": 5}) == pytest.approx(wanted, rel=1e-5)


def test_an_experiment_may_start_before_time_0(tmp_path):
    problem = load(tmp_path, experiment="e|-2|; e|0|add", measurement="a|e|1|1; clock|e|1|1")
    assert predicted(problem) == pytest.approx([1 - math.exp(-3) + 3 / math.e, (1 - 4) / 2 + 1], rel=1e-5)


@pytest.mark.parametrize(
    ("table", "text", "message"),
    [
        ("condition", "high|Z|4; add|A|1", "targetId 'Z'"),
        ("condition", "high|k|4; add|A|1", "parameter table and by a condition"),
        ("condition", "high|S|4; high|S|5", "row 3.*twice"),
        ("condition", "high|S|4; add|A|A + dos", "dose"),
        ("experiment", "e|0|hihg", "high"),
        ("experiment", "e|0|high; e|0|high", "Two conditions set S"),
        ("experiment", "e|5|high", "before the experiment starts"),
        ("measurement", "a|other|2|1", "experiment 'other'"),
        ("parameter", "k|9|1|1|true", "row 2.*Lower bound"),
        ("parameter", "k|0|inf|1|true", "bounds must be finite"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(table, text, message, tmp_path):
    with pytest.raises(nq.InputError, match=message):
        load(tmp_path, **{table: text})


def test_boluses_and_steps_are_exported_as_periods(tmp_path):
    data = rows(("A", 3, 1.0, "A=bolus(2, at=1, every=1, count=2); S=steps(0: 1, 2: 0.5)", "S=3"))
    decay_problem(measurements=data).save(tmp_path / "out.yaml", version=2)
    periods, changes = (
        pd.read_csv(tmp_path / f"out_{k}s.tsv", sep="\t") for k in ("experiment", "condition")
    )
    assert periods.merge(changes)[["time", "targetId", "targetValue"]].to_numpy().tolist() == [
        [-math.inf, "S", "3"],
        [0, "S", "1"],
        [1, "A", "A + 2"],
        [2, "A", "A + 2"],
        [2, "S", "0.5"],
    ]


def test_version_2_is_written_only_where_version_1_cannot_hold_the_problem(tmp_path):
    path, gamma = tmp_path / "out.yaml", decay_problem(priors={"k": "gamma(2, 0.5)"})
    with pytest.raises(nq.InputError, match="version=2"):
        gamma.save(path, version=1)
    for problem, version in ((gamma, 2), (decay_problem(), 1), (gamma, 2)):
        problem.save(path)
        assert_valid_petab(path, version)
    assert nq.load_problem(path).estimated[0].prior == Distribution.parse("gamma(2, 0.5) in [0, inf]")


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("cauchy(3, 2)", stats.cauchy(3, 2)),
        ("gamma(3, 2)", stats.gamma(3, scale=2)),
        ("exponential(2)", stats.expon(scale=2)),
        ("chisquare(5)", stats.chi2(5)),
        ("rayleigh(2)", stats.rayleigh(scale=2)),
    ],
)
@pytest.mark.parametrize("log", [False, True])
def test_its_priors_have_their_densities_on_either_scale(text, law, log):
    values, mass = np.array([0.6, 2.0, 7.0]), law.cdf(9) - law.cdf(0.5)
    prior = decay_problem(priors={"k": f"{text} in [0.5, 9]"}, log_scale=["k"] if log else []).prior
    wanted = law.logpdf(values) - np.log(mass) + (np.log(values) if log else 0)
    assert prior.log_density(prior.scaled(values[:, None])) == pytest.approx(wanted)
    assert Distribution.parse(f"{text} * nominal").around(3).quantile(0.3) == pytest.approx(3 * law.ppf(0.3))


def suite_case(case):
    folder = CORPUS / "petab" / "test_suite" / "v2.0.0" / case
    wanted = yaml.safe_load((folder / f"_{case}_solution.yaml").read_text())
    wanted["simulations"] = list(pd.read_csv(folder / "_simulations.tsv", sep="\t")["simulation"])
    return nq.load_problem(folder / f"_{case}.yaml"), wanted


@pytest.mark.corpus
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("case", CASES)
def test_the_version_2_suite(case, engine):
    problem, wanted = suite_case(case)
    found = nq.likelihood(problem, engine=engine)
    assert (found.log_likelihood, found.chi2) == pytest.approx((wanted["llh"], wanted["chi2"]), abs=1e-4)
    is_log = [problem.readings[row.observable].transformation == "log" for row in problem.data]
    values = found.table["predicted"].to_numpy()
    assert np.where(is_log, np.exp(values), values) == pytest.approx(wanted["simulations"], abs=1e-4)
    for name, density in wanted.get("log_prior", {}).items():
        parameter = problem.estimated[problem.names.index(name)]
        assert parameter.prior.log_density(parameter.nominal) == pytest.approx(density, abs=1e-12)


@pytest.mark.corpus
@pytest.mark.parametrize("version", [None, 2])
@pytest.mark.parametrize("case", CASES)
def test_the_version_2_suite_survives_an_export_in_either_version(case, version, tmp_path):
    problem, wanted = suite_case(case)
    problem.save(tmp_path / "out.yaml", version=version)
    assert_valid_petab(tmp_path / "out.yaml", version or (2 if "log_prior" in wanted else 1))
    found = nq.likelihood(nq.load_problem(tmp_path / "out.yaml")).log_likelihood
    assert found == pytest.approx(wanted["llh"], abs=1e-4)
