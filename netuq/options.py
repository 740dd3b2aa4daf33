"""The inputs and options that analyses of several kinds share."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from netuq.analysis import Analysis, Option, Outcome
from netuq.errors import InputError
from netuq.files import PathLike
from netuq.model.base import Model
from netuq.model.conditions import ConditionLike, Signals
from netuq.model.experiments import Experiments
from netuq.model.parameters import Names
from netuq.model.variation import Vary
from netuq.runtime.blocks import RunOptions, checkpointed, worker_count
from netuq.runtime.workers import connected

ModelInput = Annotated[Model, Option("A logic network or a kinetic model.", metavar="MODEL")]
ExperimentsInput = Annotated[Experiments, Option("A table of experiments.")]
EngineOption = Annotated[str, Option("The simulator.", metavar="auto|roadrunner|compiled")]
SeedOption = Annotated[int | None, Option("The random seed. Without one, a new one is drawn and reported.")]
UntilOption = Annotated[float | None, Option("Read at this time. Default: the steady state.", metavar="T")]
ProtocolOption = Annotated[
    str,
    Option("Start each treated run afresh, or where its control ended.", metavar="fresh|continued"),
]
ConditionOption = Annotated[ConditionLike, Option("Values for this run, as in 'w(Stretch)=0.7'.")]
SignalsOption = Annotated[
    Signals,
    Option(
        "Drive a parameter or a species over time: 'S=pulse(1, 2)', 'S=steps(1: 1, 4: 0.5)', "
        "'S=interpolated(0: 0, 5: 1)' or a formula such as 'S=sin(t)^2'. Or give doses: "
        "'S=bolus(10, at=1, every=12, count=4)', 'S=infusion(10, over=2)'.",
        flag="--signal",
        metavar="NAME=SIGNAL",
    ),
]
ReadoutsOption = Annotated[
    Names | None,
    Option(
        "Species, formulas, or features such as 'peak(K4)'. Default: every species.",
        flag="--readout",
    ),
]
VaryOption = Annotated[
    Vary | None,
    Option(
        "Distributions by family, module or parameter, as in 'w=uniform(0.8, 1)'; or a posterior.",
        metavar="NAME=DISTRIBUTION",
    ),
]


def name_and_value(flag: str, text: str, form: str = "NAME=VALUE") -> tuple[str, str]:
    """The sides of an option's text. A name may hold a rule in brackets, and a value a comparison."""
    for at, character in enumerate(text):
        if character == "=" and text.count("(", 0, at) == text.count(")", 0, at):
            return text[:at].strip(), text[at + 1 :].strip()
    raise InputError(f"{flag} takes {form}, but '{text}' has no '='.")


@dataclass(kw_only=True)
class LongAnalysis(Analysis[Outcome]):
    """An analysis that works in blocks. None of these options changes its numbers."""

    workers: Annotated[int | None, Option("How many cores to use. Default: all.")] = None
    executor: Annotated[
        Any,
        Option(
            "Where to run: the address of a Dask scheduler or, in Python, a Dask client or any executor.",
            flag="--scheduler",
            metavar="ADDRESS",
        ),
    ] = None
    checkpoint: Annotated[
        PathLike | None,
        Option("A folder for finished work, from which the same call resumes.", metavar="DIR"),
    ] = None
    progress: Annotated[
        bool | None, Option("Show progress on standard error. Default: when that is a terminal.")
    ] = None

    @property
    def running(self) -> RunOptions:
        """These options, as `run_blocks` takes them."""
        return RunOptions(
            workers=self.workers, executor=self.executor, checkpoint=self.checkpoint, progress=self.progress
        )

    def run(self) -> Outcome:
        worker_count(self.running)
        # One connection and one checkpoint serve every round of the work, and the checkpoint keeps the seed.
        with connected(self.executor) as executor, checkpointed(self.checkpoint):
            return replace(self, executor=executor).prepare()()
