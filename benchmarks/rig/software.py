"""The software that the benchmarks need: Debian's packages, and an environment for each peer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.plan import HOME, BenchError, say

PROGRAMS = Path(__file__).resolve().parent.parent / "programs"
REQUIREMENTS = {
    "stock": ["scrapy~=2.19.0", "scrapy-redis==0.9.1"],
    "crawlee": ["crawlee[parsel]==1.11.0"],
    "crawlee-adaptive": ["crawlee[parsel,adaptive-crawler]==1.11.0"],
    "trafilatura": ["trafilatura==2.4.0"],
    "resiliparse": ["resiliparse==2.1.0"],
    "rs-trafilatura": ["rs-trafilatura==0.1.1; python_version == '3.12'"],  # its only wheels
}


def missing(what: object, package: str) -> BenchError:
    return BenchError(f"{what} is missing. Install it with: sudo apt-get install {package}")


def program(name: str, package: str | None = None) -> str:
    path = shutil.which(name, path=os.environ.get("PATH", os.defpath) + ":/usr/sbin")
    if not path:
        raise missing(name, package or name)
    return path


def python_of(peer: str) -> Path:
    """Return the interpreter of a peer's environment, which is made on first use."""
    folder, wanted = HOME / "venvs" / peer, " ".join(REQUIREMENTS[peer])
    python, stamp = folder / "bin" / "python", folder / "installed"
    if not (python.exists() and stamp.exists() and stamp.read_text() == wanted):
        say(f"Installing {wanted} in {folder}")
        if subprocess.run([sys.executable, "-m", "venv", "--clear", folder]).returncode:
            raise missing("Python's venv module", "python3-venv")
        install = [str(python), "-m", "pip", "install", "--quiet", *REQUIREMENTS[peer]]
        if subprocess.run(install, stdout=sys.stderr).returncode:
            raise BenchError(f"pip could not install {wanted}; its message is above.")
        stamp.write_text(wanted)
    return python
