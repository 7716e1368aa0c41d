"""A site as files for nginx. Every page has scripts, and some are empty without them."""

import json
import random
from pathlib import Path

_BRANCHES = 4
_HEAD = '<!DOCTYPE html><link rel="stylesheet" href="/site.css"><script src="/site.js"></script>'
_SHELL = f'{_HEAD}<div id="root"></div><script src="/app.js"></script>'
_APP = """
fetch(location.pathname.replace('.html', '.json')).then(each => each.json()).then(page => {
  document.title = page.title;
  root.innerHTML = page.html;
});
"""
# About 100 KB that a browser must parse, as a library is.
_LIBRARY = "".join(
    f"function part{n}(a, b) {{ return [a, b, {n}].join(); }}\n" for n in range(2000)
)


def write_site(folder: Path, pages: int, one_in: int) -> int:
    """One page in `one_in` is drawn by a script, with its links. Return how many those are."""
    paths = ["/index.html"]
    paths += [f"/{'article' if n % one_in else 'app'}/{n}.html" for n in range(1, pages)]
    files = {"/site.js": _LIBRARY, "/app.js": _APP, "/site.css": "p { margin: 1em }"}
    for n, path in enumerate(paths):
        below = paths[n * _BRANCHES + 1 : (n + 1) * _BRANCHES + 1]
        links = "".join(f'<li><a href="{each}">{each}</a>' for each in (paths[0], *below))
        title, html = f"Page {n}", f"<main><h1>Page {n}</h1>{_text(n)}<ul>{links}</ul></main>"
        if path.startswith("/app/"):
            files[path] = _SHELL
            files[path.replace(".html", ".json")] = json.dumps({"title": title, "html": html})
        else:
            files[path] = f"{_HEAD}<title>{title}</title>{html}"
    for path, content in files.items():
        (file := folder / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content)
    return sum(path.startswith("/app/") for path in paths)


def _text(seed: int) -> str:
    chance = random.Random(seed)
    words = ["".join(chance.choices("aeioulmnrst", k=6)) for _ in range(600)]
    return "".join(f"<p>{' '.join(words[at : at + 60])}.</p>" for at in range(0, 600, 60))
