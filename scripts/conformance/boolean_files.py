"""Checks one Boolean model, signed graph or Netflux workbook against other tools and by round trips."""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import libsbml
import numpy as np
import roadrunner
from scipy.integrate import cumulative_simpson

import netuq as nq

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
from boolean_oracles import aeon_values, drive, random_states, reference

UNTIL, POINTS, STATES, TOLERANCE = 10, 11, 32, 1e-4
# libRoadRunner had not loaded a network of a greater `size` after ten minutes.
TOO_LARGE = 100_000


def examine(path: Path) -> dict:
    """The reason for a refusal, or else each check's outcome (True, False or an error) and CPU time."""
    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as folder:
        warnings.simplefilter("ignore", nq.NetuqWarning)
        try:
            network = nq.load(path)
        except nq.InputError as error:
            return {"refused": str(error).replace(f"{path.parent}/", "")}
        outcomes, seconds = {}, {}
        for name, check in _Checks(path, network, Path(folder)).by_name().items():
            start = time.process_time()
            try:
                outcomes[name] = bool(check())
            except (nq.NetuqError, RuntimeError) as error:
                outcomes[name] = str(error)
            seconds[name] = round(time.process_time() - start, 2)
        return {"checks": outcomes, "seconds": seconds}


class _Checks:
    def __init__(self, path: Path, network: nq.LogicNetwork, folder: Path) -> None:
        self.path, self.network, self.folder = path, network, folder
        # Most files start with everything off, where nothing would move.
        values = np.random.default_rng(0).uniform(0.1, 0.9, len(network.species))
        species = [
            replace(species, y0=value)
            for species, value in zip(network.species, values.tolist(), strict=True)
        ]
        self.started = replace(network, species=species)
        self.started.save(folder / "core.xml")
        self.expected = self.runner = None

    def by_name(self) -> dict[str, Callable[[], object]]:
        checks = {"simulates": self.simulates, "compiled": self.compiled_agrees, "plain": self.plain_agrees}
        if self.network.size > TOO_LARGE:
            checks = dict.fromkeys(("simulates", "by definition"), cache(self.solves_its_equations))
        checks["consistent"] = self.written_sbml_is_consistent
        if self.path.suffix.startswith(".xls"):
            return checks | {
                "via core": lambda: self.returns("sbml"),
                "via qual": lambda: self.returns("sbml-qual"),
            }
        if self.path.suffix != ".sif" and self.path.parent.name != "path2models":
            oracle, states, values = reference(self.path, self.network, STATES)
            checks[oracle] = lambda: self.drive_is(states, values)
        if self.path.suffix in (".bnet", ".txt"):
            checks["bnet again"] = self.bnet_returns
        return checks

    def _course(self, network: nq.LogicNetwork, engine: str) -> np.ndarray:
        return nq.simulate(network, UNTIL, points=POINTS, engine=engine).values

    def _matches(self, values: np.ndarray) -> bool:
        return self.expected is not None and np.allclose(values, self.expected, rtol=0, atol=TOLERANCE)

    def simulates(self) -> bool:
        self.expected = self._course(self.started, "roadrunner")
        return bool(np.isfinite(self.expected).all())

    def compiled_agrees(self) -> bool:
        return self._matches(self._course(self.started, "compiled"))

    def solves_its_equations(self) -> bool:
        """With ymax and tau 1, each species moves by the integral of its drive less itself."""
        course = nq.simulate(self.started, UNTIL, points=2001)
        drives = drive(self.network, {id_: course[id_] for id_ in self.network.species_ids})
        rates = np.column_stack(list(drives.values())) - course.values
        moved = cumulative_simpson(rates, x=course.times, axis=0, initial=0)
        return np.allclose(course.values - course.values[0], moved, rtol=0, atol=TOLERANCE)

    def plain_agrees(self) -> bool:
        self.runner = roadrunner.RoadRunner(str(self.folder / "core.xml"))
        self.runner.integrator.relative_tolerance = 1e-9
        return self._matches(np.array(self.runner.simulate(0, UNTIL, POINTS, self._sbml_ids())))

    def _sbml_ids(self) -> list[str]:
        document = libsbml.readSBMLFromFile(str(self.folder / "core.xml"))
        return [species.getId() for species in document.getModel().getListOfSpecies()]

    def drive_is(self, states: dict, expected: dict) -> bool:
        """libRoadRunner evaluates the written equations. With ymax and tau 1, the drive is dy/dt + y."""
        if self.network.size > TOO_LARGE:
            drives = drive(self.network, states)
            return all(
                np.allclose(drives[id_], values, rtol=0, atol=1e-9) for id_, values in expected.items()
            )
        if self.runner is None or not expected:
            return False
        sids = dict(zip(self.network.species_ids, self._sbml_ids(), strict=True))
        for at in range(STATES):
            for id_, values in states.items():
                self.runner[sids[id_]] = values[at]
            rates = dict(zip(self.runner.getRateRuleIds(), self.runner.getRatesOfChange(), strict=True))
            errors = (rates[sids[id_]] + states[id_][at] - values[at] for id_, values in expected.items())
            if not all(abs(error) < 1e-9 for error in errors):
                return False
        return True

    def written_sbml_is_consistent(self) -> bool:
        self.network.save(self.folder / "qual.xml", format="sbml-qual")
        return _consistent(self.folder / "core.xml") and _consistent(self.folder / "qual.xml")

    def returns(self, format: str) -> bool:
        self.started.save(self.folder / "between.xml", format=format)
        nq.load(self.folder / "between.xml").save(self.folder / "again.xlsx")
        again = nq.load(self.folder / "again.xlsx")
        same = (again.species, again.reactions) == (self.started.species, self.started.reactions)
        return same and self._matches(self._course(again, "roadrunner"))

    def bnet_returns(self) -> bool:
        """The annotation is cut out on the way, so that the functions have to come through the MathML."""
        head, _, rest = (self.folder / "qual.xml").read_text(encoding="utf-8").partition("<annotation>")
        (self.folder / "bare.xml").write_text(head + rest.partition("</annotation>")[2], encoding="utf-8")
        nq.load(self.folder / "bare.xml").save(self.folder / "again.bnet")
        states = random_states(self.network.species_ids, STATES)
        before, after = (aeon_values(path, states) for path in (self.path, self.folder / "again.bnet"))
        return before.keys() == after.keys() and all((before[id_] == after[id_]).all() for id_ in before)


def _consistent(path: Path) -> bool:
    document = libsbml.readSBMLFromFile(str(path))
    # Activities have no units, and the check of units only ever warns.
    document.setConsistencyChecks(libsbml.LIBSBML_CAT_UNITS_CONSISTENCY, False)
    document.checkConsistency()
    return not document.getNumErrors(libsbml.LIBSBML_SEV_ERROR) + document.getNumErrors(
        libsbml.LIBSBML_SEV_FATAL
    )
