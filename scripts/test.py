"""Installs netuq and what its tests need into .venv, and runs the tests.

python3 scripts/test.py              all but the tests on public models
python3 scripts/test.py -m corpus    arguments go to pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main() -> int:
    folder = ROOT / ".venv"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(folder, with_pip=True)
    install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    test = [python, "-m", "pytest", "-q", "-n", "auto", "--maxprocesses", "4", "-m", "not corpus"]
    # The tests already use every core, and threads of BLAS would only fight over them.
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    failed = subprocess.call([*install, "--editable", ".[test,pce,tellurium,dask]"], cwd=ROOT)
    return failed or subprocess.call([*test, *sys.argv[1:]], cwd=ROOT, env=variables)


if __name__ == "__main__":
    sys.exit(main())
