"""Hands requirements.txt to setuptools; all other metadata is in pyproject.toml."""

import re
from pathlib import Path

from setuptools import setup


def requirements(section: str) -> list[str]:
    return [line for line in section.splitlines() if line and not line.startswith("#")]


text = Path(__file__).with_name("requirements.txt").read_text(encoding="utf-8")
needed, *rest = re.split(r"^# \[(\w+)\]$", text, flags=re.MULTILINE)
extras = dict(zip(rest[::2], map(requirements, rest[1::2]), strict=True))
extras["all"] = [line for name, lines in extras.items() if name != "dev" for line in lines]

setup(install_requires=requirements(needed), extras_require=extras)
