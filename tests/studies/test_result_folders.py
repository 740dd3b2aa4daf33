import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import netuq as nq
from netuq.studies.folder.results import _read_table
from netuq.studies.folder.saving import _save_table

# Written once by netuq, and never to be written again: folders like it are on users' disks.
VERSION_1 = Path(__file__).parent / "format_1"


def test_format_version_1_is_read():
    results = nq.load_results(VERSION_1)
    assert list(results) == ["validate", "uq-outputs"]
    assert results["validate"].headline()["correct"] == 3
    assert results["validate"].table("groups").loc["block", "accuracy"] == 0.5
    assert results["validate"].table()["readout"].tolist() == ["C", "NA", "C", "NA"]
    assert results["validate"].provenance.conventions["threshold"] == 0.05
    assert results["validate"].arrays() is None
    assert results["uq-outputs"].provenance.seed == 1
    assert results["uq-outputs"].arrays().sizes["sample"] == 5
    assert [len(one.sha256) for one in results.manifest.inputs] == [64, 64]
    assert "3 of 4 experiments" in repr(results)
    with pytest.raises(KeyError, match="Did you mean validate"):
        results["validat"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "Upgrade netuq"),
        ({"format": "x"}, "not a manifest"),
        ({"seed": None}, "damaged at seed"),
    ],
)
def test_another_manifest_is_refused(tmp_path, change, message):
    manifest = json.loads((VERSION_1 / "manifest.json").read_text("utf-8"))
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | change))
    with pytest.raises(nq.InputError, match=message):
        nq.load_results(tmp_path)


def test_an_unfinished_or_damaged_folder_says_so(tmp_path):
    with pytest.raises(nq.InputError, match="not a result folder"):
        nq.load_results(tmp_path)
    folder = shutil.copytree(VERSION_1, tmp_path / "copy")
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text("utf-8").replace('"complete": true', '"complete": false'))
    (folder / "validate/groups.csv").write_text("group,correct,total,accuracy\n")
    with pytest.warns(nq.NetuqWarning, match="not finished"):
        results = nq.load_results(folder)
    with pytest.raises(nq.InputError, match="Run the study again"):
        results["validate"].table("groups")


_MIXED = pd.DataFrame(
    {
        "text": ["NA", "", "=1+1", "'=x", "007", 'a,"b"\nc', " é "],
        "=header": [0.1 + 0.2, np.nan, np.inf, -1e-300, 0, 1, 2],
        "count": pd.array([1, None, 3, 4, 5, 6, 7], "Int64"),
        "flag": pd.array([True, None, False, True, True, True, True], "boolean"),
        "small": np.arange(7, dtype=np.int8),
        "plain": np.arange(7) > 3,
    }
)


@pytest.mark.parametrize(
    "table",
    [
        _MIXED,
        _MIXED[:0],
        _MIXED[["=header"]],
        _MIXED.set_index("text"),
        _MIXED.set_index(["text", "small"]),
        _MIXED.set_axis(["a", "a", "two\nlines", "NA", "1", ""], axis=1),
    ],
)
def test_tables_come_back_exactly(tmp_path, table):
    facts = _save_table(table, tmp_path / "table.csv")
    pd.testing.assert_frame_equal(_read_table(tmp_path / "table.csv", facts, None), table, check_exact=True)
