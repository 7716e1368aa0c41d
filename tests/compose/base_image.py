"""A stand-in for the official python and redis images, made without an image registry.

It is Debian from debootstrap, with the project's wheels inside, so that a build on it
needs no network. Docker keeps both steps between runs.
"""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.cluster import ROOT

SUITE, PYTHON, GLIBC_MINOR = "bookworm", "3.11", 36
DEBIAN = f"crawler-test-debian:{SUITE}"

_DOCKERFILE = f"""
FROM {DEBIAN}
COPY wheels /wheels
ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
"""


def run(*command, **how):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **how)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def _exists(image):
    return bool(run("docker", "images", "--quiet", image))


def _make_debian(folder):
    if not shutil.which("debootstrap") or os.geteuid():
        pytest.fail("needs root and debootstrap once, to make the base image")
    root, archive = folder / "root", folder / "root.tar"
    run("debootstrap", "--variant=minbase", "--include=python3-venv,redis-server", SUITE, root)
    run("tar", "-cf", archive, "-C", root, "--exclude=*.deb", ".")
    run("docker", "import", archive, DEBIAN)


def _download_wheels(folder):
    machine = platform.machine()
    tags = [f"manylinux_2_{minor}_{machine}" for minor in range(17, GLIBC_MINOR + 1)]
    target = [f"--platform={tag}" for tag in (*tags, f"manylinux2014_{machine}")]
    target += f"--python-version={PYTHON}", "--only-binary=:all:", f"--dest={folder}"
    needed = (ROOT / "requirements.txt").read_text().partition("# [dev]")[0]
    lines = [line for line in needed.splitlines() if line and not line.startswith("#")]
    # Markers would be judged for the Python that runs here, and not for the image's.
    names = [line.partition(";")[0] for line in lines]
    names.append("async-timeout")  # redis-py needs it on Debian's 3.11.2
    run(sys.executable, "-m", "pip", "download", *target, "setuptools", *names)


def base_image():
    """Return the image's name, having made it if need be."""
    digest = hashlib.sha256((ROOT / "requirements.txt").read_bytes()).hexdigest()
    name = f"crawler-test-base:{digest[:12]}"
    if not _exists(DEBIAN):
        with tempfile.TemporaryDirectory() as folder:
            _make_debian(Path(folder))
    if not _exists(name):
        with tempfile.TemporaryDirectory() as folder:
            _download_wheels(Path(folder, "wheels"))
            Path(folder, "Dockerfile").write_text(_DOCKERFILE)
            run("docker", "build", "--tag", name, folder)
    return name
