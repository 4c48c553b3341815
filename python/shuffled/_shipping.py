"""Packs a step's functions, with the user's own modules that they import, into a folder that the job ships.

An unchanged script gives the same bytes each time, so that a cache and a job's ID recognise it.
"""

import ast
import dis
import functools
import hashlib
import importlib.machinery
import importlib.util
import io
import os
import re
import shutil
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator
from pickle import PicklingError
from typing import Any

import cloudpickle

from . import _variables
from ._worker import with_cache

RUNTIME = "python-runtime"  # as in internal/exec/python


class FunctionPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A cloudpickle pickler whose output is repeatable, and that notes which modules the pickle needs."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()
        self.sets: dict[int, tuple[object, list[Any]]] = {}

    def persistent_id(self, obj: Any) -> list[Any] | None:
        # The order of a set of strings differs from one run of Python to the next.
        if type(obj) not in (set, frozenset) or not all(isinstance(item, (str, bytes, int, float, tuple, type(None))) for item in obj):
            return None
        if id(obj) not in self.sets:
            self.sets[id(obj)] = obj, [type(obj), sorted(obj, key=repr)]
        return self.sets[id(obj)][1]

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, functools._lru_cache_wrapper) and (obj.__module__ == "__main__" or "<" in obj.__wrapped__.__qualname__):
            return with_cache, (obj.__wrapped__, obj.cache_parameters())  # By its name alone, a worker could not find it.
        reduced = super().reducer_override(obj)
        if isinstance(obj, types.ModuleType):
            self.modules.add(obj.__name__)
        elif isinstance(obj, types.CodeType):
            self.modules.update(imports_of_code(obj))
            # cloudpickle 3.1.3 hides the name of the code's file, which a traceback needs.
            build, arguments = self.dispatch_table[types.CodeType](obj)
            at = next((i for i, argument in enumerate(arguments) if argument == "<dynamic-code>"), None)
            return build, arguments if at is None else (*arguments[:at], obj.co_filename, *arguments[at + 1 :])
        elif reduced is NotImplemented and isinstance(module := getattr(obj, "__module__", None), str):
            self.modules.add(module)
        elif isinstance(obj, type) and isinstance(reduced, tuple):
            # cloudpickle gives each class a random ID, which only matters if it is sent back.
            arguments = tuple(None if isinstance(a, str) and re.fullmatch("[0-9a-f]{32}", a) else a for a in reduced[1])
            return (reduced[0], arguments, *reduced[2:])
        return reduced


def imports_of_code(code: types.CodeType) -> Iterator[str]:
    """Yield the names that the import statements within a function may import."""
    module = ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            module = instruction.argval
            yield module
        elif instruction.opname == "IMPORT_FROM":
            yield f"{module}.{instruction.argval}"


def statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yield all within a node, except the blocks that never run in an imported module."""
    yield node
    never = isinstance(node, ast.If) and re.fullmatch(r"__name__ == '__main__'|(\w+\.)?TYPE_CHECKING", ast.unparse(node.test))
    for child in node.orelse if never and isinstance(node, ast.If) else ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from statements(child)


def imports_of_file(path: str, package: str) -> Iterator[str]:
    with open(path, "rb") as file:
        tree = ast.parse(file.read(), path)
    for node in statements(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")) * bool(package):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def find_module(name: str) -> importlib.machinery.ModuleSpec | None:
    """Find a module without importing it, or the packages that it lies in."""
    spec: importlib.machinery.ModuleSpec | None = getattr(sys.modules.get(name), "__spec__", None)
    parent, _, last = name.rpartition(".")
    if spec or not last or name in sys.modules:
        return spec
    if not parent:
        return importlib.util.find_spec(name)
    package = find_module(parent)
    if not package or not package.submodule_search_locations:
        return None
    return importlib.machinery.PathFinder.find_spec(last, list(package.submodule_search_locations))


@functools.cache
def standard_library() -> str:
    return os.path.realpath(sysconfig.get_path("stdlib")) + os.sep


def is_own(path: str) -> bool:
    """Report whether a file is the user's, and not part of Python or of an installed package."""
    return not {"site-packages", "dist-packages"} & set(path.split(os.sep)) and not os.path.realpath(path).startswith(standard_library())


def own_modules(names: Iterable[str]) -> dict[str, str]:
    """Return the files of the user's modules among some, and of all that those import, by their paths below sys.path."""
    files: dict[str, str] = {}
    pending, seen = list(names), {"", "__main__"}
    while pending:
        name = pending.pop()
        if name in seen or name.partition(".")[0] in ("shuffled", "cloudpickle"):
            continue
        seen.add(name)
        spec, parent = find_module(name), name.rpartition(".")[0]
        pending.append(parent)
        if spec and spec.origin and spec.has_location and os.path.isfile(spec.origin) and is_own(spec.origin):
            package = parent if spec.submodule_search_locations is None else name
            files[os.path.join(*package.split("."), os.path.basename(spec.origin))] = spec.origin
            if spec.origin.endswith(".py"):
                pending.extend(imports_of_file(spec.origin, package))
    return files


def pack_functions(folder: str, functions: list[tuple[str, Any, int]], modules: Iterable[types.ModuleType]) -> None:
    """Write a step's functions, and the modules that they need or that the user has named."""
    pickled, needed = dump(functions, [])
    for module in modules:
        needed.add(module.__name__)
        for location in getattr(module, "__path__", ()):
            target = os.path.join(folder, *module.__name__.split("."))
            shutil.copytree(location, target, ignore=shutil.ignore_patterns("__pycache__", ".*"), dirs_exist_ok=True)
    files: dict[str, str] = {}
    while (found := own_modules(needed)) != files:  # The value of a variable may need further modules.
        files = found
        if variables := _variables.changed(files, digest):
            pickled, more = dump(functions, variables)
            needed |= more
    os.makedirs(folder, exist_ok=True)
    for name, path in files.items():
        os.makedirs(os.path.dirname(os.path.join(folder, name)), exist_ok=True)
        shutil.copyfile(path, os.path.join(folder, name))
    with open(os.path.join(folder, "functions.pickle"), "wb") as file:
        file.write(pickled)


def dump(functions: list[tuple[str, Any, int]], variables: list[_variables.Variable]) -> tuple[bytes, set[str]]:
    """Return the pickle that _worker.Functions reads, and the names of the modules that it needs."""
    output = io.BytesIO()
    pickler = FunctionPickler(output)
    try:
        pickler.dump((functions, variables))
    except Exception as error:
        raise unpicklable([function for _, function, _ in functions], error) from error
    return output.getvalue(), pickler.modules


def digest(value: object) -> str | None:
    """Return a hash of a value's pickle, or None if it has none."""
    output = io.BytesIO()
    try:
        FunctionPickler(output).dump(value)
    except Exception:
        return None
    return hashlib.sha256(output.getbuffer()).hexdigest()


class LinelessPickler(FunctionPickler):
    """Pickles functions as if each began on the first line of its file."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, types.CodeType):
            return self.dispatch_table[types.CodeType](obj.replace(co_firstlineno=1))
        return super().reducer_override(obj)


def digest_functions(folder: str, functions: object) -> str:
    """Return what stands for a folder of pack_functions in a cache. An edit that only moves a function up or down leaves it the same."""
    output = io.BytesIO()
    LinelessPickler(output).dump(functions)
    digests = {os.path.join(folder, "functions.pickle"): hashlib.sha256(output.getvalue()).hexdigest()}
    for path in {os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names} - digests.keys():
        with open(path, "rb") as file:
            digests[path] = hashlib.sha256(file.read()).hexdigest()
    return hashlib.sha256(ascii(sorted((os.path.relpath(path, folder), digest) for path, digest in digests.items())).encode()).hexdigest()


def digest_packages() -> str:
    """Return a hash of this Python's version, and of the name, version and time of installation of each of its packages."""
    entries = (entry for folder in sys.path if os.path.isdir(folder) for entry in list(os.scandir(folder)))
    # Installing the same version again makes its folder of metadata anew.
    names = sorted((entry.name, entry.stat().st_mtime_ns) for entry in entries if entry.name.endswith((".dist-info", ".egg-info")))
    return hashlib.sha256(ascii([sys.version, names]).encode()).hexdigest()


def can_pickle(value: object) -> bool:
    try:
        cloudpickle.dumps(value)
    except Exception:
        return False
    return True


def unpicklable(functions: list[Any], error: Exception) -> PicklingError:
    """Return the error that names the function that cannot be pickled, and the variable that is to blame."""
    function = next((function for function in functions if not can_pickle(function)), functions[0])
    name, reason = getattr(function, "__qualname__", repr(function)), str(error)
    if isinstance(function, types.FunctionType):
        code = function.__code__
        name += f" ({code.co_filename}, line {code.co_firstlineno})"
        used = {name: function.__globals__[name] for name in code.co_names if name in function.__globals__}
        used.update(zip(code.co_freevars, (cell.cell_contents for cell in function.__closure__ or ()), strict=True))
        for variable in (variable for variable, value in used.items() if not can_pickle(value)):
            reason = f"it uses `{variable}`: {error}"
    return PicklingError(
        f"the function {name} cannot be pickled, so it cannot be sent to the workers: {reason}. "
        "Create such an object inside the function, or in the __init__ of a class that is given in its place"
    )


def pack_runtime(folder: str) -> None:
    """Write what a worker's Python imports: this package and cloudpickle."""
    for package in os.path.dirname(__file__), os.path.dirname(cloudpickle.__file__):
        target = os.path.join(folder, os.path.basename(package))
        os.makedirs(target)
        for name in os.listdir(package):
            if name.endswith(".py"):
                shutil.copyfile(os.path.join(package, name), os.path.join(target, name))
