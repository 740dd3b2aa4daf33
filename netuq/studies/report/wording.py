"""The sentences and references from which the methods of a report are made."""

from typing import NamedTuple

# By analysis. A name in brackets cites that source.
SENTENCES = {
    "simulate": "Time courses were integrated from the initial state.",
    "steady_state": "Steady states were found by integration from the initial state.",
    "validate": (
        "Each experiment was simulated under its control and its treatment, and counted as correct if the "
        "predicted increase, decrease or lack of change matched the observed one."
    ),
    "pathways": (
        "For each experiment, the shortest path from the perturbed species to the readout was traced in the"
        " signed graph [Cao]."
    ),
    "knockdowns": ("Species were perturbed one at a time, and each readout was compared with its control."),
    "knockdown_pairs": (
        "Species were perturbed in pairs, and their interaction was taken as the joint change minus the two"
        " single changes."
    ),
    "dose_response": (
        "Dose-response curves were simulated by setting one parameter to each of a range of values."
    ),
    "uq.parameters": (
        "To propagate the uncertainty of the parameters, validation was repeated for each sampled parameter"
        " set [Cao]."
    ),
    "uq.gates": (
        "To propagate the uncertainty of the logic, validation was repeated with AND and OR gates switched "
        "at random [Cao]."
    ),
    "uq.gate_combinations": "Validation was repeated for every combination of switched gates.",
    "uq.gate_regression": (
        "Accuracy was regressed on randomly switched gates, with stepwise selection by AIC and p-values "
        "corrected for the false discovery rate [Benjamini]."
    ),
    "uq.edits": "Single edits of the network were ranked by their effect on accuracy.",
    "uq.data": (
        "The observed outcomes were resampled under type I and type II errors, beside the exact Poisson-"
        "binomial distribution of the number correct [Cao]."
    ),
    "uq.combined": (
        "Parameters, gates and outcomes were sampled together, and the variance of accuracy was shared "
        "among them by grouped Sobol indices [Saltelli]."
    ),
    "uq.compare": (
        "Validation was repeated over sampled parameters or gates, and the distributions of accuracy were "
        "compared by two-sample Kolmogorov-Smirnov tests [Cao]."
    ),
    "uq.plane": "Accuracy was mapped over a grid of two settings.",
    "uq.sensitivity": "Parameters were ranked by their influence on accuracy.",
    "uq.outputs": (
        "To propagate the uncertainty of the parameters to the outputs, the model was simulated for each "
        "sampled parameter set."
    ),
    "uq.output_sensitivity": "Parameters were ranked by their influence on the model's outputs.",
    "likelihood": "The likelihood of the measurements was evaluated at given parameter values.",
    "train": (
        "Posteriors were sampled by Metropolis chains [Grabowski], whose convergence was judged by rank-"
        "normalised R-hat and the effective sample size [Vehtari]."
    ),
    "train_outcomes": (
        "The model was trained on the qualitative outcomes by Metropolis chains, whose convergence was "
        "judged by rank-normalised R-hat and the effective sample size [Vehtari]."
    ),
    "predict": (
        "Predictions are the pointwise medians and central bands of trajectories simulated from posterior "
        "draws."
    ),
    "predict_scaled": (
        "Predictions were repeated with single parameters multiplied and divided by a factor in every draw."
    ),
    "stiff_directions": (
        "Stiff directions are the principal components of the log parameters with a small multiplicative "
        "deviation [Grabowski]."
    ),
    "local_pca": (
        "The flatness of the posterior was checked by principal components of each draw's nearest neighbours."
    ),
    "check": "The fit was assessed by a posterior predictive check.",
    "compare_posteriors": (
        "Posteriors were compared by their marginals, and by the principal multiplicative deviations of "
        "their log parameters [Grabowski]."
    ),
    "suggest_measurements": (
        "Candidate measurements were ranked by their expected information gain over the posterior, or by the "
        "expected reduction in the variance of a named prediction."
    ),
    "suggest_knockdowns": (
        "Pairs of a perturbation and a readout were ranked by the expected information gain of their "
        "qualitative outcome, or by the expected reduction in the variance of a named prediction."
    ),
}


class Source(NamedTuple):
    """A publication, as the text cites it and as the references list it."""

    citation: str
    reference: str


SOURCES = {
    "Benjamini": Source(
        "Benjamini and Hochberg 1995",
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful "
        "approach to multiple testing. J R Stat Soc B 57, 289-300. doi:10.1111/j.2517-6161.1995.tb02031.x",
    ),
    "Cao": Source(
        "Cao et al. 2020",
        "Cao S et al. (2020). Quantification of model and data uncertainty in a network analysis of cardiac "
        "myocyte mechanosignalling. Phil Trans R Soc A 378, 20190336. doi:10.1098/rsta.2019.0336",
    ),
    "Feinberg": Source(
        "Feinberg and Langtangen 2015",
        "Feinberg J, Langtangen HP (2015). Chaospy: an open source tool for designing methods of uncertainty "
        "quantification. J Comput Sci 11, 46-57. doi:10.1016/j.jocs.2015.08.008",
    ),
    "Grabowski": Source(
        "Grabowski et al. 2023",
        "Grabowski F, Nałęcz-Jawecki P, Lipniacki T (2023). Predictive power of non-identifiable models. "
        "Sci Rep 13, 11143. doi:10.1038/s41598-023-37939-8",
    ),
    "Herman": Source(
        "Herman and Usher 2017",
        "Herman J, Usher W (2017). SALib: an open-source Python library for sensitivity analysis. "
        "J Open Source Softw 2, 97. doi:10.21105/joss.00097",
    ),
    "Kraeutler": Source(
        "Kraeutler et al. 2010",
        "Kraeutler MJ, Soltis AR, Saucerman JJ (2010). Modeling cardiac β-adrenergic signaling with "
        "normalized-Hill differential equations: comparison with a biochemical model. BMC Syst Biol 4, 157. "
        "doi:10.1186/1752-0509-4-157",
    ),
    "Saltelli": Source(
        "Saltelli et al. 2010",
        "Saltelli A et al. (2010). Variance based sensitivity analysis of model output. Design and estimator "
        "for the total sensitivity index. Comput Phys Commun 181, 259-270. doi:10.1016/j.cpc.2009.09.018",
    ),
    "Vehtari": Source(
        "Vehtari et al. 2021",
        "Vehtari A et al. (2021). Rank-normalization, folding, and localization: an improved R-hat for "
        "assessing convergence of MCMC. Bayesian Anal 16, 667-718. doi:10.1214/20-BA1221",
    ),
    "Welsh": Source(
        "Welsh et al. 2023",
        "Welsh C et al. (2023). libRoadRunner 2.0: a high performance SBML simulation and analysis library. "
        "Bioinformatics 39, btac770. doi:10.1093/bioinformatics/btac770",
    ),
}


def joined(texts: list[str], word: str = "and") -> str:
    """As in 'a, b and c'."""
    return f" {word} ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def assignments(value: object) -> str:
    """What a study gives under `set`, as text."""
    if isinstance(value, dict):
        return "; ".join(f"{name}={one}" for name, one in value.items())
    return str(value or "")
