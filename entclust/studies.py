"""Monte Carlo studies: seeded replicates on joblib, and summaries with standard errors."""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from types import CodeType, SimpleNamespace
from typing import Any, TypeVar

import cloudpickle
import joblib
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit
from tqdm.auto import tqdm

from entclust._checks import as_count, as_finite, as_generator
from entclust._live import is_watched
from entclust._threads import one_thread

T = TypeVar("T")


def replicate(
    experiment: Callable[..., T],
    replicates: int,
    *,
    random_state: int | np.random.Generator | np.random.RandomState | None = 0,
    n_jobs: int | None = None,
    cache: str | PathLike[str] | None = None,
    recheck: int = 20,
    **parameters: Any,
) -> list[T]:
    """Call ``experiment(rng, **parameters)`` once a replicate and list the results in order.

    Replicate i draws from the i-th generator spawned from `random_state` and computes on one
    thread. Its result depends neither on `n_jobs` nor on how many replicates follow it.

    Parameters
    ----------
    experiment : callable
        Takes a `numpy.random.Generator`, which must be its only source of randomness.
    replicates : int
        The number of calls.
    random_state : int, Generator, RandomState or None
        The seed of the study. A generator gives new replicates each time that it is used.
    n_jobs : int, optional
        The number of workers, -1 for all cores. The default is one, or whatever an enclosing
        `joblib.parallel_config` says, such as ``backend="dask"``.
    cache : path, optional
        A folder, visible to every worker, that keeps each finished replicate, so that a study can
        be resumed or extended. They are reused only if the seed, the parameters, the code that
        `experiment` uses from the script or notebook, and the rechecked results are unchanged.
        How many were reused is printed to standard error.
    recheck : int
        With `cache`, how many of the first replicates are computed on every call, to notice a
        change to an imported module or a file. One that alters a share p of all results is missed
        with probability (1 − p) ** recheck: at the default, under 0.4% if p is a quarter or more.
        A study no longer than this reuses nothing, and another value starts the study afresh.
    **parameters
        Passed to every call.

    Examples
    --------
    >>> [len(draw) for draw in replicate(lambda rng, n: rng.random(n), 3, n=5)]
    [5, 5, 5]
    """
    if not callable(experiment):
        raise TypeError(f"experiment must be a function of a random generator, got {experiment!r}")
    generators = as_generator(random_state).spawn(as_count(replicates, "replicates"))
    recheck = as_count(recheck, "recheck")
    task = partial(experiment, **parameters)
    with one_thread():
        if cache is None:
            return _run_all(partial(_run, task), generators, n_jobs)
        return _resume(task, generators, n_jobs, cache, recheck)


def _resume(
    task: Callable[..., T],
    generators: list[np.random.Generator],
    n_jobs: int | None,
    cache: str | PathLike[str],
    recheck: int,
) -> list[T]:
    """Compute the first replicates, and keep the rest under a key that includes their results."""
    code = _hash_code(task)  # before it runs, which may change the variables that it uses
    first = _run_all(partial(_run, task), generators[:recheck], n_jobs)
    key = joblib.hash([code, first])
    rest = generators[recheck:]
    stored = joblib.Memory(cache, verbose=0).cache(_run, ignore=["task"])
    # Sets the folder up: workers that race to do so can erase each other's results.
    stored.check_call_in_cache(task, None, key)
    reused = sum(stored.check_call_in_cache(task, rng, key) for rng in rest)
    print(
        f"Reused {reused} of {len(generators)} replicates. "
        f"With recheck={recheck}, every call computes the first {len(first)}.",
        file=sys.stderr,
    )
    return first + _run_all(partial(stored, task, key=key), rest, n_jobs)


def _run_all(
    run: Callable[..., T], generators: list[np.random.Generator], n_jobs: int | None
) -> list[T]:
    """Call `run` on each generator, with a progress bar if somebody is watching."""
    parallel = joblib.Parallel(n_jobs, return_as="generator")
    results = parallel(joblib.delayed(run)(rng) for rng in generators)
    return list(tqdm(results, total=len(generators), leave=False, disable=not is_watched()))


def _run(task: Callable[..., T], rng: np.random.Generator, key: str | None = None) -> T:
    """Run one replicate. `key` stands for `task` in the cache."""
    with one_thread():
        result = task(deepcopy(rng))
        with one_thread() as newly_limited:  # the task imported a library, which had many threads
            return task(rng) if newly_limited else result


def _hash_code(task: Callable[..., Any]) -> str:
    """Hash a call, with the functions, classes and variables of the script that it reaches."""
    digest = hashlib.sha256()
    try:
        _RepeatablePickler(SimpleNamespace(write=digest.update)).dump(task)
    except (TypeError, pickle.PicklingError) as error:
        raise TypeError(f"cache cannot identify a value that the study uses: {error}") from error
    return digest.hexdigest()


class _RepeatablePickler(cloudpickle.Pickler):
    """cloudpickle, less what differs between two runs of one script. It is never loaded."""

    def persistent_id(self, obj: Any) -> object:
        """Return what stands for `obj`, or None to pickle it as usual."""
        if type(obj) is str:  # pickle would tell equal strings apart by their addresses
            return obj.encode(errors="surrogatepass")
        if type(obj) in (set, frozenset):  # their order follows the hash seed
            return sorted(obj, key=repr)
        if isinstance(obj, CodeType):  # a new kernel gives each cell a new file name
            unplaced = obj.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
            return self.dispatch_table[CodeType](unplaced)
        if type(obj) is dict and obj.get("__firstlineno__"):  # a class body; it may hold itself
            return obj | {"__firstlineno__": None, "__classdictcell__": None}
        if hasattr(type(obj), "cache_info"):  # functools.cache is pickled by its name alone
            return [obj.__wrapped__]
        if isinstance(obj, cached_property):  # holds a lock on Python 3.11
            return [obj.func]
        if isinstance(obj, ContextVar):  # cannot be pickled, and @np.errstate reaches one
            return [obj.name]
        return None

    def reducer_override(self, obj: Any) -> Any:
        """Leave out the random id that cloudpickle gives to a class of the script."""
        match super().reducer_override(obj):
            case (build, arguments, (attributes, _), *_) if isinstance(obj, type):
                attributes.pop("__slotnames__", None)  # appears once an instance has been pickled
                kept = [each for each in arguments if not re.fullmatch("[0-9a-f]{32}", str(each))]
                return build, tuple(kept), attributes
            case reduced:
                return reduced


def monte_carlo(
    experiment: Callable[..., ArrayLike], replicates: int, **options: Any
) -> np.ndarray:
    """Call `replicate` with the same arguments, and stack the results along a new first axis.

    Examples
    --------
    >>> monte_carlo(lambda rng, n: rng.normal(size=(n, 2)).mean(axis=0), 100, n=50).shape
    (100, 2)
    """
    results = replicate(experiment, replicates, **options)
    if len({np.shape(result) for result in results}) > 1:
        raise ValueError("experiment must return arrays of one shape; use replicate for others")
    return np.stack(results)


def mean_and_error(samples: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of m replicates along the first axis, and its standard error sd / √m.

    Examples
    --------
    >>> print(*mean_and_error([1.0, 3.0]))
    2.0 1.0
    """
    samples = as_finite(samples, "samples")
    if samples.ndim == 0 or len(samples) < 2:
        raise ValueError(f"samples needs at least two replicates, got shape {samples.shape}")
    return samples.mean(axis=0), samples.std(axis=0, ddof=1) / np.sqrt(len(samples))


@dataclass(frozen=True)
class SlopeFit:
    """The power law mean ≈ exp(intercept) · x ** slope.

    Attributes
    ----------
    slope, intercept : float
        The least-squares line through the points (log x, log mean).
    error : float
        The Monte Carlo standard error of `slope`. It does not measure curvature.
    interval : tuple of float
        A 95% confidence interval for `slope`.
    line : ndarray
        The power law at each x, in the units of the samples.
    """

    slope: float
    intercept: float
    error: float
    interval: tuple[float, float]
    line: np.ndarray


def fit_slope(x: ArrayLike, samples: ArrayLike) -> SlopeFit:
    """Fit the log-log slope of the mean of `samples`, of shape (replicates, len(x)), against x.

    The slope is Σⱼ wⱼ log mⱼ, with mⱼ the column means and wⱼ the least-squares weights. To first
    order it varies as the mean over rows of Σⱼ wⱼ samplesᵢⱼ / mⱼ. Its error therefore needs only
    independent rows, and holds whether or not the columns share random numbers.

    Examples
    --------
    >>> round(fit_slope([1, 2, 4], [[16, 4, 1], [32, 8, 2]]).slope, 6)
    -2.0
    """
    x, samples = np.asarray(x, dtype=float), np.asarray(samples, dtype=float)
    if x.ndim != 1 or len(np.unique(x)) < 2 or not np.all(np.isfinite(x) & (x > 0)):
        raise ValueError("x must be a list of positive numbers, at least two of them different")
    if samples.shape[1:] != x.shape:
        raise ValueError(f"samples must have shape (replicates, {len(x)}), got {samples.shape}")
    means, _ = mean_and_error(samples)
    if np.any(means <= 0):
        raise ValueError("every column of samples must have a positive mean, to take its logarithm")
    centred = np.log(x) - np.log(x).mean()
    weights = centred / (centred @ centred)
    slope = float(weights @ np.log(means))
    intercept = float(np.mean(np.log(means) - slope * np.log(x)))
    error = float(mean_and_error(samples / means @ weights)[1])
    margin = float(stdtrit(len(samples) - 1, 0.975)) * error
    line = np.exp(intercept) * x**slope
    return SlopeFit(slope, intercept, error, (slope - margin, slope + margin), line)
