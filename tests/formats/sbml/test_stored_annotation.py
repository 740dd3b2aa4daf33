"""Networks that were saved with version 1 of the annotation keep opening. Never write these files again."""

from pathlib import Path

import pytest

import netuq as nq


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["core", "qual"])
def test_the_network_is_whole(name):
    rules = ["=> A", "A & !C => B", "(A | B) & !C => C"]
    saved = nq.LogicNetwork.from_rules(rules, name="stored").set(
        "w(A)=0.7; EC50(r2)=0.4; tau(B)=3; y0(C)=0.2"
    )
    assert nq.load(Path(__file__).parent / "annotation_1" / f"{name}.xml") == saved
