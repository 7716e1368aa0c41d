"""With `--render`, the browser logs in, shares its storage, and keeps off unsafe addresses."""

import gzip
import json
import secrets
from urllib.parse import parse_qsl

import pytest

from crawler_project.model.browser import BrowserRequest
from crawler_project.model.http import Reply
from crawler_project.processing.data_walls import is_refused_data
from tests.logins.members import FIELDS, PASSWORD, Members
from tests.support.site import Answer, redirect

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


USER_AND_PASSWORD = "<input name=user><input type=password name=password>"
SIDE_REQUESTS = "<script>for (const n of [403, 503]) fetch(`/side/${n}`, {method: 'POST'})</script>"


def serve_login(site, html):
    """The page for members has no link to log out."""
    inside = "<title>In</title><script>fetch('/side/503', {method: 'POST'})</script>" + "Hi. " * 99

    def log_in(hit):
        is_right = dict(parse_qsl(hit.body.decode())).get("password") == PASSWORD
        return redirect("/", **{"Set-Cookie": "sid=1"}) if is_right else html

    site.pages |= {
        "/": lambda hit: inside if "cookie" in hit.headers else Answer(status=401),
        "/enter": html,
        "/send": log_in,
        "/side/403": Answer(status=403),
        "/side/503": Answer(status=503),
    }
    return site.url, "--render", "auto", "--retries", 1, "--login", site.origin + "/enter"


def sent_forms(site):
    return [(hit.path, dict(parse_qsl(hit.body.decode()))) for hit in site.log if hit.body]


def test_awkward_form_in_a_frame_is_sent_as_a_person_would(cluster, site):
    site.pages["/forms"] = f"""
        <form method=post action=/register>{USER_AND_PASSWORD}<input name=email></form>
        <form method=post action=/send target=_top>{USER_AND_PASSWORD}
          <input type=hidden name=lang value=en><input type=radio name=realm value=local checked>
          <input type=radio name=realm value=ldap hidden><button>Go</button></form>
        <div style="position: fixed; inset: 0">We use cookies</div>{SIDE_REQUESTS}"""
    options = serve_login(site, "<iframe src=/forms width=600 height=400></iframe>")
    more = "--login-field", "lang=de", "--login-field", "realm=ldap"
    assert cluster.run(*options, *FIELDS, *more)[site.url]["title"] == "In"
    wanted = {"user": "plum", "password": PASSWORD, "lang": "de", "realm": "ldap"}
    assert sent_forms(site) == [("/send", wanted)]


def test_requests_that_fail_beside_it_do_not_repeat_a_wrong_password(cluster, site):
    cluster.environment["PW"] = "wrong"
    form = f"<form method=post action=/send>{USER_AND_PASSWORD}<button>Go</button></form>"
    cluster.run(*serve_login(site, form + SIDE_REQUESTS), *FIELDS, exits=1)
    assert ("form again" in cluster.last.output, len(sent_forms(site))) == (True, 1)


def test_password_never_goes_into_an_address(cluster, site):
    form = "<form action=/send><input type=password name=code><button>Go</button></form>"
    cluster.run(*serve_login(site, form), "--login-field", "code=env:PW", exits=1)
    assert "would put the password in an address" in cluster.last.output
    assert not any(path.startswith("/send") for path in site.paths)


@pytest.mark.parametrize(("html", "is_wall"), [(USER_AND_PASSWORD, True), ("<p>A note", False)])
def test_login_form_in_place_of_a_pages_data_is_a_wall(html, is_wall):
    request = BrowserRequest("https://a.test/part/1", "Fetch", "https://a.test/")
    reply = Reply(200, [("content-type", "text/html")], body=html.encode())
    assert is_refused_data(request, reply, "https://a.test/") is is_wall


def test_password_does_not_go_into_an_address_while_it_is_typed(cluster, site):
    rates = "oninput='fetch(`/rate?text=${encodeURIComponent(value)}`)'"
    fields = f"<input name=user><input type=password name=password {rates}>"
    form = f"<form method=post action=/send>{fields}<input name=a><input name=b><button>Go</button>"
    more = "--login-field", "a=1", "--login-field", "b=2"
    assert cluster.run(*serve_login(site, form), *FIELDS, *more)[site.url]["title"] == "In"
    assert not any(path.startswith("/rate") for path in site.paths)


def test_frame_that_fails_for_good_does_not_undo_a_login(cluster, site):
    form = f"<form method=post action=/send>{USER_AND_PASSWORD}<button>Go</button></form>"
    options = serve_login(site, form)
    site.pages["/send"] = Answer("<iframe src=/large></iframe>", headers={"Set-Cookie": "sid=1"})
    site.pages["/large"] = "x" * 200_000
    assert cluster.run(*options, *FIELDS, "--max-size", 100_000)[site.url]["title"] == "In"
