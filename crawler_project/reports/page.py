"""Assembles the files in `pages/` into HTML pages that load nothing from anywhere."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template


class Page:
    """`pages/NAME.html` with its style sheet and script inline, and a policy that allows no other.

    Should crawled text ever get past the escaping, the policy keeps it from running.
    """

    def __init__(self, name: str, *, scripted: bool = False) -> None:
        self._template = Template(_read(f"{name}.html"))
        self._style = _read("style.css")
        self._script = _read(f"{name}.js") if scripted else ""
        rules = ["default-src 'none'", "base-uri 'none'", "form-action 'none'", "img-src data:"]
        rules.append(f"style-src {_source(self._style)}")
        if scripted:
            rules += [f"script-src {_source(self._script)}", "connect-src 'self'"]
        self.policy = "; ".join(rules)

    def render(self, **html: str) -> str:
        """Fill the template's `$names` with HTML that is already escaped."""
        return self._template.substitute(
            html, policy=self.policy, style=self._style, script=self._script
        )


def _read(name: str) -> str:
    return (files("crawler_project.reports") / "pages" / name).read_text(encoding="utf-8")


def _source(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
