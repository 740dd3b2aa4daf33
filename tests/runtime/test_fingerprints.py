import os
import subprocess
import sys
from functools import partial

import numpy as np

import netuq as nq
from netuq.runtime.fingerprints import fingerprint


def test_values_that_differ_have_different_fingerprints():
    grid = np.arange(6.0).reshape(2, 3)
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"])
    values = [
        *(1, 1.0, True, "1", b"1", None, (1,), [1], {1}, ((1,), 2), (1, (2,)), ("a", "b"), ("a\0b",)),
        *(
            {"a": 1, "b": 2},
            {"b": 2, "a": 1},
            {"a": 2, "b": 1},
            range(3),
            range(4),
            np.float64(2),
            np.float64(3),
        ),
        *(grid, grid.T, grid.reshape(3, 2), grid.astype(np.float32), grid + 1e-15, np.array(["a"], object)),
        *(
            network,
            network.set("w(r2)=0.999"),
            network.with_dialect("mean-normalised"),
            network.set,
            network.select,
        ),
        *(partial(np.add, 1), partial(np.add, 2), partial(np.multiply, 1), nq.load("mechano").set),
        *(np.random.default_rng(1), np.random.default_rng(2)),
    ]
    assert len(set(map(fingerprint, values))) == len(values)


def test_a_users_function_counts_by_its_code_and_what_it_holds():
    def scaling(factor):
        return lambda x: x * factor

    functions = [scaling(2), scaling(3), lambda x: x + 1, lambda x: x + 2]
    assert len(set(map(fingerprint, functions))) == 4
    assert fingerprint(scaling(2)) == fingerprint(functions[0])


def test_cached_properties_and_the_place_of_a_file_do_not_count(tmp_path):
    network = nq.load("mechano")
    before = fingerprint(network)
    assert network.gates
    assert fingerprint(network) == before
    for folder in "ab":
        nq.save_experiments(nq.load_experiments("mechano"), tmp_path / folder / "rows.csv")
    assert len({fingerprint(nq.load_experiments(tmp_path / folder / "rows.csv")) for folder in "ab"}) == 1


def test_another_process_agrees():
    code = "from netuq.runtime.fingerprints import fingerprint as f; print(f([set('abcdefgh'), {'k': 1.5}]))"
    for hash_seed in "12":
        printed = subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": hash_seed}
        )
        assert printed.decode().strip() == fingerprint([set("abcdefgh"), {"k": 1.5}])


def test_deep_and_circular_values():
    deep, circle = (), []
    for _ in range(20_000):
        deep = (deep, deep)
    circle.append(circle)
    assert fingerprint(deep) != fingerprint(deep[0]) != fingerprint(circle)
