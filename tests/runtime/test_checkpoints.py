import errno
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

import netuq as nq
from netuq.runtime import checkpoints
from netuq.runtime.blocks import block_generator, checkpointed, choose_seed, run_blocks


@dataclass(frozen=True)
class Noise:
    """Its class counts the blocks that were computed, and interrupts after `allowed` of them."""

    seed: int
    scale: float
    computed: ClassVar[int] = 0
    allowed: ClassVar[float] = np.inf

    def __call__(self, block):
        if Noise.computed >= Noise.allowed:
            raise KeyboardInterrupt
        Noise.computed += 1
        return {"values": self.scale * block_generator(self.seed, block).random(5)}


def two_rounds(*, scale=1.0, seed=None, checkpoint=None, **options):
    with checkpointed(checkpoint):
        seed, values = choose_seed(seed), []
        for _ in range(2):
            blocks = run_blocks(
                Noise(seed, scale), range(10), {"workers": 1} | options, label="", threads=True
            )
            values += [block["values"] for block in blocks]
            scale = float(np.sum(values))
    return seed, np.array(values).tolist()


def counted(**arguments):
    Noise.computed, Noise.allowed = 0, np.inf
    return two_rounds(**arguments), Noise.computed


def interrupt(after, **arguments):
    Noise.computed, Noise.allowed = 0, after
    with pytest.raises(KeyboardInterrupt):
        two_rounds(**arguments)


@pytest.mark.parametrize("after", [0, 3, 10, 17])
def test_resumes_exactly_and_cleans_up(tmp_path, after):
    folder = tmp_path / "checkpoint"
    interrupt(after, seed=1, checkpoint=folder)
    assert counted(seed=1, checkpoint=folder) == (counted(seed=1)[0], 20 - after)
    assert not folder.exists()


def test_a_fresh_seed_is_pinned_until_the_analysis_is_complete(tmp_path):
    interrupt(13, checkpoint=tmp_path)
    (seed, values), computed = counted(checkpoint=tmp_path)
    assert computed == 7
    assert values == counted(seed=seed)[0][1]
    assert counted(checkpoint=tmp_path)[0][0] != seed


@pytest.mark.parametrize("change", [{"seed": 2}, {"scale": 1.5}])
def test_changed_input_takes_no_stored_block_and_deletes_none(tmp_path, change):
    interrupt(13, seed=1, checkpoint=tmp_path)
    assert counted(checkpoint=tmp_path, **{"seed": 1} | change) == counted(**{"seed": 1} | change)
    assert counted(seed=1, checkpoint=tmp_path)[1] == 7


def test_a_changed_netuq_takes_no_stored_block(tmp_path, monkeypatch):
    interrupt(13, seed=1, checkpoint=tmp_path)
    monkeypatch.setattr(checkpoints, "source_hash", lambda: "another")
    assert counted(seed=1, checkpoint=tmp_path)[1] == 20


def test_a_torn_or_damaged_journal_loses_only_what_follows(tmp_path):
    expected = counted(seed=1)[0]
    interrupt(4, seed=1, checkpoint=tmp_path)
    (journal,) = tmp_path.glob("*.blocks")
    whole = journal.read_bytes()
    for at in range(0, len(whole), 7):
        flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        for content in (whole[:at], flipped, whole[:at] + bytes(64)):
            tmp_path.mkdir(exist_ok=True)
            journal.write_bytes(content)
            found, computed = counted(seed=1, checkpoint=tmp_path)
            assert found == expected
            assert computed <= 20 - at // (len(whole) // 4)


def test_a_full_disk_says_so_and_the_same_call_resumes(tmp_path, monkeypatch):
    class Full:
        def __init__(self, file):
            self.file = file

        def __getattr__(self, name):
            return getattr(self.file, name)

        def write(self, content):
            if self.file.write(content[: max(0, 450 - self.file.tell())]) < len(content):
                raise OSError(errno.ENOSPC, "No space left on device")

    journal = checkpoints.Journal
    with monkeypatch.context() as patch, pytest.raises(nq.InputError, match=r"No space left.*it resumes"):
        patch.setattr(checkpoints, "Journal", lambda file, folder: journal(Full(file), folder))
        counted(seed=1, checkpoint=tmp_path)
    found, computed = counted(seed=1, checkpoint=tmp_path)
    assert found == counted(seed=1)[0]
    assert computed < 20


def test_arrays_come_back_as_they_were(tmp_path):
    grid = np.arange(12.0).reshape(3, 4)
    block = {"c": grid, "f": grid.T, "strided": grid[:, ::2], "none": grid[:0], "one": np.array(3, np.int8)}
    block |= {"text": np.array(["é", "bc"]), "flags": grid > 4}
    checkpoint = checkpoints.Checkpoint(tmp_path)
    with checkpoint.journal("work") as journal:
        journal.offer(5, block)
        with pytest.raises(TypeError, match="plain arrays"):
            journal.offer(6, {"objects": np.array([None])})
    with checkpoint.journal("work") as journal:
        found = journal.read(5)
    for name, array in block.items():
        np.testing.assert_array_equal(found[name], array, strict=True)
        assert found[name].flags.writeable
    assert found["f"].flags.f_contiguous


def test_blocks_left_out_to_save_time_are_computed_again(tmp_path, monkeypatch):
    offer = checkpoints.Journal.offer
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints.Journal, "offer", lambda self, at, block: at % 2 or offer(self, at, block))
        interrupt(16, seed=1, checkpoint=tmp_path)
    assert counted(seed=1, checkpoint=tmp_path) == (counted(seed=1)[0], 12)


def test_other_files_stay_and_a_second_run_is_kept_out(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with checkpointed(tmp_path), pytest.raises(nq.InputError, match="Another run"):
        checkpoints.open_checkpoint(tmp_path).__enter__()
    counted(checkpoint=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    with pytest.raises(nq.InputError, match="is a file"):
        counted(checkpoint=tmp_path / "notes.txt")


def test_a_real_study_resumes_without_repeating_a_block(tmp_path, monkeypatch):
    from netuq.engines.ensemble import Ensemble

    def study(**options):
        given = nq.load("mechano"), nq.load_experiments("mechano")
        return nq.uq.parameters(*given, vary={"w": "uniform(0.8, 1)"}, samples=6000, workers=1, **options)

    def spy(ensemble, reduce, size, start):
        starts.append(start)
        if len(starts) == 4:
            raise KeyboardInterrupt
        return call(ensemble, reduce, size, start)

    call, starts = Ensemble._reduce_block, []
    monkeypatch.setattr(Ensemble, "_reduce_block", spy)
    with pytest.raises(KeyboardInterrupt):
        study(checkpoint=tmp_path)
    resumed = study(checkpoint=tmp_path)
    assert len(starts) == len(set(starts)) + 1
    assert resumed.table.equals(study(seed=resumed.provenance.seed).table)
