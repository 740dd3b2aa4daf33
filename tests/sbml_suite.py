"""The time-course cases of the SBML Test Suite in ../shared, and how a result is judged against one."""

import csv
import io
import tarfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from support import CORPUS

import netuq as nq
from netuq.engines.roadrunner.engine import bare_roadrunner

SUITE = CORPUS / "sbml_test_suite"
FEATURES = ("delays", "fast reactions", "algebraic rules", "flux balance constraints", "the ID 'time'")


@dataclass(frozen=True)
class Case:
    """A model, with the values that `variables` must have at `times`."""

    number: str
    tags: frozenset[str]
    main: str
    files: dict[str, bytes]
    settings: dict[str, str]
    times: np.ndarray
    expected: np.ndarray

    def names(self, setting):
        return [name.strip() for name in self.settings[setting].split(",") if name.strip()]

    @property
    def variables(self):
        return self.names("variables")

    def write(self, folder):
        """Put the case's files in a folder, and give the path of its model."""
        for name, content in self.files.items():
            Path(folder, name).write_bytes(content)
        return Path(folder, self.main)

    def load(self, folder):
        return nq.load(self.write(folder))

    def simulate(self, model, engine="roadrunner"):
        """The variables through netuq, as amounts or concentrations as the case asks."""
        pools = {pool.id: pool for pool in model.equations.species}
        powers = {}
        for name in set(self.variables) & set(pools):
            powers[name] = (name not in self.names("concentration")) - pools[name].is_amount
        sizes = [pools[name].compartment for name, power in powers.items() if power]
        readouts = list(dict.fromkeys(self.variables + sizes))
        course = nq.simulate(model, times=self.times, readouts=readouts, engine=engine)
        columns = [
            course[name] * (course[pools[name].compartment] ** powers[name] if powers.get(name) else 1)
            for name in self.variables
        ]
        return np.column_stack(columns)

    def judge(self, folder):
        """`passed`, `wrong`, or the feature for which netuq refuses the case."""
        return _judged(lambda: self.accepts(self.simulate(self.load(folder))))

    def accepts(self, values):
        """Whether values lie within the case's own tolerances."""
        tolerances = {"rtol": float(self.settings["relative"]), "atol": float(self.settings["absolute"])}
        return np.allclose(values, self.expected, equal_nan=True, **tolerances)


def judge_biomodel(path):
    """As `Case.judge`, for any SBML file, against plain libRoadRunner.

    That misses the doses of a trigger `time == T` unless it has an output at T, as this grid has.
    """

    def agrees():
        model = nq.load(path)
        ours = nq.simulate(model, 10, points=21)
        concentrations = {pool.id for pool in model.equations.species if not pool.is_amount}
        selections = [f"[{name}]" if name in concentrations else name for name in ours.readouts]
        runner = bare_roadrunner(model, rtol=1e-10, atol=1e-12)
        plain = np.array(runner.simulate(0, 10, 21, selections))
        return np.allclose(ours.values, plain, atol=1e-6 * np.abs(plain).max(axis=0) + 1e-10)

    return _judged(agrees)


def _judged(check):
    try:
        return "passed" if check() else "wrong"
    except nq.InputError as error:
        return next((feature for feature in FEATURES if feature in str(error)), str(error))


@cache
def cases():
    """Every time-course case, by its number."""
    folders = {}
    with tarfile.open(SUITE / "semantic_cases.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            path = Path(member.name)
            folders.setdefault(path.parent.name, {})[path.name] = archive.extractfile(member).read()
    rows = csv.DictReader((SUITE / "index.tsv").read_text().splitlines(), delimiter="\t")
    return {row["case"]: _case(row, folders[row["case"]]) for row in rows if row["testType"] == "TimeCourse"}


def _case(row, files):
    number = row["case"]
    lines = files.pop(f"{number}-settings.txt").decode().splitlines()
    settings = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    results = np.loadtxt(io.BytesIO(files.pop(f"{number}-results.csv")), delimiter=",", skiprows=1, ndmin=2)
    steps = int(settings["steps"])
    times = float(settings["start"]) + np.arange(steps + 1) * float(settings["duration"]) / steps
    tags = frozenset(f"{row['componentTags']},{row['testTags']}".split(","))
    return Case(number, tags, row["sbml_file"], files, settings, times, results[:, 1:])
