"""Small training problems with closed forms, and posteriors made without sampling."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np

import netuq as nq
from netuq.formats.sbml.core import from_text
from netuq.results import Provenance
from netuq.training.likelihood.batched import Likelihood

# A = S / k + (A0 - S / k) exp(-k t), and B = exp(-t / 2).
DECAY = (
    "species A = 2, B = 1; k = 0.5; S = 0; inflow: -> A; S; outflow: A -> ; k * A; R: B -> ; h * B; h = 0.5"
)


@cache
def kinetic(text=DECAY):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "decay.ant"
        path.write_text(text)
        return nq.load(path)


def decay(t, k=0.5, start=2.0, inflow=0.0):
    return inflow / k + (start - inflow / k) * np.exp(-k * np.asarray(t, dtype=float))


def rows(*tuples, **fields):
    return nq.Measurements([nq.Measurement(*one, **fields) for one in tuples])


def decay_problem(**options):
    data = rows(*(("A", t, float(decay(t))) for t in (1, 2, 3)))
    defaults = {"measurements": data, "priors": {"k": "lognormal(0, 1)"}, "noise": 0.1}
    return nq.Problem(options.pop("model", kinetic()), **defaults | options)


def posterior_of(problem, values):
    """A posterior of two chains with exactly these draws, which are on the natural scale."""
    points = problem.prior.scaled(np.reshape(values, (-1, len(problem.names))))
    ones = np.ones(len(problem.names))
    return nq.Posterior(
        provenance=Provenance("roadrunner", 7, {"sampler": "given"}),
        problem=problem,
        samples=points.reshape(2, -1, len(ones)),
        log_likelihood=Likelihood(problem)(points).log_likelihood.reshape(2, -1),
        ess=ones * len(points),
        rhat=ones,
        acceptance=np.full(2, 0.25),
        evaluations=len(points),
    )


def petab_problem(folder, model="species A = 1; A -> ; k * A; k = 1", **tables):
    """A PEtab problem from its tables' rows, with spaces between cells. Only conditions bring a header."""
    headers = {
        "parameters": "parameterId parameterScale lowerBound upperBound nominalValue estimate\n",
        "observables": "observableId observableFormula noiseFormula\n",
        "measurements": "observableId simulationConditionId time measurement\n",
        "conditions": "",
    }
    defaults = {
        "parameters": "k lin 0 5 1 1",
        "observables": "y A 0.1",
        "measurements": "y c 1 1",
        "conditions": "conditionId\nc",
    }
    for name, text in (defaults | tables).items():
        (folder / f"{name}.tsv").write_text((headers[name] + text).replace(" ", "\t") + "\n")
    (folder / "model.xml").write_text((kinetic(model) if isinstance(model, str) else model).sbml)
    (folder / "problem.yaml").write_text(
        "format_version: 1\nparameter_file: parameters.tsv\nproblems:\n"
        "- {sbml_files: [model.xml], condition_files: [conditions.tsv],\n"
        "   observable_files: [observables.tsv], measurement_files: [measurements.tsv]}\n"
    )
    return nq.load_problem(folder / "problem.yaml")


def with_ids(model, **ids):
    """A kinetic model with other IDs, also such as Antimony would not read."""
    text = model.sbml
    for old, new in ids.items():
        text = text.replace(f'="{old}"', f'="{new}"').replace(f"<ci> {old} </ci>", f"<ci> {new} </ci>")
    return from_text(text, model.name, None)


def assert_valid_petab(path, version):
    """By the linter of the petab library."""
    if version == 1:
        import petab.v1 as petab

        assert not petab.lint_problem(petab.Problem.from_yaml(path))
    else:
        from petab import v2

        issues = v2.Problem.from_yaml(path).validate()
        assert not issues.has_errors(), [issue.message for issue in issues]
