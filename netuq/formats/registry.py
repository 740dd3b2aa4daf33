"""`load` and `save`: finds the format of a file, and hands it to that format's module.

A format's module has `read(path: Path, **options) -> Model` and `write(model, path: Path) -> list[str]`,
which writes all or nothing, and returns a sentence for each thing that the format could not hold.
"""

import os
import re
import warnings
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from netuq.bundled import bundled_folder, file_or_bundled
from netuq.errors import InputError, listed, located, require_choice, warn
from netuq.files import PathLike
from netuq.formats.losses import document_extras
from netuq.model.base import Model
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.starts import species_in
from netuq.overwriting import note_output, separate_command


@dataclass(frozen=True)
class Format:
    """A file format.

    A `boolean` one takes the import options, and a `kinetic` one holds either kind of model. One that is
    `paired` is two files.
    """

    module: str
    suffixes: tuple[str, ...]
    readable: bool = True
    writable: bool = True
    boolean: bool = False
    kinetic: bool = False
    paired: bool = False

    @property
    def code(self) -> ModuleType:
        """The format's module, imported on first use."""
        return import_module(f"netuq.formats.{self.module}")


FORMATS = {
    "netflux": Format("netflux.workbook", (".xlsx", ".xls", ".xlsm", ".ods")),
    "tables": Format("netflux.csv_pair", (".csv", ".tsv"), paired=True),
    "sbml": Format("sbml.core", (".xml", ".sbml"), boolean=True, kinetic=True),
    "sbml-qual": Format("qual.reader", (), boolean=True),
    "antimony": Format("sbml.antimony", (".ant", ".antimony"), kinetic=True),
    "combine": Format("sbml.combine", (".omex", ".sedx", ".zip"), boolean=True, kinetic=True),
    "bnet": Format("bnet", (".bnet", ".txt"), boolean=True),
    "booleannet": Format("booleannet", (".booleannet",), boolean=True),
    "ginsim": Format("ginsim.reader", (".zginml", ".ginml"), boolean=True, writable=False),
    "maboss": Format("maboss.network", (".bnd", ".cfg"), boolean=True, paired=True),
    "sif": Format("sif", (".sif",), boolean=True),
    "graphml": Format("graphml", (".graphml",), readable=False),
}


def bundled_models() -> dict[str, Path]:
    """The file of each bundled model, by name."""
    networks = sorted(bundled_folder("validation_data").glob("*_species.csv"))
    models = {path.name.removesuffix("_species.csv"): path for path in networks}
    return {path.stem: path for path in sorted(bundled_folder("sbml").glob("*.xml"))} | models


def load(
    source: PathLike,
    *,
    dialect: str | None = None,
    format: str | None = None,
    w: float | None = None,
    n: float | None = None,
    EC50: float | None = None,
    one_reaction_per_edge: bool | None = None,
) -> Model:
    """Read a model from a file, or by its bundled name. The suffix gives the format, unless `format` does.

    `dialect` chooses the equations of a logic network. `w`, `n` and `EC50` are the values for the reactions
    of a Boolean model, and `one_reaction_per_edge` reads a signed graph as Netflux does.
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"load takes a path or a bundled name, not {source!r:.80}.")
    path = file_or_bundled(source, "model", bundled_models())
    name = _chosen(path, format or ("tables" if path.is_dir() else None))
    # The SBML reader tells core from qual itself.
    chosen = FORMATS["sbml" if name == "sbml-qual" else name]
    if not chosen.readable:
        raise InputError(f"{path}: netuq writes {name} but does not read it. Load the model's own file.")
    given = {"w": w, "n": n, "EC50": EC50, "one_reaction_per_edge": one_reaction_per_edge or None}
    options = {option: value for option, value in given.items() if value is not None}
    if options and not chosen.boolean:
        raise InputError(
            f"{path} is not a Boolean model, so {listed(options)} cannot be given on import. "
            "Change a parameter afterwards, with set() or --set."
        )
    model: Model = chosen.code.read(path, **options)
    if dialect is None:
        return model
    if not isinstance(model, LogicNetwork):
        raise InputError(f"{path} is a kinetic model, and only a logic network has a dialect.")
    with located(path):
        return model.with_dialect(dialect)


def save(model: Model, path: PathLike, *, format: str | None = None) -> list[str]:
    """Write a model, all of it or none. Returns, and warns of, what the format cannot hold."""
    target = Path(path)
    name = _chosen(target, format)
    chosen = FORMATS[name]
    if not chosen.writable:
        raise InputError(f"netuq reads {name} but does not write it. Save as .xml with the format sbml-qual.")
    if not (chosen.kinetic or isinstance(model, LogicNetwork)):
        raise InputError(
            f"The format {name} holds logic networks, and {model.name} is a kinetic model. "
            "Save it as .xml, or approximate it first with to_logic() or --as-logic."
        )
    for file in written_files(target, name):
        note_output(file)
    # A format may look into the file that it is about to replace, which does not make that an input.
    with separate_command():
        _spare_other_file(target, name)
        lost: list[str] = chosen.code.write(model, target)
    if isinstance(model, LogicNetwork) and name != "sbml-qual" and (extras := document_extras(model)):
        lost.append(f"Only the format sbml-qual keeps the original file's {listed(extras)}.")
    if isinstance(model, LogicNetwork) and model.conditions:
        lost.append(f"The named states and perturbations are not saved: {listed(model.conditions, 4)}.")
    if isinstance(model, LogicNetwork) and model.random_starts and name != "maboss":
        lost.append(
            f"Only MaBoSS's files keep the random starts of {listed(species_in(model.random_starts))}."
        )
    for sentence in lost:
        warn(sentence)
    return lost


def _spare_other_file(path: Path, format: str) -> None:
    """These suffixes do not say that a file is a model, and it may well hold data."""
    is_shared = path.suffix.lower() in (".txt", ".zip", ".xml")
    if is_shared and path.is_file() and path.stat().st_size and not _holds_a_model(path, format):
        raise InputError(
            f"{path} holds something other than a model in the format {format}, which would be lost. "
            "Choose another name, or delete it."
        )


def _holds_a_model(path: Path, format: str) -> bool:
    if format in ("sbml", "sbml-qual", "graphml"):
        # Loading a large model would take as long as saving it.
        return re.search(rb"<(\w+:)?(sbml|graphml)\s", path.read_bytes()) is not None
    try:
        with warnings.catch_warnings(action="ignore"):
            load(path, format=format)
    except InputError:
        return False
    return True


def written_files(path: Path, format: str | None = None) -> tuple[Path, ...]:
    """The files that `save` writes."""
    chosen = FORMATS[_chosen(path, format)]
    return chosen.code.written_files(path) if chosen.paired else (path,)


def _chosen(path: Path, format: str | None) -> str:
    """The format that is named, or else that of the suffix."""
    if format:
        require_choice("format", format, list(FORMATS))
        return format
    names = {suffix: name for name, known in FORMATS.items() for suffix in known.suffixes}
    if path.suffix.lower() not in names:
        fault = f"the suffix '{path.suffix}' is unknown" if path.suffix else "the name has no suffix"
        raise InputError(f"{path}: {fault}. Use one of {', '.join(names)}, or name the format.")
    return names[path.suffix.lower()]
