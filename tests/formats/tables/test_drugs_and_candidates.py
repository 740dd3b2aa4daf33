import pandas as pd
import pytest

import netuq as nq
from netuq.formats.tables.candidates import load_candidates

DRUG = {"drug": ["x"], "target": "A", "action": "antagonist"}
EDGES = {"source": ["A", "B"], "target": "C"}


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("drug dose", "no column is headed 'dose'"),
        ("Concentration", "no column is headed 'dose'"),
        ("dose (µM)", "doses are in uM"),
        ("dose (%)", "doses are in %"),
        ("target 2", "Give each target a row"),
    ],
)
def test_a_column_that_would_change_a_drug_is_not_misread(header, said):
    with pytest.raises(nq.InputError, match=said):
        nq.load_drugs(pd.DataFrame(DRUG | {header: 0.2}))


def test_a_dose_may_state_its_range():
    assert nq.load_drugs(pd.DataFrame(DRUG | {"dose (0-1)": 0.2})).drugs[0].actions[0].dose == 0.2


@pytest.mark.parametrize(
    ("column", "said"),
    [
        ({"type": ["inhibition", "binding"]}, "seems to hold signs"),
        ({"mode": ["Activator", "Repressor"]}, "seems to hold signs"),
        ({"direction": ["up", "down"]}, "seems to hold signs"),
        ({"probability": [0.1, 0.9]}, "no column is headed 'prior'"),
    ],
)
def test_signs_and_priors_under_another_header_are_not_dropped(column, said):
    with pytest.raises(nq.InputError, match=said):
        load_candidates(pd.DataFrame(EDGES | column))


def test_other_columns_of_candidates_are_notes():
    assert [edge.sign for edge in load_candidates(pd.DataFrame(EDGES | {"database": ["KEGG", "-"]}))] == [
        0,
        0,
    ]
