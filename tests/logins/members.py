"""A site behind a login form, whose sessions end after a number of pages."""

import secrets
from urllib.parse import parse_qsl

from tests.support.site import Answer, redirect

PASSWORD = "s3cret pw&é"
FIELDS = "--login-field", "user=plum", "--login-field", "password=env:PW"
UNSAFE = '<a href="/bye">Abmelden</a><a href="/posts/1/delete">x</a><a href="/p?x=7">删除</a>'


class Members:
    """`wall` is what a visitor gets. Like many sites, it then also starts a new, empty session."""

    def __init__(self, site, size=30, lifetime=10**6, wall="redirect", menu=UNSAFE):
        self.site = site.grow_tree(size)
        self.urls = site.urls
        self.lifetime, self.wall, self.menu = lifetime, wall, menu
        # How many pages each session has left.
        self.sessions = {}
        self.public = {"/robots.txt"}
        self.forbidden = set()
        self.on_login = lambda: None
        self.options = "--login", site.origin + "/enter", *FIELDS
        self._tokens = {}
        site.override = self.answer

    @property
    def logins(self):
        return sum(hit.method == "POST" for hit in self.site.log)

    def open_session(self):
        self.sessions[sid := "sid" + secrets.token_hex(8)] = self.lifetime
        return sid

    def answer(self, hit):
        sid = hit.headers.get("cookie", "").partition("sid=")[2].partition(";")[0]
        if hit.path.startswith("/enter"):
            return self._log_in(hit, sid) if hit.method == "POST" else self._form()
        if hit.path in self.public:
            return None
        if self.sessions.get(sid, 0) <= 0 or hit.path in self.forbidden:
            return self._wall(hit, is_member=self.sessions.get(sid, 0) > 0)
        self.sessions[sid] -= 1
        page = self.site.pages.get(hit.path)
        return page + self.menu if isinstance(page, str) else page

    def _form(self):
        sid, token = secrets.token_hex(8), secrets.token_hex(8)
        self._tokens[sid] = token
        return Answer(
            "<title>Sign in</title><form action=/search><input name=q></form>"
            f"<form method=post action=/enter><input type=hidden name=token value={token}>"
            "<input name=user><input type=password name=password><button name=go value=1></form>",
            headers={"Set-Cookie": f"sid={sid}; Path=/"},
        )

    def _log_in(self, hit, sid):
        self.on_login()
        wanted = {"token": self._tokens.get(sid), "user": "plum", "password": PASSWORD, "go": "1"}
        if dict(parse_qsl(hit.body.decode())) != wanted:
            return self._form()
        return redirect("/", **{"Set-Cookie": f"sid={self.open_session()}; Path=/; HttpOnly"})

    def _wall(self, hit, is_member):
        answer = {
            "redirect": lambda: redirect(f"/enter?next={hit.path}"),
            "elsewhere": lambda: redirect("/welcome"),
            "401": lambda: Answer(status=401),
            "form": self._form,
            "preview": lambda: Answer("<title>Preview</title>"),
        }[self.wall]()
        answer.headers["Set-Cookie"] = "" if is_member else f"sid={secrets.token_hex(8)}; Path=/"
        return answer

    def check(self, rows):
        """Every page is recorded as a member sees it, and nothing unsafe was asked for."""
        titles = {url: (rows.get(url) or {}).get("title") or "" for url in self.urls}
        assert [url for url, title in titles.items() if not title.startswith("Page")] == []
        assert not {"/bye", "/posts/1/delete", "/p?x=7"} & set(self.site.paths)
