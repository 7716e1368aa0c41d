"""With `--render`, the browser logs in, shares its storage, and keeps off unsafe addresses."""

import gzip
import json
import secrets

from tests.logins.members import FIELDS, PASSWORD, Members
from tests.support.site import Answer

SCRIPT = """
const headers = () => ({"X-Auth-Token": localStorage.token ?? ""});
async function logIn() {
  const [user, password] = [...root.querySelectorAll("input")].map(each => each.value);
  const answer = await fetch("/api/in", {method: "POST", body: JSON.stringify([user, password])});
  if (answer.ok) { localStorage.token = await answer.text(); location.hash = "#/0"; }
}
async function draw() {
  if (location.hash == "#/in") {
    root.innerHTML = "<input placeholder=Name><input type=password>"
      + "<button onclick=logIn()>Go</button><a href=#/in>Help</a>";
    return;
  }
  const n = Number(location.hash.slice(2));
  const answer = await fetch(`/api/${n}`, {headers: headers()});
  if (!answer.ok) { localStorage.clear(); location.hash = "#/in"; return; }
  document.title = `Note ${n}`;
  root.innerHTML = await answer.text();
  fetch("/api/logout", {method: "POST", headers: headers()}).catch(() => {});
}
addEventListener("hashchange", draw); draw();
"""


class App:
    """An application that keeps its token in localStorage. A token lasts `lifetime` requests."""

    def __init__(self, site, notes, lifetime):
        self.notes, self.lifetime, self.tokens = notes, lifetime, {}
        self.options = "--render", "always", "--login", site.origin + "/#/in", *FIELDS
        site.pages["/"] = f"<title>App</title><div id=root></div><script>{SCRIPT}</script>"
        site.override = self.answer

    def new_token(self):
        self.tokens[token := secrets.token_hex(8)] = self.lifetime
        return token

    def answer(self, hit):
        if hit.path == "/api/in":
            is_right = json.loads(hit.body) == ["plum", PASSWORD]
            return self.new_token() if is_right else Answer(status=401)
        if not hit.path.startswith("/api/"):
            return None
        if self.tokens.get(token := hit.headers.get("x-auth-token"), 0) <= 0:
            return Answer(status=401)
        self.tokens[token] -= 1
        return "".join(f'<a href="#/{n}">Note</a>' for n in range(1, self.notes))

    def check(self, rows):
        assert sorted(row["title"] for row in rows.values()) == [
            f"Note {n}" for n in range(self.notes)
        ]


def test_token_in_local_storage_is_shared_and_renewed(cluster, site):
    app = App(site, 4, lifetime=4)
    app.check(cluster.run(site.url, *app.options, "--workers", 2, "--strict", "--warc", "warc"))
    assert len(app.tokens) >= 2
    assert all(left <= 0 for left in list(app.tokens.values())[:-1]), "one was given up early"
    assert site.count("/api/logout") == 0
    archive = b"".join(gzip.decompress(f.read_bytes()) for f in cluster.folder.glob("warc/*"))
    assert b"/api/3" in archive
    assert [secret for secret in ("s3cret", *app.tokens) if secret.encode() in archive] == []


def test_wrong_password_is_tried_once(cluster, site):
    cluster.environment["PW"] = "wrong"
    cluster.run(site.url, *App(site, 1, lifetime=5).options, exits=1)
    assert ("was refused" in cluster.last.output, site.count("/api/in")) == (True, 1)


def test_browser_starts_with_the_storage_of_a_file(cluster, site):
    app = App(site, 2, lifetime=100)
    entries = [{"name": "token", "value": app.new_token()}]
    state = {"cookies": [], "origins": [{"origin": site.origin, "localStorage": entries}]}
    (cluster.folder / "state.json").write_text(json.dumps(state))
    app.check(cluster.run(site.url, "--render", "auto", "--cookies", "state.json", "--strict"))


def test_plain_form_is_sent_by_the_browser_too(cluster, site):
    members = Members(site, 3)
    members.check(cluster.run(site.url, *members.options, "--render", "auto", "--strict"))
    assert members.logins == 1
