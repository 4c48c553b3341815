"""Finds the third-party packages of a job."""

import os
import re
import sys
from collections.abc import Sequence

# The block of metadata of PEP 723.
BLOCK = re.compile(r"(?m)^# /// script$\s(?P<content>(^#(| .*)$\s)+?)^# ///$")


def find(given: "str | os.PathLike[str] | Sequence[str] | None", needs_arrow: bool, is_local: bool) -> tuple[list[str], bool]:
    """Return the lines of a requirements.txt, those given or else the running script's, and whether this interpreter has them all."""
    if given is None:
        lines = of_script(getattr(sys.modules["__main__"], "__file__", None) or "")
    elif isinstance(given, (str, os.PathLike)):
        lines = of_script(os.fspath(given)) if os.fspath(given).endswith(".py") else of_file(given)
    else:
        lines = list(given)
    # The job ships this package itself, whose name on an index is another project's.
    lines = [line for line in lines if not re.match(r"\s*shuffled(?![\w.-])", line, re.IGNORECASE)]
    if needs_arrow and (lines or not is_local) and not any(re.match(r"\s*pyarrow(?![\w.-])", line, re.IGNORECASE) for line in lines):
        lines.append("pyarrow")
    pins = [pin(line) for line in lines]
    has_all = all(pins)
    if lines and has_all:
        pins += pin_dependencies(lines)
    return lines + [line for line in dict.fromkeys(pins) if line and line not in lines], has_all


def pin_dependencies(lines: list[str]) -> list[str]:
    """Pin all that some installed requirements depend on, so that nodes get the same versions whenever they install them."""
    import importlib.metadata

    from packaging.requirements import Requirement

    pins: list[str] = []
    pending = [wanted.name for wanted in map(Requirement, lines) if not wanted.marker]
    while pending:
        for wanted in map(Requirement, importlib.metadata.requires(pending.pop()) or ()):
            # Nodes have this version of Python, but may have another platform.
            if wanted.marker and (re.search("platform|os_name|extra", str(wanted.marker)) or not wanted.marker.evaluate()):
                continue
            pinned = pin(f"{wanted.name}{wanted.specifier}")
            if not pinned:  # This environment contradicts itself, so uv must choose.
                return []
            if pinned not in pins:
                pins.append(pinned)
                pending.append(wanted.name)
    return sorted(pins)


def pin(line: str) -> str | None:
    """Return a requirement for the version that is installed here, if the line allows it. A pickle may not load in another."""
    import importlib.metadata

    from packaging.requirements import InvalidRequirement, Requirement

    try:
        wanted = Requirement(line)
        version = importlib.metadata.version(wanted.name)
    except (InvalidRequirement, importlib.metadata.PackageNotFoundError):
        return None
    if wanted.url or wanted.extras or not wanted.specifier.contains(version, prereleases=True):
        return None
    return f"{wanted.name}=={version.partition('+')[0]}" + (f"; {wanted.marker}" if wanted.marker else "")


def of_file(path: "str | os.PathLike[str]") -> list[str]:
    with open(path, encoding="utf-8-sig") as file:
        lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in file.read().replace("\\\n", " ").splitlines())
        return [line for line in lines if line]


def of_script(path: str) -> list[str]:
    if not path.endswith(".py") or not os.path.isfile(path):
        return []
    with open(path, encoding="utf-8", errors="replace") as file:
        block = BLOCK.search(file.read())
    if not block:
        return []
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    return list(tomllib.loads(re.sub(r"(?m)^# ?", "", block["content"])).get("dependencies", []))
