import anndata
import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.colors import to_rgba
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError

import entclust as ec
from entclust.inspection.drawing import GAP

PLOTS = [ec.plot_scores, ec.plot_heatmap, ec.plot_splits]
NAMES = ["$x_1$", r"$\bad", r"$\bad$", "<b>"]


def blobs(k):
    """Cluster c is high in columns 2c and 2c + 1, and larger than cluster c + 1."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(range(k), 20 + 3 * np.arange(k, 0, -1)))
    X = rng.normal(size=(len(y), 40))
    X[:, : 2 * k] += 8 * (y[:, None] == np.arange(2 * k) // 2)
    return X, y


def figure_of(drawn):
    figure = np.ravel(drawn)[0].figure
    figure.canvas.draw()
    return figure


def sides(ax):
    """Count what a histogram holds of each colour, left and right of 0."""
    steps = [patch.get_data() for patch in ax.patches]
    return [np.bincount(edges[:-1] >= 0, top - base).tolist() for top, edges, base in steps]


def dots(ax):
    """Return the places of the dots, in the order of their clusters."""
    return np.vstack([line.get_xydata() for line in ax.lines if line.get_marker() == "o"])


def legend_of(ax):
    legend = ax.get_legend()
    return {
        t.get_text(): p.get_facecolor()
        for t, p in zip(legend.texts, legend.get_patches(), strict=True)
    }


@pytest.mark.filterwarnings("error::UserWarning:matplotlib", "error::RuntimeWarning")
@pytest.mark.parametrize("k", [1, 2, 3, 13])
@pytest.mark.parametrize("plot", PLOTS)
def test_any_number_of_clusters_draws_and_changes_nothing(plot, k):
    X = blobs(k)[0]
    model = ec.EntropyClustering(k).fit(X)
    before = joblib.hash((model, X)), dict(plt.rcParams)
    ax = figure_of(plot(model, X)).axes[0]
    assert ax.has_data() if k > 1 else "One cluster" in ax.texts[0].get_text()
    assert before == (joblib.hash((model, X)), dict(plt.rcParams))


def test_the_histogram_holds_each_cluster_on_its_side_of_the_boundary():
    X = ec.make_sparse_mixture(400, 20, 4, 1.8, random_state=0)[0]
    model, ax = ec.EntropyClustering().fit(X), plt.subplots()[1]
    assert ec.plot_scores(model, X, ax=ax) is ax
    assert list(ax.lines[0].get_xdata()) == [0, 0]
    assert sides(ax) == np.diag(np.bincount(model.labels_)).tolist()


def test_each_strip_shows_its_cluster_against_the_best_other():
    X = blobs(3)[0]
    model = ec.EntropyClustering(3).fit(X)
    drawn = dots(ec.plot_scores(model, X))[:, 0].reshape(-1, 3).T
    scores = model.transform(X)[np.argsort(model.labels_, kind="stable")]
    for k in range(3):
        np.testing.assert_allclose(drawn[k], scores[:, k] - np.delete(scores, k, 1).max(axis=1))


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_the_heat_map_shows_a_marker_of_each_cluster_with_the_samples_sorted(kind):
    X, y = blobs(3)
    model = ec.EntropyClustering(3, preprocess="none").fit(kind(X))
    ax = ec.plot_heatmap(model, kind(X), n_features=3)
    shown = np.array([int(t.get_text().removeprefix("column_")) for t in ax.get_yticklabels()[:3]])
    assert list(shown // 2) == [0, 1, 2]
    expected = stats.zscore(X)[np.argsort(y, kind="stable")][:, shown].T
    np.testing.assert_allclose(ax.images[0].get_array(), expected)


def test_every_split_gets_a_panel_in_the_colours_of_the_adopted_one():
    X = blobs(3)[0]
    model = ec.EntropyClustering().fit(X).adopt(1)
    axes = plt.subplots(1, len(model.splits_))[1]
    assert ec.plot_splits(model, X, axes=axes) is axes
    for index, (ax, split) in enumerate(zip(axes, model.splits_, strict=True)):
        assert ("adopted" in ax.get_title("left")) == (index == 1)
        assert str(split.features[0]) in ax.get_xlabel()
        assert sides(ax) == pd.crosstab(model.labels_, split.labels).to_numpy().tolist()
    with pytest.raises(ValueError, match="one entry for each"):
        ec.plot_splits(model, X, axes=axes[1:])


@pytest.mark.parametrize("plot", [ec.plot_heatmap, ec.plot_splits])
def test_names_are_drawn_as_they_are_written(plot, tmp_path):
    X = pd.DataFrame(blobs(2)[0]).rename(columns=dict(enumerate(NAMES))).rename(columns=str)
    model = ec.EntropyClustering(n_features=4).fit(X)
    with plt.rc_context({"svg.fonttype": "none"}):
        figure_of(plot(model, X)).savefig(tmp_path / "plot.svg")
    drawn = (tmp_path / "plot.svg").read_text(encoding="utf-8")
    for name in model.selected_features_[: 4 if plot is ec.plot_heatmap else 3]:
        assert name in NAMES and f">{name.replace('<b>', '&lt;b&gt;')}</text>" in drawn


@pytest.mark.parametrize("plot", PLOTS)
def test_a_wrong_model_or_table_is_refused_before_a_figure_opens(plot):
    X = pd.DataFrame(blobs(2)[0]).add_prefix("g")
    with pytest.raises(NotFittedError):
        plot(ec.EntropyClustering(), X)
    with pytest.raises(ValueError, match="order"):
        plot(ec.EntropyClustering().fit(X), X.iloc[:, ::-1])
    assert not plt.get_fignums()


@pytest.mark.parametrize("k", [4, 30])
def test_the_map_puts_each_sample_by_the_label_of_its_cluster(k):
    rng = np.random.default_rng(0)
    centres = 3 * rng.normal(size=(k, 40))
    centres[1] = centres[0] + centres[1] / 2  # two are closer than the rest
    X = np.repeat(centres, 20, axis=0) + rng.normal(size=(20 * k, 40))
    model = ec.EntropyClustering(k).fit(X)
    ax = ec.plot_scores(model, X)
    assert [text.get_text() for text in ax.texts] == [str(cluster) for cluster in range(k)]
    nearest = cdist(dots(ax), [text.get_position() for text in ax.texts]).argmin(axis=1)
    assert np.mean(nearest == np.sort(model.labels_)) > 0.98
    figure_of(ax)
    boxes = [text.get_window_extent() for text in ax.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("kind", [pd.DataFrame, anndata.AnnData])
def test_the_heat_map_shows_prepared_values_and_gaps(kind):
    (X, y), rng = blobs(2), np.random.default_rng(0)
    batch = rng.integers(2, size=len(y))
    X = np.where(rng.random(X.shape) < 0.1, np.nan, X + 9 * batch[:, None])
    X = kind(pd.DataFrame(X).rename(index=str, columns=str))
    model = ec.EntropyClustering().fit(X, covariates=batch)
    for plot in PLOTS:
        figure_of(plot(model, X, covariates=batch))
    ax = ec.plot_heatmap(model, X, covariates=batch)
    shown = [int(text.get_text()) for text in ax.get_yticklabels()[:-1]]
    prepared = model.prepare(X, covariates=batch)[np.argsort(y, kind="stable")][:, shown]
    drawn = ax.images[0].get_array().filled(np.nan).T
    np.testing.assert_allclose(drawn, stats.zscore(prepared, nan_policy="omit"))
    assert np.isnan(drawn).any() and tuple(ax.images[0].cmap.get_bad()) == to_rgba(GAP)


def test_the_heat_map_names_the_level_of_a_category():
    X, y = blobs(2)
    X = pd.DataFrame(X[:, :4]).add_prefix("g").assign(eyes=pd.Categorical.from_codes(y, ["a", "b"]))
    ax = ec.plot_heatmap(ec.EntropyClustering(n_features=5).fit(X), X)
    names = {text.get_text() for text in ax.get_yticklabels()}
    assert names == {"g0", "g1", "g2", "g3", "eyes = b", "cluster"}


def annotated(plot):
    X, y = blobs(2)
    site = np.where(np.arange(len(y)) < 5, None, np.where(y, r"$\bad$", "_north"))
    known = pd.DataFrame({"$site": site, "age": X[:, 0], "id": [f"p{i}" for i in range(len(y))]})
    before = known.copy()
    drawn = plot(ec.EntropyClustering().fit(X), X, annotations=known)
    pd.testing.assert_frame_equal(known, before)
    figure_of(drawn)
    return drawn, known.fillna({"$site": "not known"}), y


@pytest.mark.parametrize("plot", [ec.plot_heatmap, ec.plot_splits])
def test_the_bars_hold_each_clusters_levels_in_the_colours_of_the_legend(plot):
    drawn, known, y = annotated(plot)
    image = drawn.images[1] if plot is ec.plot_heatmap else drawn[0].child_axes[0].images[0]
    legend, bar = legend_of(np.ravel(drawn)[-1]), image.get_array()[0]
    for (cluster, level), count in known.groupby([y, "$site"]).size().items():
        assert (bar[np.sort(y) == cluster] == legend[level]).all(axis=1).sum() == count
    assert {f"{known['age'].max():.4g}", f"id (3 of {len(y)} levels)"} <= legend.keys()


def test_the_heat_map_keeps_each_sample_above_its_own_annotation():
    X = blobs(2)[0]
    ax = ec.plot_heatmap(ec.EntropyClustering(n_features=4).fit(X), X, annotations=X[:, 0])
    row = [text.get_text() for text in ax.get_yticklabels()].index("0")
    green = np.asarray(ax.images[1].get_array())[0, :, 1]  # it rises with the value
    assert stats.spearmanr(np.asarray(ax.images[0].get_array())[row], green).statistic > 0.999


@pytest.mark.parametrize("plot", [ec.plot_heatmap, ec.plot_splits])
def test_nothing_is_cut_off_at_the_edge_of_the_figure(plot):
    figure = figure_of(annotated(plot)[0])
    drawn, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.05)
    assert page.contains(*drawn.min) and page.contains(*drawn.max)


@pytest.mark.parametrize("plot", [ec.plot_heatmap, ec.plot_splits])
def test_annotations_of_other_rows_are_refused_before_a_figure_opens(plot):
    X = pd.DataFrame(blobs(2)[0])
    with pytest.raises(ValueError, match="rows of annotations are not those of X"):
        plot(ec.EntropyClustering().fit(X), X, annotations=X[0][::-1])
    assert not plt.get_fignums()
