"""Posteriors of every format version keep opening. Never write these files again."""

import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import pytest

import netuq as nq

FOLDER = Path(__file__).parent / "format_1"


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("format_1/measurements", (2, 20, 9)),
        ("format_1/outcomes", (2, 10, 3)),
        ("format_2/measurements", (2, 27, 9)),
    ],
)
def test_the_stored_problem_gives_the_stored_likelihoods(name, shape):
    posterior = nq.load_posterior(FOLDER.parent / f"{name}.nc")
    assert (posterior.samples.shape, posterior.provenance.seed) == (shape, 1)
    last = dict(zip(posterior.problem.names, posterior.values[-1], strict=True))
    again = nq.likelihood(posterior.problem, last).log_likelihood
    assert again == pytest.approx(posterior.log_likelihood[-1, -1], abs=0.01)


def test_held_out_rows_are_kept():
    held_out = nq.load_posterior(FOLDER / "outcomes.nc").held_out
    assert (held_out.folds, held_out.table["observed"].tolist()) == (2, ["decrease", "no change", "decrease"])


@pytest.fixture
def saved(tmp_path):
    """A file of today's format, with the posterior that it holds."""
    posterior = nq.load_posterior(FOLDER / "measurements.nc")
    posterior.save(tmp_path / "saved.nc")
    return tmp_path / "saved.nc", posterior


def test_damage_anywhere_is_refused(saved):
    path, _ = saved
    content = path.read_bytes()
    for start in [*range(0, len(content) - 512, len(content) // 30), len(content) - 512]:
        path.write_bytes(content[:start] + b"\xff" + bytes(511) + content[start + 512 :])
        with pytest.raises(nq.InputError, match="damaged"):
            nq.load_posterior(path)


def test_other_readers_get_the_draws_with_checksums(saved):
    path, posterior = saved
    with h5py.File(path) as file:
        draws = file["unconstrained_posterior"][posterior.problem.names[0]]
        assert draws.fletcher32 and (draws[:] == posterior.samples[:, :, 0]).all()


def test_damaged_draws_of_format_1_are_refused(tmp_path):
    path = shutil.copyfile(FOLDER / "measurements.nc", tmp_path / "old.nc")
    with h5py.File(path, "r+") as file:
        file["unconstrained_posterior/a1"][0, :5] = 0
    with pytest.raises(nq.InputError, match="damaged"):
        nq.load_posterior(path)


def test_a_changed_digit_of_the_problem_is_noticed(saved):
    path, _ = saved
    with h5py.File(path, "r+") as file:
        file.attrs["netuq"] = file.attrs["netuq"].replace('"noise": 0.3', '"noise": 0.8')
    with pytest.raises(nq.InputError, match="damaged"):
        nq.load_posterior(path)


def test_units_are_remembered(saved, tmp_path):
    path, posterior = saved
    for unit in ("h", "min"):
        (tmp_path / f"{unit}.csv").write_text(f"time ({unit}),K4\n1,2\n")
    replace(posterior, problem=posterior.problem.with_measurements(tmp_path / "h.csv")).save(path)
    with pytest.raises(nq.InputError, match="unit of time"):
        nq.load_posterior(path).problem.with_measurements(tmp_path / "min.csv")
