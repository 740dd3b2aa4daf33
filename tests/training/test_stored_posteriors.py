"""Posteriors that format version 1 stored keep opening. Never write these files again."""

from dataclasses import replace
from pathlib import Path

import h5py
import pytest

import netuq as nq

FOLDER = Path(__file__).parent / "format_1"


@pytest.mark.parametrize(("name", "shape"), [("measurements", (2, 20, 9)), ("outcomes", (2, 10, 3))])
def test_the_stored_problem_gives_the_stored_likelihoods(name, shape):
    posterior = nq.load_posterior(FOLDER / f"{name}.nc")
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


def test_damage_never_gives_other_draws_or_another_problem(saved):
    path, posterior = saved
    content, refused = path.read_bytes(), 0
    for start in range(0, len(content) - 512, len(content) // 30):
        path.write_bytes(content[:start] + bytes(512) + content[start + 512 :])
        try:
            loaded = nq.load_posterior(path)
        except nq.InputError:
            refused += 1
        else:
            # Those bytes were padding.
            assert (loaded.samples == posterior.samples).all()
            assert (loaded.log_likelihood == posterior.log_likelihood).all()
            assert loaded.problem.data == posterior.problem.data
    assert refused >= 10


def test_a_changed_digit_of_the_problem_is_noticed(saved):
    path, _ = saved
    with h5py.File(path, "r+") as file:
        file.attrs["netuq"] = file.attrs["netuq"].replace('"noise": 0.3', '"noise": 0.8')
    with pytest.raises(nq.InputError, match="checksum"):
        nq.load_posterior(path)


def test_units_are_remembered(saved, tmp_path):
    path, posterior = saved
    for unit in ("h", "min"):
        (tmp_path / f"{unit}.csv").write_text(f"time ({unit}),K4\n1,2\n")
    replace(posterior, problem=posterior.problem.with_measurements(tmp_path / "h.csv")).save(path)
    with pytest.raises(nq.InputError, match="unit of time"):
        nq.load_posterior(path).problem.with_measurements(tmp_path / "min.csv")
