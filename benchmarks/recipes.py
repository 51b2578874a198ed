"""What an analyst would try on a real table, from scikit-learn's parts. None takes NaN."""

import warnings

import numpy as np
from scipy.stats import skew
from sklearn.cluster import SpectralClustering
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize, scale

from benchmarks.methods import Answer, k_means

NARROW = 50  # columns; up to here they are taken to have units of their own
MOST_VARIABLE = 300


def logs_if_skewed(X: np.ndarray) -> np.ndarray:
    """Drop constant columns, and take logarithms of a non-negative table with long right tails."""
    X = X[:, np.ptp(X, axis=0) > 0]
    if X.min() < 0 or np.median(skew(X)) <= 0.8:
        return X
    return np.log1p(X / np.percentile(X[X > 0], 10))


def components(X: np.ndarray, columns: int, count: int, seed: int) -> np.ndarray:
    """Return principal components, of a wide table after each row is centred and scaled."""
    X = logs_if_skewed(X)
    if X.shape[1] > NARROW:
        kept = X[:, np.argsort(-X.var(axis=0))[:columns]]
        X = scale(scale(kept, with_std=False), axis=1)
    else:
        X = scale(X)
    return PCA(min(count, X.shape[0] - 1, X.shape[1]), random_state=seed).fit_transform(X)


def recipe(X: np.ndarray, k: int, seed: int) -> Answer:
    """KMeans on 3k + 5 components of the most variable columns."""
    return k_means(components(X, MOST_VARIABLE, 3 * k + 5, seed), k, seed)


def recipe_by_silhouette(X: np.ndarray, seed: int) -> Answer:
    """The recipe on 20 components, at the k from 2 to 15 with the best silhouette."""
    scores = components(X, MOST_VARIABLE, 20, seed)
    answers = [k_means(scores, k, seed) for k in range(2, np.clip(len(X) // 2, 3, 16))]
    return max(answers, key=lambda answer: silhouette_score(scores, answer.labels))


def graph(X: np.ndarray, k: int, seed: int) -> Answer:
    """Spectral clustering of each row's nearest neighbours, on 30 components of all columns."""
    scores = components(X, X.shape[1], 30, seed)
    model = SpectralClustering(
        k,
        affinity="nearest_neighbors",
        n_neighbors=max(3, min(10, len(X) // 3)),
        assign_labels="cluster_qr",
        random_state=seed,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Graph is not fully connected")
        return Answer(model.fit_predict(normalize(scores) if X.shape[1] > NARROW else scores))


def centred_by_batch(X: np.ndarray, batch: np.ndarray) -> np.ndarray:
    """Take logarithms if the table is skewed, and then each batch's mean from its rows."""
    X = logs_if_skewed(X)
    levels, level = np.unique(batch, return_inverse=True)
    return X - np.array([X[batch == each].mean(axis=0) for each in levels])[level]
