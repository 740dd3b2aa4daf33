"""What a readout means: a part of the model, a formula of such parts, or a feature of a curve."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Container, Iterable
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from netuq.errors import InputError, listed, located, unknown
from netuq.model.base import Model
from netuq.model.doses import split_outside_brackets
from netuq.model.maths import TIME, Formula, apply, parse_formula, parts, substitute, symbols

# A smaller change of a feature, as a share of it, may be the error of finding it.
FEATURE_NOISE = 5e-5
_NO_RHYTHM = "the curve does not end in two full cycles that are alike"
# Each feature, and when a curve that is defined throughout lacks it.
FEATURES = {
    "peak": "",
    "time_of_peak": "the curve is flat",
    "area": "",
    "time_to_half": "the curve never crosses half of its peak",
    "half_life": "the curve never falls from its peak to half of it",
    "period": _NO_RHYTHM,
    "amplitude": _NO_RHYTHM,
}
_SYNONYMS = {"auc": "area", "time_to_peak": "time_of_peak"}
_CALL = re.compile(rf"(?<![\w.])({'|'.join([*FEATURES, *_SYNONYMS])})\s*\(", re.IGNORECASE)


class Feature(NamedTuple):
    """A number that describes a curve from `start` up to `stop`, or else to the end of its run."""

    kind: str
    curve: Formula
    start: float = 0.0
    stop: float | None = None


class Readout(NamedTuple):
    """A formula whose symbols are IDs that an engine can report, and the keys of `features`."""

    name: str
    formula: Formula
    features: dict[str, Feature]

    @property
    def is_plain(self) -> bool:
        """Whether an engine can report it as it stands."""
        return self.formula == self.name and not self.features

    @property
    def is_constant(self) -> bool:
        """Whether it is made of features alone, and so is one number for a whole run."""
        return bool(self.features) and not self.levels and TIME not in parts(self.formula)

    @property
    def levels(self) -> tuple[str, ...]:
        """The IDs that it reads outside its features."""
        return tuple(name for name in symbols(self.formula) if name not in self.features)


def readout_name(model: Model, text: str) -> str:
    """What tables call a readout: an ID, or a formula as it was typed. It is checked."""
    return parse_readout(model, text).name


def parse_readout(model: Model, text: str) -> Readout:
    """Read `K4`, `pERK/(ERK+pERK)` or `K4/peak(K4)`. The model's own names come first."""
    text = str(text).strip()
    if not model.has_name(text) and (text == "time" or not text.isidentifier()):
        return _parse(model, text)
    name = model.readout(text)
    return Readout(name, _level(model, name), {})


def formula_with_features(model: Model, text: str, names: Container[str]) -> tuple[Formula, list[str]]:
    """The formula of a readout, and the texts of its features, which stand in it as symbols.

    A word among `names` is a name, even if it is `time` or `pi`.
    """
    hidden: dict[str, str] = {}
    stem = "part_"
    while stem in text:
        stem += "_"

    def hide(part: str) -> str:
        hidden[stand_in := f"{stem}{len(hidden)}"] = part
        return f" {stand_in} "

    rest, calls, odd_names = text, [], _odd_names(model, text)
    while call := _CALL.search(rest):
        end = _closing(rest, call.end())
        calls.append(rest[call.start() : end])
        rest = rest[: call.start()] + hide(calls[-1]) + rest[end:]
    for name in odd_names:
        rest = re.sub(rf"(?<![\w.]){re.escape(name)}(?![\w.])", lambda match: hide(match[0]), rest)
    try:
        return substitute(parse_formula(rest, names), hidden), calls
    except InputError as error:
        message = str(error).replace(repr(rest[:200]), repr(text[:200]))
        raise InputError(f"{message} The features of a curve are {', '.join(FEATURES)}.") from None


def is_feature(symbol: str) -> bool:
    """Whether a symbol of a readout's formula stands for a feature."""
    return _CALL.match(symbol) is not None


def has_feature(name: str) -> bool:
    """Whether the text of a readout calls a feature."""
    return _CALL.search(name) is not None


def _why_missing(name: str) -> str:
    """Why a readout may have no value in a run that ended well."""
    kinds = (_kind(word) for word in _CALL.findall(name))
    reasons = dict.fromkeys(FEATURES[kind] for kind in kinds if FEATURES[kind])
    return ", or ".join(reasons) or "its formula is undefined, as in 0/0"


def missing_sentences(names: Iterable[str], where: str, effect: str = "") -> list[str]:
    """Says that these readouts have no value `where`, and why."""
    by_reason: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        by_reason.setdefault(_why_missing(name), []).append(name)
    return [
        f"There is no {listed(group)} {where}: {reason}. {effect}".strip()
        for reason, group in by_reason.items()
    ]


@lru_cache(maxsize=256)
def _parse(model: Model, text: str) -> Readout:
    with located(f"The readout '{text[:200]}'"):
        formula, calls = _formula(model, text)
        features = {call: _feature(model, call) for call in calls}
    if not symbols(formula) and isinstance(formula, float):
        raise unknown("species", text, model.species_ids)
    return Readout(text, formula, features)


def _formula(model: Model, text: str) -> tuple[Formula, list[str]]:
    if model.has_name(text):
        return _level(model, model.readout(text)), []
    formula, calls = formula_with_features(model, text, _ids(model))
    levels = {name: _level(model, model.readout(name)) for name in symbols(formula) if name not in calls}
    return substitute(formula, levels), calls


def _feature(model: Model, call: str) -> Feature:
    word, _, inside = call.partition("(")
    kind, (text, *window) = _kind(word), split_outside_brackets(inside[:-1], ",")
    curve, inner = _formula(model, text.strip())
    if inner:
        raise InputError(f"{inner[0]} is one number, so it cannot stand inside {kind}().")
    try:
        times = [float(time) for time in window]
    except ValueError:
        times = [math.nan]
    if len(times) > 2 or not all(0 <= time < math.inf for time in times) or times != sorted(set(times)):
        raise InputError(
            f"Write {kind}(X) for the whole run, {kind}(X, 10) from time 10 on, or {kind}(X, 10, 20) "
            "from time 10 to 20."
        )
    return Feature(kind, curve, *times)


def _kind(word: str) -> str:
    word = word.strip().lower()
    return _SYNONYMS.get(word, word)


def _level(model: Model, name: str) -> Formula:
    """A multi-valued gene is the sum of the species that stand for its levels."""
    return apply("+", *model.levels_of(name) or (name,))


def _ids(model: Model) -> Collection[str]:
    return getattr(model, "ids", model.species_ids)


def _odd_names(model: Model, text: str) -> list[str]:
    """The species in a text, such as Nkx2-5, whose names would be read as formulas. The longest is first."""
    names = (name.strip() for name in (*model.species_ids, *model.species_names))
    odd = {name for name in names if name in text and not name.isidentifier() and re.search(r"[^\d.]", name)}
    return sorted(odd, key=lambda name: (-len(name), name))


def _closing(text: str, start: int) -> int:
    """The position after the bracket that closes the one before `start`."""
    depths = accumulate({"(": 1, ")": -1}.get(character, 0) for character in text[start:])
    for at, depth in enumerate(depths, start + 1):
        if depth < 0:
            return at
    raise InputError("A bracket is not closed.")
