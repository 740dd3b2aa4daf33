"""`uq.parameters`: how validation accuracy depends on uncertain parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from netuq.analysis import analysis
from netuq.engines.ensemble import Ensemble
from netuq.uq.accuracy.plans import Plan
from netuq.uq.accuracy.result import AccuracyStudy
from netuq.uq.options import DesignOptions, ScoredModel
from netuq.validation.assay import Assay


@dataclass
class ParameterAnalysis(DesignOptions, ScoredModel[AccuracyStudy]):
    """Validate the model for each of many parameter sets (Cao et al. 2020, doi:10.1098/rsta.2019.0336).

    `vary` may include `threshold`. There are 10,000 samples by default. Accuracy is a step function, so the
    method `chaos` fits polynomials to the simulated levels, and classifies the changes that they predict.
    """

    def prepare(self) -> Callable[[], AccuracyStudy]:
        design = self.chosen_design(self.model, 10_000, (self.threshold_parameter(self.model),))
        assay = Assay(self.model, self.experiments, self, design.names)
        chaos = self.chaos(assay.job, design, self.engine)
        procedure = [
            "Validation was repeated for each sampled parameter set [Cao].",
            *self.sampling_methods(design),
        ]
        ensemble = Ensemble(assay.job, design, self.engine)
        plan = Plan(self.title, procedure, assay, ensemble, chaos, cautions=self.cautions)
        return partial(plan.run, AccuracyStudy, self.running)


parameters = analysis(ParameterAnalysis, "parameters")
