"""Finds what a script has set in its own modules, such as `config.THRESHOLD = 5`, which a worker's import of them would lack.

A second Python imports the modules anew, and the two compare hashes of their variables and of their classes' attributes.
"""

import contextlib
import importlib
import importlib.machinery
import json
import os
import subprocess
import sys
import tempfile
import types
from collections.abc import Callable, Iterable, Iterator
from pickle import PicklingError
from typing import Any

import cloudpickle

# A module or a class, the name of one of its attributes, and the value.
Variable = tuple[Any, str, Any]
Digest = Callable[[object], str | None]

IMPORT_ANEW = """
import json, sys
sys.path[:] = json.loads(sys.argv[1])
from shuffled import _shipping, _variables
_variables.report(sys.argv[2], json.loads(sys.argv[3]), _shipping.digest)
"""


def variables_of(owner: Any, path: str, module: str) -> Iterator[tuple[str, Variable]]:
    """Yield the variables of a module and of the classes that it defines, each with its full name."""
    for name, value in list(vars(owner).items()):
        is_pythons = name[0] == name[-1] == "_" and not isinstance(value, types.FunctionType)
        if is_pythons or not name.isidentifier() or (isinstance(value, types.ModuleType) and value.__name__ == f"{path}.{name}"):
            continue
        yield f"{path}.{name}", (owner, name, value)
        if isinstance(value, type) and value.__module__ == module and f"{module}.{value.__qualname__}" == f"{path}.{name}":
            yield from variables_of(value, f"{path}.{name}", module)


def code_of(value: object) -> str:
    """Return what a function does, apart from its place in its file. Its pickle has only its name."""
    if isinstance(value, types.FunctionType):
        return code_of(value.__code__)
    if not isinstance(value, types.CodeType):
        return ""
    constants = [code_of(item) or (sorted(map(repr, item)) if isinstance(item, frozenset) else item) for item in value.co_consts]
    return repr((value.co_code, value.co_names, constants))


def report(path: str, modules: list[str], digest: Digest) -> None:
    """Import modules, and write the hash and the code of each of their variables. This runs in the second Python."""
    for name in modules:
        with contextlib.suppress(Exception, SystemExit):  # A task that needs the module will report that.
            importlib.import_module(name)
    found = {
        name: {full: [digest(value), code_of(value)] for full, (_, _, value) in variables_of(sys.modules[name], name, name)}
        for name in modules
        if name in sys.modules
    }
    with open(path, "w", encoding="utf-8") as file:
        json.dump(found, file)
    os._exit(0)  # An import may have started threads.


def import_anew(modules: list[str]) -> dict[str, dict[str, list[str | None]]]:
    with tempfile.NamedTemporaryFile("r", encoding="utf-8", prefix="shuffled-") as file:
        search = json.dumps([*map(str, sys.path), os.path.dirname(os.path.dirname(__file__))])
        command = [sys.executable, "-B", *["-O"] * sys.flags.optimize, "-c", IMPORT_ANEW, search, file.name, json.dumps(modules)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if done.returncode != 0 or not (text := file.read()):
            raise PicklingError(f"a new Python cannot import {', '.join(modules)}: {done.stderr.decode(errors='replace')[-2000:]}")
    found: dict[str, dict[str, list[str | None]]] = json.loads(text)
    return found


def changed(files: Iterable[str], digest: Digest) -> list[Variable]:
    """Return the variables that a new import would give other values. The files are paths below sys.path."""
    names = (file.removesuffix(".py").replace(os.sep, ".").removesuffix(".__init__") for file in files)
    by_value = tuple(f"{name}." for name in cloudpickle.list_registry_pickle_by_value())  # Their functions bring their variables along.
    modules = sorted(name for name in names if name in sys.modules and not f"{name}.".startswith(by_value))
    variables = []
    for name, anew in import_anew(modules).items() if modules else ():
        module = sys.modules[name]
        for full, variable in variables_of(module, name, name):
            value, (hashed, code) = variable[2], anew.get(full, ("", ""))
            # Other loaders, such as pytest's, rewrite the code that they import.
            is_source = type(module.__loader__) is importlib.machinery.SourceFileLoader
            if is_source and isinstance(value, types.FunctionType) and f"{value.__module__}.{value.__qualname__}" == full:
                if code != code_of(value):
                    raise PicklingError(
                        f"{full} has changed in {module.__file__} since it was imported: reload the module, or restart Python"
                    )
            elif (now := digest(value)) != hashed:
                if now is None:
                    raise PicklingError(
                        f"the script has set {full} to a value that cannot be pickled, so the workers would lack it. "
                        "Set it inside the function, or in the __init__ of a class that is given in its place"
                    )
                variables.append(variable)
    return variables
