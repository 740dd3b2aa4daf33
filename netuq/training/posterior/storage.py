"""A posterior as netCDF in ArviZ's layout, with its problem as plain text."""

from __future__ import annotations

import hashlib
import io
import json
import mmap
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from netuq import limits
from netuq.errors import InputError, located
from netuq.files import PathLike, buffered
from netuq.formats.sbml import core as sbml
from netuq.formats.tables.censoring import read_limits
from netuq.model.conditions import Condition
from netuq.model.maths import Formula, to_infix
from netuq.model.measurements import Measurement, Measurements
from netuq.overwriting import note_input
from netuq.results import Provenance, to_json
from netuq.sampling.distributions import Distribution
from netuq.training.outcomes.forecasts import HeldOut
from netuq.training.outcomes.outcomes import Outcomes
from netuq.training.posterior.draws import PosteriorDraws
from netuq.training.posterior.pointwise import kept_draws
from netuq.training.problem.loading import Description
from netuq.training.problem.problem import Problem

FORMAT_VERSION = 2
# The file ends with this and the SHA-256 of all before it. HDF5 reads no further than its own end.
_SEAL = b"netuq sha256 "
_SEAL_BYTES = len(_SEAL) + 32
_DAMAGED = "This posterior is damaged, or another program has changed it. Use another copy, or train again."
_AXES = ("chain", "draw")
_FIGURES = ("ess", "rhat", "acceptance")


def draws_dataset(problem: Problem, samples: Any) -> xr.Dataset:
    """An array by chain, draw and parameter, as a variable for each parameter."""
    # netCDF keeps '/' for groups, and a variable cannot share the name of an axis.
    names = [f"{name}_" if name in _AXES else name.replace("/", "_") for name in problem.names]
    variables = {name: (_AXES, samples[:, :, at]) for at, name in enumerate(names)}
    return xr.Dataset(variables, dict(zip(_AXES, map(np.arange, samples.shape), strict=False)))


def save_posterior(posterior: PosteriorDraws, path: PathLike) -> None:
    """Write the groups `posterior`, `unconstrained_posterior` (the sampling scale), `sample_stats`,
    `observed_data` and `log_likelihood`. The rest is JSON in the attribute `netuq`."""
    problem, held_out, forecasts = posterior.problem, posterior.held_out, posterior.forecasts
    natural = draws_dataset(problem, posterior.values.reshape(posterior.samples.shape))
    log_prior = problem.prior.log_density(posterior.samples)
    statistics = {
        "lp": posterior.log_likelihood + log_prior,
        "total_log_likelihood": posterior.log_likelihood,
    }
    record = {
        **{name: getattr(posterior, name).tolist() for name in _FIGURES},
        "evaluations": int(posterior.evaluations),
        "failed": int(posterior.failed),
        "cautions": posterior.cautions,
        "stopped_short": bool(posterior.stopped_short),
        "misfit": posterior.misfit,
        "forecasts": None if forecasts is None else forecasts.to_dict("split"),
        "provenance": json.loads(to_json(asdict(posterior.provenance))),
        "problem": _record(problem),
        "held_out": held_out and {"table": held_out.table.to_dict("split"), "folds": held_out.folds},
    }
    groups = {
        "/": xr.Dataset(attrs={"netuq_format": FORMAT_VERSION, "netuq": json.dumps(record)}),
        "posterior": natural.assign_attrs(inference_library="netuq"),
        "unconstrained_posterior": draws_dataset(problem, posterior.samples),
        "sample_stats": xr.Dataset(
            {name: (_AXES, array) for name, array in statistics.items()}, natural.coords
        ),
    }
    if problem.data:
        groups["observed_data"] = xr.Dataset({"value": ("measurement", [row.value for row in problem.data])})
    if posterior.pointwise is not None:
        places = {"chain": natural["chain"], "draw": kept_draws(posterior)}
        groups["log_likelihood"] = xr.Dataset(
            {"value": ((*_AXES, "measurement"), posterior.pointwise)}, places
        )
    tree = xr.DataTree.from_dict(groups)
    # HDF5's own checksums serve other readers too. They leave out attributes, and pass a block of zeros.
    encoding = {node.path: {name: {"fletcher32": True} for name in node.data_vars} for node in tree.leaves}
    with buffered(path) as buffer:
        tree.to_netcdf(buffer, engine="h5netcdf", encoding=encoding)
        digest = hashlib.sha256(buffer.getbuffer()).digest()
        buffer.seek(0, io.SEEK_END)
        buffer.write(_SEAL + digest)


def read_posterior(path: PathLike) -> dict[str, Any]:
    """The fields of the posterior that was saved there."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Save a posterior with: netuq train PROBLEM -o FILE.nc")
    note_input(Path(path))
    try:
        with located(path):
            sealed = _check_seal(Path(path))
            with xr.open_datatree(Path(path), engine="h5netcdf") as tree:
                return _fields(tree, sealed)
    except InputError:
        raise
    except (OSError, KeyError, TypeError, ValueError, AttributeError, RuntimeError):
        raise InputError(f"{path} is damaged, or is not a posterior that netuq saved as .nc.") from None


def _check_seal(path: Path) -> bool:
    """Whether the file ends with a checksum. That is checked first, because damage can make HDF5 hang."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        seal = content[-_SEAL_BYTES:]
        if not seal.startswith(_SEAL):
            return False
        if seal != _SEAL + hashlib.sha256(memoryview(content)[:-_SEAL_BYTES]).digest():
            raise InputError(_DAMAGED)
    return True


def _fields(tree: Any, sealed: bool) -> dict[str, Any]:
    if (version := tree.attrs["netuq_format"]) > FORMAT_VERSION:
        raise InputError(
            f"This posterior has format {version}. This netuq reads up to {FORMAT_VERSION}. Upgrade netuq."
        )
    record, scaled = json.loads(tree.attrs["netuq"]), tree["unconstrained_posterior"]
    size = sum(array.size for array in scaled.data_vars.values())
    limits.require_within("The number of stored values", size, limits.KEPT_VALUES)
    if version != 1 and not sealed:
        raise InputError(_DAMAGED)
    problem = _problem(record.pop("problem"))
    samples = np.stack([array.to_numpy() for array in scaled.data_vars.values()], axis=-1)
    log_likelihood = tree["sample_stats"]["total_log_likelihood"].to_numpy()
    if samples.shape != (*log_likelihood.shape, len(problem.names)):
        raise ValueError
    if not sealed:
        # Format 1 has no checksum, but it holds the draws twice.
        stored = np.stack(
            [array.to_numpy().ravel() for array in tree["posterior"].data_vars.values()], axis=-1
        )
        if not np.allclose(stored, problem.prior.natural(samples.reshape(stored.shape)), rtol=1e-9, atol=0):
            raise InputError(_DAMAGED)
    if version == 1:
        # That format tells of chains that stopped short only in words.
        stopped_short = any(text.startswith("Training did not converge") for text in record["cautions"])
        record |= {"stopped_short": stopped_short, "misfit": None, "forecasts": None}
    held_out, misfit, forecasts = record["held_out"], record["misfit"], record["forecasts"]
    return {
        "provenance": Provenance(**record["provenance"]),
        "problem": problem,
        "samples": samples,
        "log_likelihood": log_likelihood,
        "pointwise": tree["log_likelihood"]["value"].to_numpy() if "log_likelihood" in tree else None,
        "cautions": tuple(record["cautions"]),
        "held_out": held_out and HeldOut(pd.DataFrame(**held_out["table"]), held_out["folds"]),
        "misfit": None if misfit is None else tuple(misfit),
        "forecasts": forecasts and pd.DataFrame(**forecasts),
        **{name: record[name] for name in ("evaluations", "failed", "stopped_short")},
        **{name: np.array(record[name], dtype=float) for name in _FIGURES},
    }


def _record(problem: Problem) -> dict[str, Any]:
    def text(formula: Formula | None) -> str | None:
        return None if formula is None else to_infix(formula)

    def plain(pairs: Any) -> dict[str, float | str]:
        return {name: value if isinstance(value, float) else str(value) for name, value in pairs}

    settings = {name: problem.settings[name] for name in problem.conditions}
    return {
        "name": problem.name,
        "model": {"name": problem.model.name, "sbml": sbml.to_sbml(problem.model)},
        "measurements": [astuple(replace(row, place="")) for row in problem.data],
        "outcomes": problem.outcomes and problem.outcomes.to_record(),
        "priors": {each.name: astuple(each.prior)[:-1] for each in problem.stated},
        "observables": {
            name: asdict(replace(each, formula=text(each.formula) or "", noise=text(each.noise)))
            for name, each in problem.unscaled_readings.items()
        },
        "noise": problem.noise,
        "conditions": {name: plain([*each.condition, *each.links]) for name, each in settings.items()},
        "signals": plain(Condition.of(problem.signals)),
        "parameters": {
            each.name: each.nominal for each in problem.stated if not problem.model_parameter(each.name)
        }
        | dict(problem.parameters),
        "log_scale": [each.name for each in problem.stated if each.log],
        "batches": problem.batches,
        "limits": read_limits(problem.limits),
    }


def _measurement(fields: list[Any]) -> Measurement:
    """JSON has made a list of each tuple."""
    values: list[Any] = [tuple(map(tuple, value)) if isinstance(value, list) else value for value in fields]
    return Measurement(*values)


def _problem(record: dict[str, Any]) -> Problem:
    def no_neighbours(name: str) -> bytes:
        raise InputError(f"The stored model refers to the file {name}.")

    model, name = record.pop("model"), record.pop("name")
    outcomes = (stored := record.pop("outcomes")) and Outcomes.from_record(stored)
    rows = map(_measurement, record.pop("measurements"))
    priors = {
        name: replace(Distribution(*fields), stated=True) for name, fields in record.pop("priors").items()
    }
    loaded = sbml.from_text(model["sbml"], model["name"], no_neighbours)
    arguments: dict[str, Any] = Description.model_validate(record).arguments() | {"priors": priors}
    return Problem(loaded, Measurements(tuple(rows)), outcomes=outcomes, name=name, **arguments)
