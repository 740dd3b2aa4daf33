"""What a notebook shows of a result."""

import re

import pandas as pd
import pytest

import netuq as nq


def cells(shown):
    return re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", shown._repr_html_())


@pytest.fixture(scope="module")
def posterior():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"])
    data = pd.DataFrame({"time": "steady", "B": [0.6, 0.7]})
    problem = nq.Problem(network, data, noise=0.1, priors={"w": "uniform(0, 1)"})
    return nq.train(problem, steps=200, seed=1, workers=1)


def test_a_printed_table_becomes_a_real_one_and_cautions_stay(posterior):
    page = posterior._repr_html_()
    assert "<pre>" not in page
    assert {"w(r2)", "median", "A =&gt; B", f"{posterior.table['median'].iloc[0]:.4g}"} <= set(
        cells(posterior)
    )
    assert "median" not in page.partition("<details")[0]
    assert page.count("Caution:") == len(posterior.problems()) > 0
    assert page.count("<details open>") == 1 < page.count("<details")


def test_a_marginal_is_titled_with_its_rule(posterior):
    assert posterior.plot().axes[0].get_title() == "w(r2)\nA => B"


def test_a_fit_names_the_rule_of_each_weight(posterior):
    fit = nq.fit(posterior.problem, starts=2, seed=1, workers=1)
    assert fit.table.at["w(r2)", "rule"] == "A => B"
    assert "w(r2) A => B" in fit.summary()


def test_a_long_table_is_cut_and_says_so():
    course = nq.simulate(nq.LogicNetwork.from_rules(["=> A"]), 1, points=5000)
    assert "5000 rows" in course._repr_html_()
    assert len(cells(course)) < 50


def test_text_stays_text():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"], name="<script>")
    page = nq.info(network)._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_a_study_lists_its_analyses_and_each_shows_its_tables(tmp_path):
    nq.LogicNetwork.from_rules(["=> A", "A => B"]).save(tmp_path / "small.csv")
    (tmp_path / "study.yaml").write_text("model: small.csv\nanalyses: [{run: info, name: look, figures: []}]")
    results = nq.run_study(tmp_path / "study.yaml", tmp_path / "out", workers=1)
    assert cells(results)[-2] == "done"
    assert "Outputs (1): B" in cells(results)[-1]
    assert "A =&gt; B" in cells(results["look"])
