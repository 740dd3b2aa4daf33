"""The species and reactions of a logic network."""

from dataclasses import dataclass

from netuq.model.logic.expression import Expression, combined, to_text
from netuq.model.parameters import (
    DRUG_KINDS,
    LOGIC_RANGES,
    REACTION_KINDS,
    SPECIES_KINDS,
    SPECIES_KINDS_AND_CLAMP,
)

# Free-form columns, such as citations, as pairs of a header and its text.
Notes = tuple[tuple[str, str], ...]
# The header of the note that names the multi-valued gene of which a species is one level.
LEVEL_OF = "Level of"
# The module of the species whose clamps leave a training's candidate edges out, or put them in.
CANDIDATE_EDGES = "Candidate edges"


@dataclass(frozen=True)
class Species:
    """A node, with `dy/dt = (ymax * drive - y) / tau`. A clamped species stays at `clamp`.

    The last four fields are the doses of drugs, which act on the reactions that produce it.
    """

    id: str
    name: str = ""
    module: str = ""
    y0: float = 0.0
    ymax: float = 1.0
    tau: float = 1.0
    clamp: float | None = None
    notes: Notes = ()
    competitive_agonist: float = 0.0
    competitive_antagonist: float = 0.0
    noncompetitive_agonist: float = 0.0
    noncompetitive_antagonist: float = 0.0

    def __post_init__(self) -> None:
        _check(self, SPECIES_KINDS if self.clamp is None else SPECIES_KINDS_AND_CLAMP)
        _check(self, self.drugs)

    @property
    def drugs(self) -> tuple[str, ...]:
        """The kinds of drug whose dose is not 0."""
        return tuple(kind for kind in DRUG_KINDS if getattr(self, kind))


@dataclass(frozen=True)
class Reaction:
    """The AND of `reactants` produces `product`, with weight `w`. An input reaction has no reactants.

    Each reactant is a postfix expression: usually a species or NOT a species, but it may nest.
    """

    id: str
    reactants: tuple[Expression, ...]
    product: str
    w: float = 1.0
    n: float = 1.4
    EC50: float = 0.5
    module: str = ""
    notes: Notes = ()

    def __post_init__(self) -> None:
        _check(self, REACTION_KINDS)

    @property
    def is_input(self) -> bool:
        """Whether the reaction has no reactants, and so runs at its weight."""
        return not self.reactants

    @property
    def left_side(self) -> Expression:
        """All the reactants as one expression."""
        return combined("and", self.reactants)

    @property
    def rule(self) -> str:
        """The reaction in Netflux's notation."""
        return f"{to_text(self.left_side)} => {self.product}" if self.reactants else f"=> {self.product}"


def _check(part: Species | Reaction, kinds: tuple[str, ...]) -> None:
    for kind in kinds:
        LOGIC_RANGES[kind].require(f"{kind}({part.id})", getattr(part, kind))
