"""Parameter, gate and data uncertainty, and sensitivity, after Cao et al. 2020."""

# Not on first use, since a module that is imported later would take the place of the function of its name.
from netuq.uq.combined import combined
from netuq.uq.compare import compare
from netuq.uq.data import data
from netuq.uq.gates.edits import edits
from netuq.uq.gates.regression import gate_regression
from netuq.uq.gates.study import gate_combinations, gates
from netuq.uq.outputs import outputs
from netuq.uq.parameters import parameters
from netuq.uq.plane import plane
from netuq.uq.sensitivity.study import output_sensitivity, sensitivity

__all__ = [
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
