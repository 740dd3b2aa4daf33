import errno
import json
import multiprocessing
import random
import shutil
import time
from pathlib import Path

import pandas as pd
import pytest

import netuq as nq
from netuq.errors import MissingExtraError
from netuq.runtime.checkpoints import locked
from netuq.studies.folder.saving import save_result

THREE = """
    - validate
    - {run: uq.data, alpha: 0.1, samples: 100}
    - {run: uq.outputs, vary: {w: "uniform(0.5, 1)"}, samples: 50}
"""


def contents(folder):
    """The bytes of each file that a user sees."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path.as_posix(): (folder / path).read_bytes() for path in files if path.parts[0][0] != "."}


def test_a_study_gives_the_numbers_of_the_python_calls(write, tmp_path, cli):
    file = write(
        "- {run: uq.parameters, name: weights, vary: {w: 'uniform(0.2, 1)'}, samples: 500}\n"
        "figure_formats: [pdf]"
    )
    printed = cli("run", file, "-o", tmp_path / "out", "--json").json
    given = nq.load(file.parent / "small.csv"), nq.load_experiments(file.parent / "outcomes.csv")
    direct = nq.uq.parameters(*given, vary={"w": "uniform(0.2, 1)"}, samples=500, seed=1)
    loaded = nq.load_results(tmp_path / "out")["weights"]
    assert printed["analyses"]["weights"]["mean"] == loaded.headline()["mean"] == direct.mean
    assert (loaded.summary(), loaded.provenance) == (direct.summary(), direct.provenance)
    for name, table in direct.tables().items():
        pd.testing.assert_frame_equal(loaded.table(name), table, check_exact=True)
    assert loaded.figures()["figure"].with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert Path(printed["report"]).is_file()


@pytest.mark.usefixtures("no_figures")
class TestRunningAgain:
    def test_repeats_only_what_depends_on_a_change(self, write, tmp_path, saved):
        def repeated(file):
            saved.clear()
            nq.run_study(file, tmp_path / "out")
            return saved

        file = write(THREE)
        assert repeated(file) == ["validate", "uq-data", "uq-outputs"]
        before = contents(tmp_path / "out")
        assert repeated(file) == []
        assert contents(tmp_path / "out") == before
        assert repeated(shutil.copytree(file.parent, tmp_path / "moved") / file.name) == []
        assert repeated(write(THREE.replace("alpha: 0.1", "alpha: 0.1, title: Renamed"))) == []
        assert "Renamed" in (tmp_path / "out/report.html").read_text("utf-8")
        assert repeated(write(THREE.replace("0.1", "0.2"))) == ["uq-data"]
        outcomes = file.parent / "outcomes.csv"
        outcomes.write_text(outcomes.read_text().replace("NA,decrease", "NA,no change"))
        assert repeated(file) == ["validate", "uq-data"]
        (tmp_path / "out/uq-data").rename(tmp_path / "taken")
        assert repeated(file) == ["uq-data"]
        nq.load(file.parent / "small.csv").set("ymax(C)=0.9").save(file.parent / "small.csv")
        assert len(repeated(file)) == 3
        nq.run_study(file, tmp_path / "fresh")
        assert contents(tmp_path / "out") == contents(tmp_path / "fresh")

    def test_notices_a_changed_design(self, write, tmp_path):
        file = write("- {run: uq.parameters, design: design.csv}")
        for weight, correct in ((1, 3), (0, 0)):
            (file.parent / "design.csv").write_text(f"w(r2)\n{weight}\n")
            assert nq.run_study(file, tmp_path / "out")["uq-parameters"].table()["correct"][0] == correct

    def test_keeps_a_seed_that_it_drew(self, write, tmp_path, saved):
        file = write(THREE, top="model: small.csv\nexperiments: outcomes.csv")
        first, second = (nq.run_study(file, tmp_path / "out").manifest.seed for _ in range(2))
        assert first == second
        assert nq.run_study(file, tmp_path / "out", seed=5)["uq-data"].provenance.seed == 5
        assert saved[3:] == ["uq-data", "uq-outputs"]

    def test_keeps_the_results_of_an_analysis_that_was_taken_out(self, write, tmp_path, saved):
        nq.run_study(write(THREE), tmp_path / "out")
        assert list(nq.run_study(write("- validate"), tmp_path / "out")) == ["validate"]
        assert len(nq.run_study(write(THREE), tmp_path / "out")) == len(saved) == 3

    def test_resumes_after_a_full_disk_at_any_write(self, write, tmp_path, monkeypatch):
        def replace(path, target):
            nonlocal left
            left -= 1
            if left < 0:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(path, target)

        file, real, left = write("- validate"), Path.replace, 1000
        monkeypatch.setattr(Path, "replace", replace)
        nq.run_study(file, tmp_path / "whole")
        for allowed in range(1000 - left):
            left = allowed
            with pytest.raises(nq.InputError, match="No space left"):
                nq.run_study(file, tmp_path / str(allowed))
            left = 1000
            nq.run_study(file, tmp_path / str(allowed))
            assert contents(tmp_path / str(allowed)) == contents(tmp_path / "whole")


@pytest.mark.usefixtures("no_figures")
class TestOtherPeoplesFiles:
    @pytest.mark.parametrize("name", ["report.html", "manifest.json", "validate/groups.csv", "validate"])
    def test_one_in_the_way_stops_the_run(self, write, tmp_path, name):
        (tmp_path / "out" / name).parent.mkdir(parents=True)
        (tmp_path / "out" / name).write_text("{}")
        with pytest.raises(nq.InputError, match="another folder"):
            nq.run_study(write("- validate"), tmp_path / "out")
        assert contents(tmp_path / "out") == {name: b"{}"}

    def test_the_studys_own_folder_will_do(self, write):
        file = write("- validate")
        before = contents(file.parent)
        nq.run_study(file, file.parent)
        assert before.items() < contents(file.parent).items()

    def test_one_among_the_checkpoints_stays(self, write, tmp_path):
        mine = tmp_path / "out/.netuq-work/mine/notes.txt"
        mine.parent.mkdir(parents=True)
        mine.write_text("mine")
        nq.run_study(write("- validate"), tmp_path / "out")
        assert mine.read_text() == "mine"

    def test_an_edited_result_is_kept_aside(self, write, tmp_path):
        nq.run_study(write("- validate"), tmp_path / "out")
        before = contents(tmp_path / "out")
        for name in ("report.html", "validate/groups.csv", "validate/notes.txt"):
            (tmp_path / "out" / name).write_text("mine")
        with pytest.warns(nq.NetuqWarning, match="kept as"):
            nq.run_study(write("- validate"), tmp_path / "out")
        mine = ("report.kept-1.html", "validate/groups.kept-1.csv", "validate/notes.txt")
        assert contents(tmp_path / "out") == before | dict.fromkeys(mine, b"mine")

    def test_a_manifest_cannot_point_outside_its_folder(self, write, tmp_path):
        nq.run_study(write("- validate"), tmp_path / "out")
        path = tmp_path / "out/manifest.json"
        path.write_text(path.read_text().replace("groups.csv", "../../project/outcomes.csv"))
        with pytest.raises(nq.InputError, match="damaged"):
            nq.run_study(write("- {run: validate, until: 1}"), tmp_path / "out")

    def test_a_second_run_is_kept_out(self, write, tmp_path):
        with locked(tmp_path / "out"), pytest.raises(nq.InputError, match="Another run"):
            nq.run_study(write("- validate"), tmp_path / "out")
        assert contents(tmp_path / "out") == {}


@pytest.mark.usefixtures("no_figures")
def test_a_failed_analysis_is_reported_with_the_rest(write, tmp_path, cli):
    file = write("- {run: steady_state, model: ring.csv}\n- validate")
    ring = nq.LogicNetwork.from_rules(["!A => B", "!B => C", "!C => A"]).set("n=6; y0(A)=1")
    ring.save(file.parent / "ring.csv")
    finished = cli("run", file, "-o", tmp_path / "out")
    assert finished.code == 1
    results = nq.load_results(tmp_path / "out")
    assert [one.record.status for one in results.values()] == ["failed", "done"]
    assert results["steady-state"].problems()[0] in finished.err
    assert "Failed:" in results.report.read_text("utf-8")


@pytest.mark.usefixtures("no_figures")
def test_what_needs_a_missing_extra_is_left_out_and_run_once_it_is_there(write, tmp_path, monkeypatch):
    def missing(*_arguments):
        raise MissingExtraError("Install the extra.")

    file = write("- validate\n- pathways\n- info")
    with monkeypatch.context() as patch:
        patch.setattr("netuq.validation.validate.Assay", missing)
        results = nq.run_study(file, tmp_path / "out")
    assert [one.record.status for one in results.values()] == ["left out", "left out", "done"]
    assert "Install the extra." in results.report.read_text("utf-8")
    assert nq.run_study(file, tmp_path / "out")["pathways"].record.status == "done"


@pytest.mark.parametrize("model", ["mechano", "cascade", "small.csv"])
@pytest.mark.usefixtures("no_figures")
def test_the_starter_runs_as_it_is_and_with_its_comments_taken_off(write, tmp_path, cli, monkeypatch, model):
    monkeypatch.chdir(write("").parent)
    assert cli("init", model, "-o", "new").code == 0
    assert "exists already" in cli("init", model, "-o", "new").err
    study, table = Path("new/study.yaml"), Path("new/experiments.csv")
    first = nq.run_study(study, tmp_path / "out")
    table.write_text(table.read_text().replace(",\n", ",increase\n"))
    text = study.read_text().replace("# experiments:", "experiments:").replace("10000", "100")
    study.write_text(text.replace("  # - ", "  - ").replace("  #   ", "    "))
    second = nq.run_study(study, tmp_path / "out")
    assert {"info", "simulate", "uq-outputs"} <= first.keys() < second.keys()
    assert second["validate"].headline()["total"] == len(table.read_text().splitlines()) - 1


@pytest.mark.usefixtures("no_figures")
def test_the_starter_scores_given_experiments_and_shows_the_outputs(tmp_path, cli):
    assert cli("init", "mechano", "--experiments", "mechano", "--rule", "absolute", "-o", tmp_path).code == 0
    assert [path.name for path in tmp_path.iterdir()] == ["study.yaml"]
    results = nq.run_study(tmp_path / "study.yaml", tmp_path / "out")
    assert results["validate"].headline()["correct"] == 134
    assert len(results["validate"].table("wrong")) == 172 - 134
    assert set(results["simulate"].table()) == {"time", *nq.info(nq.load("mechano")).outputs}
    assert "matters most" in repr(results)


@pytest.mark.usefixtures("no_figures")
def test_the_starter_of_a_problem_fits_and_predicts(tmp_path, cli):
    (tmp_path / "decay.ant").write_text("A' = -k * A; A = 1; k = 1")
    (tmp_path / "data.csv").write_text("time,A\n1,0.61\n2,0.36\n3,0.23\n")
    problem = tmp_path / "problem.yaml"
    problem.write_text(
        "{model: decay.ant, measurements: data.csv, observables: {A: {noise: 0.02}},"
        " priors: {k: 'lognormal(0, 1)'}}"
    )
    assert cli("init", problem, "-o", tmp_path).code == 0
    results = nq.run_study(tmp_path / "study.yaml", tmp_path / "out")
    assert results["best"].headline()["parameters"]["k"] == pytest.approx(0.5, abs=0.01)
    assert list(results) == ["best", "profile", "train", "check", "predict"]


@pytest.mark.usefixtures("no_figures")
def test_the_starter_switches_on_a_silent_network_but_not_for_its_experiments(tmp_path, cli):
    network = nq.LogicNetwork.from_rules(["=> Lone", "=> A", "A => B"]).set("w(Lone)=0; w(A)=0")
    network.save(tmp_path / "silent.csv")
    assert cli("init", tmp_path / "silent.csv", "-o", tmp_path).code == 0
    study = tmp_path / "study.yaml"
    study.write_text(study.read_text() + "  - run: steady_state\n")
    results = nq.run_study(study, tmp_path / "out")
    assert results["simulate"].headline()["final"]["B"] == pytest.approx(1, abs=1e-3)
    assert results["knockdowns"].table().loc["B", "A"] == pytest.approx(-1)
    assert results["uq-outputs"].headline()["outputs"]["B"]["mean"] > 0.8
    assert results["steady-state"].headline()["values"]["B"] == 0
    assert [name for name, one in results.items() if "set to w(A)=1" not in one.finding()] == [
        "info",
        "steady-state",
    ]


@pytest.mark.slow
def test_killed_at_random_moments_twenty_times_it_resumes_to_the_same_results(tmp_path):
    file = tmp_path / "study.yaml"
    file.write_text(
        "model: mechano\nexperiments: mechano\nanalyses:\n- validate\n"
        "- {run: uq.data, samples: 1000, figures: []}\n"
        "- run: uq.compare\n  samples: 1e5\n  figures: []\n"
        "  cases: {a: {vary: {n: 'uniform(1, 3)'}}, b: {and_to_or: 0.5}}\n"
    )
    methods = multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if "forkserver" in methods else "spawn")
    context.set_forkserver_preload(
        [
            "netuq.studies.folder.runner",
            "netuq.uq.compare",
            "netuq.plots.accuracy",
            "scipy.stats",
            "roadrunner",
            "numba",
        ]
    )

    def run(folder, delay=None):
        """Seconds from the first write to the end, or None if it was killed `delay` after that write."""
        manifest = folder / "manifest.json"
        stamp = lambda: manifest.exists() and manifest.stat().st_mtime_ns  # noqa: E731
        before, process = (
            stamp(),
            context.Process(target=nq.run_study, args=(file, folder), kwargs={"seed": 1}),
        )
        process.start()
        while stamp() == before and process.is_alive():
            time.sleep(0.002)
        start = time.monotonic()
        process.join(delay)
        process.kill()
        process.join()
        assert process.exitcode != 1
        return time.monotonic() - start if json.loads(manifest.read_text())["complete"] else None

    seconds, generator, kills = run(tmp_path / "whole"), random.Random(1), 0
    while kills < 20:
        folder = tmp_path / f"after-{kills}-{generator.random()}"
        while run(folder, generator.uniform(0, seconds / 2) if kills < 20 else None) is None:
            kills += 1
        assert contents(folder) == contents(tmp_path / "whole")


def test_figures_drawn_beside_the_next_analysis_are_the_same_files(write, tmp_path, monkeypatch):
    monkeypatch.setattr("netuq.studies.folder.runner._FEWEST_TO_DRAW_ASIDE", 2)
    file = write("- validate\n- {run: uq.data, alpha: 0.1, samples: 100}\nfigure_formats: [svg]")
    for workers in (1, 2):
        nq.run_study(file, tmp_path / str(workers), workers=workers)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")
    assert contents(tmp_path / "2")["uq-data/figure.png"].startswith(b"\x89PNG")


def test_an_interrupt_keeps_the_analysis_whose_figures_were_still_being_drawn(write, tmp_path, monkeypatch):
    def save(result, record, *rest):
        if record.name != "validate":
            raise KeyboardInterrupt
        return save_result(result, record, *rest)

    monkeypatch.setattr("netuq.studies.folder.runner._FEWEST_TO_DRAW_ASIDE", 2)
    monkeypatch.setattr("netuq.studies.folder.runner.save_result", save)
    with pytest.raises(KeyboardInterrupt):
        nq.run_study(write(THREE), tmp_path / "out", workers=2)
    (record,) = json.loads((tmp_path / "out/manifest.json").read_text())["analyses"]
    assert set(record["files"]) == set(contents(tmp_path / "out/validate"))
    assert (tmp_path / "out/validate/figure.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.usefixtures("no_figures")
def test_the_starter_varies_a_low_weight_around_its_own_value(tmp_path, cli):
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "A => C"]).set("w(r2)=0.3; w(r3)=0")
    network.save(tmp_path / "low.csv")
    assert cli("init", tmp_path / "low.csv", "-o", tmp_path).code == 0
    outputs = nq.run_study(tmp_path / "study.yaml", tmp_path / "out")["uq-outputs"].headline()["outputs"]
    assert (outputs["B"]["mean"], outputs["C"]["mean"]) == pytest.approx((0.3, 0), abs=0.01)


@pytest.mark.usefixtures("no_figures")
def test_an_analysis_of_a_network_takes_the_key_model_and_repeats_get_their_own_titles(write, tmp_path):
    study = write("- uq.edits\n- {run: uq.edits, model: {set: 'w(r4)=0'}}")
    first, second = nq.run_study(study, tmp_path / "out").values()
    assert (first.headline()["nominal_correct"], second.headline()["nominal_correct"]) == (3, 1)
    assert second.record.title == "Single edits (2)" and "set to w(r4)=0" in second.finding()


def test_the_starter_refuses_options_that_its_study_would_refuse_or_drop(tmp_path, cli):
    assert "Unknown rule" in cli("init", "mechano", "--rule", "relativ", "-o", tmp_path).err
    assert "--experiments" in cli("init", "mechano", "--control", "first", "-o", tmp_path).err
    assert not list(tmp_path.iterdir())
