"""Runs the examples in the docs, as a reader would type them."""

import re
import shlex
import shutil
import sys

import pytest

from tests.support.cluster import QUICK_SCRAPY, ROOT, Process

PROGRAMS = {
    "crawler": ("-m", "crawler_project"),
    "scrapy": ("-c", QUICK_SCRAPY),
    "warcio": ("-m", "warcio.cli"),
}


def code_blocks(text, language=r"\w*"):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def commands_in(block):
    lines = (re.sub(r"(^|\s)#.*", "", line) for line in block.replace("\\\n", "").splitlines())
    return [line.strip() for line in lines if line.strip()]


class Page:
    """A page whose `addresses` are replaced by the test's own.

    Each block that starts with a comment such as `# mine.py` is saved as that file.
    """

    def __init__(self, cluster, path, addresses):
        self.cluster = cluster
        self.text = (ROOT / path).read_text()
        for theirs, ours in addresses.items():
            assert theirs in self.text, f"{path} has no {theirs}"
            self.text = self.text.replace(theirs, ours)
        for block in code_blocks(self.text):
            if name := re.match(r"# (\S+\.\w+)\n", block):
                (cluster.folder / name[1]).write_text(block)
        self.blocks = code_blocks(self.text, "sh")
        self.bin = cluster.folder / ".venv/bin"
        self.bin.mkdir(parents=True)
        for name, arguments in PROGRAMS.items():
            program = shlex.join([sys.executable, *arguments])
            (self.bin / name).write_text(f'#!/bin/sh\nexec {program} "$@"\n')
            (self.bin / name).chmod(0o755)
        self._exports = [f'export PATH={shlex.quote(str(self.bin))}:"$PATH"']

    def start(self, command):
        """Start one command in a shell that has the variables exported so far."""
        cluster, program = self.cluster, command.split()[0]
        if program not in PROGRAMS and not shutil.which(program):
            pytest.skip(f"needs {program} on PATH")
        script = "\n".join([*self._exports, f"exec {command}"])
        log = cluster.folder / f"process-{len(cluster.processes)}.log"
        process = Process(["sh", "-c", script], cluster.folder, log, cluster.environment)
        cluster.processes.append(process)
        return process

    def run(self, *blocks, exits=0):
        """Run each command to its end, unless it ends in `&`. Return their processes."""
        processes = []
        for command in commands_in("\n".join(blocks)):
            if command.startswith("export "):
                self._exports.append(command)
                continue
            processes.append(process := self.start(command.removesuffix("&")))
            if not command.endswith("&"):
                assert process.wait() == exits, process.output
                assert "Traceback" not in process.output, process.output
        return processes
