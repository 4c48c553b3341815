"""The build backend (PEP 517) that pip calls. It builds this machine's wheel with the same program as `make dist`."""

import os
import shutil
import subprocess


class UnsupportedOperation(Exception):
    """Tells a build frontend, as PEP 517 defines, to build the wheel straight from the source tree."""


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("shuffled has no source distribution: build a wheel from a clone")


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    if not shutil.which("go"):
        raise SystemExit("Building shuffled needs Go in the PATH. Install Go, or install a wheel that `make dist` has built elsewhere.")
    version = "unknown"
    if os.path.exists(".git"):
        version = subprocess.check_output(["git", "describe", "--tags", "--long", "--always", "--dirty", "--abbrev=12"], text=True).strip()
    # Without -trimpath, Go can reuse whatever it has already compiled on this machine.
    flags = ["-wheels-only", "-trimpath=false", "-version", version, "-out", wheel_directory]
    # The program imports most of the binary's packages. Its default.pgo links to the binary's, so that they are compiled once for both.
    path = subprocess.check_output(["go", "run", "./scripts/dist", *flags], env={**os.environ, "CGO_ENABLED": "0"}, text=True)
    return os.path.basename(path.strip())
