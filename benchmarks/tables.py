"""Rewrite the tables of docs/benchmarks.md from benchmarks/results/."""

import re
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.estimator import ALARM_COUNTS, FRESH_ROWS
from benchmarks.graph_peers import METHODS, at_their_best, best_preparations
from benchmarks.measure import RESULTS, load
from benchmarks.methods import QUICK
from benchmarks.real import BASELINES, HELD_OUT, SURE
from benchmarks.scenarios import SCENARIOS
from tools import ROOT

PAGE = ROOT / "docs" / "benchmarks.md"
BEHIND = 0.1  # a difference in the adjusted Rand index that counts as a loss, or a win
NAMED = 8  # losses, against each rival
_BLOCK = re.compile(r"(<!-- (\w+): ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def markdown(rows: list[dict[str, object]]) -> str:
    """Return a table whose headings are the keys of the rows."""
    if not rows:
        return "Not run."
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def figure(value: float, digits: int = 2) -> str:
    """Round to significant digits, with no exponent."""
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def solver(rows: pd.DataFrame) -> str:
    seconds = rows.pivot(index="replicate", columns="call", values="seconds")
    solve, race, norm = seconds["solve"], seconds["solve from start"], seconds["norm"]
    textbook, safe = seconds["textbook step"], seconds["safe step"]
    ratios = {
        "`solve` / one product `X.T @ v`": solve / seconds["product"],
        "extra memory of `solve` / size of X": rows.loc[rows.call == "solve", "memory"],
        '`method="dccp"` / `solve`': seconds["dccp"] / solve,
        "30-point path / `solve`": seconds["path"] / solve,
        "textbook step / `solve`, ‖X‖₂ free": textbook / race,
        "textbook step / `solve`, ‖X‖₂ counted": (textbook + norm) / race,
        "safe step / `solve`, ‖X‖₂ free": safe / race,
        "safe step / `solve`, ‖X‖₂ counted": (safe + norm) / race,
    }
    table: list[dict[str, object]] = [
        {
            "ratio": name,
            "median": figure(values.median()),
            "range": f"{figure(values.min())} to {figure(values.max())}",
        }
        for name, values in ratios.items()
    ]
    steps = rows.groupby("call").steps.median()
    return (
        f"{markdown(table)}\n\nSamples: {len(seconds)}. `solve` takes "
        f"{figure(1000 * solve.median())} ms on the large problem. On the small one it takes "
        f"{steps['solve from start']:.0f} steps, against {steps['textbook step']:.0f} textbook "
        f"steps or {steps['safe step']:.0f} safe ones."
    )


def each_row(cells: Callable[..., dict[str, object]], rows: pd.DataFrame) -> str:
    return markdown([cells(row) for row in rows.itertuples()])


def _index(value: float) -> str:
    return f"{value:z.2f}".replace("-", "−")


def _of(share: float, count: int) -> str:
    return f"{share * count:.0f} of {count}"


def with_graph_peers(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the stored indices of Leiden and UMAP, which are NaN for a table that they lack."""
    return rows.join(at_their_best(load("graph_peers")[0]), on="table")


def _mean_index(values: pd.Series) -> str:
    """Give no mean over fewer tables than the others in its column have."""
    mean = values.mean(skipna=False)
    return "–" if np.isnan(mean) else _index(mean)


def real_means(rows: pd.DataFrame) -> str:
    names = {
        "KMeans": ("KMeans", None),
        "graph": ("graph", None),
        "recipe": ("recipe", "recipe_refit"),
        METHODS["leiden"]: ("leiden", None),
        METHODS["umap"]: ("umap", None),
        "entclust, first split": ("entclust", "refit"),
        "entclust, best of five": ("best_of_five", None),
        "recipe, K by silhouette": ("recipe_auto", None),
        METHODS["leiden_auto"]: ("leiden_auto", None),
        METHODS["umap_auto"]: ("umap_auto", None),
        'entclust, `"auto"`': ("auto", None),
    }
    rows = with_graph_peers(rows)
    held = rows[rows.table.isin(HELD_OUT)]
    table: list[dict[str, object]] = [
        {
            "method": name,
            "K given": "no" if index.endswith("auto") else "yes",
            f"mean index, all {len(rows)} tables": _mean_index(rows[index]),
            f"the {len(held)} held out": _mean_index(held[index]),
            "agreement with a refit": _index(rows[refit].mean()) if refit else "",
        }
        for name, (index, refit) in names.items()
    ]
    return markdown(table)


def preparations(rows: pd.DataFrame) -> str:
    """Tabulate the means of Leiden and UMAP on each input, with the one that is reported bold."""
    means = rows.groupby("preparation", sort=False)[list(METHODS)].mean().map(_index)
    for method, best in best_preparations(rows).items():
        means.loc[best, method] = f"**{means.loc[best, method]}**"
    shown = means.rename(columns=METHODS).reset_index(names=f"input, {rows.table.nunique()} tables")
    return markdown(shown.to_dict("records"))


def atlas(rows: pd.DataFrame) -> str:
    ours = rows.set_index("method").loc["entclust"]
    table: list[dict[str, object]] = [
        {
            f"{ours.n:,.0f} cells × {ours.d:,.0f} genes": row.method,
            "types found": f"{row.found} of {row.types}",
            "clusters": row.clusters,
            "index": _index(row.rand_index),
            "seconds": figure(row.seconds),
            "its time / ours": figure(row.seconds / ours.seconds),
        }
        for row in rows.itertuples()
    ]
    return markdown(table)


def real_losses(rows: pd.DataFrame) -> str:
    """Count wins and losses against each baseline, and name the tables of the worst losses."""
    table: list[dict[str, object]] = []
    rivals = {name: name for name in BASELINES} | METHODS
    rows = with_graph_peers(rows)
    for theirs, name in (rivals | {"recipe_auto": "recipe, K by silhouette"}).items():
        ours = "auto" if theirs.endswith("auto") else "entclust"
        lead = (rows[ours] - rows[theirs]).set_axis(rows.table).sort_values(kind="stable")
        lost = lead[lead < -BEHIND]
        table.append(
            {
                "against": name,
                "K given": "no" if ours == "auto" else "yes",
                f"ahead by over {BEHIND}": (lead > BEHIND).sum(),
                f"behind by over {BEHIND}": len(lost),
                f"the worst {NAMED}, and by how much": ", ".join(
                    f"{each} {-gap:.2f}" for each, gap in lost.head(NAMED).items()
                ),
            }
        )
    return markdown(table)


def real_trust(rows: pd.DataFrame) -> str:
    sure = rows[rows.sure_in_refit > 0].set_index("table")
    shares, index = sure.kept_by_refit / sure.sure_in_refit, rows.entclust
    with_evidence, without = index[rows.evidence], index[~rows.evidence]
    figures = {
        "tables with evidence of clusters, and their mean index": (
            f"{len(with_evidence)}; {_index(with_evidence.mean())}"
        ),
        "tables without, and their mean index": f"{len(without)}; {_index(without.mean())}",
        'tables on which `"auto"` gives the number of classes': (rows.auto_k == rows.k).sum(),
        'tables on which `"auto"` gives one cluster': (rows.auto_k == 1).sum(),
        f"rows given over {SURE}": f"{rows.sure.sum():,} of {rows.n.sum():,}",
        "of those, kept under another seed": f"{rows.kept_by_seed.sum() / rows.sure.sum():.1%}",
        "kept in the refit": f"{sure.kept_by_refit.sum() / sure.sure_in_refit.sum():.1%}",
        "the three tables that keep fewest in the refit": ", ".join(
            f"{name} {share:.0%}" for name, share in shares.nsmallest(3).items()
        ),
    }
    return markdown([{"measure": name, "value": value} for name, value in figures.items()])


def real_rows(row: pd.Series) -> dict[str, object]:
    given = {name: getattr(row, name) for name in [*BASELINES, "entclust"]}
    best = _index(max(given.values()))
    shown = {name: _index(value) for name, value in given.items()}
    return {
        "table": row.table,
        "n, d, K": f"{row.n}, {row.d}, {row.k}",
        **{name: f"**{text}**" if text == best else text for name, text in shown.items()},
        "evidence": "yes" if row.evidence else "no",
        "best of five": _index(row.best_of_five),
        "recipe, K by silhouette": _index(row.recipe_auto),
        '`"auto"` (its K)': f"{_index(row.auto)} ({row.auto_k})",
        "refit": _index(row.refit),
    }


def batches(row: pd.Series) -> dict[str, object]:
    return {
        "table": row.table,
        "n, d, K, batches": f"{row.n}, {row.d}, {row.k}, {row.batches}",
        "KMeans": _index(row.KMeans),
        "KMeans, centred": _index(row.centred),
        "recipe, centred": _index(row.centred_recipe),
        "entclust": _index(row.entclust),
        "with `covariates=batch`": _index(row.covariates),
    }


def _scenario(row: pd.Series) -> dict[str, object]:
    case = SCENARIOS[row.case]
    return {
        "scenario": row.case,
        "n, d, s, separation": f"{case.n}, {case.d}, {case.s}, {case.separation}",
        "oracle": f"{row.oracle:.3f}",
        "best baseline": f"{min(row.k_means, row.pca, row.variance_screen):.3f}",
        "error": f"{row.error:.3f}",
        "F1": f"{row.F1:.2f}",
        "detected": f"{row.detected:.0%}",
    }


def accuracy(rows: pd.DataFrame) -> str:
    return f"{each_row(_scenario, rows)}\n\nSamples a scenario: {rows.samples.min()}."


def alarms(rows: pd.DataFrame) -> str:
    """Tabulate kinds against shapes; a cell has a count for each K."""
    counts = rows[[f"k_{k}" for k in ALARM_COUNTS]].mul(rows.samples, axis=0).round().astype(int)
    shapes = [f"{n:,} × {d:,}" for n, d in zip(rows.n, rows.d, strict=True)]
    counts = counts.assign(samples=rows.samples).set_index([rows.case, shapes])
    totals = counts.groupby(level=1, sort=False).sum()
    table: list[dict[str, object]] = [
        {"kind": kind} | {shape: _alarm_cell(row) for (_, shape), row in own.iterrows()}
        for kind, own in counts.groupby(level=0, sort=False)
    ]
    table.append({"kind": "**all**"} | {at: _alarm_cell(row) for at, row in totals.iterrows()})
    total = totals.sum()
    rates = (f"{total[f'k_{k}'] / total.samples:.1%} with `n_clusters={k!r}`" for k in ALARM_COUNTS)
    return f"{markdown(table)}\n\nOver all {total.samples:,} tables: {', '.join(rates)}."


def _alarm_cell(counts: pd.Series) -> str:
    return f"{' / '.join(map(str, counts.drop('samples')))} of {counts.samples}"


def calibration(row: pd.Series) -> dict[str, object]:
    return {
        "scenario": row.case,
        "fits × fresh rows": f"{row.samples} × {FRESH_ROWS:,}",
        "calibration error": f"{row.calibration_error:.3f}",
        "log loss": f"{row.log_loss:.3f}",
        "of the true posterior": f"{row.oracle_log_loss:.3f}",
    }


def auto(row: pd.Series) -> dict[str, object]:
    return {
        "table": row.case,
        "n, d": f"{row.n:.0f}, {row.d:.0f}",
        "true K": f"{row.k:.0f}",
        "found": _of(row.right, row.samples),
        "mean K chosen": f"{row.chosen:.1f}",
        "mean index": _index(row.rand_index),
    }


def faint(row: pd.Series) -> dict[str, object]:
    return {
        "table": row.case,
        "error": f"{row.error:.3f}",
        "of PCA": f"{row.pca:.3f}",
        "detected": _of(row.detected, row.samples),
        "columns chosen": f"{row.features:.0f}",
    }


def speed(row: pd.Series) -> dict[str, object]:
    return {
        "table": row.case,
        "seconds": figure(row.seconds),
        "KMeans's time / ours": figure(row.k_means_seconds / row.seconds),
        "error": f"{row.error:.3f}",
        "KMeans's error": f"{row.k_means_error:.3f}",
    }


def slowdown(rows: pd.DataFrame) -> str:
    """Set our time against KMeans's, over tables on which both were timed."""
    ratios = rows.seconds / rows.k_means_seconds
    return (
        f"takes a median of {figure(rows.seconds.median())} s, and "
        f"{figure(ratios.median())} times as long as KMeans (from {figure(ratios.min())} to "
        f"{figure(ratios.max())} times). The longest takes {figure(rows.seconds.max())} s."
    )


def memory(row: pd.Series) -> dict[str, object]:
    return {
        "table": row.case,
        "stored size (MB)": f"{row.megabytes:.0f}",
        "peak extra memory / stored size": figure(row.memory),
        "error": f"{row.error:.3f}",
    }


def growth(row: pd.Series) -> dict[str, object]:
    return {
        "from": row.case,
        "seconds": figure(row.seconds),
        "time for 10 times the rows": f"× {row.more_rows / row.seconds:.1f}",
        "for 10 times the columns": f"× {row.more_columns / row.seconds:.1f}",
    }


def ablation(row: pd.Series) -> dict[str, object]:
    return {
        "switched off": row.off,
        "real tables: mean index": f"{row.real:.3f}",
        "median features": f"{row.features:.0f}",
        "simulations: mean error": f"{row.simulated:.3f}",
        "false alarms": f"{row.alarms:.0%}",
        "witness passes: with, without": (
            ""
            if np.isnan(row.witness_with)
            else f"{row.witness_with:.0%}, {row.witness_without:.0%}"
        ),
    }


def inputs(row: pd.Series) -> dict[str, object]:
    forms = ["gaps", "covariates", "categories", "AnnData"]
    ratios = {form: f"× {getattr(row, form) / row.plain:.2f}" for form in forms}
    return {"table": row.case, "plain fit, seconds": figure(row.plain), **ratios}


def _cell(runs: pd.DataFrame, most: int) -> str:
    """Summarise one method on one case, with its count of runs if that is below `most`."""
    done = runs[runs.status == "ok"]
    if done.empty:
        return runs.status.iloc[0]
    mean = done[["error", "F1", "seconds"]].mean()
    chosen = "–" if np.isnan(mean.F1) else f"{mean.F1:.2f}"
    text = f"{mean.error:.3f} / {chosen} / {figure(mean.seconds)}"
    if done.earlier.any():
        text += "†"
    if len(done) < len(runs):
        return f"{text} [{len(done)}; {len(runs) - len(done)} timed out]"
    return f"{text} [{len(done)}]" if len(done) < most else text


def peers(groups: dict[str, str], rows: pd.DataFrame) -> str:
    """Tabulate methods against cases; `groups` gives each group's heading."""
    rows = rows[rows.group.isin(groups)]
    if rows.empty:
        return markdown([])
    most = int(rows.replicate.max()) + 1
    table = [
        {"method": method}
        | {
            groups[group].format(case): _cell(runs, most)
            for (group, case), runs in own.groupby(["group", "case"], sort=False)
        }
        for method, own in rows.groupby("method", sort=False)
    ]
    return f"{markdown(table)}\n\nRuns a cell: {most}, or the number in brackets."


def headline(rows: pd.DataFrame) -> str:
    """Set each tuned sparse peer against entclust on just the samples that it finished."""
    rows, table = rows[rows.group == "paper"], list[dict[str, object]]()
    ours = rows[(rows.method == "entclust") & (rows.status == "ok")]
    theirs = rows[rows.method.isin(["GemClus path", "sparcl"]) & (rows.status == "ok")]
    for peer, runs in theirs.merge(ours, on="replicate", suffixes=("", "_ours")).groupby("method"):
        mean = runs.mean(numeric_only=True)
        ratio = mean.seconds / mean.seconds_ours
        table.append(
            {
                "peer": peer,
                "samples": len(runs),
                "its time / ours": figure(ratio),
                "timed": "in an earlier run" if runs.earlier.any() else "in the same run",
                "its errors": ", ".join(f"{error:.3f}" for error in runs.error),
                "ours": ", ".join(f"{error:.3f}" for error in runs.error_ours),
            }
        )
    return markdown(table)


_BY_ROW = (real_rows, batches, calibration, auto, faint, speed, memory, growth, inputs, ablation)
_WHOLE = (
    solver,
    real_means,
    real_losses,
    real_trust,
    preparations,
    atlas,
    accuracy,
    alarms,
    headline,
)
TABLES: dict[str, Callable[[pd.DataFrame], str]] = {
    **{table.__name__: table for table in _WHOLE},
    **{cells.__name__: partial(each_row, cells) for cells in _BY_ROW},
    "real_time": lambda rows: f"On the real tables a fit {slowdown(rows)}",
    "simulated_time": lambda rows: f"On the simulated scenarios it {slowdown(rows)}",
    "model": partial(peers, {"paper": "paper", "separation": "‖a‖₂ = {}", "dimension": "d = {}"}),
    "trouble": lambda rows: peers({"trouble": "{}"}, rows[rows.method.isin(QUICK)]),
}


def origin(lines: Iterable[str]) -> str:
    """Merge the files' first lines, so that each date, machine and version is named once."""
    dates, machines, versions = zip(*(line.split("; ") for line in lines), strict=True)
    packages = dict.fromkeys(", ".join(versions).split(", "))
    return (
        f"Measured on {', '.join(sorted(set(dates)))}, on {' and '.join(dict.fromkeys(machines))}; "
        f"{', '.join(packages)}."
    )


def rewritten(page: str) -> str:
    """Fill each block ``<!-- FILE: TABLE -->`` … ``<!-- end -->``; ``all: origin`` is for all."""
    names = (file for _, file, _, _ in _BLOCK.findall(page))
    files = {file: load(file) for file in names if (RESULTS / f"{file}.csv").exists()}

    def fill(block: re.Match[str]) -> str:
        opening, file, table, end = block.groups()
        if file == "all":
            return f"{opening}{origin(line for _, line in files.values())}\n{end}"
        if file not in files:
            return f"{opening}{markdown([])}\n{end}"
        return f"{opening}{TABLES[table](files[file][0])}\n{end}"

    return _BLOCK.sub(fill, page)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
