"""The analyses that a study can run. All else about one is derived from its function's signature."""

from __future__ import annotations

from collections.abc import Callable
from pkgutil import resolve_name
from typing import NamedTuple

from netuq.results import Result


class Analysis(NamedTuple):
    """Where a function is, and its default title in a report."""

    path: str
    title: str

    @property
    def function(self) -> Callable[..., Result]:
        """The function or method, imported on first use."""
        function: Callable[..., Result] = resolve_name(self.path)
        return function

    @property
    def owner(self) -> type | None:
        """The class of a method."""
        owner = resolve_name(self.path.rpartition(".")[0]) if "." in self.path.partition(":")[2] else None
        return owner if isinstance(owner, type) else None


ANALYSES = {
    "info": Analysis("netuq:info", "The model"),
    "simulate": Analysis("netuq:simulate", "Time course"),
    "steady_state": Analysis("netuq:steady_state", "Steady state"),
    "validate": Analysis("netuq:validate", "Validation"),
    "pathways": Analysis("netuq:pathways", "Pathways"),
    "knockdowns": Analysis("netuq:knockdowns", "Knockdown screen"),
    "knockdown_pairs": Analysis("netuq:knockdown_pairs", "Pairs of knockdowns"),
    "dose_response": Analysis("netuq:dose_response", "Dose response"),
    "uq.parameters": Analysis("netuq.uq:parameters", "Uncertain parameters"),
    "uq.gates": Analysis("netuq.uq:gates", "Uncertain logic"),
    "uq.gate_combinations": Analysis("netuq.uq:gate_combinations", "Every combination of gates"),
    "uq.gate_regression": Analysis("netuq.uq:gate_regression", "Gates that matter"),
    "uq.edits": Analysis("netuq.uq:edits", "Single edits"),
    "uq.data": Analysis("netuq.uq:data", "Uncertain data"),
    "uq.combined": Analysis("netuq.uq:combined", "All sources of uncertainty"),
    "uq.compare": Analysis("netuq.uq:compare", "Comparison"),
    "uq.plane": Analysis("netuq.uq:plane", "Accuracy over two settings"),
    "uq.sensitivity": Analysis("netuq.uq:sensitivity", "Parameters that matter"),
    "uq.outputs": Analysis("netuq.uq:outputs", "Uncertain outputs"),
    "uq.output_sensitivity": Analysis("netuq.uq:output_sensitivity", "Parameters that move the outputs"),
    "likelihood": Analysis("netuq:likelihood", "Fit at the given values"),
    "train": Analysis("netuq.training.mcmc.trainer:train", "Training"),
    "train_outcomes": Analysis("netuq.training.train:train_outcomes", "Training on outcomes"),
    "predict": Analysis("netuq:Posterior.predict", "Prediction"),
    "predict_scaled": Analysis("netuq:Posterior.predict_scaled", "Prediction with scaled parameters"),
    "stiff_directions": Analysis("netuq:Posterior.stiff_directions", "Stiff directions"),
    "local_pca": Analysis("netuq:Posterior.local_pca", "Local principal components"),
    "check": Analysis("netuq:Posterior.check", "Does the model fit?"),
    "compare_posteriors": Analysis("netuq:compare_posteriors", "Posteriors compared"),
    "suggest_measurements": Analysis(
        "netuq.training.suggest.measurements:suggest_measurements", "The next measurement"
    ),
    "suggest_knockdowns": Analysis(
        "netuq.training.suggest.knockdowns:suggest_knockdowns", "The next knockdown"
    ),
}
