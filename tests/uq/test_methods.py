import pytest

import netuq as nq

VARY = {"w(r2)": "uniform(0.8, 1)", "n": "uniform(1.2, 2)", "EC50": "normal(0.5, 0.01)"}
DRAWN = "w(r2) ~ uniform(0.8, 1); n ~ uniform(1.2, 2); EC50 ~ normal(0.5, 0.01)"
SCORING = {"rule": "fold", "threshold": 3, "until": 7, "protocol": "continued"}


@pytest.mark.parametrize(
    ("name", "options", "phrases"),
    [
        ("parameters", {"method": "lhs"}, ["was 20, drawn by Latin hypercube", "truncated"]),
        ("gates", {"and_to_or": 0.25}, ["probability 0.25: C."]),
        ("gate_regression", {"false_discovery_rate": 0.1}, ["probability 0.5: C.", "rate of 0.1"]),
        ("combined", {"prevalence": 0.3}, ["real changes of 0.3", "parameters, gates and data"]),
        ("plane", {"over": {"w(r1)": (0.5, 1), "tau": (1, 2)}, "points": 2}, ["w(r1) from 0.5 to 1"]),
        ("sensitivity", {"method": "morris"}, ["20 trajectories"]),
        ("compare", {"cases": {"a": {}, "b": {"samples": 30}}}, ["'b', the number of samples was 30"]),
    ],
)
def test_methods_give_each_distribution_and_convention(experiments_of, name, options, phrases):
    network = nq.LogicNetwork.from_rules(["=> A", "=> B", "A & B => C"])
    experiments = experiments_of(("w(B)=0", "", "C", "increase"))
    result = getattr(nq.uq, name)(network, experiments, vary=VARY, samples=20, seed=1, **SCORING, **options)
    for phrase in [DRAWN, "3-fold", "time 7", "where its control ended", *phrases]:
        assert phrase in result.methods()
    assert result.finding()


def test_methods_say_what_was_read(fan):
    options = {"readouts": ["B"], "until": 4, "points": 3, "condition": "w(r1)=0.5"}
    methods = nq.uq.outputs(fan[0], vary=VARY, samples=5, **options).methods()
    assert "B was read at 3 times from 0 to 4, under w(r1)=0.5" in methods


def test_a_reactions_rule_stands_beside_its_id(fan):
    result = nq.uq.output_sensitivity(
        fan[0], vary={"w": "uniform(0.8, 1)"}, readouts=["B"], samples=50, seed=1
    )
    assert result.ranking["rule"]["w(r2)"] == "A => B"
    assert "w(r2) [A => B]" in result.summary()
    assert "w(r2) [A => B]" in result.finding()
    assert "w(r2) [A => B]" in [label.get_text() for label in result.plot().axes[0].get_yticklabels()]


def test_preparing_simulates_nothing(fan, monkeypatch):
    monkeypatch.delattr("netuq.engines.ensemble.Ensemble.run")
    for function in (nq.uq.parameters, nq.uq.sensitivity):
        function.declaration(*fan, vary=VARY).prepare()
        with pytest.raises(nq.InputError, match="engine"):
            function.declaration(*fan, vary=VARY, engine="fast").prepare()
