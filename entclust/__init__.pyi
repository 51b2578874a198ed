from . import plots
from .cluster.estimator import EntropyClustering, NoStructureWarning
from .cluster.splits import Split
from .datasets import load_khan, load_pbmc
from .inspection.annotations import tabulate_splits
from .inspection.pictures import plot_heatmap, plot_scores, plot_splits
from .inspection.resampling import Stability, stability
from .model.losses import KAPPA, LIPSCHITZ, R0, X1, entropy, entropy_derivative, loss_value
from .model.quadrature import gaussian_expectation
from .model.risk import (
    empirical_gradient,
    empirical_risk,
    expected_derivative,
    population_gradient,
    population_hessian,
    population_risk,
    reduced_risk,
)
from .model.simulate import clustering_error, make_sparse_mixture
from .model.theory import (
    bayes_error,
    chi_square_scale,
    convexity_bound,
    efficiency,
    excess_risk,
    growth_bound,
    growth_constant,
    hessian_eigenvalues,
    labelling_error,
    minimiser,
    proven_lambda,
    sphere_curvature,
    theorem_lambda,
    truncation_level,
    usable_lambda,
)
from .solvers.certificate import Certificate, certify
from .solvers.path import extended_bic, select_by_bic, solve_path
from .solvers.solver import Solution, TrivialSolutionWarning, solve
from .studies import fit_slope, mean_and_error, monte_carlo, replicate
from .tables.files import read_table
from .tables.results import save_labels

__all__ = [
    "KAPPA",
    "LIPSCHITZ",
    "R0",
    "X1",
    "Certificate",
    "EntropyClustering",
    "NoStructureWarning",
    "Solution",
    "Split",
    "Stability",
    "TrivialSolutionWarning",
    "bayes_error",
    "certify",
    "chi_square_scale",
    "clustering_error",
    "convexity_bound",
    "efficiency",
    "empirical_gradient",
    "empirical_risk",
    "entropy",
    "entropy_derivative",
    "excess_risk",
    "expected_derivative",
    "extended_bic",
    "fit_slope",
    "gaussian_expectation",
    "growth_bound",
    "growth_constant",
    "hessian_eigenvalues",
    "labelling_error",
    "load_khan",
    "load_pbmc",
    "loss_value",
    "make_sparse_mixture",
    "mean_and_error",
    "minimiser",
    "monte_carlo",
    "plot_heatmap",
    "plot_scores",
    "plot_splits",
    "plots",
    "population_gradient",
    "population_hessian",
    "population_risk",
    "proven_lambda",
    "read_table",
    "reduced_risk",
    "replicate",
    "save_labels",
    "select_by_bic",
    "solve",
    "solve_path",
    "sphere_curvature",
    "stability",
    "tabulate_splits",
    "theorem_lambda",
    "truncation_level",
    "usable_lambda",
]
