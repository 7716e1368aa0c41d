"""Renders the files in `templates/` as self-contained HTML pages."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template


class HtmlTemplate:
    """`templates/NAME.html`, with `style.css` inline; `with_script`, also NAME.js and NAME.css.

    `policy` is a Content-Security-Policy that allows only that style sheet and script, so crawled
    text cannot run even if it was not escaped.
    """

    def __init__(self, name: str, *, with_script: bool = False) -> None:
        self._template = Template(_read(f"{name}.html"))
        self._style = _read("style.css") + (_read(f"{name}.css") if with_script else "")
        self._script = _read(f"{name}.js") if with_script else ""
        rules = ["default-src 'none'", "base-uri 'none'", "form-action 'none'", "img-src data:"]
        rules.append(f"style-src {_csp_hash(self._style)}")
        if with_script:
            rules += [f"script-src {_csp_hash(self._script)}", "connect-src 'self'"]
        self.policy = "; ".join(rules)

    def render(self, **html: str) -> str:
        """Fill the template's `$names` with HTML that is already escaped."""
        return self._template.substitute(
            html, policy=self.policy, style=self._style, script=self._script
        )


def _read(name: str) -> str:
    return (files("crawler_project.reports") / "templates" / name).read_text(encoding="utf-8")


def _csp_hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
