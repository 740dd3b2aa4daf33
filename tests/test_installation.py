"""What differs between machines: the locale, the processor, and the folders that can be written."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version

import numba
import pytest
from support import ROOT

from netuq.engines.kinetic import native


def python(*arguments, cwd, **variables):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=os.environ | variables, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode("utf-8")


def test_the_version(cli):
    finished = cli("--version")
    assert (finished.code, finished.out) == (0, f"netuq {version('netuq')}\n")


def test_piped_output_is_utf_8_in_any_locale(tmp_path):
    name = "TNF\N{GREEK SMALL LETTER ALPHA}.ant"
    (tmp_path / name).write_text("A' = -A; A = 1", encoding="utf-8")
    assert name[:4] in python("-m", "netuq", "info", name, cwd=tmp_path, PYTHONIOENCODING="cp1252")


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path):
    script, blocked = tmp_path / "script.py", tmp_path / "__pycache__"
    script.write_text(
        "from netuq.jit.compiling import kernel\nprint(kernel(lambda x: x + 1)(2))", encoding="utf-8"
    )
    blocked.touch()
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NETUQ_CACHE_DIR", "NUMBA_CACHE_DIR"), str(blocked))
    assert python(script, cwd=tmp_path, **folders).strip() == "3"


def test_a_kernel_leaves_no_file_beside_its_source(tmp_path):
    script = tmp_path / "package" / "script.py"
    script.parent.mkdir()
    script.write_text("from netuq.jit.compiling import kernel\nkernel(lambda x: x + 1)(2)")
    python(script, cwd=tmp_path, NETUQ_CACHE_DIR=str(tmp_path / "cache"), NUMBA_CACHE_DIR="")
    assert list(script.parent.iterdir()) == [script]
    assert list((tmp_path / "cache").rglob("*.nbc"))


@pytest.mark.parametrize("module", ["helpers.inner", "helpers"])
def test_a_cached_kernel_follows_a_changed_helper_in_another_file(tmp_path, module):
    package = tmp_path / "netuq"
    shutil.copytree(ROOT / "netuq" / "jit", package / "jit")
    shutil.copy(ROOT / "netuq" / "caches.py", package)
    (package / "helpers").mkdir()
    (package / "__init__.py").touch()
    (package / "helpers" / "__init__.py").write_text("from netuq.helpers.inner import step")
    imports = f"from netuq.jit.compiling import kernel\nfrom netuq.{module} import step\n"
    (package / "outer.py").write_text(f"{imports}print(kernel(lambda x: step(x))(1))")
    for gain in (1, 1, 20):
        (package / "helpers" / "inner.py").write_text(
            f"from netuq.jit.compiling import inlined\nstep = inlined(lambda x: x + {gain})"
        )
        assert int(python("-m", "netuq.outer", cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path))) == 1 + gain


def test_a_checkpoint_is_keyed_by_every_module(tmp_path):
    package = shutil.copytree(
        ROOT / "netuq", tmp_path / "netuq", ignore=shutil.ignore_patterns("__pycache__")
    )
    code = "from netuq.runtime.checkpoints import work_hash; print(work_hash(1))"
    before = python("-c", code, cwd=tmp_path)
    with (package / "model" / "logic" / "gates.py").open("a") as file:
        file.write("# changed")
    assert python("-c", code, cwd=tmp_path) != before


def test_machine_code_is_keyed_by_numbas_processor(monkeypatch):
    keys = set()
    for name, features in [("generic", ""), ("generic", "+avx2"), ("haswell", "+avx2")]:
        monkeypatch.setattr(numba.config, "CPU_NAME", name)
        monkeypatch.setattr(numba.config, "CPU_FEATURES", features)
        keys.add(repr(native._toolchain.__wrapped__()))
    assert len(keys) == 3
