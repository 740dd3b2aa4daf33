"""Every analysis, by its name in a study file. A line here also gives it a command."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from netuq.analysis import Analysis
    from netuq.results import Result


class Entry(NamedTuple):
    """Its heading in `netuq --help`, where its function is, and its title there and in a report."""

    purpose: str
    path: str
    title: str
    has_command: bool = True

    @property
    def declaration(self) -> type[Analysis[Result]]:
        """The class that declares the analysis, imported on first use."""
        declaration: type[Analysis[Result]] = resolve_name(self.path).declaration
        return declaration


_LOOK = "Look at a model"
_SCORE = "Score it against experiments"
_SCREEN = "Perturb it"
_TRUST = "Ask how far it can be trusted"
_TRAIN = "Fit it to data"
_USE = "Use what was fitted"

ANALYSES = {
    "info": Entry(_LOOK, "netuq:info", "The model"),
    "simulate": Entry(_LOOK, "netuq:simulate", "Time course"),
    "steady_state": Entry(_LOOK, "netuq:steady_state", "Steady state"),
    "attractors": Entry(_LOOK, "netuq:attractors", "Stable states and cycles"),
    "validate": Entry(_SCORE, "netuq:validate", "Validation"),
    "pathways": Entry(_SCORE, "netuq:pathways", "Pathways"),
    "revise": Entry(_SCORE, "netuq:revise", "Revisions"),
    "knockdowns": Entry(_SCREEN, "netuq:knockdowns", "Knockdown screen"),
    "knockdown_pairs": Entry(_SCREEN, "netuq:knockdown_pairs", "Pairs of knockdowns"),
    "dose_response": Entry(_SCREEN, "netuq:dose_response", "Dose response"),
    "fates": Entry(_SCREEN, "netuq:fates", "Cell fates"),
    "drugs": Entry(_SCREEN, "netuq:drugs", "Drug screen"),
    "drug_pairs": Entry(_SCREEN, "netuq:drug_pairs", "Pairs of drugs"),
    "drug_mechanism": Entry(_SCREEN, "netuq:drug_mechanism", "Mechanism of a drug"),
    "uq.parameters": Entry(_TRUST, "netuq.uq:parameters", "Uncertain parameters"),
    "uq.gates": Entry(_TRUST, "netuq.uq:gates", "Uncertain logic"),
    "uq.gate_combinations": Entry(_TRUST, "netuq.uq:gate_combinations", "Every combination of gates"),
    "uq.gate_regression": Entry(_TRUST, "netuq.uq:gate_regression", "Gates that matter"),
    "uq.edits": Entry(_TRUST, "netuq.uq:edits", "Single edits"),
    "uq.data": Entry(_TRUST, "netuq.uq:data", "Uncertain data"),
    "uq.combined": Entry(_TRUST, "netuq.uq:combined", "All sources of uncertainty"),
    "uq.compare": Entry(_TRUST, "netuq.uq:compare", "Comparison"),
    "uq.plane": Entry(_TRUST, "netuq.uq:plane", "Accuracy over two settings"),
    "uq.sensitivity": Entry(_TRUST, "netuq.uq:sensitivity", "Parameters that matter"),
    "uq.outputs": Entry(_TRUST, "netuq.uq:outputs", "Uncertain outputs"),
    "uq.output_sensitivity": Entry(_TRUST, "netuq.uq:output_sensitivity", "Parameters that move the outputs"),
    "likelihood": Entry(_TRAIN, "netuq:likelihood", "Fit at the given values"),
    "fit": Entry(_TRAIN, "netuq:fit", "Best fit"),
    "profile": Entry(_TRAIN, "netuq:profile", "Profile likelihoods"),
    "train": Entry(_TRAIN, "netuq:train", "Training"),
    "train_outcomes": Entry(_TRAIN, "netuq.training.train:train_outcomes", "Training on outcomes", False),
    "predict": Entry(_USE, "netuq:Posterior.predict", "Prediction"),
    "predict_scaled": Entry(_USE, "netuq:Posterior.predict_scaled", "Prediction with scaled parameters"),
    "stiff_directions": Entry(_USE, "netuq:Posterior.stiff_directions", "Stiff directions"),
    "local_pca": Entry(_USE, "netuq:Posterior.local_pca", "Local principal components"),
    "check": Entry(_USE, "netuq:Posterior.check", "Does the model fit?"),
    "compare": Entry(_USE, "netuq:compare", "Which model is better?"),
    "compare_posteriors": Entry(_USE, "netuq:compare_posteriors", "Posteriors compared", False),
    "suggest": Entry(_USE, "netuq:suggest", "The next experiment"),
    "suggest_measurements": Entry(
        _USE, "netuq.training.suggest.measurements:suggest_measurements", "The next measurement", False
    ),
    "suggest_knockdowns": Entry(
        _USE, "netuq.training.suggest.knockdowns:suggest_knockdowns", "The next knockdown", False
    ),
}
