"""The table of commands. Each is imported when it is asked for, so none waits for another."""

from collections import UserDict
from importlib import import_module
from typing import Any

import click

from crawler_project.cli.config_file import config_option
from crawler_project.startup import importing

# The module in this package, and the name in that.
_HOMES = {
    "run": "run.run",
    "seed": "seed.seed",
    "list": "control.list_crawls",
    "work": "work.work",
    "status": "control.status",
    "pause": "control.pause",
    "resume": "control.resume",
    "configure": "control.configure",
    "retry-failed": "control.retry_failed",
    "reset": "control.reset",
    "dashboard": "control.dashboard",
    "serve": "serve.serve",
    "export": "export.export",
    "report": "export.report",
    "produce": "produce.produce",
}


class Commands(UserDict[str, Any]):
    def __init__(self) -> None:
        super().__init__(_HOMES)

    def __getitem__(self, name: str) -> click.Command:
        if isinstance(home := self.data[name], str):
            module, attribute = home.split(".")
            with importing():
                command = getattr(import_module(f"{__package__}.{module}"), attribute)
            command.short_help = (command.help or "").partition("\n")[0]  # click would cut it short
            command.params.append(config_option())
            self.data[name] = command
        loaded: click.Command = self.data[name]
        return loaded
