import runpy
import subprocess
import sys

import libsbml
import numpy as np
import pytest
from support import ROOT, SHARED

import netuq as nq
from netuq.training.problem.loading import bundled_problems

MODELS = ("cascade", "cascade-relaxed", "cascade-two-step", "cascade-no-feedback", "oscillator")


@pytest.mark.parametrize("name", MODELS)
def test_each_model_is_valid_annotated_sbml(name):
    document = libsbml.readSBMLFromFile(str(ROOT / "sbml" / f"{name}.xml"))
    document.checkConsistency()
    assert document.getNumErrors(libsbml.LIBSBML_SEV_ERROR) == 0
    assert "s41598-023-37939-8" in document.getModel().getCVTerm(0).getResourceURI(0)


@pytest.mark.parametrize("engine", ["roadrunner", "compiled"])
def test_the_reference_trajectories(engine):
    cascade = nq.simulate(nq.load("cascade"), times=[4, 6], engine=engine).values
    assert cascade[0] == pytest.approx([0.00697133, 0.00714134, 0.00725201, 0.03479495], rel=2e-6)
    assert cascade[1, 3] == pytest.approx(0.00405037, rel=2e-6)
    oscillator = nq.simulate(nq.load("oscillator"), times=[40], engine=engine).values
    assert oscillator[0, :3] == pytest.approx([-0.364083, -1.275615, -2.193093], abs=2e-6)


def test_the_variants_are_special_cases_of_the_cascade():
    def course(name, values=""):
        return nq.simulate(nq.load(name).set(values), 8, points=9).values

    assert course("cascade-relaxed") == pytest.approx(course("cascade"), abs=1e-8)
    assert course("cascade-no-feedback") == pytest.approx(course("cascade", "f1=0"), abs=1e-8)
    # A step that follows at once, with K = a / d * K(i-1) far below 1, only passes its input on.
    passing = course("cascade", "a2=1e3; d2=1e9; a3=1e9; d3=1e9; a4=1e7")[:, [0, 3]]
    assert course("cascade-two-step") == pytest.approx(passing, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "parameters", "measurements"),
    [
        *((f"cascade{kind}-k4", 9, 36) for kind in ("", "-short")),
        *((f"cascade{kind}-k2-k4", 9, 72) for kind in ("", "-short")),
        *((f"cascade{kind}-all", 9, 144) for kind in ("", "-short")),
        ("cascade-relaxed-k4", 11, 36),
        ("cascade-relaxed-all", 11, 144),
        ("cascade-two-step-k4", 5, 36),
        ("cascade-no-feedback-k4", 8, 36),
        ("oscillator-x3", 8, 123),
        ("oscillator-all", 8, 369),
    ],
)
def test_each_problem_has_the_papers_size_and_priors(name, parameters, measurements):
    problem = nq.load_problem(name)
    assert (len(problem.names), len(problem.data)) == (parameters, measurements)
    for one in problem.estimated:
        if name.startswith("cascade"):
            s = 1 if one.name[0] != "f" else 10 if "relaxed" in name else 1000
            assert (one.prior.a, one.prior.b, one.prior.high) == pytest.approx((1 + np.log(s), 3, 1e4 * s))
        else:
            assert one.prior.support == (0.1, 20 if one.name[0] == "m" else 5)


def test_the_bundled_data_are_what_their_seeds_give():
    script = runpy.run_path(str(ROOT / "scripts" / "simulate_training_data.py"))
    for file in script["DATA"]:
        stored = nq.load_measurements(bundled_problems()["cascade-k4"].with_name(file)).to_frame()
        assert stored["value"].tolist() == pytest.approx(
            script["simulated"](file)["value"].tolist(), abs=2e-4
        )


def test_a_bundled_problem_does_not_import_petab():
    code = "import sys, netuq; netuq.load_problem('cascade-k4'); sys.exit('petab' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: cascade\nmeasurements: d.csv\nprior: {}", "Did you mean priors"),
        ("measurements: d.csv", "model: Field required"),
        ("model: cascade\nmeasurements: d.csv\nonly: [K9]", "Unknown observable 'K9'"),
        (
            "model: cascade\nmeasurements: d.csv\nnoise: 1\npriors: {a1: {uniform: 1}}",
            "prior of a1 must be a distribution",
        ),
        ("model: [", "line 1: expected the node content"),
        ("time,K4", "not a problem"),
    ],
)
def test_a_bad_problem_file_names_its_fault(tmp_path, text, message):
    (tmp_path / "d.csv").write_text("time,K4\n1,0.1\n")
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(nq.InputError, match=message):
        nq.load_problem(tmp_path / "p.yaml")


@pytest.mark.corpus
def test_the_reference_table_and_its_petab_problem_agree():
    data = nq.load_measurements(SHARED / "reference" / "cascade_measurements.csv").only("K4")
    petab = nq.load_problem(SHARED / "reference" / "cascade_petab")
    native = nq.load_problem("cascade-k4").replace(measurements=data)
    values = {one.name: one.nominal for one in petab.estimated}
    assert nq.likelihood(native, values).log_likelihood == pytest.approx(nq.likelihood(petab).log_likelihood)
