"""Small applications, and the parts that they are made of."""

import json

from tests.support.site import Answer

SHELL = '<title>App</title><div id="root"></div><noscript>Turn JavaScript on.</noscript>'
_APP = """
(async () => {
  const n = (location.hash || location.pathname).match(/\\d+$/)?.[0] ?? 0;
  const note = await (await fetch(`/api/${n}`)).json();
  document.title = `Note ${n}`;
  root.innerHTML = `<main><h1>Note ${n}</h1><p>${note.text}</p>`
    + note.next.map(m => `<a href="ROUTE${m}">on</a>`).join('');
})();
"""


def script(code, **headers):
    return Answer(code, headers={"Content-Type": "text/javascript", **headers})


def data(value, delay=0.0, **headers):
    headers = {"Content-Type": "application/json", **headers}
    return Answer(json.dumps(value), headers=headers, delay=delay)


def runs(code, html=""):
    """Return a shell whose `show(text)` writes the heading."""
    show = "const show = text => { root.innerHTML = `<h1>${text}</h1>` };"
    return f"{SHELL}{html}<script>{show}{code}</script>"


def add_notes(site, count, route="/app/", first="/"):
    """An application whose notes form a tree. Return the title of each by its URL."""
    site.pages["/app.js"] = script(_APP.replace("ROUTE", route))
    titles = {}
    for n in range(count):
        below = list(range(3 * n + 1, min(3 * n + 4, count)))
        site.pages[f"/api/{n}"] = data({"text": f"The words of note {n}.", "next": below})
        path = f"{first if route.startswith('#') else ''}{route}{n}" if n else first
        site.pages[path.partition("#")[0]] = SHELL + '<script src="/app.js"></script>'
        titles[site.origin + path] = f"Note {n}"
    return titles


def titles_in(rows):
    return {url: row["title"] for url, row in rows.items()}


def headings_in(rows, site):
    return {url.removeprefix(site.origin): row["data"]["h"] for url, row in rows.items()}
