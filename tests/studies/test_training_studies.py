from functools import partial

import numpy as np
import pytest

import netuq as nq
from netuq.runtime import blocks
from netuq.studies.file.plan import load_study

STUDY = """
    - {run: train, name: fit, steps: 400, chains: 4, figures: []}
    - {run: predict, times: [1, 2], signals: {S: "pulse(0, 1)"}, samples: 20, figures: []}
    - {run: simulate, model: fit, until: 4, figures: []}
    - {run: uq.outputs, model: cascade, vary: fit, samples: 5, until: 1, figures: []}
"""
TOP = "problem: cascade-k4\nseed: 1"


@pytest.fixture
def computed(monkeypatch):
    """The name of the task of each block that is computed, and so not read from a checkpoint."""

    def spy(task, *rest):
        for result in compute(task, *rest):
            names.append(task.func.__name__ if isinstance(task, partial) else type(task).__name__)
            if len(names) == spy.interrupt_at:
                raise KeyboardInterrupt
            yield result

    compute, names = blocks.computed, []
    spy.names, spy.interrupt_at = names, None
    monkeypatch.setattr(blocks, "computed", spy)
    return spy


def test_training_resumes_exactly(tmp_path, computed):
    def train(**options):
        computed.names.clear()
        return nq.train(nq.load_problem("cascade-k4"), steps=400, chains=4, workers=1, **options)

    computed.interrupt_at = 6
    with pytest.raises(KeyboardInterrupt):
        train(checkpoint=tmp_path)
    computed.interrupt_at = None
    resumed, after_resuming = train(checkpoint=tmp_path), len(computed.names)
    np.testing.assert_array_equal(resumed.samples, train(seed=resumed.provenance.seed).samples)
    assert after_resuming == len(computed.names) - 5


def test_a_training_is_saved_and_serves_later_analyses_without_being_repeated(write, tmp_path, computed):
    results = nq.run_study(write(STUDY, TOP), tmp_path / "out", workers=1)
    stepping = computed.names[0]
    direct = nq.train(nq.load_problem("cascade-k4"), steps=400, chains=4, seed=1)
    np.testing.assert_allclose(results["fit"].posterior().samples, direct.samples, rtol=1e-12)
    np.testing.assert_array_equal(results["fit"].arrays()["a1"].values.ravel(), direct.draws.to_frame()["a1"])
    best = direct.best_model()
    assert results["fit"].best_model().parameter("a1").value == pytest.approx(best.parameter("a1").value)
    assert results["simulate"].headline() == nq.simulate(best, 4).headline()
    assert "measurements fix" not in results["fit"].finding()
    assert "did not converge" in results.report.read_text("utf-8")

    computed.names.clear()
    changed = nq.run_study(write(STUDY.replace("[1, 2]", "[3]"), TOP), tmp_path / "out", workers=1)
    assert stepping not in computed.names
    expected = direct.predict([3], signals={"S": "pulse(0, 1)"}, samples=20)
    assert changed["predict"].summary() == expected.summary()
    assert f"first: {expected.widths['width'].idxmin()} " in changed["predict"].finding()


def test_a_sampler_takes_its_settings(write):
    steps = load_study(write("- {run: train, sampler: {metropolis: {step: 0.5}}}", TOP)).steps
    assert steps[0].arguments["sampler"] == nq.Metropolis(0.5)
    with pytest.raises(nq.InputError, match=r"line 4: .*Did you mean step"):
        load_study(write("- {run: train, sampler: {metropolis: {stepp: 0.5}}}", TOP))
    with pytest.raises(nq.InputError, match="needs a posterior"):
        load_study(write("- check", TOP))


@pytest.mark.usefixtures("no_figures")
def test_two_trainings_of_one_problem_are_compared_under_their_names(write, tmp_path):
    trainings = (
        f"- {{run: train_outcomes, name: {name}, gates: 0.2, steps: 20}}\n" for name in ("one", "two")
    )
    results = nq.run_study(
        write("".join(trainings) + "- {run: compare, posteriors: [one, two]}"), tmp_path / "out"
    )
    assert {"one", "two"} <= set(results["compare"].summary().split())
