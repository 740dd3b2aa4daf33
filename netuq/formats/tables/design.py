"""Designs: tables with a row per parameter set and a column per parameter."""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from numpy.typing import NDArray

from netuq.errors import InputError, Problems, listed, located
from netuq.formats.tables.cells import cell_text, folded
from netuq.formats.tables.reader import Row, Table, TableSource, best_table, read_sheets
from netuq.model.base import Model
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import LOGIC_RANGES, Parameter, split_name
from netuq.sampling.draws import Draws

_KINDS = "|".join(LOGIC_RANGES)
# `w(typo)`, `W (r1)`, `w.typo.` and the family `n` are meant as parameters. `time (s)` is not.
_MEANT = re.compile(rf"\w+\(.*|(?:{_KINDS})(?:\s*(?:[(\[].*)?|([._]).+\1)", re.IGNORECASE | re.DOTALL)
# R writes `w(r1)` as `w.r1.`, MATLAB as `w_r1_`, and netuq's own SBML has `w_r1`.
_WITHOUT_BRACKETS = re.compile(rf"({_KINDS})[._ ](.+?)[._]?", re.IGNORECASE)
_WITH_UNIT = re.compile(r"(.*\S) [(\[][^(\[]*[)\]]")
_COUNTERS = ("run", "sample", "id", "index", "row", "seed", "chain", "draw", "replicate")
_TRUTH = {"true": 1.0, "false": 0.0}


def load_design(source: TableSource, model: Model, extra: Sequence[Parameter] = ()) -> Draws:
    """The parameter sets in a file or a DataFrame. Columns that name no parameter pass through as labels.

    `extra` are parameters of the study, such as its threshold.
    """
    find = _finder(model, extra)

    @cache
    def resolves(header: str) -> bool:
        try:
            return not re.match(r"[-+.\d]|$", header) and bool(find(header))
        except InputError:
            return False

    def score(headers: list[str]) -> float:
        return sum(1 if resolves(header) else 0.5 if _MEANT.fullmatch(header) else 0 for header in headers)

    table = best_table(read_sheets(source), score, enough=1)
    meant = [at for at, header in enumerate(table.headers) if resolves(header) or _MEANT.fullmatch(header)]
    parameters = _parameters(table, meant, find)
    if not parameters:
        found = listed(header[:40] for header in table.headers if header)
        raise InputError(f"{table.place}: no column is headed by a parameter of {model.name}: {found}.")
    others = [at for at in range(len(table.headers)) if at not in parameters]
    values, cells = _body(table, parameters, others)
    _check_ranges(table, parameters, values)
    labels = _labels(table, dict(zip(others, cells, strict=True)))
    _refuse_doubtful_labels(table, model, labels)
    return Draws(tuple(parameter.name for parameter in parameters.values()), values, labels)


def _finder(model: Model, extra: Sequence[Parameter]) -> Callable[[str], Parameter]:
    """`model.parameter`, which also takes a header as people and programs respell it."""
    reactions = model.reactions if isinstance(model, LogicNetwork) else ()
    own = {parameter.name: parameter for parameter in extra}
    ids: dict[str, set[str]] = {}
    for id_ in (*model.species_ids, *(reaction.id for reaction in reactions)):
        ids.setdefault(folded(id_), set()).add(id_)

    def spellings(header: str) -> Iterator[str]:
        if unit := _WITH_UNIT.fullmatch(header):
            yield unit[1]
        bare = _WITHOUT_BRACKETS.fullmatch(header)
        if parts := split_name(header) or (bare and bare.groups()):
            yield f"{parts[0]}({parts[1]})"
            if len(alike := ids.get(folded(parts[1]), set())) == 1:
                yield f"{parts[0]}({min(alike)})"

    def find(header: str) -> Parameter:
        try:
            return own.get(header.lower()) or model.parameter(header)
        except InputError:
            for spelling in spellings(header):
                with suppress(InputError):
                    return model.parameter(spelling)
            raise

    return find


def _refuse_doubtful_labels(table: Table, model: Model, labels: dict[str, tuple[object, ...]]) -> None:
    """A column of numbers that was meant to set something would leave the model at its own value."""
    numeric = [name for name, column in labels.items() if isinstance(column[0], int | float)]
    if isinstance(model, LogicNetwork):
        owners = {reaction.id for reaction in model.reactions} | {
            reaction.product for reaction in model.reactions if reaction.is_input
        }
        doubtful = [name for name in numeric if name in owners]
    else:
        # A kinetic model's parameters are plain words, so a mistyped one looks like a label.
        words = [name for name in numeric if re.fullmatch(r"[^\W\d][\w.]*", name)]
        doubtful = [name for name in words if name.lower() not in _COUNTERS]
    if doubtful:
        raise InputError(
            f"{table.place}: these columns of numbers name no parameter: {listed(doubtful)}. "
            f"Head each with a parameter's full name, or like '{doubtful[0]} label' if it is only a label."
        )


def _parameters(table: Table, columns: list[int], find: Callable[[str], Parameter]) -> dict[int, Parameter]:
    problems = Problems()
    parameters: dict[int, Parameter] = {}
    first: dict[str, int] = {}
    for at in columns:
        with problems.at(f"{table.place}, column '{table.headers[at][:60]}'"):
            parameter = parameters[at] = find(table.headers[at])
            if first.setdefault(parameter.name, at) != at:
                raise InputError(f"Column {first[parameter.name] + 1} sets {parameter.name} too. Remove one.")
    problems.raise_if_any()
    return parameters


def _body(
    table: Table, parameters: dict[int, Parameter], others: list[int]
) -> tuple[NDArray[np.float64], list[list[object]]]:
    """The values, and the cells of the other columns. Only what is not plain numbers is read row by row."""
    columns = list(parameters)
    frame = table.sheet.block(table.header_line, len(table.headers), table.decimal_mark, others)
    if frame is not None:
        plain = {at for at in columns if frame[at].dtype.kind in "fiu" and frame[at].notna().all()}
        rest = {at: parameter for at, parameter in parameters.items() if at not in plain}
        mended = _numbers(table, rest) if rest else np.empty((len(frame), 0))
        if len(mended) == len(frame):
            for at, column in zip(rest, mended.T, strict=True):
                frame[at] = column
            labels = [frame[at].astype(object).where(frame[at].notna(), "").tolist() for at in others]
            return np.array(frame[columns].to_numpy(dtype=float), order="C"), labels
    return _numbers(table, parameters), [[row.cell(at) for row in table] for at in others]


def _numbers(table: Table, parameters: dict[int, Parameter]) -> NDArray[np.float64]:
    readers = [
        (at, _switch if parameter.range.binary else Row.number) for at, parameter in parameters.items()
    ]
    flat = array("d")
    for row in table:
        with located(row.place):
            flat.extend(read(row, at) for at, read in readers)
    return np.frombuffer(flat).reshape(-1, len(parameters))


def _switch(row: Row, at: int) -> float:
    text = row.text(at).lower()
    return _TRUTH[text] if text in _TRUTH else row.number(at)


def _check_ranges(table: Table, parameters: dict[int, Parameter], values: NDArray[np.float64]) -> None:
    if not len(values):
        raise InputError(f"{table.place} has no row below its header. Give each parameter set a row.")
    problems = Problems()
    lines = cache(lambda: [row.line for row in table])
    lowest, highest = values.min(axis=0), values.max(axis=0)
    for index, (at, parameter) in enumerate(parameters.items()):
        allowed = parameter.range
        if allowed.binary or lowest[index] not in allowed or highest[index] not in allowed:
            for position, value in enumerate(values[:, index].tolist()):
                if value not in allowed:
                    with problems.at(f"{table.place}, row {lines()[position]}, column '{table.headers[at]}'"):
                        allowed.require(parameter.name, value)
                    break
    problems.raise_if_any()


def _labels(table: Table, columns: dict[int, list[object]]) -> dict[str, tuple[object, ...]]:
    labels: dict[str, tuple[object, ...]] = {}
    for at, cells in columns.items():
        texts = tuple(map(cell_text, cells))
        name = table.headers[at] or f"column {at + 1}"
        if name in labels:
            raise InputError(f"{table.place}: two columns are headed '{name}'. Rename one.")
        if table.headers[at] or any(texts):
            labels[name] = _typed(texts, table.decimal_mark)
    return labels


def _typed(texts: tuple[str, ...], mark: str) -> tuple[object, ...]:
    """Labels as numbers if all of them are. A code such as 007 is text."""
    whole = "-?(?:0|[1-9][0-9]{0,14})"
    if all(map(re.compile(whole).fullmatch, texts)):
        return tuple(map(int, texts))
    if all(map(re.compile(rf"{whole}(?:[{mark}][0-9]+)?(?:[eE][+-][0-9]+)?").fullmatch, texts)):
        return tuple(float(text.replace(",", ".")) for text in texts)
    return texts
