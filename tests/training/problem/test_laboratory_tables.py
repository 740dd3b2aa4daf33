"""Tables as a laboratory sends them: parameter columns, batches and censored values."""

import math

import numpy as np
import pandas as pd
import pytest
import roadrunner
from problems import posterior_of
from scipy import stats
from support import SHARED

import netuq as nq

DOSING = SHARED / "cases" / "dosing"
LAB_PROBLEM = """
model: {folder}/inhibits.ant
measurements: {folder}/lab.xlsx
batches: {{pERK: scale}}
limits: {{Cp: 0.05}}
observables:
  pERK: {{noise: sd_pERK, transformation: log}}
  Cp: {{noise: sd_Cp, transformation: log}}
priors:
  ka: lognormal(0, 1)
  ke: lognormal(-1, 1)
  IC50: lognormal(0, 2)
  sd_pERK: loguniform(0.01, 1)
  sd_Cp: loguniform(0.01, 1)
"""


@pytest.fixture(scope="module")
def decay(tmp_path_factory):
    """A = dose * exp(-k t)."""
    path = tmp_path_factory.mktemp("model") / "decay.ant"
    path.write_text("A -> ; k * A; A = dose; k = 0.5; dose = 1; sigma = 1; Kd = 1; KD = 2")
    return nq.load(path)


@pytest.fixture
def problem_of(decay, tmp_path):
    def from_text(text, **options):
        (tmp_path / "data.csv").write_text(text, encoding="utf-8")
        return nq.Problem(decay, tmp_path / "data.csv", **{"noise": 0.1} | options)

    return from_text


def predictions(problem, values=None):
    return nq.likelihood(problem, values).table["predicted"].to_numpy()


@pytest.mark.parametrize(
    "text",
    [
        "time,dose,A\n2,1,1\n2,10,1\n",
        "Time (h);Dose (mg/kg);A\n2;1,0;1\n2;10;1\n",
        "time,DOSE..mg.kg.,observable,value\n2,1,A,1\n2,10,A,1\n",
        "time,set dose,A\n2,1,1\n2,10,1\n",
        "time,y0(A),A\n2,1,1\n2,10,1\n",
        "time,A,observable,value\n2,1,A,1\n2,10,A,1\n",
    ],
)
def test_a_column_named_after_a_parameter_sets_it(problem_of, text):
    assert predictions(problem_of(text)) == pytest.approx(np.array([1, 10]) / math.e, rel=1e-5)


def test_parameter_columns_add_to_a_named_condition(problem_of):
    problem = problem_of("time,condition,dose,A\n2,fast,3,1\n2,,3,1\n", conditions={"fast": "k=1"})
    assert predictions(problem) == pytest.approx(3 * np.exp([-2, -1]), rel=1e-5)


def test_a_column_sets_a_weight_of_a_network():
    network = nq.LogicNetwork.from_rules(["=> A"])
    data = pd.DataFrame({"time": "steady", "w(A)": [0.25, 0.5], "A": 0.3})
    assert predictions(nq.Problem(network, data, noise=1)) == pytest.approx([0.25, 0.5], rel=1e-5)


@pytest.mark.parametrize("distribution", ["normal", "laplace"])
@pytest.mark.parametrize("transformation", ["lin", "log", "log10"])
def test_censored_likelihoods_and_gradients_match_closed_forms(problem_of, distribution, transformation):
    observable = nq.Observable("A", "noise_sd", transformation, distribution)
    problem = problem_of(
        "time,A\n1,0.7\n2,<0.3\n2,>0.5\n3,BLQ\n1,>ULOQ\n",
        observables={"A": observable},
        limits={"A": [0.25, 0.9]},
        priors={"k": "uniform(0.01, 5)", "noise_sd": "uniform(0.001, 1)"},
    )
    law = stats.norm if distribution == "normal" else stats.laplace
    scaled = {"lin": float, "log": math.log, "log10": math.log10}[transformation]
    slope = {"lin": 1, "log": 1 / 0.7, "log10": 1 / (0.7 * math.log(10))}[transformation]

    def exact(k, noise):
        def at(time):
            return law(scaled(math.exp(-k * time)), noise)

        censored = at(2).logcdf(scaled(0.3)), at(2).logsf(scaled(0.5)), at(3).logcdf(scaled(0.25))
        return np.array([at(1).logpdf(scaled(0.7)) + math.log(slope), *censored, at(1).logsf(scaled(0.9))])

    # The second point lies so far out that the probability itself underflows.
    points = np.array([[0.4, 0.2], [0.5, 0.004]])
    wanted = [exact(*point).sum() for point in points]
    for engine in ("compiled", "roadrunner"):
        assert problem.objective(engine=engine).log_likelihood(points) == pytest.approx(wanted, rel=1e-4)
    table = nq.likelihood(problem, {"k": 0.4, "noise_sd": 0.2}).table
    assert table["log_density"].to_numpy() == pytest.approx(exact(0.4, 0.2), rel=1e-4)
    slopes = [(exact(*points[0] + step) - exact(*points[0] - step)).sum() / 2e-6 for step in 1e-6 * np.eye(2)]
    assert np.ravel(problem.objective().gradient(points[0])) == pytest.approx(slopes, rel=1e-3)


@pytest.mark.parametrize("engine", ["compiled", "roadrunner"])
def test_a_prediction_of_zero_lies_below_a_limit_on_a_log_scale(problem_of, engine):
    problem = problem_of(
        "time,dose,A\n1,0,<0.1\n",
        observables={"A": nq.Observable("A", 0.1, "log")},
        priors={"k": "uniform(0, 1)"},
    )
    assert problem.objective(engine=engine).log_likelihood([[0.5]]) == pytest.approx([0])
    assert nq.likelihood(problem, engine=engine).chi2 == 0


@pytest.mark.parametrize(
    "text",
    [
        "time,A\n1,<0.05\n",
        "time;A\n1;< 0,05\n",
        "time,A\n1,\N{LESS-THAN OR EQUAL TO}5e-2\n",
        "time,A\n1,BLQ (<0.05)\n",
        "time,A\n1,BLQ<(0.05)\n",
        "time,A (uM),A LLOQ (uM)\n1,blq,0.05\n",
        "time,A,LOD\n1,<LOD,0.05\n",
        "time,observable,value,LOQ\n1,A,BQL,0.05\n",
        "time,observable,value,censored\n1,A,0.05,<\n",
    ],
)
def test_the_ways_to_write_a_value_below_a_limit(problem_of, text):
    data = problem_of(text).data
    assert data.rows == (nq.Measurement("A", 1, 0.05, censored="<"),)
    assert nq.load_measurements(data.to_frame()) == data


def test_simulated_values_are_censored_as_often_as_the_noise_says(problem_of):
    problem = problem_of("time,A\n" + "0,BLQ\n" * 400, limits={"A": 0.9})
    simulated = nq.simulate_measurements(problem, seed=1).to_frame()
    assert (simulated["censored"] == "<").mean() == pytest.approx(stats.norm.cdf(-1), abs=0.05)
    assert simulated["value"].min() == 0.9


@pytest.mark.parametrize(
    "text",
    [
        "time,A gel1,A gel2\n2,1,1\n",
        "time,a_Gel_1 (AU),a_Gel_2 (AU)\n2,1,1\n",
        "time,A (gel 1),A (gel 2)\n2,1,1\n",
        "time,batch,A\n2,gel1,1\n2,gel2,1\n",
        "time,observable,Gel,value\n2,A,gel1,1\n2,A,gel2,1\n",
    ],
)
def test_each_batch_has_its_scale_and_offset(problem_of, text):
    problem = problem_of(text, batches={"A": "scale and offset"})
    values = {"scale_A_gel1": 10, "offset_A_gel1": 1, "scale_A_gel2": 20, "offset_A_gel2": -2}
    assert problem.names == tuple(values)
    assert predictions(problem, values) == pytest.approx([10 / math.e + 1, 20 / math.e - 2], rel=1e-5)


def test_batches_take_a_shared_prior_their_own_or_a_value(problem_of):
    problem = problem_of(
        "time,A gel1,A gel2,A gel3\n2,1,1,1\n",
        batches={"A": "scale"},
        priors={"scale_A_gel3": "uniform(3, 4)", "scale_A": "uniform(1, 2)"},
        parameters={"scale_A_gel1": 1},
    )
    priors = {each.name: str(each.prior) for each in problem.estimated}
    assert priors == {"scale_A_gel2": "uniform(1, 2)", "scale_A_gel3": "uniform(3, 4)"}
    more = problem.with_measurements(pd.DataFrame({"time": [1], "A gel4": [2]}))
    assert str(more.estimated[more.names.index("scale_A_gel4")].prior) == "uniform(1, 2)"


def test_a_declared_observable_keeps_its_whole_header(problem_of):
    problem = problem_of("time,A gel1,k\n0,1,1\n", observables={"A gel1": "3 * A", "k": "k"})
    assert predictions(problem) == pytest.approx([3, 0.5])


@pytest.mark.parametrize(
    ("text", "options", "message", "mended_text", "mended_options"),
    [
        (
            "time,A\n1,BLQ",
            {},
            r"no limit is stated. Add 'limits: \{A: 0.05\}'",
            None,
            {"limits": {"A": 0.05}},
        ),
        ("time,A\n1,BLQ", {}, "a column 'A LLOQ'", "time,A,A LLOQ\n1,BLQ,0.1", {}),
        ("time,A\n1,ALQ", {"limits": {"A": 1}}, r"\[0.05, 20\]", None, {"limits": {"A": [1, 2]}}),
        ("time,A\n1,1", {"limits": {"A": [2, 1]}}, "the lower and then", None, {"limits": {"A": [1, 2]}}),
        ("time,A\n1,n.d.", {"limits": {"A": 1}}, "Write BLQ", "time,A\n1,BLQ", {}),
        ("time,A,LOD,LOQ\n1,BLQ,1,2", {}, "both 'LOD' and 'LOQ'", "time,A,notes,LOQ\n1,BLQ,1,2", {}),
        ("time,A (uM),LOQ (nM)\n1,BLQ,50", {}, "in uM", "time,A (uM),LOQ (uM)\n1,BLQ,0.05", {}),
        ("time,A gel1,A gel2\n1,1,2", {}, r"batches: \{A: scale\}", None, {"batches": {"A": "scale"}}),
        ("time,A gel1,A gel2\n1,1,2", {}, "'none'", None, {"batches": {"A": "none"}}),
        ("time,A\n1,1", {"batches": {"A": "gain"}}, "scale", None, {"batches": {"A": "scale"}}),
        ("time,gel,A\n1,1,1\n2,,1", {"batches": {"A": "scale"}}, "row 3", "time,gel,A\n1,1,1\n2,1,1", {}),
        ("time,A gel1 (nM),A gel2 (uM)\n1,1,2", {"batches": {"A": "none"}}, "one unit", "time,A\n1,1", {}),
        ("time,sigma,A\n1,1,1", {}, "'set sigma'", "time,set sigma,A\n1,1,1", {}),
        ("time,sigma,A\n1,1,1", {}, "'standard deviation'", "time,standard deviation,A\n1,1,1", {}),
        ("time,kd,A\n1,1,1", {}, "could mean KD, Kd", "time,Kd,A\n1,1,1", {}),
        ("time,dose,A\n1,1,1\n2,,1", {}, "row 3: Column 'dose' is empty", "time,dose,A\n1,1,1\n2,1,1", {}),
        ("time,condition,k,A\n1,k=1,2,1", {}, "gives k two values", "time,k,A\n1,2,1", {}),
        ("time,dose (mg),Dose (g),A\n1,1,1,1", {}, "several columns set dose", "time,dose,A\n1,1,1", {}),
        ("time,k,A\n1,1,1", {"priors": {"k": "uniform(0, 1)"}}, "k: k", None, {"observables": {"k": "k"}}),
    ],
)
def test_a_refusal_has_a_remedy_that_works(problem_of, text, options, message, mended_text, mended_options):
    with pytest.raises(nq.InputError, match=message):
        problem_of(text, **options)
    assert problem_of(mended_text or text, **options | mended_options).data


def test_a_parameter_has_one_unit_in_all_tables(problem_of):
    problem = problem_of("time,dose (mg),A\n1,1,1\n")
    with pytest.raises(nq.InputError, match=r"unit of dose is 'mg'.*but 'ug'"):
        problem.with_measurements(pd.DataFrame({"time": [1], "dose (µg)": [500], "A": [1]}))


def test_petab_keeps_batches_and_says_that_it_loses_censored_values(problem_of, tmp_path):
    problem = problem_of("time,dose,A gel1,A gel2\n1,2,5,9\n9,3,<0.1,1\n", batches={"A": "scale"})
    with pytest.warns(nq.NetuqWarning, match="leaves out 1 of the measurements"):
        problem.save(tmp_path / "petab.yaml")
    assert predictions(nq.load_problem(tmp_path / "petab.yaml")) == pytest.approx(
        predictions(problem)[[0, 1, 3]]
    )


@pytest.mark.parametrize(("cell", "flagged"), [("<0.3", []), (">2", ["A"])])
def test_the_check_of_a_fit_judges_censored_values(problem_of, tmp_path, cell, flagged):
    rows = "".join(f"{time},{math.exp(-time / 2):.3f}\n" for time in range(4)) + f"20,{cell}\n" * 3
    problem = problem_of(
        f"time,A gel1\n{rows}", batches={"A": "scale"}, limits={"A": 0.01}, priors={"k": "uniform(0.3, 1)"}
    )
    nq.train(problem, seed=1, workers=1).save(tmp_path / "posterior.nc")
    posterior = nq.load_posterior(tmp_path / "posterior.nc")
    assert posterior.problem.data == problem.data
    assert nq.likelihood(posterior.problem).log_likelihood == nq.likelihood(problem).log_likelihood
    assert posterior.check().flagged == flagged


@pytest.mark.corpus
def test_a_bench_sheet_gives_a_fit_a_posterior_a_prediction_and_an_export(tmp_path):
    (tmp_path / "problem.yaml").write_text(LAB_PROBLEM.format(folder=DOSING))
    problem, truth = nq.load_problem(tmp_path / "problem.yaml"), nq.load(DOSING / "inhibits.ant")
    assert (problem.data.time_unit, problem.data.unit("Cp"), len(problem.data)) == ("h", "uM", 119)
    fit, posterior = nq.fit(problem, seed=1, workers=1), nq.train(problem, seed=1, workers=1)
    assert posterior.converged and not posterior.check().flagged
    for name in ("ka", "ke", "IC50"):
        mean, sd = posterior.table.loc[name, ["mean", "sd"]]
        assert abs(mean - truth.parameter(name).value) < 3 * sd
        assert abs(mean - fit.values[0, problem.names.index(name)]) < sd
    times = np.linspace(0, 24, 13)
    predicted = fit.predict(times, condition="dose=10", readouts=["Cp", "pERK"]).values[0, :, :, 0]
    fit.best_model(condition="dose=10").save(tmp_path / "fitted.xml")
    runner = roadrunner.RoadRunner(str(tmp_path / "fitted.xml"))
    plain = np.transpose(runner.simulate(0, 24, 13, ["[Cp]", "[pERK]"]))
    assert plain == pytest.approx(predicted, rel=1e-3, abs=1e-6)


DECLARED = """
unit nanomole = 1e-9 mole; unit minute = 60 second; unit micromolar = 1e-6 mole / litre
unit substance = nanomole; unit time_unit = minute; unit volume = litre
compartment cell = 1; species A in cell; A = 1; k = 1; dose = 1; dose has micromolar
A -> ; k * A * dose
"""


@pytest.fixture
def declared(tmp_path):
    (tmp_path / "declared.ant").write_text(DECLARED)
    model = nq.load(tmp_path / "declared.ant")

    def problem(headers, **options):
        table = pd.DataFrame([[1, 2, 0.5]], columns=headers.split(","))
        return nq.Problem(model, table, noise=0.1, priors={"k": "uniform(0, 2)"}, **options)

    return problem


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        ("Time (hours),dose,A", "unit of time is 'h'.*declares 'min'.* by 60 "),
        ("time,dose,A (µM)", "unit of A is 'uM'.*declares 'nM'.* by 1000 "),
        ("time,dose (nmol/L),A", "unit of dose is 'nM'.*declares 'uM'.* by 0.001 "),
    ],
)
def test_a_unit_that_differs_from_the_models_is_refused_with_its_factor(declared, headers, message):
    with pytest.raises(nq.InputError, match=message):
        declared(headers)


def test_units_that_agree_or_cannot_be_compared_are_taken(declared):
    plain = nq.likelihood(declared("time,dose,A")).log_likelihood
    for headers in ("time (minutes),dose (µM),A (nM)", "time,dose (mg),A (AU)"):
        assert nq.likelihood(declared(headers)).log_likelihood == plain
    converted = declared("time,dose,A (µM)", observables={"A": "A / 1000"})
    assert predictions(converted) == pytest.approx(np.exp(-2) / 1000)


@pytest.mark.parametrize("level", [5e-15, 5e-9, 5e12])
def test_a_gel_s_scale_is_found_whatever_the_unit_of_the_model(tmp_path, level):
    (tmp_path / "chain.ant").write_text(f"A -> B; k * A; A = {level}; B = 0; k = 1; total := 2 * B")
    times = np.array([0.5, 1, 2, 4, 6, 9])
    bands = 5e4 * (1 - np.exp(-0.3 * times)) + 300 * (-1) ** np.arange(6)
    problem = nq.Problem(
        nq.load(tmp_path / "chain.ant"),
        pd.DataFrame({"time": times, "total": bands}),
        noise="s",
        batches={"total": "scale"},
        priors={"k": "loguniform(0.01, 10)", "s": "loguniform(1, 1e5)"},
    )
    medians = nq.train(problem, seed=1, workers=1).table["median"]
    assert [medians["k"], 2 * level * medians["scale_total"]] == pytest.approx([0.3, 5e4], rel=0.05)


@pytest.mark.parametrize("engine", ["roadrunner", "compiled"])
def test_a_prediction_of_zero_lies_below_a_limit_under_proportional_noise(problem_of, engine):
    text = "time,dose,A\n1,0,<0.05\n400,1,<0.05\n2,1,0.4\n"
    problem = problem_of(text, noise="0.1 * A", priors={"k": "uniform(0.1, 2)"})

    def wanted(k):
        return stats.norm.logpdf(0.4, np.exp(-2 * k), 0.1 * np.exp(-2 * k))

    found = problem.objective(engine=engine).derivatives([0.5])
    assert nq.likelihood(problem, engine=engine).log_likelihood == pytest.approx(wanted(0.5), abs=1e-5)
    assert found.gradient == pytest.approx([(wanted(0.50001) - wanted(0.49999)) / 2e-5], rel=1e-3)
    assert nq.fit(problem, starts=4, seed=1).parameters["k"] == pytest.approx(0.4631, abs=1e-3)


def test_a_placebo_below_the_limit_does_not_hide_the_scatter_of_the_other_values(problem_of):
    dosed = "".join(f"{t},10,{10 * math.exp(-t / 2) + 0.19 * (-1) ** t}\n" for t in range(8))
    placebo = "".join(f"{t},0,<0.5\n" for t in range(8)) * 3
    problems = [
        problem_of(f"time,dose,A\n{text}", priors={"k": "uniform(0.3, 1)"})
        for text in (dosed, dosed + placebo)
    ]
    for problem in problems:
        check = posterior_of(problem, [0.5, 0.5]).check()
        assert check.p_values["scatter"]["A"] == pytest.approx(stats.chi2.sf(8 * 1.9**2, 8), rel=0.01)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("time,condition,Load (mg),A\n2,iv,1,1\n2,iv,10,1\n", "conditions: {iv: 'dose=0; A=bolus(load)'}"),
        ("time,condition,load,A\n2,dose=0; A=bolus(load),1,1\n2,dose=0; A=bolus(load),10,1\n", ""),
        ("time,Weight (kg),y\n2,1,1\n2,0.1,1\n", "observables: {y: A / weight}"),
        ("time,BW,observable,value\n2,1,y,1\n2,0.1,y,1\n", "observables: {y: A / BW}\nparameters: {BW: 7}"),
    ],
)
def test_a_column_gives_a_name_of_a_condition_or_an_observable(decay, tmp_path, text, options):
    (tmp_path / "data.csv").write_text(text)
    decay.save(tmp_path / "model.xml")
    head = "model: model.xml\nmeasurements: data.csv\nnoise: 0.1\npriors:\n  k: uniform(0, 1)\n"
    (tmp_path / "problem.yaml").write_text(head + options)
    problem = nq.load_problem(tmp_path / "problem.yaml")
    assert problem.save(tmp_path / "petab.yaml") == []
    read_again = problem.replace(measurements=tmp_path / "data.csv")
    for each in (problem, read_again, nq.load_problem(tmp_path / "petab.yaml")):
        assert predictions(each) == pytest.approx([math.exp(-1), 10 * math.exp(-1)])


@pytest.mark.parametrize(
    ("cell", "conditions"),
    [("2", {2: "dose=3; k=k_mutant"}), ("k=k_mutant; dose=3", {}), ("m; k=k_mutant", {"m": "dose=3"})],
)
def test_a_condition_s_text_may_name_an_estimate(problem_of, cell, conditions):
    problem = problem_of(
        f"time,condition,A\n2,,1\n2,{cell},1\n", conditions=conditions, priors={"k_mutant": "uniform(0, 4)"}
    )
    assert predictions(problem) == pytest.approx([math.exp(-1), 3 * math.exp(-4)])


def test_the_log_scale_of_a_loaded_problem_follows_its_priors(problem_of):
    priors = {"k": "uniform(0.1, 9)", "sd": "loguniform(0.01, 1)"}
    problem = problem_of("time,A gel1\n1,2\n", batches={"A": "scale"}, priors=priors, noise="sd")
    problem = problem.replace(log_scale=["k", "scale_A_gel1"])
    more = problem.with_measurements(pd.DataFrame({"time": [1], "A gel2": [5]}))
    assert more.log_scale == ("k", "scale_A_gel1", "scale_A_gel2")
    assert problem.replace(priors={"sd": "loguniform(0.1, 1)"}).log_scale == ("sd", "scale_A_gel1")


def test_a_prediction_asks_for_the_value_of_a_column_that_its_condition_lacks(problem_of):
    problem = problem_of(
        "time,weight,y\n1,2,0.5\n", observables={"y": "A / weight"}, priors={"k": "uniform(0, 1)"}
    )
    posterior = posterior_of(problem, [0.5, 0.5])
    with pytest.raises(nq.InputError, match=r"gives no value for weight.*as in '; weight=1'"):
        posterior.predict([0], condition="dose=1", observables=True)
    one, four = (posterior.predict([0], condition=f"dose=1; weight={w}", observables=True) for w in (1, 4))
    assert four.table["median"][0] == pytest.approx(one.table["median"][0] / 4)
