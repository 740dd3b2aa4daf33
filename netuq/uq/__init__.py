"""Parameter, gate and data uncertainty, and sensitivity, after Cao et al. 2020.

Nothing is imported on first use: a module imported later would take the place of the function of its name.
"""

from netuq.uq.accuracy.result import AccuracyStudy
from netuq.uq.combined import CombinedStudy, combined
from netuq.uq.compare import Comparison, compare
from netuq.uq.data import DataStudy, data
from netuq.uq.gates.edits import EditRanking, edits
from netuq.uq.gates.regression import GateRegression, gate_regression
from netuq.uq.gates.study import GateStudy, gate_combinations, gates
from netuq.uq.outputs import OutputStudy, outputs
from netuq.uq.parameters import parameters
from netuq.uq.plane import AccuracyPlane, plane
from netuq.uq.sensitivity.result import Sensitivity
from netuq.uq.sensitivity.study import output_sensitivity, sensitivity

__all__ = [
    "AccuracyPlane",
    "AccuracyStudy",
    "CombinedStudy",
    "Comparison",
    "DataStudy",
    "EditRanking",
    "GateRegression",
    "GateStudy",
    "OutputStudy",
    "Sensitivity",
    "combined",
    "compare",
    "data",
    "edits",
    "gate_combinations",
    "gate_regression",
    "gates",
    "output_sensitivity",
    "outputs",
    "parameters",
    "plane",
    "sensitivity",
]
