"""Installs the last commit as users would, into new environments outside the checkout, and runs it there.

    python3 scripts/check_install.py                        from a wheel, an sdist and a git URL
    python3 scripts/check_install.py --quick                from the wheel alone, without the study cao2020
    python3 scripts/check_install.py --python python3.14    with another Python
    python3 scripts/check_install.py --lowest               with the lowest versions that setup.cfg allows

Every command runs with no C compiler on the PATH, an ASCII locale, an empty home folder, and a package
folder that takes no caches. This needs git. It installs with uv, which it fetches if that is not on the PATH.
"""

import argparse
import configparser
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = "Scripts" if os.name == "nt" else "bin"
STUDY = """
title: Stretch and \N{GREEK SMALL LETTER ALPHA}-actinin
model: mechano
experiments: mechano
seed: 1
analyses:
  - {run: validate, name: validation}
  - {run: uq.parameters, name: chaos, vary: {w(Stretch): "uniform(0.4, 1)"}, method: chaos, samples: 50}
  - {run: uq.gates, name: gates, and_to_or: 0.5, samples: 50}
"""


def require(holds: object, complaint: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {complaint}")


def run(*command: object, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    words = list(map(str, command))
    done = subprocess.run(
        words, cwd=cwd, env=env, capture_output=True, encoding="utf-8", errors="replace", timeout=600
    )
    require(done.returncode == 0, f"{' '.join(words)}\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return done.stdout


def find_uv(scratch: Path) -> str:
    if found := shutil.which("uv"):
        return found
    venv.create(scratch / "tools", with_pip=True)
    run(scratch / "tools" / PROGRAMS / "python", "-m", "pip", "install", "uv")
    return str(scratch / "tools" / PROGRAMS / "uv")


def check_contents(wheel: Path, source: Path) -> None:
    """The wheel holds each file of the package and of the bundled folders, and nothing else."""
    tracked = run("git", "ls-files", "netuq", "sbml", "validation_data", cwd=source).splitlines()
    wanted = {name if name.startswith("netuq/") else f"netuq/{name}" for name in tracked}
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    require(held == wanted, f"The wheel lacks {sorted(wanted - held)} and adds {sorted(held - wanted)}.")
    print(f"The wheel holds all {len(held)} files.")


def lowest_versions(source: Path) -> list[str]:
    """Each dependency pinned to its lower bound, so that bounds which conflict cannot install."""
    setup = configparser.ConfigParser()
    setup.read(source / "setup.cfg", encoding="utf-8")
    return setup["options"]["install_requires"].replace(">=", "==").split()


class Installation:
    """netuq in an environment of its own, with a folder to work in."""

    def __init__(self, folder: Path, uv: str, python: str, package: Path | str, pins: list[str]) -> None:
        self.programs, self.work = folder / "environment" / PROGRAMS, folder / "my work"
        self.work.mkdir(parents=True)
        run(uv, "venv", "--python", python, self.programs.parent)
        # With the wheel only petab is built, which is pure Python. So no dependency needs a compiler.
        binary = ["--only-binary", ":all:", "--no-binary", "petab"] if str(package).endswith(".whl") else []
        run(uv, "pip", "install", "--python", self.programs.parent, *binary, package, *pins, cwd=self.work)

        own = ("PYTHON", "NUMBA_", "NETUQ_", "XDG_", "MPL")
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        (folder / "home").mkdir()
        self.variables |= {"PATH": str(self.programs), "HOME": str(folder / "home"), "NUMBA_DEBUG_CACHE": "1"}
        self.variables |= {"LC_ALL": "C", "PYTHONUTF8": "0"}

        self.package = next(self.programs.parent.glob("**/site-packages/netuq"))
        # A file in the place of __pycache__ stops even root, whom permissions do not.
        for parent in {module.parent for module in self.package.rglob("*.py")}:
            (parent / "__pycache__").touch()
        self.installed = self.listing()

    def listing(self) -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in self.package.rglob("*") if path.is_file()}

    def netuq(self, command: str) -> str:
        """What a command prints. What Numba says of its cache goes to `cache_log`."""
        start = time.perf_counter()
        printed = run(self.programs / "netuq", *command.split(), cwd=self.work, env=self.variables)
        print(f"  netuq {command} ({time.perf_counter() - start:.0f} s)")
        lines = printed.splitlines()
        self.cache_log = "\n".join(line for line in lines if line.startswith("[cache]"))
        return "\n".join(line for line in lines if not line.startswith("[cache]"))

    def json(self, command: str) -> dict:
        return json.loads(self.netuq(f"{command} --json"))


def check_main_job(netuq: Installation) -> None:
    require(netuq.netuq("--version").startswith("netuq "), "--version gives no version.")
    for attempt in ("first", "second"):
        score = netuq.json("validate mechano mechano")
        require((score["correct"], score["total"]) == (134, 172), f"Not 134 of 172: {score}")
        saved, loaded = "data saved" in netuq.cache_log, "data loaded" in netuq.cache_log
        require(
            saved if attempt == "first" else loaded and not saved,
            f"Numba's cache failed on the {attempt} run:\n{netuq.cache_log}",
        )
    spread = netuq.json(
        "uq parameters mechano mechano --vary w=uniform(0.8,1) --samples 100 --seed 1 -o w.png"
    )
    require(spread["failed"] == 0 and 0.5 < spread["mean"] < 134 / 172, f"Unlikely accuracy: {spread}")
    require((netuq.work / "w.png").read_bytes().startswith(b"\x89PNG"), "The figure is no PNG file.")


def check_training(netuq: Installation) -> None:
    posterior = netuq.json("train cascade-k4 --chains 4 --steps 200 --seed 1 -o posterior.nc")
    require(posterior["min_ess"] > 1, f"The chains did not move: {posterior}")
    require((netuq.work / "posterior.nc").read_bytes().startswith(b"\x89HDF"), "The posterior is no netCDF.")


def check_study(netuq: Installation, study: str, title: str, needing_chaos: set[str]) -> None:
    """Without chaospy, a study runs all else, and both its output and its report say what it left out."""
    outcome = netuq.json(f"run {study} -o {Path(study).stem}-results")
    analyses, report = outcome["analyses"], (netuq.work / outcome["report"]).read_text(encoding="utf-8")
    require(analyses["validation"]["correct"] == 134, f"Not 134 of 172: {analyses['validation']}")
    for name, analysis in analyses.items():
        if name in needing_chaos:
            require("chaospy" in " ".join(analysis["problems"]), f"{name} does not name chaospy: {analysis}")
        else:
            require(analysis["status"] == analyses["validation"]["status"], f"{name} did not run: {analysis}")
    for text in (title, "chaospy", "<img"):
        require(text in report, f"The report lacks {text!a}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--python", default=sys.executable, help="the Python to install for")
    parser.add_argument(
        "--lowest", action="store_true", help="the lowest declared versions; needs Python 3.11"
    )
    parser.add_argument("--quick", action="store_true", help="the wheel alone, without the study cao2020")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="netuq-install-") as name:
        scratch = Path(name)
        uv, source, built = find_uv(scratch), scratch / "source", scratch / "built"
        run("git", "clone", ROOT, source)
        # uv makes the wheel from the sdist, so the wheel's contents vouch for both.
        run(uv, "build", "--python", options.python, "--out-dir", built, source)
        wheel, sdist = next(built.glob("*.whl")), next(built.glob("*.tar.gz"))
        check_contents(wheel, source)

        routes = {"wheel": wheel, "sdist": sdist, "git URL": f"git+{source.as_uri()}"}
        pins = lowest_versions(source) if options.lowest else []
        for route in ["wheel"] if options.quick else routes:
            print(f"From the {route}:")
            netuq = Installation(scratch / route.split()[0], uv, options.python, routes[route], pins)
            check_main_job(netuq)
            if route == "wheel":
                check_training(netuq)
                (netuq.work / "small.yaml").write_text(STUDY, encoding="utf-8")
                check_study(netuq, "small.yaml", "\N{GREEK SMALL LETTER ALPHA}-actinin", {"chaos"})
                if not options.quick:
                    check_study(netuq, "cao2020", "mechanosignalling", {"figure2a", "figure2b"})
            require(netuq.listing() == netuq.installed, "netuq wrote to its own package folder.")
    print("Every check passed.")


if __name__ == "__main__":
    main()
