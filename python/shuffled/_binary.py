"""Finds the shuffled binary."""

import os
import shutil
import sysconfig


def find() -> str:
    """Return $SHUFFLED_BINARY, or else the binary that was installed with this package, or else the one on the PATH."""
    installed = [
        sysconfig.get_path("scripts"),
        sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user")),
        os.path.join(os.path.dirname(os.path.dirname(__file__)), "bin"),  # pip install --target
    ]
    path = os.environ.get("SHUFFLED_BINARY") or shutil.which("shuffled", path=os.pathsep.join(installed + os.get_exec_path()))
    if not path:
        raise FileNotFoundError("the shuffled binary was not found: install the wheel, or set SHUFFLED_BINARY to its path")
    return path
