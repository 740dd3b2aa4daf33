import csv
import math

import libsbml
import numpy as np
import pytest
import yaml
from problems import assert_valid_petab, decay_problem, kinetic, petab_problem, rows
from support import CORPUS

import netuq as nq
from netuq.model.maths import evaluate

pytestmark = pytest.mark.filterwarnings("ignore:::petab")
PETAB = CORPUS / "petab"
PRIORS = {"k": "lognormal(0, 1) in [0.01, 50]"}


def network_problem():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B-1", "B-1 & !A => C"]).set("w(A)=0.4")
    data = rows(("C", math.inf, 0.2), ("B-1", 1, 0.1, "ymax(A)=0.5"), ("C", 2, 0.3, "clamp(A)=0.8"))
    priors = {"w": "uniform(0.5, 1)", "y0(C)": "uniform(0, 1)"}
    return nq.Problem(network, data, priors=priors, noise=0.1)


def local_parameter_problem():
    document = libsbml.readSBMLFromString(kinetic().sbml)
    local = document.getModel().getReaction("outflow").getKineticLaw().createLocalParameter()
    local.setId("k"), local.setValue(0.9)
    from netuq.formats.sbml.core import from_text

    model = from_text(libsbml.writeSBMLToString(document), "local", None)
    return decay_problem(model=model, priors={"outflow.k": "loguniform(0.1, 9)"})


PROBLEMS = {
    "signal": lambda: nq.load_problem("cascade-short-k2-k4"),
    "network": network_problem,
    "local": local_parameter_problem,
    "signals by condition": lambda: decay_problem(
        measurements=rows(
            *(("A", 3, 1.0, c) for c in ("", "S=2", "S=pulse(1, 2)", "S=interpolated(0: 0, 4: 1)"))
        ),
        priors=PRIORS,
    ),
    "initial values and pre-equilibration": lambda: decay_problem(
        measurements=rows(("A", 1, 1.0, "c"), ("A", 1, 1.0, "c", "S=1"), ("A", 1, 2.0, "A=3", "S=1")),
        conditions={"c": {"k": "kc"}},
        priors=PRIORS | {"y0(A)": "normal(2, 1) in [0, 9]", "kc": "loglaplace(0, 1) in [0.1, 9]"},
        signals={"S": "sin(t)^2"},
    ),
    "doses": lambda: decay_problem(
        measurements=rows(
            ("A", 3, 1.0, "A=bolus(2 * h, every=1.2)"),
            ("A", 2, 1.0, "A=infusion(h, over=k, at=0.5); S=pulse(1, 1.5)", "A=bolus(1); S=2"),
            ("A", 2, 1.0, "B=bolus(1, at=1); S=steps(0: 1, 1: 3)"),
            ("A", 2, 1.0, "B=pulse(0, k, h)"),
        ),
        priors=PRIORS | {"h": "uniform(1, 2)"},
    ),
    "observables": lambda: decay_problem(
        measurements=rows(("y", 1, 1.0), ("A", 1, 1.0), ("y", 2, 1.0, "gain=3"))
        + rows(("A", 2, 1.0), sd=0.3),
        observables={"y": nq.Observable("gain * A^2 + sqrt(B) * time", "s * A", "log10", "laplace")},
        priors={"k": "laplace(1, 1) in [0.1, 5]", "s": "lognormal(0, 1) in [0.1, 5]"},
        parameters={"gain": 2},
        log_scale=["k"],
    ),
}


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("version", [1, 2])
def test_an_exported_problem_is_valid_and_has_the_same_posterior(version, name, tmp_path):
    problem = PROBLEMS[name]()
    problem.save(tmp_path / "out.yaml", version=version)
    assert_valid_petab(tmp_path / "out.yaml", version)
    back = nq.load_problem(tmp_path)
    values = problem.prior.natural(problem.prior.quantile(np.linspace(0.3, 0.6, len(problem.names))))
    first, second = (nq.likelihood(one, dict(zip(one.names, values, strict=True))) for one in (problem, back))
    assert second.log_likelihood == pytest.approx(first.log_likelihood, rel=1e-6)
    densities = [
        [e.prior.log_density(x) for e, x in zip(p.estimated, values, strict=True)] for p in (problem, back)
    ]
    assert np.array(densities[1]) == pytest.approx(np.array(densities[0]), abs=1e-5)
    # Version 2 does not say on which scale a parameter is sampled.
    assert version == 2 or second.log_prior == pytest.approx(first.log_prior, abs=1e-5)


@pytest.fixture
def edited(tmp_path):
    """Loads a small exported problem after replacing some text in one of its files."""
    decay_problem(priors=PRIORS).save(tmp_path / "p.yaml")

    def load(file, old, new):
        text = (tmp_path / file).read_text()
        assert old in text
        (tmp_path / file).write_text(text.replace(old, new, 1))
        return nq.load_problem(tmp_path / "p.yaml")

    return load


@pytest.mark.parametrize("scale", ["lin", "log", "log10"])
@pytest.mark.parametrize(
    "kind",
    ["uniform", "normal", "laplace", "logNormal", "logLaplace"]
    + [f"parameterScale{shape}" for shape in ("Uniform", "Normal", "Laplace")],
)
def test_each_prior_has_the_density_that_the_petab_library_gives_it(kind, scale, tmp_path):
    from petab.v1.priors import Prior

    decay_problem().save(tmp_path / "p.yaml")
    (tmp_path / "p_parameters.tsv").write_text(
        "parameterId\tparameterScale\tlowerBound\tupperBound\testimate\tobjectivePriorType\t"
        f"objectivePriorParameters\nk\t{scale}\t0.5\t20\t1\t{kind}\t0.1;2\n"
    )
    (found,) = nq.load_problem(tmp_path / "p.yaml").estimated
    values = np.array([1.3, 1.9])
    assert np.exp(found.prior.log_density(values)) == pytest.approx(
        Prior(kind, (0.1, 2), (0.5, 20), scale).pdf(values)
    )
    assert found.log == (scale != "lin")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("log(x, 2)", 3),
        ("log10(x) + ln(x) - log(x)", math.log10(8)),
        ("sqrt(x / 2) - x^(1/3)", 0),
        ("-x**2 + time", -63),
        ("piecewise(1, x > 1 && !(x == 3), 2) + max(x, 9) + abs(-x)", 18),
    ],
)
def test_formulas_follow_petabs_notation(text, value):
    from netuq.formats.petab.formulas import read_formula

    assert evaluate(read_formula(text), {"x": 8}, time=1) == pytest.approx(value)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("p.yaml", "format_version: 1", "format_version: 2.0.0", "belongs to PEtab version 1"),
        ("p.yaml", "format_version: 1", "format_version: 3", "PEtab version 3"),
        ("p.yaml", "p_model.xml", "gone.xml", "gone.xml"),
        ("p.yaml", "problems:", "problem:", "exactly one problem"),
        ("p_measurements.tsv", "observed_A", "other", "measurements.tsv, row 2: Unknown observable 'other'"),
        ("p_measurements.tsv", "c0", "c1", "row 2: Unknown condition 'c1'"),
        ("p_measurements.tsv", "\t1\t", "\t-1\t", "row 2: A time must be 0 or later"),
        ("p_observables.tsv", "\tA\t0.1", "\tA +\t0.1", r"row 2 \(observed_A\): Cannot read"),
        ("p_observables.tsv", "0.1", "noiseParameter1_observed_A", "row 2: This row gives no value for"),
        ("p_parameters.tsv", "\tlog\t", "\tln\t", r"row 2 \(k\): Unknown parameterScale"),
        ("p_parameters.tsv", "0.01", "99", r"\(k\).*low end"),
    ],
)
def test_bad_files_name_the_row(edited, file, old, new, message):
    with pytest.raises(nq.InputError, match=message):
        edited(file, old, new)


def test_an_id_that_looks_like_a_gap_is_an_id(tmp_path):
    data = rows(("A", 1, 1.0, "none"))
    problem = decay_problem(
        measurements=data, conditions={"none": {"k": "Na"}}, priors={"Na": "uniform(1, 3)"}
    )
    problem.save(tmp_path / "p.yaml")
    assert nq.likelihood(nq.load_problem(tmp_path)).table["predicted"][0] == pytest.approx(2 * math.exp(-2))


def test_what_petab_cannot_hold_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(nq.InputError, match="PEtab's formulas have no floor"):
        decay_problem(observables={"A": "floor(A)"}).save(tmp_path / "p.yaml")
    assert not list(tmp_path.iterdir())


def test_an_export_replaces_its_own_tables_and_no_others(tmp_path):
    for noise in (0.1, 0.2):
        decay_problem(noise=noise).save(tmp_path / "p.yaml")
    assert nq.likelihood(nq.load_problem(tmp_path / "p.yaml")).table["noise"][0] == 0.2
    (tmp_path / "q_measurements.tsv").write_text("raw data")
    with pytest.raises(nq.InputError, match=r"would replace q_measurements\.tsv"):
        decay_problem().save(tmp_path / "q.yaml")
    assert [path.read_text() for path in tmp_path.glob("q*")] == ["raw data"]


@pytest.mark.corpus
@pytest.mark.parametrize("engine", ["roadrunner", "compiled"])
@pytest.mark.parametrize("case", [f"{number:04d}" for number in range(1, 21)])
def test_the_version_1_suite(case, engine):
    folder = PETAB / "test_suite" / "v1.0.0" / case
    wanted = yaml.safe_load((folder / f"_{case}_solution.yaml").read_text())
    found = nq.likelihood(nq.load_problem(folder / f"_{case}.yaml"), engine=engine)
    assert (found.log_likelihood, found.chi2) == pytest.approx((wanted["llh"], wanted["chi2"]), abs=1e-4)


@pytest.mark.corpus
@pytest.mark.parametrize("engine", ["roadrunner", "compiled"])
def test_the_benchmark_problems(engine):
    with (PETAB / "reference_llh.tsv").open() as file:
        wanted = {row["problem"]: float(row["llh"]) for row in csv.DictReader(file, delimiter="\t")}
    found = {
        name: nq.likelihood(nq.load_problem(PETAB / "benchmarks" / name), engine=engine).log_likelihood
        for name in wanted
    }
    assert found == pytest.approx(wanted, abs=2e-3)


def test_a_noise_formula_may_use_its_observable(tmp_path):
    problem = petab_problem(tmp_path, observables="y 3*A 0.1*y+0.01")
    assert nq.likelihood(problem).table["noise"].tolist() == pytest.approx([0.3 * math.exp(-1) + 0.01])
