"""Leading principal components, quickly and roughly."""

import numpy as np

from entclust._checks import Array

_EXACT = 48  # up to this many rows or columns, a full eigendecomposition is quicker


def is_tall(d: int, n: int) -> bool:
    """Say whether n rows pin down a full covariance of d columns, and it is cheap to use."""
    return d <= min(n / 15, _EXACT)


def principal_components(
    Z: Array, count: int, rng: np.random.Generator, weights: Array | None = None, steps: int = 4
) -> tuple[Array, Array]:
    """Return the leading scores (a row each, of mean square 1) and variances of weighted rows.

    `Z` has a row a feature. Components with no variance are left out.
    """
    m, n = Z.shape
    weights = np.ones(m, Z.dtype) if weights is None else weights
    if m <= max(_EXACT, count):
        scores = _rotate(Z * weights[:, None])
    else:
        scores = rng.standard_normal((count + 2, n), Z.dtype)
        for _ in range(steps):
            scores = _unit(_rotate((scores @ Z.T * weights**2) @ Z))
        loadings = scores @ Z.T * weights / np.float32(n)
        variances, axes = np.linalg.eigh(loadings @ loadings.T)
        scores = (axes * np.sqrt(np.abs(variances))).T[::-1] @ scores
    scores = scores[:count]
    return _unit(scores), np.vecdot(scores, scores) / n


def _rotate(rows: Array) -> Array:
    """Return orthogonal combinations of the rows, longest first, without those of no length."""
    wide = rows.astype(float)
    lengths, axes = np.linalg.eigh(wide @ wide.T)
    return (axes[:, lengths >= 1e-12 * lengths[-1]].T[::-1] @ wide).astype(rows.dtype)


def _unit(rows: Array) -> Array:
    return rows / np.sqrt(np.maximum(np.vecdot(rows, rows) / rows.shape[1], 1e-30))[:, None]
