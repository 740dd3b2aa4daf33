"""Experiments with a qualitative outcome: does a readout rise, fall or stay between two conditions?"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from netuq.errors import InputError, listed, require_choice, require_probability, unknown
from netuq.model.base import Model
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Notes
from netuq.model.parameters import REACTION_KINDS, Kind, owner_of

if TYPE_CHECKING:
    import pandas as pd

# In arrays, an outcome is its position here.
OUTCOMES = ("decrease", "no change", "increase")
# The rates of type I and type II error that Cao et al. (2020) found in published experiments.
ALPHA, BETA = 0.05, 0.4
_WORDINGS = (
    "down downregulated downregulation lower reduced \N{DOWNWARDS ARROW}",
    "unchanged noeffect nosignificantchange nc \N{LEFT RIGHT ARROW}",
    "up upregulated upregulation higher elevated \N{UPWARDS ARROW}",
)
_SYNONYMS = {
    word: outcome for outcome, words in zip(OUTCOMES, _WORDINGS, strict=True) for word in words.split()
}


def outcome_word(text: str) -> str:
    """One of `OUTCOMES`, whatever the letter case, spacing and tense of the text."""
    letters = "".join(character for character in str(text).lower() if character.isalnum())
    letters = letters or str(text).strip()
    if letters in _SYNONYMS:
        return _SYNONYMS[letters]
    for outcome in OUTCOMES:
        if letters in (stem := outcome.replace(" ", ""), f"{stem}d", f"{stem}s"):
            return outcome
    raise unknown("outcome", text, OUTCOMES)


@dataclass(frozen=True)
class Experiment:
    """What was `observed` of `readout` under `treatment`, compared with `control`.

    Each condition is a complete list of assignments to the model. `alpha` and `beta` are this experiment's
    own rates of type I and type II error. `origin` is its file, sheet and row, for messages.
    `stimuli` are the names that a Netflux sheet gives the treatment, beside its code.
    """

    id: str
    group: str
    control: Condition
    treatment: Condition
    readout: str
    observed: str
    alpha: float | None = None
    beta: float | None = None
    notes: Notes = ()
    origin: str = field(default="", compare=False)
    stimuli: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        for name in ("control", "treatment"):
            given: ConditionLike = getattr(self, name)
            object.__setattr__(self, name, Condition.of(given))
        object.__setattr__(self, "observed", outcome_word(self.observed))
        for name in ("alpha", "beta"):
            if getattr(self, name) is not None:
                require_probability(name, getattr(self, name))

    @property
    def place(self) -> str:
        """Where to look for this experiment."""
        return self.origin or f"Experiment {self.id}"

    def require_readout(self, model: Model, in_sheet: bool) -> None:
        """Refuse a name that would pass for a formula: `MEK1/2`, `ET-1`, or `PI3K/Akt` in a sheet."""
        text = self.readout.strip()
        joins = r"\w+([/+-]\w+)+" if in_sheet else r"\w*\d(/\d+)+|\w+-\d+"
        if re.fullmatch(joins, text) and not model.has_name(text):
            parts = re.split(r"([/+-])", text)
            if not all(part.isdecimal() or model.has_name(part) for part in parts[::2]):
                raise unknown("species", text, model.species_ids)
            raise InputError(
                f"{model.name} has no species '{text}'. Name one, such as {parts[0]}. If you mean a formula, "
                f"write it with spaces: {' '.join(parts)}."
            )

    def require_stimuli(self, model: Model) -> None:
        """Refuse a code that points at another reaction or species than the row's `stimuli` say.

        A sheet counts or numbers reactions, so one that was written for another revision still runs.
        """
        if not (self.stimuli and isinstance(model, LogicNetwork)):
            return
        named = {name.casefold() for name in self.stimuli}
        settings = [(name, model.parameter(name), value) for name, value in self.treatment.constants.items()]
        reached = {model.species_of(parameter) for _, parameter, _ in settings}
        missed = {
            reaction.product.casefold()
            for reaction in model.reactions
            if reaction.is_input and reaction.product not in reached
        }
        for name, parameter, value in settings:
            if parameter.kind not in REACTION_KINDS and owner_of(name).isdecimal():
                species = model.species[parameter.index]
                unreached = {id_.casefold() for id_ in model.species_ids if id_ not in reached}
                if named & unreached and named.isdisjoint((species.id.casefold(), species.name.casefold())):
                    raise self._mismatch(f"{name} sets {species.id}", model)
            if parameter.kind != Kind.W:
                continue
            reaction = model.reactions[parameter.index]
            if any(str(token).casefold() in named for token in (*reaction.left_side, reaction.product)):
                continue
            stimulates_by_position = (
                not reaction.is_input and value >= reaction.w and owner_of(name).isdecimal()
            )
            if stimulates_by_position or named & missed:
                raise self._mismatch(f"{name} weights '{reaction.rule[:80]}'", model)

    def _mismatch(self, effect: str, model: Model) -> InputError:
        return InputError(
            f"The row names {listed(self.stimuli)}, but {effect} in {model.name}. Was the sheet written for "
            "another revision of the model? Correct or remove the code, or name the species that it acts on "
            "as the row's input."
        )


@dataclass(frozen=True, repr=False)
class Experiments:
    """A table of experiments.

    `skipped` counts the source's rows that had no outcome or no code. A Netflux validation sheet does not
    say how it is scored, so it `needs_rule`; `control` is the convention by which its controls were chosen.
    """

    rows: tuple[Experiment, ...]
    name: str = "experiments"
    skipped: int = 0
    needs_rule: bool = False
    control: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", tuple(self.rows))
        if not self.rows:
            raise InputError(f"{self.name} holds no experiment with an outcome.")

    def __iter__(self) -> Iterator[Experiment]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> Experiment:
        return self.rows[position]

    def __repr__(self) -> str:
        return f"<Experiments {self.name}: {len(self)} rows in {len(self.groups)} groups>"

    @property
    def groups(self) -> tuple[str, ...]:
        """The groups, in order of appearance."""
        return tuple(dict.fromkeys(row.group for row in self))

    def group(self, *names: str) -> Experiments:
        """The experiments of these groups."""
        for name in names:
            require_choice("group", name, self.groups)
        return replace(self, rows=tuple(row for row in self if row.group in names))

    def to_frame(self) -> pd.DataFrame:
        """A row per experiment, with its conditions as text."""
        import pandas as pd

        columns = ("id", "group", "control", "treatment", "readout", "observed")
        return pd.DataFrame({name: [str(getattr(row, name)) for row in self] for name in columns})
