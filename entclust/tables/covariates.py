"""Covariates as the columns of a linear model, and the regression that finds their effects."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import f as fisher
from scipy.stats import rankdata

from entclust._checks import Array
from entclust._linalg import pseudo_inverse, residuals
from entclust.tables.about_rows import about_rows, is_categorical
from entclust.tables.containers import indicators

CODES_LEVEL = 1e-3  # the chance of taking a measurement in whole numbers for batch codes


@dataclass(frozen=True)
class Levels:
    """A covariate with a mean for each of its `values`, which held these `shares` of the rows."""

    values: list[Any]
    shares: Array

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        codes, values = pd.factorize(column)
        return cls(values.tolist(), np.bincount(codes) / len(codes))

    def design(self, column: pd.Series) -> Array:
        """Return a centred indicator for each level but the first."""
        remedy = " If it is a measurement, fit with it as float." * (column.dtype.kind in "iuf")
        cells = indicators(column, self.values, f"The covariate {column.name!r}", remedy)
        return (cells - self.shares)[:, 1:]

    def __str__(self) -> str:
        return f"{len(self.values)} levels"


@dataclass(frozen=True)
class Slope:
    """A covariate with a linear effect."""

    mean: float
    sd: float

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        return cls(float(column.mean()), float(np.std(column)) or 1.0)

    def design(self, column: pd.Series) -> Array:
        """Return the standardised numbers."""
        if column.dtype.kind not in "iuf":
            raise ValueError(f"The covariate {column.name!r} must hold numbers, as it did in fit.")
        return (column.to_numpy(float)[:, None] - self.mean) / self.sd

    def __str__(self) -> str:
        return "a slope"


@dataclass(frozen=True, eq=False)
class Covariates:
    """How `fit` took each covariate, by its name."""

    terms: dict[Any, Levels | Slope]

    @classmethod
    def learn(cls, frame: pd.DataFrame, components: Callable[[Array], Array]) -> Self:
        """Decide how to take each column of a frame from `read_covariates`.

        Whole numbers with many repeated values may be batch codes or ages. The table decides:
        ``components(design)`` returns its principal components, with that design regressed out.
        """
        plain = cls({name: _plain_term(_complete(column)) for name, column in frame.items()})
        plain._require_room(len(frame))
        scores = cache(lambda: components(plain.design(frame)))
        codes = {
            name: Levels.of(column)
            for name, column in frame.items()
            if _may_be_codes(column) and jumps_between_values(column.to_numpy(float), scores())
        }
        covariates = cls(plain.terms | codes)
        covariates._require_room(len(frame))
        return covariates

    def _require_room(self, n: int) -> None:
        terms = self.terms.values()
        count = sum(len(term.values) - 1 if isinstance(term, Levels) else 1 for term in terms)
        if self.terms and count > min(n - 3, 2 * n // 3):
            raise ValueError(
                f"The covariates take {count} degrees of freedom from {n} rows: too few are left. "
                "Leave out any that names the samples, or holds numbers as text."
            )

    def design(self, frame: pd.DataFrame) -> Array:
        """Return the columns of the linear model, centred as for the fitted rows."""
        if frame.size and not self.terms:
            raise ValueError("The model was fitted without covariates, so it takes none.")
        if missing := [name for name in self.terms if name not in frame]:
            raise ValueError(
                f"The covariate {missing[0]!r}, which fit saw, is missing from covariates=."
            )
        columns = [term.design(_complete(frame[name])) for name, term in self.terms.items()]
        return np.hstack([np.zeros((len(frame), 0)), *columns])

    def cover(self, frame: pd.DataFrame) -> bool:
        """Say whether there are covariates at all, and their levels were all fitted."""
        levels = self._levels_in(frame)
        seen = (frame[name].isin(term.values).all() for name, term in levels.items())
        return bool(frame.size) and all(seen)

    def relearnt(self, frame: pd.DataFrame) -> Self:
        """Return the same terms, with the levels that these rows have."""
        levels = {name: Levels.of(_complete(frame[name])) for name in self._levels_in(frame)}
        return type(self)(self.terms | levels)

    def _levels_in(self, frame: pd.DataFrame) -> dict[Any, Levels]:
        terms = self.terms.items()
        return {name: term for name, term in terms if name in frame and isinstance(term, Levels)}

    def describe(self) -> list[str]:
        """Return how each was taken, in words."""
        terms = ", ".join(f"{name!r} as {term}" for name, term in self.terms.items())
        return [f"covariates regressed out ({terms})"] if terms else []


def read_covariates(covariates: Any, X: Any, n: int) -> pd.DataFrame:
    """Return the covariates of the n rows of X as a frame; of no columns, if they are None."""
    if covariates is None:
        return pd.DataFrame(index=range(n))
    return about_rows(covariates, X, n, "covariates")


def _plain_term(column: pd.Series) -> Levels | Slope:
    if column.dtype.kind in "mM":
        raise ValueError(
            f"The covariate {column.name!r} holds times. Make it text if it names batches, or a "
            "number of days for a drift."
        )
    return Levels.of(column) if is_categorical(column) else Slope.of(column)


def _complete(column: pd.Series) -> pd.Series:
    if (bad := column.isna() | column.isin([np.inf, -np.inf])).any():
        row = column.index[bad].tolist()[0]
        raise ValueError(
            f"The covariate {column.name!r} is missing or infinite in row {row!r}. "
            "Fill it in, give such rows a level of their own, or drop them."
        )
    return column


def _may_be_codes(column: pd.Series) -> bool:
    repeated = column.dtype.kind in "iu" and column.nunique() <= len(column) // 2
    return repeated and not is_categorical(column)


def jumps_between_values(numbers: Array, scores: Array) -> bool:
    """Say whether some score's mean changes from one number to the next, and not smoothly.

    This is the F test for lack of fit, of a cubic against a mean for each value, on the ranks of
    each column of `scores`, with Bonferroni's correction.
    """
    ranks, (values, codes) = rankdata(scores, axis=0), np.unique(numbers, return_inverse=True)
    places = np.c_[codes / len(values), (numbers - values[0]) / np.ptp(values)]
    smooth = np.hstack([places, places**2, places**3])  # in the order of the values, or their size
    about_curve = (residuals(ranks, smooth) ** 2).sum(axis=0)
    about_means = ((ranks - pd.DataFrame(ranks).groupby(codes).transform("mean")) ** 2).sum(axis=0)
    between, within = len(values) - 1 - smooth.shape[1], len(numbers) - len(values)
    critical = fisher.isf(CODES_LEVEL / scores.shape[1], between, within)
    return bool(np.any((about_curve - about_means) / between > critical * about_means / within))


def regression_within_groups(design: Array, rows: Array, members: Array) -> Array:
    """Return the map from a column x to the effects b in x = design·b + members·μ + noise.

    Least squares on the design alone gives b + Γμ, where Γ regresses the memberships on it. By
    Frisch, Waugh and Lovell, μ is the regression of x on what the design leaves of the
    memberships. Only the `rows` that have `members` are needed for Γ and μ.
    """
    seen, members = design[rows], members[:, 1:].astype(float)
    leaning = pseudo_inverse(seen - seen.mean(axis=0)) @ members
    regression = pseudo_inverse(design)
    regression[:, rows] -= leaning @ pseudo_inverse(residuals(members, seen))
    return regression
