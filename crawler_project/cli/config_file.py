"""`--config FILE`: flags from a TOML file. A flag on the command line outranks it."""

import os
import re
from pathlib import Path
from typing import Any, NoReturn

import click

from crawler_project.errors import UsageError, printable
from crawler_project.options import OPTIONS
from crawler_project.seeds.textfile import BinaryFile, read_lines

MAX_SIZE = 4 * 2**20
_NO_KEYS = ("config", "help", "yes", "urls")
# These may be tables, and have this between a name and its value.
_PAIRS = {"set": "=", "header": ": ", "login-field": "=", "select": "="}
_FILE_NAME = re.compile(r"[^/]+\.(?:txt|csv|tsv|jsonl?|ndjson|gz)", re.IGNORECASE)


def config_option() -> click.Option:
    return click.Option(
        ["--config"],
        metavar="FILE",
        type=click.Path(path_type=Path),
        is_eager=True,
        expose_value=False,
        callback=_read,
        help="A TOML file with the flags' names as keys, and `seeds`.",
    )


def _read(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    """One file serves all commands, so a key that only another command has is no mistake."""
    if path is None:
        return
    file, own = _File(path), _parameters(context.command)
    group = context.find_root().command
    commands = group.commands.values() if isinstance(group, click.Group) else [group]
    known = {key: each for command in commands for key, each in _parameters(command).items()}
    defaults: dict[str, Any] = {}
    for written, value in file.values.items():
        key = written.lstrip("-").replace("_", "-")
        if isinstance(value, dict) and key in _PAIRS:
            value = [f"{name}{_PAIRS[key]}{part}" for name, part in value.items()]
        elif isinstance(value, dict):
            file.refuse(written, "is a table, and this file has none. Put its keys at the top.")
        if key not in known:
            file.refuse(written, f"is no key.{_suggestion(key, list(known))}")
        if parameter := own.get(key):
            if parameter.name in defaults:
                file.refuse(written, f"sets {key} a second time.")
            defaults[str(parameter.name)] = file.checked(written, value, parameter, context)
    if seeds := defaults.get("files"):  # --seeds takes files, and the key takes URLs too
        defaults["files"] = [each for each in seeds if _is_seed_file(each)]
        defaults["urls"] = [each for each in seeds if not _is_seed_file(each)]
    if context.command.name == "report":  # it must not replace the records
        defaults.pop("output", None)
    context.default_map = defaults


def _is_seed_file(text: str) -> bool:
    """A missing seeds.csv is a mistake, and not the name of a host."""
    return os.path.isfile(text) or bool(_FILE_NAME.fullmatch(text))  # noqa: PTH113


def _parameters(command: click.Command) -> dict[str, click.Parameter]:
    keys = {max(each.opts, key=len).lstrip("-"): each for each in command.params}
    return {key: each for key, each in keys.items() if key not in _NO_KEYS}


def _suggestion(key: str, known: list[str]) -> str:
    import difflib

    if key.startswith("no-") and key[3:] in known:
        return f" Write {key[3:]} = false."
    close = difflib.get_close_matches(key.lower().removeprefix("crawl-"), known, 1)
    close = ["seeds"] if key.lower() in ("url", "urls", "start-urls") else close
    return f" Did you mean {close[0]}?" if close else " `crawler run --help` lists the flags."


class _File:
    def __init__(self, path: Path) -> None:
        import tomllib  # here, because every command imports this module

        self._name = printable(str(path))
        lines, size = list[str](), 0
        try:
            with path.open("rb") as file:
                for line in read_lines(file, self._name, MAX_SIZE):
                    lines.append(line)
                    if (size := size + len(line) + 1) > MAX_SIZE:
                        raise UsageError(f"{self._name} is over 4 MB. Name a file in `seeds`.")
        except OSError as error:
            raise UsageError(f"Cannot read {self._name}: {error.strerror}.") from None
        except BinaryFile:
            raise UsageError(f"{self._name} is not TOML, nor any other text.") from None
        self._text = "\n".join(lines)
        try:
            self.values = tomllib.loads(self._text)
        except (ValueError, RecursionError) as error:
            hint = " Text needs quotes: 'single' ones if it has a backslash."
            raise UsageError(f"{self._name} is not TOML: {printable(str(error))}.{hint}") from None

    def refuse(self, key: str, problem: str) -> NoReturn:
        start = re.search(rf"""^[ \t\[]*["']?{re.escape(key)}["']?[ \t]*[=.\]]""", self._text, re.M)
        line = f", line {self._text.count(chr(10), 0, start.start()) + 1}" if start else ""
        raise UsageError(f"{self._name}{line}: {printable(key, 80)} {problem}") from None

    def checked(
        self, key: str, value: Any, parameter: click.Parameter, context: click.Context
    ) -> Any:
        """Return the value as the command line would give it."""
        values = value if isinstance(value, list) else [value]
        if isinstance(value, list) and not parameter.multiple:
            self.refuse(key, "takes one value, not a list.")
        is_switch = isinstance(parameter, click.Option) and parameter.is_flag
        if any(
            isinstance(v, list | dict) or (isinstance(v, bool) and not is_switch) for v in values
        ):
            self.refuse(key, "takes text or a number.")
        texts = [each if isinstance(each, bool) else str(each) for each in values]
        value = texts if parameter.multiple else texts[0]
        try:
            if option := OPTIONS.get(str(parameter.name)):
                option.clean(value)
            parameter.type_cast_value(context, value)
        except UsageError as error:
            self.refuse(key, str(error).partition(") ")[2] + ".")
        except click.BadParameter as error:
            self.refuse(key, f"is wrong: {printable(error.message)}")
        return value
