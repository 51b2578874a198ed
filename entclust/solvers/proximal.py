"""The proximal gradient loop: every loss descends through it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from entclust._checks import Array
from entclust.solvers.criteria import Criterion
from entclust.solvers.penalty import SparseBall, norm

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
    back until the objective falls. Where that curvature c is negative even an infinite step is
    too short, so the gradient of c‖β‖²/2, which is constant on the sphere, is taken away first.
    """
    value, slopes = criterion(X @ coef)
    gradient, history, curvature = X.T @ slopes, [value + penalty.value(coef)], 0.0
    while True:
        residual = penalty.residual(coef, gradient)
        converged = residual <= allowed_residual(gradient, penalty, tol)
        if converged or len(history) > max_iter:
            return Descent(coef, history, residual, converged)
        for step, tilt in _attempts(coef, gradient, penalty, curvature):
            trial = penalty.prox(coef - step * (gradient - tilt * coef), step)
            move = trial - coef
            value, slopes = criterion(X @ trial)
            objective, squared_move = value + penalty.value(trial), float(np.vdot(move, move))
            enough = history[-1] - 1e-4 * squared_move / step + ROUNDING * abs(history[-1])
            # A long step can leap from a live basin into the trap at 0: only short ones may.
            if objective <= enough and (trial.any() or step * penalty.lam <= penalty.radius / 4):
                break
        else:
            return Descent(coef, history, residual, False)
        new_gradient = X.T @ slopes
        curvature = float(np.vdot(move, new_gradient - gradient)) / (squared_move or 1)
        coef, gradient = trial, new_gradient
        history.append(objective)


def _attempts(
    coef: Array, gradient: Array, penalty: SparseBall, curvature: float
) -> Iterator[tuple[float, float]]:
    """Yield pairs of a step and a curvature to take away, boldest first, down to rounding."""
    unit = penalty.radius / (norm(gradient) or penalty.lam)  # the step that moves one radius
    step = 1 / max(curvature, 1 / (_LONGEST_MOVE * unit))
    push = -(float(np.vdot(gradient, coef)) + penalty.value(coef)) / penalty.radius**2
    if curvature < 0 < push:  # beyond the outward push, β would turn round
        tilt = max(curvature, -0.999 * push)
        yield step, tilt
        yield step, tilt * 0.8
    while step * (penalty.radius / unit + penalty.lam) > ROUNDING * penalty.radius:
        yield step, 0.0
        step = min(step / 4, unit)
