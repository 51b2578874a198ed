"""The proximal gradient loop: every loss, and the clusterer, descends through it."""

from dataclasses import dataclass

import numpy as np

from entclust._checks import Array
from entclust.criteria import Criterion
from entclust.penalty import SparseBall, norm

ROUNDING = 1e-15  # a relative rise of the objective that rounding alone can cause
_LONGEST_MOVE = 1e3  # in radii, before the prox; a longer step lands on the same point


@dataclass(frozen=True)
class Descent:
    """The last point of a run, the objective at the start and after each step, and the verdict."""

    coef: Array
    history: list[float]
    residual: float
    converged: bool


def allowed_residual(gradient: Array, penalty: SparseBall, tol: float) -> float:
    """Return the residual at which to stop: relative, so that the units of X do not matter."""
    return tol * norm(gradient) + ROUNDING / penalty.radius


def descend(
    X: Array, criterion: Criterion, penalty: SparseBall, coef: Array, tol: float, max_iter: int
) -> Descent:
    """Minimise criterion(Xβ) + penalty(β) from `coef`, by β ← prox(β − step·gradient).

    The step is the inverse of the curvature met on the last move (Barzilai and Borwein), cut
    back until the objective falls.
    """
    value, slopes = criterion(X @ coef)
    gradient, history, step = X.T @ slopes, [value + penalty.value(coef)], np.inf
    while True:
        residual, scale = penalty.residual(coef, gradient), norm(gradient) or penalty.lam
        converged = residual <= allowed_residual(gradient, penalty, tol)
        if converged or len(history) > max_iter:
            return Descent(coef, history, residual, converged)
        step = min(step, _LONGEST_MOVE * penalty.radius / scale)
        while True:
            trial = penalty.prox(coef - step * gradient, step)
            move = trial - coef
            value, slopes = criterion(X @ trial)
            objective, squared_move = value + penalty.value(trial), float(np.vdot(move, move))
            enough = history[-1] - 1e-4 * squared_move / step + ROUNDING * abs(history[-1])
            # A long step can leap from a live basin into the trap at 0: only short ones may.
            if objective <= enough and (trial.any() or step * penalty.lam <= penalty.radius / 4):
                break
            if step * (scale + penalty.lam) < ROUNDING * penalty.radius:
                return Descent(coef, history, residual, False)
            step = min(step, 4 * penalty.radius / scale) / 4
        new_gradient = X.T @ slopes
        curvature = float(np.vdot(move, new_gradient - gradient))
        step = squared_move / curvature if curvature > 0 else np.inf
        coef, gradient = trial, new_gradient
        history.append(objective)
