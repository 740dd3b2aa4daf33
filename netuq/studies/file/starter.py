"""Writes a first study for a model, which runs as it is, and a template for its experiments."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path

import netuq as nq
from netuq.errors import InputError, SimulationError
from netuq.files import PathLike, write_table, write_text
from netuq.model.base import Model
from netuq.model.parameters import Kind
from netuq.model.variation import distributions_of

STUDY, EXPERIMENTS = "study.yaml", "experiments.csv"
_EXAMPLES = 3


def write_starter(
    source: str, folder: PathLike, *, settings: str = "", dialect: str | None = None
) -> list[Path]:
    """Write a commented study and an experiments template into a folder. Neither replaces a file."""
    import pandas as pd
    from jinja2 import Environment, StrictUndefined

    model = nq.load(source, dialect=dialect).set(settings)
    study, experiments = Path(folder) / STUDY, Path(folder) / EXPERIMENTS
    if study.exists():
        raise InputError(f"{study} exists already. Move it, or choose another folder with -o.")
    if experiments.exists():
        experiments = experiments.with_stem("experiments_template")
    if experiments.exists():
        raise InputError(f"{experiments} exists already. Move it, or choose another folder with -o.")
    rows = _example_rows(model)
    # The page is YAML, so text is quoted and not escaped.
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
    logic, stimulus = isinstance(model, nq.LogicNetwork), _stimulus(model)
    text = environment.from_string(
        (Path(__file__).parent / "starter.jinja").read_text(encoding="utf-8")
    ).render(
        study=STUDY,
        experiments=experiments.name,
        title=f"A study of {model.name}",
        source=_as_seen_from(Path(folder), source),
        settings=settings,
        dialect=dialect,
        example=rows[0][3] if rows else "NAME=VALUE",
        logic=logic,
        stimulus=stimulus,
        settles=logic and _settles(model) and (not stimulus or _settles(model.set(stimulus))),
        until=40 if logic else 10,
        vary=_variation(model),
    )
    columns = ["id", "group", "control", "treatment", "readout", "observed"]
    write_table(experiments, pd.DataFrame(rows, columns=columns))
    write_text(study, text)
    return [study, experiments]


def _as_seen_from(folder: Path, source: str) -> str:
    path = Path(source)
    if not (path.is_file() or (path.is_dir() and any(path.glob("*species.[ct]sv")))):
        return source
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:
        # Another drive.
        return path.resolve().as_posix()


def _stimulus(model: Model) -> str:
    """If every input is off, the setting that switches on the one that reaches the most species."""
    import networkx as nx

    if not isinstance(model, nq.LogicNetwork):
        return ""
    inputs = [at for at, reaction in enumerate(model.reactions) if reaction.is_input]
    if not inputs or any(model.reactions[at].w for at in inputs):
        return ""
    graph = model.graph()
    widest = max(inputs, key=lambda at: len(nx.descendants(graph, model.reactions[at].product)))
    return f"{_weight_name(model, widest)}=1"


def _settles(model: Model) -> bool:
    try:
        return bool(nq.steady_state(model))
    except (InputError, SimulationError):
        return False


def _variation(model: Model) -> str:
    family, text = (
        ("w", "uniform(0.8, 1)")
        if model.kind == "logic"
        else ("parameters", "loguniform(0.8, 1.25) * nominal")
    )
    try:
        distributions_of(model, {family: text})
    except InputError:
        return ""
    return f"{family}: {text}"


def _example_rows(model: Model) -> list[list[str]]:
    """Experiments in the model's own names. Their outcomes are blank, as only the user has observed any."""
    facts, ids = nq.info(model), model.species_ids
    if not ids:
        return []
    readout = (facts.outputs or ids[::-1])[0]
    inner = [name for name in ids if name not in facts.inputs and name != readout][:_EXAMPLES]
    if not isinstance(model, nq.LogicNetwork):
        rows = [["knockdown", "", f"clamp({name})=0", readout] for name in inner]
    else:
        inputs = sorted(
            (at for at, reaction in enumerate(model.reactions) if reaction.is_input),
            key=lambda at: -model.reactions[at].w,
        )
        weights = [(_weight_name(model, at), model.reactions[at].w or 1) for at in inputs[:_EXAMPLES]]
        rows = [["stimulation", f"{name}=0", f"{name}={value:g}", readout] for name, value in weights]
        on = rows[0][2] if rows else ""
        for name in inner:
            rows.append(["knockdown", on, "; ".join(filter(None, [on, f"ymax({name})=0"])), readout])
    return [[f"e{number}", *row, ""] for number, row in enumerate(rows, start=1)]


def _weight_name(network: nq.LogicNetwork, position: int) -> str:
    """An input's weight by its species, which reads better than the reaction's ID, where that leads to it."""
    by_species = Kind.W.of(network.reactions[position].product)
    with suppress(InputError):
        if network.parameter(by_species).index == position:
            return by_species
    return network.parameter_at(Kind.W, position).name
