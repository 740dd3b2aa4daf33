"""The groups of options that several analyses of uncertainty share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from netuq.analysis import Option, Outcome, keywords
from netuq.engines.job import Job
from netuq.errors import InputError, listed, unknown
from netuq.files import PathLike
from netuq.model.base import Model, require_model
from netuq.model.parameters import REACTION_KINDS, Parameter
from netuq.model.variation import design_of, given_design
from netuq.options import EngineOption, ExperimentsInput, LongAnalysis, ModelInput, SeedOption, VaryOption
from netuq.sampling.designs import Design, RandomDesign
from netuq.sampling.draws import HasDraws
from netuq.uq.chaos import Chaos
from netuq.validation.assay import varies
from netuq.validation.cautions import posterior_cautions
from netuq.validation.conventions import Conventions, Scoring

if TYPE_CHECKING:
    from pandas import DataFrame
else:
    # Annotations are resolved at run time, and importing pandas would slow every command.
    DataFrame = type("DataFrame", (), {"__module__": "pandas"})

Method = Literal["monte-carlo", "sobol", "latin-hypercube", "mcmc", "chaos"]
MethodOption = Annotated[Method, Option("How to sample.")]
OrderOption = Annotated[int, Option("The degree of a polynomial chaos expansion.")]
SamplesOption = Annotated[int | None, Option("How many samples to draw.")]
_SHORT_NAMES = {"mc": "monte-carlo", "lhs": "latin-hypercube", "latin": "latin-hypercube", "pce": "chaos"}
_SAMPLINGS = {
    "monte-carlo": "Monte Carlo",
    "sobol": "scrambled Sobol sequences",
    "latin-hypercube": "Latin hypercube sampling",
    "mcmc": "Markov chain Monte Carlo",
}


def method_named(text: str, known: tuple[str, ...] = get_args(Method)) -> str:
    """One of the `known` methods, whatever the letter case, with the usual abbreviations."""
    name = str(text).strip().lower().replace("_", "-").replace(" ", "-")
    name = _SHORT_NAMES.get(name, name)
    if name not in known:
        raise unknown("method", text, known)
    return name


def number(flag: str, text: str) -> float:
    """A number within the text of a command's option."""
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{flag} needs a number where it has '{text}'.") from None


@dataclass(kw_only=True)
class ScoredAnalysis(Scoring, LongAnalysis[Outcome]):
    """An analysis that repeats a validation."""

    engine: EngineOption = "auto"

    def threshold_parameter(self, model: Model) -> Parameter:
        """The threshold, which can be varied beside the model's parameters."""
        return Conventions.of(self).threshold_parameter(model)

    def options_for(self, other: type) -> dict[str, Any]:
        """The values of the options that another analysis has too."""
        names = [name for name, keyword in keywords(other).items() if not keyword.positional]
        return {name: getattr(self, name) for name in names if name in keywords(type(self))}


@dataclass
class ScoredModel(ScoredAnalysis[Outcome]):
    """An analysis of any model against experiments."""

    model: ModelInput
    experiments: ExperimentsInput


@dataclass
class ScoredNetwork(ScoredAnalysis[Outcome]):
    """An analysis of a network's logic against experiments."""

    network: Annotated[Model, Option("A logic network.", metavar="MODEL")]
    experiments: ExperimentsInput


@dataclass(kw_only=True)
class VaryOptions:
    """Which parameters are uncertain, and how many samples to draw."""

    vary: VaryOption = None
    samples: SamplesOption = None
    seed: SeedOption = None

    @property
    def varied(self) -> str:
        """What is varied, in a few words for a title."""
        if not isinstance(self.vary, Mapping):
            return "" if self.vary is None else "Posterior draws"
        alike: dict[str, list[str]] = {}
        for name, text in self.vary.items():
            alike.setdefault(str(text), []).append(name)
        return listed((f"{listed(names, 3)} ~ {text}" for text, names in alike.items()), 3)

    def parameter_methods(self, design: Design) -> list[str]:
        """The sentences that say where the parameters came from."""
        if not isinstance(self.vary, Mapping) or not isinstance(design, RandomDesign):
            return ["The parameters were draws of a posterior."] if varies(self.vary) else []
        if not self.vary:
            return []
        each = "; ".join(f"{name} ~ {text}" for name, text in self.vary.items())
        sentences = [f"Each parameter was drawn independently: {each}."]
        if any(name.strip() in REACTION_KINDS for name in self.vary):
            sentences.append("Input reactions, and weights of 0, were varied only where they are named.")
        if len(self.vary) > 1:
            sentences.append("A parameter in several of these selections followed the narrowest.")
        if any(distribution.shape in ("normal", "laplace") for distribution in design.distributions):
            sentences.append("Unbounded distributions were truncated to each parameter's valid range.")
        return sentences

    def sampling_methods(self, design: Design) -> list[str]:
        """The same, with how many samples there were and how they were drawn."""
        how = f", drawn by {_SAMPLINGS[design.method]}" if isinstance(design, RandomDesign) else ""
        return [*self.parameter_methods(design), f"The number of samples was {len(design):,}{how}."]


@dataclass(kw_only=True)
class DesignOptions(VaryOptions):
    """How the samples are drawn, or the table that holds them."""

    design: Annotated[
        PathLike | DataFrame | HasDraws | None,
        Option("In place of `vary`, a table with a column per parameter and a row per sample."),
    ] = None
    method: MethodOption = "monte-carlo"
    order: OrderOption = 3
    training_samples: Annotated[
        int | None, Option("How many samples an expansion is fitted to. Default: three for each term.")
    ] = None

    @property
    def title(self) -> str:
        """What a summary and a figure call the samples."""
        return self.varied or "Given parameter sets"

    @property
    def cautions(self) -> tuple[str, ...]:
        """The problems of a posterior that supplies the samples."""
        return (*posterior_cautions(self.vary), *posterior_cautions(self.design))

    def chosen_design(self, model: Model, default_samples: int, extra: tuple[Parameter, ...] = ()) -> Design:
        """The samples of `vary`, or those of a given `design`. An expansion is sampled by Monte Carlo."""
        require_model(model)
        method = method_named(self.method)
        if self.design is None:
            return design_of(
                model,
                {} if self.vary is None else self.vary,
                samples=self.samples,
                seed=self.seed,
                default_samples=default_samples,
                extra=extra,
                method="monte-carlo" if method == "chaos" and not isinstance(self.vary, HasDraws) else method,
            )
        from netuq.formats.tables.design import load_design

        if varies(self.vary):
            raise InputError("Give distributions to vary or a design, not both.")
        if self.samples is not None or method != "monte-carlo":
            raise InputError("A design has its own samples. Leave `samples` and `method` out.")
        if isinstance(self.design, HasDraws):
            return given_design(model, self.design.draws, extra)
        return given_design(model, load_design(self.design, model, extra), extra)

    def chaos(self, job: Job, design: Design, engine: str) -> Chaos | None:
        """The expansion to fit, if that is the method."""
        if method_named(self.method) == "chaos" and isinstance(design, RandomDesign):
            return Chaos(job, design, engine, self.order, self.training_samples)
        return None

    def parameter_methods(self, design: Design) -> list[str]:
        if self.design is None:
            return super().parameter_methods(design)
        source = "draws of a posterior" if isinstance(self.design, HasDraws) else "the rows of a given table"
        return [f"The values of {listed(design.names)} were {source}."]
