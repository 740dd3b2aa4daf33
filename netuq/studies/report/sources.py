"""The publications that the methods of a result may cite, by a name in brackets such as [Cao]."""

from typing import NamedTuple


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
    "PSIS": Source(
        "Vehtari et al. 2017",
        "Vehtari A, Gelman A, Gabry J (2017). Practical Bayesian model evaluation using leave-one-out "
        "cross-validation and WAIC. Stat Comput 27, 1413-1432. doi:10.1007/s11222-016-9696-4",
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
