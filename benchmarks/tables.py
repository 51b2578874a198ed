"""Rewrite the tables of docs/benchmarks.md from benchmarks/results/."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.estimator import FRESH_ROWS, NOISE_SHAPE
from benchmarks.measure import load
from benchmarks.scenarios import SCENARIOS
from tools import ROOT

PAGE = ROOT / "docs" / "benchmarks.md"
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


def verdict(met: object) -> str:
    return "yes" if met else "**no**"


def solver(rows: pd.DataFrame) -> str:
    seconds = rows.pivot(index="replicate", columns="call", values="seconds")
    solve, race, norm = seconds["solve"], seconds["solve from start"], seconds["norm"]
    memory = rows.loc[rows.call == "solve", "memory"]
    textbook, safe = seconds["textbook step"], seconds["safe step"]
    ratios = [  # what, its samples, and the target: +1 is "at most" and −1 "at least"
        ("`solve` / one product `X.T @ v`", solve / seconds["product"], 1, 6),
        ("extra memory of `solve` / size of X", memory, 1, 0.25),
        ('`method="dccp"` / `solve`', seconds["dccp"] / solve, 1, 10),
        ("30-point path / `solve`", seconds["path"] / solve, 1, 8),
        ("textbook step / `solve`, ‖X‖₂ free", textbook / race, -1, 30),
        ("textbook step / `solve`, ‖X‖₂ counted", (textbook + norm) / race, -1, 30),
        ("safe step / `solve`, ‖X‖₂ free", safe / race, -1, 30),
        ("safe step / `solve`, ‖X‖₂ counted", (safe + norm) / race, -1, 30),
    ]
    table: list[dict[str, object]] = [
        {
            "ratio": name,
            "median": figure(values.median(), 3),
            "range": f"{figure(values.min())} to {figure(values.max())}",
            "target": f"at {'most' if sign > 0 else 'least'} {target}",
            "met": verdict(sign * values.median() <= sign * target),
        }
        for name, values, sign, target in ratios
    ]
    steps = rows.groupby("call").steps.median()
    return (
        f"{markdown(table)}\n\nSamples: {len(seconds)}. `solve` takes "
        f"{figure(1000 * solve.median())} ms on the large problem. On the small one it takes "
        f"{steps['solve from start']:.0f} steps, against {steps['textbook step']:.0f} textbook "
        f"steps or {steps['safe step']:.0f} safe ones."
    )


def accuracy(rows: pd.DataFrame) -> str:
    table: list[dict[str, object]] = []
    for row in rows.itertuples():
        case, baseline = SCENARIOS[row.case], min(row.k_means, row.pca, row.variance_screen)
        reference = baseline if row.case in ("dense", "faint") else row.oracle
        misses = {
            "error": row.error > reference + 0.02,
            "F1": row.F1 < 0.9 and row.case not in ("dense", "faint", "decaying"),
            "detection": row.detected < 0.95 and case.separation >= 2.5,
            "speed": row.seconds > row.k_means_seconds,
        }
        table.append(
            {
                "scenario": row.case,
                "n, d, s, separation": f"{case.n}, {case.d}, {case.s}, {case.separation}",
                "oracle": f"{row.oracle:.3f}",
                "best baseline": f"{baseline:.3f}",
                "error": f"{row.error:.3f}",
                "F1": f"{row.F1:.2f}",
                "detected": f"{row.detected:.0%}",
                "ms": figure(1000 * row.seconds),
                "speed": f"{row.k_means_seconds / row.seconds:.2f}",
                "missed": ", ".join(f"**{name}**" for name in misses if misses[name]),
            }
        )
    speed = np.exp(np.log(rows.k_means_seconds / rows.seconds).mean())
    return (
        f"{markdown(table)}\n\nSamples a scenario: {rows.samples.min()}. The geometric mean of the "
        f"speeds is {speed:.2f}; the target is 2 (met: {verdict(speed >= 2)})."
    )


def each_row(cells: Callable[..., dict[str, object]], rows: pd.DataFrame) -> str:
    return markdown([cells(row) for row in rows.itertuples()])


def alarms(row: pd.Series) -> dict[str, object]:
    return {
        "noise, {:,} × {:,}".format(*NOISE_SHAPE): row.case,
        "false alarms": f"{row.alarms * row.samples:.0f} of {row.samples}",
        "at most 8%": verdict(row.alarms <= 0.08),
    }


def calibration(row: pd.Series) -> dict[str, object]:
    return {
        "scenario": row.case,
        "fits × fresh rows": f"{row.samples} × {FRESH_ROWS:,}",
        "calibration error": f"{row.calibration_error:.3f}",
        "at most 0.03": verdict(row.calibration_error <= 0.03),
        "log loss": f"{row.log_loss:.3f}",
        "of the true posterior": f"{row.oracle_log_loss:.3f}",
        "within 0.03": verdict(row.log_loss <= row.oracle_log_loss + 0.03),
    }


def auto(row: pd.Series) -> dict[str, object]:
    return {
        "scenario": row.case,
        "true K": f"{row.k:.0f}",
        "found": f"{row.right * row.samples:.0f} of {row.samples}",
        "at least 90%": verdict(row.right >= 0.9),
    }


def memory(row: pd.Series) -> dict[str, object]:
    return {
        "table": row.case,
        "stored size (MB)": f"{row.megabytes:.0f}",
        "peak extra memory / stored size": figure(row.memory),
        "seconds": figure(row.seconds),
        "error": f"{row.error:.3f}",
    }


def growth(row: pd.Series) -> dict[str, object]:
    return {
        "from": row.case,
        "ms": figure(1000 * row.seconds),
        "time for 10 times the rows": f"× {row.more_rows / row.seconds:.1f}",
        "for 10 times the columns": f"× {row.more_columns / row.seconds:.1f}",
        "both at most 12": verdict(max(row.more_rows, row.more_columns) <= 12 * row.seconds),
    }


def _cell(runs: pd.DataFrame, most: int) -> str:
    """Summarise one method on one case, with its count of runs if that is below `most`."""
    done = runs[runs.status == "ok"]
    if done.empty:
        return runs.status.iloc[0]
    mean = done[["error", "F1", "features", "seconds"]].mean()
    chosen = f"{mean.features:.0f}" if np.isnan(mean.F1) else f"{mean.F1:.2f}"
    text = f"{mean.error:.3f} / {chosen.replace('nan', '–')} / {figure(mean.seconds)}"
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


def real(rows: pd.DataFrame) -> str:
    errors = rows[rows.group == "real"].pivot_table("error", "method", "case", sort=False)
    means = errors.dropna().mean(axis=1).sort_values()
    ranking = ", ".join(f"{method} {error:.3f}" for method, error in means.items())
    table = peers({"real": "{}"}, rows)
    return f"{table} Mean error of the methods that finished every set: {ranking or 'none'}."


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
                "at least 300": verdict(ratio >= 300),
                "its errors": ", ".join(f"{error:.3f}" for error in runs.error),
                "ours": ", ".join(f"{error:.3f}" for error in runs.error_ours),
                "our mean at most 0.005 above": verdict(mean.error_ours - mean.error <= 0.005001),
            }
        )
    return markdown(table)


def subsets(rows: pd.DataFrame) -> str:
    errors = rows.set_index("case").drop(columns="samples")
    errors.loc["mean"] = errors.mean()
    table = [{"set": name, **row.map("{:.3f}".format)} for name, row in errors.iterrows()]
    return f"{markdown(table)}\n\nParts of each set: {rows.samples.max()}."


TABLES: dict[str, Callable[[pd.DataFrame], str]] = {
    **{table.__name__: table for table in (solver, accuracy, headline, real, subsets)},
    **{f.__name__: partial(each_row, f) for f in (alarms, calibration, auto, memory, growth)},
    "model": partial(peers, {"paper": "paper", "separation": "‖a‖₂ = {}", "dimension": "d = {}"}),
    "trouble": partial(peers, {"trouble": "{}"}),
}


def rewritten(page: str) -> str:
    """Fill each block ``<!-- FILE: TABLE -->`` … ``<!-- end -->``, with its file's origin."""

    def fill(block: re.Match[str]) -> str:
        opening, file, table, end = block.groups()
        rows, origin = load(file)
        return f"{opening}{TABLES[table](rows)}\n\n<sub>{origin}</sub>\n{end}"

    return _BLOCK.sub(fill, page)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
