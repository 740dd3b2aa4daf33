"""Published models with their own validation sheets, against independently computed counts."""

import pytest
from support import CORPUS

import netuq as nq
from netuq.formats.tables.reader import read_table
from netuq.model.experiments import outcome_word

pytestmark = [pytest.mark.corpus, pytest.mark.parametrize("engine", ["roadrunner", "compiled"])]


def validation(model, sheet, engine, *, dialect=None, control="first", rule="relative", threshold=0.001):
    network = nq.load(CORPUS / "netflux" / f"{model}.xlsx", dialect=dialect)
    experiments = nq.load_experiments(CORPUS / "validation" / f"{sheet}.xlsx", control=control)
    return nq.validate(network, experiments, rule=rule, threshold=threshold, until=40, engine=engine)


@pytest.mark.parametrize(
    ("model", "sheet", "correct", "total"),
    [
        ("khalilimeybodi_toy", "khalilimeybodi_toy_exp", 11, 11),
        ("benchmarking_ryall_hypertrophy_0", "benchmarking_gold_standard", 335, 450),
        ("logirx_hypertrophy", "logirx_gold_standard", 353, 450),
    ],
)
def test_the_relative_rule(model, sheet, correct, total, engine):
    result = validation(model, sheet, engine)
    assert (result.correct, result.total) == (correct, total)


def test_the_mean_normalised_dialect_makes_its_authors_calls(engine):
    result = validation("logirx_PL", "logirx_gold_standard", engine, dialect="mean-normalised")
    stored = read_table(CORPUS / "validation" / "logirx_RESULTS.xlsx", required=["prediction"])
    calls = [outcome_word(row.text("prediction")) for row in stored]
    assert (result.correct, (result.table["predicted"] == calls).sum()) == (362, 448)


def test_the_untouched_control(engine):
    options = {"control": "untouched", "rule": "absolute", "threshold": 0.05}
    result = validation("liu2021_macrophage", "liu_mac_validation_sum_M1", engine, **options)
    assert (result.correct, result.total) == (22, 28)


def test_a_sheet_for_another_revision_is_refused(engine):
    with pytest.warns(nq.NetuqWarning, match="56 measured rows have no code"):
        assert validation("richardson_snm_1_1_rev3", "richardson_snm_1_1", engine).total == 64
        with pytest.raises(nq.InputError, match=r"row \d+: The row names Forskolin, but w\(11\)"):
            validation("richardson_snm_1_1_rev4", "richardson_snm_1_1", engine)
