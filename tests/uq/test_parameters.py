import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import CORPUS, SHARED

import netuq as nq
from netuq.results import Provenance, Result
from netuq.sampling.designs import SAMPLINGS

RANGES = {"n": "uniform(1, 3)", "EC50": "uniform(0.4, 0.6)", "w": "uniform(0.8, 1)"}
# In `fan`, a weight from this range clears the threshold of 0.05 three times in four.
LOW = "uniform(0, 0.2)"


@pytest.mark.parametrize(
    ("vary", "mean", "sd"),
    [
        ({"n": RANGES["n"]}, 0.732, 0.017),
        ({"EC50": RANGES["EC50"]}, 0.761, 0.031),
        ({"w": RANGES["w"]}, 0.765, 0.028),
        ({"w": "uniform(0.2, 1)"}, 0.223, 0.039),
        (RANGES, 0.717, 0.055),
    ],
)
def test_the_reference_distributions_with_no_failed_sample(mechano, vary, mean, sd):
    study = nq.uq.parameters(*mechano, vary=vary, samples=20_000, seed=1)
    assert (study.failed, study.nominal_correct) == (0, 134)
    assert (study.mean, study.sd) == pytest.approx((mean, sd), abs=0.002)


def test_time_constants_do_not_matter_at_240_minutes(mechano):
    study = nq.uq.parameters(*mechano, vary={"tau": "uniform(0.5, 10)"}, until=240, samples=40, seed=1)
    assert study.correct.tolist() == [134] * 40


@pytest.mark.corpus
@pytest.mark.parametrize(("name", "least"), [("EC50", 0.85), ("stretch", 0.98)])
def test_our_count_is_the_archived_one_plus_one(cli, tmp_path, name, least):
    model, design = CORPUS / "netflux/cmrg_MTv29.xlsx", SHARED / f"reference/archived_runs/{name}.csv"
    options = "--set", "w(Stretch)=0.7", "--design", design, "-o", tmp_path / "out.csv", "--json"
    assert cli("uq", "parameters", model, "mechano", *options).json["failed"] == 0
    table = pd.read_csv(tmp_path / "out.csv")
    more = table["correct"] - table["archived_correct"]
    assert (more == 1).mean() >= least
    assert (more >= 1).mean() >= 0.98


@pytest.mark.parametrize("method", [*SAMPLINGS, "chaos"])
def test_each_method_finds_a_known_distribution_on_any_number_of_workers(fan, method):
    one, two = (
        nq.uq.parameters(*fan, vary={"w": LOW}, method=method, samples=5000, seed=3, workers=n)
        for n in (1, 2)
    )
    assert np.array_equal(one.correct, two.correct)
    assert one.mean == pytest.approx(0.75, abs=4 * one.standard_error)
    assert one.standard_error == pytest.approx(one.design.standard_error(one.accuracy))
    assert one.distribution["share"].to_numpy() == pytest.approx(stats.binom(2, 0.75).pmf(range(3)), abs=0.04)
    right = one.draws().values >= 0.05
    assert one.by_experiment["p_correct"].to_numpy() == pytest.approx(right.mean(axis=0))
    assert one.by_experiment["standard_error"].to_numpy() == pytest.approx(
        one.design.standard_error(right.T * 1.0), rel=0.3
    )
    assert one.by_group["mean"].item() == pytest.approx(one.mean)


@pytest.mark.parametrize("method", ["monte-carlo", "chaos"])
def test_the_threshold_varies_like_a_parameter(fan, method):
    vary = {"threshold": "uniform(0.1, 0.2)", "w": LOW}
    study = nq.uq.parameters(*fan, vary=vary, method=method, samples=500, seed=1)
    draws = study.draws().to_frame()
    assert (
        study.correct.tolist()
        == draws[["w(r2)", "w(r3)"]].ge(draws["threshold"], axis=0).sum(axis=1).tolist()
    )


def test_a_design_may_give_the_threshold(fan):
    design = pd.DataFrame({"threshold": [0.1, 0.3], "w(r2)": [0.2, 0.2]})
    assert nq.uq.parameters(*fan, design=design).correct.tolist() == [2, 1]


def test_a_sample_is_made_again_and_scores_the_same_alone(mechano):
    options = {"rule": "relative", "threshold": 0.1}
    study = nq.uq.parameters(*mechano, vary=RANGES, method="lhs", samples=3000, seed=2, **options)
    for sample in (study.correct.argmin(), study.correct.argmax()):
        assert nq.validate(study.model(sample), mechano[1], **options).correct == study.correct[sample]


def test_a_posterior_and_a_table_give_their_own_rows(fan):
    draws = nq.Draws(("w(r2)",), np.array([[0.01], [0.5], [0.04]]))
    assert nq.uq.parameters(*fan, vary=draws).correct.tolist() == [1, 2, 1]
    given = nq.uq.parameters(*fan, design=draws.to_frame().assign(tag=list("abc")))
    assert given.table[["tag", "correct"]].to_numpy().tolist() == [["a", 1], ["b", 2], ["c", 1]]
    assert np.isnan(given.standard_error)


def test_unsettled_samples_stay_in_the_denominator(ring):
    study = nq.uq.parameters(*ring, design=pd.DataFrame({f"n(r{k})": [1.4, 8] for k in (2, 3, 4)}))
    assert (study.failed, study.mean) == (1, 0.5)
    assert "1 of 2 samples" in study.problems()[0]


def test_memory_grows_only_by_the_two_counts_of_a_sample(fan):
    def peak(samples):
        tracemalloc.start()
        repr(nq.uq.parameters(*fan, vary={"w": LOW}, samples=samples, seed=1, workers=1))
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak(2**17)
    assert peak(2**19) - small < 3 * (2**19 - 2**17)


def test_a_plane_follows_the_closed_form(fan):
    result = nq.uq.plane(*fan, over={"threshold": (0.15, 0.75), "w": (0, 1)}, points=4)
    assert result.table["accuracy"].tolist() == (result.table["w"] >= result.table["threshold"]).tolist()
    assert result.nominal == (0.05, 1)


def test_a_plane_averages_over_what_else_varies(fan):
    over, vary = {"w(r2)": (0.5, 1), "threshold": (0.05, 0.15)}, {"w": LOW}
    table = nq.uq.plane(*fan, over=over, vary=vary, points=3, samples=2000, seed=1).table
    assert (abs(table["accuracy"] - (2 - table["threshold"] / 0.2) / 2) < 4 * table["standard_error"]).all()


def test_a_comparison_tells_distributions_apart_but_not_methods(fan):
    cases = {name: {"method": name} for name in (*SAMPLINGS, "chaos")} | {"strict": {"threshold": 0.1}}
    result = nq.uq.compare(*fan, cases=cases, vary={"w": LOW}, samples=2000, seed=1)
    tests = result.tests.set_index(["case", "other"])
    assert (tests["p"] < 0.01).tolist() == [other == "strict" for _, other in tests.index]
    assert result.table["seed"].is_unique
    assert "threshold" not in result.provenance.conventions


def test_the_test_is_scipys_for_independent_samples_and_discounts_a_chain(mechano):
    result = nq.uq.compare(
        *mechano,
        cases={"a": {}, "b": {"samples": 700}, "c": {"method": "mcmc"}},
        vary=RANGES,
        samples=1000,
        seed=1,
    )
    a, b, c = (study.correct for study in result.studies.values())
    plain, chain = stats.ks_2samp(a, b, method="asymp"), stats.ks_2samp(a, c, method="asymp")
    assert tuple(result.tests.loc[0, ["statistic", "p"]]) == pytest.approx((plain.statistic, plain.pvalue))
    assert result.tests.loc[1, "statistic"] == pytest.approx(chain.statistic)
    assert result.tests.loc[1, "p"] > chain.pvalue


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Unconverged(Result):
    draws: nq.Draws

    def problems(self):
        return ["The chains disagree."]

    summary = headline = tables = plot = None


def test_a_posteriors_problems_pass_to_every_study(fan):
    draws = nq.Draws(("w(r2)",), np.array([[0.01], [0.5], [0.04]]))
    posterior = Unconverged(provenance=Provenance("compiled"), draws=draws)
    options = {"vary": posterior, "seed": 1, "workers": 1}
    for result in (
        nq.uq.parameters(*fan, **options),
        nq.uq.parameters(*fan, design=posterior),
        nq.uq.gates(*fan, and_to_or=0, samples=5, **options),
        nq.uq.combined(*fan, and_to_or=0, samples=5, **options),
        nq.uq.plane(*fan, over={"threshold": (0.1, 0.2), "w(r3)": (0, 1)}, points=2, **options),
        nq.uq.sensitivity(*fan, **options),
        nq.uq.outputs(fan[0], **options),
        nq.knockdowns(fan[0], **options),
    ):
        assert "In the posterior: The chains disagree." in result.problems()


def test_arguments_of_the_wrong_kind_are_named(fan):
    table, over = pd.DataFrame({"w(r2)": [0.5]}), {"threshold": (0.1, 0.2), "w(r3)": (0, 1)}
    cases, varied = {"a": {}, "b": {"threshold": 0.1}}, {"threshold": "uniform(0.1, 0.2)"}
    for call, message in (
        (lambda: nq.uq.parameters("mechano", fan[1], vary={"w": LOW}), "netuq.load"),
        (lambda: nq.validate(*fan, threshold="0.1"), "must be a number"),
        (lambda: nq.uq.gates(*fan, and_to_or=0, vary=table), "Say what to vary"),
        (lambda: nq.uq.plane(*fan, over=over, vary=table), "Say what to vary"),
        (lambda: nq.knockdowns(fan[0], vary=table), "Say what to vary"),
        (lambda: nq.uq.compare(*fan, cases=cases, vary=varied), "threshold is varied"),
    ):
        with pytest.raises(nq.InputError, match=message):
            call()


@pytest.mark.parametrize("weights", ["uniform(0.8, 1)", "normal(1, 0.1) * nominal"])
def test_varying_the_weights_does_not_bring_back_a_deleted_reaction(weights):
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "A => C"]).set("w(r3)=0")
    rows = nq.Experiments([nq.Experiment("e", "all", "w(A)=0", "", "C", "no change")])
    kept = nq.uq.parameters(network, rows, vary={"w": weights}, samples=20, seed=1)
    named = nq.uq.parameters(network, rows, vary={"w(r3)": "uniform(0.8, 1)"}, samples=20, seed=1)
    assert (kept.design.names, kept.mean, named.mean) == (("w(r2)",), 1, 0)
