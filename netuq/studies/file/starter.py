"""Writes a first study for a model or a problem, which runs as it is."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import netuq as nq
from netuq.engines.ties.logic import is_loop_free
from netuq.errors import InputError, SimulationError, require_choice
from netuq.files import PathLike, write_table, write_text
from netuq.model.base import Model
from netuq.model.outputs import outputs_of
from netuq.model.parameters import Kind
from netuq.model.variation import distributions_of
from netuq.training.problem.loading import bundled_problems
from netuq.validation.conventions import RULES
from netuq.validation.validate import ValidationAnalysis

STUDY, EXPERIMENTS = "study.yaml", "experiments.csv"
_EXAMPLES, _READOUTS = 3, 12


def write_starter(
    source: str,
    folder: PathLike,
    *,
    settings: str = "",
    dialect: str | None = None,
    experiments: str | None = None,
    control: str | None = None,
    rule: str | None = None,
) -> list[Path]:
    """Write a commented study of a model or a problem into a folder. It replaces no file.

    Without `experiments`, a model's study gets a template for them too.
    """
    study = Path(folder) / STUDY
    if study.exists():
        raise InputError(f"{study} exists already. Move it, or choose another folder with -o.")
    facts: dict[str, Any] = {"source": _as_seen_from(study.parent, source), "settings": settings}
    if Path(source).suffix.lower() in (".yaml", ".yml") or source in bundled_problems():
        if settings or dialect or experiments:
            raise InputError("A problem holds its own model and data. Give only the problem.")
        problem = nq.load_problem(source)
        _write(study, "problem_starter", facts | {"name": problem.name, "measured": bool(problem.data)})
        return [study]
    model = nq.load(source, dialect=dialect).set(settings)
    rows, written = _example_rows(model), [study]
    if experiments is None:
        if control:
            raise InputError("--control says how to read a validation sheet. Give one with --experiments.")
        require_choice("rule", rule or RULES[0], RULES)
        written.append(_write_template(study.parent, rows))
    else:
        # What would stop the study, such as a Netflux sheet without a rule, is said now.
        ValidationAnalysis(model, nq.load_experiments(experiments, control=control), rule=rule).prepare()
    logic, stimulus = isinstance(model, nq.LogicNetwork), _stimulus(model)
    facts |= {
        "name": model.name,
        "scored": experiments is not None,
        "experiments": written[-1].name if experiments is None else _as_seen_from(study.parent, experiments),
        "control": control,
        "rule": rule,
        "dialect": dialect,
        "example": rows[0][3] if rows else "NAME=VALUE",
        "logic": logic,
        "stimulus": stimulus,
        "readouts": _main_outputs(model),
        "settles": logic and _settles(model) and (not stimulus or _settles(model.set(stimulus))),
        "until": 40 if logic else 10,
        "vary": _variation(model),
        "samples": _samples(model),
    }
    _write(study, "starter", facts)
    return written


def _write(study: Path, template: str, facts: dict[str, Any]) -> None:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    # The page is YAML, so text is quoted and not escaped.
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["quoted"] = lambda value: json.dumps(value, ensure_ascii=False)
    write_text(study, environment.get_template(f"{template}.jinja").render(study=STUDY, **facts))


def _write_template(folder: Path, rows: list[list[str]]) -> Path:
    import pandas as pd

    path = folder / EXPERIMENTS
    if path.exists():
        path = path.with_stem("experiments_template")
    if path.exists():
        raise InputError(f"{path} exists already. Move it, or choose another folder with -o.")
    columns = ["id", "group", "control", "treatment", "readout", "observed"]
    write_table(path, pd.DataFrame(rows, columns=columns))
    return path


def _main_outputs(model: Model) -> list[str]:
    """Of a network too large to show whole, the outputs that the most species reach."""
    import networkx as nx

    if not isinstance(model, nq.LogicNetwork) or len(model.species) <= _READOUTS:
        return []
    graph = model.graph()
    return sorted(outputs_of(model), key=lambda name: -len(nx.ancestors(graph, name)))[:_READOUTS]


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


def _samples(model: Model) -> int:
    """A first study should not take long, and a sample costs far more where loops must be integrated."""
    if not isinstance(model, nq.LogicNetwork):
        return 200
    return 10_000 if is_loop_free(model) else 500


def _variation(model: Model) -> str:
    family, text = "parameters", "loguniform(0.8, 1.25) * nominal"
    if isinstance(model, nq.LogicNetwork):
        # The range of Cao et al. would replace a weight that the modeller has set lower.
        is_usual = all(each.w >= 0.8 for each in model.reactions if each.w and not each.is_input)
        family, text = "w", "uniform(0.8, 1)" if is_usual else "normal(1, 0.1) * nominal"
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
