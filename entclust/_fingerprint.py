"""A hash of a computation that is the same in every process and changes with its code and inputs.

joblib's own key is not enough for a study: it takes a function that is passed as an argument by
its name, so it misses edits, closures and global variables, and it refuses lambdas.
"""

import contextlib
import dis
import functools
import hashlib
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_CACHED_FUNCTION: type = type(functools.cache(len))
_BOOKKEEPING = {"_abc_impl", "__dict__", "__weakref__", "__slotnames__", "__firstlineno__"}


def fingerprint(computation: object) -> str:
    """Hash an object with all the code and values that it reaches.

    The caller's own functions, classes and modules count by content, installed packages by their
    version, and entclust by its source. Files that the code reads are not followed.
    """
    digest = hashlib.sha256()
    try:
        _ContentPickler(SimpleNamespace(write=digest.update), protocol=4).dump(computation)
    except (TypeError, pickle.PicklingError) as error:
        raise TypeError(f"cache cannot identify a value that the study uses: {error}") from error
    return digest.hexdigest()


class _ContentPickler(pickle.Pickler):
    """Writes what code does, where pickle would write its name. Never read back."""

    def __init__(self, file: Any, protocol: int) -> None:
        super().__init__(file, protocol)
        self.seen: list[object] = []

    def persistent_id(self, obj: Any) -> object:
        if type(obj) is str:  # pickle would tell equal strings apart by their addresses
            return int.from_bytes(b"s" + obj.encode(errors="surrogatepass"))
        if type(obj) in (set, frozenset):
            return type(obj), sorted(obj, key=repr)
        if isinstance(obj, CodeType):  # without its file and line: notebooks renumber their cells
            signature = obj.co_argcount, obj.co_kwonlyargcount, obj.co_varnames, obj.co_flags
            return signature, obj.co_code, obj.co_consts, obj.co_names, obj.co_exceptiontable
        if isinstance(obj, MappingProxyType):
            return dict(obj)
        if isinstance(obj, property):
            return obj.fget, obj.fset
        if isinstance(obj, functools.cached_property):
            return [obj.func]
        if isinstance(obj, (staticmethod, classmethod, _CACHED_FUNCTION)):
            return type(obj), obj.__wrapped__  # type: ignore[attr-defined]
        if not isinstance(obj, (FunctionType, type, ModuleType)):
            return None
        if obj not in self.seen:  # code may refer to itself
            self.seen.append(obj)
            return _content(obj)
        return ["seen", self.seen.index(obj)]


def _content(obj: FunctionType | type | ModuleType) -> tuple:
    if isinstance(obj, ModuleType):
        values = {name: value for name, value in vars(obj).items() if not name.startswith("__")}
        return obj.__name__, _release(obj.__name__) or values
    if isinstance(obj, type):
        members = {name: value for name, value in vars(obj).items() if name not in _BOOKKEEPING}
        return (
            obj.__module__,
            obj.__qualname__,
            _release(obj.__module__) or (obj.__bases__, members),
        )
    module = obj.__globals__.get("__name__", "")  # a decorator rewrites obj.__module__
    release = _release(module)
    if release and _release(obj.__module__ or "") and "<" not in obj.__qualname__:
        return obj.__module__, obj.__qualname__, release
    closure = [cell.cell_contents for cell in obj.__closure__ or ()]
    context = release or list(_names_read(obj.__code__, obj.__globals__))
    return obj.__code__, obj.__defaults__, obj.__kwdefaults__, vars(obj), closure, context


def _release(module: str) -> str | None:
    """Identify the installed package that holds a module; None for the caller's own code."""
    name = module.partition(".")[0]
    if name == "entclust":
        return _own_source()
    if name in sys.builtin_module_names:
        return sys.version
    package = sys.modules.get(name)
    if name != "__main__" and (getattr(package, "__file__", None) or "").startswith(_INSTALLED):
        return str(getattr(package, "__version__", sys.version))
    return None


@functools.cache
def _own_source() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _names_read(code: CodeType, namespace: dict[str, Any]) -> Iterator[object]:
    """Yield the global values that code reads and the modules that it imports."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield step.argval, namespace.get(step.argval)
        elif step.opname == "IMPORT_NAME":
            level, names = steps[index - 2].argval, steps[index - 1].argval
            with contextlib.suppress(ImportError):  # on a branch that is not taken
                yield __import__(step.argval, namespace, None, names, level)
        elif isinstance(step.argval, CodeType):
            yield from _names_read(step.argval, namespace)
